"""Ops that work along axes. The padding on those axes is filled with a value that does not change the result."""

import numpy as np

from ...nodes import Op
from ...ops.rules import axis_of, expect, with_size
from .builder import Builder, CannotBound
from .padded import Padded, bounds, dequantised, highest, lowest, masked, settings, values_of
from .sizes import clamp, high, low, operand, product

_NEUTRAL = {"SUM": 0, "MEAN": 0, "REDUCE_PROD": 1, "REDUCE_ANY": 0, "REDUCE_ALL": 1}


@bounds(*_NEUTRAL, "REDUCE_MAX", "REDUCE_MIN")
def _reduction(builder: Builder, op: Op, x: Padded, axes: Padded) -> Padded:
    reduced, keep = sorted({axis_of(axis, x.rank) for axis in settings(axes)}), op.options["keep_dims"]
    sizes = tuple(1 if axis in reduced else size for axis, size in enumerate(x.sizes) if keep or axis not in reduced)
    if not set(reduced) & set(x.counted_axes):
        return Padded(builder.copy_of(op, [x.tensor, axes.tensor])[0], sizes)
    if op.kind not in _NEUTRAL:  # as in TFLite, the extreme of no values is the last finite number
        ends = np.finfo(x.tensor.dtype) if x.tensor.dtype.kind == "f" else np.iinfo(x.tensor.dtype)
        filled = masked(builder, x, ends.min if op.kind == "REDUCE_MAX" else ends.max, reduced)
        return Padded(builder.copy_of(op, [filled, axes.tensor])[0], sizes)

    filled = masked(builder, dequantised(builder, x), _NEUTRAL[op.kind], reduced)
    y = builder.op("SUM" if op.kind == "MEAN" else op.kind, filled, axes.tensor, keep_dims=keep)
    if op.kind == "MEAN":
        count = operand(product(x.sizes[axis] for axis in reduced))
        divisor = builder.op("MAXIMUM", count, int(y.dtype.kind != "f"))  # the mean of no floats is NaN
        y = builder.op("DIV", y, builder.cast(divisor, y.dtype))
    return Padded(builder.op("QUANTIZE", y, like=op.outputs[0]) if x.tensor.quantization else y, sizes)


@bounds("ARG_MAX", "ARG_MIN")
def _arg_extreme(builder: Builder, op: Op, x: Padded, axis: Padded) -> Padded:
    """The padding may tie with a valid value, but the lower index wins."""
    along = axis_of(settings(axis, 1)[0], x.rank)
    filled = masked(builder, x, lowest(x.tensor) if op.kind == "ARG_MAX" else highest(x.tensor), [along])
    return Padded(builder.copy_of(op, [filled, axis.tensor])[0], with_size(x.sizes, along))


@bounds("TOPK_V2")
def _top_k(builder: Builder, op: Op, x: Padded, k: Padded) -> list[Padded]:
    expect(x.rank, "a tensor of rank 1 or more", "a scalar")
    (count,) = values_of(builder, k, 1)
    expect(low(count) <= x.tensor.shape[-1] and high(count) >= 0, f"k from 0 to {x.tensor.shape[-1]}", low(count))
    count = clamp(count, 0, x.tensor.shape[-1])
    inputs = [masked(builder, x, lowest(x.tensor), [x.rank - 1]), builder.constant(high(count))]
    return [Padded(tensor, (*x.sizes[:-1], count)) for tensor in builder.copy_of(op, inputs)]


@bounds("CUMSUM")
def _cumsum(builder: Builder, op: Op, x: Padded, axis: Padded) -> Padded:
    filled = masked(builder, x, axes=[axis_of(settings(axis, 1)[0], x.rank)])
    return Padded(builder.copy_of(op, [filled, axis.tensor])[0], x.sizes)


@bounds("L2_NORMALIZATION")
def _l2_normalization(builder: Builder, op: Op, x: Padded) -> Padded:
    return Padded(builder.copy_of(op, [masked(builder, x, axes=[x.rank - 1])])[0], x.sizes)


@bounds("SOFTMAX", "LOG_SOFTMAX")
def _softmax(builder: Builder, op: Op, x: Padded) -> Padded:
    if x.rank - 1 in x.counted_axes:
        if not op.options.get("beta", op.kind == "LOG_SOFTMAX") > 0:
            raise CannotBound("has a beta that is not positive")
        x = Padded(masked(builder, dequantised(builder, x), -np.inf, [x.rank - 1]), x.sizes)
    return Padded(builder.copy_of(op, [x.tensor])[0], x.sizes)
