"""Reductions, and what is built from them."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ....interpreter.graph.ops.reduction import reduced_axes
from ....interpreter.graph.windows import SAME, slide
from ..ir.constants import Constant, constant, counting
from ..ir.loops import ArgExtreme
from ..ir.maps import Map
from ..ir.reductions import Softmax, reduce
from ..ir.value import Value
from ..ir.views import narrow, reshape, shifted, view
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
_FEW_BOOLS = 8


def mean(value: Value, axes: Sequence[int]) -> Value:
    count = math.prod(value.shape[axis] for axis in axes)
    if value.is_int:
        return _integer_mean(value, axes, count)
    return Map("{0} / {1}", reduce("sum", value, axes), float(count))


def _integer_mean(value: Value, axes: Sequence[int], count: int) -> Value:
    """Exact, and rounded towards zero, though the sum may need 62 bits.

    The values are offset by 2**31, so that none is negative, and cut into digits that are narrow enough for the sum of
    each to fit an int. Long division then goes through those sums from the top.
    """
    bits = 31 - max((count - 1).bit_length(), 1)
    quotient: Value = constant(0)
    remainder = quotient
    for shift in reversed(range(0, 32, bits)):
        top = f"BIT_SHR(BIT_XOR(uvec4({{0}}), 0x80000000u), {shift}u)"
        digit = Map(f"ivec4(BIT_AND({top}, {(1 << bits) - 1}u))", value)
        dividend = Map(
            f"BIT_SHL({{0}}, {bits}) + {{1}}", remainder, reduce("sum", digit, axes)
        )  # as an unsigned number
        quotient = Map(f"BIT_SHL({{0}}, {bits}) + ivec4(uvec4({{1}}) / {count}u)", quotient, dividend)
        remainder = Map(f"ivec4(uvec4({{0}}) % {count}u)", dividend)
    floor = Map("BIT_XOR({0}, {1})", quotient, -(2**31))
    return Map("{0} + ivec4(lessThan({0}, ivec4(0))) * sign({1})", floor, remainder)


def arg_extreme(kind: str, value: Value, axis: int) -> Value:
    """Where along `axis` the first "max" or "min" lies."""
    size = value.shape[axis]
    if size <= _SHORT:
        return ArgExtreme(kind, value, axis)
    places = counting(size, len(value.shape) - 1 - axis)
    found = Map("pick(equal({2}, {3}), {0}, {1})", places, size - 1, value, reduce(kind, value, [axis]))
    return reduce("min", found, [axis])


@lowers(*_KINDS)
def _reduce(call: Call, value: Value, _: Value) -> Value:
    kind, axes = _KINDS[call.op.kind], reduced_axes(call.op)
    is_one_short_row = axes == (len(value.shape) - 1,) and value.channels <= _FEW_BOOLS
    if call.op.kind in ("REDUCE_ANY", "REDUCE_ALL") and is_one_short_row:
        columns = (narrow(value, axes[0], range(i, i + 1)) for i in range(value.channels))
        return functools.reduce(lambda a, b: Map(f"{kind}({{0}}, {{1}})", a, b), columns)
    return reduce(kind, value, axes)


@lowers("MEAN")
def _mean(call: Call, value: Value, _: Value) -> Value:
    return mean(value, reduced_axes(call.op))


@lowers("ARG_MAX", "ARG_MIN")
def _arg_extreme(call: Call, value: Value, axis: Value) -> Value:
    return arg_extreme(call.op.kind[-3:].lower(), value, axis_in(value, axis))


@lowers("CUMSUM")
def _cumsum(call: Call, value: Value, axis: Value) -> Value:
    return running_sum(value, axis_in(value, axis), bool(call.options["reverse"]), bool(call.options["exclusive"]))


def running_sum(value: Value, along: int, reverse: bool = False, exclusive: bool = False) -> Value:
    """Each pass makes the sums reach four times as far back. That is a tree, so errors do not pile up."""
    size, direction, reach = value.shape[along], -1 if reverse else 1, 1

    def earlier(source: Value, distance: int) -> Value:
        offsets = [direction * distance * (i == along) for i in range(len(source.shape))]
        return view(source, source.shape, shifted(offsets)) if distance else source

    value = earlier(value, int(exclusive))
    while reach < size:
        terms = [earlier(value, distance) for distance in range(0, min(4 * reach, size), reach)]
        value = Map(" + ".join(f"{{{i}}}" for i in range(len(terms))), *terms)
        value.keeps_float32 = True
        reach *= 4
    return value


@lowers("SOFTMAX", "LOG_SOFTMAX")
def _softmax(call: Call, value: Value) -> Value:
    is_log = call.op.kind == "LOG_SOFTMAX"
    if not is_log and call.options["beta"] != 1:
        value = Map("{0} * {1}", value, float(call.options["beta"]))
    if value.channels <= Softmax.LONGEST_ROW:
        return Softmax(value, is_log)
    peak = reduce("max", value, [-1])
    total = reduce("sum", Map("exp({0} - {1})", value, peak), [-1])
    return Map("{0} - {1} - safe_log({2})" if is_log else "exp({0} - {1}) / {2}", value, peak, total)


@lowers("L2_NORMALIZATION")
def _l2_normalization(call: Call, value: Value) -> Value:
    return Map("{0} * {1}", value, Map("inversesqrt(max({0}, 1e-12))", reduce("sum", Map("{0} * {0}", value), [-1])))


@lowers("LOCAL_RESPONSE_NORMALIZATION")
def _local_response_normalization(call: Call, value: Value) -> Value:
    """The window slides along an image that has the channels as its columns."""
    size = 2 * min(call.options["radius"], value.channels - 1) + 1
    squares = Map("{0} * {0}", reshape(value, (-1, 1, value.channels, 1)))
    windows = slide(1, 1, 1, 1, SAME), slide(value.channels, size, 1, 1, SAME)
    sums = sliding(call, "weighted", squares, *windows, Constant(np.ones((1, size, 1), np.float32)))
    squares.keeps_float32 = sums.keeps_float32 = True
    bias, alpha, beta = (float(call.options[name]) for name in ("bias", "alpha", "beta"))
    return Map("{0} * power({2} + {3} * {1}, {4})", value, reshape(sums, value.shape), bias, alpha, -beta)
