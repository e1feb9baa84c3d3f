"""Matrix products."""

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .convolution import add_bias, check_bias
from .registry import define
from .rules import broadcast, expect


def _fully_connected_shape(op: Op, x: Tensor, weights: Tensor, bias: Tensor | None) -> Shape:
    expect(op.options["weights_format"] == 0, "weights in the default format", "shuffled ones")
    units, depth = weights.shape
    check_bias(bias, units)
    expect(depth > 0 and x.size % depth == 0, f"an input made of rows of {depth} values", x.shape)
    if not op.options["keep_num_dims"]:
        return (x.size // depth, units)
    expect(x.shape[-1:] == (depth,), f"an input whose last axis is {depth}", x.shape)
    return (*x.shape[:-1], units)


@define("FULLY_CONNECTED", "real real:2 real? -> real", _fully_connected_shape)
def fully_connected(op: Op, x: Array, weights: Array, bias: Array | None) -> Array:
    return add_bias(x.reshape(-1, weights.shape[1]) @ weights.T, bias).reshape(op.outputs[0].shape)


def _matmul_shape(op: Op, a: Tensor, b: Tensor) -> Shape:
    both = f"{list(a.shape)} and {list(b.shape)}"
    expect(min(len(a.shape), len(b.shape)) >= 2, "matrices", both)
    rows, depth = a.shape[:-3:-1] if op.options["adj_x"] else a.shape[-2:]
    other_depth, columns = b.shape[:-3:-1] if op.options["adj_y"] else b.shape[-2:]
    expect(depth == other_depth, "matrices whose inner sizes agree", both)
    return (*broadcast([a.shape[:-2], b.shape[:-2]]), rows, columns)


@define("BATCH_MATMUL", "real real -> real", _matmul_shape)
def batch_matmul(op: Op, a: Array, b: Array) -> Array:
    a = a.swapaxes(-1, -2) if op.options["adj_x"] else a
    b = b.swapaxes(-1, -2) if op.options["adj_y"] else b
    return np.asarray(a @ b)
