"""The node that replaces a whole subgraph in LiteRT. It passes LiteRT's tensors to and from glinfer's own subgraph."""

from typing import Any

from ...core.arrays import Array
from ...interpreter.graph import Tensor
from ...interpreter.subgraph import Subgraph
from ...native import ffi, lib
from .abi import allocator, ints, memory_of, resize


class Node:
    def __init__(self, subgraph: Subgraph) -> None:
        graph = subgraph.graph
        self._subgraph = subgraph
        self._inputs = [tensor for tensor in graph.inputs if tensor.dtype.kind != "S"]  # no op reads a string
        #: LiteRT's copy of a recurrent state is the true one, since `reset_all_variables` tells no delegate.
        self._states = [tensor for tensor in graph.tensors if tensor.is_variable]
        made = {tensor for op in graph.ops for tensor in op.outputs}
        self._outputs = [tensor for tensor in dict.fromkeys(graph.outputs) if tensor in made]
        #: Where LiteRT's arena has room for each output that is bound now.
        self._withheld: dict[int, Any] = {}
        #: The address that each of LiteRT's tensors had in the last run, and an array over that memory.
        self._views: dict[Tensor, tuple[Any, Array]] = {}

    def prepare(self, context: Any) -> None:
        subgraph = self._subgraph
        self._withheld.clear()  # LiteRT is about to lay out its arena again
        self._views.clear()
        for tensor in self._inputs + self._states:
            subgraph.resize(tensor.index, ints(context.tensors[tensor.index].dims), strict=False)
        subgraph.allocate()
        if (execution := subgraph.execution) is None:
            return  # it waits for its open sizes, and `invoke` says so
        for tensor in self._outputs:
            ours, theirs = execution.graph.tensors[tensor.index], context.tensors[tensor.index]
            if (ours.is_dynamic or ours in execution.graph.counts) and theirs.allocation_type != lib.kTfLiteDynamic:
                theirs.allocation_type, theirs.data = lib.kTfLiteDynamic, ffi.NULL
            resize(context, theirs, ours.shape)

    def invoke(self, context: Any) -> None:
        subgraph, tensors = self._subgraph, context.tensors
        if subgraph.execution:
            for tensor in self._inputs:
                if not subgraph.is_bound(tensor.index):
                    subgraph.set(tensor.index, self._view(tensor, tensors))
            for tensor in self._states:
                subgraph.set(tensor.index, self._view(tensor, tensors))
        subgraph.invoke()
        for tensor in self._states:
            self._view(tensor, tensors)[...] = subgraph.get(tensor.index)
        for tensor in self._outputs:
            theirs = tensors[tensor.index]
            if subgraph.is_bound(tensor.index, is_output=True):
                self._withhold(tensor.index, theirs)
                continue
            if theirs.allocation_type == lib.kTfLiteDynamic:
                result = subgraph.get(tensor.index)
                resize(context, theirs, result.shape)
                memory_of(theirs, tensor.dtype)[...] = result
                continue
            if tensor.index in self._withheld:
                theirs.data = self._withheld.pop(tensor.index)
            subgraph.get(tensor.index, self._view(tensor, tensors))

    def _view(self, tensor: Tensor, tensors: Any) -> Array:
        """Of a tensor whose shape changes only before a `prepare`."""
        theirs, known = tensors[tensor.index], self._views.get(tensor)
        if not known or known[0] != theirs.data:
            known = self._views[tensor] = theirs.data, memory_of(theirs, tensor.dtype)
        return known[1]

    def _withhold(self, index: int, tensor: Any) -> None:
        """Takes an output's memory away, so that `get_tensor` raises and does not give an earlier run's values.

        A buffer handle would not serve: LiteRT's Python interface downloads those at the end of every run.
        """
        if tensor.allocation_type == lib.kTfLiteDynamic:
            allocator.free(tensor.data)
        elif tensor.data:
            self._withheld[index] = tensor.data
        tensor.data = ffi.NULL
