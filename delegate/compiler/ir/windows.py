"""Values that look at a small neighbourhood in each channel: depthwise convolution, pooling, bilinear resizing."""

import math
from pathlib import Path

from ....core.shaders import render
from ....core.sizes import at_most, nominal
from ....interpreter.graph.windows import Window
from .index import Box, whole
from .value import Accessors, Use, Value

#: Up to this many taps are written out, so that all their loads are in flight together.
_UNROLLED_TAPS = 49
#: The code of a larger window is too long to go into another kernel's loop.
_INLINED_TAPS = 25
#: With few registers, only a row of up to this many taps is written out.
_UNROLLED_COLUMNS = 3


def window_footprint(box: Box, source: Value, rows: Window, columns: Window) -> Box:
    def reach(span: tuple[int, int], window: Window, size: int) -> tuple[int, int]:
        low, high = (end * window.stride - window.pad for end in span)
        return min(max(low, 0), size - 1), min(max(high + window.span - 1, 0), size - 1)

    _, height, width, channels = source.shape
    return box[0], reach(box[1], rows, height), reach(box[2], columns, width), (0, channels - 1)


def taps_inside(window: Window, size: int) -> list[int]:
    """Those that lie inside the image at every position of the window, and so need no test."""
    last = (window.positions - 1) * window.stride - window.pad
    offsets = enumerate(range(0, window.span, window.dilation))
    return [tap for tap, offset in offsets if at_most(window.pad, offset) and at_most(last + offset + 1, size)]


def taps_per_pixel(rows: Window, columns: Window) -> float:
    return rows.size * columns.size / (rows.stride * columns.stride)


def describe_windows(rows: Window, columns: Window) -> str:
    words = [f"{rows.size}x{columns.size}"]
    for name, usual in (("stride", 1), ("dilation", 1), ("pad", 0)):
        down, across = getattr(rows, name), getattr(columns, name)
        words += [f"{name} {down},{across}"] * ((down, across) != (usual, usual))
    return " ".join(words)


class Sliding(Value):
    """`kind` is "max", "mean", or "weighted" by a value of shape [rows, columns, channels]."""

    def __init__(self, kind: str, source: Value, rows: Window, columns: Window, weights: Value | None = None) -> None:
        self.kind, self.rows, self.columns = kind, rows, columns
        shape = (source.shape[0], rows.positions, columns.positions, source.channels)
        uses = [Use(source, repeats=taps_per_pixel(rows, columns))]
        if weights:
            uses.append(Use(weights, repeats=nominal(math.prod(shape[:3]))))
        super().__init__(shape, source.type, uses)

    @property
    def weights(self) -> Value | None:
        return self.inputs[1] if self.kind == "weighted" else None

    @property
    def taps(self) -> int:
        return self.rows.size * self.columns.size

    @property
    def products(self) -> int:
        return 4 * self.size * self.taps  # each has a load of its own, and so takes as long as several

    @property
    def padding_value(self) -> float:
        """What a tap outside the image can be taken as, except in a mean."""
        return -math.inf if self.kind == "max" else 0

    @property
    def iterations(self) -> int:
        return 0 if self.taps <= _INLINED_TAPS else self.rows.size * (self.columns.size + 1)

    def attributes(self) -> str:
        return f"{self.kind} {describe_windows(self.rows, self.columns)}"

    def vector_code(self, shader: Accessors) -> str:
        tile, unrolled = shader.halo_tiles.get(self.source), self.taps <= _UNROLLED_TAPS and not shader.saves_registers
        return render(
            Path(__file__).with_name("sliding.glsl"),
            kind=self.kind,
            rows=self.rows,
            columns=self.columns,
            last=[size - 1 for size in self.source.shape[1:3]],
            inside=[*map(taps_inside, (self.rows, self.columns), self.source.shape[1:3])] if unrolled else [(), ()],
            padding_value=self.padding_value,
            tile=tile if tile and tile.padding == self.padding_value and self.kind != "mean" else None,
            unrolled=unrolled,
            by_rows=shader.saves_registers and self.columns.size <= _UNROLLED_COLUMNS,
            bound=shader.loop_bound,
            source=shader.function(self.source),
            weights=self.weights and shader.function(self.weights),
        )

    def footprints(self, box: Box) -> list[Box | None]:
        return [window_footprint(box, self.source, self.rows, self.columns), *(whole(v.shape) for v in self.inputs[1:])]


class Bilinear(Value):
    """Along each axis, pixel i is taken at (i × scale + offset) / divisor: whole numbers, so nothing drifts."""

    taps = 4

    def __init__(self, source: Value, height: int, width: int, axes: list[tuple[int, int, int]]) -> None:
        self.axes = axes
        repeats = 4 * nominal(height * width) / nominal(source.shape[1] * source.shape[2])
        super().__init__((source.shape[0], height, width, source.channels), uses=[Use(source, repeats=repeats)])

    def vector_code(self, shader: Accessors) -> str:
        last = [size - 1 for size in self.source.shape[1:3]]
        template = Path(__file__).with_name("bilinear.glsl")
        # A scale that was rounded up may lead past the last pixel.
        ends = zip(self.shape[1:3], self.axes, last, strict=True)
        overshoots = not all(
            at_most(((size - 1) * by + offset) // divisor, end) for size, (by, offset, divisor), end in ends
        )
        return render(template, axes=self.axes, last=last, overshoots=overshoots, source=shader.function(self.source))

    def footprints(self, box: Box) -> list[Box | None]:
        spans = [
            (
                min(max(low * scale + offset, 0) // divisor, size - 1),
                min(max(high * scale + offset, 0) // divisor + 1, size - 1),
            )
            for (low, high), (scale, offset, divisor), size in zip(
                box[1:3], self.axes, self.source.shape[1:3], strict=True
            )
        ]
        return [(box[0], *spans, box[3])]


def window_loads(value: Value) -> int:
    """Of inputs and weights, for one slice. Zero for a value that is no window."""
    return value.taps * len(value.inputs) if isinstance(value, Sliding | Bilinear) else 0
