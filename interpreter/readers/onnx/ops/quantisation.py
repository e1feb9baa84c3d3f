"""Quantised files. Weights stay packed, and activations are integers that elementwise ops round and scale.

The graph's own quantised tensors would round halves away from zero, where ONNX rounds them to even.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from blake3 import blake3

from .....core.arrays import Array
from .....core.quantization import BlockQuantization, Quantization
from ....graph import Tensor
from ....graph.ops.rules import axis_of, expect
from ..builder import Builder
from ..registry import TRANSLATORS, Node, filled, translates
from ..tensors import dtype_of
from .convolutions import conv
from .indexing import look_up
from .matrices import gemm, integer_result, linear, matmul


def _spread(b: Builder, parameter: Tensor, x: Tensor, axis: int, block: int = 0) -> Tensor:
    """A scale or a zero point as floats that broadcast against `x`."""
    parameter = b.cast(parameter, np.float32)
    if block:
        return b.gather(parameter, np.arange(x.shape[axis]) // block, axis)
    return b.along(parameter, axis, len(x.shape)) if parameter.size > 1 else b.reshape(parameter, ())


def _signed(b: Builder, data: Array) -> Array:
    """The compiler packs only int8, so unsigned bytes are moved down by 128. Their zero points move with them."""
    return data if data.dtype == np.int8 else b.memo.get("signed", [data], lambda: (data ^ 128).view(np.int8))


def dequantised(
    b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None, axis: int = 1, block: int = 0
) -> Tensor:
    is_known = all(each is None or b.values(each) is not None for each in (scale, zero))
    if x.data is not None and x.dtype.itemsize == 1 and len(x.shape) > 1 and is_known and not block:
        points = _signed(b, b.known(zero, "the zero point") if zero else np.zeros(1, x.dtype)).ravel()
        scales, zeros = (
            tuple(each.tolist()) for each in np.broadcast_arrays(b.known(scale, "the scale").ravel(), points)
        )
        axis = axis_of(axis, len(x.shape)) if scales[1:] else 0
        expect(len(scales) in (1, x.shape[axis]), f"one scale, or {x.shape[axis]}", len(scales))
        return b.packed(_signed(b, x.data), Quantization(scales, zeros, axis))
    if x.data is not None and x.dtype.itemsize == 1 and len(x.shape) == 2 and is_known and x.shape[axis] % block == 0:
        by_row = [each and b.move_axis(each, axis, 1) for each in (x, scale, zero)]
        return b.move_axis(_with_blocks(b, by_row, block, 8 if x in b.four_bit else 128), 1, axis)
    steps = b.cast(x, np.float32)
    if zero and (zero.data is None or zero.data.any()):
        steps = b.sub(steps, _spread(b, zero, x, axis, block))
    return b.mul(steps, _spread(b, scale, x, axis, block))


def quantised(b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None, axis: int = 1, block: int = 0) -> Tensor:
    zero = zero or b.constant(0, np.uint8)
    steps = b.op("ROUND", b.div(b.cast(x, np.float32), _spread(b, scale, x, axis, block)))
    steps = b.add(steps, _spread(b, zero, x, axis, block * (zero.size > 1)))
    bounds, shift = np.iinfo(zero.dtype), 4 * (zero in b.four_bit)
    return b.cast(b.clip(steps, bounds.min >> shift, bounds.max >> shift), zero.dtype)


@translates("DequantizeLinear", "com.microsoft.DequantizeLinear")
def _dequantize(b: Builder, node: Node, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    return dequantised(b, x, scale, zero, node.get("axis", 1), node.get("block_size", 0))


@translates("QuantizeLinear", "com.microsoft.QuantizeLinear")
def _quantize(b: Builder, node: Node, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    if not zero and node.get("output_dtype"):
        zero = b.constant(0, dtype_of(node["output_dtype"]))
    return quantised(b, x, scale, zero, node.get("axis", 1), node.get("block_size", 0))


@translates("DynamicQuantizeLinear")
def _dynamic_quantize(b: Builder, node: Node, x: Tensor) -> list[Tensor]:
    axes = range(len(x.shape))
    low, high = (b.op(kind, b.reduce(f"REDUCE_{kind[:3]}", x, axes, keep=False), 0) for kind in ("MINIMUM", "MAXIMUM"))
    scale = b.where(b.op("EQUAL", low, high), 1, b.div(b.sub(high, low), 255))
    zero = quantised(b, b.op("NEG", low), scale, None)
    return [quantised(b, x, scale, zero), scale, zero]


def _centred(b: Builder, x: Tensor, zero: Tensor | None, axis: int) -> Tensor:
    return dequantised(b, x, b.constant(1.0), zero, axis)


@translates("MatMulInteger")
def _matmul_integer(
    b: Builder, node: Node, x: Tensor, y: Tensor, x_zero: Tensor | None = None, y_zero: Tensor | None = None
) -> Tensor:
    return integer_result(b, matmul(b, _centred(b, x, x_zero, -2), _centred(b, y, y_zero, -1)), np.dtype(np.int32))


@translates("ConvInteger")
def _conv_integer(
    b: Builder, node: Node, x: Tensor, weights: Tensor, x_zero: Tensor | None = None, zero: Tensor | None = None
) -> Tensor:
    sums = conv(b, node, _centred(b, x, x_zero, 1), _centred(b, weights, zero, 0))
    return integer_result(b, sums, np.dtype(np.int32))


@translates("com.microsoft.MatMulIntegerToFloat")
def _matmul_to_float(
    b: Builder, node: Node, x: Tensor, y: Tensor, x_scale: Tensor, y_scale: Tensor, *rest: Any
) -> Tensor:
    x_zero, y_zero, bias = filled(rest, 3)
    return b.add(matmul(b, dequantised(b, x, x_scale, x_zero, -2), dequantised(b, y, y_scale, y_zero, -1)), bias)


@translates("com.microsoft.DynamicQuantizeMatMul")
def _dynamic_matmul(b: Builder, node: Node, x: Tensor, y: Tensor, y_scale: Tensor, *rest: Any) -> Tensor:
    stored, scale, zero = _dynamic_quantize(b, node, x)
    return _matmul_to_float(b, node, stored, y, scale, y_scale, zero, *rest)


@translates("com.microsoft.QAttention")
def _quantised_attention(b: Builder, node: Node, *inputs: Tensor | None) -> Any:
    x, weights, bias, x_scale, scale, mask, x_zero, zero, past = filled(inputs, 9)
    operands = dequantised(b, x, x_scale, x_zero), dequantised(b, weights, scale, zero)
    return TRANSLATORS["com.microsoft.Attention"](b, node, *operands, bias, mask, past)


@translates("com.microsoft.QEmbedLayerNormalization")
def _quantised_embedding(b: Builder, node: Node, ids: Tensor, segment_ids: Tensor | None, *rest: Any) -> Any:
    tables = (x and dequantised(b, x, *pair) for x, *pair in zip(rest[:5], rest[6:11], rest[11:16], strict=True))
    return TRANSLATORS["com.microsoft.EmbedLayerNormalization"](b, node, ids, segment_ids, *tables, rest[5])


# A QLinear op takes each operand as its integers, its scale and its zero point, and then those two of its result.


@translates("QLinearConv")
def _qlinear_conv(b: Builder, node: Node, *inputs: Any) -> Tensor:
    x, weights = _centred(b, inputs[0], inputs[2], 1), _centred(b, inputs[3], inputs[5], 0)
    sums = b.op("ROUND", conv(b, node, x, weights, b.cast(inputs[8], np.float32) if inputs[8:] and inputs[8] else None))
    return quantised(b, b.mul(sums, b.along(b.mul(inputs[1], inputs[4]), 1, len(x.shape))), inputs[6], inputs[7])


@translates("QLinearMatMul")
def _qlinear_matmul(b: Builder, node: Node, *inputs: Any) -> Tensor:
    sums = b.op("ROUND", matmul(b, _centred(b, inputs[0], inputs[2], -2), _centred(b, inputs[3], inputs[5], -1)))
    scales = b.mul(_spread(b, inputs[1], sums, -2), _spread(b, inputs[4], sums, -1))
    return quantised(b, b.mul(sums, scales), inputs[6], inputs[7])


@translates("com.microsoft.QGemm")
def _qgemm(b: Builder, node: Node, *inputs: Any) -> Tensor:
    bias, scale, zero = filled(inputs[6:], 3)
    x, weights = _centred(b, inputs[0], inputs[2], 0), _centred(b, inputs[3], inputs[5], 1 - node.get("transB", 0))
    y = gemm(b, replace(node, attributes=node.attributes | {"alpha": 1}), x, weights, bias and b.cast(bias, np.float32))
    y = b.mul(y, b.mul(b.mul(inputs[1], inputs[4]), node.get("alpha", 1)))
    return quantised(b, y, scale, zero) if scale else y


_QLINEAR = ("Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid", "Softmax")


@translates(*(f"com.microsoft.QLinear{kind}" for kind in _QLINEAR))
def _qlinear(b: Builder, node: Node, *inputs: Any) -> Tensor:
    kind = node.kind.removeprefix("QLinear")
    expect(not node.get("channels_last"), "channels first", "channels_last")
    padded = filled(inputs, len(inputs) // 3 * 3 + 2)
    operands, (scale, zero) = (padded[2:], padded[:2]) if kind == "Concat" else (padded[:-2], padded[-2:])
    real = [dequantised(b, *operands[i : i + 3]) for i in range(0, len(operands), 3)]
    plain = replace(node, kind=kind, opset=node.get("opset", 13), attributes={"axis": -1} | node.attributes)
    y = TRANSLATORS[kind](b, plain, *real)
    assert isinstance(y, Tensor)
    return quantised(b, y, scale, zero or b.constant(0, operands[0].dtype))


# Weights with a scale for each block of a row


def _unpacked(data: Array, bits: int) -> Array:
    """Each byte as its fields of so many bits, the lowest first."""
    fields = data[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return fields.reshape(len(data), -1)


def _with_blocks(b: Builder, matrices: Sequence[Tensor | None], block: int, middle: int) -> Tensor:
    """From the integers, the scales and perhaps the zero points. Unsigned integers are moved down by `middle`."""
    arrays = [b.known(b.stored.get(each, each), "the weights") for each in matrices if each]
    return b.packed(*b.memo.get(("blocks", block, middle), arrays, lambda: _decoded(block, middle, *arrays)))


def _decoded(block: int, middle: int, data: Array, scales: Array, zeros: Array | int = 0) -> tuple[Array, Quantization]:
    expect(
        data.shape == (len(scales), scales.shape[1] * block), f"blocks for the scales {list(scales.shape)}", data.shape
    )
    shift = middle * (data.dtype.kind == "u")
    offsets = np.broadcast_to(zeros, scales.shape).astype(np.float32) - shift
    digest = blake3(scales.dtype.str.encode() + scales.tobytes() + offsets.tobytes()).hexdigest()
    quantization = BlockQuantization((), (), 0, block, scales, offsets if offsets.any() else None, digest)
    return (data - shift).view(np.int8), quantization


def _from_fields(b: Builder, node: Node, rows: int, data: Tensor, scales: Tensor, zeros: Tensor | None) -> Tensor:
    """From unsigned fields in bytes, whose zero point is the middle of their range unless it is given."""
    bits, block = node.get("bits", 4), node.get("block_size", 128)
    expect(bits in (2, 4, 8) and data.dtype == np.uint8, "fields of 2, 4 or 8 bits in uint8", f"{bits} in {data.dtype}")
    arrays = [b.known(b.stored.get(each, each), "the weights") for each in (data, scales, zeros) if each]
    middle = 1 << bits - 1

    def decode() -> tuple[Array, Quantization]:
        fields, by_block, *given = (array.reshape(rows, -1) for array in arrays)
        points = [each if each.dtype.kind == "f" else _unpacked(each, bits)[:, : by_block.shape[1]] for each in given]
        return _decoded(block, middle, _unpacked(fields, bits), by_block, points[0] if points else middle)

    return b.packed(*b.memo.get(("fields", rows, bits, block), arrays, decode))


@translates("com.microsoft.MatMulNBits")
def _matmul_n_bits(b: Builder, node: Node, x: Tensor, data: Tensor, scales: Tensor, *rest: Tensor | None) -> Tensor:
    zeros, groups, bias = filled(rest, 3)
    expect(not (groups or node.get("weight_prepacked")), "weights in their plain order", "g_idx or prepacked ones")
    weights = _from_fields(b, node, node["N"], data, scales, zeros)
    return linear(b, b.pad(x, [(0, weights.shape[1] - node["K"])]), weights, bias)


@translates("com.microsoft.GatherBlockQuantized")
def _gather_blocks(
    b: Builder, node: Node, data: Tensor, ids: Tensor, scales: Tensor, zeros: Tensor | None = None
) -> Tensor:
    axes, block = (node.get("gather_axis", 0), node.get("quantize_axis", 1) % 2), node.get("block_size", 128)
    expect(len(data.shape) == 2 and axes == (0, 1), "a matrix whose rows are gathered, and cut into blocks", data.shape)
    if data in b.four_bit:
        table = dequantised(b, data, scales, zeros, 1, block)
    else:
        table = _from_fields(b, node, data.shape[0], data, scales, zeros)
    return look_up(b, table, b.op("FromStart", ids, dtype=np.int32, size=data.shape[0]))
