"""A loop whose body is a module of its own. The plan repeats the body's dispatches."""

from collections.abc import Sequence

from .expressions import ElementType
from .module import Module
from .value import MultiOutput, Output, Primitive, Use, Value


class Repeat(MultiOutput):
    """Its inputs and outputs are those of the op (interpreter/graph/repeats.py), and the body has a slot for each.

    The body's slots stand for no objects: passes/repeats.py gives them the storage of the values outside.
    """

    def __init__(
        self,
        count: int,
        carries: int,
        body: Module,
        inputs: Sequence[Value],
        outputs: Sequence[tuple[Sequence[int], ElementType]],
    ) -> None:
        super().__init__(outputs, [*map(Use, inputs)])
        self.count, self.carries, self.body = count, carries, body
        #: The body's slot for each output, by its number.
        self.slots = [*body.outputs]

    def attributes(self) -> str:
        return f"{self.count} times"


def is_tiled(value: Value) -> bool:
    """Whether it is an output of a loop, and not one of its carries."""
    return isinstance(value, Output) and isinstance(value.source, Repeat) and value.number >= value.source.carries


class PlaceTile(Primitive):
    """A tensor of which each iteration writes only its own tile."""

    def __init__(self, tile: Value, counter: Value, shape: Sequence[int]) -> None:
        super().__init__(shape, tile.type, [Use(tile), Use(counter)])

    def of(self, tile: Value) -> "PlaceTile":
        """The same for another tile of this shape."""
        result = PlaceTile(tile, self.inputs[1], self.shape)
        result.op = self.op
        return result
