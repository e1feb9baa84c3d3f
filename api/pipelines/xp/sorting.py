"""Sorting, which is always stable, and searching what is sorted."""

from typing import Any

import numpy as np

from ...core.errors import ArgumentError
from ..array import TracedArray, apply, apply_with_results, ints, traced
from .elementwise import order_keys
from .indexing import take, take_along_axis
from .manipulation import moveaxis
from .types import promoted

__all__ = ["argsort", "searchsorted", "sort"]


def argsort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> TracedArray:
    keys = order_keys(moveaxis(x, axis, -1))
    if not descending:
        keys = ~keys
    _, order = apply_with_results("TOPK_V2", (keys, ints(keys.shape[-1])), [keys.dtype, np.int64])
    return moveaxis(order, -1, axis)


def sort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> TracedArray:
    return take_along_axis(x, argsort(x, axis=axis, descending=descending), axis=axis)


def searchsorted(x1: Any, x2: Any, /, *, side: str = "left", sorter: Any = None) -> TracedArray:
    if side not in ("left", "right"):
        raise ArgumentError(f"expected side to be 'left' or 'right', but got {side!r}")
    vector, queries = promoted(x1 if sorter is None else take(x1, sorter), x2)
    if vector.shape == (0,):
        return traced(np.zeros(queries.shape, np.int64))
    return apply("SearchSorted", order_keys(vector), order_keys(queries), dtype=np.int64, right=side == "right")
