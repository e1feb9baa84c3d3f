"""Ops that read from places that are given by data. Even after a failed assertion, none reads outside its tensor."""

import numpy as np

from ....interpreter.graph.ops.indexing import gather_axes
from ....interpreter.graph.ops.integer_products import parameters_of
from ..ir.constants import Constant, constant, counting
from ..ir.expressions import X, Y, fn
from ..ir.index import Index
from ..ir.maps import Map, select
from ..ir.updates import SliceUpdate
from ..ir.value import Value
from ..ir.views import GatherNd, Lookup, View, narrow, pad, reshape, shifted, view
from .elementwise import apply
from .intervals import interval_of
from .quantised import real_values
from .registry import Call, lowers
from .weights import row_ranges


def take(value: Value, indices: Value, axis: int, fill: float = 0, batch: int = 0) -> Value:
    """The axes of `indices` stand in for `axis`, except the first `batch`, which both share.

    An index outside the axis gives `fill`.
    """
    if isinstance(indices, Constant) and indices.size == 1 and 0 <= indices.data.item() < value.shape[axis]:
        return narrow(value, axis, range(indices.data.item(), indices.data.item() + 1))
    end = axis + len(indices.shape) - batch

    def where(at: list[Index], index: Lookup) -> list[Index]:
        return [*at[:axis], index([*at[:batch], *at[axis:end]], value.shape[axis]), *at[end:]]

    return view(value, value.shape[:axis] + indices.shape[batch:] + value.shape[axis + 1 :], where, fill, [indices])


@lowers("FromStart")
def _from_start(call: Call, indices: Value) -> Value:
    if interval_of(indices).low >= 0:
        return indices
    return Map(fn.pick(X < 0, X + Y, X), indices, call.options["size"])


@lowers("GATHER", moves_data=True)
def _gather(call: Call, value: Value, indices: Value) -> Value:
    axis, batch = gather_axes(call.op)
    return _rows(call, value, indices) if axis == batch == 0 else take(value, indices, axis, batch=batch)


def _rows(call: Call, table: Value, ids: Value) -> Value:
    """Of a table that is cut into parts, each part is looked up, and the one that has the row is selected."""
    parts = row_ranges(table, call.compile_options) if isinstance(table, Constant) else []
    if len(parts) < 2:
        return take(table, ids, 0)
    result = take(narrow(table, 0, parts[0]), ids, 0)
    for part in parts[1:]:
        rows = take(narrow(table, 0, part), Map(X - Y, ids, part.start), 0)
        is_later = apply("GREATER_EQUAL", ids, constant(part.start))
        result = select(reshape(is_later, (*ids.shape, *[1] * (len(table.shape) - 1))), rows, result)
    return result


@lowers("EMBEDDING_LOOKUP", moves_data=True)
def _embedding_lookup(call: Call, ids: Value, table: Value) -> Value:
    """With a float result, a quantised table stays bytes, and only the rows that are asked for are dequantised."""
    rows, tensor = _rows(call, table, ids), call.op.given_inputs[1]
    if packed := call.packed:
        scales = packed.scales if packed.scales.size == 1 else take(packed.scales, ids, 0)
        if size := packed.block_size:
            rows, scales = reshape(rows, (ids.size, -1, size)), reshape(scales, (-1, rows.channels // size))
        return Map(X * Y, rows, reshape(scales, (*scales.shape, *[1] * (len(rows.shape) - len(scales.shape)))))
    if not (tensor.quantization and rows.is_int and call.op.outputs[0].dtype.kind == "f"):
        return rows
    parameters: list[Value] = [Constant(part) for part in parameters_of(tensor)]
    if tensor.quantization.per_channel and tensor.quantization.axis == 0:
        parameters = [take(part, ids, 0) for part in parameters]
    return real_values(rows, *parameters)


@lowers("GATHER_ND", moves_data=True)
def _gather_nd(call: Call, value: Value, indices: Value) -> Value:
    return GatherNd(value, indices, call.shape)


@lowers("REVERSE_SEQUENCE", moves_data=True)
def _reverse_sequence(call: Call, value: Value, lengths: Value) -> Value:
    batch, along = call.options["batch_dim"], call.options["seq_dim"]
    size = value.shape[along]
    sources = Map(fn.pick(X < Y, Y - 1 - X, X), counting(size), reshape(lengths, (-1, 1)))

    def where(at: list[Index], source: Lookup) -> list[Index]:
        return [*at[:along], source([at[batch], at[along]], size), *at[along + 1 :]]

    return view(value, value.shape, where, tables=[sources])


@lowers("DYNAMIC_UPDATE_SLICE", moves_data=True)
def _dynamic_update_slice(call: Call, value: Value, update: Value, starts: Value) -> Value:
    if update.shape == value.shape:
        return update
    room = np.subtract(value.shape, update.shape)
    if isinstance(starts, Constant):
        return View(value.shape, [(update, shifted(starts.data.clip(0, room).tolist())), (value, lambda at: at)])
    return SliceUpdate(value, update, Map(fn.clamp(X, fn.ivec4(0), Y), starts, constant(room)))


@lowers("ONE_HOT", moves_data=True)
def _one_hot(call: Call, indices: Value, _: Value, on: Value, off: Value) -> Value:
    shape = call.shape
    axis = call.options["axis"] % len(shape)
    indices = reshape(indices, (*shape[:axis], 1, *shape[axis + 1 :]))
    hits = apply("EQUAL", indices, counting(shape[axis], len(shape) - 1 - axis))
    return select(hits, reshape(on, [1]), reshape(off, [1]))


def _with_diagonal(call: Call, matrix: Value, diagonal: Value) -> Value:
    rows, columns = call.shape[-2:]
    column = reshape(diagonal, (*diagonal.shape, 1))
    column = pad(column, [(0, 0)] * (len(call.shape) - 2) + [(0, rows - diagonal.channels), (0, 0)])
    return select(apply("EQUAL", counting(rows, 1), counting(columns)), column, matrix)


@lowers("MATRIX_DIAG")
def _matrix_diag(call: Call, diagonal: Value) -> Value:
    return _with_diagonal(call, constant(0 if diagonal.is_int else 0.0), diagonal)


@lowers("MATRIX_SET_DIAG", moves_data=True)
def _matrix_set_diag(call: Call, matrix: Value, diagonal: Value) -> Value:
    return _with_diagonal(call, matrix, diagonal)
