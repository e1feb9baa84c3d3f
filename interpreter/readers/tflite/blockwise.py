"""Blockwise quantisation, whose scales are other tensors of the same subgraph."""

import numpy as np
from blake3 import blake3

from ....core.arrays import Array
from ....core.errors import ModelError
from ....core.quantization import BlockQuantization
from ...graph import Graph, Tensor
from .flatbuffer import Table
from .schema import NotSupported

_SCALES, _ZERO_POINTS, _BLOCK_SIZE, _BLOCK_SHAPE = range(4)
#: The ops that take such weights, and as which input.
_READERS = {"FULLY_CONNECTED": 1, "EMBEDDING_LOOKUP": 1, "DEQUANTIZE": 0}


def read_blockwise(graph: Graph, tensor: Tensor, table: Table) -> BlockQuantization:
    """`table` is a BlockwiseQuantization. All the graph's tensors have been read."""
    shape, block = tensor.shape, table.numbers(_BLOCK_SHAPE) or (1, table.number(_BLOCK_SIZE))
    if tensor.data is None or tensor.dtype != np.int8 or len(shape) != 2:
        raise ModelError(f"expected blockwise weights to be a constant int4 or int8 matrix, but got {list(shape)}")
    if len(block) != 2 or block[0] != 1 or block[1] < 1 or shape[1] % block[1]:
        raise ModelError(f"expected blockwise quantisation to divide the rows of {list(shape)}, but got {list(block)}")
    blocks = shape[0], shape[1] // block[1]

    def parameters(index: int, what: str, kinds: str) -> Array:
        data = graph.tensors[index].data if 0 <= index < len(graph.tensors) else None
        if data is None or data.dtype.kind not in kinds or data.size != blocks[0] * blocks[1]:
            raise ModelError(f"expected {list(blocks)} blockwise {what}, but tensor {index} does not hold them")
        return data.reshape(blocks)

    scales, index = parameters(table.number(_SCALES), "scales", "f"), table.number(_ZERO_POINTS)
    zero_points = parameters(index, "zero points", "iu") if index >= 0 else None
    if not np.isfinite(scales).all():
        raise ModelError("expected finite blockwise scales, but got infinity or NaN")
    zero_points = zero_points if zero_points is not None and zero_points.any() else None
    parts = (part.dtype.str.encode() + part.tobytes() for part in (scales, zero_points) if part is not None)
    return BlockQuantization((), (), 0, block[1], scales, zero_points, blake3(b"".join(parts)).hexdigest())


def check_readers(graph: Graph) -> None:
    """Any other op would take the weights for integers with one scale."""
    for op in graph.ops:
        gives_floats = all(tensor.dtype.kind == "f" for tensor in op.outputs)
        for position, tensor in enumerate(op.inputs):
            is_blockwise = tensor and isinstance(tensor.quantization, BlockQuantization)
            if is_blockwise and not (gives_floats and _READERS.get(op.kind) == position):
                readers = ", ".join(_READERS)
                raise NotSupported(f"{op}: expected blockwise weights only in float {readers}, but got {tensor}")
    for tensor in (*graph.inputs, *graph.outputs):
        if isinstance(tensor.quantization, BlockQuantization):
            raise NotSupported(f"{tensor}: blockwise quantisation is not supported for an input or output")
