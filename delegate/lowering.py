"""An op to values. What all ops share is here: types, fused activations and quantisation. ops/ has the rest."""

from collections.abc import Mapping

import numpy as np

from ..interpreter.graph import Op, Tensor, printable
from .ops import LOWERINGS
from .ops.elementwise import activate
from .ops.registry import Call
from .settings import Settings, Unsupported
from .values.maps import Map
from .values.value import Constant, Input, Value
from .values.views import View, reshape

_TYPES = frozenset(map(np.dtype, ("float32", "float16", "int8", "uint8", "int16", "uint16", "int32", "int64", "bool")))
_INT32 = np.iinfo(np.int32)
#: Every index into a tensor, with its channels padded to four, has to fit an int.
_MOST_ELEMENTS = 1 << 31


def input_for(tensor: Tensor) -> Input:
    return Input(tensor.shape, _is_int(tensor))


def value_of(tensor: Tensor, values: Mapping[Tensor, Value]) -> Value:
    if tensor.data is None:
        return values[tensor]
    data = tensor.real_data()
    assert data is not None
    if data.dtype == np.int64 and data.size and not (_INT32.min <= data.min() and data.max() <= _INT32.max):
        raise Unsupported("it has an int64 constant that does not fit 32 bits")
    return Constant(data.astype(np.int32 if _is_int(tensor) else np.float32, copy=False))


def lower(op: Op, values: Mapping[Tensor, Value], settings: Settings) -> list[Value]:
    if op.kind not in LOWERINGS:
        raise Unsupported(f"{printable(op.kind)} has no GPU kernel")
    for tensor in (*op.given_inputs, *op.outputs):
        _check(tensor, settings)
    inputs = [tensor and value_of(tensor, values) for tensor in op.inputs]
    lowered = LOWERINGS[op.kind](Call(op, settings), *inputs)
    results = lowered if isinstance(lowered, list) else [lowered]
    results = [_fit(value, tensor, op) for value, tensor in zip(results, op.outputs, strict=True)]
    _mark(results, op, set(inputs))
    return results


def _is_int(tensor: Tensor) -> bool:
    return tensor.dtype.kind != "f" and tensor.quantization is None


def _check(tensor: Tensor, settings: Settings) -> None:
    if tensor.is_dynamic:
        raise Unsupported("a shape depends on data")
    if tensor.dtype not in _TYPES:
        raise Unsupported(f"it has a tensor of type {tensor.dtype}")
    if tensor.data is None and not tensor.size:
        raise Unsupported("it has an empty tensor")
    padded = tensor.size and Input(tensor.shape).pixels * Input(tensor.shape).slices * 4
    if padded >= _MOST_ELEMENTS:
        raise Unsupported(f"a tensor of shape {list(tensor.shape)} has too many elements")
    if tensor.data is not None and 4 * tensor.size > settings.limits.max_block_bytes // 2:
        raise Unsupported(f"a constant of {4 * tensor.size:,} bytes is too large for this device's storage blocks")


def _fit(value: Value, tensor: Tensor, op: Op) -> Value:
    """Applies the fused activation, and rounds to what the tensor's type can hold."""
    if tensor is op.outputs[0]:
        value = activate(value, op.activation if op.kind not in _OWN_ACTIVATION else "NONE")
    only_moves = isinstance(value, View | Input) and all(
        (given.quantization, given.dtype) == (tensor.quantization, tensor.dtype)
        for given in op.given_inputs
        if given.quantization or given is op.inputs[0]
    )
    if tensor.quantization and not only_moves:
        scale, zero_point = tensor.quantization.broadcastable(len(tensor.shape))
        bounds = np.iinfo(tensor.dtype)
        value = reshape(value, tensor.shape) if scale.size > 1 else value
        ends = (Constant(np.asarray(end - zero_point, np.float32)) for end in (bounds.min, bounds.max))
        value = Map("clamp(round_away({0} / {1}), {2}, {3}) * {1}", value, Constant(scale), *ends)
        value.wide = True
    elif tensor.dtype == np.float16 and not only_moves:
        value = Map("from_halves(to_halves({0}))", value)
    elif value.is_int and tensor.dtype.kind in "iu" and tensor.dtype.itemsize < 4 and not only_moves:
        bounds = np.iinfo(tensor.dtype)
        value = Map(f"(({{0}} - ({bounds.min})) & {bounds.max - bounds.min}) + ({bounds.min})", value)
    assert value.is_int == _is_int(tensor), op
    return reshape(value, tensor.shape)


#: Their activation acts inside, not on the result.
_OWN_ACTIVATION = ("UNIDIRECTIONAL_SEQUENCE_LSTM",)


def _mark(results: list[Value], op: Op, inputs: set[Value | None]) -> None:
    """Labels the op's new values, and lets maps and views inherit the need for float32."""

    def visit(value: Value) -> None:
        if value in inputs or value.label or not value.inputs:
            return
        value.label = op.kind
        for source in value.inputs:
            visit(source)
        if isinstance(value, Map | View):
            value.wide = value.wide or any(use.value.wide for use in value.uses if use.repeats <= 4)

    for result in results:
        visit(result)
