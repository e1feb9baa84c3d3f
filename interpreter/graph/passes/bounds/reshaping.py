"""Ops that rearrange one padded tensor. Where that would leave padding between valid values, a gather closes up."""

import math
from collections.abc import Sequence

from ...nodes import Op, Tensor
from ...ops.rules import axis_of, expect, with_size
from .builder import Builder, CannotBound
from .padded import Padded, bounds, capacities, fitted, settings, shape_in, taken, values_of
from .sizes import Count, Size, high, low, maximum, operand, product


def reshaped(builder: Builder, x: Padded, sizes: Sequence[Size]) -> Padded:
    shape = capacities(sizes)
    expect(min(shape, default=0) >= 0, "sizes of 0 or more", shape)
    builder.check_size(math.prod(size or 1 for size in shape), x.tensor.size)
    y = Padded(x.tensor, tuple(sizes))
    before, after = x.counted_axes, y.counted_axes
    if [size for size in x.sizes if size != 1] == [size for size in sizes if size != 1] or not (before or after):
        tensor = x.tensor
    elif len(before) == 1 and not after:
        others = math.prod(with_size(x.tensor.shape, before[0]))
        tensor = fitted(builder, x.tensor, with_size(x.sizes, before[0], math.prod(shape) // max(others, 1))).tensor
    elif len(before) == len(after) == 1 and math.prod(x.tensor.shape[: before[0]]) == math.prod(shape[: after[0]]):
        # The same number of rows before and after, and the valid values at the start of each.
        rows = math.prod(shape[: after[0]])
        tensor = builder.reshape(x.tensor, [rows, math.prod(x.tensor.shape[before[0] :])])
        tensor = fitted(builder, tensor, [rows, math.prod(shape[after[0] :])]).tensor
    else:
        tensor = taken(builder, builder.reshape(x.tensor, [x.tensor.size]), 0, _sources(builder, x, sizes))
    return Padded(builder.reshape(tensor, shape), tuple(sizes))


def _sources(builder: Builder, x: Padded, sizes: Sequence[Size]) -> Tensor:
    """For each place of the result, the flat index into the padded x of the value that belongs there."""
    number = builder.constant(0)  # of the value, counting only the valid ones
    for axis, size in enumerate(sizes):
        number = builder.op("MUL", number, operand(size))
        number = builder.op("ADD", number, builder.positions(high(size), axis, len(sizes)))
    index, stride = builder.constant(0), 1
    for size in reversed(x.sizes):
        divisor = operand(maximum(size, 1))
        index = builder.op("ADD", index, builder.op("MUL", builder.op("FLOOR_MOD", number, divisor), stride))
        number, stride = builder.op("FLOOR_DIV", number, divisor), stride * high(size)
    return index


def with_open_size(x: Padded, wanted: Sequence[Size]) -> tuple[Size, ...]:
    """Works out the size that is given as -1."""
    if any(isinstance(size, Count) and size.low < 0 for size in wanted):
        raise CannotBound("has a size that may be negative")
    if -1 not in wanted:
        return tuple(wanted)
    axis, factors, divisors = wanted.index(-1), list(x.sizes), []
    for size in with_size(wanted, axis):
        expect(low(size) >= 0, "at most one negative size", low(size))
        if size in factors:
            factors.remove(size)
        else:
            divisors.append(size)
    return with_size(wanted, axis, product(factors) // maximum(product(divisors), 1))


@bounds("RESHAPE")
def _reshape(builder: Builder, op: Op, x: Padded, shape: Padded | None) -> Padded:
    if shape is not None and shape.rank == 1:
        wanted = values_of(builder, shape)
    else:
        wanted = list(op.options["new_shape"] or ())
        wanted = [] if wanted == [0] else wanted  # how early converters wrote a scalar
    return reshaped(builder, x, with_open_size(x, wanted))


@bounds("SQUEEZE")
def _squeeze(builder: Builder, op: Op, x: Padded) -> Padded:
    axes = {axis_of(axis, x.rank) for axis in op.options["squeeze_dims"] or ()}
    if not axes and any(low(x.sizes[axis]) <= 1 for axis in x.counted_axes):
        raise CannotBound("names no axes, so the rank of its result depends on data")
    axes = axes or {axis for axis, size in enumerate(x.sizes) if size == 1}
    ones = [1 if axis in axes and isinstance(size, Count) else size for axis, size in enumerate(x.sizes)]
    kept = [size for axis, size in enumerate(x.sizes) if axis not in axes]
    return Padded(builder.reshape(fitted(builder, x.tensor, ones).tensor, capacities(kept)), tuple(kept))


@bounds("EXPAND_DIMS")
def _expand_dims(builder: Builder, op: Op, x: Padded, axis: Padded) -> Padded:
    at = axis_of(settings(axis, 1)[0], x.rank + 1)
    return reshaped(builder, x, (*x.sizes[:at], 1, *x.sizes[at:]))


@bounds("TRANSPOSE")
def _transpose(builder: Builder, op: Op, x: Padded, order: Padded) -> Padded:
    axes = settings(order)
    return Padded(builder.copy_of(op, [x.tensor, order.tensor])[0], tuple(x.sizes[axis] for axis in axes))


@bounds("REVERSE_V2")
def _reverse(builder: Builder, op: Op, x: Padded, axes: Padded) -> Padded:
    tensor = x.tensor
    for axis in {axis_of(axis, x.rank) for axis in settings(axes)}:
        size = x.sizes[axis]
        tensor = taken(builder, tensor, axis, builder.op("SUB", operand(size - 1), builder.positions(high(size))))
    return Padded(tensor, x.sizes)


@bounds("TILE")
def _tile(builder: Builder, op: Op, x: Padded, repeats: Padded) -> Padded:
    counts = shape_in(builder, repeats)
    expect(len(counts) == x.rank and min(map(low, counts), default=0) >= 0, f"{x.rank} repeats", capacities(counts))
    tensor, sizes = x.tensor, tuple(size * count for size, count in zip(x.sizes, counts, strict=True))
    for axis, (size, tiled) in enumerate(zip(x.sizes, sizes, strict=True)):
        if tiled != size:
            indices = builder.op("FLOOR_MOD", builder.positions(high(tiled)), operand(maximum(size, 1)))
            tensor = taken(builder, tensor, axis, indices)
    return Padded(tensor, sizes)
