"""The way from a subgraph as the file has it to the graph that runs."""

from collections.abc import Callable, Mapping

from . import control  # noqa: F401 (it defines IF, WHILE and the variable ops)
from .graph import Graph, Shape, reachable_ops
from .graph.passes.bounds import bound_sizes
from .graph.passes.composites import inline_composites
from .graph.passes.dilation import restore_dilations
from .graph.passes.spectra import make_spectra_real
from .graph.passes.states import expose_recurrent_states, expose_resource_variables
from .graph.passes.tensor_lists import join_rows
from .graph.passes.transposes import cancel_transposes
from .graph.passes.unrolling import unroll_loops
from .graph.passes.weights import bypass_dequantize
from .graph.repeats import join_repeats
from .graph.specialise import specialise

_MOST_ROUNDS = 8


def prepare_graph(
    original: Graph,
    input_shapes: Mapping[int, Shape],
    disabled: frozenset[str] = frozenset(),
    keep_all: bool = False,
    *,
    for_delegate: bool = False,
) -> Graph:
    """With `keep_all`, every tensor that the file's ops make is an output too, after the real ones.

    `for_delegate` adds the passes that give a delegate static shapes, straight-line code and real tensors. NumPy is
    quicker without them.
    """

    def fit(graph: Graph) -> Graph:
        graph = specialise(graph, input_shapes)
        return _unrolled(graph, disabled) if for_delegate and "unrolling" not in disabled else graph

    graph = original.translate(input_shapes) if original.translate else original
    if keep_all:
        graph = graph.copy()
        outputs = set(graph.outputs)
        graph.outputs += [tensor for op in graph.ops for tensor in op.outputs if tensor not in outputs]
    graph = inline_composites(graph)
    if for_delegate and "packed_weights" not in disabled:
        graph = bypass_dequantize(graph)
    graph = _fit_with_states(expose_recurrent_states(graph), fit)
    if for_delegate:
        graph = join_repeats(_without_complex(_bounded(graph, disabled, pad_outputs=True), disabled))
    return graph if keep_all else _simplify(graph, disabled)


def _unrolled(graph: Graph, disabled: frozenset[str]) -> Graph:
    return unroll_loops(graph, lambda branch: _finish_branch(branch, disabled), disabled)


def _finish_branch(graph: Graph, disabled: frozenset[str]) -> Graph:
    return _simplify(_without_complex(_bounded(graph, disabled, pad_outputs=False), disabled), disabled)


def _without_complex(graph: Graph, disabled: frozenset[str]) -> Graph:
    return make_spectra_real(graph) if "spectra" not in disabled else graph


def _bounded(graph: Graph, disabled: frozenset[str], pad_outputs: bool) -> Graph:
    """Bounding may give a WHILE or an IF static arguments. It then gets another chance, and so do the ops after it."""
    if "bounds" in disabled:
        return graph
    for _ in range(_MOST_ROUNDS):
        waiting = _calls_with_dynamic_arguments(graph)
        bounded = bound_sizes(graph, pad_outputs=pad_outputs)
        # The rows of a list may have become static only now.
        graph = join_rows(bounded) if bounded is not graph and "tensor_lists" not in disabled else bounded
        if _calls_with_dynamic_arguments(graph) == waiting or "unrolling" in disabled:
            break
        graph = _unrolled(graph, disabled)
    return graph


def _calls_with_dynamic_arguments(graph: Graph) -> int:
    return sum(any(tensor.is_dynamic for tensor in op.given_inputs) for op in graph.ops if op.subgraphs)


def _simplify(graph: Graph, disabled: frozenset[str]) -> Graph:
    if "transposes" not in disabled:
        graph = cancel_transposes(graph)
    if "dilation" not in disabled:
        graph = restore_dilations(graph)
    return graph


def _fit_with_states(graph: Graph, fit: Callable[[Graph], Graph]) -> Graph:
    """Resource variables become states, unless a called subgraph uses one or one changes its shape."""
    if _can_expose_variables(graph):
        return _with_states(graph, fit) or fit(graph)
    graph = fit(graph)  # which may unroll the loops that use variables
    return (_can_expose_variables(graph) and _with_states(graph, fit)) or graph


def _with_states(graph: Graph, fit: Callable[[Graph], Graph]) -> Graph | None:
    exposed = fit(expose_resource_variables(graph))
    keep_shapes = all(
        not state.after.is_dynamic and state.after.shape == state.before.shape for state in exposed.states
    )
    return exposed if keep_shapes else None


def _can_expose_variables(graph: Graph) -> bool:
    callees = {callee for op in graph.ops if op.kind != "CALL_ONCE" for callee in op.subgraphs}
    return any(op.kind.endswith("_VARIABLE") for op in graph.ops) and not any(
        op.kind.endswith("_VARIABLE") for op in reachable_ops(*callees)
    )
