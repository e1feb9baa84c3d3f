"""A traced function in a context: each run binds the call's objects, and makes one call of the executor."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..delegate.runtime.environment import Environment
from ..delegate.runtime.executable import Executable
from ..delegate.runtime.locations import Location
from ..delegate.runtime.outputs import OutputPool, given_sink
from ..delegate.runtime.tensors.running import Recent
from ..delegate.runtime.tensors.tensor import GpuTensor
from .arguments import Arguments
from .dtypes import narrowed
from .program import TracedFunction
from .structures import unflatten

#: A program stays compiled for this many combinations of output textures.
_KEPT = 4


class LoadedProgram:
    def __init__(self, environment: Environment, program: TracedFunction) -> None:
        self.program = program
        self.pools = [OutputPool(environment.context, tensor) for tensor in program.outputs]
        self.compiled: Recent[Executable] = Recent(_KEPT, Executable.close)
        #: Whether the last run converted an array on the host.
        self.stages_arrays = False
        self._environment = environment

    def run(self, arguments: Arguments, out: Any, on_host: bool) -> Any:
        """The context is reserved."""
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
                result.ties.count_for(self._environment)

        self.stages_arrays = any(each.staging for each in (*arguments.locations, *sinks))
        key: Hashable = tuple([sink.format.texture and sink.format for sink in sinks])
        executable = self.compiled.get(key, lambda: self._executable(sinks))
        assert executable.partition
        sources = dict(zip(program.inputs, arguments.locations, strict=True))
        run = executable.connect(sources, [*zip(executable.partition.outputs, sinks, strict=True)])
        for state in program.changed_states:
            state.version += 1
        if executable.current:
            executable.current.runner.set_parameters(0, arguments.parameters)
            try:
                run()
            finally:
                executable.current.runner.forget_host_arrays()
        return unflatten(program.result, iter(results))

    def close(self) -> None:
        self.compiled.clear()

    def _executable(self, sinks: list[Location]) -> Executable:
        partition, direct = self.program.partition([sink.format for sink in sinks])
        return Executable(self._environment, partition, self.program.state_buffers, direct)


def targets_of(program: TracedFunction, out: Any) -> list[Any]:
    """The caller's object for each of the function's results, or None."""
    given = [] if out is None else [*out] if isinstance(out, list | tuple) else [out]
    count = len(program.outputs) - len(program.changed_inputs)
    if len(given) > count:
        raise ArgumentError(f"expected at most {count} objects as `out`, one for each result, but got {len(given)}")
    return given + [None] * (count - len(given))


def _to_write_back(program: TracedFunction, arguments: Arguments, position: int) -> Any:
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
