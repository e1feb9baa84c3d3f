"""Values that only move elements about. Each is an index map, folded into whatever reads it."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ....core.sizes import Symbol, at_most, same
from ....interpreter.graph.ops.slicing import Span
from .constants import Constant
from .index import (
    Box,
    Index,
    LanesSplit,
    as_index,
    box_of,
    flatten,
    slice_channels,
    spanning,
    unflatten,
    union,
    variable,
    whole,
)
from .value import Accessors, Use, Value

#: `where(at, *lookups)` maps coordinates in the view to coordinates in a source.
Where = Callable[..., Sequence[Index | int]]
#: `lookup(at, size)` reads an index from a table. One outside 0 to size - 1 stays outside, by one at most.
Lookup = Callable[[Sequence[Index | int], int], Index]
#: Gives GLSL for an element of a table.
_Read = Callable[[Value, list[Index]], str]


class View(Value):
    """An element comes from the first source that `where` falls inside. If there is none, it is `fill`."""

    def __init__(
        self, shape: Sequence[int], pieces: Sequence[tuple[Value, Where]], fill: float = 0, tables: Sequence[Value] = ()
    ) -> None:
        self._maps, self.fill = [where for _, where in pieces], fill
        super().__init__(shape, pieces[0][0].type, [*(Use(source) for source, _ in pieces), *map(Use, tables)])
        #: True if a slice of the view is one slice of a source. Otherwise it takes four loads.
        self.keeps_slices = self._keeps_slices()
        reads = (1 if self.keeps_slices else self.lanes) * self.nominal_slices
        total = sum(source.nominal_slices for source, _ in pieces)
        self.set_uses(
            [
                *(Use(source, self._reads_same_index(), reads / total) for source, _ in pieces),
                *(Use(table, repeats=reads / table.nominal_slices) for table in tables),
            ]
        )

    @property
    def pieces(self) -> list[tuple[Value, Where]]:
        return list(zip(self.inputs, self._maps, strict=False))

    @property
    def tables(self) -> Sequence[Value]:
        """The inputs that hold indices."""
        return self.inputs[len(self._maps) :]

    def attributes(self) -> str:
        sources = self._sources([*self.position, variable("c", self.channels)])
        return " or ".join(f"[{', '.join(map(str, at))}]" for _, at in sources) + f" or {self.fill:g}" * bool(self.fill)

    def vector_code(self, shader: Accessors) -> str:
        if self.keeps_slices:
            return self._code(shader, slice_channels("s", self.channels), self.vector_type)
        first = slice_channels("s", self.channels)
        channels = [
            (Index(first.expression, first.low, first.high) + lane).clamp(0, self.channels - 1) for lane in range(4)
        ]
        lanes = [shader.scalar(self, [*self.position, channel]) for channel in channels[: self.lanes]]
        return f"{self.vector_type} v = {self.vector_type}({', '.join([*lanes, '0', '0', '0'][:4])});"

    def scalar_code(self, shader: Accessors) -> str:
        return self._code(shader, variable("c", self.channels), self.scalar_type)

    def footprints(self, box: Box) -> list[Box | None]:
        boxes: list[Box | None] = []
        looked_up: dict[Value, Box] = {}

        def note(table: Value, at: list[Index]) -> str:
            looked_up[table] = union(box_of(_clamped(at, table)), looked_up.get(table))
            return "lookup"

        for source, at in self._sources(spanning(box), note):
            misses = any(index.high < 0 or index.low >= size for index, size in zip(at, source.shape, strict=True))
            boxes.append(None if misses and len(self.pieces) > 1 else box_of(_clamped(at, source)))
        return boxes + [looked_up.get(table) or whole(table.shape) for table in self.tables]

    def _reads_same_index(self) -> bool:
        return False

    def _sources(self, at: list[Index], read: _Read = lambda *_: "lookup") -> list[tuple[Value, list[Index]]]:
        lookups = [_lookup(table, read) for table in self.tables]
        return [(source, [as_index(index) for index in where(at, *lookups)]) for source, where in self.pieces]

    def _keeps_slices(self) -> bool:
        try:
            sources = self._sources([*self.position, slice_channels("s", self.channels)])
        except LanesSplit:
            return False
        for number, (source, (*position, channel)) in enumerate(sources, 1):
            # A short last slice brings zeros along, which must not hide another source or the fill.
            zeros_fit = source.has_whole_slices or (number == len(sources) and not self.fill)
            if not (channel.lanes and zeros_fit) or any(index.lanes for index in position):
                return False
        return True

    def _code(self, shader: Accessors, channel: Index, glsl_type: str) -> str:
        fill = self.literal(self.fill) + ".x" * (not channel.lanes)
        branches, indices = [], dict[str, str]()
        # A load that does not wait for a branch overlaps with others.
        loads_both = channel.lanes and len(self.pieces) == 2 and all(map(shader.may_load_ahead, self.inputs))

        def named(table: Value, at: list[Index]) -> str:
            """An index is used for the load and for the tests, and the driver would inline its code for each."""
            return indices.setdefault(shader.scalar(table, at), f"index{len(indices)}")

        for source, at in self._sources([*self.position, channel], named):
            inside = " && ".join(
                test for i, size in zip(at, source.shape, strict=True) for test in i.tests_within(size)
            )
            if channel.lanes:
                low, high = at[-1].low // 4, at[-1].high // 4
                at[-1] = at[-1] // 4 if at_most(0, low) else variable(f"({at[-1]} >> 2)", high + 1, low)
            if len(self.pieces) == 1 or loads_both:
                at = _clamped(at, source, channel.lanes)
            if channel.lanes:
                branches.append((inside, shader.vector(source, [index.with_offsets_as_parameters() for index in at])))
            else:
                branches.append((inside, shader.scalar(source, at, has_offsets=True)))
        lookups = "".join(f"int {name} = {code};\n" for code, name in indices.items())
        if len(branches) == 1:
            ((inside, read),) = branches
            return f"{lookups}{glsl_type} v = {read};" + (f"\nif (!({inside})) v = {fill};" if inside else "")
        if loads_both:
            picks = [f"v = pick(bvec4({inside or 'true'}), {read}, v);" for inside, read in reversed(branches)]
            return "\n".join([f"{lookups}{glsl_type} v = {fill};", *picks])
        choices = [f"if ({inside or 'true'}) v = {read};" for inside, read in branches]
        return f"{lookups}{glsl_type} v = {fill};\n" + "\nelse ".join(choices)


def _clamped(at: list[Index], source: Value, in_slices: bool = False) -> list[Index]:
    sizes = (*source.shape[:-1], source.slices if in_slices else source.channels)
    return [index.clamp(0, size - 1) for index, size in zip(at, sizes, strict=True)]


def _lookup(table: Value, read: _Read) -> Lookup:
    def lookup(at: Sequence[Index | int], size: int) -> Index:
        place = [as_index(index) for index in at]
        if any(index.lanes for index in place):
            raise LanesSplit
        return variable(read(table, place), 2**31, -(2**31)).clamp(-1, size)

    return lookup


def view(source: Value, shape: Sequence[int], where: Where, fill: float = 0, tables: Sequence[Value] = ()) -> View:
    return View(shape, [(source, where)], fill, tables)


class Reshape(View):
    def __init__(self, source: Value, shape: Sequence[int]) -> None:
        super().__init__(shape, [(source, self._where)])

    def attributes(self) -> str:
        return ""

    @property
    def keeps_pixels(self) -> bool:
        return self._reads_same_index()

    def vector_code(self, shader: Accessors) -> str:
        if not (self.keeps_pixels and shader.is_flat(self.source)):
            return super().vector_code(shader)
        at = shader.coordinates(self.source, flatten(self.position, self.shape[:-1]))
        return f"{self.vector_type} v = {shader.vector(self.source, [*at, 's'])};"

    def _reads_same_index(self) -> bool:
        return _is_same_axis(self.channels, self.source.channels)

    def _keeps_slices(self) -> bool:
        return self._reads_same_index() or super()._keeps_slices()  # most do, and then need no index arithmetic

    def _where(self, at: list[Index]) -> list[Index]:
        """Axes that both shapes end with pass through, which keeps slices whole at any channel count."""
        old, new, kept = self.source.shape, self.shape, 0
        while kept < min(len(old), len(new)) and _is_same_axis(old[-1 - kept], new[-1 - kept]):
            kept += 1
        long_old, long_new = ([i for i, size in enumerate(shape) if not same(size, 1)] for shape in (old, new))
        moved = dict(zip(long_old, long_new, strict=False))
        if not kept and len(long_old) == len(long_new) and all(same(old[i], new[j]) for i, j in moved.items()):
            return [at[moved[i]] if i in moved else as_index(0) for i in range(len(old))]  # only ones come or go
        split = len(new) - kept
        return [*unflatten(flatten(at[:split], new[:split]), old[: len(old) - kept]), *at[split:]]


def _is_same_axis(a: int, b: int) -> bool:
    """A symbol may equal a number by chance."""
    return a == b and isinstance(a, Symbol) == isinstance(b, Symbol)


def unreshaped(value: Value) -> Value:
    while isinstance(value, Reshape):
        value = value.source
    return value


def reshape(value: Value, shape: Sequence[int]) -> Value:
    """One size may be -1."""
    shape = tuple(value.size // -math.prod(shape) if size < 0 else size for size in shape) or (1,)
    assert math.prod(shape) == value.size
    if isinstance(value, Reshape) and value.shape != shape:
        value = value.source
    if value.shape == shape:
        return value
    return value.with_data(value.data.reshape(shape), shape) if isinstance(value, Constant) else Reshape(value, shape)


class Transpose(View):
    def __init__(self, source: Value, order: Sequence[int]) -> None:
        self.order = order = list(order)
        shape = [source.shape[axis] for axis in order]
        super().__init__(shape, [(source, lambda at: [at[order.index(axis)] for axis in range(len(order))])])


def transpose(value: Value, order: Sequence[int]) -> Value:
    order = [int(axis) % len(order) for axis in order]
    shape = [value.shape[axis] for axis in order]
    moved = [axis for axis in order if value.shape[axis] > 1]
    if moved == sorted(moved):
        return reshape(value, shape)
    if isinstance(value, Constant):
        return value.with_data(value.data.transpose(order), shape)
    if isinstance(value, Pad):  # it stays outermost, where a window can absorb it
        return Pad(transpose(value.source, order), [value.amounts[axis] for axis in order], value.fill)
    return Transpose(value, order)


class Slice(View):
    def __init__(self, source: Value, spans: Sequence[Span]) -> None:
        self.spans = spans

        def where(at: list[Index]) -> list[Index]:
            return [i * span.step + span.start for i, span in zip(at, spans, strict=True)]

        super().__init__([span.length for span in spans], [(source, where)])


def strided(value: Value, spans: Sequence[Span]) -> Value:
    """A slice, with one span for each axis."""
    if all(span.range == range(size) for span, size in zip(spans, value.shape, strict=True)):
        return value
    shape = [span.length for span in spans]
    if isinstance(value, Constant):
        return value.with_data(value.data[*(span.slice for span in spans)], shape)
    return Slice(value, [Span(start, length, step if length > 1 else 1) for start, length, step in spans])


def narrow(value: Value, axis: int, part: range | Span) -> Value:
    part = Span(part.start, len(part), part.step) if isinstance(part, range) else part
    return strided(value, [part if i == axis else Span(0, size) for i, size in enumerate(value.shape)])


def reverse(value: Value, axes: Sequence[int]) -> Value:
    return strided(value, [Span(n - 1, n, -1) if axis in axes else Span(0, n) for axis, n in enumerate(value.shape)])


def broadcast(value: Value, shape: Sequence[int]) -> Value:
    value = reshape(value, (1,) * (len(shape) - len(value.shape)) + value.shape)
    if value.shape == (tuple(shape) or (1,)):
        return value
    return view(value, shape, lambda at: [i if size > 1 else 0 for i, size in zip(at, value.shape, strict=True)])


class Pad(View):
    def __init__(self, source: Value, amounts: Sequence[Sequence[int]], fill: float = 0) -> None:
        self.amounts = [(before, after) for before, after in amounts]
        shape = [size + sum(pair) for size, pair in zip(source.shape, self.amounts, strict=True)]
        super().__init__(shape, [(source, shifted([before for before, _ in self.amounts]))], fill)


def pad(value: Value, amounts: Sequence[tuple[int, int]], fill: float = 0) -> Value:
    if all(same(amount, 0) for pair in amounts for amount in pair):
        return value
    if isinstance(value, Constant) and (value.data.itemsize == 4 or not fill):  # a narrow type may not hold the fill
        return value.with_data(np.pad(value.data, amounts, constant_values=fill))
    return Pad(value, amounts, fill)


class GatherNd(View):
    """The last axis of `indices` holds coordinates on the first axes of the source."""

    def __init__(self, source: Value, indices: Value, shape: Sequence[int]) -> None:
        outer, sizes = len(indices.shape) - 1, source.shape[: indices.channels]

        def where(at: list[Index], index: Lookup) -> list[Index]:
            return [index([*at[:outer], axis], size) for axis, size in enumerate(sizes)] + at[outer : len(shape)]

        super().__init__(shape, [(source, where)], tables=[indices])


class Upsample(View):
    """Nearest-neighbour resizing of an image by whole factors."""

    def __init__(self, source: Value, shape: Sequence[int], down: int, across: int) -> None:
        self.is_doubling = down == across == 2 and tuple(shape[1:3]) == (2 * source.shape[1], 2 * source.shape[2])
        super().__init__(shape, [(source, lambda at: (at[0], at[1] // down, at[2] // across, at[3]))])


class Concat(View):
    def __init__(self, sources: Sequence[Value], axis: int) -> None:
        self.axis = axis
        starts = [0, *itertools.accumulate(source.shape[axis] for source in sources)]
        shape = [starts[-1] if i == axis else size for i, size in enumerate(sources[0].shape)]
        offsets = [[start * (i == axis) for i in range(len(shape))] for start in starts]
        super().__init__(shape, [(source, shifted(offset)) for source, offset in zip(sources, offsets, strict=False)])


def concat(sources: Sequence[Value], axis: int, most_sources: int) -> Value:
    """If one shader could not bind all the sources, they are joined in a tree."""
    axis %= len(sources[0].shape)
    while len(sources) > 1:
        runs = [sources[first : first + most_sources] for first in range(0, len(sources), most_sources)]
        sources = [Concat(run, axis) if len(run) > 1 else run[0] for run in runs]
    return sources[0]


def shifted(offsets: Sequence[int]) -> Where:
    return lambda at: [index - offset for index, offset in zip(at, offsets, strict=True)]
