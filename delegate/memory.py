"""Gives each intermediate tensor its bytes in one buffer. Those that are never alive together may share them."""

from collections import defaultdict
from collections.abc import Mapping

from ..core.plan import aligned
from .storage import Place


def plan_memory(lifetimes: Mapping[Place, range]) -> int:
    """Sets each place's offset, and returns the size of the buffer. The largest go first, each into the lowest gap."""
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)
    total = 0
    for place in sorted(lifetimes, key=lambda place: -place.size):
        size, offset = aligned(place.size), 0
        for start, end in sorted({span for moment in lifetimes[place] for span in taken[moment]}):
            if offset + size <= start:
                break
            offset = max(offset, end)
        for moment in lifetimes[place]:
            taken[moment].append((offset, offset + size))
        place.offset = offset
        total = max(total, offset + size)
    return total
