"""The side of a GpuDelegate that faces the interpreter."""

from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakSet

from ...core.errors import StateError
from ...interpreter.delegation import Schedule, Values
from ...interpreter.graph import ModelFile, Op, Shape, Tensor
from .bindings import Address, Binding
from .cache import unsupported_reasons
from .environment import Environment
from .gl.context import Context
from .open_sizes import OpenSizes
from .session import GpuSession
from .tensor_formats import name_of, quantised_input
from .tensors.handles import Allocation, allocation_of
from .tensors.tensor import GpuTensor


class GpuBackend:
    def __init__(self, environment: Environment, model: ModelFile) -> None:
        self.environment = environment
        self.model = model
        #: The objects that the delegate made. One that is no longer bound lives on while a GpuTensor has it.
        self.allocations: WeakSet[Allocation] = WeakSet()
        self._sessions: dict[int, GpuSession] = {}
        self._bindings: dict[int, dict[Address, Binding]] = defaultdict(dict)
        self._sizes = [OpenSizes([tensor.shape_signature for tensor in graph.inputs]) for graph in model.subgraphs]
        self._is_closed = False

    def unsupported_reasons(self, ops: list[Op]) -> list[str | None]:
        return unsupported_reasons(ops, self.environment.settings)

    def with_symbols(self, subgraph: int, input_shapes: Sequence[Shape]) -> list[Shape]:
        if not (subgraph in self._sessions and self._sessions[subgraph].has_run):
            self._sizes[subgraph].forget()  # scripts often allocate before their only resize
        is_open = self.environment.settings.has_open_sizes
        return self._sizes[subgraph].with_symbols(input_shapes) if is_open else [*input_shapes]

    def prepare(self, schedule: Schedule, values: Values) -> GpuSession:
        if self._is_closed:
            raise StateError("the delegate is closed")
        session = self._sessions[schedule.subgraph] = self.environment.context.within(self._prepare, schedule, values)
        return session

    def bind(self, context: Context, address: Address, binding: Binding | None) -> None:
        """The context is entered. If this raises, the earlier binding stays."""
        session, bindings = self._session(address), self._bindings[address.subgraph]
        if binding is None:
            bindings.pop(address, None)
        else:
            (binding.fit if session else binding.check)(context, self._tensor(address))
            self._note_allocation(binding)
            bindings[address] = binding
            if isinstance(binding.given, GpuTensor):
                self._tie(address, binding.given)
        if session:
            session.invalidate()
        context.resources.collect()  # deletes the replaced object, unless a GpuTensor still has it

    def is_bound(self, subgraph: int, is_output: bool, position: int) -> bool:
        bindings = self._bindings[subgraph]
        return bool(bindings) and Address(subgraph, is_output, position) in bindings

    def view(self, context: Context, address: Address) -> GpuTensor:
        """The context is entered."""
        tensor, binding = self._tensor(address), self._bindings[address.subgraph].get(address)
        if binding is None:
            raise StateError(
                f"{name_of(tensor)} is in host memory: bind an object to it first, or None with "
                "ObjectDef(..., user_provided=False) for one that the delegate allocates"
            )
        view = binding.view(context, tensor)
        self._note_allocation(binding)
        self._tie(address, view)
        return view

    @property
    def sessions(self) -> list[GpuSession]:
        """Of the subgraphs that are allocated."""
        return [session for _, session in sorted(self._sessions.items()) if not session.is_closed]

    def close(self) -> None:
        self._is_closed = True
        for session in self.sessions:
            session.close()
        for allocation in list(self.allocations):
            allocation.close()
        self._bindings.clear()

    def _prepare(self, context: Context, schedule: Schedule, values: Values) -> GpuSession:
        bindings = self._bindings[schedule.subgraph]
        session, earlier = (
            GpuSession(self.environment, schedule, values, bindings),
            self._sessions.get(schedule.subgraph),
        )
        session.has_run = bool(earlier and earlier.has_run)
        try:
            for address, binding in bindings.items():
                binding.fit(context, address.tensor_in(schedule.graph))
                self._note_allocation(binding)
            session.refresh()
        except BaseException:
            session.close()
            raise
        return session

    def _session(self, address: Address) -> GpuSession | None:
        session = self._sessions.get(address.subgraph)
        return None if session is None or session.is_closed else session

    def _tensor(self, address: Address) -> Tensor:
        """As it was last allocated, or else as the file has it."""
        session = self._sessions.get(address.subgraph)
        return address.tensor_in(session.schedule.graph if session else self.model.subgraphs[address.subgraph])

    def _tie(self, address: Address, view: GpuTensor) -> None:
        """Makes the view's copies count in the report, and tells `image_to_tensor` which input it fills."""
        view.ties.count_for(self.environment)
        if not address.is_output:
            view.ties.input = quantised_input(self._tensor(address))

    def _note_allocation(self, binding: Binding) -> None:
        if binding.owned is not None and (allocation := allocation_of(binding.owned.object)):
            self.allocations.add(allocation)
