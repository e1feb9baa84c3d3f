"""Turns the row-by-row writes of an unrolled loop into one concatenation.

The converter lowers a TensorList to one tensor, which each iteration copies in order to replace a row: with two
slices and a CONCATENATION, or with a DYNAMIC_UPDATE_SLICE. This pass does not emit those ops. It notes which rows of
which tensors each result consists of, and builds a result only when another kind of op reads it:

    a = CONCATENATION(h0, zeros[1:])
    b = CONCATENATION(a[:1], h1, a[2:])     becomes     c = CONCATENATION(h0, h1, h2)
    c = CONCATENATION(b[:2], h2)

A GATHER of one row, which is how a list is read, takes it from the tensor that was written there.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ..nodes import Graph, Op, Options, Tensor
from ..ops.indexing import gather_axes
from ..ops.rules import ints, with_size
from ..ops.slicing import strided_spans
from ..specialise import fold, is_constant, needed_ops
from .building import int_constant


class _Run(NamedTuple):
    """Consecutive rows of one tensor."""

    source: Tensor
    start: int
    stop: int


class _Rows(NamedTuple):
    """The concatenation of `runs` along `axis`."""

    axis: int
    runs: tuple[_Run, ...]
    #: The length of each run. As an array, it lets a list of thousands of rows be cut with no loop in Python.
    lengths: Array

    def cut(self, start: int, stop: int) -> "_Rows":
        if start >= stop:
            return _Rows(self.axis, (), self.lengths[:0])
        ends = self.lengths.cumsum()
        first, last = ends.searchsorted([start, stop - 1], side="right").tolist()
        runs, lengths = list(self.runs[first : last + 1]), self.lengths[first : last + 1].copy()
        head, tail = start - int(ends[first] - lengths[0]), int(ends[last]) - stop
        runs[0] = runs[0]._replace(start=runs[0].start + head)
        runs[-1] = runs[-1]._replace(stop=runs[-1].stop - tail)
        lengths[0] -= head
        lengths[-1] -= tail
        return _Rows(self.axis, tuple(runs), lengths)


def _joined(parts: Sequence[_Rows]) -> _Rows:
    runs = tuple(chain.from_iterable(part.runs for part in parts))
    return _Rows(parts[0].axis, runs, np.concatenate([part.lengths for part in parts]))


def join_rows(original: Graph) -> Graph:
    """Only the ops that came out of loops and branches are looked at."""
    return _Joiner(original.copy()).run() if original.inlined else original


class _Joiner:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        #: The tensors that are not built yet, each with the position of the op that would have made it.
        self._pending: dict[Tensor, tuple[_Rows, int]] = {}

    def run(self) -> Graph:
        graph = self._graph
        ops, graph.ops = graph.ops, []
        readers = Counter([tensor for op in ops for tensor in op.given_inputs] + graph.results)
        for op in ops:
            rows = self._rows_made_by(op) if op.index in graph.inlined and _only_moves(op) else None
            if rows is None:
                for tensor in op.given_inputs:
                    self._build(tensor)
                graph.ops.append(op)
            else:
                self._pending[op.outputs[0]] = rows, op.index
                if op.kind == "GATHER":  # it may drop the axis, so its result is no list
                    self._build(op.outputs[0])
            for tensor in op.given_inputs:
                readers[tensor] -= 1
                if not readers[tensor]:
                    self._pending.pop(tensor, None)  # or else memory would grow with the square of the trip count
        for tensor in graph.results:
            self._build(tensor)
        graph.ops = needed_ops(graph.ops, graph.results)
        return graph

    def _rows_made_by(self, op: Op) -> _Rows | None:
        (x, *others), y = op.given_inputs, op.outputs[0]
        if op.kind == "CONCATENATION":
            return _joined([self._rows_of(part, op.options["axis"] % len(y.shape)) for part in op.given_inputs])
        if op.kind in ("CAST", "RESHAPE"):
            return self._pending[x][0] if x in self._pending and x.shape == y.shape else None
        if others[-1].data is None:
            return None
        if op.kind == "GATHER":
            axis, batch = gather_axes(op)
            if batch or others[0].size != 1 or x not in self._pending:
                return None
            (row,) = ints(others[0])
            return self._rows_of(x, axis).cut(row, row + 1)

        part = others[0] if op.kind == "DYNAMIC_UPDATE_SLICE" else y
        if len(part.shape) != len(x.shape) or (starts := _starts(op)) is None:
            return None
        axes = [axis for axis, size in enumerate(part.shape) if size != x.shape[axis]]
        if len(axes) > 1:
            return None
        axis = axes[0] if axes else self._pending[x][0].axis if x in self._pending else 0
        rows, start, stop = self._rows_of(x, axis), starts[axis], starts[axis] + part.shape[axis]
        if part is y:
            return rows.cut(start, stop)
        return _joined([rows.cut(0, start), self._rows_of(part, axis), rows.cut(stop, x.shape[axis])])

    def _rows_of(self, tensor: Tensor, axis: int) -> _Rows:
        if tensor in self._pending and self._pending[tensor][0].axis == axis:
            return self._pending[tensor][0]
        self._build(tensor)
        length = tensor.shape[axis]
        return _Rows(axis, (_Run(tensor, 0, length),), np.array([length])).cut(0, length)

    def _build(self, tensor: Tensor) -> None:
        if tensor not in self._pending:
            return
        rows, index = self._pending.pop(tensor)
        if not tensor.size:
            tensor.data = np.zeros(tensor.shape, tensor.dtype)
            return
        parts: list[Tensor | None] = [self._sliced(run, rows.axis, index) for run in rows.runs]
        if len(parts) == 1:
            self._add(Op("RESHAPE", [parts[0], int_constant(self._graph, tensor.shape)], [tensor], index=index))
        else:
            self._add(Op("CONCATENATION", parts, [tensor], Options(axis=rows.axis), index=index))

    def _sliced(self, run: _Run, axis: int, index: int) -> Tensor:
        shape = with_size(run.source.shape, axis, run.stop - run.start)
        if shape == run.source.shape:
            return run.source
        starts = with_size((0,) * len(shape), axis, run.start)
        part = self._graph.add_tensor(run.source, shape=shape, data=None, is_variable=False)
        bounds = int_constant(self._graph, starts), int_constant(self._graph, shape)
        self._add(Op("SLICE", [run.source, *bounds], [part], index=index))
        return part

    def _add(self, op: Op) -> None:
        if is_constant(op):
            fold(op)
        else:
            self._graph.ops.append(op)


#: For each op that this pass follows, which of its inputs hold the rows.
_DATA_INPUTS = {
    **dict.fromkeys(("SLICE", "STRIDED_SLICE", "GATHER", "CAST", "RESHAPE"), slice(1)),
    "DYNAMIC_UPDATE_SLICE": slice(2),
    "CONCATENATION": slice(None),
}


def _only_moves(op: Op) -> bool:
    if op.kind not in _DATA_INPUTS or op.activation != "NONE":
        return False
    y = op.outputs[0]
    if any(t.is_dynamic for t in (*op.given_inputs, y)) or (y.quantization and y.quantization.per_channel):
        return False
    data = op.given_inputs[_DATA_INPUTS[op.kind]]
    return all(x.shape and (x.dtype, x.quantization) == (y.dtype, y.quantization) for x in data)


def _starts(op: Op) -> Sequence[int] | None:
    """The first corner of the box that the op reads or writes. None if it skips rows or changes the axes."""
    x, *others = op.given_inputs
    if op.kind == "SLICE":
        return ints(others[0])
    if op.kind == "DYNAMIC_UPDATE_SLICE":
        room = np.subtract(x.shape, others[0].shape).tolist()
        return [min(max(start, 0), most) for start, most in zip(ints(others[1]), room, strict=True)]
    ranges, shape = strided_spans(op)
    is_box = all(taken.step == 1 for taken in ranges) and shape == tuple(taken.length for taken in ranges)
    return [taken.start for taken in ranges] if is_box else None
