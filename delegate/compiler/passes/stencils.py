"""Gathers array code over shifted slices of a picture into one value, which keeps no tap in memory.

    total = sum(exp(-sum((padded[y : y + h, x : x + w] - centre) ** 2, axis=-1)) for y in range(9) for x in range(9))

The 81 slices are taps. What follows from them pixel by pixel becomes a `Term`: maps, reductions over a few channels or
over stacked taps, picks of channels, and reshapes that only add or drop axes of size 1. Each term that anything else
reads becomes a `TapStencil` of the terms behind it.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ....core.sizes import Symbol, has_symbols, nominal
from ..ir.constants import Constant
from ..ir.expressions import Operand, X, operation
from ..ir.maps import Map
from ..ir.module import Module, attribute_to, in_order, replace_inputs
from ..ir.reductions import COMBINERS, Reduce
from ..ir.stencils import Formula, Read, TapStencil, Term
from ..ir.value import Parameter, TextureInput, Value
from ..ir.views import Concat, Reshape, Slice, View, reshape, unreshaped
from ..options import CompileOptions

#: Fewer taps fuse as any views do.
_LEAST_TAPS = 4
#: Slices that lie further apart, or that are smaller, are parts of a tensor and no neighbourhood.
_FARTHEST, _LEAST_SIDE = 64, 8
#: Keeps the driver's compiler within seconds.
_MOST_TERMS = 8192
_LANES = "xyzw"


class _Pixels(NamedTuple):
    """A value as a term at each pixel of a picture."""

    term: Term
    #: Batch, height and width.
    extent: tuple[int, ...]
    taps: int


def fuse_stencils(module: Module, options: CompileOptions) -> None:
    values = [value for value in module.values() if module.may_optimise(value)]
    if not (taps := _taps_among(values)):
        return
    finder = _Finder(taps)
    for value in values:
        finder.visit(value)
    stencils: dict[Value, Value] = {}
    pending, seen = [*module.outputs.values(), *module.pinned], set[Value]()
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            if stencil := _stencil_for(finder.found.get(value), options):
                stencils[value] = reshape(stencil, value.shape)
            pending += (stencil or value).inputs
    for value, stencil in stencils.items():
        for made in attribute_to(value.op, [stencil]):
            made.keeps_float32 = value.keeps_float32
    for value in in_order(stencils.values()):
        replace_inputs(value, stencils)
    module.replace(stencils)


def _stencil_for(pixels: _Pixels | None, options: CompileOptions) -> Value | None:
    if not pixels or pixels.taps < _LEAST_TAPS or len(terms := _in_order(pixels.term)) > _MOST_TERMS:
        return None
    reads = {unreshaped(read.value) for read in terms if isinstance(read, Read)}
    if sum(map(_needs_block, reads)) + 2 > options.limits.max_storage_blocks:  # the result and the constants take two
        return None
    return TapStencil((*pixels.extent, pixels.term.channels), terms, options.family.has_fast_shared_memory)


def _needs_block(value: Value) -> bool:
    while len(value.inputs) == 1 and isinstance(value, View):
        value = value.source
    return not isinstance(value, Constant | Parameter | TextureInput)


def _has_few_channels(value: Value) -> bool:
    return not isinstance(value.channels, Symbol) and value.channels <= 4


def _picture_shape(value: Value) -> tuple[int, ...]:
    """As [batch, height, width, channels]. A last axis of more than four is the width."""
    shape = value.shape if _has_few_channels(value) else (*value.shape, 1)
    return math.prod(shape[:-3]), *(1, 1, *shape)[-3:]


def _taps_among(values: Sequence[Value]) -> dict[Value, _Pixels]:
    alike: dict[tuple[Value, tuple[int, ...]], dict[Slice, tuple[int, int]]] = defaultdict(dict)
    for value in (value for value in values if isinstance(value, Slice) and len(value.shape) > 1):
        source, spans = value.source, value.spans[: len(value.spans) - _has_few_channels(value.source)]
        if len(spans) < 2 or any(span.step != 1 for span in value.spans):
            continue
        *others, rows, columns = spans
        is_whole = all(span.length == size for span, size in zip(others, source.shape, strict=False))
        is_near = not has_symbols(offset := (rows.start, columns.start)) and max(offset) <= _FARTHEST
        if is_whole and is_near and min(nominal(rows.length), nominal(columns.length)) >= _LEAST_SIDE:
            alike[source, (_picture_shape(source)[0], rows.length, columns.length)][value] = offset
    taps: dict[Value, _Pixels] = {}
    for (source, extent), offsets in alike.items():
        if len(set(offsets.values())) < _LEAST_TAPS:
            continue
        picture = reshape(source, _picture_shape(source))
        reads = {offset: Read(source.type, picture.channels, picture, offset) for offset in offsets.values()}
        for value, offset in offsets.items():
            lanes = value.spans[-1].range if _has_few_channels(source) else range(1)
            taps[value] = _Pixels(_picked([(reads[offset], lane) for lane in lanes]), extent, 1)
    return taps


def _picked(lanes: Sequence[tuple[Term, int]]) -> Term:
    """A term of these lanes of other terms."""
    first = lanes[0][0]
    if [*lanes] == [(first, lane) for lane in range(first.channels)]:
        return first
    operands = [(term, f".{_LANES[lane]}") for term, lane in lanes]
    listed = (Operand(min(lane, len(lanes) - 1)) for lane in range(4))
    return Formula(first.type, len(lanes), operation(first.type.vector, *listed), operands)


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size > 1]


class _Finder:
    def __init__(self, taps: dict[Value, _Pixels]) -> None:
        self.found = dict(taps)
        #: For a stack of such values, as in `stack(taps)`, the axis and the items.
        self._stacks: dict[Value, tuple[int, list[_Pixels]]] = {}
        self._slices: dict[object, Slice] = {}
        self._reads: dict[tuple[Value, tuple[int, ...]], Term] = {}

    def visit(self, value: Value) -> None:
        known = [self.found[source] for source in value.inputs if source in self.found]
        if value in self.found or not (known or any(source in self._stacks for source in value.inputs)):
            return
        if self._visit_stack(value) or not known:
            return
        extent = known[0].extent
        term = self._term_of(value, known) if all(each.extent == extent for each in known) else None
        if term and term.channels <= 4 and _squeezed(value.shape) == _squeezed((*extent, term.channels)):
            self.found[value] = _Pixels(term, extent, min(sum(each.taps for each in known), _LEAST_TAPS))

    def _term_of(self, value: Value, known: list[_Pixels]) -> Term | None:
        (first, extent, _), last = known[0], len(value.shape) - 1
        if isinstance(value, Reshape):
            return first
        if type(value) is Map:
            return self._map(value, extent)
        lanes = [(each.term, lane) for each in known for lane in range(each.term.channels)]
        if len(known) < len(value.inputs) or sum(source.channels for source in value.inputs) != len(lanes):
            return None
        if isinstance(value, Concat) and value.axis == last and len(lanes) <= 4:
            return _picked(lanes)
        if isinstance(value, Slice) and value.shape[:-1] == value.source.shape[:-1]:
            is_in_place = all(span.step == 1 for span in value.spans[:-1])
            return _picked([lanes[lane] for lane in value.spans[-1].range]) if is_in_place else None
        if isinstance(value, Reduce) and value.axes == [last]:
            return _combined(value, [(term, f".{_LANES[lane] * 4}") for term, lane in lanes], 1)
        return None

    def _map(self, value: Map, extent: tuple[int, ...]) -> Term | None:
        rank = len(_squeezed(extent))
        axes = [axis for axis, size in enumerate(value.shape) if size > 1]
        channels = value.channels if len(axes) > rank else 1
        if _squeezed(value.shape) != _squeezed((*extent, channels)) or isinstance(channels, Symbol) or channels > 4:
            return None
        operands = []
        for source in value.inputs:
            if source in self.found:
                term = self.found[source].term
            else:
                sizes = iter(source.shape[axis] for axis in axes)
                term = self._read(source, tuple(next(sizes) if size > 1 else 1 for size in (*extent, channels)))
            operands.append((term, ".xxxx" * (term.channels < channels)))
        return Formula(value.type, channels, value.formula, operands)

    def _read(self, value: Value, shape: tuple[int, ...]) -> Term:
        """A weight that is one number is computed in the stencil, so that dozens of them need no storage blocks."""
        source = unreshaped(value)
        if isinstance(source, Slice):  # a loop over taps often takes the same slice anew for each
            source = self._slices.setdefault((source.source, *source.spans), source)
        if (source, shape) not in self._reads:
            term: Term = Read(value.type, shape[-1], reshape(source, shape))
            if source.size == 1 and isinstance(source, Slice):
                term = Read(value.type, 1, source.source, element=tuple(span.start for span in source.spans))
            elif source.size == 1 and type(source) is Map and len(self._reads) < _MOST_TERMS:
                term = Formula(value.type, 1, source.formula, [(self._read(each, shape), "") for each in source.inputs])
            self._reads[source, shape] = term
        return self._reads[source, shape]

    def _visit_stack(self, value: Value) -> bool:
        """Whether the value is a stack, a map of one, or a reduction over one."""
        if isinstance(value, Concat) and value.axis < len(value.shape) - 1:
            items: list[_Pixels] = []
            for part in value.inputs:
                is_item = part in self.found and part.shape[value.axis] == 1
                axis, more = (value.axis, [self.found[part]]) if is_item else self._stacks.get(part, (-1, []))
                if axis != value.axis or more[0].extent != (items or more)[0].extent:
                    return False
                items += more
            self._stacks[value] = value.axis, items
            return True
        stacks = [self._stacks[source] for source in value.inputs if source in self._stacks]
        if not stacks or any(each[0] != stacks[0][0] for each in stacks):
            return False
        (axis, items), (term, extent, _) = stacks[0], stacks[0][1][0]
        if isinstance(value, Reduce) and value.axes == [axis]:
            combined = _combined(value, [(each.term, "") for each in items], term.channels)
            self.found[value] = _Pixels(combined, extent, len(items))
        elif type(value) is Map and all(
            v.size == 1 or (v in self._stacks and v.shape == value.shape) for v in value.inputs
        ):
            columns = (
                [each.term for each in self._stacks[v][1]] if v.size > 1 else [self._read(v, (1, 1, 1, 1))] * len(items)
                for v in value.inputs
            )
            rows = ([(each, ".xxxx" * (each.channels == 1)) for each in row] for row in zip(*columns, strict=True))
            terms = (Formula(value.type, term.channels, value.formula, row) for row in rows)
            self._stacks[value] = axis, [_Pixels(each, extent, 1) for each in terms]
        return True


def _combined(reduction: Reduce, operands: Sequence[tuple[Term, str]], channels: int) -> Term:
    formula = COMBINERS[reduction.kind].formula
    first = Formula(reduction.type, channels, X, operands[:1])
    return functools.reduce(
        lambda so_far, operand: Formula(reduction.type, channels, formula, [(so_far, ""), operand]), operands[1:], first
    )


def _in_order(result: Term) -> list[Term]:
    """The terms behind it. Each comes as soon as its operands have, so that a tap's registers are freed at once."""

    def operands_of(term: Term) -> list[Term]:
        return [operand for operand, _ in term.operands] if isinstance(term, Formula) else []

    users: dict[Term, list[Term]] = {result: []}
    for term in (listed := [result]):
        for operand in operands_of(term):
            listed += [operand] * (operand not in users)
            users.setdefault(operand, []).append(term)
    ordered, pending = dict[Term, None](), [result]
    while pending:
        if missing := next((each for each in operands_of(pending[-1]) if each not in ordered), None):
            pending.append(missing)
        elif (term := pending.pop()) not in ordered:
            ordered[term] = None
            pending += (user for user in users[term] if all(each in ordered for each in operands_of(user)))
    return [*ordered]
