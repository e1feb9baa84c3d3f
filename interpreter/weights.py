"""Makes the quantisation of weights and biases say what TFLite's kernels assume, whatever the file says."""

import numpy as np

from ..core.quantization import Quantization
from .graph import Graph, Op

#: Which inputs are the data, the weights and the bias.
_ROLES = {
    "CONV_2D": (0, 1, 2),
    "DEPTHWISE_CONV_2D": (0, 1, 2),
    "FULLY_CONNECTED": (0, 1, 2),
    "TRANSPOSE_CONV": (2, 1, 3),
}


def settle_weights(graph: Graph, op: Op) -> None:
    if not (roles := _ROLES.get(op.kind)):
        return
    x, weights, bias = (op.inputs[i] if i < len(op.inputs) else None for i in roles)
    if not (x and weights and weights.quantization):
        return
    scales, is_symmetric = weights.quantization.scales, not any(weights.quantization.zero_points)

    # The first dynamic-range converter stored signed weights under the type uint8.
    if x.dtype.kind == "f" and weights.dtype == np.uint8 and weights.data is not None and is_symmetric:
        signed = weights.data.view(np.int8)
        op.inputs[roles[1]] = graph.add_tensor(weights, dtype=signed.dtype, data=signed)

    # An integer bias is added to the sum of integer products, so it has their scale.
    if x.quantization and bias and bias.dtype.kind == "i" and len(scales) in (1, *bias.shape[:1]):
        products = Quantization(tuple(x.quantization.scales[0] * scale for scale in scales), (0,) * len(scales))
        if bias.data is None:
            bias.quantization = products
        else:
            op.inputs[roles[2]] = graph.add_tensor(bias, quantization=products)  # other ops may share it
