"""Checks that a freshly read model hangs together, and links its ops to the subgraphs and variables they name."""

import numpy as np

from ...core.errors import ModelError
from .nodes import Graph, Variable
from .ops.registry import kind_in_files

#: The options in which each op names subgraphs.
_CALLS = {
    "CALL_ONCE": ("init_subgraph_index",),
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "STABLEHLO_COMPOSITE": ("decomposition_subgraph_index",),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
}


def check_dataflow(graph: Graph) -> None:
    """Every tensor has one source, and has it before it is read. That also rules out cycles."""
    if len(set(graph.inputs)) != len(graph.inputs):
        raise ModelError("the model is damaged: it lists an input twice")
    made = {tensor for op in graph.ops for tensor in op.outputs}
    for tensor in graph.inputs:
        tensor.data, tensor.is_variable = None, False
    ready = set(graph.inputs)
    for tensor in graph.tensors:
        if tensor.is_variable:
            tensor.data = None
        elif 0 in tensor.shape and tensor not in made and tensor not in ready:
            graph.limits.check("max_memory_bytes", tensor.extent)
            tensor.data = np.zeros(tensor.shape, tensor.dtype)  # a constant, though it has no bytes
        if tensor.is_variable or tensor.data is not None:
            ready.add(tensor)

    for op in graph.ops:
        for tensor in op.given_inputs:
            if tensor not in ready:
                raise ModelError(f"the model is damaged: {op} reads {tensor} before anything has written it")
        for tensor in op.outputs:
            if tensor in ready:
                raise ModelError(f"the model is damaged: {op} writes {tensor}, which already has a value")
            ready.add(tensor)
    for tensor in graph.outputs:
        if tensor not in ready:
            raise ModelError(f"the model is damaged: nothing writes its output, {tensor}")


def link_subgraphs(graphs: list[Graph]) -> None:
    """Also keeps the file's custom ops apart from internal ops with the same names."""
    for graph in graphs:
        for op in graph.ops:
            op.kind = kind_in_files(op.kind)
            for option in _CALLS.get(op.kind, ()):
                if not 0 <= (index := op.options[option]) < len(graphs):
                    raise ModelError(f"the model is damaged: {op} calls subgraph {index} of {len(graphs)}")
                op.subgraphs.append(graphs[index])

    callees = {graph: {callee for op in graph.ops for callee in op.subgraphs} for graph in graphs}
    level = set(graphs)
    for _ in range(graphs[0].limits.max_nesting + 1):
        if not (level := {callee for graph in level for callee in callees[graph]}):
            return
    raise ModelError(
        f"subgraphs call themselves, or nest deeper than ModelLimits.max_nesting ({graphs[0].limits.max_nesting})"
    )


def spread_reasons(graphs: list[Graph]) -> None:
    """A subgraph cannot run if one that it calls cannot."""
    while callers := {
        graph: callee.unsupported_reason
        for graph in graphs
        if not graph.unsupported_reason
        for op in graph.ops
        for callee in op.subgraphs
        if callee.unsupported_reason
    }:
        for graph, reason in callers.items():
            graph.unsupported_reason = reason


def link_variables(graphs: list[Graph]) -> None:
    """Turns each VAR_HANDLE into a constant."""
    variables: dict[str, Variable] = {}
    for graph in graphs:
        for op in graph.ops:
            if op.kind != "VAR_HANDLE":
                continue
            if [tensor.dtype.hasobject for tensor in op.outputs] != [True]:
                raise ModelError(f"the model is damaged: {op} does not give one resource")
            name = b"/".join(op.options[key] or b"" for key in ("container", "shared_name")).decode(errors="replace")
            op.outputs[0].shape = ()
            op.outputs[0].data = np.array(variables.setdefault(name, Variable(name)))
        graph.ops = [op for op in graph.ops if op.kind != "VAR_HANDLE"]
