"""Values that sample a picture, or draw on one. interpreter/graph/ops/pictures.py says what each computes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ....core.shaders import render
from ....core.sizes import nominal
from ....interpreter.graph.ops.pictures import Atlas, Sampling
from .index import Box, as_index, whole
from .maps import broadcast_read
from .value import Accessors, Primitive, TextureInput, Use, Value
from .views import reshape

#: Of one plane, in one step of the loop over an antialiased pixel's taps.
_TAPS_TOGETHER = 4


class PictureSize(Value):
    """A picture's width and height. Only a texture is asked for them, so any other picture need not be computed."""

    def __init__(self, picture: Value) -> None:
        self._extent = picture.shape[2:0:-1]
        super().__init__((2,), uses=[Use(picture)] if isinstance(picture, TextureInput) else [])

    def vector_code(self, shader: Accessors) -> str:
        size = shader.size_of(self.source) if self.inputs else ", ".join(str(as_index(each)) for each in self._extent)
        return f"vec4 v = vec4({size}, 0, 0);"


class Sample(Value):
    """The inputs are the maps, the border, and the planes. The maps may hold the border instead, as a fourth slice."""

    def __init__(self, sampling: Sampling, maps: Value, border: Value | None, planes: list[Value]) -> None:
        self.sampling, self.has_border = sampling, border is not None
        shape = (maps.shape[0], *sampling.size, len(sampling.channels))
        borders = [] if border is None else [reshape(border, (1,) * (4 - len(border.shape)) + border.shape)]
        size = nominal(shape[0] * shape[1] * shape[2])
        # Each plane counts as read often, so that a computed one is stored and not inlined for each tap.
        uses = [
            Use(maps, repeats=size),
            *(Use(each, repeats=size / nominal(each.pixels)) for each in borders),
            *(Use(p, repeats=8) for p in planes),
        ]
        super().__init__(shape, uses=uses)

    @property
    def iterations(self) -> int:
        return (self.sampling.most_taps + 2) ** 2 * self.sampling.antialias

    def attributes(self) -> str:
        return self.sampling.channels + ", antialiased" * self.sampling.antialias

    def vector_code(self, shader: Accessors) -> str:
        maps, planes = shader.function(self.inputs[0]), self.inputs[1 + self.has_border :]
        return render(
            Path(__file__).with_name("sample.glsl"),
            sampling=self.sampling,
            shape=self.shape,
            maps=maps,
            together=1 if shader.saves_registers else max(_TAPS_TOGETHER // len(planes), 1),
            filtered=self.sampling.normalised_maps and shader.filtered(planes[0], "point / size"),
            border=broadcast_read(shader, self.inputs[1], self) if self.has_border else f"{maps}(i0, 3)",
            planes=[(shader.function(plane), shader.size_of(plane), plane.channels) for plane in planes],
        )

    def footprints(self, box: Box) -> list[Box | None]:
        boxes = super().footprints(box)
        if self.has_border:
            boxes[1] = tuple(span if size > 1 else (0, 0) for span, size in zip(box, self.inputs[1].shape, strict=True))
        return boxes


class MarkRun(NamedTuple):
    """Consecutive rows of a table of marks: segments, or with an atlas texts of this many pieces."""

    rows: int
    atlas: Atlas | None = None
    pieces: int = 0

    @property
    def iterations(self) -> int:
        """What a thread makes if all the marks touch its tile. It measures a text, and then draws it."""
        return self.rows * (3 + 2 * self.pieces)


class DrawMarks(Primitive):
    #: For the marks of all runs. The rest of the limit on loops is for finding those that touch a tile.
    MOST_ITERATIONS = MarkRun(16384).iterations

    def __init__(self, picture: Value, marks: Value, runs: Sequence[MarkRun]) -> None:
        self.runs = tuple(runs)
        super().__init__(picture.shape, uses=[Use(picture), Use(marks, repeats=picture.pixels)])

    @classmethod
    def can_draw(cls, runs: Sequence[MarkRun]) -> bool:
        return sum(run.iterations for run in runs) <= cls.MOST_ITERATIONS

    def footprints(self, box: Box) -> list[Box | None]:
        return [box, whole(self.inputs[1].shape)]
