"""Cancels transposes that reshapes and other values keep apart.

A channels-first export flattens a convolution's result as [channels, pixels], normalises it there, and transposes it
for the next layer. Here a chain of reshapes and transposes is summed up as one arrangement of its source. A map, a
slice, a concatenation or a reduction of transposed values is computed on their sources instead. The transpose follows
it, until it meets its inverse. interpreter/graph/passes/transposes.py does the same for whole ops, but stops at a
reshape.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ....interpreter.graph.ops.slicing import Span
from ..ir.constants import Constant
from ..ir.maps import Map
from ..ir.module import Module
from ..ir.products import MatMul
from ..ir.reductions import Reduce, Softmax, reduce
from ..ir.value import Input, Value
from ..ir.views import Concat, Reshape, Slice, Transpose, View, reshape, strided, transpose, unreshaped
from ..options import CompileOptions


class _Factor(NamedTuple):
    """An axis, or a part of one. The stride counts the source's elements."""

    size: int
    stride: int


class _Arrangement(NamedTuple):
    """The elements of `source`, in the order in which nested loops over `factors` visit them."""

    source: Value
    factors: tuple[_Factor, ...]
    transposes: int = 0

    @property
    def moves_channels(self) -> bool:
        return len(self.factors) > 1 and self.factors[-1].stride > 1


def cancel_transposes(module: Module, options: CompileOptions) -> None:
    module.rewrite(_simplified)


def _simplified(value: Value) -> Value | None:
    if isinstance(value, Transpose):
        return shortest(value)
    if type(value) is Map:
        return _map_before_transpose(value)
    if isinstance(value, Concat):
        return _concat_before_transpose(value)
    if isinstance(value, Slice):
        return _slice_before_transpose(value)
    if isinstance(value, MatMul):
        return _product_before_transpose(value)
    return _reduce_before_transpose(value) if isinstance(value, Reduce) else None


def shortest(value: Value) -> Value:
    """The same value by one transpose at most, as far as the sizes of the axes allow."""
    found = _arrangement(value)
    if found.transposes < 2:
        return value
    order = _source_order(found.factors)
    return _transposed_back(reshape(found.source, [found.factors[i].size for i in order]), order, value.shape)


def _arrangement(value: Value) -> _Arrangement:
    if isinstance(value, Reshape):
        return _arrangement(value.source)
    if isinstance(value, Transpose):
        inner = _arrangement(value.source)
        if (axes := _by_axis(inner.factors, value.source.shape)) is not None:
            factors = _merged([factor for axis in value.order for factor in axes[axis]])
            return _Arrangement(inner.source, factors, inner.transposes + 1)
    return _Arrangement(value, _merged([_Factor(value.size, 1)]))


