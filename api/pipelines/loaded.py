"""A traced function in a context: each run binds the call's objects, and makes one call of the executor."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..core.plan import StepKind
from ..delegate.runtime.executable import Environment, Executable
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.linking import state_name
from ..delegate.runtime.locations import Location
from ..delegate.runtime.report import PlacedOp, Report
from ..delegate.runtime.tensors.running import Recent
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..interpreter.delegation import Partition
from ..interpreter.graph import printable
from .arguments import Arguments
from .dtypes import narrowed
from .program import Program
from .results import OutputPool, given_sink
from .structures import unflatten

#: A program stays compiled for this many combinations of output textures.
_KEPT = 4


class LoadedProgram:
    def __init__(self, environment: Environment, program: Program) -> None:
        self.program = program
        self.pools = [OutputPool(environment.context, tensor) for tensor in program.outputs]
        self.compiled: Recent[tuple[Partition, Executable]] = Recent(_KEPT, lambda entry: entry[1].close())
        self._environment = environment

    def run(self, arguments: Arguments, out: Any, on_host: bool) -> Any:
        """The context is entered, or else reserved if no argument `needs_gl`, nor `out`."""
        program, context = self.program, self._environment.context
        targets = [np.empty(t.shape, t.dtype) for t in program.outputs] if on_host else targets_of(program, out)
        targets += [_to_write_back(program, arguments, position) for position in program.changed_inputs]
        results: list[Any] = []
        sinks = []
        for tensor, pool, target in zip(program.outputs, self.pools, targets, strict=True):
            if target is None:
                results.append(pooled := pool.take())
                sinks.append(Location(pool.format, pooled.object))
            else:
                results.append(target)
                sinks.append(given_sink(context, tensor, target, arguments.locations))
        for result in (*results, *arguments.gpu_tensors):
            if isinstance(result, GpuTensor):
                result._ties.traffic[id(self._environment)] = self._environment

        key: Hashable = tuple([sink.format.texture and sink.format for sink in sinks])
        partition, executable = self.compiled.get(key, lambda: context._within(self._compile, sinks))
        sources = dict(zip(program.inputs, arguments.locations, strict=True))
        run = executable.connect(sources, [*zip(partition.outputs, sinks, strict=True)])
        for state in program.changed_states:
            state._version += 1
        if executable.current:
            executable.current.runner.set_parameters(0, arguments.parameters)
            try:
                run()
            finally:
                executable.current.runner.forget_host_arrays()
        return unflatten(program.result, iter(results))

    def close(self) -> None:
        while self.compiled.values:
            self.compiled.values.popitem()[1][1].close()

    def _compile(self, context: Context, sinks: list[Location]) -> tuple[Partition, Executable]:
        partition, direct = self.program.partition([sink.format for sink in sinks])
        executable = Executable(self._environment, partition, direct)
        for owner, state in self.program.states.items():
            executable.buffers[state_name(state)] = owner._buffer_in(context)
        return partition, executable


def targets_of(program: Program, out: Any) -> list[Any]:
    """The caller's object for each of the function's results, or None."""
    given = [] if out is None else [*out] if isinstance(out, list | tuple) else [out]
    count = len(program.outputs) - len(program.changed_inputs)
    if len(given) > count:
        raise ArgumentError(f"expected at most {count} objects as `out`, one for each result, but got {len(given)}")
    return given + [None] * (count - len(given))


def _to_write_back(program: Program, arguments: Arguments, position: int) -> Any:
    """The caller's object for an input that the function changes in place, as NumPy would change the caller's array."""
    given, name = arguments.inputs[position], program.inputs[position].name
    others = [each for number, each in enumerate(arguments.inputs) if number != position]
    if isinstance(given, GpuTensor):
        is_shared = any(isinstance(each, GpuTensor) and each.object is given.object for each in others)
    elif isinstance(given, np.ndarray) and given.flags.writeable and given.dtype == narrowed(given.dtype):
        is_shared = any(isinstance(each, np.ndarray) and np.shares_memory(each, given) for each in others)
    else:
        kind = f"an array of {given.dtype}" if isinstance(given, np.ndarray) else type(given).__name__
        raise ArgumentError(
            f"the function changes {name} in place, so expected a GpuTensor or a writable array of a type that the GPU "
            f"has, but got {kind}: change {name}.copy() instead"
        )
    if is_shared:
        raise ArgumentError(f"the function changes {name} in place, but another argument has the same memory")
    return given


def report_of(environment: Environment, programs: list[LoadedProgram]) -> Report:
    """The programs are in the order of their last use."""
    compiled = [entry for program in programs for entry in program.compiled.values.values()]
    runners = [runner for _, executable in compiled for runner in executable.runners]
    buffers = {buffer for runner in runners for buffer in runner.buffers}
    buffers.update(buffer for program in programs for pool in program.pools for buffer in pool.buffers)
    uploaded, downloaded, held = (sum(runner.traffic[i] for runner in runners) for i in range(3))
    ops = [op for partition, _ in compiled[-1:] for op in partition.ops]
    steps = [step for _, executable in compiled[-1:] if executable.current for step in executable.current.steps]
    return Report(
        renderer=environment.context.renderer,
        is_software=environment.context.is_software,
        gpu_ops=[PlacedOp(printable(op.kind), op.index, 0) for op in ops],
        cpu_ops=[],
        dispatches=sum(step.kind == StepKind.DISPATCH for step in steps),
        memory_bytes=held + sum(buffer.size for buffer in buffers),
        bytes_uploaded=environment.uploaded + uploaded,
        bytes_downloaded=environment.downloaded + downloaded,
        host_copies=[],
    )
