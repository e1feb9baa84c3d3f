"""Helpers for LiteRT's structs, which `native/plugin/litert_abi.h` declares."""

import sys
from collections.abc import Sequence
from typing import Any

import cffi
import numpy as np

from ...core.arrays import Array
from ...core.errors import StateError
from ...native import ffi

_runtime = cffi.FFI()
_runtime.cdef("void *malloc(size_t); void free(void *);")
#: The allocator that LiteRT uses for shapes and for dynamic tensors. On Windows the extension may have another.
allocator: Any = _runtime.dlopen("ucrtbase" if sys.platform == "win32" else None)


def address_of(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def ints(array: Any) -> tuple[int, ...]:
    """The items of a `TfLiteIntArray`."""
    return tuple(array.data[0 : array.size])


def memory_of(tensor: Any, dtype: np.dtype[Any]) -> Array:
    """A view, which lasts only until LiteRT allocates again."""
    return np.frombuffer(ffi.buffer(tensor.data, tensor.bytes), dtype).reshape(ints(tensor.dims))


def resize(context: Any, tensor: Any, shape: Sequence[int]) -> None:
    sizes = ffi.cast("TfLiteIntArray *", allocator.malloc(ffi.sizeof("int") * (len(shape) + 1)))
    if not sizes:
        raise MemoryError
    sizes.size = len(shape)
    sizes.data[0 : len(shape)] = shape
    if context.ResizeTensor(context, ffi.addressof(tensor), sizes):
        raise StateError(f"LiteRT could not resize an output to {list(shape)}")


def execution_plan(context: Any) -> Any:
    """The indices of the subgraph's nodes, as a `TfLiteIntArray` that the next call frees."""
    nodes = ffi.new("TfLiteIntArray **")
    if context.GetExecutionPlan(context, nodes):
        raise StateError("LiteRT gave no execution plan")
    return nodes[0]
