"""Functions about types."""

from typing import Any

import numpy as np

from ..array import TracedArray, traced
from ..dtypes import TYPES, DType, dtype_of, result_type, stored_type

__all__ = ["astype", "can_cast", "finfo", "iinfo", "isdtype"]

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: object = None) -> TracedArray:
    array = traced(traced(x), dtype)
    return array.copy() if copy else array


def can_cast(from_: Any, to: Any, /) -> bool:
    return np.can_cast(dtype_of(from_), dtype_of(to))


def finfo(type: Any, /) -> np.finfo[Any]:
    return np.finfo(dtype_of(type))


def iinfo(type: Any, /) -> np.iinfo[Any]:
    """int64 has the ends of int32, beyond which its results raise."""
    return np.iinfo(stored_type(dtype_of(type)))


def isdtype(dtype: Any, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    return dtype_of(dtype).kind in _KINDS[kind] if isinstance(kind, str) else dtype_of(dtype) == dtype_of(kind)


class Info:
    """What `__array_namespace_info__()` gives."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": False, "data-dependent shapes": False, "max dimensions": None}

    def default_device(self) -> str:
        return TracedArray.device

    def devices(self) -> list[str]:
        return [TracedArray.device]

    def default_dtypes(self, *, device: object = None) -> dict[str, DType]:
        return {"real floating": np.dtype(np.float32), "integral": np.dtype(np.int64), "indexing": np.dtype(np.int64)}

    def dtypes(self, *, device: object = None, kind: Any = None) -> dict[str, DType]:
        return {dtype.name: dtype for dtype in TYPES if kind is None or isdtype(dtype, kind)}


def promoted(*operands: Any) -> list[TracedArray]:
    """All in their common type."""
    items = [item if type(item) in (bool, int, float) else traced(item) for item in operands]
    dtype = result_type(*items)
    return [traced(item, dtype) for item in items]


def floats(*operands: Any) -> list[TracedArray]:
    """All in their common type, which is float32 if none is a float."""
    return promoted(*operands, 0.0)[:-1]
