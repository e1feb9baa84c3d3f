"""Makes quantisation parameters say what TFLite's kernels assume, whatever the file says."""

import numpy as np

from ..core.quantization import Quantization
from .graph import Graph, Op, Tensor
from .ops import DEFINITIONS, definition_of
from .ops.whole_sums import PRODUCT_ROLES, product_operands

_RECURRENT = {kind for kind, entry in DEFINITIONS.items() if entry.state_inputs}
_DYNAMIC_RANGE = {*PRODUCT_ROLES, *_RECURRENT, "EMBEDDING_LOOKUP"}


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
