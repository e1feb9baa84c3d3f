"""Keeps a model's resource variables in step between its signatures."""

from .control import call
from .execution import Execution
from .graph import Graph, reachable_ops
from .graph.ops.rules import expect


class Variables:
    """The subgraph that ran last holds the current values, perhaps on the GPU. They move only when another runs."""

    def __init__(self) -> None:
        self.holder: Execution | None = None
        self._initialisers: set[Graph] = set()

    def initialise(self, graph: Graph) -> None:
        """Brings the values to the host, and runs the subgraphs of the CALL_ONCE ops that have not run yet."""
        self.hand_to(None)
        for op in reachable_ops(graph):
            if op.kind == "CALL_ONCE" and (callee := op.subgraphs[0]) not in self._initialisers:
                expect(not callee.inputs, f"{op} to call a subgraph with no inputs", f"one with {len(callee.inputs)}")
                call(callee, [])
                self._initialisers.add(callee)

    def hand_to(self, execution: Execution | None) -> None:
        if self.holder:
            self.holder.store_variables()
            self.holder = None
        if execution:
            execution.load_variables()
            self.holder = execution
