"""Adds ops to a graph. Each gets its shapes at once, and one whose inputs are constants is computed at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ....core.arrays import Array
from ....core.errors import OpError
from ...graph import Graph, Op, Options, Tensor
from ...graph.ops import infer_shapes
from ...graph.specialise import count_memory, fold, is_constant

#: A Python number takes the type of the op's first tensor. A list of integers is an int32 constant.
Input = Tensor | Array | float | Sequence[Any] | None


class Builder:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        #: The position in the file of the node that is being translated. Reports and errors show it.
        self.position = -1
        self._memory = 0

    def op(self, kind: str, *inputs: Input, dtype: DTypeLike | None = None, **options: object) -> Tensor:
        """Adds an op with one output, which has the type of the first tensor among the inputs unless that is given."""
        return self.ops(kind, *inputs, dtypes=[dtype or _first_tensor(inputs).dtype], **options)[0]

    def ops(self, kind: str, *inputs: Input, dtypes: Sequence[DTypeLike], **options: object) -> list[Tensor]:
        """Adds an op with an output of each of these types."""
        outputs = [self.graph.add_tensor(Tensor(0, "", (), np.dtype(dtype))) for dtype in dtypes]
        tensors = [None if item is None else self._as_tensor(item, inputs) for item in inputs]
        self.add(Op(kind, tensors, outputs, Options(options)))
        return outputs

    def add(self, op: Op) -> None:
        op.index = self.position
        infer_shapes(op)
        self._memory = count_memory(self.graph, self._memory, op.outputs)
        if is_constant(op):
            fold(op)
        else:
            self.graph.ops.append(op)
        self.graph.limits.check("max_ops", len(self.graph.ops))
        self.graph.limits.check("max_tensors", len(self.graph.tensors))

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Tensor:
        return self.graph.add_constant(name, np.asarray(values, dtype))

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x if x.shape == tuple(shape) else self.op("RESHAPE", x, list(shape))

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x if list(axes) == list(range(len(x.shape))) else self.op("TRANSPOSE", x, list(axes))

    def channels_last(self, x: Tensor) -> Tensor:
        """The graph's convolutions and pools take channels last. Later passes cancel these transposes in pairs."""
        return self.transpose(x, [0, *range(2, len(x.shape)), 1])

    def channels_first(self, x: Tensor) -> Tensor:
        return self.transpose(x, [0, len(x.shape) - 1, *range(1, len(x.shape) - 1)])

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return x if x.dtype == dtype else self.op("CAST", x, dtype=dtype)

    def _as_tensor(self, item: Tensor | Array | float | Sequence[Any], inputs: Sequence[Input]) -> Tensor:
        if isinstance(item, Tensor):
            return item
        if isinstance(item, np.ndarray):
            return self.constant(item)
        return self.constant(item, np.int32 if isinstance(item, Sequence) else _first_tensor(inputs).dtype)


def known(tensor: Tensor, what: str) -> Array:
    """The values of an input that decides which ops a node becomes."""
    if tensor.data is None:
        raise OpError(f"expected {what} to be a constant or to follow from shapes, but it depends on data")
    return tensor.data


def _first_tensor(inputs: Sequence[Input]) -> Tensor:
    return next(item for item in inputs if isinstance(item, Tensor))
