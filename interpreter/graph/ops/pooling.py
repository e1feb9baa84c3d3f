"""Pools, and MediaPipe's pair of a max pool that remembers its places and the unpooling that uses them."""

import numpy as np

from ....core.arrays import Array
from ..nodes import ACTIVATIONS, CLAMPS, Op, Shape, Tensor
from ..windows import Window, mediapipe_options, slide, windows_of
from .registry import define
from .rules import expect, expect_shape, with_size
from .taps import taps


def _windows(op: Op, shape: Shape) -> list[Window]:
    return windows_of(op, shape[1:3], (op.options["filter_height"], op.options["filter_width"]))


def _pool_shape(op: Op, x: Tensor) -> Shape:
    return (x.shape[0], *(window.positions for window in _windows(op, x.shape)), x.shape[3])


def _combine(op: Op, function: np.ufunc, x: Array, start: float) -> Array:
    """Combines the pixels under each window, one axis at a time. Padding takes no part."""
    for axis, window in enumerate(_windows(op, x.shape), start=1):
        y = np.full(with_size(x.shape, axis, window.positions), start, x.dtype)
        sources, targets = x.swapaxes(1, axis), y.swapaxes(1, axis)
        for _, positions, pixels in taps([window], (x.shape[axis],)):
            function(targets[positions], sources[pixels], out=targets[positions])
        x = y
    return x


@define("MAX_POOL_2D", "number:4 -> number", _pool_shape)
def max_pool(op: Op, x: Array) -> Array:
    return _combine(op, np.maximum, x, -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)


@define("AVERAGE_POOL_2D", "number:4 -> number", _pool_shape)
def average_pool(op: Op, x: Array) -> Array:
    counts = _combine(op, np.add, np.ones((1, *x.shape[1:3], 1), np.float32), 0)
    return np.asarray(_combine(op, np.add, x.astype(np.float32), 0) / counts)


@define("L2_POOL_2D", "real:4 -> real", _pool_shape)
def l2_pool(op: Op, x: Array) -> Array:
    return np.sqrt(average_pool(op, x * x))


def mediapipe_pool_windows(op: Op, lengths: Shape) -> list[Window]:
    """The windows over the larger image: the pool's input, or the unpooling's output."""
    padding, stride_w, stride_h, width, height = mediapipe_options(op, 5)
    return [slide(*axis, 1, padding) for axis in zip(lengths, (height, width), (stride_h, stride_w), strict=True)]


def mediapipe_pool_activation(op: Op) -> str:
    activation = mediapipe_options(op, 6)[5]
    expect(0 <= activation < 4, f"an activation among {', '.join(ACTIVATIONS[:4])}", f"number {activation}")
    return ACTIVATIONS[activation]


def _argmax_pool_shapes(op: Op, x: Tensor) -> list[Shape]:
    mediapipe_pool_activation(op)
    rows, columns = mediapipe_pool_windows(op, x.shape[1:3])
    return [(x.shape[0], rows.positions, columns.positions, x.shape[3])] * 2


@define("MaxPoolingWithArgmax2D", "real:4 -> real real", _argmax_pool_shapes)
def max_pool_with_argmax(op: Op, x: Array) -> list[Array]:
    """A place is `row × window width + column` within the window. The first of equal values wins."""
    windows = mediapipe_pool_windows(op, x.shape[1:3])
    y = np.full(op.outputs[0].shape, -np.inf, x.dtype)
    places = np.zeros_like(y)
    for (row, column), positions, pixels in taps(windows, x.shape[1:3]):
        places[positions][x[pixels] > y[positions]] = row * windows[1].size + column
        np.maximum(y[positions], x[pixels], out=y[positions])
    return [np.clip(y, *CLAMPS.get(mediapipe_pool_activation(op), (-np.inf, np.inf))), places]


def _unpool_shape(op: Op, x: Tensor, places: Tensor) -> Shape:
    expect_shape(places, *x.shape)
    _, stride_w, stride_h, width, height = mediapipe_options(op, 5)
    expect(
        (stride_h, stride_w) == (height, width), f"strides of the window's size, {height}×{width}", (stride_h, stride_w)
    )
    lengths = (x.shape[1] * height, x.shape[2] * width)
    mediapipe_pool_windows(op, lengths)
    return (x.shape[0], *lengths, x.shape[3])


@define("MaxUnpooling2D", "real:4 real:4 -> real", _unpool_shape)
def max_unpool(op: Op, x: Array, places: Array) -> Array:
    y = np.zeros(op.outputs[0].shape, x.dtype)
    windows = mediapipe_pool_windows(op, y.shape[1:3])
    places = np.trunc(places)
    for (row, column), positions, pixels in taps(windows, y.shape[1:3]):
        np.copyto(y[pixels], x[positions], where=places[positions] == row * windows[1].size + column)
    return y
