"""Follows counts through the file's own integer ops, so that a shape or a bound that they compute has a range.

For rows of shape [n, 4], `PACK(100 - SHAPE(rows)[0], SHAPE(rows)[1])` is known to be [100 - n, 4].
"""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from .....core.arrays import Array
from ...nodes import Op, Tensor
from ...ops import definition_of
from ...ops.reduction import reduced_axes
from .builder import Builder, CannotBound
from .sizes import ANY, Size, counted, differs, high, less, low, maximum, minimum, operand, select

#: The paddings of a tensor of rank 8 have this many.
_MOST_VALUES = 16
_TYPES = (np.int32, np.int64, np.bool_)
_INT32 = np.iinfo(np.int32)

_ELEMENTWISE: dict[str, Callable[..., Size]] = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "NEG": lambda a: 0 - a,
    "ABS": lambda a: maximum(a, 0 - a),
    "MINIMUM": minimum,
    "MAXIMUM": maximum,
    "LESS": less,
    "GREATER": lambda a, b: less(b, a),
    "LESS_EQUAL": lambda a, b: 1 - less(b, a),
    "GREATER_EQUAL": lambda a, b: 1 - less(a, b),
    "EQUAL": lambda a, b: 1 - differs(a, b),
    "NOT_EQUAL": differs,
    "LOGICAL_AND": minimum,
    "LOGICAL_OR": maximum,
    "LOGICAL_NOT": lambda a: 1 - a,
    "SELECT_V2": select,
}
_DIVISIONS: dict[str, Callable[..., Size]] = {
    "DIV": operator.floordiv,
    "FLOOR_DIV": operator.floordiv,
    "FLOOR_MOD": lambda a, b: a - a // b * b,
}
_REDUCTIONS: dict[str, Callable[..., Size]] = {
    "SUM": operator.add,
    "REDUCE_PROD": operator.mul,
    "REDUCE_MIN": minimum,
    "REDUCE_MAX": maximum,
}
#: The NumPy kernels of these only move values, so they work on arrays of sizes too.
_MOVES = {
    *("PACK", "UNPACK", "CONCATENATION", "SPLIT", "SPLIT_V", "SLICE", "STRIDED_SLICE", "GATHER", "GATHER_ND"),
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "REVERSE_V2", "TILE", "FILL", "BROADCAST_TO", "PAD", "PADV2"),
}


def sizes_in(builder: Builder, tensor: Tensor) -> list[Size]:
    """The values of a small integer tensor, flat."""
    if not _is_small_integer(tensor):
        raise CannotBound(f"takes a size from {tensor}, which is not a few plain integers")
    return list(_array(builder, tensor).flat)


def tensor_of(builder: Builder, sizes: Sequence[Size], like: Tensor) -> Tensor:
    """A vector of these sizes, with the type of `like`."""
    vector = builder.op("PACK", *map(operand, sizes), axis=0) if sizes else builder.constant([])
    tensor = builder.cast(vector, like.dtype)
    if _is_small_integer(tensor):
        builder.known[tensor] = np.array(sizes, object)
    return tensor


def follow(builder: Builder, op: Op) -> None:
    """Notes what is known of a static op's outputs. Those that turn out not to depend on data become constants."""
    if op.activation != "NONE" or not op.given_inputs:
        return
    if op.kind == "CAST" and op.given_inputs[0].dtype == bool:
        builder.made["flags", op.outputs[0]] = True
    if not all(map(_is_small_integer, op.outputs)):
        return
    results: list[Array | Size]
    if op.kind == "SUM" and ("flags", op.given_inputs[0]) in builder.made and op.outputs[0].size == 1:
        results = [counted(builder, _element(builder, op.outputs[0], 0), 0, op.given_inputs[0].size)]
    elif all(map(_is_small_integer, op.given_inputs)):
        results = _evaluate(builder, op)
    else:
        return
    for tensor, result in zip(op.outputs, results, strict=False):
        sizes = np.array(result, object).reshape(tensor.shape)
        if tensor.dtype == np.int32 and any(isinstance(s, int) and not _fits_int32(s) for s in sizes.flat):
            continue  # the op wraps around
        builder.known[tensor] = sizes
        if len(op.outputs) == 1 and all(isinstance(size, int) and _fits_int32(size) for size in sizes.flat):
            tensor.data = sizes.astype(tensor.dtype)


def _evaluate(builder: Builder, op: Op) -> list[Array | Size]:
    """Empty if the op is not one that can be followed."""
    inputs, y = op.given_inputs, op.outputs[0]
    if op.kind in _MOVES:
        roles = {tensor: role for role, tensor in definition_of(op).operands.roles(op) if not role.is_tied}
        if any(tensor.data is None for tensor in roles):
            return []
        arrays = [t and (t.data if t in roles else _array(builder, t)) for t in op.inputs]
        result = definition_of(op).kernel(op, *arrays)
        return result if isinstance(result, list) else [result]

    kind = "SELECT_V2" if op.kind == "SELECT" and inputs[0].shape in ((), y.shape) else op.kind
    if kind not in (*_ELEMENTWISE, *_DIVISIONS, *_REDUCTIONS, "CAST"):
        return []
    x, *others = (_array(builder, tensor) for tensor in inputs)
    if kind == "CAST":
        if y.dtype == bool:
            return [np.frompyfunc(differs, 2, 1)(x, 0)]
        return [x] if y.dtype.itemsize >= inputs[0].dtype.itemsize or all(map(_fits_int32, x.flat)) else []
    if kind in _REDUCTIONS:
        is_total = y.size == 1 and x.size and reduced_axes(op)
        return [functools.reduce(_REDUCTIONS[kind], x.flat)] if is_total else []
    if kind in _DIVISIONS and (min(map(low, x.flat), default=0) < 0 or min(map(low, others[0].flat), default=0) < 1):
        return []
    return [np.frompyfunc((_ELEMENTWISE | _DIVISIONS)[kind], len(inputs), 1)(x, *others)]


def _is_small_integer(tensor: Tensor) -> bool:
    return tensor.dtype in _TYPES and not tensor.quantization and tensor.size <= _MOST_VALUES


def _fits_int32(size: Size) -> bool:
    return _INT32.min <= low(size) and high(size) <= _INT32.max


def _array(builder: Builder, tensor: Tensor) -> Array:
    if tensor.data is not None:
        return tensor.data.astype(np.int64).astype(object)
    if tensor not in builder.known:
        ends = (0, 1) if tensor.dtype == bool else ANY
        sizes = [counted(builder, _element(builder, tensor, i), *ends) for i in range(tensor.size)]
        builder.known[tensor] = np.array(sizes, object).reshape(tensor.shape)
    return builder.known[tensor]


def _element(builder: Builder, tensor: Tensor, i: int) -> Tensor:
    """As an int32 scalar. An int64 saturates, since exports write "to the end" as its largest value."""
    if tensor.size > 1:
        tensor = builder.op("GATHER", builder.reshape(tensor, [tensor.size]), i, axis=0, batch_dims=0)
    if tensor.dtype == np.int64:
        tensor = builder.op("MAXIMUM", tensor, builder.constant(_INT32.min, np.int64))
        tensor = builder.op("MINIMUM", tensor, builder.constant(_INT32.max, np.int64))
    return builder.cast(builder.reshape(tensor, []), np.int32)
