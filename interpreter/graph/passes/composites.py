"""Puts the decomposition of each STABLEHLO_COMPOSITE in its place."""

from ....core.errors import OpError
from ..nodes import Graph, Op, Tensor
from .building import copy_ops


def inline_composites(original: Graph) -> Graph:
    if not any(op.kind == "STABLEHLO_COMPOSITE" for op in original.ops):
        return original
    graph = original.copy()
    pending, graph.ops = graph.ops[::-1], []
    count = len(pending)
    while pending:
        op = pending.pop()
        if op.kind != "STABLEHLO_COMPOSITE":
            graph.ops.append(op)
            continue
        ops = _decomposition(graph, op)
        count += len(ops)
        graph.limits.check("max_ops", count)
        graph.limits.check("max_tensors", len(graph.tensors))
        pending += reversed(ops)
    return graph


def _decomposition(graph: Graph, op: Op) -> list[Op]:
    (callee,) = op.subgraphs
    for side, outer, within in (("inputs", op.inputs, callee.inputs), ("outputs", op.outputs, callee.outputs)):
        expected, got = ([tensor and str(tensor.dtype) for tensor in tensors] for tensors in (outer, within))
        if expected != got:
            raise OpError(f"{op}: expected a decomposition with {side} of types {expected}, but got {got}")

    # The callee's ops write straight into the op's outputs. An output that none of them makes is copied.
    made = {tensor for inner in callee.ops for tensor in inner.outputs}
    placed: dict[Tensor, Tensor] = dict(zip(callee.inputs, op.given_inputs, strict=True))
    placed |= {theirs: ours for theirs, ours in zip(callee.outputs, op.outputs, strict=True) if theirs in made}
    placed |= {tensor: graph.add_tensor(tensor) for tensor in callee.tensors if tensor not in placed}
    ops = [
        inner.rewired([t and placed[t] for t in inner.inputs], [placed[t] for t in inner.outputs])
        for inner in callee.ops
    ]
    for inner in ops:
        inner.index = op.index
    for theirs, ours in zip(callee.outputs, op.outputs, strict=True):
        if placed[theirs] is not ours:
            ops += copy_ops(graph, placed[theirs], ours, op.index)
    return ops
