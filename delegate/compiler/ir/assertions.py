"""Checks that a shader makes as it runs. A failure is stored in the plan's status word, and the next wait raises it."""

from collections.abc import Callable

from .expressions import X
from .index import Box, as_index, whole
from .maps import Map
from .value import Accessors, StatusWord, Use, Value


class Assert(Map):
    """Passes a value on, and reports `message` if any element of `failed`, which has its shape, is not zero.

    It is computed wherever its result is needed, so it takes no dispatch of its own.
    """

    def __init__(self, value: Value, failed: Value, message: str) -> None:
        super().__init__(X, value, failed)
        self.message = message
        #: What it stores in the status word, which is its third input. The `assertions` pass sets both.
        self.number = 0

    def connect(self, failed: Value, status: StatusWord, number: int) -> None:
        self.set_uses([self.uses[0], Use(failed, same_index=True), Use(status)])
        self.number = number

    def attributes(self) -> str:
        return self.message

    def expression(self, shader: Accessors, name_of: Callable[[Value], str]) -> str:
        value, failed, status = self.inputs
        lanes = (
            name_of(failed) if self.has_whole_slices else f"trim({name_of(failed)}, {as_index(self.channels)} - s * 4)"
        )
        return f"{shader.assertion(status)}({name_of(value)}, {lanes}, {self.number})"

    def footprints(self, box: Box) -> list[Box | None]:
        return [box, box, whole([1])]
