"""Statistics and running totals."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.errors import ArgumentError
from ..array import TracedArray, apply, ints, traced
from .elementary import sqrt
from .elementwise import from_order_keys, order_keys, square
from .manipulation import axes_of, broadcast_to, concat, reshape
from .types import floats, promoted

__all__ = [
    "all", "any", "argmax", "argmin", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff", "max", "mean",
    "min", "prod", "std", "sum", "var",
]  # fmt: skip

Function = Callable[..., TracedArray]


def _for_totals(x: Any, dtype: Any = None) -> TracedArray:
    array = traced(x)
    return traced(array, np.int64 if dtype is None and array.dtype.kind != "f" else dtype)


def _reduction(kind: str, prepare: Function) -> Function:
    def function(x: Any, /, axis: Any = None, *, keepdims: bool = False, **options: Any) -> TracedArray:
        array = prepare(x, **options)
        if not (axes := axes_of(array, axis)):
            return array.copy()
        for_bools = "REDUCE_ANY" if kind in ("REDUCE_ANY", "REDUCE_MAX", "SUM") else "REDUCE_ALL"
        return apply(for_bools if array.dtype == bool else kind, array, ints(axes), keep_dims=keepdims)

    return function


def _extreme(kind: str) -> Function:
    """GLSL's max and min may skip NaN, so floats are compared as integers."""
    plain = _reduction(kind, traced)

    def function(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> TracedArray:
        array = traced(x)
        _check_not_empty(array, axis)
        if array.dtype.kind != "f":
            return plain(array, axis, keepdims=keepdims)
        keys = order_keys(array, nan_is_lowest=kind == "REDUCE_MIN")
        return from_order_keys(plain(keys, axis, keepdims=keepdims), array.dtype)

    return function


def _check_not_empty(array: TracedArray, axis: Any) -> None:
    if 0 in (array.shape[each] for each in axes_of(array, axis)):
        raise ArgumentError(f"expected elements to find an extreme among, but got {array}")


def _arg_extreme(kind: str) -> Function:
    def function(x: Any, /, axis: int | None = None, *, keepdims: bool = False) -> TracedArray:
        array = order_keys(traced(x), nan_is_lowest=kind == "ARG_MIN")
        _check_not_empty(array, axis)
        axes = axes_of(array, axis)
        found = apply(kind, reshape(array, -1) if axis is None else array, ints(axis or 0), dtype=np.int64)
        return reshape(found, [1 if i in axes else size for i, size in enumerate(array.shape)]) if keepdims else found

    return function


sum, prod = _reduction("SUM", _for_totals), _reduction("REDUCE_PROD", _for_totals)
max, min = map(_extreme, ("REDUCE_MAX", "REDUCE_MIN"))
any, all = (_reduction(kind, lambda x: traced(x, bool)) for kind in ("REDUCE_ANY", "REDUCE_ALL"))
mean = _reduction("MEAN", lambda x: floats(x)[0])
count_nonzero = _reduction("SUM", lambda x: _for_totals(traced(x, bool)))
argmax, argmin = map(_arg_extreme, ("ARG_MAX", "ARG_MIN"))


def var(x: Any, /, *, axis: Any = None, correction: float = 0.0, keepdims: bool = False) -> TracedArray:
    (array,) = floats(x)
    count = math.prod(array.shape[each] for each in axes_of(array, axis))
    squares = square(array - mean(array, axis, keepdims=True))
    return sum(squares, axis, keepdims=keepdims) / builtins.max(count - correction, 0)


def std(x: Any, /, *, axis: Any = None, correction: float = 0.0, keepdims: bool = False) -> TracedArray:
    return sqrt(var(x, axis=axis, correction=correction, keepdims=keepdims))


def _for_running_totals(x: Any, axis: int | None, dtype: Any) -> tuple[TracedArray, int]:
    array = _for_totals(x, dtype)
    if axis is None and array.ndim > 1:
        raise ArgumentError(f"expected an axis for the running totals of {array}, but got None")
    array = array if array.ndim else array[None]
    return array, axes_of(array, axis)[0]


def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> TracedArray:
    array, along = _for_running_totals(x, axis, dtype)
    return _after(0, include_initial, apply("CUMSUM", array, ints(along)), along)


def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> TracedArray:
    """Each round doubles the number of factors in an element."""
    array, along = _for_running_totals(x, axis, dtype)
    for power in range((array.shape[along] - 1).bit_length()):
        array = array * _after(1, 2**power, array, along)[(slice(None),) * along + (slice(array.shape[along]),)]
    return _after(1, include_initial, array, along)


def diff(x: Any, /, *, axis: int = -1, n: int = 1, prepend: Any = None, append: Any = None) -> TracedArray:
    if n < 0:
        raise ArgumentError(f"expected n to be 0 or more, but got {n}")
    (along,) = axes_of(traced(x), axis)
    edge = [1 if i == along else size for i, size in enumerate(traced(x).shape)]
    parts = promoted(*(part for part in (prepend, x, append) if part is not None))
    array = concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis=axis)
    before = (slice(None),) * along
    for _ in range(n):
        later, earlier = array[*before, 1:], array[*before, :-1]
        array = later != earlier if array.dtype == bool else later - earlier
    return array


def _after(value: int, count: int, array: TracedArray, axis: int) -> TracedArray:
    """`array` with `count` times `value` before it on an axis."""
    shape = [int(count) if i == axis else size for i, size in enumerate(array.shape)]
    return concat([broadcast_to(traced(value, array.dtype), shape), array], axis=axis)
