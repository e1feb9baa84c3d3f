"""Cancels the TRANSPOSE pairs that channels-first exports put around every convolution.

A transpose is put off instead of run. An op that can work in any order of axes runs on the untransposed tensors,
and passes the debt on to its outputs. Two debts in a row add up, mostly to nothing, and what is still owed when
another kind of op needs the tensor is paid then.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..graph import Graph, Op, Options, Shape, Tensor
from ..ops import infer_shapes
from ..ops.elementwise import ELEMENTWISE
from ..ops.reduction import reduced_axes
from ..ops.reshaping import permutation
from ..ops.rules import ints
from ..ops.slicing import strided_ranges
from .building import int_constant


class _Debt(NamedTuple):
    """The tensor in question is `source.transpose(order)`."""

    source: Tensor
    order: Shape
    op_index: int  # of the TRANSPOSE that it goes back to

    @property
    def is_nothing(self) -> bool:
        return self.order == tuple(range(len(self.order)))


def cancel_transposes(original: Graph) -> Graph:
    if not (cost := _cost(original)):
        return original
    graph = _Sinker(original.copy()).run()
    # A debt can grow, through a pad or a broadcast, or fall due on several branches.
    return graph if _cost(graph) < cost else original


def _cost(graph: Graph) -> int:
    return sum(op.outputs[0].size for op in graph.ops if op.kind == "TRANSPOSE")


class _Sinker:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._debts: dict[Tensor, _Debt] = {}
        self._paid: set[Tensor] = set()

    def run(self) -> Graph:
        ops, self._graph.ops = self._graph.ops, []
        for op in ops:
            if not (_is_plain(op) and (self._put_off(op) if op.kind == "TRANSPOSE" else self._pass_on(op))):
                op.inputs = [tensor and self._value(tensor) for tensor in op.inputs]
                self._graph.ops.append(op)
        for tensor in self._graph.results:
            self._pay(tensor)
        return self._graph

    def _put_off(self, op: Op) -> bool:
        x, y, order = op.given_inputs[0], op.outputs[0], permutation(op)
        if x.quantization != y.quantization:
            return False
        if debt := self._debts.get(x):
            x, order = debt.source, tuple(debt.order[axis] for axis in order)
        self._debts[y] = _Debt(x, order, op.index)
        return True

    def _pass_on(self, op: Op) -> bool:
        if op.kind not in _REWRITES:
            return False
        data_inputs, rewrite = _REWRITES[op.kind]
        positions = range(len(op.inputs))[data_inputs]
        data = op.given_inputs[data_inputs]
        debts = (self._debts[tensor] for tensor in data if tensor in self._debts and tensor.size > 1)
        debt = next((debt for debt in debts if not debt.is_nothing), None)
        if not debt or not all(self._is_at_hand(tensor, debt.order) for tensor in data):
            return False
        if any(tensor and tensor.data is None for i, tensor in enumerate(op.inputs) if i not in positions):
            return False

        moved = op.rewired(list(op.inputs), [])
        if (output_order := rewrite(self._graph, moved, debt.order)) is None:
            return False
        for position, tensor in zip(positions, data, strict=True):
            moved.inputs[position] = self._untransposed(tensor, debt.order, op.index)
        moved.outputs = [self._graph.add_tensor(tensor) for tensor in op.outputs]
        infer_shapes(moved)
        self._graph.ops.append(moved)
        for tensor, source in zip(op.outputs, moved.outputs, strict=True):
            self._debts[tensor] = _Debt(source, output_order, debt.op_index)
        return True

    def _is_at_hand(self, tensor: Tensor, order: Shape) -> bool:
        """Whether the tensor can be had untransposed with no values moved in a run."""
        if len(tensor.shape) > len(order):
            return False
        owes_the_same = tensor in self._debts and self._debts[tensor].order == order
        return owes_the_same or tensor.data is not None or _moves_nothing(_widened(tensor, order), _inverse(order))

    def _untransposed(self, tensor: Tensor, order: Shape, index: int) -> Tensor:
        if (debt := self._debts.get(tensor)) and debt.order == order:
            return debt.source
        wide = _widened(tensor, order)
        shape = tuple(wide[axis] for axis in _inverse(order))
        if tensor.data is not None:
            data = tensor.data.reshape(wide).transpose(_inverse(order)).copy()
            return self._graph.add_tensor(tensor, shape=shape, data=data)
        reshaped = self._graph.add_tensor(tensor, shape=shape)
        inputs: list[Tensor | None] = [self._value(tensor), int_constant(self._graph, shape)]
        self._graph.ops.append(Op("RESHAPE", inputs, [reshaped], index=index))
        return reshaped

    def _value(self, tensor: Tensor) -> Tensor:
        if (debt := self._debts.get(tensor)) and debt.is_nothing:
            return debt.source
        self._pay(tensor)
        return tensor

    def _pay(self, tensor: Tensor) -> None:
        if not (debt := self._debts.get(tensor)) or tensor in self._paid:
            return
        self._paid.add(tensor)
        is_free = _moves_nothing(debt.source.shape, debt.order)
        kind, argument = ("RESHAPE", tensor.shape) if is_free else ("TRANSPOSE", debt.order)
        self._graph.ops.append(
            Op(kind, [debt.source, int_constant(self._graph, argument)], [tensor], index=debt.op_index)
        )


def _is_plain(op: Op) -> bool:
    return not any(
        tensor.is_dynamic or not tensor.size or (tensor.quantization and tensor.quantization.per_channel)
        for tensor in (*op.given_inputs, *op.outputs)
    )


def _inverse(order: Shape) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _widened(tensor: Tensor, order: Shape) -> Shape:
    return (1,) * (len(order) - len(tensor.shape)) + tensor.shape


def _moves_nothing(shape: Shape, order: Sequence[int]) -> bool:
    long_axes = [axis for axis in order if shape[axis] != 1]
    return long_axes == sorted(long_axes)


# Each rewrite changes an op's settings to suit untransposed data, and gives the order that its outputs then owe.


def _unchanged(graph: Graph, op: Op, order: Shape) -> Shape | None:
    return order


def _axis_option(graph: Graph, op: Op, order: Shape) -> Shape | None:
    op.options = Options(op.options, axis=order[op.options["axis"]])
    return order


def _axis_input(graph: Graph, op: Op, order: Shape) -> Shape | None:
    position = 0 if op.kind == "SPLIT" else 2
    op.inputs[position] = int_constant(graph, order[ints(op.given_inputs[position])[0]])
    return order


def _rows_by_axis(graph: Graph, op: Op, order: Shape) -> Shape | None:
    for position in (1, 2) if op.kind == "SLICE" else (1,):
        op.inputs[position] = int_constant(graph, np.asarray(op.given_inputs[position].data)[_inverse(order)])
    return order


def _strided_slice(graph: Graph, op: Op, order: Shape) -> Shape | None:
    if op.options["shrink_axis_mask"] or op.options["new_axis_mask"]:
        return None
    ranges = [strided_ranges(op)[0][axis] for axis in _inverse(order)]
    to_the_start = sum((taken.stop < 0) << axis for axis, taken in enumerate(ranges))
    op.inputs[1:] = [int_constant(graph, row) for row in zip(*((r.start, r.stop, r.step) for r in ranges), strict=True)]
    op.options = Options(
        begin_mask=0, end_mask=to_the_start, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0, offset=False
    )
    return order


def _reduction(graph: Graph, op: Op, order: Shape) -> Shape | None:
    axes = [order[axis] for axis in reduced_axes(op)]
    op.inputs[1] = int_constant(graph, sorted(axes))
    kept = [axis for axis in order if op.options["keep_dims"] or axis not in axes]
    return tuple(sorted(kept).index(axis) for axis in kept)


_ALL, _FIRST = slice(None), slice(1)
#: For each op: which of its inputs are data, and its rewrite.
_REWRITES: dict[str, tuple[slice, Callable[[Graph, Op, Shape], Shape | None]]] = {
    **dict.fromkeys(ELEMENTWISE, (_ALL, _unchanged)),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD", "SLICE"), (_FIRST, _rows_by_axis)),
    **dict.fromkeys(
        ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"), (_FIRST, _reduction)
    ),
    "CONCATENATION": (_ALL, _axis_option),
    "SPLIT": (slice(1, 2), _axis_input),
    "SPLIT_V": (_FIRST, _axis_input),
    "STRIDED_SLICE": (_FIRST, _strided_slice),
}
