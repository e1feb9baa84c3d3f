"""Quantised weights stay int8 or int4 on the GPU. Their scales are applied to the sums, or else as they are read."""

from typing import NamedTuple

import numpy as np

from ....core.quantization import BlockQuantization
from ....interpreter.graph import Op, Tensor
from ....interpreter.graph.passes.weights import weights_position
from ..codegen.dispatches import room_for_tensor
from ..ir.constants import Constant, quantised_weights
from ..ir.dense import WORD_BITS
from ..options import CompileOptions, Unsupported


class PackedWeights(NamedTuple):
    position: int
    integers: Constant
    #: One for each output channel, or one for all. With a `block_size`, [outputs, blocks].
    scales: Constant
    block_size: int = 0


def packed_weights(op: Op, options: CompileOptions) -> PackedWeights | None:
    """None unless the op has constant int8 weights with no zero point, and with scales that it can apply later."""
    position = weights_position(op)
    tensor = None if position is None or "packed_weights" in options.disabled else op.inputs[position]
    if position is None or not tensor or tensor.data is None or tensor.dtype != np.int8 or not tensor.quantization:
        return None
    if op.kind == "EMBEDDING_LOOKUP" and op.outputs[0].dtype.kind != "f":
        return None
    quantization = tensor.quantization
    if isinstance(quantization, BlockQuantization):
        integers, size = quantised_weights(tensor.data), quantization.block_size
        if size % (WORD_BITS // integers.bits):
            integers = Constant(tensor.data, integers.type)
        if size % (WORD_BITS // integers.bits) or quantization.block_zero_points is not None:
            return None
        return PackedWeights(position, integers, Constant(quantization.block_scales), size)
    if any(quantization.zero_points) or (quantization.per_channel and quantization.axis != _output_axis(op, tensor)):
        return None
    return PackedWeights(position, quantised_weights(tensor.data), Constant(np.array(quantization.scales, np.float32)))


def _output_axis(op: Op, weights: Tensor) -> int:
    if op.kind == "BATCH_MATMUL":
        return len(weights.shape) - (2 if op.options["adj_y"] else 1)
    return 3 if op.kind == "DEPTHWISE_CONV_2D" else 0


def row_ranges(table: Constant, options: CompileOptions) -> list[range]:
    """Cuts a table into the fewest parts that each fit a storage block. Products and look-ups cut theirs alike."""
    rows, room = table.shape[0], room_for_tensor(options.limits)
    row_bytes = -(-table.pixels // rows * 4 * table.slices * table.bits // WORD_BITS) * WORD_BITS // 8
    if rows * row_bytes <= room:
        return [range(rows)]
    if not (most := room // row_bytes // 4 * 4):
        raise Unsupported(f"expected rows of at most {room // 4:,} bytes, but got {row_bytes:,}")
    size = -(-rows // -(-rows // most) // 4) * 4
    return [range(first, min(first + size, rows)) for first in range(0, rows, size)]
