"""An array that pipelines keep on the GPU from one run to the next."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError, StateError
from ..delegate.runtime.state import StateBuffer
from ..interpreter.graph import Tensor
from . import xp
from .array import TracedArray, traced
from .dtypes import to_gpu_type
from .trace import Trace, active_trace, outside_trace
from .xp.elementwise import LARGE_INTEGERS, asserted, fits_float32


class State:
    """An array that a pipeline keeps from one run to the next. Read, change and assign `value`.

    Outside a pipeline, `value` is a NumPy array. Reading it there waits for the GPU, once a pipeline has used it.
    Each read gives a copy, which later runs and assignments leave alone. Until one of those comes, an assignment to
    its elements, as in `state.value[0] = 5`, reaches the state too. Closing its context resets the state.
    """

    _internal = ("buffer", "version")

    def __init__(self, initial: Any) -> None:
        if active_trace():
            raise StateError("a State that is made inside a pipeline would not outlive the run: make it outside")
        self._initial = to_gpu_type(initial)
        if not self._initial.size:
            raise ArgumentError(f"expected a state with elements, but got the shape {self._initial.shape}")
        self.buffer = StateBuffer(self._initial)
        #: Rises whenever the state gets a new value outside a trace.
        self.version = 0

    @property
    def value(self) -> Any:
        """The array. What is assigned has its shape, or is one value for all elements."""
        if trace := active_trace():
            return self._traced_copy(trace)
        copy, version = self._download(), self.version

        def store() -> None:
            nonlocal version
            if version == self.version:
                self.value, version = copy, version + 1

        return _WatchedArray.of(copy, store)

    @value.setter
    def value(self, new: Any) -> None:
        trace, shape, dtype = active_trace(), self._initial.shape, self._initial.dtype
        array = traced(new if trace else np.asarray(new))
        if not np.can_cast(array.dtype, dtype, "same_kind") and not {array.dtype.kind, dtype.kind} <= {"i", "u"}:
            raise ArgumentError(f"expected a value for a state of {dtype}, but got {array.dtype}")
        if array.tensor.data is not None and not np.can_cast(array.dtype, dtype):
            to_gpu_type(array.tensor.data.tolist(), dtype)  # raises for an integer that would wrap
        if array.size != 1 and array.shape != shape:
            raise ArgumentError(f"expected one value or the state's shape {shape}, but got {array.shape}")
        if array.dtype.kind == "i" and array.dtype.itemsize > 2 and dtype.kind == "f":
            array = asserted(array, fits_float32(array), LARGE_INTEGERS)
        array = xp.broadcast_to(xp.reshape(array, ()) if array.size == 1 else array, shape).astype(dtype)
        if trace:
            self._current(trace)
            trace.states[self] = array.tensor
            return
        self.version += 1
        self.buffer.write(np.array(array))

    def reset(self) -> None:
        """Gives it its initial value again."""
        self.value = self._initial

    def __getstate__(self) -> tuple[Array, Array]:
        with outside_trace():
            return self._initial, self._download()

    def __setstate__(self, arrays: tuple[Array, Array]) -> None:
        State.__init__(self, arrays[0])
        self.buffer.write(arrays[1])

    def _current(self, trace: Trace) -> Tensor:
        trace.note_use(self)
        if self not in trace.states_before:
            trace.states_before[self] = trace.new_input("state", self._initial.shape, self._initial.dtype)
        return trace.states.get(self) or trace.states_before[self]

    def _traced_copy(self, trace: Trace) -> TracedArray:
        copy = TracedArray(stored := self._current(trace))

        def store() -> None:
            nonlocal stored
            if stored is self._current(trace):
                trace.states[self] = stored = copy.tensor
            elif stored in trace.maybe_replaced:
                raise ArgumentError(
                    "this array came from a State that a side of glinfer.cond has assigned since, so whether a change "
                    "to it reaches that State would depend on the side: change a copy(), or read `value` again"
                )

        copy.on_set_item = store
        return copy

    def _download(self) -> Array:
        return self.buffer.read().astype(self._initial.dtype)


def reset_all(states: Collection[State]) -> None:
    """For the states of a model or a pipeline, which gains them as it is used."""
    if trace := active_trace():
        trace.resets.append((states, len(states)))
    for state in list(states):
        state.reset()


class _WatchedArray(np.ndarray[Any, Any]):
    """Calls a function after each assignment to its elements, or to those of a view of it."""

    _on_change: Callable[[], None] | None = None

    @classmethod
    def of(cls, array: Array, on_change: Callable[[], None]) -> Array:
        watched = array.view(cls)
        watched._on_change = on_change
        return watched

    def __array_finalize__(self, source: object) -> None:
        if isinstance(source, _WatchedArray) and np.may_share_memory(self, source):
            self._on_change = source._on_change

    def __array_wrap__(self, array: Array, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is a plain array."""
        return array[()] if return_scalar else array

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        if self._on_change:
            self._on_change()

    def fill(self, value: Any) -> None:
        self[...] = value

    def __reduce__(self) -> Any:
        return np.asarray(self).__reduce__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))
