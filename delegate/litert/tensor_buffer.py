"""LiteRT 2's `TensorBuffer`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core.arrays import Array
from ...core.errors import ArgumentError, StateError


class Refused(ArgumentError, RuntimeError):
    """LiteRT 2 raises a RuntimeError for these arguments."""


class TensorBuffer:
    """Host memory for an input or an output. `CompiledModel` makes them, and so does `create_from_host_memory`."""

    _internal = ("holding",)

    def __init__(self, array: Array) -> None:
        self._array: Array | None = array

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> "TensorBuffer":
        """Shares the array's memory: a run reads what the array holds then, or writes its result there."""
        if not _checked(data_array).flags.c_contiguous:
            raise ArgumentError(f"expected a C-contiguous array, but got one with strides {data_array.strides}")
        return cls(data_array.reshape(-1))

    def write(self, data_array: Array) -> None:
        """Copies the array's bytes to the start of the buffer. As in LiteRT, they may be of another type."""
        data = np.ascontiguousarray(_checked(data_array)).reshape(-1)
        if data.dtype == np.float64 != self._memory.dtype:  # NumPy's default, so never meant as raw bytes
            raise ArgumentError(f"expected an array of {self._memory.dtype}, but got float64")
        self._start(data.size, data.dtype)[...] = data

    def read(self, num_elements: int | Sequence[int], output_dtype: DTypeLike) -> Array:
        """A copy of the start of the buffer, with its bytes taken as `output_dtype`. The count may be a shape."""
        count = math.prod(np.atleast_1d(num_elements).tolist())
        return self._start(count, _checked(np.empty(0, output_dtype)).dtype).reshape(num_elements).copy()

    def get_tensor_details(self) -> dict[str, Any]:
        """The name of its type, and its shape."""
        return {"dtype": self._memory.dtype.name, "shape": list(self._memory.shape)}

    def destroy(self) -> None:
        """Lets go of the memory."""
        self._array = None

    @property
    def _memory(self) -> Array:
        if self._array is None:
            raise StateError("the TensorBuffer is destroyed")
        return self._array

    def holding(self, name: str, count: int, dtype: np.dtype[Any]) -> Array:
        """A view of the elements of an input or an output. A buffer of bytes may hold any type."""
        if self._memory.dtype != dtype and self._memory.itemsize > 1:
            raise Refused(f"expected a buffer of {dtype} for {name!r}, but got one of {self._memory.dtype}")
        return self._start(count, dtype)

    def _start(self, count: int, dtype: np.dtype[Any]) -> Array:
        """A view of the first elements."""
        memory = self._memory
        if not 0 <= (size := count * dtype.itemsize) <= memory.nbytes:
            raise Refused(f"expected at most the buffer's {memory.nbytes:,} bytes, but {count:,} {dtype} are {size:,}")
        return memory.reshape(-1).view(np.uint8)[:size].view(dtype)


def _checked(array: Array) -> Array:
    if not isinstance(array, np.ndarray):
        raise ArgumentError(f"expected a NumPy array, but got {type(array).__name__}")
    if array.dtype.kind not in "biufc":
        raise ArgumentError(f"expected a type of numbers or bools, but got {array.dtype}")
    return array
