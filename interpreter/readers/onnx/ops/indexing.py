"""Gathers and scatters. A negative index counts from the end, and one out of range is an error."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from .....core.arrays import Array
from ....graph import Shape, Tensor
from ....graph.ops.rules import axis_of, expect, with_size
from ..builder import Builder
from ..registry import Node, translates

_REDUCTIONS = {"add": ("SUM", "ADD"), "mul": ("PROD", "MUL"), "max": ("MAX", "MAXIMUM"), "min": ("MIN", "MINIMUM")}


def _from_start(b: Builder, indices: Tensor, x: Tensor, axis: int) -> Tensor:
    """Indices along an axis of `x`, none of them negative."""
    if not (x.is_dynamic or indices.is_dynamic):
        return b.op("FromStart", indices, dtype=np.int32, size=x.shape[axis])
    if indices.data is not None and (indices.data >= 0).all():
        return indices
    size = b.gather(b.op("SHAPE", x, dtype=indices.dtype), np.array(axis), 0)
    return b.where(b.op("LESS", indices, 0), b.add(indices, size), indices)


def _flat(b: Builder, coordinates: Sequence[Tensor], sizes: Shape) -> Tensor:
    """The positions in row-major order of the elements with these coordinates."""
    expect(math.prod(sizes) < 1 << 31, "fewer than 2³¹ places to index", sizes)
    terms = (b.mul(each, math.prod(sizes[axis + 1 :])) for axis, each in enumerate(coordinates))
    return functools.reduce(b.add, terms)


def _element_places(b: Builder, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Each index replaces its own coordinate along one axis."""
    rank = len(x.shape)
    fits = all(a <= z for a, z in zip(with_size(indices.shape, axis), with_size(x.shape, axis), strict=True))
    expect(fits, f"indices that fit in {list(x.shape)}", indices.shape)
    own = [b.along(b.arange(size), each, rank) for each, size in enumerate(indices.shape)]
    return _flat(b, with_size(own, axis, _from_start(b, indices, x, axis)), x.shape)


def _row_places(b: Builder, x: Tensor, indices: Tensor, first: int = 0) -> Tensor:
    """The last axis of `indices` holds coordinates, for the axes of `x` from `first` on."""
    depth = indices.shape[-1]
    coordinates = [_from_start(b, b.item(indices, -1, i), x, first + i) for i in range(depth)]
    return _flat(b, coordinates, x.shape[first : first + depth])


def look_up(b: Builder, table: Tensor, ids: Tensor) -> Tensor:
    """Rows of a table of floats, which stays packed if it is."""
    rows = b.op("EMBEDDING_LOOKUP", b.reshape(ids, [ids.size]), table, dtype=table.dtype)
    return b.reshape(rows, ids.shape + table.shape[1:])


@translates("Gather", dynamic=True)
def gather(b: Builder, node: Node, x: Tensor, indices: Tensor) -> Tensor:
    axis = axis_of(node["axis"], len(x.shape))
    places = _from_start(b, indices, x, axis)
    if x in b.stored and axis == 0 and len(x.shape) > 1 and not indices.is_dynamic:
        return look_up(b, x, places)
    if places.data is not None and places.size == 1 and not x.is_dynamic:
        taken = b.slice(x, {axis: range(places.data.item(), places.data.item() + 1)})
        return b.reshape(taken, with_size(x.shape, axis, *indices.shape))
    return b.gather(x, places, axis)


@translates("GatherElements")
def _gather_elements(b: Builder, node: Node, x: Tensor, indices: Tensor) -> Tensor:
    axis = axis_of(node["axis"], len(x.shape))
    if axis == len(x.shape) - 1 and indices.shape[:-1] == x.shape[:-1]:
        return b.gather(x, _from_start(b, indices, x, axis), axis, batch=axis)
    return b.gather(b.reshape(x, [x.size]), _element_places(b, x, indices, axis), 0)


@translates("GatherND", dynamic=True)
def _gather_nd(b: Builder, node: Node, x: Tensor, indices: Tensor) -> Tensor:
    batch, depth = node.get("batch_dims", 0), indices.shape[-1]
    if x.is_dynamic or indices.is_dynamic:
        expect(not batch, "no batch_dims where sizes depend on data", batch)
        sizes = b.op("SLICE", b.op("SHAPE", x, dtype=indices.dtype), [0], [depth])
        return b.op("GATHER_ND", x, b.where(b.op("LESS", indices, 0), b.add(indices, sizes), indices))
    rows = b.reshape(x, (*x.shape[:batch], math.prod(x.shape[batch : batch + depth]), *x.shape[batch + depth :]))
    return b.gather(rows, _row_places(b, x, indices, batch), batch, batch)


