"""Fits a graph to its input sizes: checks every op, infers every shape, folds constants, drops what is unused."""

from collections.abc import Mapping

import numpy as np

from .graph import Graph, Op, Shape, Tensor
from .ops import evaluate, has_effects, infer_shapes
from .weights import settle_weights

#: Ops that look only at their input's shape.
_OF_SHAPE = ("SHAPE", "RANK", "ZEROS_LIKE")


def specialise(original: Graph, input_shapes: Mapping[int, Shape]) -> Graph:
    """A copy of the graph for these input shapes, which are keyed by tensor index."""
    graph = original.copy()
    for index, shape in input_shapes.items():
        graph.tensors[index].shape = shape
    memory = _count(graph, 0, graph.inputs + [state.before for state in graph.states])
    remaining = []
    for op in graph.ops:
        settle_weights(graph, op)
        infer_shapes(op)
        memory = _count(graph, memory, op.outputs)
        if _is_constant(op):
            _fold(op)
        else:
            remaining.append(op)
    graph.ops = needed_ops(remaining, graph.results)
    return graph


def needed_ops(ops: list[Op], outputs: list[Tensor]) -> list[Op]:
    """The ops that have effects or that `outputs` depend on, in their order."""
    needed, kept = set(outputs), []
    for op in reversed(ops):
        if not needed.isdisjoint(op.outputs) or has_effects(op):
            needed.update(op.given_inputs)
            kept.append(op)
    return kept[::-1]


def _count(graph: Graph, memory: int, tensors: list[Tensor]) -> int:
    for tensor in tensors:
        memory += tensor.extent
        graph.limits.check("max_rank", len(tensor.shape))
    graph.limits.check("max_memory_bytes", memory)
    return memory


def _is_constant(op: Op) -> bool:
    if has_effects(op) or op.subgraphs:
        return False
    if op.kind in _OF_SHAPE:
        return not op.given_inputs[0].is_dynamic
    return all(tensor is None or tensor.data is not None for tensor in op.inputs)


def _fold(op: Op) -> None:
    inputs = [tensor and tensor.data for tensor in op.inputs]
    for tensor, data in zip(op.outputs, evaluate(op, inputs), strict=True):
        tensor.data, tensor.shape, tensor.is_dynamic = np.asarray(data, order="C"), data.shape, False
