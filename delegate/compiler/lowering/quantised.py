"""Quantised tensors hold real values on the GPU. This converts them to and from their stored integers.

interpreter/graph/ops/integer_products.py describes the ops that use integer accumulation.
"""

import numpy as np

from ....core.arrays import Array
from ....core.quantization import BlockQuantization
from ....interpreter.graph import Op, Tensor
from ....interpreter.graph.ops.integer_products import IntegerProduct, centred, parameters_of
from ....interpreter.graph.passes.weights import weights_position
from ..ir.constants import Constant, quantised_weights
from ..ir.expressions import W, X, Y, Z, fn
from ..ir.maps import Map
from ..ir.value import ByteEncoding, Value
from ..ir.views import Pad, Reshape, reshape
from .tensors import Values

#: float16 holds every whole number up to this one.
_LARGEST_WHOLE_HALF = 2048


class Dequantize(Map):
    """Real values. Its source has the stored values less the zero point, as floats, which the next op may prefer."""

    def __init__(self, integers: Value, tensor: Tensor) -> None:
        self.scale, zero_point = parameters_of(tensor)
        super().__init__(X * Y, integers, Constant(self.scale))
        bounds = np.iinfo(tensor.dtype)
        if bounds.bits == 8 and not self.scale.ndim and self.scale > 0 and bounds.min <= zero_point <= bounds.max:
            integers.byte_encoding = ByteEncoding(bounds.min + 128 - int(zero_point))
            self.byte_encoding = integers.byte_encoding._replace(scale=float(self.scale))


def stored_values(tensor: Tensor, values: Values) -> Value:
    """The integers that a tensor stores, if it is quantised. Blockwise weights give their real values."""
    if not tensor.quantization or isinstance(tensor.quantization, BlockQuantization):
        return values[tensor]
    if tensor.data is not None:
        return Constant(tensor.data)
    return Map(fn.ivec4(fn.roundEven(X / Y) + Z), values[tensor], *map(Constant, parameters_of(tensor)))


def real_values(stored: Value, scale: Value, zero_point: Value) -> Value:
    return Map((fn.vec4(X) - Z) * Y, stored, scale, zero_point)


def quantise(real: Value, tensor: Tensor) -> Value:
    """Rounds and saturates to the real values that the tensor can hold."""
    bounds, (scale, zero_point) = np.iinfo(tensor.dtype), parameters_of(tensor)
    ends = (Constant(np.asarray(end - zero_point, np.float32)) for end in (bounds.min, bounds.max))
    return Dequantize(Map(fn.round_away(fn.clamp(X / Y, Z, W)), real, Constant(scale), *ends), tensor)


def product_operand(op: Op, position: int, values: Values, may_pack: bool) -> Value:
    """An input of an op with integer accumulation: its stored values less the zero point, as floats."""
    tensor = op.inputs[position]
    assert tensor
    if not tensor.quantization:
        return values[tensor]
    if tensor.data is not None:
        if not (may_pack and position == weights_position(op)):
            return Constant(centred(op, position, tensor.data))
        if tensor.dtype == np.int8 and not any(tensor.quantization.zero_points):
            return quantised_weights(tensor.data)
        numbers = centred(op, position, tensor.data)
        return Constant(numbers.astype(np.float16) if np.abs(numbers).max() <= _LARGEST_WHOLE_HALF else numbers)
    value, scale = values[tensor], parameters_of(tensor)[0]
    if isinstance(value, Pad) and not value.fill:  # it stays outermost, where a window can absorb it
        return Pad(_divided(value.source, scale), value.amounts)
    return _divided(value, scale)


def requantise(total: Value, product: IntegerProduct, output: Tensor) -> Value:
    """From the sum of such an op to its output."""
    low, high = (Constant(np.asarray(end)) for end in product.ends)
    integers = Map(fn.roundEven(fn.clamp(X * Y, Z, W)), total, Constant(product.factor), low, high)
    return Dequantize(integers, output)


def _divided(value: Value, scale: Array) -> Value:
    """`value / scale`, rounded to whole numbers.

    If the value was made by multiplying whole numbers by the same scale, those are returned and nothing is divided.
    """
    inner = value.source if isinstance(value, Reshape) else value
    if isinstance(inner, Dequantize) and np.array_equal(inner.scale, scale):
        return reshape(inner.source, value.shape)
    return Map(fn.roundEven(X / Y), value, Constant(scale))
