"""Sequences of tensors, as PyTorch exports its lists. Their lengths and the positions in them have to be known."""

import numpy as np

from ....graph import Tensor
from ....graph.ops.rules import with_size
from ..builder import Builder
from ..registry import Node, TensorList, translates


def _position(b: Builder, position: Tensor | None, otherwise: int) -> int:
    return b.ints(position, "the position")[0] if position else otherwise


@translates("SequenceEmpty", "SequenceConstruct")
def _construct(b: Builder, node: Node, *tensors: Tensor) -> list[TensorList]:
    return [TensorList(tensors)]


@translates("SequenceAt")
def _at(b: Builder, node: Node, sequence: TensorList, position: Tensor) -> Tensor:
    return sequence[_position(b, position, 0)]


@translates("SequenceLength")
def _length(b: Builder, node: Node, sequence: TensorList) -> Tensor:
    return b.constant(len(sequence), np.int64)


@translates("SequenceInsert")
def _insert(
    b: Builder, node: Node, sequence: TensorList, x: Tensor, position: Tensor | None = None
) -> list[TensorList]:
    at = _position(b, position, len(sequence))
    return [TensorList((*sequence[:at], x, *sequence[at:]))]


@translates("SequenceErase")
def _erase(b: Builder, node: Node, sequence: TensorList, position: Tensor | None = None) -> list[TensorList]:
    return [TensorList(with_size(sequence, range(len(sequence))[_position(b, position, -1)]))]


@translates("ConcatFromSequence")
def _concat(b: Builder, node: Node, sequence: TensorList) -> Tensor:
    return b.stack(sequence, node["axis"]) if node["new_axis"] else b.concat(sequence, node["axis"])


@translates("SplitToSequence")
def _split(b: Builder, node: Node, x: Tensor, split: Tensor | None = None) -> list[TensorList]:
    axis, sizes = node["axis"], b.ints(split, "the sizes") or [1]
    if not (split or node["keepdims"]):
        return [TensorList(b.item(x, axis, i) for i in range(x.shape[axis]))]
    if not (split and split.shape):
        sizes = [min(sizes[0], left) for left in range(x.shape[axis], 0, -sizes[0])]
    return [TensorList(b.split(x, axis, sizes))]