def scatter(b: Builder, x: Tensor, depth: int, places: Tensor, updates: Tensor, reduction: str = "none") -> Tensor:
    """`places` count through the first `depth` axes of `x`. With no reduction, the last update to a place stays."""
    if not places.size:
        return x
    if reduction == "none" and places.data is not None and (box := _box(places.data.ravel(), x.shape[:depth])):
        starts, sizes = box
        update = b.reshape(updates, (*sizes, *x.shape[depth:]))
        return b.op("DYNAMIC_UPDATE_SLICE", x, update, starts + [0] * (len(x.shape) - depth))
    count, places = math.prod(x.shape[:depth]), b.reshape(places, [places.size])
    rows, updates = b.reshape(x, (count, *x.shape[depth:])), b.reshape(updates, (places.size, *x.shape[depth:]))
    last = b.op("UNSORTED_SEGMENT_MAX", b.arange(places.size), places, [count])
    if reduction == "none":
        updated = b.gather(updates, b.op("MAXIMUM", last, 0), 0)
    else:
        segments, combine = _REDUCTIONS[reduction]
        updated = b.op(combine, rows, b.op(f"UNSORTED_SEGMENT_{segments}", updates, places, [count]))
    if reduction not in ("add", "mul"):
        updated = b.where(b.along(b.op("GREATER_EQUAL", last, 0), 0, len(rows.shape)), updated, rows)
    return b.reshape(updated, x.shape)


def _box(places: Array, shape: Shape) -> tuple[list[int], list[int]] | None:
    """The start and the size of the slice that these places fill in order, as in PyTorch's `x[:, 1:3] = y`."""
    coordinates = np.array(np.unravel_index(places, shape))
    starts, sizes = coordinates[:, 0], coordinates[:, -1] - coordinates[:, 0] + 1
    if sizes.min() < 1 or sizes.prod() != places.size:
        return None
    is_box = np.array_equal(coordinates - starts[:, None], np.indices(sizes.tolist()).reshape(len(shape), -1))
    return (starts.tolist(), sizes.tolist()) if is_box else None


@translates("Scatter", "ScatterElements")
def _scatter_elements(b: Builder, node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    places = _element_places(b, x, indices, axis_of(node["axis"], len(x.shape)))
    return scatter(b, x, len(x.shape), places, updates, node.choice("reduction", "none", *_REDUCTIONS))


@translates("ScatterND")
def _scatter_nd(b: Builder, node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    reduction = node.choice("reduction", "none", *_REDUCTIONS)
    return scatter(b, x, indices.shape[-1], _row_places(b, x, indices), updates, reduction)


@translates("TensorScatter")
def _tensor_scatter(b: Builder, node: Node, cache: Tensor, update: Tensor, starts: Tensor | None = None) -> Tensor:
    first = b.cast(starts, np.int32) if starts else b.constant([0], np.int32)
    is_circular = node.choice("mode", "linear", "circular") == "circular"
    return update_cache(b, cache, update, axis_of(node["axis"], len(cache.shape)), first, is_circular)


def update_cache(
    b: Builder, cache: Tensor, update: Tensor, axis: int, first: Tensor, is_circular: bool = False
) -> Tensor:
    """`first` says for each item of the batch where along the axis its update starts."""
    places = b.add(b.along(b.arange(update.shape[axis]), axis, axis + 1), b.along(first, 0, axis + 1))
    if is_circular:
        places = b.op("FLOOR_MOD", places, cache.shape[axis])
    elif first.size == 1:  # the compiler can update a slice in place
        fits = b.op("EQUAL", b.clip(first, 0, cache.shape[axis] - update.shape[axis]), first)
        first = b.checked(first, fits, "expected an update that lies inside the cache, but got one that does not")
        return b.op("DYNAMIC_UPDATE_SLICE", cache, update, b.pad(first, [(axis, len(cache.shape) - 1 - axis)]))
    own = [b.along(b.arange(size), each, axis + 1) for each, size in enumerate(cache.shape[:axis])]
    places = _flat(b, [*own, _from_start(b, places, cache, axis)], cache.shape[: axis + 1])
    return scatter(b, cache, axis + 1, places, update)


@translates("OneHot")
def _one_hot(b: Builder, node: Node, indices: Tensor, depth: Tensor, values: Tensor) -> Tensor:
    (count,), indices = b.ints(depth, "the depth"), b.cast(indices, np.int32)
    indices = b.where(b.op("LESS", indices, 0), b.add(indices, count), indices)
    off, on = b.chunks(values, 0, 2)
    return b.op("ONE_HOT", indices, [count], on, off, dtype=values.dtype, axis=node["axis"])


@translates("NonZero", dynamic=True)
def _non_zero(b: Builder, node: Node, x: Tensor) -> Tensor:
    return b.op("TRANSPOSE", b.op("WHERE", x, dtype=np.int64), [1, 0])


@translates("Compress", dynamic=True)
def _compress(b: Builder, node: Node, x: Tensor, condition: Tensor) -> Tensor:
    places = b.op("RESHAPE", b.op("WHERE", condition, dtype=np.int32), [-1])
    return b.gather(x if "axis" in node.attributes else b.reshape(x, [-1]), places, node.get("axis", 0))
