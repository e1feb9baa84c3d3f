"""Ops that take their places from data: gathers, scatters and segments. An index out of range is an error."""

import numpy as np

from ....core.arrays import Array
from ....core.quantization import BlockQuantization
from ..nodes import Op, Shape, Tensor
from .registry import define
from .rules import DependsOnData, axis_of, expect, expect_shape, ints, same_shape


def _check_indices(indices: Array | None, sizes: int | Shape) -> None:
    """`sizes` is one bound for all, or one for each place along the last axis."""
    if indices is not None:
        outside = (indices < 0) | (indices >= np.array(sizes, np.int64))
        if outside.any():
            expect(False, f"indices from 0 up to {np.array(sizes).tolist()}", indices[outside].flat[0])


def gather_axes(op: Op) -> tuple[int, int]:
    """A GATHER's axis and its number of batch axes, neither negative."""
    x, indices = op.given_inputs
    axis, batch = axis_of(op.options["axis"], len(x.shape)), op.options["batch_dims"]
    batch += len(indices.shape) * (batch < 0)
    shared = 0 <= batch <= min(axis, len(indices.shape)) and x.shape[:batch] == indices.shape[:batch]
    expect(shared, f"batch axes that {list(x.shape)} and {list(indices.shape)} share before axis {axis}", batch)
    return axis, batch


def _gather_shape(op: Op, x: Tensor, indices: Tensor) -> Shape:
    axis, batch = gather_axes(op)
    _check_indices(indices.data, x.shape[axis])
    return x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :]


@define("GATHER", "any index -> any", _gather_shape, stored=True)
def gather(op: Op, x: Array, indices: Array) -> Array:
    axis, batch = gather_axes(op)
    _check_indices(indices, x.shape[axis])
    y = np.empty(op.outputs[0].shape, x.dtype)
    for item in np.ndindex(x.shape[:batch]):
        y[item] = x[item].take(indices[item], axis - batch)
    return y


@define("FromStart", "index -> index", same_shape, internal=True)
def from_start(op: Op, indices: Array) -> Array:
    """Indices into an axis of `size`, of which the negative ones count from its end as in NumPy."""
    size = op.options["size"]
    outside = indices[(indices < -size) | (indices >= size)]
    expect(not outside.size, f"indices from {-size} to {size - 1}", outside[:1])
    return np.where(indices < 0, indices.astype(np.int64) + size, indices)


def _gather_nd_shape(op: Op, x: Tensor, indices: Tensor) -> Shape:
    fits = indices.shape and 0 < indices.shape[-1] <= len(x.shape)
    expect(fits, f"indices of 1 to {len(x.shape)} coordinates each", indices.shape)
    _check_indices(indices.data, x.shape[: indices.shape[-1]])
    return indices.shape[:-1] + x.shape[indices.shape[-1] :]


@define("GATHER_ND", "any index -> any", _gather_nd_shape, stored=True)
def gather_nd(op: Op, x: Array, indices: Array) -> Array:
    _check_indices(indices, x.shape[: indices.shape[-1]])
    return np.asarray(x[*np.moveaxis(indices, -1, 0)])


def _lookup_shape(op: Op, ids: Tensor, table: Tensor) -> Shape:
    expect(len(table.shape) >= 2, "a table of rank 2 or more", table.shape)
    dtype = op.outputs[0].dtype
    dequantised = (table.quantization or table.dtype == np.float16) and dtype.kind == "f"
    expect(dtype == table.dtype or dequantised, f"an output of the table's type, {table.dtype}", dtype)
    _check_indices(ids.data, table.shape[0])
    return ids.shape + table.shape[1:]


@define("EMBEDDING_LOOKUP", "index:1 plain -> plain", _lookup_shape, stored=True)
def embedding_lookup(op: Op, ids: Array, table: Array) -> Array:
    _check_indices(ids, len(table))
    quantization = op.given_inputs[1].quantization
    if not (quantization and op.outputs[0].dtype.kind == "f"):
        return np.asarray(table[ids])
    # Only the rows that are asked for are dequantised: the table may be most of the model.
    if isinstance(quantization, BlockQuantization):
        return quantization.to_real(table[ids], rows=ids)
    scales, zero_points = (np.broadcast_to(part, table.shape)[ids] for part in quantization.broadcastable(table.ndim))
    return np.asarray((table[ids] - zero_points) * scales)


