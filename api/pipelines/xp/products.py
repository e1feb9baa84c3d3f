"""Matrix products."""

import math
from typing import Any

from ...core.errors import ArgumentError
from ..array import TracedArray, apply
from .manipulation import axes_of, moveaxis, reshape, squeeze
from .reductions import sum
from .types import promoted

__all__ = ["matmul", "tensordot", "vecdot"]


def matmul(x1: Any, x2: Any, /) -> TracedArray:
    left, right = promoted(x1, x2)
    if not (left.ndim and right.ndim) or left.shape[-1] != right.shape[-min(2, right.ndim)]:
        raise ArgumentError(f"expected matrices whose inner sizes agree, but got {left.shape} and {right.shape}")
    if right.ndim == 1:
        return squeeze(matmul(left, right[:, None]), -1)
    if left.ndim == 1:
        return squeeze(matmul(left[None], right), -2)
    if left.dtype.kind == "f":
        return apply("BATCH_MATMUL", left, right)
    return sum(left[..., None] * right[..., None, :, :], -2).astype(left.dtype)


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> TracedArray:
    left, right = (moveaxis(array, axis, -1) for array in promoted(x1, x2))
    if left.shape[-1] != right.shape[-1]:
        raise ArgumentError(f"expected vectors of one length, but got {left.shape[-1]} and {right.shape[-1]}")
    return sum(left * right, -1).astype(left.dtype)


def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> TracedArray:
    left, right = promoted(x1, x2)
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    count = len(axes_of(left, pair[0]))
    left, right = moveaxis(left, pair[0], range(-count, 0)), moveaxis(right, pair[1], range(count))
    rows, inner, columns = left.shape[: left.ndim - count], right.shape[:count], right.shape[count:]
    if left.shape != rows + inner:
        raise ArgumentError(f"expected summed axes of the same sizes, but got {left.shape[len(rows) :]} and {inner}")
    product = matmul(reshape(left, (math.prod(rows), -1)), reshape(right, (-1, math.prod(columns))))
    return reshape(product, rows + columns)
