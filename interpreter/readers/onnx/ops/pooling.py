"""Pools. The graph's own are two-dimensional and not dilated, so the others go one axis at a time."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from .....core.arrays import Array
from ....graph import Shape, Tensor
from ....graph.windows import Window
from ..builder import Builder
from ..registry import Node, translates
from .indexing import scatter
from .windows import is_same, margins, padded, per_axis, slid, tap_places, windows_of


def _is_native(windows: Sequence[Window]) -> bool:
    return len(windows) <= 2 and all(window.dilation == 1 for window in windows)


def _taps(b: Builder, x: Tensor, axis: int, window: Window) -> list[Tensor]:
    """What each tap meets along an axis that has been padded."""
    starts = range(0, window.span, window.dilation)
    return [b.slice(x, {axis: range(at, x.shape[axis], window.stride)[: window.positions]}) for at in starts]


def _by_axis(b: Builder, kind: str, x: Tensor, windows: Sequence[Window], fill: float) -> Tensor:
    x = padded(b, x, windows, fill)
    for axis, window in enumerate(windows, start=1):
        x = functools.reduce(functools.partial(b.op, kind), _taps(b, x, axis, window))
    return x


@translates("MaxPool")
def _max_pool(b: Builder, node: Node, x: Tensor) -> list[Tensor]:
    windows, image = windows_of(node, x.shape[2:], node["kernel_shape"]), b.channels_last(b.cast(x, np.float32))
    if _is_native(windows):
        y = slid(b, "MAX_POOL_2D", image, windows, fill=-math.inf)
    else:
        y = _by_axis(b, "MAXIMUM", image, windows, -math.inf)
    results = [b.cast(y, x.dtype), *([_places_of_maxima(b, node, image, windows)] if node.wants(1) else [])]
    return [b.channels_first(result) for result in results]


def _places_of_maxima(b: Builder, node: Node, x: Tensor, windows: Sequence[Window]) -> Tensor:
    """As positions in the whole channels-first input. The first of equal values wins."""
    batch, *lengths, channels = x.shape
    taps, offsets, corners = [padded(b, x, windows, -math.inf)], np.zeros(1, int), np.zeros((), int)
    for axis, window in enumerate(windows):
        taps = [tap for each in taps for tap in _taps(b, each, axis + 1, window)]
        stride = math.prod(lengths[:axis] if node.get("storage_order") else lengths[axis + 1 :])
        places = tap_places(b, window) * stride
        offsets, corners = np.add.outer(offsets, places[0] - places[0, 0]).ravel(), np.add.outer(corners, places[:, 0])
    best = b.op("ARG_MAX", b.stack(taps, 0), [0], dtype=np.int32)
    planes = np.arange(batch * channels).reshape(batch, *[1] * len(lengths), channels) * math.prod(lengths)
    return b.add(b.add(b.gather(b.constant(offsets), best, 0), corners[..., None]), planes)


@translates("MaxUnpool")
def _max_unpool(b: Builder, node: Node, x: Tensor, places: Tensor, shape: Tensor | None = None) -> Tensor:
    rank = len(x.shape) - 2
    pads, axes = (
        per_axis(node, "pads", 2 * rank, 0),
        (x.shape[2:], per_axis(node, "strides", rank, 1), node["kernel_shape"]),
    )
    lengths = [(n - 1) * step + size - sum(pads[i::rank]) for i, (n, step, size) in enumerate(zip(*axes, strict=True))]
    zeros = b.expand(b.constant(0, x.dtype), b.ints(shape, "the output's shape") or (*x.shape[:2], *lengths))
    return scatter(b, zeros, len(zeros.shape), b.op("FromStart", places, dtype=np.int32, size=zeros.size), x)


def _weighted_sums(b: Builder, x: Tensor, windows: list[Window], divisors: Array | float) -> Tensor:
    """The sum under each window of a channels-last tensor, over a divisor for each position."""
    if not _is_native(windows):
        return b.div(_by_axis(b, "ADD", x, windows, 0), np.asarray(divisors, np.float32)[..., None])
    lengths = x.shape[1:-1]
    skipped = [(0, 0) if is_same(windows, lengths) else (math.inf, math.inf)] * len(windows)
    factors = _counts(b, windows, lengths, skipped) / divisors
    means = slid(b, "AVERAGE_POOL_2D", x, windows)
    return b.mul(means, float(factors.flat[0]) if (factors == factors.flat[0]).all() else factors[..., None])


def _counts(b: Builder, windows: Sequence[Window], lengths: Shape, counted: Sequence[tuple[float, float]]) -> Array:
    """How many taps of each window lie in the image, or in as much of the padding as is `counted`."""
    counts = np.ones(())
    b.reserve(*(window.positions for window in windows))
    for window, length, (before, after) in zip(windows, lengths, counted, strict=True):
        places = tap_places(b, window)
        counts = np.multiply.outer(counts, ((places >= -before) & (places < length + after)).sum(axis=1))
    return counts


@translates("AveragePool")
def average_pool(b: Builder, node: Node, x: Tensor) -> Tensor:
    lengths, sizes = x.shape[2:], node["kernel_shape"]
    windows = windows_of(node, lengths, sizes)
    counted = margins(node, lengths, sizes) if node.get("count_include_pad") else [(0, 0)] * len(lengths)
    return b.channels_first(_weighted_sums(b, b.channels_last(x), windows, _counts(b, windows, lengths, counted)))


@translates("LpPool")
def _lp_pool(b: Builder, node: Node, x: Tensor) -> Tensor:
    powers = b.op("POW", b.op("ABS", b.channels_last(x)), node["p"])
    sums = _weighted_sums(b, powers, windows_of(node, x.shape[2:], node["kernel_shape"]), 1)
    return b.channels_first(b.op("POW", sums, 1 / node["p"]))
