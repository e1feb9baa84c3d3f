"""Packs a plan's blocks of constants into a few buffers, as it is loaded or saved."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from blake3 import blake3

from ...core.plan import CONSTANTS, Buffer, Plan, Range, aligned

#: Smaller blocks are copied into pools of about this size, because each GL buffer takes time to make.
_LEAST_OWN_BYTES, _POOL_BYTES = 2 << 20, 32 << 20


class PoolRange(NamedTuple):
    pool: Buffer
    offset: int


def pool_constants(plan: Plan, known: Mapping[str, PoolRange]) -> dict[str, PoolRange]:
    """Makes the plan read its blocks from pools, and gives the places of those that were not `known`, by name.

    The blocks lose their bytes, which keeps the host's peak low.
    """
    blocks = [buffer for buffer in plan.buffers if buffer.is_constant]
    runs: list[list[Buffer]] = []
    small: list[Buffer] = []
    size = _POOL_BYTES
    for block in (block for block in blocks if block.name not in known):
        if block.size >= _LEAST_OWN_BYTES:
            runs.append([block])
            continue
        if size >= _POOL_BYTES:
            runs.append(small := [])
            size = 0
        small.append(block)
        size += block.size
    new = {name: place for run in runs for name, place in _pool(run).items()}
    for block in blocks:
        block.data = None

    def moved(part: Range) -> Range:
        if not (isinstance(part.owner, Buffer) and part.owner.is_constant):
            return part
        pool, offset = new.get(part.owner.name) or known[part.owner.name]
        return Range(pool, offset + part.offset, part.size)

    for step in plan.steps:
        step.ranges = tuple(map(moved, step.ranges))
    return new


def _pool(blocks: list[Buffer]) -> dict[str, PoolRange]:
    *offsets, size = np.cumsum([0, *(aligned(block.size) for block in blocks)]).tolist()
    pool = Buffer(blocks[0].size, blocks[0].data, blocks[0].name)
    if len(blocks) > 1:
        digest = blake3("".join(block.name for block in blocks).encode()).hexdigest()
        pool = Buffer(size, data := np.zeros(size, np.uint8), CONSTANTS + digest)
        for block, offset in zip(blocks, offsets, strict=True):
            data[offset : offset + block.size], block.data = block.data, None
    pool.packings = tuple(
        (start + at, each) for block, start in zip(blocks, offsets, strict=True) for at, each in block.packings
    )
    return {block.name: PoolRange(pool, offset) for block, offset in zip(blocks, offsets, strict=True)}
