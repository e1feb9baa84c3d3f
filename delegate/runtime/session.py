"""The delegate's share of one allocated subgraph: which object each executable reads and writes."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Mapping
from weakref import WeakSet

import numpy as np

from ...core.arrays import Array
from ...core.errors import StateError
from ...interpreter.delegation import Partition, Schedule, Values
from ...interpreter.graph import Tensor
from .bindings import Address, Binding
from .environment import Environment
from .executable import Executable
from .gl.buffers import OwnedBuffer, copy_array, read_buffer
from .gl.context import Context
from .gl.staging import StagedArrays
from .locations import Location, StagingArray, host_location, kernel_zeros, staging_for
from .state import StateBuffer
from .tensor_formats import kernel_format, name_of, quantised_input
from .tensors.handles import OpenGlBuffer, allocation_of
from .tensors.tensor import check_writable
from .tensors.ties import QuantisedInput

#: A smaller tensor is copied in about a microsecond.
_LEAST_STAGED_BYTES = 16 << 10


class GpuSession:
    """Only the last executable writes bound outputs, so all of them see the inputs as they were before the run."""

    def __init__(
        self, environment: Environment, schedule: Schedule, values: Values, bindings: Mapping[Address, Binding]
    ) -> None:
        """`bindings` are the subgraph's, fitted to it. After a change to them, call `invalidate`."""
        self.schedule = schedule
        self.is_closed = False
        #: Whether the subgraph has run at this size or an earlier one. It is up to date once the session is closed.
        self.has_run = False
        self._environment = environment
        self._values = values
        self._bindings = bindings
        graph, partitions = schedule.graph, schedule.partitions
        states = {
            part: {state: StateBuffer(kernel_zeros(state.before)) for state in part.states} for part in partitions
        }
        self._states = {state.before: buffer for each in states.values() for state, buffer in each.items()}
        self._executables = {part: Executable(environment, part, states[part]) for part in partitions if part.delegated}
        #: Before all partitions and after them. Most runs need neither.
        self._opening, self._closing = Executable(environment), Executable(environment)
        #: For `read` and `write`, by tensor and direction.
        self._transfers: dict[tuple[Tensor, bool], Executable] = defaultdict(lambda: Executable(environment))

        resident = {state for part in partitions for state in part.states}
        self._carried = {state.after for state in graph.states if state not in resident}
        self._read_on_host = self._carried.union(*(part.inputs for part in partitions if not part.delegated))
        self._read_on_gpu = {tensor for part in self._executables for tensor in part.inputs}
        self._made_on_gpu = {tensor for part in self._executables for tensor in part.outputs}

        self._host_locations: dict[Tensor, Location] = {}
        #: Buffers for the tensors that pass from one executable to a later one.
        self.links: dict[Tensor, OwnedBuffer] = {}
        self._runs: dict[Partition, Callable[[], None]] = {}
        #: What `read_later` has given out. Those that are still held are read before the session closes.
        self._unread: WeakSet[Callable[[], Array]] = WeakSet()
        #: The tensors whose arrays are reached directly, and the runner's staging buffers for others, if it has any.
        self._exposed: set[Tensor] = set()
        self._staged: StagedArrays | None = None
        #: The host arrays of floats that are bound to quantised inputs.
        self._real_arrays: list[tuple[QuantisedInput, Array]] = []
        self.invalidate()

    def invalidate(self) -> None:
        self._is_stale = True
        if self._staged:
            self._staged.write_back()
        self._locations: tuple[dict[Tensor, Location], list[tuple[Tensor, Location]]] | None = None

    def refresh(self) -> None:
        if self._is_stale:
            self._check_open()
            self._environment.context.within(self._connect)
            self._is_stale = False

    def begin(self) -> None:
        if self._is_stale:
            self.refresh()
        for input, array in self._real_arrays:
            input.check_values(array)
        self._open()

    def run(self, partition: Partition) -> None:
        self._runs[partition]()

    def end(self) -> None:
        self._finish()

    def read(self, tensor: Tensor, into: Array) -> bool:
        if self._staged and tensor in self._staged:
            self._staged.read(tensor, self._values[tensor], into)
        elif location := self._bound_location(tensor):
            self._check_open()
            self._transfer(tensor, location, host_location(tensor, into), is_read=True)
        elif tensor in self._states:
            self._check_open()
            into[...] = self._from_words(tensor, self._states[tensor].read())
        else:
            return False
        return True

    def read_later(self, tensor: Tensor) -> Callable[[], Array] | None:
        location = self._bound_location(tensor)
        if not location or isinstance(location.object, np.ndarray):
            return None
        buffer = OwnedBuffer(self._environment.context, kernel_format(tensor).nbytes)
        self._transfer(tensor, location, Location(kernel_format(tensor), OpenGlBuffer(buffer.id)), is_read=True)
        self._unread.add(read := functools.cache(lambda: self._download(tensor, buffer)))
        return read

    def write(self, tensor: Tensor, value: Array) -> bool:
        if self._staged and tensor in self._staged:
            self._staged.write(tensor, self._values[tensor], value)
            return True
        if tensor in self._states:
            self._check_open()
            staging = staging_for(tensor, value)
            staging.before_run()
            self._states[tensor].write(staging.on_gpu)
            self._environment.uploaded += staging.on_gpu.nbytes
            return True
        location = self._bound_location(tensor) if tensor in self.schedule.graph.inputs else None
        if location:
            self._check_open()
            check_writable(name_of(tensor), location.staging.stored if location.staging else location.object)
            self._transfer(tensor, host_location(tensor, value), location, is_read=False)
        return location is not None

    def copy(self, into: Array, source: Array) -> None:
        copy_array(into, source)

    def expose(self, tensor: Tensor) -> bool:
        if tensor in self._states or self._bound_location(tensor):
            return False
        if tensor not in self._exposed:
            self._exposed.add(tensor)
            self.invalidate()
        return True

    def close(self) -> None:
        with contextlib.suppress(StateError):  # the context was closed first
            for read in list(self._unread):
                read()
        self.is_closed = True
        self.has_run |= any(runner.has_run for each in self._executables.values() for runner in each.runners)
        self.invalidate()
        self._runs.clear()
        owners: list[Executable | OwnedBuffer | StateBuffer] = [*self.executables, *self._transfers.values()]
        for owner in (*owners, *self.links.values(), *self._states.values()):
            owner.close()
        self._environment.context.resources.collect()

    @property
    def executables(self) -> list[Executable]:
        """What a run runs, in its order."""
        return [self._opening, *self._executables.values(), self._closing]

    def host_copies(self) -> list[str]:
        """The tensors that are bound to GL objects, and that pass through host memory all the same."""
        inputs, outputs = self._bound()
        on_gpu = self._made_on_gpu | inputs.keys()
        return [
            f"{name_of(tensor)} is " + ("downloaded for a CPU op" if tensor in on_gpu else "uploaded from the host")
            for tensor, location in (*inputs.items(), *outputs)
            if not isinstance(location.object, np.ndarray) and (tensor in self._read_on_host or tensor not in on_gpu)
        ]

    def _bound(self) -> tuple[dict[Tensor, Location], list[tuple[Tensor, Location]]]:
        inputs, outputs = {}, []
        for address, binding in sorted(self._bindings.items()):
            tensor, location = address.tensor_in(self.schedule.graph), binding.location
            assert location
            if address.is_output:
                outputs.append((tensor, location))
            else:
                inputs[tensor] = location
        return inputs, outputs

    def _connect(self, context: Context) -> None:
        inputs, outputs = self._bound()
        for tensor, location in (*inputs.items(), *outputs):
            if allocation := allocation_of(location.object):
                allocation.check(name_of(tensor))
                allocation.watchers.add(self)

        def source(tensor: Tensor) -> Location:
            return inputs.get(tensor) or (self._link(tensor) if tensor in self._made_on_gpu else self._host(tensor))

        self._real_arrays = [
            (input, obj)
            for tensor, (_, obj, staging) in inputs.items()
            if not staging
            and isinstance(obj, np.ndarray)
            and obj.dtype.kind == "f"
            and (input := quantised_input(tensor))
        ]
        bound_outputs = {tensor for tensor, _ in outputs}
        wanted_on_host = self._read_on_host | (set(self.schedule.graph.outputs) - bound_outputs)
        fetched = {tensor: location for tensor, location in inputs.items() if tensor in self._read_on_host}
        self._open = self._opening.connect(fetched, [(tensor, self._host(tensor)) for tensor in fetched])
        for part, executable in self._executables.items():
            is_last = part is self.schedule.partitions[-1]
            sources = {tensor: source(tensor) for tensor in part.inputs}
            sinks = [(tensor, self._host(tensor)) for tensor in part.outputs if tensor in wanted_on_host]
            passed_on = self._read_on_gpu if is_last else self._read_on_gpu | bound_outputs
            sinks += [(tensor, self._link(tensor)) for tensor in part.outputs if tensor in passed_on]
            if is_last:
                sources |= {tensor: source(tensor) for tensor, _ in outputs if tensor not in part.outputs}
                sinks, outputs = sinks + outputs, []
            may_stage = self._tensors_to_stage(sinks)
            self._runs[part] = executable.connect(sources, sinks, may_stage)
            self._staged = executable.current.runner.staged if may_stage and executable.current else None
        self._finish = self._closing.connect({tensor: source(tensor) for tensor, _ in outputs}, outputs)

    def _tensors_to_stage(self, sinks: list[tuple[Tensor, Location]]) -> set[Tensor]:
        """The large inputs and outputs on the host that only `read` and `write` reach.

        An input may be written while no run is in flight, which is certain only if each run waits for a download.
        """
        graph = self.schedule.graph
        downloads = any(tensor.size and isinstance(location.object, np.ndarray) for tensor, location in sinks)
        if (
            len(self.schedule.partitions) > 1
            or not downloads
            or "staged_tensors" in self._environment.settings.disabled
        ):
            return set()
        tensors = (set(graph.inputs) ^ set(graph.outputs)) - self._exposed - graph.counts.keys()
        tensors -= {address.tensor_in(graph) for address in self._bindings}
        return {tensor for tensor in tensors if self._values[tensor].nbytes >= _LEAST_STAGED_BYTES}

    def _host(self, tensor: Tensor) -> Location:
        if tensor not in self._host_locations:
            self._host_locations[tensor] = host_location(tensor, self._values[tensor])
        return self._host_locations[tensor]

    def _link(self, tensor: Tensor) -> Location:
        format = kernel_format(tensor)
        if tensor not in self.links:
            self.links[tensor] = OwnedBuffer(self._environment.context, format.nbytes)
        return Location(format, OpenGlBuffer(self.links[tensor].id))

    def _bound_location(self, tensor: Tensor) -> Location | None:
        if not self._bindings:
            return None
        inputs, outputs = self._locations = self._locations or self._bound()
        if tensor in self.schedule.graph.inputs:
            return inputs.get(tensor)
        # A state must not come back rounded to the type of the object, and the host has it anyway.
        return None if tensor in self._carried else dict(outputs).get(tensor)

    def _transfer(self, tensor: Tensor, source: Location, sink: Location, *, is_read: bool) -> None:
        if allocation := allocation_of((source if is_read else sink).object):
            allocation.check(name_of(tensor))
        executable = self._transfers[tensor, is_read]
        self._environment.context.reserved(lambda _: executable.connect({tensor: source}, [(tensor, sink)])())

    def _download(self, tensor: Tensor, buffer: OwnedBuffer) -> Array:
        read_buffer(self._environment.context, buffer.id, 0, words := kernel_zeros(tensor))
        return self._from_words(tensor, words)

    def _from_words(self, tensor: Tensor, words: Array) -> Array:
        self._environment.downloaded += words.nbytes
        staging = StagingArray(tensor, np.empty(tensor.shape, tensor.dtype), words)
        staging.after_run()
        return staging.stored

    def _check_open(self) -> None:
        if self.is_closed:
            raise StateError("the delegate is closed")
