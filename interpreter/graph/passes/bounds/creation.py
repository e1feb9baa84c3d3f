"""The ops where counts come from, and those that turn a size into values or values into a size."""

import math

import numpy as np

from ...nodes import Op, Tensor
from ...ops.rules import expect
from .builder import Builder, CannotBound
from .padded import (
    Padded,
    agreed,
    bounds,
    capacities,
    dequantised,
    fitted,
    masked,
    settings,
    shape_in,
    static,
    values_of,
)
from .shape_arithmetic import tensor_of
from .sizes import counted, high, maximum, operand, steps_within


@bounds("WHERE")
def _where(builder: Builder, op: Op, condition: Padded) -> Padded:
    flags, index_type = masked(builder, condition, 0), op.outputs[0].dtype
    key = ("where", flags, index_type)  # one mask is often applied to several tensors, each with its own WHERE
    if key not in builder.made:
        outputs = [op.outputs[0], Tensor(-1, "", (), np.dtype(np.int32))]
        builder.made[key] = builder.copy_of(Op("PaddedWhere", [], outputs), [flags])
    places, count = builder.made[key]
    return fitted(builder, places, (counted(builder, count, 0, flags.size), condition.rank))


@bounds("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def _suppression(builder: Builder, op: Op, boxes: Padded, scores: Padded, most: Padded, *rest: Padded) -> list[Padded]:
    """Its results have `max_output_size` entries, however many it finds."""
    expect((boxes.rank, scores.rank) == (2, 1), "boxes of rank 2 and scores of rank 1", (boxes.rank, scores.rank))
    rows = agreed([boxes.sizes[0], scores.sizes[0]])
    boxes = fitted(builder, boxes.tensor, (rows, agreed([boxes.sizes[1], 4])))
    scores = dequantised(builder, fitted(builder, scores.tensor, (rows,)))
    length = maximum(values_of(builder, most, 1)[0], 0)
    builder.check_size(high(length))
    # The best k are the first k of any longer list, so the op runs to the bound and the rest becomes padding.
    inputs = [boxes.tensor, masked(builder, scores, -np.inf), builder.constant(high(length)), *map(static, rest)]
    *lists, found = builder.copy_of(op, inputs)
    if not isinstance(length, int):
        found = builder.op("MINIMUM", found, builder.cast(length.tensor, found.dtype))
    note_found(builder, found, min(high(length), high(rows)))
    return [*(Padded(tensor, (length,)) for tensor in lists), Padded(found, ())]


def note_found(builder: Builder, found: Tensor, most: int) -> None:
    """Records the range of the count that an NMS op gives."""
    builder.known[found] = np.array(counted(builder, builder.cast(found, np.int32), 0, most), object)


@bounds("SHAPE")
def _shape(builder: Builder, op: Op, x: Padded) -> Padded:
    return Padded(tensor_of(builder, x.sizes, op.outputs[0]), (x.rank,))


@bounds("RANK")
def _rank(builder: Builder, op: Op, x: Padded) -> Padded:
    return Padded(builder.copy_of(op, [x.tensor])[0], ())


@bounds("ZEROS_LIKE")
def _zeros_like(builder: Builder, op: Op, x: Padded) -> Padded:
    return Padded(builder.copy_of(op, [x.tensor])[0], x.sizes)


@bounds("FILL")
def _fill(builder: Builder, op: Op, shape: Padded, value: Padded) -> Padded:
    sizes = shape_in(builder, shape)
    builder.check_size(math.prod(max(abs(size), 1) for size in capacities(sizes)))
    return Padded(builder.copy_of(op, [builder.constant(capacities(sizes)), static(value)])[0], tuple(sizes))


@bounds("RANGE")
def _range(builder: Builder, op: Op, start: Padded, limit: Padded, stride: Padded) -> Padded:
    (first,), (last,), (step,) = values_of(builder, start, 1), values_of(builder, limit, 1), settings(stride, 1)
    if not 0 < abs(step) < 1 << 31:
        raise CannotBound(f"has a step of {step}")
    length = steps_within(last - first if step > 0 else first - last, abs(step))
    values = builder.op("ADD", builder.op("MUL", builder.positions(high(length)), step), operand(first))
    return Padded(builder.cast(values, op.outputs[0].dtype), (length,))
