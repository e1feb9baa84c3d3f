"""Ops whose results are known once the shapes are."""

import numpy as np

from ....graph import Tensor
from ..builder import Builder
from ..registry import Node, translates


@translates("Constant")
def _constant(b: Builder, node: Node) -> Tensor:
    ((name, value),) = node.attributes.items()
    return b.constant(value, np.float32 if "float" in name else np.int64 if "int" in name else None)


@translates("Identity")
def _identity(b: Builder, node: Node, x: Tensor) -> Tensor:
    return x


@translates("Shape")
def _shape(b: Builder, node: Node, x: Tensor) -> Tensor:
    axes = range(len(x.shape))[node.get("start", 0) : node.get("end")]
    return b.op("SLICE", b.op("SHAPE", x, dtype=np.int64), [axes.start], [len(axes)])
