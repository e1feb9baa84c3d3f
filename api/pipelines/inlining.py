"""A model's graph, copied into a trace."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..delegate.runtime.tensor_formats import quantised_input
from ..delegate.runtime.tensors.ties import QuantisedInput
from ..interpreter.graph import Graph, Tensor, printable
from .array import TracedArray, traced
from .dtypes import DType, narrowed
from .pixel_scale import unscaled_white
from .state import State
from .trace import Trace, add_op, origin


def real_type(tensor: Tensor) -> DType:
    return np.dtype(np.float32) if tensor.quantization else narrowed(tensor.dtype)


def inline(trace: Trace, graph: Graph, inputs: Sequence[TracedArray], states: Mapping[str, State]) -> list[TracedArray]:
    """The graph's outputs as real values. The GPU supports all its ops. Each copy shares the graph's constants."""
    for tensor, array in zip(graph.inputs, inputs, strict=True):
        if array.dtype.kind == "f" and (input := quantised_input(tensor)):
            _check_scale(trace, array.tensor, input)
    copies = {tensor: _to_model(array, tensor) for tensor, array in zip(graph.inputs, inputs, strict=True)}
    copies |= {state.before: _to_model(states[state.key].value, state.before) for state in graph.states}
    line = origin()
    for op in graph.ops:
        copies |= {tensor: trace.adopt(tensor.copy()) for tensor in op.outputs}
        sources = [tensor and copies.get(tensor, tensor) for tensor in op.inputs]
        trace.ops.append(op.rewired(sources, [copies[tensor] for tensor in op.outputs]))
        trace.ops[-1].origin = line
    for state in graph.states:
        states[state.key].value = _from_model(copies.get(state.after, state.after))
    return [_from_model(copies.get(tensor, tensor)) for tensor in graph.outputs]


def real_values(array: Any, tensor: Tensor) -> Any:
    """Integers of a quantised input's own type are its stored values, and floats its real ones."""
    if tensor.quantization and array.dtype == tensor.dtype:
        scale, zero_point = tensor.quantization.broadcastable(array.ndim)
        return (array.astype(np.float32) - zero_point.astype(np.float32)) * scale.astype(np.float32)
    wanted = "f" if tensor.quantization else {"u": "iu", "i": "iu"}.get(tensor.dtype.kind, tensor.dtype.kind)
    if array.dtype.kind not in wanted:
        kinds = f"floats, or the stored {tensor.dtype}" if tensor.quantization else tensor.dtype
        raise ArgumentError(f"expected {kinds} for the input {printable(tensor.name)}, but got {array.dtype}")
    return array


def _check_scale(trace: Trace, picture: Tensor, input: QuantisedInput) -> None:
    if (white := unscaled_white(trace.ops, picture)) and not input.is_near(0, white):
        raise ArgumentError(
            f"{input}, but got floats that are computed from bytes, and may reach {white:.3g}: scale them"
        )
    makers = {op.outputs[0]: op for op in trace.ops if op.kind in ("RESHAPE", "TRANSPOSE")}
    while picture in makers and picture not in trace.unscaled_pictures:
        picture = makers[picture].given_inputs[0]
    if picture in trace.unscaled_pictures and not input.suits(0, 1):
        raise ArgumentError(
            f"{input}, but got a picture from 0 to 1, which is the default of image_to_tensor: "
            f"give that value_range=({input.low:.4g}, {input.high:.4g}), or the range that the model was trained on"
        )


def _to_model(array: TracedArray, like: Tensor) -> Tensor:
    source = traced(real_values(array, like), real_type(like)).tensor
    return _converted(source, Tensor(0, like.name, like.shape, like.dtype, like.quantization), "QUANTIZE")


def _from_model(tensor: Tensor) -> TracedArray:
    return TracedArray(_converted(tensor, Tensor(0, "", tensor.shape, real_type(tensor)), "DEQUANTIZE"))


def _converted(source: Tensor, result: Tensor, if_quantised: str) -> Tensor:
    is_quantised = source.quantization or result.quantization
    if source.dtype == result.dtype and not is_quantised:
        return source
    add_op(if_quantised if is_quantised else "CAST", [source], [result])
    return result
