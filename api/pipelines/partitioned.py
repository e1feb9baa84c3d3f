"""A `Model` with ops that need the CPU. It runs in an interpreter, on arrays."""

from collections.abc import Callable, Sequence

from ..core.arrays import Array
from ..delegate.runtime.gpu_delegate import GpuDelegate
from ..interpreter import graph
from ..interpreter.entry import Entry, Opened
from ..interpreter.graph import Tensor
from .inlining import real_values
from .state import State


class PartitionedModel:
    """It has one interpreter for all input sizes, so that variables which only the CPU can hold carry on too.

    The other states are borrowed from the model's `State` objects, and stay here until `return_states`.
    """

    def __init__(self, entry: Entry, gpu: GpuDelegate, state_for: Callable[[graph.CarriedState], State]) -> None:
        self.gpu = gpu
        self._entry, self._state_for = entry, state_for
        self._opened: Opened | None = None
        self._holds_states = False

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        shapes = [array.shape for array in arrays]
        if not self._opened:
            self._opened = self._entry.open(self.gpu, shapes)
        elif shapes != self._opened.shapes:
            self.return_states()
            self._opened.resize(shapes)
        opened = self._opened
        if not self._holds_states:
            for state in opened.states:
                opened.write_state(state, stored_values(self._state_for(state).value, state.before))
            self._holds_states = True
        stored = [stored_values(real_values(a, t), t) for a, t in zip(arrays, opened.inputs, strict=True)]
        return [t.real_values(a) for a, t in zip(opened.run(stored), opened.outputs, strict=True)]

    def return_states(self) -> None:
        if self._opened and self._holds_states:
            for state in self._opened.states:
                self._state_for(state).value = state.before.real_values(self._opened.execution.read(state.before))
        self._holds_states = False


def stored_values(values: Array, tensor: Tensor) -> Array:
    return tensor.quantization.to_stored(values, tensor.dtype) if tensor.quantization else values.astype(tensor.dtype)
