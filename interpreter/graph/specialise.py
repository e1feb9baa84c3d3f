"""Fits a graph to its input sizes: checks every op, infers every shape, folds constants, drops what is unused."""

import contextlib
from collections.abc import Mapping

import numpy as np

from ...core.arrays import Array
from ...core.errors import OpError
from ...core.sizes import has_symbols
from .nodes import Graph, Op, Shape, Tensor
from .ops import definition_of, evaluate, has_effects, infer_shapes
from .scales import adopt_output_scales, drop_idle_scales, settle_weights


def specialise(original: Graph, input_shapes: Mapping[int, Shape]) -> Graph:
    """A copy of the graph for these input shapes, which are keyed by tensor index."""
    graph = original.copy()
    for index, shape in input_shapes.items():
        graph.tensors[index].shape = shape
    memory = count_memory(graph, 0, graph.inputs + [state.before for state in graph.states])
    drop_idle_scales(graph)
    adopt_output_scales(graph)
    remaining = []
    for op in graph.ops:
        settle_weights(graph, op)
        infer_shapes(op)
        memory = count_memory(graph, memory, op.outputs)
        if is_constant(op):
            fold(op)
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


def count_memory(graph: Graph, memory: int, tensors: list[Tensor]) -> int:
    """Adds these tensors' bytes to `memory`, and raises if they are beyond the graph's limits."""
    for tensor in tensors:
        memory += tensor.extent
        graph.limits.check("max_rank", len(tensor.shape))
    graph.limits.check("max_memory_bytes", memory)
    return memory


def is_constant(op: Op) -> bool:
    """Whether the op's outputs are known at load."""
    if has_effects(op) or not definition_of(op).folds:
        return False
    if not definition_of(op).reads_values:
        return not any(tensor.is_dynamic for tensor in op.given_inputs)
    return all(tensor is None or tensor.data is not None for tensor in op.inputs)


def fold(op: Op) -> None:
    """Computes the op now, and makes its outputs constants."""
    inputs = [tensor.data if tensor else None for tensor in op.inputs]
    for tensor, data in zip(op.outputs, evaluate(op, inputs), strict=True):
        tensor.shape = tensor.shape if tensor.shape == data.shape else data.shape
        tensor.data, tensor.is_dynamic = np.asarray(data, order="C"), False
    if op.kind == "SHAPE":
        op.outputs[0].hold_sizes(op.given_inputs[0].shape)
    elif any(t.follows_sizes for t in op.given_inputs) and not any(has_symbols(t.shape) for t in op.outputs):
        _fold_variants(op)


def _fold_variants(op: Op) -> None:
    """Does shape arithmetic for the symbols' other values too, so that a shape that is computed has symbols again."""
    with contextlib.suppress(OpError):  # only the real input has to make sense
        others = [evaluate(op, [_variant(t, i) for t in op.inputs]) for i in (1, 2)]
        for tensor, *variants in zip(op.outputs, *others, strict=True):
            if tensor.data is not None and not all(np.array_equal(tensor.data, each) for each in variants):
                tensor.variants, tensor.symbols = (tensor.data, *variants), ()


def _variant(tensor: Tensor | None, number: int) -> Array | None:
    return None if tensor is None else tensor.variants[number] if tensor.follows_sizes else tensor.data
