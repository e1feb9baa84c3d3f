"""Ops that only move elements about."""

from ..settings import Unsupported
from ..values.value import Constant, Value
from ..values.views import Pad, reshape, transpose, view
from .registry import Call, known, lowers


@lowers("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def _reshape(call: Call, value: Value, *_: Value | None) -> Value:
    return reshape(value, call.shape)


@lowers("TRANSPOSE")
def _transpose(call: Call, value: Value, order: Value) -> Value:
    return transpose(value, known(order, "permutation") or [0])


@lowers("CONCATENATION")
def _concatenate(call: Call, *values: Value) -> Value:
    return call.concat([value for value in values if value.size], call.options["axis"])


@lowers("PAD", "PADV2")
def _pad(call: Call, value: Value, amounts: Value, fill: Value | None = None) -> Value:
    if fill and not isinstance(fill, Constant):
        raise Unsupported("its padding value is not constant")
    return Pad(value, known(amounts, "padding") or [(0, 0)], fill.data.item() if fill else 0)


def depth_to_space(value: Value, rows: int, columns: int) -> Value:
    batch, height, width, depth = value.shape
    channels = depth // (rows * columns)
    return view(
        value,
        (batch, height * rows, width * columns, channels),
        lambda at: (
            at[0],
            at[1] // rows,
            at[2] // columns,
            (at[1] % rows * columns + at[2] % columns) * channels + at[3],
        ),
    )


@lowers("DEPTH_TO_SPACE")
def _depth_to_space(call: Call, value: Value) -> Value:
    return depth_to_space(value, call.options["block_size"], call.options["block_size"])
