"""Fits a graph to its input sizes: infers every shape, folds what is constant, drops what is unused."""

from collections.abc import Mapping
from dataclasses import replace

from .graph import Graph, Op, Shape, Tensor
from .ops import definition_of, evaluate


def specialise(graph: Graph, input_shapes: Mapping[int, Shape]) -> Graph:
    """A copy of `graph` for these input shapes, which are keyed by tensor index."""
    tensors = [replace(tensor, shape=input_shapes.get(tensor.index, tensor.shape)) for tensor in graph.tensors]
    outputs = [tensors[tensor.index] for tensor in graph.outputs]
    ops = []
    for original in graph.ops:
        op = replace(
            original,
            inputs=[tensor and tensors[tensor.index] for tensor in original.inputs],
            outputs=[tensors[tensor.index] for tensor in original.outputs],
        )
        _infer_shapes(op)
        if all(tensor.data is not None for tensor in op.given_inputs):
            _fold(op)
        else:
            ops.append(op)
    return Graph(tensors, needed_ops(ops, outputs), [tensors[tensor.index] for tensor in graph.inputs], outputs)


def needed_ops(ops: list[Op], outputs: list[Tensor]) -> list[Op]:
    """The ops that `outputs` depend on, in their order."""
    needed, kept = set(outputs), []
    for op in reversed(ops):
        if needed.intersection(op.outputs):
            needed.update(op.given_inputs)
            kept.append(op)
    return kept[::-1]


def _infer_shapes(op: Op) -> None:
    rule = definition_of(op).shape
    shapes = None if any(tensor.is_dynamic for tensor in op.given_inputs) else rule(op, *op.inputs)
    if shapes is None:
        for tensor in op.outputs:
            tensor.is_dynamic = True
        return
    for tensor, shape in zip(op.outputs, shapes if isinstance(shapes, list) else [shapes], strict=True):
        tensor.shape = tuple(map(int, shape))


def _fold(op: Op) -> None:
    for tensor, data in zip(op.outputs, evaluate(op, [tensor and tensor.data for tensor in op.inputs]), strict=True):
        tensor.data, tensor.shape, tensor.is_dynamic = data, data.shape, False
