"""One way into a model, for tools that open it several times: on the CPU and on the GPU, say."""

import os
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError
from .delegation import Delegate
from .execution import Execution
from .graph import CarriedState, Graph, Shape, Tensor, printable
from .graph.limits import ModelLimits
from .interpreter import Interpreter
from .readers.formats import load_whole, read_file
from .subgraph import Subgraph
from .variables import Variables


class OpenSizesError(ArgumentError):
    """The model cannot run at the placeholders for its open sizes."""


class Entry:
    """The main subgraph or that of a signature, and the shapes that its inputs are to have."""

    def __init__(
        self, source: str | os.PathLike[str] | bytes, member: str | None = None, signature: str | None = None
    ) -> None:
        path, content = (None, source) if isinstance(source, bytes | bytearray | memoryview) else (source, None)
        self.content = load_whole(path, content, member, ModelLimits())  # which all its interpreters can share
        self.model = read_file(self.content, ModelLimits())
        self.signature = signature
        self.subgraph = self.model.subgraph_of(signature)
        self.graph = self.model.subgraphs[self.subgraph]
        self.shapes: list[Shape] = [tensor.shape for tensor in self.graph.inputs]

    def position(self, key: str, *, is_output: bool = False) -> int:
        """Of the input or output with this name, in the file or in a signature, or else with this number."""
        tensors = self.graph.outputs if is_output else self.graph.inputs
        names = {str(position): position for position in range(len(tensors))}
        names |= self.model.positions(self.signature, is_output=is_output)
        if key not in names:
            side, known = "output" if is_output else "input", ", ".join(map(printable, names))
            raise ArgumentError(f"expected an {side}'s position or name ({known}), but got {key!r}")
        return names[key]

    def open(
        self, delegate: Delegate | None = None, shapes: Sequence[Shape] | None = None, *, keep_all: bool = False
    ) -> "Opened":
        net = Interpreter(None, self.content, [delegate] if delegate else None, None, None, keep_all)
        return Opened(self, net, self.shapes if shapes is None else shapes)

    def graph_for_delegate(self, shapes: Sequence[Shape] | None = None) -> Graph:
        """A new graph, as a delegate gets it: loops are unrolled, and sizes that depend on data are bounded.

        Its resource variables hold their initial values. The counts of padded outputs follow the file's outputs.
        """
        # Only the values of resource variables can change in a model, so any other need not be read again.
        has_resources = any(tensor.dtype.hasobject for graph in self.model.subgraphs for tensor in graph.tensors)
        model = read_file(self.content, ModelLimits()) if has_resources else self.model
        subgraph = Subgraph(self.subgraph, model.subgraphs[self.subgraph], None, Variables(), keep_all=False)
        shapes = self.shapes if shapes is None else shapes
        graph = self._resized(subgraph, shapes).prepare(shapes, for_delegate=True)
        if graph is None:
            raise self._open_sizes_error()
        return graph

    def _resized(self, subgraph: Subgraph, shapes: Sequence[Shape]) -> Subgraph:
        for tensor, shape in zip(self.graph.inputs, shapes, strict=True):
            subgraph.resize(tensor.index, shape, strict=False)
        return subgraph

    def _open_sizes_error(self) -> OpenSizesError:
        sizes = ", ".join(f"{printable(t.name)} {list(t.shape_signature or t.shape)}" for t in self.graph.inputs)
        return OpenSizesError(f"the model cannot run until its open sizes (-1) are given: {sizes}")


class Opened:
    """An allocated entry, run with all its inputs and outputs in their order."""

    def __init__(self, entry: Entry, net: Interpreter, shapes: Sequence[Shape]) -> None:
        self._entry, self._subgraph = entry, net.subgraph(entry.subgraph)
        self.invoke = self._subgraph.invoke
        self.resize(shapes)

    def resize(self, shapes: Sequence[Shape]) -> None:
        #: None after a resize that failed.
        self.shapes: list[Shape] | None = None
        self._entry._resized(self._subgraph, shapes).allocate()
        if self._subgraph.execution is None:
            raise self._entry._open_sizes_error()
        self.execution: Execution = self._subgraph.execution
        graph, self.shapes = self.execution.graph, [*shapes]
        self.inputs, self.states = graph.inputs, graph.states
        self.outputs = graph.outputs[: len(self._entry.graph.outputs)]

    def write_state(self, state: CarriedState, value: Array) -> None:
        self._subgraph.hold_variables()
        self.execution.write(state.before, value)

    def set(self, inputs: list[Array]) -> None:
        for tensor, array in zip(self.inputs, inputs, strict=True):
            self._subgraph.set(tensor.index, array)

    def run(self, inputs: list[Array]) -> list[Array]:
        self.set(inputs)
        self.invoke()
        # Strings come as objects, which no .npy file could hold.
        return [
            self.execution.read(t).astype("S" if t.dtype.kind == "S" else t.dtype, copy=False) for t in self.outputs
        ]


def random_input(tensor: Tensor, shape: Shape, seed: int) -> Array:
    """Floats go from 0 to 1. Wide integers may be indices, so they are 0 or 1."""
    random = np.random.default_rng([seed, tensor.index])
    if tensor.dtype.kind in "iu" and (tensor.quantization or tensor.dtype.itemsize == 1):
        bounds = np.iinfo(tensor.dtype)
        return random.integers(bounds.min, bounds.max, shape, tensor.dtype, endpoint=True)
    values = random.random(shape) if tensor.dtype.kind in "fc" else random.integers(0, 2, shape)
    return np.asarray(values, tensor.dtype)
