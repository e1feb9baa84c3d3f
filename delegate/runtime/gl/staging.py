"""Keeps the contents of large host arrays in a runner's mapped staging buffers, which saves one copy of each a run."""

import threading
from collections.abc import Hashable
from typing import Any

from ....core.arrays import Array
from ....core.errors import StateError
from ....native import lib
from .buffers import copy_array


class StagedArrays:
    """While an array is staged, its own memory is stale, and its values are reached through `read` and `write`.

    No view of the mapped memory is ever given out, since that memory goes when the runner or its context does.
    """

    def __init__(self, native_context: Any) -> None:
        self._context = native_context
        #: Each array and its mapped memory, by its tensor.
        self._staged: dict[Hashable, tuple[Array, Array]] = {}
        #: Keeps another thread from freeing the memory during a copy.
        self._lock = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._staged

    def add(self, key: Hashable, array: Array, mapped: Array) -> None:
        """`mapped` holds the same values as the array. For an output, it may have a narrower type."""
        self._staged[key] = array, mapped.reshape(array.shape)

    def read(self, key: Hashable, like: Array, into: Array) -> None:
        """`like` is the array, which has the values again if another thread has just ended the staging."""
        with self._lock:
            copy_array(into, self._memory_of(key, like))

    def write(self, key: Hashable, like: Array, values: Array) -> None:
        with self._lock:
            copy_array(self._memory_of(key, like), values)

    def write_back(self) -> None:
        """Gives the arrays their contents again, unless those went with the context."""
        with self._lock:
            if self._staged and self._exists():
                for array, mapped in self._staged.values():
                    copy_array(array, mapped)
                self._staged.clear()
            elif self._staged:
                self._context = None  # it may be freed now

    def _memory_of(self, key: Hashable, array: Array) -> Array:
        if key not in self._staged:
            return array
        if not self._exists():
            raise StateError("the tensor went with its GL context, which does not survive a fork or eglTerminate")
        return self._staged[key][1]

    def _exists(self) -> bool:
        return bool(self._context and lib.gi_context_exists(self._context))
