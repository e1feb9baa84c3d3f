"""Ops that read an image at places that are computed in a run: GridSample, RoiAlign and DeformConv.

A sample is a weighted sum of whole pixels, each of which is gathered with all its channels.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ....graph import Tensor
from ....graph.ops.rules import expect
from ..builder import Builder
from ..registry import Node, translates
from .matrices import matmul
from .windows import tap_places, windows_of

#: Along one axis: the whole coordinate of each pixel that a sample takes, as a float, and its weight.
_Taps = list[tuple[Tensor, Tensor]]


def cubic_weights(b: Builder, distance: Tensor, a: float) -> Tensor:
    """Keys's cubic convolution kernel."""

    def polynomial(*coefficients: float) -> Tensor:
        first, *others = coefficients
        return functools.reduce(lambda y, c: b.add(b.mul(y, distance), c), others, b.constant(first))

    far = b.where(b.op("LESS", distance, 2), polynomial(a, -5 * a, 8 * a, -4 * a), 0)
    return b.where(b.op("LESS_EQUAL", distance, 1), polynomial(a + 2, -a - 3, 0, 1), far)


def _linear_taps(b: Builder, at: Tensor) -> _Taps:
    before = b.op("FLOOR", at)
    part = b.sub(at, before)
    return [(before, b.sub(1, part)), (b.add(before, 1), part)]


def _zero_outside(b: Builder, taps: _Taps, length: int) -> _Taps:
    return [(at, b.where(b.op("EQUAL", at, b.clip(at, 0, length - 1)), weight, 0)) for at, weight in taps]


def _weighted_pixels(b: Builder, image: Tensor, items: Tensor, axes: Sequence[_Taps]) -> list[Tensor]:
    """One term for each combination of taps. The image has its channels last, and `items` index its batch."""
    lengths, pixels = image.shape[1:-1], b.reshape(image, (-1, image.shape[-1]))
    terms: list[tuple[Tensor, Tensor | None]] = [(items, None)]
    for taps, length in zip(axes, lengths, strict=True):
        inside = [(b.clip(b.cast(at, np.int32), 0, length - 1), weight) for at, weight in taps]
        terms = [(b.add(b.mul(place, length), at), b.mul(own, weight)) for place, weight in terms for at, own in inside]
    return [
        b.mul(b.gather(pixels, place, 0), weight and b.reshape(weight, (*weight.shape, 1))) for place, weight in terms
    ]


def _reflected(b: Builder, at: Tensor, low: float, high: float) -> Tensor:
    if high == low:
        return b.clip(at, low, high)
    period = 2 * (high - low)
    turns = b.op("ROUND", b.div(b.sub(at, low), period))
    return b.add(b.op("ABS", b.sub(b.sub(at, low), b.mul(turns, period))), low)


@translates("GridSample", "com.microsoft.GridSample")
def _grid_sample(b: Builder, node: Node, x: Tensor, grid: Tensor) -> Tensor:
    mode = node.choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic").removeprefix("bi")
    padding, margin = (
        node.choice("padding_mode", "zeros", "border", "reflection"),
        0.5 * (not node.get("align_corners")),
    )
    expect(
        grid.shape[-1] == len(x.shape) - 2 and grid.shape[0] == x.shape[0], f"a grid for {list(x.shape)}", grid.shape
    )
    axes = []
    for axis, length in enumerate(x.shape[2:]):
        normalised = b.item(grid, -1, grid.shape[-1] - 1 - axis)
        at = b.sub(b.mul(b.add(normalised, 1), (length - 1) / 2 + margin), margin)
        if mode == "linear":
            taps = _linear_taps(b, at)
        elif mode == "nearest":
            taps = [(b.op("ROUND", at), b.constant(1.0))]
        else:
            places = [b.add(b.op("FLOOR", at), offset) for offset in range(-1, 3)]
            taps = [(place, cubic_weights(b, b.op("ABS", b.sub(at, place)), -0.75)) for place in places]
        if padding == "reflection":
            taps = [(b.op("ROUND", _reflected(b, p, -margin, length - 1 + margin)), weight) for p, weight in taps]
        axes.append(_zero_outside(b, taps, length) if padding == "zeros" else taps)
    items = b.along(b.arange(x.shape[0]), 0, len(grid.shape) - 1)
    return b.channels_first(functools.reduce(b.add, _weighted_pixels(b, b.channels_last(x), items, axes)))


