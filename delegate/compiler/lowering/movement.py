"""Ops that only move elements about, to places that are known in advance."""

import itertools
import math

from ....interpreter.graph.ops.padding import margins
from ....interpreter.graph.ops.reshaping import permutation
from ....interpreter.graph.ops.rules import ints
from ....interpreter.graph.ops.slicing import Span, strided_spans
from ..ir.constants import Constant
from ..ir.index import Index, flatten, unflatten
from ..ir.products import depth_to_space
from ..ir.value import Value
from ..ir.views import View, broadcast, narrow, pad, reshape, reverse, shifted, strided, transpose, view
from .registry import Call, axis_in, known, lowers


@lowers("RESHAPE", "SQUEEZE", "EXPAND_DIMS", moves_data=True)
def _reshape(call: Call, value: Value, *_: Value | None) -> Value:
    return value


@lowers("TRANSPOSE", moves_data=True)
def _transpose(call: Call, value: Value, _: Value) -> Value:
    return transpose(value, permutation(call.op) or [0])


@lowers("REVERSE_V2", moves_data=True)
def _reverse(call: Call, value: Value, axes: Value) -> Value:
    return reverse(value, [axis_in(value, axis) for axis in known(axes, "the list of axes").flat])


@lowers("BROADCAST_TO", moves_data=True)
def _broadcast_to(call: Call, value: Value, _: Value) -> Value:
    return broadcast(value, call.shape or (1,))


@lowers("FILL", moves_data=True)
def _fill(call: Call, _: Value, value: Value) -> Value:
    return broadcast(reshape(value, [1]), call.shape or (1,))


@lowers("TILE", moves_data=True)
def _tile(call: Call, value: Value, _: Value) -> Value:
    sizes = list(zip(value.shape, call.shape or (1,), strict=True))
    return view(
        value, call.shape, lambda at: [i % old if old < new else i for i, (old, new) in zip(at, sizes, strict=True)]
    )


@lowers("SLICE", moves_data=True)
def _slice(call: Call, value: Value, *_: Value) -> Value:
    return strided(value, [*map(Span, ints(call.op.given_inputs[1]), call.shape)] or [Span(0, 1)])


@lowers("STRIDED_SLICE", moves_data=True)
def _strided_slice(call: Call, value: Value, *_: Value) -> Value:
    return strided(value, strided_spans(call.op)[0] or [Span(0, 1)])


@lowers("SPLIT", moves_data=True)
def _split(call: Call, axis: Value, value: Value) -> list[Value]:
    return _split_v(call, value, None, axis)


@lowers("SPLIT_V", moves_data=True)
def _split_v(call: Call, value: Value, _: Value | None, axis: Value) -> list[Value]:
    along = axis_in(value, axis)
    ends = [0, *itertools.accumulate(tensor.shape[along] for tensor in call.op.outputs)]
    return [narrow(value, along, Span(start, end - start)) for start, end in itertools.pairwise(ends)]


@lowers("UNPACK", moves_data=True)
def _unpack(call: Call, value: Value) -> list[Value]:
    axis = axis_in(value, call.options["axis"])
    return [narrow(value, axis, range(i, i + 1)) for i in range(value.shape[axis])]


@lowers("CONCATENATION", moves_data=True)
def _concatenate(call: Call, *values: Value) -> Value:
    return call.concat([value for value in values if value.size], call.options["axis"])


@lowers("PACK", moves_data=True)
def _pack(call: Call, *values: Value) -> Value:
    axis = call.options["axis"] % len(call.shape)
    return call.concat([reshape(value, (*call.shape[:axis], 1, *call.shape[axis + 1 :])) for value in values], axis)


def _margins(call: Call, position: int, rank: int) -> list[tuple[int, int]]:
    return margins(call.op.given_inputs[position], rank) or [(0, 0)]


@lowers("PAD", "PADV2", moves_data=True)
def _pad(call: Call, value: Value, _: Value, fill: Value | None) -> Value:
    amounts = _margins(call, 1, len(call.shape))
    if fill is None or isinstance(fill, Constant):
        return pad(value, amounts, fill.data.item() if fill else 0)
    return View(call.shape, [(value, shifted([before for before, _ in amounts])), (reshape(fill, [1]), lambda at: [0])])


@lowers("MIRROR_PAD", moves_data=True)
def _mirror_pad(call: Call, value: Value, _: Value) -> Value:
    """REFLECT (mode 0) mirrors about the centre of the outermost element, and SYMMETRIC (mode 1) about its outer edge.

    The coordinates are doubled, so that both kinds of mirror lie at whole numbers.
    """
    mode, amounts = call.options["mode"], _margins(call, 1, len(call.shape))

    def mirrored(index: Index, size: int, margin: tuple[int, int]) -> Index:
        far = 2 * (size - 1 + mode)
        return (far - abs(far - abs((index - margin[0]) * 2 + mode))) // 2 if any(margin) else index

    return view(value, call.shape, lambda at: list(map(mirrored, at, value.shape, amounts)))


@lowers("DEPTH_TO_SPACE", moves_data=True)
def _depth_to_space(call: Call, value: Value) -> Value:
    return depth_to_space(value, call.options["block_size"], call.options["block_size"])


@lowers("SPACE_TO_DEPTH", moves_data=True)
def _space_to_depth(call: Call, value: Value) -> Value:
    block = call.options["block_size"]

    def where(at: list[Index]) -> list[Index]:
        row, column, channel = unflatten(at[3], (block, block, value.channels))
        return [at[0], at[1] * block + row, at[2] * block + column, channel]

    return view(value, call.shape, where)


@lowers("SPACE_TO_BATCH_ND", moves_data=True)
def _space_to_batch(call: Call, value: Value, block: Value, _: Value) -> Value:
    blocks = known(block, "the block").tolist()
    amounts = _margins(call, 2, len(blocks))

    def where(at: list[Index]) -> list[Index]:
        *phases, batch = unflatten(at[0], (*blocks, value.shape[0]))
        axes = zip(at[1:-1], blocks, phases, amounts, strict=True)
        return [batch, *(index * size + phase - before for index, size, phase, (before, _) in axes), at[-1]]

    return view(value, call.shape, where)


@lowers("BATCH_TO_SPACE_ND", moves_data=True)
def _batch_to_space(call: Call, value: Value, block: Value, _: Value) -> Value:
    blocks = known(block, "the block").tolist()
    crops = _margins(call, 2, len(blocks))

    def where(at: list[Index]) -> list[Index]:
        axes = [(index + before, size) for index, (before, _), size in zip(at[1:-1], crops, blocks, strict=True)]
        phase = flatten([index % size for index, size in axes], blocks)
        return [phase * (value.shape[0] // math.prod(blocks)) + at[0], *(index // size for index, size in axes), at[-1]]

    return view(value, call.shape, where)
