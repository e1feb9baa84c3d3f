"""One subgraph, allocated and ready to run."""

import functools
from collections.abc import Callable

import numpy as np

from ..core.arrays import Array
from ..core.errors import OpError
from .delegation import Backend, Partition, Values
from .graph import Graph, Tensor, printable
from .host import HostRun
from .partition import make_schedule


class Execution:
    def __init__(self, subgraph: int, graph: Graph, backend: Backend | None) -> None:
        self.graph = graph
        self.schedule = make_schedule(subgraph, graph, backend)
        partitions = self.schedule.partitions
        resident = {state for partition in partitions for state in partition.states}
        self._carried = [state for state in graph.states if state not in resident and state.after is not state.before]

        # Each tensor that outlives a partition has an array from the start. Unless its shape depends on data, the
        # array is only ever written into, so a delegate may keep its address or put one of its own in its place.
        lasting = [*graph.inputs, *graph.outputs, *(tensor for partition in partitions for tensor in partition.outputs)]
        lasting += [state.before for state in graph.states] + [state.after for state in self._carried]
        self.values: Values = {t: np.zeros(t.shape, t.dtype) if t.data is None else t.data.copy() for t in lasting}

        self.session = backend.prepare(self.schedule, self.values) if backend else None
        self._copy = self.session.copy if self.session else np.copyto
        self._steps = [self._step(partition) for partition in partitions]
        if self.session:
            self._steps = [self.session.begin, *self._steps, self.session.end]
        self.reset_recurrent_states()
        self.has_run = False

    def run(self) -> None:
        self.has_run = True
        for step in self._steps:
            step()
        if self._carried:
            self._carry_states()

    def read(self, tensor: Tensor, into: Array | None = None) -> Array:
        """A copy of a tensor that is in `values`, without its padding. `into` is for one that has a fixed shape."""
        value = self.values[tensor]
        result = np.empty(value.shape, value.dtype) if into is None else into
        if not (self.session and self.session.read(tensor, result)):
            self._copy(result, value)
        return self.unpadded(tensor, result).copy() if tensor in self.graph.counts else result

    def unpadded(self, tensor: Tensor, value: Array) -> Array:
        """A view of the valid part of the tensor's value."""
        if tensor not in self.graph.counts:
            return value
        axis, count = self.graph.counts[tensor]
        return value[(slice(None),) * axis + (slice(int(self.read(count))),)]

    def write(self, tensor: Tensor, value: Array) -> None:
        if not (self.session and self.session.write(tensor, value)):
            self._copy(self.values[tensor], value)

    def reset_recurrent_states(self) -> None:
        for state in self.graph.states:
            if state.variable is None:
                tensor, zeros = state.before, np.zeros(state.before.shape, state.before.dtype)
                self.write(tensor, tensor.quantization.to_stored(zeros, tensor.dtype) if tensor.quantization else zeros)

    def load_variables(self) -> None:
        for state in self.graph.states:
            if state.variable and (value := state.variable.value) is not None:
                if (value.shape, value.dtype) != (state.before.shape, state.before.dtype):
                    raise OpError(
                        f"expected variable '{printable(state.key)}' to stay {list(state.before.shape)} "
                        f"{state.before.dtype}, but another signature made it {list(value.shape)} {value.dtype}"
                    )
                self.write(state.before, value)

    def store_variables(self) -> None:
        for state in self.graph.states:
            if state.variable:
                state.variable.value = self.read(state.before)

    def close(self) -> None:
        if self.session:
            self.session.close()

    def _step(self, partition: Partition) -> Callable[[], None]:
        if self.session and partition.delegated:
            return functools.partial(self.session.run, partition)
        return functools.partial(
            _run_on_host, HostRun(self.graph, partition.ops, partition.outputs), partition, self.values
        )

    def _carry_states(self) -> None:
        # All are read first: one state's `after` may be another's `before`.
        for state, value in [(state, self.read(state.after)) for state in self._carried]:
            self.write(state.before, value)


def _run_on_host(run: HostRun, partition: Partition, values: Values) -> None:
    results = run({tensor: values[tensor] for tensor in partition.inputs})
    for tensor in partition.outputs:
        if tensor.is_dynamic:
            values[tensor] = results[tensor].copy()
        else:
            values[tensor][...] = results[tensor]
