"""The way from a subgraph as the file has it to the graph that runs."""

from collections.abc import Mapping

from ..core.switches import enabled
from .control import reachable_ops
from .graph import Graph, Shape
from .passes.composites import inline_composites
from .passes.dilation import restore_dilations
from .passes.states import expose_recurrent_states, expose_resource_variables
from .passes.transposes import cancel_transposes
from .specialise import specialise


def prepare_graph(original: Graph, input_shapes: Mapping[int, Shape], keep_all: bool = False) -> Graph:
    """With `keep_all`, every tensor that the file's ops make is an output too, after the real ones."""
    graph = original
    if keep_all:
        graph = graph.copy()
        outputs = set(graph.outputs)
        graph.outputs += [tensor for op in graph.ops for tensor in op.outputs if tensor not in outputs]
    graph = _specialise_with_states(expose_recurrent_states(inline_composites(graph)), input_shapes)
    if enabled("transposes") and not keep_all:
        graph = cancel_transposes(graph)
    if enabled("dilation") and not keep_all:
        graph = restore_dilations(graph)
    return graph


def _specialise_with_states(graph: Graph, input_shapes: Mapping[int, Shape]) -> Graph:
    """Resource variables become states, unless a called subgraph uses one or one changes its shape."""
    if _can_expose_variables(graph):
        exposed = specialise(expose_resource_variables(graph), input_shapes)
        if all(not state.after.is_dynamic and state.after.shape == state.before.shape for state in exposed.states):
            return exposed
    return specialise(graph, input_shapes)


def _can_expose_variables(graph: Graph) -> bool:
    callees = {callee for op in graph.ops if op.kind != "CALL_ONCE" for callee in op.subgraphs}
    return any(op.kind.endswith("_VARIABLE") for op in graph.ops) and not any(
        op.kind.endswith("_VARIABLE") for op in reachable_ops(*callees)
    )
