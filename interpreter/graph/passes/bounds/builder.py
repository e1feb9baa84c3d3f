"""Appends ops to a graph, with their shapes inferred, constants folded and repeats shared."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .....core.arrays import Array
from ...nodes import Graph, Op, Options, Tensor
from ...ops import infer_shapes
from ...specialise import count_memory, fold, is_constant

#: Padding may not make a tensor larger than this. The CPU works on the valid rows alone, so it would be quicker.
MOST_ELEMENTS = 1 << 25


class CannotBound(Exception):
    """The op has to keep its dynamic shapes. The message completes "op 3 (UNIQUE) ..." in the report."""


class Builder:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        #: The position in the file that new ops get.
        self.position = -1
        #: For small integer tensors, an array with the `Size` that each element is.
        self.known: dict[Tensor, Array] = {}
        #: The tensors and counts that were made so far, by what they were made from.
        self.made: dict[Hashable, Any] = {}
        self._memory = 0

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.int32) -> Tensor:
        data = np.asarray(values, dtype)
        key = (data.dtype, data.shape, data.tobytes())
        if key not in self.made:
            self.made[key] = self.graph.add_constant("", data)
        return self.made[key]  # type: ignore[no-any-return]

    def op(
        self, kind: str, *operands: Tensor | ArrayLike, like: Tensor | DTypeLike | None = None, **options: Any
    ) -> Tensor:
        """An op with one output, of the type of `like` or else of the first operand. Plain values become int32."""
        inputs = [operand if isinstance(operand, Tensor) else self.constant(operand) for operand in operands]
        like = inputs[0] if like is None else like
        dtype, quantization = (like.dtype, like.quantization) if isinstance(like, Tensor) else (np.dtype(like), None)
        key = (kind, *inputs, dtype, quantization, *options.items())
        if key not in self.made:
            output = Tensor(-1, "", (), dtype, quantization)
            (self.made[key],) = self.copy_of(Op(kind, [], [output], Options(options)), inputs)
        return self.made[key]  # type: ignore[no-any-return]

    def copy_of(self, op: Op, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """The same op on other inputs, with new outputs."""
        new = op.rewired(list(inputs), [self.graph.add_tensor(tensor, data=None) for tensor in op.outputs])
        new.index = self.position
        infer_shapes(new)
        for tensor in new.outputs:
            if tensor.is_dynamic:
                raise CannotBound("has a setting that is computed")
            self.check_size(tensor.size, max((source.size for source in new.given_inputs), default=0))
        self._memory = count_memory(self.graph, self._memory, new.outputs)
        if is_constant(new):
            fold(new)
        else:
            self.graph.ops.append(new)
        return new.outputs

    def check_size(self, elements: int, elements_before: int = 0) -> None:
        if elements > max(MOST_ELEMENTS, elements_before):
            raise CannotBound(f"has no upper bound within {MOST_ELEMENTS:,} elements")

    def reshape(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        return tensor if tensor.shape == tuple(shape) else self.op("RESHAPE", tensor, shape)

    def cast(self, tensor: Tensor, dtype: DTypeLike) -> Tensor:
        return tensor if tensor.dtype == dtype else self.op("CAST", tensor, like=dtype)

    def positions(self, length: int, axis: int = 0, rank: int = 1) -> Tensor:
        """0, 1, 2 and so on along one axis, shaped to broadcast along the others."""
        self.check_size(length)
        key = ("positions", length, axis, rank)
        if key not in self.made:
            shape = [length if i == axis else 1 for i in range(rank)]
            self.made[key] = self.graph.add_constant("", np.arange(length, dtype=np.int32).reshape(shape))
        return self.made[key]  # type: ignore[no-any-return]
