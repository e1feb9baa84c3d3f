"""A constant's bytes to a dense array: plain, packed four bits at a time, or sparse."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from ....core.arrays import Array
from ....core.errors import ModelError
from ...graph import Shape, Tensor
from .flatbuffer import Table

_INDEX_TYPES = {1: "<i4", 2: "<u2", 3: "u1"}


def decode(tensor: Tensor, raw: Array, is_int4: bool) -> Array:
    positions = _sparse_positions(tensor.shape, tensor.sparsity) if tensor.sparsity else None
    count = tensor.size if positions is None else positions.size
    needed = (count + 1) // 2 if is_int4 else count * tensor.dtype.itemsize
    if raw.size < needed or tensor.dtype.hasobject:
        raise ModelError(f"expected {needed:,} bytes for {list(tensor.shape)} {tensor.dtype}, but got {raw.size:,}")
    raw = raw[:needed]  # a writer may pad a buffer, or share it with a larger tensor
    if is_int4:
        values = (np.stack([raw << 4, raw], axis=-1).view(np.int8) >> 4).reshape(-1)[:count]
    elif tensor.dtype == bool:
        values = raw != 0
    else:
        values = raw.view(tensor.dtype)
        values = values if values.flags.aligned else values.copy()
    if positions is None:
        return values.reshape(tensor.shape)
    dense = np.zeros(tensor.size, tensor.dtype)
    dense[positions] = values
    return dense.reshape(tensor.shape)


def decode_strings(tensor: Tensor, raw: Array) -> Array:
    """An array of `bytes` objects. The buffer has their count, the offset of each and of the end, and their text."""
    header = raw[: min(raw.size // 4, tensor.size + 2) * 4].view("<i4").tolist()
    count, *offsets = header or [0]
    if (count, len(offsets)) != (tensor.size, tensor.size + 1) or sorted([0, *offsets, raw.size])[1:-1] != offsets:
        raise ModelError(f"expected {tensor.size:,} strings, but its {raw.size:,} bytes do not hold them")
    return np.array([raw[start:end].tobytes() for start, end in pairwise(offsets)], object).reshape(tensor.shape)


def read_sparsity(table: Table) -> dict[str, Any]:
    return {
        "traversal_order": np.array(table.numbers(0), np.int32),
        "block_map": np.array(table.numbers(1), np.int32),
        "dim_metadata": [
            {"format": 1, "array_segments": _indices(level, 2), "array_indices": _indices(level, 4)}
            if level.number(0, "b")
            else {"format": 0, "dense_size": level.number(1)}
            for level in table.tables(2)
        ],
    }


def _indices(level: Table, slot: int) -> Array:
    dtype, vector = _INDEX_TYPES.get(level.number(slot, "B")), level.table(slot + 1)
    if dtype is None or vector is None:
        raise ModelError("expected segments and indices for a sparse axis, but one is missing")
    level.source.spend(vector.length(0))
    return vector.array(0, dtype).astype(np.int32)


def _sparse_positions(shape: Shape, sparsity: dict[str, Any]) -> Array:
    """The offset in the dense tensor of each stored value.

    The format is a tree with one level for each axis, and one more for each axis that is cut into blocks. A
    dense level gives every node all its children; a sparse one lists them, as CSR does.
    """
    order, blocked = sparsity["traversal_order"].tolist(), sparsity["block_map"].tolist()
    levels, rank = sparsity["dim_metadata"], len(shape)
    if sorted(order) != list(range(rank + len(blocked))) or len(levels) != len(order):
        raise ModelError(f"expected one sparse level for each of {rank + len(blocked)} axes, but got {order[:16]}")

    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for number, axis in enumerate(blocked):
        block = levels[order.index(rank + number)].get("dense_size", 0)
        if not 0 <= axis < rank or block < 1 or sizes[axis] % block:
            raise ModelError(f"expected blocks that divide {list(shape)}, but got {block} along axis {axis}")
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    positions = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if not level["format"]:
            positions = np.add.outer(positions, np.arange(sizes[axis]) * strides[axis]).reshape(-1)
            continue
        segments, indices = level["array_segments"], level["array_indices"].astype(np.int64)
        counts = np.diff(segments)
        fits = counts.size == positions.size and counts.sum() == indices.size and (counts <= sizes[axis]).all()
        if not fits or (counts < 0).any() or (indices < 0).any() or (indices >= sizes[axis]).any():
            raise ModelError(f"expected sparse indices that lie within {list(shape)}, but axis {axis} has others")
        positions = np.repeat(positions, counts) + indices * strides[axis]
    return positions
