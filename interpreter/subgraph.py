"""A subgraph as its user sees it: tensors by index, resized, allocated, set, run and read."""

import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array
from ..core.errors import ArgumentError, ModelError, StateError
from ..core.switches import read_switches
from .delegation import Backend
from .details import tensor_details
from .execution import Execution
from .graph import Graph, Shape, Tensor
from .graph.ops.rules import ShapeMismatch
from .preparation import prepare_graph
from .variables import Variables

_ALLOCATE_FIRST = "call allocate_tensors() first"


class _ResizeRefused(ArgumentError, RuntimeError):
    """LiteRT raises a RuntimeError for these arguments."""


class Subgraph:
    def __init__(self, index: int, graph: Graph, backend: Backend | None, variables: Variables, keep_all: bool) -> None:
        self.graph = graph
        self._index = index
        self._backend = backend
        self._variables = variables
        self._keep_all = keep_all
        self._disabled = read_switches()
        #: The indices of the inner tensors that a run keeps as it does the outputs.
        self._kept: list[int] = []
        self._input_shapes = {tensor.index: tensor.shape for tensor in graph.inputs}
        #: The shapes that other tensors were resized to. Only those of recurrent states outlast an allocation.
        self._other_shapes: dict[int, Shape] = {}
        #: The tensors as they were last allocated, or as the file has them.
        self._tensors = graph.tensors
        self.execution: Execution | None = None
        #: What to do while there is no execution.
        self._advice = _ALLOCATE_FIRST
        self._views: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()

    def resize(self, index: int, sizes: Sequence[int] | Array, strict: bool) -> None:
        array = np.asarray(sizes)
        if index not in range(len(self._tensors)):
            raise _ResizeRefused(f"expected a tensor index from 0 to {len(self._tensors) - 1}, but got {index}")
        if array.ndim != 1 or array.dtype.kind not in "iuf" or not ((array >= 0) & (array < 1 << 31)).all():
            raise ArgumentError(f"expected a list of sizes of 0 or more, but got {sizes}")
        shape: Shape = tuple(array.astype(int).tolist())
        tensor, now = self.graph.tensors[index], self._shape(index)
        if strict:
            _check_open(tensor, now, shape)
        if shape == now:
            return
        if tensor.data is not None:
            raise _ResizeRefused(f"{tensor} is a constant: expected its shape, {list(now)}, but got {list(shape)}")
        self._release("this resize")
        (self._input_shapes if index in self._input_shapes else self._other_shapes)[index] = shape

    def keep(self, indices: Sequence[int]) -> None:
        """Makes these results of ops readable after a run. If it was allocated, it stays so, with the same states."""
        if not (added := [index for index in indices if index not in self._kept]):
            return
        was_allocated = bool(self.execution)
        states = {t.index: self.get(t.index) for t in self.graph.tensors if t.is_variable and was_allocated}
        self._release("keeping an inner tensor")
        self._kept += added
        if was_allocated:
            self.allocate()
        for index, value in states.items():
            self.set(index, value)

    def _release(self, cause: str) -> None:
        if self._views:
            raise StateError(f"an array from tensor() still refers to memory that {cause} would free: delete it")
        if self.execution:
            self._variables.hand_to(None)
            self.execution.close()
            self.execution = None
        self._advice = _ALLOCATE_FIRST

    def allocate(self) -> None:
        if self.execution:
            return
        shapes = [*self._input_shapes.values()]
        shapes = self._backend.with_symbols(self._index, shapes) if self._backend else shapes
        if graph := self.prepare(shapes, for_delegate=bool(self._backend)):
            self.execution = Execution(self._index, graph, self._backend)
            self._tensors = graph.tensors[: len(self.graph.tensors)]

    def prepare(self, input_shapes: Sequence[Shape], *, for_delegate: bool) -> Graph | None:
        """Runs the variables' initialisers, and gives the graph to run. None if it waits for its open sizes."""
        if self.graph.unsupported_reason:
            raise ModelError(self.graph.unsupported_reason)
        self._variables.initialise(self.graph)
        self._other_shapes = {i: shape for i, shape in self._other_shapes.items() if self.graph.tensors[i].is_variable}
        try:
            shapes = dict(zip(self._input_shapes, input_shapes, strict=True)) | self._other_shapes
            return prepare_graph(
                self._with_kept_outputs(), shapes, self._disabled, self._keep_all, for_delegate=for_delegate
            )
        except ShapeMismatch as error:
            # Open sizes start as 1, at which many models cannot run. Scripts still allocate before they resize.
            if not any(-1 in t.shape_signature and self._input_shapes[t.index] == t.shape for t in self.graph.inputs):
                raise
            self._advice = f"give the open sizes of the inputs with resize_tensor_input(), as now {error}"
            return None

    def _with_kept_outputs(self) -> Graph:
        if not self._kept:
            return self.graph
        graph = self.graph.copy()
        graph.outputs += [graph.tensors[index] for index in self._kept]
        return graph

    def invoke(self) -> None:
        self.hold_variables().run()

    def hold_variables(self) -> Execution:
        """Gives the execution, with the current values of the resource variables in it."""
        execution = self.execution
        if execution is None:
            raise StateError(f"tensors are not allocated: {self._advice}")
        if self._variables.holder is not execution:
            self._variables.hand_to(execution)
        return execution

    def reset_variables(self) -> None:
        if self.execution:
            self.execution.reset_recurrent_states()

    def details(self, index: int) -> dict[str, Any]:
        shape = self._shape(index)
        return tensor_details(self.graph.tensors[index], shape)

    def set(self, index: int, value: ArrayLike) -> None:
        tensor, array = self._tensor(index), np.asarray(value)
        execution = self._allocated(tensor)
        if tensor.index not in self._input_shapes and not tensor.is_variable:
            raise ArgumentError(f"cannot set {tensor}: expected an input, one of {list(self._input_shapes)}")
        is_text = tensor.dtype.kind == "S" and array.dtype.kind in "SUO"
        if array.dtype != tensor.dtype and not is_text:
            raise ArgumentError(f"cannot set {tensor}: expected type {tensor.dtype}, but got {array.dtype}")
        if array.shape != tensor.shape:
            raise ArgumentError(
                f"cannot set {tensor}: expected shape {list(tensor.shape)}, but got {list(array.shape)}"
            )
        if is_text:  # no op reads it, so its array can be replaced by one that holds strings of any length
            strings = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
            execution.values[tensor] = np.array(strings, object).reshape(array.shape)
        else:
            execution.write(tensor, array)

    def get(self, index: int, into: Array | None = None) -> Array:
        """`into` saves a copy, for a tensor whose shape does not depend on data."""
        tensor = self._tensor(index)
        if (constant := self.graph.tensors[index].data) is None:
            if tensor in (execution := self._allocated(tensor)).values:
                return execution.read(tensor, into)
            constant = self._constant(tensor)
        if into is None:
            return constant.copy()
        into[...] = constant
        return into

    def get_later(self, index: int) -> Callable[[], Array] | None:
        """For an output in a GL object, a function that gives the value that it has now. None for any other."""
        tensor, execution = self._tensor(index), self.execution
        if not (execution and execution.session) or tensor in execution.graph.counts:
            return None
        return execution.session.read_later(tensor)

    def is_bound(self, index: int, *, is_output: bool = False) -> bool:
        ends = self.graph.outputs if is_output else self.graph.inputs
        if not self._backend or (tensor := self.graph.tensors[index]) not in ends:
            return False
        return self._backend.is_bound(self._index, is_output, ends.index(tensor))

    def view(self, index: int) -> Array:
        tensor = self._tensor(index)
        execution = self._allocated(tensor)
        if tensor not in execution.values:
            constant = self._constant(tensor)
            return np.broadcast_to(constant, constant.shape)  # read-only
        if execution.session and not execution.session.expose(tensor):
            raise ArgumentError(f"{tensor} lives with the delegate, so it has no host memory: use get_tensor()")
        # Through a memoryview, so that slices of the result keep the result alive, and we can tell that it is in use.
        view = np.asarray(execution.unpadded(tensor, execution.values[tensor]).data)
        self._views[id(view)] = view
        return view

    def _tensor(self, index: int) -> Tensor:
        if not 0 <= operator.index(index) < len(self._tensors):
            raise ArgumentError(f"expected a tensor index from 0 to {len(self._tensors) - 1}, but got {index}")
        return self._tensors[index]

    def _shape(self, index: int) -> Shape:
        tensor, execution = self._tensor(index), self.execution
        if execution and tensor in execution.values and (tensor.is_dynamic or tensor in execution.graph.counts):
            shape = execution.unpadded(tensor, execution.values[tensor]).shape
            return shape if execution.has_run else self.graph.tensors[index].shape
        return self._input_shapes.get(index, self._other_shapes.get(index, tensor.shape))

    def _allocated(self, tensor: Tensor) -> Execution:
        if self.execution is None:
            raise ArgumentError(f"{tensor} is not allocated: {self._advice}")
        return self.execution

    def _constant(self, tensor: Tensor) -> Array:
        if reason := self.graph.unreadable.get(tensor.index):
            raise ModelError(reason)
        if tensor.data is None:
            raise ArgumentError(f"{tensor} is not kept after a run: pass experimental_preserve_all_tensors=True")
        return tensor.data


def _check_open(tensor: Tensor, now: Shape, wanted: Shape) -> None:
    signature = tensor.shape_signature if -1 in tensor.shape_signature else now
    if len(wanted) != len(signature) or any(a not in (-1, b) for a, b in zip(signature, wanted, strict=True)):
        raise _ResizeRefused(f"a strict resize of {tensor} must fit {list(signature)}, but got {list(wanted)}")
