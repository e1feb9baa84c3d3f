"""Taking padded tensors apart, putting them together and padding them, with bounds that may be counts."""

import itertools
from collections.abc import Sequence

import numpy as np

from ...nodes import Op, Tensor
from ...ops.rules import axis_of, expect, with_size
from ...ops.slicing import NEW_AXIS, WHOLE_AXIS, strided_layout
from .builder import Builder
from .padded import (
    Padded,
    agreed,
    agreed_sizes,
    bounds,
    filler,
    fitted,
    masked,
    settings,
    static,
    taken,
    values_of,
)
from .reshaping import reshaped
from .sizes import Size, clamp, high, less, low, maximum, operand, select, steps_within


def _sliced(builder: Builder, x: Padded, axis: int, start: Size, length: Size, step: int = 1) -> Padded:
    tensor, room = x.tensor, x.tensor.shape[axis]
    if isinstance(start, int) and step == 1 and 0 <= start <= room:
        if start:
            tensor = builder.op("SLICE", tensor, with_size((0,) * x.rank, axis, start), [-1] * x.rank)
    else:
        offsets = builder.op("MUL", builder.positions(high(length)), operand(step))
        tensor = taken(builder, tensor, axis, builder.op("ADD", offsets, operand(start)))
    return fitted(builder, tensor, with_size(x.sizes, axis, length))


def _part(builder: Builder, x: Padded, axis: int, start: Size, length: Size) -> Padded:
    """A slice that the op requires to lie inside the axis. If it reaches past a count, it has zeros there."""
    if (start, length) == (0, x.sizes[axis]):
        return x
    room = x.tensor.shape[axis]
    least_end = max(low(start), 0) + max(low(length), 0)
    expect(min(high(start), high(length)) >= 0 and least_end <= room, f"a slice within {room} values", least_end)
    zeroed = Padded(masked(builder, x, axes=[axis]), x.sizes)
    return _sliced(builder, zeroed, axis, start, clamp(length, 0, room))


def _from_the_front(index: Size, size: Size) -> Size:
    return select(less(index, 0), index + size, index) if low(index) < 0 else index


@bounds("SLICE")
def _slice(builder: Builder, op: Op, x: Padded, begin: Padded, size: Padded) -> Padded:
    starts, lengths = values_of(builder, begin, x.rank), values_of(builder, size, x.rank)
    for axis, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        x = _part(builder, x, axis, start, select(less(length, 0), x.sizes[axis] - start, length))
    return x


@bounds("STRIDED_SLICE")
def _strided_slice(builder: Builder, op: Op, x: Padded, begin: Padded, end: Padded, strides: Padded) -> Padded:
    steps, options = settings(strides), op.options
    begins, ends = values_of(builder, begin, len(steps)), values_of(builder, end, len(steps))
    axes = itertools.count()
    sizes: list[Size] = []
    for i in strided_layout(options, x.rank, len(steps)):
        if i == NEW_AXIS:
            sizes.append(1)
            continue
        size = x.sizes[axis := next(axes)]
        if i != WHOLE_AXIS:
            expect((step := steps[i]) != 0, "strides other than 0", steps)
            has_start, has_stop = (not options[mask] >> i & 1 for mask in ("begin_mask", "end_mask"))
            if options["shrink_axis_mask"] >> i & 1:
                x = _part(builder, x, axis, _from_the_front(begins[i], size) if has_start else 0, 1)
                continue
            first, last = (0, size) if step > 0 else (-1, size - 1)
            start, stop = (first, last) if step > 0 else (last, first)
            if has_start:
                start = clamp(_from_the_front(begins[i], size), first, last)
            if has_stop:
                stop = clamp(_from_the_front(ends[i] + begins[i] if options["offset"] else ends[i], size), first, last)
            x = _sliced(
                builder, x, axis, start, steps_within(stop - start if step > 0 else start - stop, abs(step)), step
            )
        sizes.append(x.sizes[axis])
    return reshaped(builder, x, sizes)


def _parts(builder: Builder, x: Padded, axis: int, lengths: Sequence[Size]) -> list[Padded]:
    starts = itertools.accumulate(lengths, initial=0)
    return [_part(builder, x, axis, start, length) for start, length in zip(starts, lengths, strict=False)]


