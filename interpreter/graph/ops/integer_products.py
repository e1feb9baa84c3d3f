"""Convolutions and dense layers of 8-bit tensors use integer accumulation, as TFLite's kernels do.

They sum products of stored values less their zero points, and scale once at the end. float32 adds integers exactly up
to 2**24, so the result does not depend on the order of the sum.
"""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.quantization import round_half_away
from ..nodes import CLAMPS, Op, Tensor

#: Which inputs are the data, the weights and the bias.
PRODUCT_ROLES = {
    "CONV_2D": (0, 1, 2),
    "DEPTHWISE_CONV_2D": (0, 1, 2),
    "FULLY_CONNECTED": (0, 1, 2),
    "TRANSPOSE_CONV": (2, 1, 3),
}


class IntegerProduct(NamedTuple):
    """Less its zero point, the output is the sum times `factor`, clamped, and rounded to even as XNNPACK does."""

    #: One for each output channel, or one for all.
    factor: Array
    #: The lowest and the highest such value that the output's type and the activation allow.
    ends: Array

    def to_stored(self, total: Array, output: Tensor) -> Array:
        return np.asarray(np.rint(np.clip(total * self.factor, *self.ends)) + parameters_of(output)[1]).astype(
            output.dtype
        )


def product_operands(op: Op) -> list[Tensor | None]:
    """The data, the weights and the bias of an op of PRODUCT_ROLES."""
    return [op.inputs[i] if i < len(op.inputs) else None for i in PRODUCT_ROLES[op.kind]]


def integer_product(op: Op) -> IntegerProduct | None:
    """None unless the op is a sum of products of bytes, whose scales can be taken out of the sum."""
    if op.kind not in PRODUCT_ROLES:
        return None
    source, weights, bias = product_operands(op)
    (output,) = op.outputs
    if not (source and weights and all(t.quantization and t.dtype.itemsize == 1 for t in (source, weights, output))):
        return None
    if bias and not (bias.data is not None and bias.dtype.kind == "i" and bias.quantization):
        return None
    (source_scale, _), (scales, _), (scale, zero_point) = map(parameters_of, (source, weights, output))
    channel_axis = 3 if op.kind == "DEPTHWISE_CONV_2D" else 0
    if source_scale.ndim or scale.ndim or (scales.ndim and (weights.data is None or scales.shape[channel_axis] == 1)):
        return None

    bounds = np.iinfo(output.dtype)
    ends = np.array([bounds.min, bounds.max], np.float32) - zero_point
    with np.errstate(all="ignore"):
        factor = source_scale * scales.reshape(-1) / scale
        if op.activation in CLAMPS:
            clamps = np.array([np.inf if end is None else end for end in CLAMPS[op.activation]], np.float32)
            ends = round_half_away((clamps / scale).clip(*ends))
    return IntegerProduct(factor, ends) if np.isfinite(factor).all() else None


def parameters_of(tensor: Tensor) -> tuple[Array, Array]:
    """A quantised tensor's scales and zero points."""
    assert tensor.quantization
    return tensor.quantization.broadcastable(len(tensor.shape))


def centred(op: Op, position: int, stored: Array) -> Array:
    """An input's stored values less its zero point, as floats."""
    tensor = op.inputs[position]
    if tensor is None or position not in PRODUCT_ROLES[op.kind]:
        return stored
    return np.asarray(stored.astype(np.float32) - parameters_of(tensor)[1])
