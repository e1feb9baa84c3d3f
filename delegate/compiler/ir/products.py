"""Sums of products: convolutions and matrix products."""

import math
from dataclasses import replace

from ....core.sizes import at_most, nominal, same
from ....interpreter.graph import Shape
from ....interpreter.graph.ops.slicing import Span
from ....interpreter.graph.windows import Window, slide
from .index import Box, Index, whole
from .value import Primitive, Use, Value
from .views import Pad, pad, reshape, reverse, strided, transpose, view
from .windows import describe_windows, taps_per_pixel, window_footprint

#: A typical tile, from which fusion estimates how often each input is read again.
_TILE_CHANNELS, _TILE_PIXELS = 128, 16


class Product(Primitive):
    """The weights are [sets, rows, columns, inputs, outputs]. Each set serves an equal share of the batch, in order."""

    #: A threshold, a count or a spectrum depends on it, so it takes a plain float32 sum. The `numerics` pass sets this.
    is_exact = False

    def __init__(self, source: Value, weights: Value, rows: Window, columns: Window) -> None:
        self.rows, self.columns = rows, columns
        self.sets = weights.shape[0]
        self.taps = rows.size * columns.size
        shape = (source.shape[0], rows.positions, columns.positions, weights.channels)
        uses = [
            Use(source, repeats=taps_per_pixel(rows, columns) * math.ceil(nominal(weights.channels) / _TILE_CHANNELS)),
            Use(weights, repeats=math.ceil(nominal(math.prod(shape[:3]) // self.sets) / _TILE_PIXELS)),
        ]
        super().__init__(shape, uses=uses)

    @property
    def weights(self) -> Value:
        return self.inputs[1]

    @property
    def overhangs(self) -> bool:
        """Whether any tap falls outside the image."""
        axes = zip((self.rows, self.columns), self.source.shape[1:3], strict=True)
        return not all(same(w.pad, 0) and at_most((w.positions - 1) * w.stride + w.span, size) for w, size in axes)

    @property
    def products(self) -> int:
        return self.size * self.taps * self.source.channels

    @property
    def is_pointwise(self) -> bool:
        """Whether it multiplies each pixel of its input by one matrix."""
        return self.sets == self.taps == 1 and self.shape[:3] == self.source.shape[:3] and not self.overhangs

    def footprints(self, box: Box) -> list[Box | None]:
        return [window_footprint(box, self.source, self.rows, self.columns), whole(self.weights.shape)]


class Conv(Product):
    def attributes(self) -> str:
        return describe_windows(self.rows, self.columns)


class WinogradConv(Conv):
    """A convolution with constant weights and a stride of 1 that is computed by Winograd's method."""


class MatMul(Product):
    """[sets, m, k] times [sets, k, n]. Each of the sets × m rows is an image of one pixel: [sets × m, 1, 1, n]."""

    def __init__(self, left: Value, right: Value) -> None:
        sets, inner, outer = right.shape
        point = slide(1, 1, 1, 1, 0)
        super().__init__(reshape(left, (-1, 1, 1, inner)), reshape(right, (sets, 1, 1, inner, outer)), point, point)

    def attributes(self) -> str:
        rows, inner = self.pixels // self.sets, self.source.channels
        return f"{self.sets} of {rows}x{inner} @ {inner}x{self.channels}"


def absorb_pad(source: Value, rows: Window, columns: Window) -> tuple[Value, Window, Window]:
    """A window reads zeros outside the image anyway, so a PAD of rows and columns becomes its own padding."""
    if isinstance(source, Pad) and not source.fill and source.amounts[0] == source.amounts[3] == (0, 0):
        (top, _), (left, _) = source.amounts[1:3]
        if min(map(min, source.amounts)) >= 0:
            return source.source, replace(rows, pad=rows.pad + top), replace(columns, pad=columns.pad + left)
    return source, rows, columns


def convolve(source: Value, weights: Value, rows: Window, columns: Window) -> Conv:
    source, rows, columns = absorb_pad(source, rows, columns)
    return Conv(source, weights, rows, columns)


def depth_to_space(value: Value, rows: int, columns: int) -> Value:
    batch, height, width, depth = value.shape
    channels = depth // (rows * columns)

    def where(at: list[Index]) -> list[Index]:
        phase = at[1] % rows * columns + at[2] % columns
        return [at[0], at[1] // rows, at[2] // columns, phase * channels + at[3]]

    return view(value, (batch, height * rows, width * columns, channels), where)


def convolve_transposed(source: Value, weights: Value, shape: Shape, rows: Window, columns: Window) -> Value:
    """`weights` are [outputs, rows, columns, inputs].

    One plain convolution makes the results of all the stride's phases as channels, and a view spreads them out.
    """
    outputs, _, _, inputs = weights.shape
    taps = [-(-window.size // window.stride) for window in (rows, columns)]
    spare = [(0, count * w.stride - w.size) for count, w in zip(taps, (rows, columns), strict=True)]
    split = (outputs, taps[0], rows.stride, taps[1], columns.stride, inputs)
    weights = reverse(reshape(pad(weights, [(0, 0), *spare, (0, 0)]), split), [1, 3])
    weights = reshape(transpose(weights, (1, 3, 5, 2, 4, 0)), (1, *taps, inputs, -1))
    windows = [
        Window(count, 1, 1, count - 1, -(-(length + w.pad) // w.stride))
        for count, w, length in zip(taps, (rows, columns), shape[1:3], strict=True)
    ]
    spread = depth_to_space(convolve(source, weights, *windows), rows.stride, columns.stride)
    offsets = 0, rows.pad, columns.pad, 0
    return strided(spread, [*map(Span, offsets, shape)])
