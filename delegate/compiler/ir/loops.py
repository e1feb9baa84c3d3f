"""Values for which each thread runs one plain loop."""

from collections.abc import Sequence
from pathlib import Path

from ....core.shaders import render
from ....core.sizes import nominal
from .expressions import INT, Expression
from .index import Box, as_index, variable
from .value import Accessors, Use, Value


class ArgExtreme(Value):
    """Where along an axis the first "max" or "min" lies. The axis stays, with size 1."""

    def __init__(self, kind: str, source: Value, axis: int) -> None:
        self.kind, self.axis = kind, axis
        self.across_channels = axis == len(source.shape) - 1
        super().__init__([1 if i == axis else size for i, size in enumerate(source.shape)], INT, [Use(source)])

    def attributes(self) -> str:
        return f"{self.kind} along {self.axis}"

    @property
    def iterations(self) -> int:
        return self.source.slices if self.across_channels else self.source.shape[self.axis]

    def vector_code(self, shader: Accessors) -> str:
        at = [*self.position, variable("s", self.slices)]
        at[self.axis] = variable("k", self.iterations)
        # A driver does not overlap the loads of a loop's iterations, so some are written out.
        together = 1 if shader.saves_registers or nominal(self.iterations) < 8 else 4
        read = shader.vector(self.source, at)
        return render(Path(__file__).with_name("arg_extreme.glsl"), value=self, read=read, together=together)

    def footprints(self, box: Box) -> list[Box | None]:
        return [tuple((0, self.source.shape[i] - 1) if i == self.axis else span for i, span in enumerate(box))]


class Scatter(Value):
    """Each place looks through all the updates for its own, so no two threads write to the same memory.

    `places` is [updates, len(sizes)], `updates` is [updates, rows, channels], and the result is [*sizes, rows,
    channels]. It begins as `start`, and `formula` combines the result so far with an update.
    """

    keeps_float32 = True

    def __init__(self, formula: Expression, start: float, sizes: Sequence[int], places: Value, updates: Value) -> None:
        self.formula, self.start = formula, start
        shape = (*sizes, *updates.shape[1:])
        super().__init__(shape, updates.type, [Use(places, repeats=Value(shape).pixels), Use(updates)])

    @property
    def iterations(self) -> int:
        return self.source.shape[0]

    def vector_code(self, shader: Accessors) -> str:
        (places, updates), (*own, row) = self.inputs, self.position
        update = variable("k", self.iterations)
        coordinates = [shader.scalar(places, [update, as_index(axis)]) for axis in range(len(own))]
        return render(
            Path(__file__).with_name("scatter.glsl"),
            value=self,
            start=self.literal(self.start),
            is_own=" && ".join(f"{a} == {b}" for a, b in zip(coordinates, own, strict=True)),
            read=shader.vector(updates, [update, row, "s"]),
        )
