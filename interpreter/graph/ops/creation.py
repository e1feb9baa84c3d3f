"""Ops that make a tensor from little: shapes, fills, ranges, one-hot rows and diagonals."""

import math

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .registry import define
from .rules import DependsOnData, axis_of, broadcast, expect, expect_shape, ints, same_shape


@define("SHAPE", "plain -> index", lambda op, x: (len(x.shape),), stored=True, reads_values=False)
def shape_of(op: Op, x: Array | None) -> Array:
    return np.array(op.given_inputs[0].shape, np.int64)


@define("RANK", "plain -> index", lambda op, x: (), stored=True, reads_values=False)
def rank_of(op: Op, x: Array | None) -> int:
    return len(op.given_inputs[0].shape)


@define("ZEROS_LIKE", "any -> any", same_shape, stored=True, reads_values=False)
def zeros_like(op: Op, x: Array | None) -> Array:
    return np.zeros(op.outputs[0].shape, op.outputs[0].dtype)


@define("BROADCAST_ARGS", "integer:1 integer:1 -> integer", lambda op, a, b: (max(a.size, b.size),))
def broadcast_args(op: Op, a: Array, b: Array) -> Array:
    return np.array(broadcast([tuple(a.tolist()), tuple(b.tolist())]), np.int64)


def _fill_shape(op: Op, shape: Tensor, value: Tensor) -> Shape:
    expect(value.size == 1, "one value to fill with", value.shape)
    return ints(shape)


@define("FILL", "index:1 any -> any", _fill_shape, stored=True)
def fill(op: Op, shape: Array, value: Array) -> Array:
    return np.full(op.outputs[0].shape, value.reshape(()))


def _range_shape(op: Op, *bounds: Tensor) -> Shape:
    values = []
    for tensor in bounds:
        expect(tensor.size == 1, f"one value in {tensor}", tensor.shape)
        if tensor.data is None:
            raise DependsOnData
        values.append(tensor.data.flat[0] if tensor.dtype.kind == "f" else tensor.data.item())
    start, limit, step = values
    with np.errstate(all="ignore"):
        steps = (limit - start) / step if step else math.nan
    expect(0 <= steps < math.inf, f"a step that leads from {start} to {limit}", step)
    return (math.ceil(steps) if bounds[0].dtype.kind == "f" else len(range(start, limit, step)),)


@define("RANGE", "number number number -> number", _range_shape, stored=True)
def arange(op: Op, start: Array, limit: Array, step: Array) -> Array:
    return np.asarray(start.reshape(()) + step.reshape(()) * np.arange(op.outputs[0].size))


def _one_hot_shape(op: Op, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Shape:
    expect(on.size == off.size == 1, "one value for on and one for off", (on.size, off.size))
    axis = axis_of(op.options["axis"], len(indices.shape) + 1)
    return indices.shape[:axis] + ints(depth, 1) + indices.shape[axis:]


@define("ONE_HOT", "index index any any -> any", _one_hot_shape, stored=True)
def one_hot(op: Op, indices: Array, depth: Array, on: Array, off: Array) -> Array:
    hits = indices[..., None] == np.arange(depth.item())
    return np.where(np.moveaxis(hits, -1, op.options["axis"]), on.reshape(()), off.reshape(()))


def _diagonal_shape(op: Op, diagonal: Tensor) -> Shape:
    expect(diagonal.shape, "a tensor of rank 1 or more", "a scalar")
    return diagonal.shape + diagonal.shape[-1:]


@define("MATRIX_DIAG", "any -> any", _diagonal_shape, stored=True)
def matrix_diag(op: Op, diagonal: Array) -> Array:
    return matrix_set_diag(op, np.zeros(op.outputs[0].shape, diagonal.dtype), diagonal)


def _set_diagonal_shape(op: Op, x: Tensor, diagonal: Tensor) -> Shape:
    expect(len(x.shape) >= 2, "a tensor of rank 2 or more", x.shape)
    expect_shape(diagonal, *x.shape[:-2], min(x.shape[-2:]))
    return x.shape


@define("MATRIX_SET_DIAG", "any any -> any", _set_diagonal_shape, stored=True)
def matrix_set_diag(op: Op, x: Array, diagonal: Array) -> Array:
    y, places = x.copy(), np.arange(diagonal.shape[-1])
    y[..., places, places] = diagonal
    return y
