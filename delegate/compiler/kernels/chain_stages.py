"""What a work group computes for a chain of layers: the stages, and the region of its image that each one covers.

A layer is a fusion group with at most one convolution. The regions follow backwards from a tile of the last layer, and
each window on the way adds a halo.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from ....core.sizes import PictureSymbol, has_symbols, lifted, same
from ....interpreter.graph.windows import Window
from ..ir.constants import Constant
from ..ir.maps import Map
from ..ir.module import FusionGroup, Splits
from ..ir.products import Conv
from ..ir.value import Value
from ..ir.views import Concat, Pad, Slice
from ..ir.windows import Sliding, window_loads
from . import excite

#: The slices of one constant that is copied to shared memory, and of all of them.
_LARGEST_STAGED, _MOST_STAGED = 320, 768
#: Fewer taps gain nothing from a stage of their own, and more would need too many partial sums.
_LARGE_TAPS = range(16, 82)


class Reach(NamedTuple):
    """Along one axis, results `a` up to `b` need the pixels from `a × scale - before` up to `b × scale + after`."""

    scale: int = 1
    before: int = 0
    after: int = 0

    def then(self, other: "Reach") -> "Reach":
        """The reach of what these pixels need in turn."""
        scale = other.scale
        return Reach(self.scale * scale, self.before * scale + other.before, self.after * scale + other.after)


#: For the rows and for the columns. None if a value is read in a way that no region describes.
Reaches = tuple[Reach, Reach] | None
_OWN: Reaches = Reach(), Reach()


class Region(NamedTuple):
    """Of a value, for a tile of the last layer. For a window it holds zeros outside the image."""

    rows: Reach
    columns: Reach

    @property
    def has_halo(self) -> bool:
        return not all(same(margin, 0) for reach in self for margin in reach[1:])


class Stage(NamedTuple):
    """Partial sums, a squeeze-and-excite branch, or a value that its accessor computes. A barrier follows each."""

    region: Region
    slices: int
    #: The input slices under a convolution's taps. Zero for another value.
    depth: int = 0
    taps: int = 1
    weight_bits: int = 32
    #: For one slice of another value: the loads of windows, the tensors read from memory, and the members computed.
    window_loads: int = 0
    tensor_loads: int = 0
    members: int = 0
    is_stored: bool = False
    #: The loads of constants from memory, for one slice.
    constant_loads: int = 0
    #: Whether its accessor has to be called inside the image. Not if it reads only regions and biases.
    needs_clamp: bool = True
    #: For a large depthwise convolution, which has a partial sum for each column of its taps.
    tap_rows: int = 0
    tap_columns: int = 0
    row_stride: int = 1
    #: For a squeeze-and-excite branch, which each work group computes again: its layers, and the vec4s that they load.
    excite_layers: int = 0
    excite_reads: int = 0

    @property
    def is_sum(self) -> bool:
        """Whether it leaves partial sums for the next stage."""
        return bool(self.depth or self.tap_columns)


class Layer:
    """What a chain has to know of a fusion group."""

    def __init__(self, group: FusionGroup) -> None:
        self.group, self.result = group, group.result
        self.conv = group.main if isinstance(group.main, Conv) else None
        #: The part of each member and input that the result needs.
        self.reaches: dict[Value, Reaches] = {group.result: _OWN}
        for value in reversed(group.members):
            for source in value.inputs:
                _widen(self.reaches, source, _then(self.reaches.get(value), _reaches_of(value, source)))
        self.is_excite = group.rule == "excite"
        self.large_window = _large_window(group)

    @property
    def can_be_chained(self) -> bool:
        group, conv = self.group, self.conv
        if len(group.results) > 1 or len(self.result.shape) != 4 or self.result.is_int:
            return False
        if group.producers:  # each work group reads the whole image, which pays only while that is known to be small
            return self.is_excite and not any(has_symbols(value.shape) for value in (*group.members, *group.reads))
        if any(has_symbols(v.shape[-1:]) or PictureSymbol in map(type, v.shape) for v in group.members):
            return False
        if not conv:
            has_loops = any(value.iterations for value in group.members if value is not self.large_window)
            return not has_loops and isinstance(group.main, Sliding | None)
        is_plain = type(conv) is Conv and conv.sets == 1 and isinstance(conv.weights, Constant)
        return is_plain and self.reaches[conv] == _OWN and self.reaches[conv.source] is not None


def _large_window(group: FusionGroup) -> Sliding | None:
    """A depthwise convolution whose taps can be shared among threads, if only maps follow it."""
    window = next((value for value in group.members if isinstance(value, Sliding) and value.weights), None)
    if not window or window.taps not in _LARGE_TAPS or max(window.rows.dilation, window.columns.dilation) > 1:
        return None
    before = group.members_behind(window)
    has_only_maps = all(
        type(each) is Map and each.shape == window.shape for each in group.members if each not in before
    )
    return window if has_only_maps and min(window.rows.size, window.columns.size) > 1 else None


class Chain(NamedTuple):
    stages: tuple[Stage, ...]
    #: What each stage computes, and the stage that has a convolution's input or partial sums for it.
    values: tuple[Value, ...]
    sources: tuple[int | None, ...]
    #: The last stage that reads each one from shared memory. Its own number if none does.
    last_readers: tuple[int, ...]
    #: The constants that are copied to shared memory.
    staged: tuple[Constant, ...]
    #: The last two stages cover only one of so many blocks of their slices.
    blocks: int


def chain_of(layers: Sequence[Layer], stored: set[Value], splits: Splits) -> Chain | None:
    """None unless each layer but the last is read by a later one, within a region. `stored` also go to memory.

    The first may be a squeeze-and-excite branch.
    """
    gate = layers[0] if layers[0].is_excite else None
    layers = layers[bool(gate) :]
    if not layers or any(layer.is_excite for layer in layers) or (reaches := _reaches_in(layers, stored)) is None:
        return None
    steps: list[tuple[Stage, Value, int | None]] = []
    kept: dict[Value, int] = {}
    last_readers: dict[int, int] = {}
    staged: dict[Constant, None] = {}

    def computed(region: Region, value: Value, members: Sequence[Value]) -> Stage:
        if steps:  # the first stage would have to wait for them
            _stage_constants(members, staged)
        return _computed(region, value, members, {*kept, *(each for stage, each, _ in steps if stage.is_sum)}, staged)

    if gate:
        if gate.result in stored or not all(_only_broadcasts(layer, gate.result) for layer in layers):
            return None
        depth, reads = len(excite.layers_of(gate.group)), excite.total_reads(gate.group)
        stage = Stage(Region(Reach(), Reach()), excite.MOST_SLICES, excite_layers=depth, excite_reads=reads)
        steps.append((stage, gate.result, None))
        kept[gate.result] = 0
    for layer in layers:
        group, result, conv, source = layer.group, layer.result, layer.conv, None
        region = Region(*reaches[result])
        members = group.members
        if conv:
            source, before = kept.get(conv.source), group.members_behind(conv.source)
            if source is None:
                read = _then(region, _reaches_of(conv, conv.source))
                assert read
                steps.append((computed(Region(*read), conv.source, before), conv.source, None))
                source = len(steps) - 1
            assert isinstance(conv.weights, Constant)
            product = Stage(region, conv.slices, conv.taps * conv.source.slices, conv.taps, conv.weights.bits)
            steps.append((product, conv, source))
            last_readers[source], source = len(steps) - 1, len(steps) - 1
            last_readers[source] = len(steps)
            members = [value for value in members if value is not conv and value not in before]
        elif (window := layer.large_window) and (window.iterations or (splits.windows and window.source not in kept)):
            before = group.members_behind(window)
            rows, stage = window.rows, computed(region, window, before)
            stage = stage._replace(tap_rows=rows.size, tap_columns=window.columns.size, row_stride=rows.stride)
            steps.append((stage, window, None))
            source, last_readers[len(steps) - 1] = len(steps) - 1, len(steps)
            members = [value for value in members if value not in before]
        last_readers |= {kept[value]: len(steps) for value in group.reads if value in kept}
        steps.append((computed(region, result, members)._replace(is_stored=result in stored), result, source))
        kept[result] = len(steps) - 1
    stages, values, sources = zip(*steps, strict=True)
    stages = *stages[:-2], *(stage._replace(slices=stage.slices // splits.blocks) for stage in stages[-2:])
    ends = tuple(last_readers.get(number, number) for number in range(len(steps)))
    return Chain(stages, values, sources, ends, tuple(staged), splits.blocks)


def _only_broadcasts(layer: Layer, vector: Value) -> bool:
    """Whether the layer only spreads each image's vector over that image. A work group has no other image's."""
    readers = [member for member in layer.group.members if vector in member.inputs]
    stay_in_the_image = all(type(each) is Map and layer.reaches.get(each) for each in readers)
    spread = all(each.shape[0] == vector.shape[0] and each.pixels > vector.pixels for each in readers)
    return vector.shape[1:3] == (1, 1) and stay_in_the_image and spread


def _reaches_in(layers: Sequence[Layer], stored: set[Value]) -> dict[Value, tuple[Reach, Reach]] | None:
    last = layers[-1].result
    reaches: dict[Value, Reaches] = {last: _OWN}
    found = {}
    for layer in reversed(layers):
        result = layer.result
        if (own := reaches.get(result)) is None:
            return None
        if result in stored:  # the tiles have to cover it
            if any(result.shape[axis] > last.shape[axis] * reach.scale for axis, reach in enumerate(own, 1)):
                return None
            _widen(reaches, result, (Reach(own[0].scale), Reach(own[1].scale)))
            own = reaches[result] or own
        found[result] = own
        for value in layer.group.reads:
            _widen(reaches, value, _then(own, layer.reaches.get(value)))
    return found


def _stage_constants(members: Sequence[Value], staged: dict[Constant, None]) -> None:
    """Adds the small ones. A load takes five instructions from a storage block, and one from shared memory."""
    for constant in (each for member in members for each in member.inputs if isinstance(each, Constant)):
        if constant.size > 1 and not (constant.is_int or has_symbols(constant.shape)):
            room = _MOST_STAGED - sum(each.nominal_slices for each in staged)
            if constant.nominal_slices <= min(room, _LARGEST_STAGED):
                staged[constant] = None


def _computed(
    region: Region, value: Value, members: Sequence[Value], kept: Container[Value], staged: Container[Value]
) -> Stage:
    inputs = {source for member in members for source in member.inputs} - {*members} if members else {value}
    tensors = sum(not (each in kept or isinstance(each, Constant)) for each in inputs)
    constant_loads = sum(
        member.taps if isinstance(member, Sliding) else 1
        for member in members
        for each in member.inputs
        if isinstance(each, Constant) and each.size > 1 and each not in staged
    )

    def reads_anywhere(member: Value) -> bool:
        if isinstance(member, Sliding):
            return member.source in kept and isinstance(member.weights, Constant)
        operands = (each for each in member.inputs if not (isinstance(each, Constant) and same(each.pixels, 1)))
        return type(member) is Map and all(e.shape == member.shape and not isinstance(e, Constant) for e in operands)

    return Stage(
        region,
        value.slices,
        window_loads=sum(map(window_loads, members)),
        tensor_loads=tensors,
        members=len(members),
        constant_loads=constant_loads,
        needs_clamp=bool(tensors) or not all(map(reads_anywhere, members)),
    )


def _reaches_of(value: Value, source: Value) -> Reaches:
    """Of one input, for a value's own pixels."""
    if not (len(value.shape) == len(source.shape) == 4 and value.shape[0] == source.shape[0]):
        return None
    if isinstance(value, Sliding | Conv):
        rows, columns = (
            _reach_of(w, size) for w, size in zip((value.rows, value.columns), source.shape[1:3], strict=True)
        )
        return (rows, columns) if rows and columns and source not in value.inputs[1:] else None
    if isinstance(value, Pad):
        keeps_pixels = all(same(amount, 0) for pair in value.amounts[:3] for amount in pair)
    elif isinstance(value, Slice):
        keeps_pixels = all(span.step == 1 for span in value.spans[:3])
    else:
        keeps_pixels = type(value) in (Map, Concat)
    return _OWN if keeps_pixels and value.shape[:3] == source.shape[:3] else None


def _reach_of(window: Window, size: int) -> Reach | None:
    """A pixel outside the image is computed as the nearest one, so a region has to hold at least one inside it."""
    is_inside = 0 <= window.pad < window.span and (window.positions - 1) * window.stride - window.pad < size
    return Reach(window.stride, window.pad, window.span - window.stride - window.pad) if is_inside else None


def _then(first: Reaches, second: Reaches) -> Reaches:
    return first and second and (first[0].then(second[0]), first[1].then(second[1]))


def _widen(reaches: dict[Value, Reaches], value: Value, more: Reaches) -> None:
    known = reaches.setdefault(value, more)
    if known is more:
        return
    if not (known and more and all(a.scale == b.scale for a, b in zip(known, more, strict=True))):
        reaches[value] = None
        return
    rows, columns = (
        Reach(a.scale, lifted(max, a.before, b.before), lifted(max, a.after, b.after))
        for a, b in zip(known, more, strict=True)
    )
    reaches[value] = rows, columns