@bounds("SPLIT")
def _split(builder: Builder, op: Op, axis: Padded, x: Padded) -> list[Padded]:
    along, count = axis_of(settings(axis, 1)[0], x.rank), len(op.outputs)
    return _parts(builder, x, along, [x.sizes[along] // count] * count)


@bounds("SPLIT_V")
def _split_v(builder: Builder, op: Op, x: Padded, sizes: Padded, axis: Padded) -> list[Padded]:
    along, count = axis_of(settings(axis, 1)[0], x.rank), len(op.outputs)
    listed = settings(sizes, count) if sizes.tensor.data is not None else values_of(builder, sizes, count)
    rest = x.sizes[along] - sum(maximum(size, 0) for size in listed)
    return _parts(builder, x, along, [select(less(size, 0), rest, size) for size in listed])


@bounds("UNPACK")
def _unpack(builder: Builder, op: Op, x: Padded) -> list[Padded]:
    axis = axis_of(op.options["axis"], x.rank)
    x = fitted(builder, x.tensor, with_size(x.sizes, axis, agreed([x.sizes[axis], len(op.outputs)])))
    return [Padded(tensor, with_size(x.sizes, axis)) for tensor in builder.copy_of(op, [x.tensor])]


@bounds("PACK")
def _pack(builder: Builder, op: Op, *parts: Padded) -> Padded:
    sizes = agreed_sizes([part.sizes for part in parts])
    (tensor,) = builder.copy_of(op, [fitted(builder, part.tensor, sizes).tensor for part in parts])
    axis = axis_of(op.options["axis"], len(sizes) + 1)
    return Padded(tensor, (*sizes[:axis], len(parts), *sizes[axis:]))


@bounds("CONCATENATION")
def _concatenation(builder: Builder, op: Op, *parts: Padded) -> Padded:
    axis = axis_of(op.options["axis"], min(part.rank for part in parts))
    others = agreed_sizes([with_size(part.sizes, axis, 1) for part in parts])
    lengths = [part.sizes[axis] for part in parts]
    inputs = [fitted(builder, part.tensor, with_size(others, axis, part.sizes[axis])).tensor for part in parts]
    (tensor,) = builder.copy_of(op, inputs)
    *ends, total = itertools.accumulate(lengths)
    if gaps := [(end, high(n) - n) for end, n in zip(ends, lengths, strict=False) if not isinstance(n, int)]:
        # Each valid value moves forward by the padding of the parts that end before it.
        after, widths = (builder.op("PACK", *map(operand, column), axis=0) for column in zip(*gaps, strict=True))
        is_past = builder.op("GREATER_EQUAL", builder.positions(high(total), 0, 2), after, like=bool)
        skipped = builder.op("SUM", builder.op("SELECT_V2", is_past, widths, 0, like=np.int32), [1], keep_dims=False)
        tensor = taken(builder, tensor, axis, builder.op("ADD", builder.positions(high(total)), skipped))
    return fitted(builder, tensor, with_size(others, axis, total))


@bounds("PAD", "PADV2")
def _pad(builder: Builder, op: Op, x: Padded, amounts: Padded, value: Padded | None) -> Padded:
    margins = [maximum(amount, 0) for amount in values_of(builder, amounts, 2 * x.rank)]
    fill = filler(builder, x.tensor) if value is None else builder.reshape(static(value), [])
    for axis, (before, after) in enumerate(zip(margins[::2], margins[1::2], strict=True)):
        if (before, after) != (0, 0):
            total = before + x.sizes[axis] + after
            builder.check_size(high(total))
            tensor = _shifted(builder, masked(builder, x, fill, [axis]), axis, before, high(total), fill)
            x = fitted(builder, tensor, with_size(x.sizes, axis, total))
    return x


def _shifted(builder: Builder, tensor: Tensor, axis: int, distance: Size, length: int, fill: Tensor) -> Tensor:
    """Moves the values along an axis, with `fill` before them and after them, up to at least `length`."""

    def padded(before: int, after: int) -> Tensor:
        margins = [(before, after) if i == axis else (0, 0) for i in range(len(tensor.shape))]
        return builder.op("PADV2", tensor, margins, fill) if before or after else tensor

    if isinstance(distance, int):
        return padded(distance, max(length - distance - tensor.shape[axis], 0))
    # The indices are clamped, so one row of `fill` at each end serves for all.
    return taken(builder, padded(1, 1), axis, builder.op("SUB", builder.positions(length), operand(distance - 1)))