@translates("RoiAlign")
def _roi_align(b: Builder, node: Node, x: Tensor, rois: Tensor, items: Tensor) -> Tensor:
    """The samples are [boxes, rows, samples of a row, columns, samples of a column, channels]."""
    transform = node.choice("coordinate_transformation_mode", "output_half_pixel", "half_pixel")
    corners, axes = b.sub(b.mul(rois, node["spatial_scale"]), 0.5 * (transform == "half_pixel")), []
    is_mean = node.choice("mode", "avg", "max") == "avg"
    for axis, bins in enumerate((node["output_height"], node["output_width"])):
        length, (start, end) = x.shape[2 + axis], (b.along(b.item(corners, 1, i - axis), 0, 5) for i in (1, 3))
        size = b.div(b.clip(b.sub(end, start), None if transform == "half_pixel" else 1, None), bins)
        count, most = _sample_counts(b, node["sampling_ratio"], size, math.ceil(length / bins) + 1)
        numbers = b.along(b.arange(most, np.float32), 2 + 2 * axis, 5)
        # Spare samples repeat the last one, which changes no maximum. In a mean they get no weight.
        within = b.div(b.add(b.op("MINIMUM", numbers, b.sub(count, 1)), 0.5), b.op("MAXIMUM", count, 1))
        at = b.add(start, b.mul(b.add(b.along(b.arange(bins, np.float32), 1 + 2 * axis, 5), within), size))
        is_used = b.op("LESS", numbers if is_mean else 0, count)
        is_used = b.op("LOGICAL_AND", is_used, b.op("EQUAL", at, b.clip(at, -1, length)))
        share = b.where(is_used, b.div(1, count) if is_mean else 1, 0)
        axes.append([(place, b.mul(weight, share)) for place, weight in _linear_taps(b, b.clip(at, 0, length - 1))])
    items = b.along(b.op("FromStart", items, dtype=np.int32, size=x.shape[0]), 0, 5)
    terms = _weighted_pixels(b, b.channels_last(x), items, axes)
    samples = functools.reduce(functools.partial(b.op, "ADD" if is_mean else "MAXIMUM"), terms)
    samples = b.reshape(samples, (1,) * (6 - len(samples.shape)) + samples.shape)
    return b.channels_first(b.reduce("SUM" if is_mean else "REDUCE_MAX", samples, [2, 4], keep=False))


def _sample_counts(b: Builder, ratio: int, bin_size: Tensor, bound: int) -> tuple[Tensor, int]:
    """How many samples a bin has along one axis, and the most in any. With no ratio, that is one for each pixel."""
    if ratio > 0:
        return b.constant(float(ratio)), ratio
    counts = b.op("CEIL", bin_size)
    if counts.data is not None:
        return counts, int(counts.data.max(initial=1))
    message = "RoiAlign: with no sampling_ratio, expected boxes no larger than the image, but got a larger one"
    return b.checked(counts, b.op("LESS_EQUAL", counts, bound), message), bound


@translates("DeformConv")
def _deform_conv(
    b: Builder,
    node: Node,
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Each group of offsets is an item of the batch. The samples are [items, positions, taps, channels of a group]."""
    (batch, channels, *lengths), windows = x.shape, windows_of(node, x.shape[2:], weights.shape[2:])
    items, groups, rank = batch * node["offset_group"], node["group"], len(lengths)
    positions, taps = math.prod(w.positions for w in windows), math.prod(w.size for w in windows)
    b.reserve(positions, taps)
    shifts, axes = b.transpose(b.reshape(offsets, (items, taps, rank, positions)), (0, 3, 1, 2)), []
    for axis, (window, length) in enumerate(zip(windows, lengths, strict=True)):
        own = np.expand_dims(tap_places(b, window), tuple(i for i in range(2 * rank) if i % rank != axis))
        places = np.broadcast_to(own, [w.positions for w in windows] + [w.size for w in windows]).reshape(
            positions, taps
        )
        axes.append(
            _zero_outside(b, _linear_taps(b, b.add(b.item(shifts, 3, axis), places.astype(np.float32))), length)
        )
    image = b.channels_last(b.reshape(x, (items, -1, *lengths)))
    samples = functools.reduce(b.add, _weighted_pixels(b, image, b.along(b.arange(items), 0, 3), axes))
    samples = b.mul(samples, mask and b.transpose(b.reshape(mask, (items, taps, positions, 1)), (0, 2, 1, 3)))
    samples = b.move_axis(b.reshape(samples, (batch, -1, *samples.shape[1:])), 1, 3)
    rows = b.move_axis(b.reshape(samples, (batch * positions, taps, groups, channels // groups)), 2, 0)
    matrices = b.reshape(b.channels_last(weights), (groups, weights.shape[0] // groups, -1))
    y = b.move_axis(matmul(b, b.reshape(rows, (groups, batch * positions, -1)), matrices, transposed=True), 0, 1)
    return b.channels_first(b.add(b.reshape(y, (batch, *(w.positions for w in windows), -1)), bias))
