"""Ops whose results are mostly known once the shapes are."""

import numpy as np

from ....graph import Tensor, printable
from ....graph.ops.rules import expect
from ..builder import Builder
from ..registry import Node, translates
from ..tensors import dtype_of, working_type


@translates("Constant")
def _constant(b: Builder, node: Node) -> Tensor:
    ((name, value),) = node.attributes.items()
    expect(name.startswith("value") and "string" not in name, "a dense constant of numbers", printable(name))
    return b.constant(value, np.float32 if "float" in name else np.int64 if "int" in name else None)


@translates("Shape", dynamic=True)
def _shape(b: Builder, node: Node, x: Tensor) -> Tensor:
    axes = range(len(x.shape))[node.get("start", 0) : node.get("end")]
    if not x.is_dynamic:
        return b.sizes([x.shape[axis] for axis in axes], np.int64)
    return b.op("SLICE", b.op("SHAPE", x, dtype=np.int64), [axes.start], [len(axes)])


@translates("Size", dynamic=True)
def _size(b: Builder, node: Node, x: Tensor) -> Tensor:
    return b.reduce("REDUCE_PROD", b.op("SHAPE", x, dtype=np.int64), [0], keep=False)


@translates("ConstantOfShape", dynamic=True)
def _constant_of_shape(b: Builder, node: Node, shape: Tensor) -> Tensor:
    value = b.constant(node.get("value", np.float32(0)).reshape(()))
    return b.op("FILL", shape, value, dtype=value.dtype)


@translates("Range", dynamic=True)
def _range(b: Builder, node: Node, start: Tensor, limit: Tensor, step: Tensor) -> Tensor:
    first, end, stride = (tensor.data for tensor in (start, limit, step))
    if first is not None and end is not None and stride is not None and (end.item() - first.item()) * stride.item() < 0:
        return b.constant([], start.dtype)
    return b.op("RANGE", start, limit, step)


@translates("EyeLike")
def _eye_like(b: Builder, node: Node, x: Tensor) -> Tensor:
    dtype = working_type(dtype_of(node["dtype"])) if "dtype" in node.attributes else x.dtype
    rows, columns = x.shape
    return b.constant(np.eye(rows, columns, node["k"]), dtype)
