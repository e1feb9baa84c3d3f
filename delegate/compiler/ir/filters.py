"""Values that filter, warp or count a picture's pixels. interpreter/graph/ops/filters.py says what each computes."""

from collections.abc import Sequence
from pathlib import Path

from ....core.shaders import render
from ....core.sizes import nominal
from ....interpreter.graph.ops.pictures import FARTHEST
from .expressions import INT
from .index import Box, whole
from .value import Accessors, Primitive, Use, Value


class SeparableFilter(Primitive):
    #: With more, under half of a tile's columns would give results.
    MOST_TAPS = 65

    def __init__(self, source: Value, taps: Sequence[float]) -> None:
        self.taps = tuple(taps)
        # Tiles overlap, but a map before the filter still costs less than storing its result would.
        super().__init__(source.shape, uses=[Use(source, repeats=4)])

    @property
    def products(self) -> int:
        return 2 * self.size * len(self.taps)

    def attributes(self) -> str:
        return f"{len(self.taps)} taps"

    def footprints(self, box: Box) -> list[Box | None]:
        (top, bottom), reach = box[1], len(self.taps) // 2
        return [(box[0], (max(top - reach, 0), min(bottom + reach, self.shape[1] - 1)), *whole(self.shape[2:]))]


class FitToGuide(Value):
    def __init__(self, means: Value) -> None:
        super().__init__((*means.shape[:3], 4), uses=[Use(means, calls=4)])

    def vector_code(self, shader: Accessors) -> str:
        return render(Path(__file__).with_name("fit_to_guide.glsl"), means=shader.function(self.source))

    def footprints(self, box: Box) -> list[Box | None]:
        return [(*box[:3], (0, 15))]


class Warp(Value):
    """The inputs are the pictures, their matrices or flows, and the border's colour if there is one."""

    def __init__(self, source: Value, field: Value, colour: Value | None, shape: Sequence[int]) -> None:
        pixels = nominal(shape[0] * shape[1] * shape[2])
        # The source counts as read often, so that a computed one is stored and not inlined for each tap.
        uses = [Use(source, repeats=8), Use(field, repeats=source.slices * pixels / nominal(field.pixels))]
        super().__init__(shape, uses=uses + ([Use(colour, repeats=pixels)] if colour else []))

    def vector_code(self, shader: Accessors) -> str:
        source, field, *colour = map(shader.function, self.inputs)
        return render(
            Path(__file__).with_name("warp.glsl"),
            source=source,
            size=shader.size_of(self.source),
            field=field,
            is_flow=len(self.inputs[1].shape) == 4,
            colour=colour and colour[0],
            farthest=FARTHEST,
        )

    def footprints(self, box: Box) -> list[Box | None]:
        boxes = super().footprints(box)
        boxes[0] = box[0], *whole(self.source.shape[1:])
        if len(self.inputs[1].shape) == 4:
            boxes[1] = *box[:3], (0, 1)
        return boxes


class PartialHistograms(Primitive):
    """[parts, bins, channels]: the histogram of each of so many runs of a picture's pixels."""

    def __init__(self, picture: Value, parts: int, bins: int) -> None:
        super().__init__((parts, bins, picture.channels), INT, [Use(picture)])

    @property
    def run_length(self) -> int:
        return -(-self.source.pixels // self.shape[0])

    def footprints(self, box: Box) -> list[Box | None]:
        first, last = box[0]
        return [self.source.box_of_pixels(first * self.run_length, (last + 1) * self.run_length - 1)]
