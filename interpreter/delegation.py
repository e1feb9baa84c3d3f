"""All that the interpreter knows about a delegate, and all that a delegate knows about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..core.arrays import Array
from .graph import CarriedState, Graph, ModelFile, Op, Shape, Tensor

#: The tensors in host memory, as stored values. The arrays of a graph's inputs, and those that a delegate
#: puts here, keep their address from run to run.
Values = dict[Tensor, Array]


@dataclass(eq=False)
class Partition:
    """Ops that run one after another in the same place."""

    delegated: bool
    ops: list[Op]
    #: What it reads from outside, constants and `states` aside.
    inputs: list[Tensor]
    #: What it makes for later partitions, for the graph's outputs, and for states that the host carries.
    outputs: list[Tensor]
    #: States that only this delegated partition touches. They live with the delegate.
    states: list[CarriedState] = field(default_factory=list)


@dataclass(eq=False)
class Schedule:
    subgraph: int
    graph: Graph
    partitions: list[Partition]
    #: Why each op outside the delegated partitions was refused.
    reasons: dict[Op, str]


class Session(Protocol):
    """A delegate's share of one schedule. A run is `begin`, `run` for each delegated partition, and `end`."""

    def begin(self) -> None:
        """Brings to the host those inputs that live with the delegate and that CPU ops read."""

    def run(self, partition: Partition) -> None:
        """Runs a partition, and leaves in the values whichever of its outputs the host needs."""

    def end(self) -> None:
        """Takes from the host those outputs that live with the delegate and that it did not make."""

    def read(self, tensor: Tensor, into: Array) -> bool:
        """Copies an input, an output or a state's `before` if it lives with the delegate, and says whether it does."""

    def read_later(self, tensor: Tensor) -> Callable[[], Array] | None:
        """If the output lies in a GL object, copies it on the GPU and gives a function that downloads the copy."""

    def write(self, tensor: Tensor, value: Array) -> bool:
        """Sets an input or a state's `before` if it lives with the delegate, and says whether it does."""

    def copy(self, into: Array, source: Array) -> None:
        """Copies between host arrays of one shape and type, with several threads if they are large."""

    def expose(self, tensor: Tensor) -> bool:
        """From now on the tensor's array holds its values. False if it cannot, as it is bound or is a state."""

    def close(self) -> None: ...


class SupportCheck(Protocol):
    def unsupported_reasons(self, ops: list[Op]) -> list[str | None]:
        """For each op, why the delegate cannot take it, or None if it can."""


class Backend(SupportCheck, Protocol):
    def prepare(self, schedule: Schedule, values: Values) -> Session:
        """Called for each subgraph that is allocated, after closing that subgraph's earlier session."""

    def with_symbols(self, subgraph: int, input_shapes: Sequence[Shape]) -> list[Shape]:
        """The same shapes, with symbols for the sizes that the delegate's shaders are to take as uniforms."""

    def is_bound(self, subgraph: int, is_output: bool, position: int) -> bool:
        """Whether the application has bound an object to this input or output."""


class Delegate(Protocol):
    def attach(self, model: ModelFile) -> Backend:
        """Called once, by the interpreter that this delegate is to serve."""
