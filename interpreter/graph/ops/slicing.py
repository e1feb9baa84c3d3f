"""Taking tensors apart and putting them together."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.sizes import Symbol, has_symbols, lifted
from ..nodes import Op, Options, Shape, Tensor
from .registry import define
from .rules import axis_of, expect, expect_shape, ints, with_size

WHOLE_AXIS, NEW_AXIS = -1, -2


class Span(NamedTuple):
    """What a slice takes along an axis. Unlike a `range`, it can hold symbols."""

    start: int
    length: int
    step: int = 1

    @classmethod
    def of(cls, size: int, start: int | None, stop: int | None, step: int) -> "Span":
        """By the rules of Python's slices."""
        if not has_symbols((size, start, stop)):
            taken = range(size)[start:stop:step]
            return cls(taken.start, len(taken), step)
        low, high = (0, size) if step > 0 else (-1, size - 1)

        def clamped(end: int) -> int:
            return lifted(max, end + size, low) if end < 0 else lifted(min, end, high)

        first = (low if step > 0 else high) if start is None else clamped(start)
        last = (high if step > 0 else low) if stop is None else clamped(stop)
        if start is not None and 0 <= start <= high and not isinstance(start, Symbol) and step > 0:
            first = start  # so that the taps of a stencil have offsets that are numbers
        return cls(first, lifted(max, -((first - last) // step), 0), step)

    @property
    def stop(self) -> int:
        return self.start + (self.length - 1) * self.step + (1 if self.step > 0 else -1)

    @property
    def range(self) -> range:
        return range(self.start, self.stop, self.step) if self.length else range(0)

    @property
    def slice(self) -> slice:
        return slice(self.start, self.stop if self.stop >= 0 else None, self.step) if self.length else slice(0)


def strided_layout(options: Options, rank: int, count: int) -> list[int]:
    """For each axis of a STRIDED_SLICE's input, which of its `count` bounds apply, or else WHOLE_AXIS.

    Between those, NEW_AXIS marks each place where it inserts an axis.
    """
    expect(count <= 31, "at most 31 bounds", count)
    ellipses = options["ellipsis_mask"] & ((1 << count) - 1)
    new_axes = options["new_axis_mask"] & ((1 << count) - 1) & ~ellipses
    expect(ellipses.bit_count() <= 1, "at most one ellipsis", ellipses.bit_count())
    skipped = rank - count + (ellipses | new_axes).bit_count()
    expect(skipped >= 0, f"bounds for at most {rank} axes", rank - skipped)
    layout = []
    for i in range(count):
        layout += [WHOLE_AXIS] * skipped if ellipses >> i & 1 else [NEW_AXIS if new_axes >> i & 1 else i]
    return layout if ellipses else layout + [WHOLE_AXIS] * skipped


def strided_spans(op: Op) -> tuple[list[Span], Shape]:
    """The indices that a STRIDED_SLICE takes along each axis of its input, and the shape that they are given."""
    x, *bounds = op.given_inputs
    count, options = bounds[0].size, op.options
    layout = strided_layout(options, len(x.shape), count)
    begins, ends, strides = (ints(tensor, count) for tensor in bounds)

    spans: list[Span] = []
    shape: list[int] = []
    for i in layout:
        if i == NEW_AXIS:
            shape.append(1)
            continue
        size = x.shape[len(spans)]
        if i == WHOLE_AXIS:
            spans.append(Span(0, size))
            shape.append(size)
            continue
        expect(strides[i] != 0, "strides other than 0", strides)
        start = None if options["begin_mask"] >> i & 1 else begins[i]
        if options["shrink_axis_mask"] >> i & 1:
            index = 0 if start is None else start
            expect(-size <= index < size, f"an index into {size} values", index)
            spans.append(Span(index % size, 1))
        else:
            stop = None if options["end_mask"] >> i & 1 else ends[i] + begins[i] * options["offset"]
            spans.append(Span.of(size, start, stop, strides[i]))
            shape.append(spans[-1].length)
    return spans, tuple(shape)


@define("STRIDED_SLICE", "any index:1 index:1 index:1 -> any", lambda op, *_: strided_spans(op)[1], stored=True)
def strided_slice(op: Op, x: Array, *_: Array) -> Array:
    spans, shape = strided_spans(op)
    return np.reshape(x[tuple(span.slice for span in spans)], shape)


def _slice_shape(op: Op, x: Tensor, begin: Tensor, size: Tensor) -> Shape:
    starts, sizes = ints(begin, len(x.shape)), ints(size, len(x.shape))
    shape = tuple(whole - start if n == -1 else n for whole, start, n in zip(x.shape, starts, sizes, strict=True))
    inside = all(0 <= start <= start + n <= whole for whole, start, n in zip(x.shape, starts, shape, strict=True))
    expect(inside, f"a slice within {list(x.shape)}", f"{list(sizes)} from {list(starts)}")
    return shape


def _box(starts: Array, sizes: Shape) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(starts.tolist(), sizes, strict=True))


@define("SLICE", "any index:1 index:1 -> any", _slice_shape, stored=True)
def plain_slice(op: Op, x: Array, begin: Array, size: Array) -> Array:
    return x[_box(begin, op.outputs[0].shape)]


def _update_shape(op: Op, x: Tensor, update: Tensor, starts: Tensor) -> Shape:
    expect_shape(starts, len(x.shape))
    fits = len(update.shape) == len(x.shape) and all(a <= b for a, b in zip(update.shape, x.shape, strict=True))
    expect(fits, f"an update that fits in {list(x.shape)}", update.shape)
    return x.shape


@define("DYNAMIC_UPDATE_SLICE", "any any index:1 -> any", _update_shape, stored=True)
def dynamic_update_slice(op: Op, x: Array, update: Array, starts: Array) -> Array:
    y = x.copy()
    y[_box(np.clip(starts, 0, np.subtract(x.shape, update.shape)), update.shape)] = update
    return y


def _split_shapes(op: Op, axis: Tensor, x: Tensor) -> list[Shape]:
    along, count = axis_of(ints(axis, 1)[0], len(x.shape)), len(op.outputs)
    expect(op.options["num_splits"] == count, f"{op.options['num_splits']} outputs", count)
    expect(x.shape[along] % count == 0, f"a size that {count} divides", x.shape[along])
    return [with_size(x.shape, along, x.shape[along] // count)] * count


@define("SPLIT", "index any -> any any*", _split_shapes, stored=True)
def split(op: Op, axis: Array, x: Array) -> list[Array]:
    return np.split(x, len(op.outputs), axis.item())


def _split_v_shapes(op: Op, x: Tensor, sizes: Tensor, axis: Tensor) -> list[Shape]:
    along, listed = axis_of(ints(axis, 1)[0], len(x.shape)), ints(sizes, len(op.outputs))
    parts = [x.shape[along] - sum(listed) - 1 if size == -1 else size for size in listed]
    expect(listed.count(-1) <= 1 and sum(parts) == x.shape[along], f"sizes that add up to {x.shape[along]}", listed)
    return [with_size(x.shape, along, size) for size in parts]


@define("SPLIT_V", "any index:1 index -> any any*", _split_v_shapes, stored=True)
def split_v(op: Op, x: Array, sizes: Array, axis: Array) -> list[Array]:
    ends = np.cumsum([tensor.shape[axis.item()] for tensor in op.outputs])
    return np.split(x, ends[:-1], axis.item())


def _unpack_shapes(op: Op, x: Tensor) -> list[Shape]:
    axis = axis_of(op.options["axis"], len(x.shape))
    expect(x.shape[axis] == len(op.outputs), f"{x.shape[axis]} outputs", len(op.outputs))
    return [with_size(x.shape, axis)] * len(op.outputs)


@define("UNPACK", "any -> any any*", _unpack_shapes, stored=True)
def unpack(op: Op, x: Array) -> list[Array]:
    return list(np.moveaxis(x, op.options["axis"], 0))


def _concatenation_shape(op: Op, first: Tensor, *others: Tensor) -> Shape:
    shapes = [tensor.shape or (1,) for tensor in (first, *others)]  # TFLite joins scalars into a vector
    axis = axis_of(op.options["axis"], len(shapes[0]))
    for shape in shapes:
        if len(shape) != len(shapes[0]) or with_size(shape, axis) != with_size(shapes[0], axis):
            expect(False, f"shapes that differ from {list(first.shape)} on axis {axis} only", shape)
    return with_size(shapes[0], axis, sum(shape[axis] for shape in shapes))


@define("CONCATENATION", "any any* -> any", _concatenation_shape)
def concatenation(op: Op, *parts: Array) -> Array:
    return np.concatenate([np.atleast_1d(part) for part in parts], op.options["axis"])


def _pack_shape(op: Op, first: Tensor, *others: Tensor) -> Shape:
    for tensor in others:
        expect_shape(tensor, *first.shape)
    axis = axis_of(op.options["axis"], len(first.shape) + 1)
    return (*first.shape[:axis], len(op.inputs), *first.shape[axis:])


@define("PACK", "any any* -> any", _pack_shape)
def pack(op: Op, *parts: Array) -> Array:
    return np.stack(parts, op.options["axis"])
