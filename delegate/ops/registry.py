"""The table of ops that the GPU takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ...interpreter.graph import Op, Options, Shape
from ..settings import Settings, Unsupported
from ..values.value import Constant, Value
from ..values.views import concat

#: `lowering(call, *inputs)` gives the result's value, or a list of them. It sees real values, and may return any
#: shape of the right size: quantisation, the fused activation and the last reshape are seen to for it.
Lowering = TypeVar("Lowering", bound=Callable[..., Value | list[Value]])

LOWERINGS: dict[str, Callable[..., Value | list[Value]]] = {}


def lowers(*kinds: str) -> Callable[[Lowering], Lowering]:
    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(kinds, lowering))
        return lowering

    return register


@dataclass(frozen=True)
class Call:
    op: Op
    settings: Settings

    @property
    def options(self) -> Options:
        return self.op.options

    @property
    def shape(self) -> Shape:
        """Of the first output."""
        return self.op.outputs[0].shape

    def concat(self, sources: Sequence[Value], axis: int) -> Value:
        return concat(sources, axis, self.settings.limits.max_storage_blocks - 2)


def known(value: Value, what: str) -> Any:
    """A constant's values, as nested lists."""
    if not isinstance(value, Constant):
        raise Unsupported(f"its {what} is not constant")
    return value.data.tolist()


def require_floats(*values: Value | None) -> None:
    if any(value and value.is_int for value in values):
        raise Unsupported("its tensors are integers with no quantisation")
