"""Ops that work along axes: reductions, running sums, rankings and normalisations."""

import math
from typing import Any

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .registry import define
from .rules import axis_of, expect, ints, with_size


def reduced_axes(op: Op) -> Shape:
    """The axes of a reduction: not negative, each once, in rising order."""
    x, axes = op.given_inputs
    return tuple(sorted({axis_of(axis, len(x.shape)) for axis in ints(axes)})) if x.shape else ()


def _reduced_shape(op: Op, x: Tensor, axes: Tensor) -> Shape:
    reduced, keep = reduced_axes(op), op.options["keep_dims"]
    return tuple(1 if axis in reduced else size for axis, size in enumerate(x.shape) if keep or axis not in reduced)


def _reduce(op: Op, function: np.ufunc, x: Array, **how: Any) -> Array:
    return np.reshape(function.reduce(x, axis=reduced_axes(op), **how), op.outputs[0].shape)


@define("SUM", "number index -> number", _reduced_shape)
def total(op: Op, x: Array, axes: Array) -> Array:
    # NumPy adds pairwise only along the last axis. Along the others, float32 would drift.
    return _reduce(op, np.add, x, dtype=np.float64 if x.dtype.kind == "f" else np.int64)


@define("MEAN", "number index -> number", _reduced_shape)
def mean(op: Op, x: Array, axes: Array) -> Any:
    sums, count = total(op, x, axes), math.prod(x.shape[axis] for axis in reduced_axes(op))
    return sums / count if x.dtype.kind == "f" else np.sign(sums) * (np.abs(sums) // max(count, 1))


@define("REDUCE_PROD", "number index -> number", _reduced_shape)
def product(op: Op, x: Array, axes: Array) -> Array:
    return _reduce(op, np.multiply, x)


@define("REDUCE_MAX REDUCE_MIN", "number index -> number", _reduced_shape)
def extreme(op: Op, x: Array, axes: Array) -> Array:
    bounds = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    function, of_nothing = (np.maximum, bounds.min) if op.kind == "REDUCE_MAX" else (np.minimum, bounds.max)
    return _reduce(op, function, x, **({} if x.size else {"initial": of_nothing}))


@define("REDUCE_ANY REDUCE_ALL", "bool index -> bool", _reduced_shape)
def any_or_all(op: Op, x: Array, axes: Array) -> Array:
    return _reduce(op, np.logical_or if op.kind == "REDUCE_ANY" else np.logical_and, x)


def _arg_shape(op: Op, x: Tensor, axis: Tensor) -> Shape:
    along = axis_of(ints(axis, 1)[0], len(x.shape))
    expect(x.shape[along] > 0, "at least one value to choose from", x.shape)
    return with_size(x.shape, along)


@define("ARG_MAX ARG_MIN", "any index -> index", _arg_shape, stored=True)
def arg_extreme(op: Op, x: Array, axis: Array) -> Any:
    return x.argmax(axis.item()) if op.kind == "ARG_MAX" else x.argmin(axis.item())


def _cumsum_shape(op: Op, x: Tensor, axis: Tensor) -> Shape:
    axis_of(ints(axis, 1)[0], len(x.shape))
    return x.shape


@define("CUMSUM", "number index -> number", _cumsum_shape)
def cumsum(op: Op, x: Array, axis: Array) -> Array:
    step = -1 if op.options["reverse"] else 1
    rows = x.swapaxes(0, axis.item())[::step]
    sums = np.cumsum(rows, axis=0, dtype=np.float64 if x.dtype.kind == "f" else x.dtype)
    if op.options["exclusive"]:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return sums[::step].swapaxes(0, axis.item())


def _rows_shape(op: Op, x: Tensor) -> Shape:
    expect(x.shape, "a tensor of rank 1 or more", "a scalar")
    return x.shape


def _top_k_shapes(op: Op, x: Tensor, k: Tensor) -> list[Shape]:
    length, (count,) = _rows_shape(op, x)[-1], ints(k, 1)
    expect(0 <= count <= length, f"k from 0 to {length}", count)
    return [(*x.shape[:-1], count)] * 2


@define("TOPK_V2", "number index -> number index", _top_k_shapes, stored=True)
def top_k(op: Op, x: Array, k: Array) -> list[Array]:
    """Of equal values, the one with the lower index comes first."""
    indices = np.argsort(-x if x.dtype.kind == "f" else ~x, axis=-1, kind="stable")[..., : k.item()]
    return [np.take_along_axis(x, indices, axis=-1), indices]


@define("SearchSorted", "number:1 number -> index", lambda op, vector, queries: queries.shape, internal=True)
def search_sorted(op: Op, vector: Array, queries: Array) -> Any:
    return np.searchsorted(vector, queries, "right" if op.options["right"] else "left")


@define("SOFTMAX", "real -> real", _rows_shape)
def softmax(op: Op, x: Array) -> Any:
    x = x * op.options["beta"]
    powers = np.exp(x - x.max(axis=-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis=-1, keepdims=True)


@define("LOG_SOFTMAX", "real -> real", _rows_shape)
def log_softmax(op: Op, x: Array) -> Any:
    x = x - x.max(axis=-1, keepdims=True, initial=-np.inf)
    return x - np.log(np.exp(x).sum(axis=-1, keepdims=True))


@define("L2_NORMALIZATION", "real -> real", _rows_shape)
def l2_normalization(op: Op, x: Array) -> Any:
    return x / np.maximum(np.sqrt(np.square(x).sum(axis=-1, keepdims=True)), 1e-6)


def _local_response_shape(op: Op, x: Tensor) -> Shape:
    expect(op.options["radius"] >= 0, "a radius of 0 or more", op.options["radius"])
    return x.shape


@define("LOCAL_RESPONSE_NORMALIZATION", "real:4 -> real", _local_response_shape)
def local_response_normalization(op: Op, x: Array) -> Any:
    squares = np.square(x)
    sums = squares.copy()
    for distance in range(1, min(op.options["radius"] + 1, x.shape[3])):
        sums[..., distance:] += squares[..., :-distance]
        sums[..., :-distance] += squares[..., distance:]
    return x * (op.options["bias"] + op.options["alpha"] * sums) ** -op.options["beta"]
