"""Running sums along an axis."""

from typing import NamedTuple

from ....core.limits import DeviceLimits
from ....core.sizes import lifted, nominal, planned
from .index import Box
from .reductions import Reduce, in_parts
from .value import Primitive, Use, Value

#: Of each tile, a thread takes up to so many slices along the axis. Across the channels, their sums fill one vector.
SLICES_A_THREAD = 4
_MOST_THREADS = 512
#: A work group adds up the totals of all the parts before its own, so there should not be many.
_MOST_PARTS = 512
#: A work group goes through so many tiles in about the time that one more dispatch takes.
_FEW_TILES = 4
_MOST_TILES = 256


class ScanTile(NamedTuple):
    """A work group has `lines` × `split` threads. A line is a slice of every position along the axis, or a row."""

    lines: int
    split: int


class Scan(Primitive):
    """Inclusive running sums. A work group goes along the axis tile by tile.

    With a `part`, each takes only that many slices of the axis. A second input then holds the total of each part.
    """

    keeps_float32 = True

    def __init__(self, source: Value, axis: int, tile: ScanTile, part: int = 0) -> None:
        self.axis, self.tile, self.part = axis, tile, part
        self.across_channels = axis == len(source.shape) - 1
        self._part_elements = part * (4 if self.across_channels else 1)
        totals = [Reduce("sum", in_parts(source, axis, self._part_elements, 0), [axis + 1])] if part else []
        uses = [Use(source), *(Use(each, repeats=nominal(each.shape[axis])) for each in totals)]
        super().__init__(source.shape, source.type, uses)

    def attributes(self) -> str:
        return f"along {self.axis}" + f" in parts of {self.part}" * bool(self.part)

    def footprints(self, box: Box) -> list[Box | None]:
        before, (low, high), after = box[: self.axis], box[self.axis], box[self.axis + 1 :]
        if not self.part:
            return [(*before, (0, self.shape[self.axis] - 1), *after)]
        first, last = low // self._part_elements, high // self._part_elements
        end = lifted(min, (last + 1) * self._part_elements, self.shape[self.axis])
        return [(*before, (first * self._part_elements, end - 1), *after), (*before, (0, last), (0, 0), *after)]


def scan(source: Value, axis: int, limits: DeviceLimits) -> Value:
    """In one dispatch if the lines are short or fill the device, and otherwise in two."""
    sizes = (*source.shape[:-1], source.slices)
    length = nominal(sizes[axis])
    lines = max(source.nominal_slices // length, 1)
    threads = 1 << min(limits.max_invocations, limits.max_shared_bytes // 32, _MOST_THREADS).bit_length() - 1
    # Lines that lie side by side in memory are read together.
    together = 1 if axis == len(sizes) - 1 else min(1 << (lines - 1).bit_length(), 8 if lines > 512 else 4)
    split = min(1 << (-(-length // SLICES_A_THREAD) - 1).bit_length(), threads // together)
    tile = ScanTile(max(together, min(threads, 128) // split), split)

    step = split * SLICES_A_THREAD
    tiles = -(-max(length, planned(sizes[axis])) // step)
    fills_device = lines // tile.lines >= limits.compute_units
    # A tensor that is larger than a storage block is bound in parts, so a work group must not reach far.
    is_bound_whole = 32 * planned(source.pixels * source.slices) <= limits.max_block_bytes
    if tiles == 1 or (is_bound_whole and tiles <= (_MOST_TILES if fills_device else _FEW_TILES)):
        return Scan(source, axis, tile)
    return Scan(source, axis, tile, step * -(-tiles // _MOST_PARTS))