def _scatter_shape(op: Op, indices: Tensor, updates: Tensor, shape: Tensor) -> Shape:
    wanted = ints(shape)
    fits = indices.shape and 0 < indices.shape[-1] <= len(wanted)
    expect(fits, f"indices of 1 to {len(wanted)} coordinates each", indices.shape)
    expect_shape(updates, *indices.shape[:-1], *wanted[indices.shape[-1] :])
    _check_indices(indices.data, wanted[: indices.shape[-1]])
    return wanted


@define("SCATTER_ND", "index any index:1 -> any", _scatter_shape, stored=True)
def scatter_nd(op: Op, indices: Array, updates: Array, shape: Array) -> Array:
    """Updates to the same place add up."""
    y = np.zeros(op.outputs[0].shape, updates.dtype)
    _check_indices(indices, y.shape[: indices.shape[-1]])
    np.add.at(y, tuple(np.moveaxis(indices, -1, 0)), updates)
    return y


def _sparse_to_dense_shape(op: Op, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor) -> Shape:
    count, rank = (*indices.shape, 1, 1)[:2]
    expect(values.shape in ((), (count,)), f"one value, or {count}", values.shape)
    expect(default.size == 1, "one default value", default.shape)
    wanted = ints(shape, rank)
    _check_indices(indices.data, wanted)
    return wanted


@define("SPARSE_TO_DENSE", "index:0,1,2 index:1 any any -> any", _sparse_to_dense_shape, stored=True)
def sparse_to_dense(op: Op, indices: Array, shape: Array, values: Array, default: Array) -> Array:
    y = np.full(op.outputs[0].shape, default.item(), values.dtype)
    places = indices.reshape(-1, y.ndim)
    _check_indices(places, y.shape)
    y[*places.T] = values
    return y


def _segment_shape(op: Op, x: Tensor, ids: Tensor) -> Shape:
    expect(x.shape, "a tensor of rank 1 or more", "a scalar")
    expect_shape(ids, x.shape[0])
    if ids.data is None:
        raise DependsOnData
    expect((np.diff(ids.data, prepend=0) >= 0).all(), "segment numbers that rise from 0", ids.data[:16])
    return (int(ids.data.max(initial=-1)) + 1, *x.shape[1:])


@define("SEGMENT_SUM", "number index -> number", _segment_shape)
def segment_sum(op: Op, x: Array, ids: Array) -> Array:
    y = np.zeros(op.outputs[0].shape, x.dtype)
    np.add.at(y, ids, x)
    return y


def _unsorted_shape(op: Op, x: Tensor, ids: Tensor, count: Tensor) -> Shape:
    expect_shape(ids, *x.shape[: len(ids.shape)])
    return ints(count, 1) + x.shape[len(ids.shape) :]


@define(
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM",
    "number index index -> number",
    _unsorted_shape,
)
def unsorted_segment(op: Op, x: Array, ids: Array, count: Array) -> Array:
    """A negative segment number drops its values."""
    bounds = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    ways: dict[str, tuple[np.ufunc, object]] = {
        "MAX": (np.maximum, bounds.min),
        "MIN": (np.minimum, bounds.max),
        "PROD": (np.multiply, 1),
        "SUM": (np.add, 0),
    }
    function, start = ways[op.kind.rpartition("_")[2]]
    y = np.full(op.outputs[0].shape, start, x.dtype)
    kept = ids >= 0
    _check_indices(ids[kept], len(y))
    function.at(y, ids[kept], x[kept])
    return y


@define("WHERE", "plain -> index", lambda op, condition: None, stored=True)
def where(op: Op, condition: Array) -> Array:
    return np.argwhere(condition)


@define("PaddedWhere", "plain -> index index", lambda op, x: [(x.size, len(x.shape)), ()], stored=True, internal=True)
def padded_where(op: Op, condition: Array) -> list[Array]:
    """WHERE with a row for every element of its input, and zeros after those that it finds. Also gives their number."""
    found, places = np.argwhere(condition), np.zeros(op.outputs[0].shape, op.outputs[0].dtype)
    places[: len(found)] = found
    return [places, np.array(len(found))]


@define("UNIQUE", "any:1 -> any index", lambda op, x: [None, x.shape], stored=True)
def unique(op: Op, x: Array) -> list[Array]:
    """The values come in the order in which they first appear."""
    values, firsts, places = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    order = np.argsort(firsts)
    return [values[order], np.argsort(order)[places]]
