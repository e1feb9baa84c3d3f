"""Values that look at a small neighbourhood in each channel: depthwise convolution, pooling, bilinear resizing."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.shaders import render
from ...interpreter.windows import Window
from .index import Box, whole
from .value import Use, Value

if TYPE_CHECKING:
    from ..shader import Shader

#: Up to this many taps are written out, so that all their loads are in flight together.
UNROLLED_TAPS = 25


def window_footprint(box: Box, source: Value, rows: Window, columns: Window) -> Box:
    def reach(span: tuple[int, int], window: Window, size: int) -> tuple[int, int]:
        low, high = (end * window.stride - window.pad for end in span)
        return min(max(low, 0), size - 1), min(max(high + window.span - 1, 0), size - 1)

    _, height, width, channels = source.shape
    return box[0], reach(box[1], rows, height), reach(box[2], columns, width), (0, channels - 1)


def taps_per_pixel(rows: Window, columns: Window) -> float:
    return rows.size * columns.size / (rows.stride * columns.stride)


class Sliding(Value):
    """`kind` is "max", "mean", or "weighted" by a value of shape [rows, columns, channels]."""

    def __init__(self, kind: str, source: Value, rows: Window, columns: Window, weights: Value | None = None) -> None:
        self.kind, self.source, self.rows, self.columns, self.weights = kind, source, rows, columns, weights
        shape = (source.shape[0], rows.positions, columns.positions, source.channels)
        uses = [Use(source, repeats=taps_per_pixel(rows, columns))]
        if weights:
            uses.append(Use(weights, repeats=shape[0] * shape[1] * shape[2]))
        super().__init__(shape, source.is_int, uses)

    @property
    def taps(self) -> int:
        return self.rows.size * self.columns.size

    @property
    def nothing(self) -> float:
        """What a tap outside the image can be taken as, except in a mean."""
        return -math.inf if self.kind == "max" else 0

    @property
    def iterations(self) -> int:
        return 0 if self.taps <= UNROLLED_TAPS else self.rows.size * (self.columns.size + 1)

    def vector_code(self, shader: "Shader") -> str:
        return render(
            Path(__file__).with_name("sliding.glsl"),
            kind=self.kind,
            rows=self.rows,
            columns=self.columns,
            last=[size - 1 for size in self.source.shape[1:3]],
            nothing=self.nothing,
            is_tail=shader.is_given(self.source),  # of a convolution, whose frame has a border
            unrolled=not self.iterations,
            source=shader.function(self.source),
            weights=self.weights and shader.function(self.weights),
        )

    def footprints(self, box: Box) -> list[Box | None]:
        return [window_footprint(box, self.source, self.rows, self.columns), *(whole(v.shape) for v in self.inputs[1:])]


class Bilinear(Value):
    """Along each axis, pixel i is taken at (i × scale + offset) / divisor: whole numbers, so nothing drifts."""

    taps = 4

    def __init__(self, source: Value, height: int, width: int, steps: list[tuple[int, int, int]]) -> None:
        self.source, self.steps = source, steps
        repeats = 4 * height * width / (source.shape[1] * source.shape[2])
        super().__init__((source.shape[0], height, width, source.channels), uses=[Use(source, repeats=repeats)])

    def vector_code(self, shader: "Shader") -> str:
        last = [size - 1 for size in self.source.shape[1:3]]
        template = Path(__file__).with_name("bilinear.glsl")
        return render(template, steps=self.steps, last=last, source=shader.function(self.source))

    def footprints(self, box: Box) -> list[Box | None]:
        spans = [
            (max(low * scale + offset, 0) // divisor, min(max(high * scale + offset, 0) // divisor + 1, size - 1))
            for (low, high), (scale, offset, divisor), size in zip(
                box[1:3], self.steps, self.source.shape[1:3], strict=True
            )
        ]
        return [(box[0], *spans, box[3])]
