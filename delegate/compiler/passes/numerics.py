"""Finds the values that must not be approximated, either by float16 storage or by Winograd's method.

A small error is harmless until a threshold turns it into a different answer: 127.99999 cast to an integer is 127, and
1e-7 is greater than 0. And float16 ends at 65,504, so an attention mask of -1e9 would become -inf, and a softmax over a
masked row NaN.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ....core.arrays import Array
from ..ir.constants import Constant
from ..ir.dense import Dense
from ..ir.maps import Map
from ..ir.module import Module, users_of
from ..ir.products import Product
from ..ir.reductions import Reduce, Softmax
from ..ir.value import Value
from ..ir.views import View
from ..ir.windows import Sliding
from ..options import CompileOptions

#: Ops from floats to floats whose result jumps at some input. Any value that makes integers of floats jumps too.
_STEP_FUNCTIONS = {"CEIL", "FAKE_QUANT", "FLOOR", "FLOOR_DIV", "FLOOR_MOD", "ROUND", "SIGN"}
#: Their constants are divisors, so a large one does not make a large result.
_DIVISIONS = {"AVERAGE_POOL_2D", "DIV", "L2_POOL_2D", "MEAN"}
#: From here on float16 has no bits left for a fraction.
_LARGE = 1024
LARGEST_HALF = 65504
#: A map or view inherits the need for float32 from an input that it reads at most this often: one of about its size.
_MOST_REPEATS = 4


def protect_exact_values(module: Module, options: CompileOptions) -> None:
    values = module.values()
    users = users_of(values)
    for value in values:
        if _is_fixed_filter(value):
            _make_exact(value)
    before_thresholds = (source for value in values if _is_threshold(value) for source in value.inputs)
    for value in _walk_back(before_thresholds, lambda value: not (value.is_int or _is_learned_layer(value, users))):
        _make_exact(value)
    # Rounding a signal or a DFT matrix adds noise to every frequency, which buries the weak ones.
    for value in _walk_back(filter(_is_spectral, values), lambda v: _is_spectral(v) or isinstance(v, Map | View)):
        _make_exact(value)
    if options.half:
        _keep_angles(values)
        _keep_range(values)
    _keep_unscaled_sums(values)


def _make_exact(value: Value) -> None:
    value.keeps_float32 = True
    if isinstance(value, Product):
        value.is_exact = True


def _keep_angles(values: list[Value]) -> None:
    """A sine repeats, so it needs its argument to a fixed fraction. At 2,048 radians float16 is half a radian off.

    Positions times frequencies are often a matrix product, so only one with learned weights ends the search.
    """

    def is_layer(value: Value) -> bool:
        return isinstance(value, Product) and isinstance(value.weights, Constant) and value.source.channels > 1

    angles = (source for value in values if _kind(value) in ("SIN", "COS") for source in value.inputs)
    for value in _walk_back(angles, lambda value: not (value.is_int or is_layer(value))):
        _make_exact(value)


def _keep_range(values: list[Value]) -> None:
    # A mask may come from an input, so all that leads up to a softmax or a maximum is taken to have one.
    maskable = (value.source for value in values if _takes_masks(value))
    for value in _walk_back(maskable, lambda value: isinstance(value, Map | View)):
        value.keeps_float32 |= bool(value.inputs)
    magnitudes: dict[Value, float] = {}
    for value in values:
        magnitudes[value] = _magnitude(value, magnitudes)
        if isinstance(value, Map | View):
            value.keeps_float32 |= any(use.value.keeps_float32 for use in value.uses if use.repeats <= _MOST_REPEATS)
        value.keeps_float32 |= bool(value.inputs) and magnitudes[value] >= _LARGE


def _keep_unscaled_sums(values: list[Value]) -> None:
    """A sum with quantised weights may outgrow float16 until its op applies the scale, perhaps after some views."""
    unscaled: set[Value] = {value for value in values if isinstance(value, Constant) and value.is_quantised}
    for value in values:
        own_sources = (source for source in value.inputs if source.op in (None, value.op))
        if not (isinstance(value, Map) or unscaled.isdisjoint(own_sources)):
            unscaled.add(value)
            value.keeps_float32 = True


def _walk_back(starts: Iterable[Value], goes_on: Callable[[Value], bool]) -> set[Value]:
    """The computed values among `starts` and behind them. The inputs of one are visited if `goes_on` holds for it."""
    found: set[Value] = set()
    pending = list(starts)
    while pending:
        if (value := pending.pop()) not in found and value.inputs:
            found.add(value)
            pending += value.inputs if goes_on(value) else ()
    return found


def _kind(value: Value) -> str:
    return value.op.kind if value.op else ""


def _is_threshold(value: Value) -> bool:
    return _kind(value) in _STEP_FUNCTIONS or (value.is_int and not all(source.is_int for source in value.inputs))


def _is_spectral(value: Value) -> bool:
    return _kind(value) == "RealSpectrum"


def _takes_masks(value: Value) -> bool:
    is_extreme = isinstance(value, Reduce | Sliding) and value.kind in ("max", "min") and _kind(value) != "MAX_POOL_2D"
    return is_extreme or isinstance(value, Softmax) or _kind(value) == "EXP"


def _is_fixed_filter(value: Value) -> bool:
    """Box, Gaussian, Sobel and counting filters have weights of one sign, or small fractions. Learned weights do not.

    Their results are masks and counts, whose threshold may lie outside the model. A quantised op rounds its own result.
    """
    weights = value.weights if isinstance(value, Product | Sliding) else None
    if not isinstance(weights, Constant) or (value.op and value.op.outputs[0].quantization):
        return False

    def is_fixed(data: Array) -> bool:
        if data.min() >= 0 or data.max() <= 0:
            return True
        return data.dtype.kind == "f" and not np.modf(data.astype(np.float64) * 256)[0].any()

    return is_fixed(weights.data.flat[:256]) and is_fixed(weights.data)  # the first few rule out most


def _is_learned_layer(value: Value, users: Mapping[Value, list[Value]]) -> bool:
    """Whether it is a product with a bias. No result of such a layer lies exactly on a threshold but by chance."""
    if not isinstance(value, Product) or _is_fixed_filter(value):
        return False
    operands = (source for user in users[value] for source in user.inputs)
    return not isinstance(value.weights, Constant) or any(isinstance(o, Constant) and o.data.any() for o in operands)


def _magnitude(value: Value, known: Mapping[Value, float]) -> float:
    """The largest finite constant that may show in the value."""
    if value.is_int or isinstance(value, Softmax) or (isinstance(value, Constant) and value.is_quantised):
        return 0
    if isinstance(value, Constant):
        return float(np.abs(value.data).max(initial=0, where=np.isfinite(value.data)))
    sources = [source for source in value.inputs if not (isinstance(source, Constant) and _kind(value) in _DIVISIONS)]
    fill = abs(value.fill) if isinstance(value, View) and np.isfinite(value.fill) else 0
    largest = max([fill, *(known[source] for source in sources)])
    # A layer's weights bring a moderate input back to the usual range.
    return 0 if isinstance(value, Product | Dense) and largest <= LARGEST_HALF else largest
