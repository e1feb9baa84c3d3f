"""What the passes share for making ops."""

import numpy as np
from numpy.typing import ArrayLike

from ..nodes import Graph, Op, Tensor


def int_constant(graph: Graph, values: ArrayLike) -> Tensor:
    return graph.add_tensor(Tensor(0, "", (), np.dtype(np.int32))).hold_sizes(values)


def copy_ops(graph: Graph, source: Tensor, target: Tensor, index: int) -> list[Op]:
    """Ops that give `target` the value of `source`, whatever its shape turns out to be."""
    shape = Tensor(len(graph.tensors), "", (len(source.shape),), np.dtype(np.int32))
    graph.tensors.append(shape)
    return [Op("SHAPE", [source], [shape], index=index), Op("RESHAPE", [source, shape], [target], index=index)]
