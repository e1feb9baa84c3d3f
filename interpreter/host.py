"""Runs ops with NumPy."""

from collections.abc import Sequence

from ..core.arrays import Array
from .delegation import Values
from .graph import Graph, Op, Tensor
from .graph.ops import evaluate, infer_shapes
from .graph.specialise import count_memory


class HostRun:
    """A list of ops, with what is needed to let go of each tensor after its last use."""

    def __init__(self, graph: Graph, ops: list[Op], kept: Sequence[Tensor]) -> None:
        self._graph = graph
        self._steps = []
        seen = set(kept)
        for op in reversed(ops):
            tensors = {*op.given_inputs, *op.outputs}
            self._steps.append((op, any(tensor.is_dynamic for tensor in tensors), tensors - seen))
            seen |= tensors
        self._steps.reverse()

    def __call__(self, values: Values) -> Values:
        """Takes the inputs in `values`, and leaves the kept tensors there. They may be views of one another."""
        for op, is_dynamic, finished in self._steps:
            inputs = [values.get(tensor, tensor.data) if tensor else None for tensor in op.inputs]
            outputs = evaluate(self._fitted(op, inputs) if is_dynamic else op, inputs)
            values.update(zip(op.outputs, outputs, strict=True))
            for tensor in finished:
                values.pop(tensor, None)
        return values

    def _fitted(self, op: Op, inputs: list[Array | None]) -> Op:
        """The op as if this run's inputs were constants, with the shapes that follow from them."""
        fitted = op.rewired([tensor and tensor.copy() for tensor in op.inputs], [t.copy() for t in op.outputs])
        for tensor, array in zip(fitted.inputs, inputs, strict=True):
            if tensor and array is not None:
                tensor.data, tensor.shape, tensor.is_dynamic = array, array.shape, False
        infer_shapes(fitted)
        count_memory(self._graph, 0, fitted.outputs)
        return fitted
