"""Reductions, and what is built from them."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ....core.sizes import Symbol, nominal
from ....interpreter.graph.ops.reduction import reduced_axes
from ....interpreter.graph.windows import SAME, slide
from ..ir.constants import Constant, constant
from ..ir.expressions import W, X, Y, Z, fn
from ..ir.loops import ArgExtreme
from ..ir.maps import Map
from ..ir.reductions import COMBINERS, Softmax, place_of_lowest, reduce
from ..ir.scans import scan
from ..ir.sorting import sort_keys
from ..ir.value import Value
from ..ir.views import narrow, reshape, reverse, shifted, view
from .registry import Call, axis_in, lowers, sliding

_KINDS = {
    "SUM": "sum",
    "REDUCE_PROD": "product",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "REDUCE_ANY": "max",
    "REDUCE_ALL": "min",
}
#: One thread searches an axis up to this long. A longer one is worth a reduction group.
_SHORT = 256
#: A row of so few bools is combined by maps, which fuse with their neighbours as a reduction cannot.
#: A row of one slice becomes a map in any case.
_FEW_BOOLS = 8
_FEW_SUMS = 256


def mean(value: Value, axes: Sequence[int]) -> Value:
    count = math.prod(value.shape[axis] for axis in axes)
    if value.is_int:
        return _integer_mean(value, axes, count)
    divisor = constant(float(count))
    if isinstance(count, Symbol):
        divisor.is_size, divisor.symbol = True, count
    return Map(X / Y, reduce("sum", value, axes), divisor)


def _integer_mean(value: Value, axes: Sequence[int], count: int) -> Value:
    """Exact, and rounded towards zero, though the sum may need 62 bits.

    The values are offset by 2**31, so that none is negative, and cut into digits that are narrow enough for the sum of
    each to fit an int. Long division then goes through those sums from the top.
    """
    bits = 31 - max((count - 1).bit_length(), 1)
    quotient: Value = constant(0)
    remainder = quotient
    for shift in reversed(range(0, 32, bits)):
        digit = Map(fn.ivec4((fn.uvec4(X) ^ 2**31) >> shift & (1 << bits) - 1), value)
        dividend = Map((X << bits) + Y, remainder, reduce("sum", digit, axes))  # as an unsigned number
        quotient = Map((X << bits) + fn.ivec4(fn.uvec4(Y) / count), quotient, dividend)
        remainder = Map(fn.ivec4(fn.uvec4(X) % count), dividend)
    floor = Map(X ^ Y, quotient, -(2**31))
    return Map(X + fn.ivec4(X < 0) * fn.sign(Y), floor, remainder)


def arg_extreme(kind: str, value: Value, axis: int) -> Value:
    """Where along `axis` the first "max" or "min" lies."""
    if nominal(value.shape[axis]) <= _SHORT:
        return ArgExtreme(kind, value, axis)
    return place_of_lowest(sort_keys(value, descending=kind == "max"), axis)


@lowers(*_KINDS)
def _reduce(call: Call, value: Value, _: Value) -> Value:
    kind, axes = _KINDS[call.op.kind], reduced_axes(call.op)
    is_one_short_row = axes == (len(value.shape) - 1,) and 4 < value.channels <= _FEW_BOOLS
    if call.op.kind in ("REDUCE_ANY", "REDUCE_ALL") and is_one_short_row:
        columns = (narrow(value, axes[0], range(i, i + 1)) for i in range(value.channels))
        return functools.reduce(functools.partial(Map, COMBINERS[kind].formula), columns)
    return reduce(kind, value, axes)


@lowers("MEAN")
def _mean(call: Call, value: Value, _: Value) -> Value:
    return mean(value, reduced_axes(call.op))


@lowers("ARG_MAX", "ARG_MIN")
def _arg_extreme(call: Call, value: Value, axis: Value) -> Value:
    return arg_extreme(call.op.kind[-3:].lower(), value, axis_in(value, axis))


@lowers("CUMSUM")
def _cumsum(call: Call, value: Value, axis: Value) -> Value:
    backwards, exclusive = bool(call.options["reverse"]), bool(call.options["exclusive"])
    return running_sum(call, value, axis_in(value, axis), backwards, exclusive)


def running_sum(call: Call, value: Value, along: int, backwards: bool = False, exclusive: bool = False) -> Value:
    """Few sums are maps, each of which reaches four times as far back. They can share a dispatch with others."""
    size, direction, reach = value.shape[along], -1 if backwards else 1, 1

    def earlier(source: Value, distance: int) -> Value:
        offsets = [direction * distance * (i == along) for i in range(len(source.shape))]
        return view(source, source.shape, shifted(offsets)) if distance else source

    value = earlier(value, int(exclusive))
    if isinstance(size, Symbol) or (size > 4 and value.nominal_size > _FEW_SUMS):
        axes = [along] * backwards
        return reverse(scan(reverse(value, axes), along, call.compile_options.limits), axes)
    while reach < size:
        terms = [earlier(value, distance) for distance in range(0, min(4 * reach, size), reach)]
        value = Map(sum((Y, Z, W)[: len(terms) - 1], X), *terms)
        value.keeps_float32 = True
        reach *= 4
    return value


@lowers("SOFTMAX", "LOG_SOFTMAX")
def _softmax(call: Call, value: Value) -> Value:
    is_log = call.op.kind == "LOG_SOFTMAX"
    if not is_log and call.options["beta"] != 1:
        value = Map(X * Y, value, float(call.options["beta"]))
    if value.channels <= Softmax.LONGEST_ROW:
        return Softmax(value, is_log)
    peak = reduce("max", value, [-1])
    total = reduce("sum", Map(fn.exp(X - Y), value, peak), [-1])
    return Map(X - Y - fn.safe_log(Z) if is_log else fn.exp(X - Y) / Z, value, peak, total)


@lowers("L2_NORMALIZATION")
def _l2_normalization(call: Call, value: Value) -> Value:
    return Map(X * Y, value, Map(fn.inversesqrt(fn.max(X, 1e-12)), reduce("sum", Map(X * X, value), [-1])))


@lowers("LOCAL_RESPONSE_NORMALIZATION")
def _local_response_normalization(call: Call, value: Value) -> Value:
    """The window slides along an image that has the channels as its columns."""
    size = 2 * min(call.options["radius"], value.channels - 1) + 1
    squares = Map(X * X, reshape(value, (-1, 1, value.channels, 1)))
    windows = slide(1, 1, 1, 1, SAME), slide(value.channels, size, 1, 1, SAME)
    sums = sliding(call, "weighted", squares, *windows, Constant(np.ones((1, size, 1), np.float32)))
    squares.keeps_float32 = sums.keeps_float32 = True
    bias, alpha, beta = (float(call.options[name]) for name in ("bias", "alpha", "beta"))
    return Map(X * fn.power(bias + alpha * Y, -beta), value, reshape(sums, value.shape))
