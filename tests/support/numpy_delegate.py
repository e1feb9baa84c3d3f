"""A delegate that computes with NumPy, to test the interpreter's side of the protocol with no GL."""

import numpy as np

from glinfer.interpreter.graph.ops import evaluate

from .cases import Case, check


class Device:
    """Refuses the ops named in `refused`. Like a GPU delegate it keeps states, and the arrays it was given."""

    def __init__(self, *refused):
        self.refused = refused
        self.sessions = []

    def attach(self, model):
        return self

    def unsupported_reasons(self, ops):
        return ["refused" if op.kind in self.refused else None for op in ops]

    def with_symbols(self, subgraph, shapes):
        return shapes

    def prepare(self, schedule, values):
        self.sessions.append(DeviceSession(schedule, values))
        return self.sessions[-1]

    def is_bound(self, subgraph, is_output, position):
        return False


class DeviceSession:
    def __init__(self, schedule, values):
        self.schedule = schedule
        self.arrays = dict(values)
        self.states = {state.before: None for part in schedule.partitions for state in part.states}
        self.state_transfers = 0
        self.closed = False

    def begin(self):
        assert not self.closed

    end = begin

    def run(self, partition):
        memory = {tensor: self.arrays[tensor].copy() for tensor in partition.inputs} | self.states
        for op in partition.ops:
            inputs = [tensor and (memory[tensor] if tensor.data is None else tensor.data) for tensor in op.inputs]
            memory.update(zip(op.outputs, evaluate(op, inputs), strict=True))
            assert [np.shape(memory[tensor]) for tensor in op.outputs] == [tensor.shape for tensor in op.outputs]
        for tensor in partition.outputs:
            self.arrays[tensor][...] = memory[tensor]
        self.states.update((state.before, memory[state.after]) for state in partition.states)

    def read(self, tensor, into):
        self.state_transfers += tensor in self.states
        if tensor in self.states:
            into[...] = self.states[tensor]
        return tensor in self.states

    copy = staticmethod(np.copyto)

    def expose(self, tensor):
        return tensor not in self.states

    def read_later(self, tensor):
        return None

    def write(self, tensor, value):
        if tensor in self.states:
            self.state_transfers += 1
            self.states[tensor] = value.copy()
        return tensor in self.states

    def close(self):
        self.closed = True


def checked_schedule(make):
    """The schedule of a `Case`, or of a function that makes one, once its results are known to be right."""
    check(make if isinstance(make, Case) else Case("", make), [device := Device()])
    return device.sessions[0].schedule
