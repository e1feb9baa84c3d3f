"""Lets products read float16 and quantised weights as the file has them, so that they are not widened at load."""

from ....core.quantization import BlockQuantization
from ..nodes import Graph, Op, Tensor
from ..ops.integer_products import PRODUCT_ROLES

_OTHER_READERS = ("BATCH_MATMUL", "EMBEDDING_LOOKUP")


def weights_position(op: Op) -> int | None:
    """Which input of a convolution, a matrix product or a look-up holds its weights."""
    return PRODUCT_ROLES[op.kind][1] if op.kind in PRODUCT_ROLES else 1 if op.kind in _OTHER_READERS else None


def bypass_dequantize(original: Graph) -> Graph:
    """A float op whose weights come from a DEQUANTIZE of a constant takes that constant instead."""
    if not any(map(_packed_source, original.ops)):
        return original
    graph = original.copy()
    packed = {op.outputs[0]: source for op in graph.ops if (source := _packed_source(op))}
    for op in graph.ops:
        position = weights_position(op)
        weights = op.inputs[position] if position is not None and position < len(op.inputs) else None
        if position is not None and weights and weights in packed and _can_read(op, packed[weights]):
            op.inputs[position] = packed[weights]
    bypassed = packed.keys() - {*graph.results, *(tensor for op in graph.ops for tensor in op.given_inputs)}
    graph.ops = [op for op in graph.ops if bypassed.isdisjoint(op.outputs)]
    return graph


def _packed_source(op: Op) -> Tensor | None:
    if op.kind != "DEQUANTIZE" or len(op.inputs) != 1 or len(op.outputs) != 1 or op.outputs[0].dtype != "float32":
        return None
    source = op.inputs[0]
    is_packed = source and (source.dtype == "float16" or (source.dtype == "int8" and source.quantization))
    return source if source and is_packed and source.data is not None else None


def _can_read(op: Op, weights: Tensor) -> bool:
    takes_blocks = op.kind in ("FULLY_CONNECTED", "EMBEDDING_LOOKUP")
    gives_floats = all(tensor.dtype == "float32" for tensor in op.outputs)
    return gives_floats and (takes_blocks or not isinstance(weights.quantization, BlockQuantization))
