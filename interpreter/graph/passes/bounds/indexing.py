"""Gathers and scatters. An index in the padding is replaced, since the NumPy kernels raise on one out of range."""

from collections.abc import Sequence

import numpy as np

from ...nodes import Op, Tensor
from ...ops.rules import axis_of, expect
from .builder import Builder
from .padded import Padded, agreed_sizes, bounds, capacities, fitted, masked, settings, shape_in, static
from .sizes import Count, Size, maximum, operand


def _with_leading(builder: Builder, count: int, *inputs: Padded) -> list[Padded]:
    """Makes the first axes agree, which the op requires to be the same in all these inputs."""
    expect(0 <= count <= min(x.rank for x in inputs), "fewer shared axes", count)
    shared = agreed_sizes([x.sizes[:count] for x in inputs])
    return [fitted(builder, x.tensor, shared + x.sizes[count:]) for x in inputs]


def _expect_values(x: Padded) -> None:
    expect(x.tensor.size, "a tensor in which index 0 is valid", x.tensor.shape)


def _depth(indices: Padded, most: int) -> int:
    """How many coordinates each index has."""
    depth = indices.sizes[-1] if indices.rank else 0
    expect(isinstance(depth, int) and 0 < depth <= most, f"indices of 1 to {most} coordinates", indices.tensor.shape)
    return indices.tensor.shape[-1]


def _within(builder: Builder, indices: Padded, sizes: Sequence[Size]) -> Tensor:
    """An index past a count becomes -1, at which the op raises as it would with no padding.

    Index 0 always passes: NMS gives it for each box that it did not find, even of no boxes.
    """
    valid = masked(builder, indices)
    if not any(isinstance(size, Count) for size in sizes):
        return valid
    valid, ends = builder.cast(valid, np.int32), [operand(maximum(size, 1)) for size in sizes]
    limits = builder.op("PACK", *ends, axis=0, values_count=len(ends)) if ends[1:] else ends[0]
    return builder.op("SELECT_V2", builder.op("LESS", valid, limits, like=bool), valid, -1, like=valid)


@bounds("GATHER")
def _gather(builder: Builder, op: Op, x: Padded, indices: Padded) -> Padded:
    _expect_values(x)
    axis, batch = axis_of(op.options["axis"], x.rank), op.options["batch_dims"]
    batch += indices.rank * (batch < 0)
    x, indices = _with_leading(builder, batch, x, indices)
    (y,) = builder.copy_of(op, [masked(builder, x, axes=[axis]), _within(builder, indices, [x.sizes[axis]])])
    return Padded(y, x.sizes[:axis] + indices.sizes[batch:] + x.sizes[axis + 1 :])


@bounds("GATHER_ND")
def _gather_nd(builder: Builder, op: Op, x: Padded, indices: Padded) -> Padded:
    _expect_values(x)
    depth = _depth(indices, x.rank)
    (y,) = builder.copy_of(op, [masked(builder, x, axes=range(depth)), _within(builder, indices, x.sizes[:depth])])
    return Padded(y, indices.sizes[:-1] + x.sizes[depth:])


@bounds("EMBEDDING_LOOKUP")
def _embedding_lookup(builder: Builder, op: Op, ids: Padded, table: Padded) -> Padded:
    _expect_values(table)
    return Padded(builder.copy_of(op, [masked(builder, ids), static(table)])[0], ids.sizes + table.sizes[1:])


@bounds("ONE_HOT")
def _one_hot(builder: Builder, op: Op, indices: Padded, depth: Padded, on: Padded, off: Padded) -> Padded:
    axis = axis_of(op.options["axis"], indices.rank + 1)
    sizes = indices.sizes[:axis] + settings(depth, 1) + indices.sizes[axis:]
    return Padded(builder.copy_of(op, [indices.tensor, depth.tensor, static(on), static(off)])[0], sizes)


@bounds("SCATTER_ND")
def _scatter_nd(builder: Builder, op: Op, indices: Padded, updates: Padded, shape: Padded) -> Padded:
    """The padding adds zeros at index 0."""
    sizes = shape_in(builder, shape)
    builder.check_size(max(capacities(sizes), default=0))
    expect(min(capacities(sizes), default=0) > 0, "a shape in which index 0 is valid", capacities(sizes))
    depth = _depth(indices, len(sizes))
    indices, updates = _with_leading(builder, indices.rank - 1, indices, updates)
    updates = fitted(builder, updates.tensor, agreed_sizes([updates.sizes, (*indices.sizes[:-1], *sizes[depth:])]))
    inputs = [masked(builder, indices), masked(builder, updates, 0), builder.constant(capacities(sizes))]
    return Padded(builder.copy_of(op, inputs)[0], tuple(sizes))


@bounds("UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_SUM")
def _unsorted_segment(builder: Builder, op: Op, x: Padded, ids: Padded, count: Padded) -> Padded:
    """The padding gets segment number -1, which drops it."""
    expect(ids.tensor.dtype.kind == "i", "signed segment numbers", ids.tensor.dtype)
    x, ids = _with_leading(builder, ids.rank, x, ids)
    segments = shape_in(builder, count)
    builder.check_size(max(map(abs, capacities(segments)), default=0))
    (y,) = builder.copy_of(op, [x.tensor, masked(builder, ids, -1), builder.constant(capacities(segments))])
    return Padded(y, (*segments, *x.sizes[ids.rank :]))
