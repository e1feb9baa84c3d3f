"""Functions that make arrays. Their results are constants, unless an argument is traced."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..array import TracedArray, holds_traced, traced
from .elementwise import floor, where
from .manipulation import broadcast_arrays, broadcast_to, reshape
from .types import floats

__all__ = [
    "arange", "asarray", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like", "linspace", "meshgrid",
    "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip


def asarray(obj: Any, /, *, dtype: Any = None, device: object = None, copy: bool | None = None) -> TracedArray:
    return traced(obj, dtype).copy() if copy else traced(obj, dtype)


def from_dlpack(x: Any, /, *, device: object = None, copy: bool | None = None) -> TracedArray:
    return asarray(np.from_dlpack(x) if hasattr(x, "__dlpack__") else x, copy=copy)


def _by_numpy(function: Callable[..., Any]) -> Callable[..., TracedArray]:
    return lambda *arguments, device=None, **options: traced(function(*arguments, **options))


arange, eye = _by_numpy(np.arange), _by_numpy(np.eye)
ones, zeros, empty = _by_numpy(np.ones), _by_numpy(np.zeros), _by_numpy(np.zeros)


def linspace(
    start: Any, stop: Any, /, num: int, *, dtype: Any = None, device: object = None, endpoint: bool = True
) -> TracedArray:
    """The ends may be traced, as a pipeline's parameters are."""
    if not holds_traced([start, stop]):
        return traced(np.linspace(start, stop, num, endpoint=endpoint, dtype=dtype))
    first, last = broadcast_arrays(*floats(start, stop))
    share = reshape(np.linspace(0, 1, num, endpoint=endpoint), (num,) + (1,) * first.ndim)
    values = where(share == 1, last, first + share * (last - first))
    return traced(floor(values) if dtype is not None and np.dtype(dtype).kind in "iu" else values, dtype)


def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: object = None) -> TracedArray:
    return broadcast_to(traced(fill_value, dtype), shape).copy()


def full_like(x: Any, /, fill_value: Any, *, dtype: Any = None, device: object = None) -> TracedArray:
    return full(traced(x).shape, fill_value, dtype=traced(x).dtype if dtype is None else dtype)


def zeros_like(x: Any, /, *, dtype: Any = None, device: object = None) -> TracedArray:
    return full_like(x, 0, dtype=dtype)


def ones_like(x: Any, /, *, dtype: Any = None, device: object = None) -> TracedArray:
    return full_like(x, 1, dtype=dtype)


empty_like = zeros_like


def meshgrid(*arrays: Any, indexing: str = "xy") -> list[TracedArray]:
    shapes = np.meshgrid(*(np.empty(len(array), bool) for array in arrays), indexing=indexing, sparse=True)  # type: ignore[call-overload]
    grids = broadcast_arrays(*(reshape(array, like.shape) for array, like in zip(arrays, shapes, strict=True)))
    return [grid.copy() for grid in grids]


def tril(x: Any, /, *, k: int = 0) -> TracedArray:
    return where(np.tril(np.ones(traced(x).shape[-2:], bool), k), x, False)


def triu(x: Any, /, *, k: int = 0) -> TracedArray:
    return where(np.triu(np.ones(traced(x).shape[-2:], bool), k), x, False)
