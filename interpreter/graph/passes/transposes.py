"""Cancels the TRANSPOSE pairs that channels-first exports put around every convolution.

Each transpose is deferred, and sinks towards the outputs. An op that can work in any order of axes runs on the
untransposed tensors, and the transpose is then pending on its outputs. Two in a row are composed, mostly into the
identity. One that is still pending when another kind of op reads the tensor is emitted there.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..nodes import Graph, Op, Options, Shape, Tensor
from ..ops import infer_shapes
from ..ops.elementwise import ELEMENTWISE
from ..ops.reduction import reduced_axes
from ..ops.reshaping import permutation
from ..ops.rules import ints
from ..ops.slicing import strided_spans
from .building import int_constant


class _Pending(NamedTuple):
    """The tensor in question is `source.transpose(order)`."""

    source: Tensor
    order: Shape
    op_index: int  # of the TRANSPOSE that it goes back to

    @property
    def is_identity(self) -> bool:
        return self.order == tuple(range(len(self.order)))


def cancel_transposes(original: Graph) -> Graph:
    if not (cost := _cost(original)):
        return original
    graph = _Sinker(original.copy()).run()
    # A transpose may sink to a larger tensor, through a pad or a broadcast, or be emitted on several branches.
    return graph if _cost(graph) < cost else original


def _cost(graph: Graph) -> int:
    return sum(op.outputs[0].size for op in graph.ops if op.kind == "TRANSPOSE")


class _Sinker:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._pending: dict[Tensor, _Pending] = {}
        self._emitted: set[Tensor] = set()
        #: A convolution takes a PAD directly before it as its own padding, so no transpose is moved in between.
        self._convolved = {op.inputs[0] for op in graph.ops if op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D")}

    def run(self) -> Graph:
        ops, self._graph.ops = self._graph.ops, []
        for op in ops:
            if not (_is_plain(op) and (self._defer(op) if op.kind == "TRANSPOSE" else self._sink_through(op))):
                op.inputs = [tensor and self._value(tensor) for tensor in op.inputs]
                self._graph.ops.append(op)
        for tensor in self._graph.results:
            self._emit(tensor)
        return self._graph

    def _defer(self, op: Op) -> bool:
        x, y, order = op.given_inputs[0], op.outputs[0], permutation(op)
        if x.quantization != y.quantization:
            return False
        if pending := self._pending.get(x):
            x, order = pending.source, tuple(pending.order[axis] for axis in order)
        self._pending[y] = _Pending(x, order, op.index)
        return True

    def _sink_through(self, op: Op) -> bool:
        if op.kind not in _REWRITES or (op.kind == "PAD" and op.outputs[0] in self._convolved):
            return False
        data_inputs, rewrite = _REWRITES[op.kind]
        positions = range(len(op.inputs))[data_inputs]
        data = op.given_inputs[data_inputs]
        found = (self._pending[tensor] for tensor in data if tensor in self._pending and tensor.size > 1)
        pending = next((each for each in found if not each.is_identity), None)
        if not pending or not all(self._is_available(tensor, pending.order) for tensor in data):
            return False
        if any(tensor and tensor.data is None for i, tensor in enumerate(op.inputs) if i not in positions):
            return False

        moved = op.rewired(list(op.inputs), [])
        if (output_order := rewrite(self._graph, moved, pending.order)) is None:
            return False
        for position, tensor in zip(positions, data, strict=True):
            moved.inputs[position] = self._untransposed(tensor, pending.order, op.index)
        moved.outputs = [self._graph.add_tensor(tensor) for tensor in op.outputs]
        infer_shapes(moved)
        self._graph.ops.append(moved)
        for tensor, source in zip(op.outputs, moved.outputs, strict=True):
            self._pending[tensor] = _Pending(source, output_order, pending.op_index)
        return True

    def _is_available(self, tensor: Tensor, order: Shape) -> bool:
        """Whether the tensor is available untransposed, with no values moved in a run."""
        if len(tensor.shape) > len(order):
            return False
        has_same_order = tensor in self._pending and self._pending[tensor].order == order
        return has_same_order or tensor.data is not None or _moves_nothing(_widened(tensor, order), _inverse(order))

    def _untransposed(self, tensor: Tensor, order: Shape, index: int) -> Tensor:
        if (pending := self._pending.get(tensor)) and pending.order == order:
            return pending.source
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
        if (pending := self._pending.get(tensor)) and pending.is_identity:
            return pending.source
        self._emit(tensor)
        return tensor

    def _emit(self, tensor: Tensor) -> None:
        if not (pending := self._pending.get(tensor)) or tensor in self._emitted:
            return
        self._emitted.add(tensor)
        is_free = _moves_nothing(pending.source.shape, pending.order)
        kind, argument = ("RESHAPE", tensor.shape) if is_free else ("TRANSPOSE", pending.order)
        self._graph.ops.append(
            Op(kind, [pending.source, int_constant(self._graph, argument)], [tensor], index=pending.op_index)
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


# Each rewrite changes an op's settings to suit untransposed data, and gives the order then pending on its outputs.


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
        rows = np.array(ints(op.given_inputs[position]), object).reshape(op.given_inputs[position].shape)
        op.inputs[position] = int_constant(graph, rows[_inverse(order)])
    return order


def _gather(graph: Graph, op: Op, order: Shape) -> Shape | None:
    """A vector of indices keeps the rank."""
    is_plain = len(op.given_inputs[1].shape) == 1 and not op.options["batch_dims"]
    return _axis_option(graph, op, order) if is_plain else None


def _strided_slice(graph: Graph, op: Op, order: Shape) -> Shape | None:
    if op.options["shrink_axis_mask"] or op.options["new_axis_mask"]:
        return None
    ranges = [strided_spans(op)[0][axis] for axis in _inverse(order)]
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
    "GATHER": (_FIRST, _gather),
    "SPLIT": (slice(1, 2), _axis_input),
    "SPLIT_V": (_FIRST, _axis_input),
    "STRIDED_SLICE": (_FIRST, _strided_slice),
}
