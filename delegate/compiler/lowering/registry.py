"""The table of ops that the GPU takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from ....core.arrays import Array
from ....interpreter.graph import Op, Options, Shape, printable
from ....interpreter.graph.windows import Window
from ..ir.constants import Constant
from ..ir.module import Fallback
from ..ir.value import Value
from ..ir.views import concat
from ..ir.windows import Sliding
from ..options import CompileOptions, Unsupported
from .tensors import Values
from .weights import PackedWeights

#: `function(call, *inputs)` returns the value of the op's output, or a list with one for each output. Its inputs hold
#: real values, or stored ones if the op is defined with `stored=True`. A result may have any shape of the right size,
#: because lower.py then applies the fused activation, quantises it and reshapes it. Any input whose data the op's
#: shape rule reads, such as an axis, is a constant.
Function = TypeVar("Function", bound=Callable[..., Value | list[Value]])


class Lowering(NamedTuple):
    function: Callable[..., Value | list[Value]]
    #: Each number in the result is one of the inputs' numbers, or real zero, so it needs no rounding to their type.
    moves_data: bool
    #: It takes and gives its tensors' values as they are, with no conversion and no rounding.
    is_verbatim: bool


LOWERINGS: dict[str, Lowering] = {}
#: The key of the lowering for all custom ops that a user has given a GPU form, which is their subgraph.
CUSTOM = "(custom)"


def lowering_of(op: Op) -> Lowering:
    if op.kind not in LOWERINGS and (op.kind in ("WHILE", "CALL_ONCE") or not op.subgraphs):
        raise Unsupported(f"{printable(op.kind)} has no GPU kernel")
    return LOWERINGS.get(op.kind, LOWERINGS[CUSTOM])


def lowers(*kinds: str, moves_data: bool = False, is_verbatim: bool = False) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        LOWERINGS.update(dict.fromkeys(kinds, Lowering(function, moves_data, is_verbatim)))
        return function

    return register


class SubgraphLowerer(Protocol):
    """What a lowering needs for an op's subgraphs. `Lowerer` in lower.py describes each member."""

    fallbacks: Mapping[Op | None, Fallback]
    depth: int
    pinned: list[Value]

    def lower(self, ops: Sequence[Op], values: Values) -> None: ...
    def for_loop(self) -> "SubgraphLowerer": ...


@dataclass(frozen=True)
class Call:
    """What a lowering is told besides its inputs."""

    op: Op
    compile_options: CompileOptions
    lowerer: SubgraphLowerer
    #: If this is set, the op's weights are integers, and the lowering has to apply these scales.
    packed: PackedWeights | None = None

    @property
    def options(self) -> Options:
        return self.op.options

    @property
    def shape(self) -> Shape:
        """The shape of the op's first output."""
        return self.op.outputs[0].shape

    def concat(self, sources: Sequence[Value], axis: int) -> Value:
        return concat(sources, axis, self.compile_options.limits.max_storage_blocks - 2)


def known(value: Value, what: str) -> Array:
    if not isinstance(value, Constant):
        raise Unsupported(f"expected {what} to be constant, but it is computed")
    return value.data


def axis_in(value: Value, axis: Value | int) -> int:
    """An axis from the options or from a constant, counted from the front."""
    return int(known(axis, "the axis").item() if isinstance(axis, Value) else axis) % len(value.shape)


def require_floats(*values: Value | None) -> None:
    if any(value and value.is_int for value in values):
        raise Unsupported("expected float or quantised tensors, but got plain integers")


def sliding(call: Call, kind: str, source: Value, rows: Window, columns: Window, weights: Value | None = None) -> Value:
    result, most = Sliding(kind, source, rows, columns, weights), call.compile_options.limits.max_loop_iterations
    if result.iterations >= most:
        raise Unsupported(f"expected a window of under {most:,} taps, but got {rows.size}×{columns.size}")
    return result
