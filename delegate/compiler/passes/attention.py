"""The pattern of attention: a matrix product, any maps, a softmax and a second product."""

from ....core.sizes import nominal
from ..ir.attention import Attention, MergeSplits
from ..ir.constants import Constant
from ..ir.dense import FEW_ROWS
from ..ir.expressions import FLOAT, Expression, Name, X, Y
from ..ir.maps import Map
from ..ir.products import MatMul
from ..ir.reductions import Softmax
from ..ir.value import Value
from ..ir.views import broadcast, reshape, transpose, unreshaped
from ..options import CompileOptions
from .layouts import shortest

#: The search for the scores goes back through this many maps.
_MOST_MAPS = 24
#: Whatever reads the result loads each split twice, so they are few.
_MOST_SPLITS, _LEAST_SPLIT_KEYS = 8, 128
#: A work group takes about this many queries, and a narrow product has at most this many channels.
_QUERIES_A_UNIT, _NARROW = 8, 256


def attention(product: Value, options: CompileOptions) -> Value | None:
    """It takes products with `is_exact` too.

    The kernel's sums are plain float32 ones, and a masked key adds exactly zero. It only divides by the total weight
    after the sum instead of before, and the weights that come from a softmax were never exact.
    """
    softmax = unreshaped(product.source) if isinstance(product, MatMul) else None
    if not (isinstance(product, MatMul) and isinstance(softmax, Softmax)):
        return None
    if softmax.is_log or softmax.channels != product.source.channels or isinstance(product.weights, Constant):
        return None
    behind = _maps_behind(softmax.source)
    is_like = (v for v in behind if isinstance(v, MatMul) and (v.sets, v.channels) == (product.sets, softmax.channels))
    scores = next(is_like, None)
    if not scores or isinstance(scores.weights, Constant):
        return None

    sets, depth = product.sets, scores.source.channels
    queries, query_scale = _unscaled(reshape(scores.source, (sets, -1, depth)))
    keys, key_scale = _unscaled(shortest(transpose(reshape(scores.weights, (sets, depth, -1)), (0, 2, 1))))
    values = reshape(product.weights, (sets, -1, product.channels))
    steps = _Steps(scores, set(behind), (sets, queries.shape[1], softmax.channels), query_scale * key_scale)
    steps.add(softmax.source)
    result = Attention(queries, keys, values, steps.steps, steps.operands, _splits(queries, values, options))
    return reshape(MergeSplits(result) if result.splits > 1 else result, product.shape)


def _splits(queries: Value, values: Value, options: CompileOptions) -> int:
    """Few queries, as a decoder has, would leave most of the device idle, so several work groups share their keys."""
    sets, rows, _ = map(nominal, queries.shape)
    if not values.has_whole_slices or "split_sums" in options.disabled:
        return 1
    units, keys = options.limits.compute_units, nominal(values.shape[1])
    if rows <= FEW_ROWS:
        return max(min(units // sets, keys // _LEAST_SPLIT_KEYS, _MOST_SPLITS), 1)
    # With more queries the merge pays only inside the product that follows, which computes it if that is narrow.
    is_idle, is_narrow = sets * rows < _QUERIES_A_UNIT * units, sets * values.channels <= _NARROW
    return 2 if is_idle and is_narrow and keys > _LEAST_SPLIT_KEYS else 1


def _maps_behind(logits: Value) -> list[Value]:
    """The values of the same size that reach this one through maps and reshapes, nearest first."""
    found = [unreshaped(logits)]
    for value in found:
        if type(value) is Map and len(found) < _MOST_MAPS:
            sources = dict.fromkeys(unreshaped(source) for source in value.inputs if source.size == logits.size)
            found += [source for source in sources if source not in found]
    return found


def _unscaled(value: Value) -> tuple[Value, float]:
    """PyTorch scales both queries and keys. Scaling the scores instead leaves those as plain views."""
    scaled = unreshaped(value)
    if type(scaled) is Map and scaled.formula == X * Y:
        for source, factor in (scaled.inputs, scaled.inputs[::-1]):
            # The `constants` pass narrows a factor that repeats, so the map may also be broadcasting its source.
            if isinstance(factor, Constant) and factor.size == 1 and source.size == value.size:
                return reshape(source, value.shape), float(factor.data.item())
    return value, 1


class _Steps:
    """Collects the maps between the scores and the softmax, and their other operands."""

    def __init__(self, scores: Value, candidates: set[Value], shape: tuple[int, ...], scale: float) -> None:
        score = Name("score", FLOAT)
        self.steps: list[Expression] = [score if scale == 1 else score * scale]
        self.operands: list[Value] = []
        self._candidates, self._shape = candidates, shape
        #: The name of each value that was looked at, or None if it does not follow from the scores.
        self._names: dict[Value, Name | None] = {scores: Name("step0", FLOAT)}

    def add(self, value: Value) -> Name | None:
        value = unreshaped(value)
        if value not in self._names:
            self._names[value] = None
            is_step = type(value) is Map and value in self._candidates
            if is_step and isinstance(value, Map) and any(names := [self.add(source) for source in value.inputs]):
                operands = (name or self._operand(v, value) for name, v in zip(names, value.inputs, strict=True))
                self.steps.append(value.formula(*operands))
                self._names[value] = Name(f"step{len(self.steps) - 1}", value.type)
        return self._names[value]

    def _operand(self, source: Value, user: Value) -> Name:
        if isinstance(source, Constant) and source.size == 1:
            return Name(source.splat(), source.type)
        spread = broadcast(source, user.shape)
        self.operands.append(reshape(spread, self._shape))
        for view in {spread, self.operands[-1]} - {source}:  # if one is stored, a mask of -1e9 must not become -inf
            view.keeps_float32 = True
        return Name(f"operand{len(self.operands) - 1}", source.type)
