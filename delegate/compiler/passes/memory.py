"""Gives each intermediate tensor its bytes in one buffer, the arena. Those that are never alive together may share."""

from collections.abc import Mapping

import numpy as np

from ....core.plan import aligned
from ....core.sizes import PictureSymbol, lifted, planned
from ..ir.attention import Attention
from ..ir.module import Module
from ..ir.storage import Storage, StorageType
from ..options import CompileOptions
from .precision import storage_type


def plan_memory(module: Module, options: CompileOptions) -> None:
    arena = module.arena
    #: The levels from a tensor's group to its last reader.
    lifetimes: dict[Storage, range] = {}
    # The attention kernel loads each value many times, and a desktop GPU would lose more by widening it than it saves.
    attended = {value for group in module.groups if isinstance(group.main, Attention) for value in group.reads}
    for group in module.groups:
        for value in group.dependencies:
            if (storage := module.storage.get(value)) in lifetimes:
                lifetimes[storage] = range(lifetimes[storage].start, group.level + 1)
        for result in group.results:
            if result not in module.storage:
                stays_wide = result in attended and options.half and not options.family.is_mobile
                kind = StorageType.VECTORS if stays_wide else storage_type(result, options)
                module.storage[result] = Storage(result, kind, arena)
                lifetimes[module.storage[result]] = range(group.level, group.level + 1)
    may_reuse = "memory" not in options.disabled
    size = assign_offsets(lifetimes if may_reuse else dict.fromkeys(lifetimes, range(1)))
    for storage in lifetimes:
        storage.offset += arena.size
    arena.size += size


def assign_offsets(lifetimes: Mapping[Storage, range]) -> int:
    """Returns the size of the arena. The largest tensors go first, each into the lowest gap that holds it."""
    tensors = sorted(lifetimes, key=lambda storage: -planned(storage.size))
    varying = [storage for storage in tensors if isinstance(storage.size, PictureSymbol)]
    tensors = [storage for storage in tensors if storage not in varying]
    births = np.array([lifetimes[storage].start for storage in tensors], np.int32)
    deaths = np.array([lifetimes[storage].stop for storage in tensors], np.int32)
    starts, ends = np.zeros((2, len(tensors)), np.int64)
    for number, storage in enumerate(tensors):
        size = aligned(storage.size)
        overlapping = np.flatnonzero((births[:number] < deaths[number]) & (deaths[:number] > births[number]))
        overlapping = overlapping[np.argsort(starts[overlapping], kind="stable")]
        gap_starts = np.maximum.accumulate(np.append(0, ends[overlapping]))
        is_roomy = np.append(gap_starts[:-1] + size <= starts[overlapping], True)
        storage.offset = int(gap_starts[is_roomy.argmax()])
        starts[number], ends[number] = storage.offset, storage.offset + size
    fixed = total = int(ends.max(initial=0))
    # Those that follow a saved plan's pictures come last, each after all that it may not share with.
    for number, storage in enumerate(varying):
        own = lifetimes[storage]
        others = (
            other
            for other in varying[:number]
            if own.start < lifetimes[other].stop and lifetimes[other].start < own.stop
        )
        storage.offset = lifted(max, fixed, 0, *(other.offset + aligned(other.size) for other in others))
        total = lifted(max, total, storage.offset + aligned(storage.size))
    return total
