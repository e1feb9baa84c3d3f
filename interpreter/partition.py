"""Splits a graph between a delegate and the CPU, with as few crossings as its dependencies allow."""

from collections import defaultdict

from .delegation import Partition, Schedule, SupportCheck
from .graph import Graph, Op, Tensor
from .graph.ops import has_effects


def make_schedule(subgraph: int, graph: Graph, backend: SupportCheck | None) -> Schedule:
    reasons = _reasons(graph.ops, backend) if backend else dict.fromkeys(graph.ops, "there is no delegate")
    groups = min((_group(graph.ops, reasons, first) for first in (True, False)), key=len)
    partitions = [Partition(ops[0] not in reasons, ops, [], []) for ops in groups]
    _connect(graph, partitions)
    return Schedule(subgraph, graph, partitions, reasons)


def _reasons(ops: list[Op], backend: SupportCheck) -> dict[Op, str]:
    reasons = {op: _own_reason(op) for op in ops}
    offered = [op for op in ops if reasons[op] is None]
    reasons.update(zip(offered, backend.unsupported_reasons(offered), strict=True))
    return {op: reason for op, reason in reasons.items() if reason is not None}


def _own_reason(op: Op) -> str | None:
    """Why no delegate is offered this op."""
    if op.kind == "WHILE":
        return op.obstacle or "loops run on the CPU unless they are unrolled"
    if has_effects(op):
        return "a branch uses a variable or a custom op" if op.subgraphs else "it has a kernel for the CPU only"
    if any(tensor.is_dynamic for tensor in (*op.given_inputs, *op.outputs)):
        return op.obstacle or "its shapes depend on data"
    return None


def _group(ops: list[Op], reasons: dict[Op, str], delegate_first: bool) -> list[list[Op]]:
    """The two sides take turns, and each op runs in the earliest turn of its side that has its inputs."""
    ready: dict[Tensor, int] = {}
    turns = defaultdict(list)
    last_effect = 0
    for op in ops:
        turn = max((ready.get(tensor, 0) for tensor in op.given_inputs), default=0)
        turn += (turn + ((op in reasons) == delegate_first)) % 2
        if has_effects(op):
            turn = last_effect = max(turn, last_effect)
        turns[turn].append(op)
        ready.update(dict.fromkeys(op.outputs, turn))
    return [turns[turn] for turn in sorted(turns)]


def _connect(graph: Graph, partitions: list[Partition]) -> None:
    maker = {tensor: part for part in partitions for op in part.ops for tensor in op.outputs}
    readers = defaultdict(set)
    for part in partitions:
        for op in part.ops:
            for tensor in op.given_inputs:
                readers[tensor].add(part)

    outputs = set(graph.outputs)
    exported = set(outputs)
    afters = {state.after for state in graph.states}
    for state in graph.states:
        home = maker.get(state.after)
        private = state.before not in outputs and state.before not in afters
        if home and home.delegated and private and readers[state.before] <= {home}:
            home.states.append(state)
        else:
            exported.add(state.after)

    for part in partitions:
        resident = {state.before for state in part.states}
        read = dict.fromkeys(tensor for op in part.ops for tensor in op.given_inputs)
        part.inputs = [t for t in read if t.data is None and maker.get(t) is not part and t not in resident]
        part.outputs = [t for op in part.ops for t in op.outputs if t in exported or readers[t] - {part}]