def _by_axis(factors: Sequence[_Factor], shape: Sequence[int]) -> list[list[_Factor]] | None:
    """Cuts the factors at the ends of the axes. None if an end lies where a factor does not divide."""
    pending, axes = list(factors[::-1]), list[list[_Factor]]()
    for left in shape:
        axes.append([])
        while left > 1:
            size, stride = pending.pop()
            if max(size, left) % (taken := min(size, left)):
                return None
            axes[-1].append(_Factor(taken, stride * (size // taken)))
            pending += [_Factor(size // taken, stride)] * (size > taken)
            left //= taken
    return axes


def _merged(factors: Sequence[_Factor]) -> tuple[_Factor, ...]:
    merged: list[_Factor] = []
    for size, stride in factors:
        if merged and merged[-1].stride == size * stride:
            size *= merged.pop().size
        merged += [_Factor(size, stride)] * (size > 1)
    return tuple(merged)


def _source_order(factors: Sequence[_Factor]) -> list[int]:
    return sorted(range(len(factors)), key=lambda i: -factors[i].stride)


def _transposed_back(value: Value, order: Sequence[int], shape: Sequence[int]) -> Value:
    """`value` has an axis for each factor, in the order of the source."""
    return reshape(transpose(value, sorted(range(len(order)), key=order.__getitem__)), shape)


def _worth_moving(value: Value) -> list[list[_Factor]] | None:
    """The factors of each axis, if the value is a transpose that splits the slices of a computed source."""
    found = _arrangement(value)
    is_computed = isinstance(found.source, Concat | Slice) or not isinstance(found.source, Input | View)
    is_worth_it = found.moves_channels and is_computed
    return _by_axis(found.factors, value.shape) if is_worth_it else None


def _untransposed(value: Value, sizes: Sequence[Sequence[int]], order: Sequence[int]) -> Value | None:
    """With each axis cut into these sizes, and those put in `order`. None unless that then moves no data."""
    moved = shortest(transpose(reshape(value, [size for axis in sizes for size in axis]), order))
    return moved if isinstance(moved, Constant) or len(_arrangement(moved).factors) <= 1 else None


def _concat_before_transpose(value: Concat) -> Value | None:
    axes = _worth_moving(value.source)
    if not axes or len(axes[value.axis]) != 1:
        return None
    order, pieces = _source_order([factor for axis in axes for factor in axis]), []
    for piece in value.inputs:
        sizes = [[factor.size for factor in axis] for axis in axes]
        sizes[value.axis] = [piece.shape[value.axis]]
        if not (moved := _untransposed(piece, sizes, order)):
            return None
        pieces.append(moved)
    return _transposed_back(Concat(pieces, order.index(sum(map(len, axes[: value.axis])))), order, value.shape)


def _slice_before_transpose(value: Slice) -> Value | None:
    """Only if it then keeps the channels in fours, so that it can be read in place."""
    if not (axes := _worth_moving(value.source)):
        return None
    factors, spans = [factor for axis in axes for factor in axis], []
    for axis, span, size in zip(axes, value.spans, value.source.shape, strict=True):
        if len(axis) != 1 and span.range != range(size):
            return None
        spans += [span] if len(axis) == 1 else [Span(0, factor.size) for factor in axis]
    order = _source_order(factors)
    if spans[order[-1]].start % 4 or spans[order[-1]].length % 4 or spans[order[-1]].step != 1:
        return None
    source = reshape(_arrangement(value.source).source, [factors[i].size for i in order])
    return _transposed_back(strided(source, [spans[i] for i in order]), order, value.shape)


def _product_before_transpose(value: MatMul) -> Value | None:
    """Attention with its channels first ends in V Pᵀ, which is the transpose of the usual P Vᵀ."""
    sets, keys = value.sets, value.source.channels
    weights = reshape(value.weights, (sets, keys, -1))
    if not isinstance(_arrangement(weights).source, Softmax):
        return None
    weights = shortest(transpose(weights, (0, 2, 1)))
    if not isinstance(unreshaped(weights), Softmax) or isinstance(unreshaped(value.weights), Softmax):
        return None
    product = MatMul(weights, shortest(transpose(reshape(value.source, (sets, -1, keys)), (0, 2, 1))))
    product.is_exact = value.is_exact
    return reshape(transpose(reshape(product, (sets, value.channels, -1)), (0, 2, 1)), value.shape)


def _map_before_transpose(value: Map) -> Value | None:
    """Only if every operand is a constant, or is transposed in the same way."""
    full = (operand for operand in value.inputs if operand.size == value.size)
    lead, axes = next(((v, axes) for v in full if (axes := _worth_moving(v))), (value, None))
    if not axes:
        return None
    order = _source_order([factor for axis in axes for factor in axis])
    operands = []
    for operand in value.inputs:
        sizes = [
            [factor.size if size > 1 else 1 for factor in axis] for size, axis in zip(operand.shape, axes, strict=True)
        ]
        if not (moved := _untransposed(operand, sizes, order)):
            return None
        operands.append(moved)
    shape = operands[value.inputs.index(lead)].shape
    if all(operand.size in (1, value.size) for operand in operands):  # then it can stay in the source's epilogue
        own_shape = _arrangement(lead).source.shape
        operands = [reshape(operand, own_shape if operand.size > 1 else [1]) for operand in operands]
    return _transposed_back(reshape(Map(value.formula, *operands), shape), order, value.shape)


def _reduce_before_transpose(value: Reduce) -> Value | None:
    if not (axes := _worth_moving(value.source)):
        return None
    factors = [factor for axis in axes for factor in axis]
    is_reduced = [number in value.axes for number, axis in enumerate(axes) for _ in axis]
    order = _source_order(factors)
    source = reshape(_arrangement(value.source).source, [factors[i].size for i in order])
    reduced = reduce(value.kind, source, [axis for axis, i in enumerate(order) if is_reduced[i]])
    return _transposed_back(reduced, order, value.shape)
