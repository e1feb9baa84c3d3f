"""The types of traced arrays. The GPU has nothing wider than 32 bits.

float64 stands for float32. int64 is a type of its own, since its arithmetic must not wrap around as int32's does: the
GPU holds it in 32 bits, and asserts that each result fits.
"""

import functools
from typing import Any, TypeAlias

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError, GlinferError
from ..core.rounding import check_rounding

DType: TypeAlias = np.dtype[Any]

TYPES = tuple(map(np.dtype, ("bool", "int8", "uint8", "int16", "uint16", "int32", "int64", "float16", "float32")))
_INT32, _INT64, _FLOAT32, _FLOAT64 = map(np.dtype, ("int32", "int64", "float32", "float64"))


@functools.lru_cache(maxsize=64)
def narrowed(dtype: Any) -> DType:
    dtype = np.dtype(dtype).newbyteorder("=")
    result = _FLOAT32 if dtype == _FLOAT64 else dtype
    if result not in TYPES:
        raise ArgumentError(f"expected one of the types {', '.join(map(str, TYPES))}, but got {dtype}")
    return result


@functools.lru_cache(maxsize=64)
def stored_type(dtype: Any) -> DType:
    """Of the elements as they lie on the GPU, and so of a pipeline's results."""
    return _INT32 if narrowed(dtype) == _INT64 else narrowed(dtype)


def as_numbers(value: Any) -> Array:
    """`np.asarray`, which would itself wrap any object at all."""
    if isinstance(value, str):
        raise ArgumentError(f"expected an array or numbers, but got the text {value!r}")
    try:
        array = np.asarray(value)
    except GlinferError:
        raise
    except ValueError:
        raise ArgumentError(f"expected rows of one length, but those of this {type(value).__name__} differ") from None
    if array.dtype.hasobject and not array.ndim and not isinstance(value, int):
        raise ArgumentError(f"expected an array or numbers, but got {type(value).__name__}")
    return array


def to_gpu_type(value: Any, dtype: Any = None) -> Array:
    """A copy. Raises for numbers that the GPU cannot hold in that type, unless they are cast to it on purpose."""
    array = as_numbers(value)
    target = narrowed(array.dtype if dtype is None else dtype)
    if dtype is None:
        check_rounding(array)
    with np.errstate(over="ignore"):
        result = array.astype(target, order="C")
    may_wrap = dtype is not None and isinstance(value, np.ndarray) and target != _INT64
    are_integers = array.dtype.kind in "iu" and target.kind in "iu"
    if are_integers and not may_wrap and (result.astype(stored_type(target), copy=False) != array).any():
        raise ArgumentError(f"expected integers that fit {stored_type(target)}, but got {array.min()} to {array.max()}")
    return result


def result_type(*arrays_and_dtypes: Any) -> DType:
    """As in NumPy 2, a Python number takes the type of the array beside it, unless it is of a higher kind."""
    numbers = [item for item in arrays_and_dtypes if type(item) in (bool, int, float)]
    dtypes = [dtype_of(item) for item in arrays_and_dtypes if type(item) not in (bool, int, float)]
    dtype = np.result_type(*dtypes or [np.dtype(bool)])
    if float in map(type, numbers) and dtype.kind != "f":
        return np.dtype(np.float32)
    return narrowed(np.int64 if int in map(type, numbers) and dtype.kind == "b" else dtype)


def dtype_of(item: Any) -> DType:
    return narrowed(item if isinstance(item, type | str | np.dtype) else item.dtype)
