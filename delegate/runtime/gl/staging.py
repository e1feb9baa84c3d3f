"""Keeps the contents of large host arrays in a runner's mapped staging buffers, which saves one copy of each a run."""

import threading
from typing import Any

from ....core.arrays import Array
from ....core.errors import StateError
from ....native import lib
from .buffers import copy_array


class StagedArrays:
    """While an array is staged, its own memory is stale, and it may be read and written only through `copy`.

    No view of the mapped memory is ever given out, since that memory goes when the runner or its context does.
    """

    def __init__(self, native_context: Any) -> None:
        self._context = native_context
        #: Each array and its mapped memory, by the array's id.
        self._staged: dict[int, tuple[Array, Array]] = {}
        #: Keeps another thread from freeing the memory during a copy.
        self._lock = threading.Lock()

    def add(self, array: Array, mapped: Array) -> None:
        """`mapped` holds the same values as the array. For an output, it may have a narrower type."""
        self._staged[id(array)] = array, mapped.reshape(array.shape)

    def copy(self, into: Array, source: Array) -> None:
        with self._lock:
            copy_array(self._memory_of(into), self._memory_of(source))

    def write_back(self) -> None:
        """Gives the arrays their contents again, unless those went with the context."""
        with self._lock:
            if self._staged and self._exists():
                for array, mapped in self._staged.values():
                    copy_array(array, mapped)
                self._staged.clear()
            elif self._staged:
                self._context = None  # it may be freed now

    def _memory_of(self, array: Array) -> Array:
        if id(array) not in self._staged:
            return array
        if not self._exists():
            raise StateError("the tensor went with its GL context, which does not survive a fork or eglTerminate")
        return self._staged[id(array)][1]

    def _exists(self) -> bool:
        return bool(self._context and lib.gi_context_exists(self._context))
