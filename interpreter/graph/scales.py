"""Makes quantisation parameters say what TFLite's kernels assume, whatever the file says.

The kernels follow TFLite in these too. NEG, FLOOR_DIV and FLOOR_MOD work on the stored values. RESIZE_BILINEAR of int16
samples at fixed-point coordinates with 10 fractional bits. A quantised LSTM rounds and saturates each gate's sum after
its input part, its recurrent part and its peephole, at ±8 or at the range that its layer norm gives, and rounds its
states at each time step. 8-bit products round halves to even, and all other ops away from zero.
"""

import numpy as np

from ...core.quantization import Quantization
from .nodes import Graph, Op, Tensor
from .ops import DEFINITIONS, definition_of
from .ops.integer_products import PRODUCT_ROLES, product_operands
from .passes.building import copy_ops

_RECURRENT = {kind for kind, entry in DEFINITIONS.items() if entry.state_inputs}
_DYNAMIC_RANGE = {*PRODUCT_ROLES, *_RECURRENT, "EMBEDDING_LOOKUP"}
#: TFLite's kernels for these work on the stored values, as if every input had the output's scale and zero point.
_NEVER_RESCALE = {
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "PAD", "PADV2", "SPACE_TO_BATCH_ND"),
    *("MAXIMUM", "MINIMUM", "REDUCE_MAX", "REDUCE_MIN", "SELECT", "SELECT_V2"),
}


def adopt_output_scales(graph: Graph) -> None:
    """Where an op does not rescale, it gets a copy of its input's stored values under the output's parameters."""
    ops, graph.ops = graph.ops, []
    for op in ops:
        output = op.outputs[0] if op.outputs else None
        if output and output.quantization and _never_rescales(op, output):
            for position, tensor in enumerate(op.inputs):
                if tensor and tensor.dtype == output.dtype and tensor.quantization not in (None, output.quantization):
                    copy = graph.add_tensor(tensor, quantization=output.quantization, data=None, is_variable=False)
                    graph.ops += copy_ops(graph, tensor, copy, op.index)
                    op.inputs[position] = copy
        graph.ops.append(op)


def _never_rescales(op: Op, output: Tensor) -> bool:
    is_per_channel = any(t.quantization and t.quantization.per_channel for t in (*op.given_inputs, output))
    return not is_per_channel and (
        op.kind in _NEVER_RESCALE or (op.kind == "CONCATENATION" and output.dtype.itemsize == 2)
    )


def drop_idle_scales(graph: Graph) -> None:
    """Converters leave scales on int32 shapes and indices. Only ops that need real numbers take notice of them."""
    if idle := {tensor for tensor in graph.tensors if tensor.quantization and tensor.dtype.itemsize > 2}:
        for op in graph.ops:
            idle.difference_update(definition_of(op).operands.reals(op))
        for tensor in idle:
            tensor.quantization = None


def settle_weights(graph: Graph, op: Op) -> None:
    if op.kind in PRODUCT_ROLES:
        _derive_bias_scale(graph, op)
    if op.kind in _DYNAMIC_RANGE and all(tensor.dtype.kind == "f" for tensor in op.outputs):
        op.inputs = [tensor and _signed(graph, tensor) for tensor in op.inputs]


def _signed(graph: Graph, weights: Tensor) -> Tensor:
    """The first dynamic-range converter stored signed weights under the type uint8."""
    if weights.dtype != np.uint8 or weights.data is None or not weights.quantization:
        return weights
    if any(weights.quantization.zero_points):
        return weights
    return graph.add_tensor(weights, dtype=np.dtype(np.int8), data=weights.data.view(np.int8))


def _derive_bias_scale(graph: Graph, op: Op) -> None:
    """An integer bias is added to a sum of integer products, so it has their scale."""
    x, weights, bias = product_operands(op)
    if not (x and x.quantization and weights and weights.quantization and bias and bias.dtype.kind == "i"):
        return
    scales = tuple(x.quantization.scales[0] * scale for scale in weights.quantization.scales)
    if len(scales) not in (1, *bias.shape[:1]):
        return
    products = Quantization(scales, (0,) * len(scales))
    if bias.data is None:
        bias.quantization = products
    else:
        op.inputs[PRODUCT_ROLES[op.kind][2]] = graph.add_tensor(bias, quantization=products)  # other ops may share it
