"""Reductions, and what is built from them."""

from collections.abc import Sequence

import numpy as np

from ...interpreter.ops.reduction import reduced_axes
from ...interpreter.windows import SAME, slide
from ..kernels.reduce import reduce
from ..kernels.softmax import LONGEST_ROW, Softmax
from ..values.loops import ArgExtreme
from ..values.maps import Map
from ..values.value import Constant, Value, counting
from ..values.views import reshape, shifted, view
from .registry import Call, axis_in, lowers, sliding

_KINDS = {
    "SUM": "sum",
    "REDUCE_PROD": "product",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "REDUCE_ANY": "max",
    "REDUCE_ALL": "min",
}
#: One thread searches an axis up to this long. A longer one is worth a team.
_SHORT = 256


def mean(value: Value, axes: Sequence[int]) -> Value:
    total = reduce("sum", value, axes)
    count = value.size // total.size
    return Map("divide({0}, {1})", total, count) if value.is_int else Map("{0} / {1}", total, float(count))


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
    return reduce(_KINDS[call.op.kind], value, reduced_axes(call.op))


@lowers("MEAN")
def _mean(call: Call, value: Value, _: Value) -> Value:
    return mean(value, reduced_axes(call.op))


@lowers("ARG_MAX", "ARG_MIN")
def _arg_extreme(call: Call, value: Value, axis: Value) -> Value:
    return arg_extreme(call.op.kind[-3:].lower(), value, axis_in(value, axis))


@lowers("CUMSUM")
def _cumsum(call: Call, value: Value, axis: Value) -> Value:
    """Each pass makes the sums reach four times as far back. That is a tree, so errors do not pile up."""
    along, direction = axis_in(value, axis), -1 if call.options["reverse"] else 1
    size, reach = value.shape[along], 1

    def earlier(source: Value, distance: int) -> Value:
        offsets = [direction * distance * (i == along) for i in range(len(source.shape))]
        return view(source, source.shape, shifted(offsets)) if distance else source

    value = earlier(value, int(call.options["exclusive"]))
    while reach < size:
        terms = [earlier(value, distance) for distance in range(0, min(4 * reach, size), reach)]
        value = Map(" + ".join(f"{{{i}}}" for i in range(len(terms))), *terms)
        value.wide = True
        reach *= 4
    return value


@lowers("SOFTMAX", "LOG_SOFTMAX")
def _softmax(call: Call, value: Value) -> Value:
    is_log = call.op.kind == "LOG_SOFTMAX"
    if not is_log and call.options["beta"] != 1:
        value = Map("{0} * {1}", value, float(call.options["beta"]))
    if value.channels <= LONGEST_ROW:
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
    squares.wide = sums.wide = True
    bias, alpha, beta = (float(call.options[name]) for name in ("bias", "alpha", "beta"))
    return Map("{0} * power({2} + {3} * {1}, {4})", value, reshape(sums, value.shape), bias, alpha, -beta)
