"""Gives each intermediate tensor its bytes in one buffer. Those that are never alive together may share them."""

from collections.abc import Mapping

import numpy as np

from ..core.plan import aligned
from .storage import Place


def plan_memory(lifetimes: Mapping[Place, range]) -> int:
    """Sets each place's offset, and returns the size of the buffer. The largest go first, each into the lowest gap."""
    places = sorted(lifetimes, key=lambda place: -place.size)
    births = np.array([lifetimes[place].start for place in places], np.int32)
    deaths = np.array([lifetimes[place].stop for place in places], np.int32)
    starts, ends = np.zeros((2, len(places)), np.int64)
    for number, place in enumerate(places):
        size = aligned(place.size)
        rivals = np.flatnonzero((births[:number] < deaths[number]) & (deaths[:number] > births[number]))
        rivals = rivals[np.argsort(starts[rivals], kind="stable")]
        gap_starts = np.maximum.accumulate(np.append(0, ends[rivals]))
        is_roomy = np.append(gap_starts[:-1] + size <= starts[rivals], True)
        place.offset = int(gap_starts[is_roomy.argmax()])
        starts[number], ends[number] = place.offset, place.offset + size
    return int(ends.max(initial=0))
