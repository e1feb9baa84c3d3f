"""The raw outputs of detectors and pose models, as boxes and points in the pixels of the model's input."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..converters.options import numbers
from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, traced
from .operands import rows


def ssd_anchors(
    size: Sequence[int],
    strides: Sequence[int],
    *,
    scales: Sequence[float] | None = None,
    aspect_ratios: Sequence[float] = (1.0, 2.0, 0.5, 3.0, 1 / 3),
) -> Array:
    """(centre x, centre y, width, height) for each anchor of an input of `size` (H, W), with a layer for each stride.

    With no `scales`, each layer has two anchors of one pixel in each cell, as MediaPipe's detectors do. With the
    (least, most) share of the input, it has those of TensorFlow's SSD: three in the first layer, and then one for each
    aspect ratio and a square one. Layers with the same stride share their cells.
    """
    _check_cells(size, strides)
    if not all(ratio > 0 for ratio in aspect_ratios):
        raise ArgumentError(f"expected aspect ratios above 0, but got {aspect_ratios}")
    height, width = size
    steps = []
    if scales is not None:
        least, most = numbers("scales", scales, 2)
        steps = [*np.linspace(least, most, len(strides)), 1.0]

    def shapes(layer: int) -> list[tuple[float, float]]:
        if not steps:
            return [(1, 1)] * 2
        pairs = [(steps[layer], ratio) for ratio in aspect_ratios] + [(math.sqrt(steps[layer] * steps[layer + 1]), 1)]
        pairs = pairs if layer else [(0.1, 1), (steps[0], 2), (steps[0], 0.5)]
        return [(width * scale * math.sqrt(ratio), height * scale / math.sqrt(ratio)) for scale, ratio in pairs]

    anchors = []
    for stride, layers in itertools.groupby(range(len(strides)), lambda layer: strides[layer]):
        in_cell, down, across = (
            [shape for layer in layers for shape in shapes(layer)],
            -(-height // stride),
            -(-width // stride),
        )
        cells = itertools.product(range(down), range(across), in_cell)
        anchors += [((x + 0.5) * width / across, (y + 0.5) * height / down, *shape) for y, x, shape in cells]
    return np.array(anchors, np.float32)


def _check_cells(size: Any, strides: Any) -> None:
    is_sized = isinstance(size, list | tuple | np.ndarray) and isinstance(strides, list | tuple | np.ndarray)
    if not (is_sized and len(size) == 2 and len(strides)) or not all(
        isinstance(n, int | np.integer) and n > 0 for n in (*size, *strides)
    ):
        raise ArgumentError(f"expected a size (H, W) and strides above 0, as integers, but got {size} and {strides}")


@anywhere
def decode_ssd(raw: Any, anchors: Any, *, variances: Any = None) -> TracedArray:
    """Rows of a box and then x and y for each keypoint, from `raw` of shape (..., N, 4 + 2 K).

    By default `raw` is x, y, width and height in units of the anchor, as in MediaPipe's detectors. With `variances`,
    usually (0.1, 0.2), it is TensorFlow's code: y before x, and the logarithms of the sizes.
    """
    codes, priors = rows("raw", raw, 4, or_more=True), rows("anchors", anchors, 4)
    if priors.shape[:-1] != codes.shape[-2:-1] or codes.shape[-1] % 2:
        raise ArgumentError(f"expected (..., N, 4 + 2 K) for N anchors, but got {codes.shape} for {priors.shape}")
    centres, sizes = priors[:, :2], priors[:, 2:]
    if variances is not None:
        codes = codes[..., np.arange(codes.shape[-1]) ^ 1]
    of_offset, of_size = rows("variances", (1, 1) if variances is None else variances, 2)
    centre = codes[..., :2] * (of_offset * sizes) + centres
    half = (codes[..., 2:4] if variances is None else xp.exp(codes[..., 2:4] * of_size)) * (sizes / 2)
    count = codes.shape[-1] // 2 - 2
    keypoints = codes[..., 4:] * xp.tile(of_offset * sizes, (count,)) + xp.tile(centres, (count,))
    return xp.concat([centre - half, centre + half, keypoints], axis=-1)


@anywhere
def decode_yolo(
    raw: Any, *, objectness: bool = False, size: Sequence[int] | None = None, strides: Sequence[int] = (8, 16, 32)
) -> tuple[TracedArray, TracedArray, TracedArray]:
    """Boxes (..., N, 4), and each one's best score and class (..., N).

    By default `raw` is (..., 4 + classes, N), as from YOLOv8 and later. With `objectness` it is (..., N, 5 + classes),
    as from YOLOv5. With the input's `size` (H, W), the boxes are still relative to their cells, as in YOLOX.
    Among the scores of the classes, NaN counts as the lowest.
    """
    if traced(raw).ndim < 2:
        raise ArgumentError(f"expected raw to have two axes or more, but got {traced(raw).shape}")
    array = rows("raw", raw if objectness else traced(raw).mT, 5 + objectness, or_more=True)
    centre, extent, classes = array[..., :2], array[..., 2:4], array[..., 4 + objectness :]
    if size is not None:
        _check_cells(size, strides)
        cells = np.array([(x, y, s) for s in strides for y in range(-(-size[0] // s)) for x in range(-(-size[1] // s))])
        if len(cells) != array.shape[-2]:
            raise ArgumentError(
                f"expected {len(cells)} rows for {size} and strides {strides}, but got {array.shape[-2]}"
            )
        centre, extent = (centre + cells[:, :2]) * cells[:, 2:], xp.exp(extent) * cells[:, 2:]
    classes = xp.where(xp.isnan(classes), -np.inf, classes)
    scores = xp.max(classes, axis=-1) * (array[..., 4] if objectness else 1)
    return xp.concat([centre - extent / 2, centre + extent / 2], axis=-1), scores, xp.argmax(classes, axis=-1)


@anywhere
def heatmap_peaks(heatmaps: Any) -> tuple[TracedArray, TracedArray]:
    """The highest point (B, K, 2) of each of the maps (B, H, W, K), in their pixels, and its value (B, K).

    A parabola through the peak and its neighbours places it within its pixel. NaN counts as the lowest value.
    """
    maps = traced(heatmaps, np.float32)
    if maps.ndim != 4 or not maps.size:
        raise ArgumentError(f"expected heat maps of shape (B, H, W, K), but got {maps.shape}")
    batch, height, width, _ = maps.shape
    flat = xp.reshape(xp.where(xp.isnan(maps), -np.inf, maps), (batch, height * width, -1))
    best = xp.argmax(flat, axis=1)[..., None]
    place = xp.concat([best % width, best // width], axis=-1)
    apart = xp.where((place > 0) & (place < (width - 1, height - 1)), (1, width), 0)
    around = xp.take_along_axis(flat.mT, best + xp.concat([-apart, apart, xp.zeros_like(best)], axis=-1), axis=-1)
    before, after, peak = around[..., :2], around[..., 2:4], around[..., 4:]
    bend = 2 * peak - before - after
    return place + 0.5 + xp.where(xp.isfinite(bend) & (bend > 0), (after - before) / (2 * bend), 0), peak[..., 0]
