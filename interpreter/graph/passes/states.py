"""Turns variables into `Graph.states`. The ops that remain are pure, so a delegate can keep the state with it."""

from ..nodes import CarriedState, Graph, Op, Tensor, Variable
from ..ops import DEFINITIONS
from .building import copy_ops

_ACCESSES = {"READ_VARIABLE": (1, 1), "ASSIGN_VARIABLE": (2, 0)}  # their numbers of inputs and outputs


def expose_recurrent_states(original: Graph) -> Graph:
    """Gives each recurrent op an extra output for each of the variable tensors that it updates in place."""
    if not any(tensor.is_variable for tensor in original.tensors):
        return original
    graph = original.copy()
    latest = {tensor: tensor for tensor in graph.tensors if tensor.is_variable}
    for op in graph.ops:
        definition = DEFINITIONS.get(op.kind)
        updated = [t for i, t in enumerate(op.inputs) if t in latest and definition and i in definition.state_inputs]
        op.inputs = [tensor and latest.get(tensor, tensor) for tensor in op.inputs]
        for tensor in filter(None, updated):
            latest[tensor] = graph.add_tensor(tensor, is_variable=False)
            op.outputs.append(latest[tensor])
    graph.states += [CarriedState(f"tensor {before.index}", before, after) for before, after in latest.items()]
    return graph


def expose_resource_variables(original: Graph) -> Graph:
    """Removes the READ_VARIABLE and ASSIGN_VARIABLE ops of each variable that has a value already.

    Subgraphs that the graph calls must not use variables. The caller checks that each state keeps its shape.
    """
    graph = original.copy()
    outputs = set(graph.outputs)
    states: dict[Variable, CarriedState] = {}
    aliases: dict[Tensor, Tensor] = {}
    ops, graph.ops = graph.ops, []
    for op in ops:
        op.inputs = [tensor and aliases.get(tensor, tensor) for tensor in op.inputs]
        variable = _variable_of(op)
        if variable is None or variable.value is None:
            graph.ops.append(op)
            continue
        tensor = op.outputs[0] if op.outputs else op.given_inputs[1]
        if variable not in states:
            before = graph.add_tensor(tensor, name=variable.name, shape=variable.value.shape, data=None)
            before.is_dynamic = False
            states[variable] = CarriedState(variable.name, before, before, variable)
        state = states[variable]
        if (tensor.dtype, tensor.quantization) != (variable.value.dtype, state.before.quantization):
            return original
        if op.kind == "ASSIGN_VARIABLE":
            state.after = tensor
        elif tensor in outputs:
            graph.ops += copy_ops(graph, state.after, tensor, op.index)
        else:
            aliases[tensor] = state.after
    # A handle that goes anywhere else could reach a variable behind its state's back.
    for op in graph.ops:
        if any(tensor.dtype.hasobject for tensor in op.given_inputs) and not _variable_of(op):
            return original
    graph.states += states.values()
    return graph


def _variable_of(op: Op) -> Variable | None:
    if _ACCESSES.get(op.kind) != (len(op.inputs), len(op.outputs)) or None in op.inputs:
        return None
    handle = op.given_inputs[0].data
    return handle.item() if handle is not None and handle.shape == () and handle.dtype.hasobject else None
