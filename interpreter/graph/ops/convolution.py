"""Convolutions: plain, grouped, depthwise and transposed, in two and three dimensions."""

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from ..windows import SAME, Window, mediapipe_options, slide, windows_of
from .registry import define
from .rules import expect, expect_shape, ints
from .taps import taps


def check_bias(bias: Tensor | None, channels: int) -> None:
    if bias:
        expect(bias.size == channels, f"a bias of {channels} values", bias.shape)


def add_bias(y: Array, bias: Array | None) -> Array:
    if bias is not None:
        y += bias.reshape(-1)
    return y


def _product(pixels: Array, matrix: Array) -> Array:
    """One large matrix product: on more axes, NumPy would make many small ones."""
    return np.dot(pixels.reshape(-1, len(matrix)), matrix).reshape(*pixels.shape[:-1], -1)  # type: ignore[no-any-return]


def _convolved_shape(op: Op, x: Tensor, sizes: Shape, channels: int, bias: Tensor | None) -> Shape:
    check_bias(bias, channels)
    return (x.shape[0], *(window.positions for window in windows_of(op, x.shape[1:-1], sizes)), channels)


def _convolve(op: Op, x: Array, weights: Array) -> Array:
    """`weights` is [*window, inputs of a group, outputs]."""
    y = np.zeros(op.outputs[0].shape, x.dtype)
    if not y.size:
        return y
    depth = weights.shape[-2]
    groups = x.shape[-1] // depth
    for tap, positions, pixels in taps(windows_of(op, x.shape[1:-1], weights.shape[:-2]), x.shape[1:-1]):
        if groups == 1:
            y[positions] += _product(x[pixels], weights[tap])
        else:
            by_group = x[pixels].reshape(-1, groups, depth).swapaxes(0, 1)
            product = by_group @ weights[tap].reshape(depth, groups, -1).swapaxes(0, 1)
            y[positions] += product.swapaxes(0, 1).reshape(y[positions].shape)
    return y


def _conv_2d_shape(op: Op, x: Tensor, weights: Tensor, bias: Tensor | None) -> Shape:
    outputs, height, width, depth = weights.shape
    channels = x.shape[3]
    grouped = 0 < depth <= channels and channels % depth == 0 and outputs % (channels // depth) == 0
    expect(grouped, f"a filter for {channels} channels, or for equal groups of them", weights.shape)
    return _convolved_shape(op, x, (height, width), outputs, bias)


@define("CONV_2D", "real:4 real:4 real? -> real", _conv_2d_shape)
def conv_2d(op: Op, x: Array, weights: Array, bias: Array | None) -> Array:
    return add_bias(_convolve(op, x, weights.transpose(1, 2, 3, 0)), bias)


def _conv_3d_shape(op: Op, x: Tensor, weights: Tensor, bias: Tensor | None) -> Shape:
    expect(0 < weights.shape[3] == x.shape[4], f"a filter for {x.shape[4]} channels", weights.shape)
    return _convolved_shape(op, x, weights.shape[:3], weights.shape[4], bias)


@define("CONV_3D", "real:5 real:5 real? -> real", _conv_3d_shape)
def conv_3d(op: Op, x: Array, weights: Array, bias: Array | None) -> Array:
    return add_bias(_convolve(op, x, weights), bias)


def _depthwise_shape(op: Op, x: Tensor, weights: Tensor, bias: Tensor | None) -> Shape:
    # As in TFLite, the filter's shape gives the depth multiplier. The option is often wrong.
    one, height, width, outputs = weights.shape
    channels = x.shape[3]
    fits = one == 1 and 0 < channels <= outputs and outputs % channels == 0
    expect(fits, f"a filter [1, height, width, a multiple of {channels}]", weights.shape)
    return _convolved_shape(op, x, (height, width), outputs, bias)


@define("DEPTHWISE_CONV_2D", "real:4 real:4 real? -> real", _depthwise_shape)
def depthwise_conv_2d(op: Op, x: Array, weights: Array, bias: Array | None) -> Array:
    if (multiplier := weights.shape[3] // x.shape[3]) > 1:
        x = np.repeat(x, multiplier, axis=3)
    y = np.zeros(op.outputs[0].shape, x.dtype)
    for tap, positions, pixels in taps(windows_of(op, x.shape[1:3], weights.shape[1:3]), x.shape[1:3]):
        y[positions] += x[pixels] * weights[0][tap]
    return add_bias(y, bias)


def _spread(op: Op, x: Array, weights: Array, windows: list[Window]) -> Array:
    """A transposed convolution. `weights` is [*window, inputs, outputs]."""
    y = np.zeros(op.outputs[0].shape, x.dtype)
    if y.size and x.size:
        for tap, positions, pixels in taps(windows, y.shape[1:-1]):
            y[pixels] += _product(x[positions], weights[tap])
    return y


def _spread_shape(op: Op, shape: Tensor, x: Tensor, sizes: Shape, channels: Shape, bias: Tensor | None) -> Shape:
    outputs, inputs = channels
    check_bias(bias, outputs)
    # Converters write the batch size into this constant. As in XNNPACK, the input's own counts, so it can be resized.
    wanted = (x.shape[0], *ints(shape, len(x.shape))[1:])
    expect(wanted[-1] == outputs, f"an output of {outputs} channels", wanted)
    expect_shape(x, wanted[0], *(window.positions for window in windows_of(op, wanted[1:-1], sizes)), inputs)
    return wanted


def _transpose_conv_shape(op: Op, shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None) -> Shape:
    return _spread_shape(op, shape, x, weights.shape[1:3], weights.shape[::3], bias)


@define("TRANSPOSE_CONV", "index:1 real:4 real:4 real? -> real", _transpose_conv_shape)
def transpose_conv(op: Op, shape: Array, weights: Array, x: Array, bias: Array | None) -> Array:
    windows = windows_of(op, op.outputs[0].shape[1:3], weights.shape[1:3])
    return add_bias(_spread(op, x, weights.transpose(1, 2, 3, 0), windows), bias)


def _conv_3d_transpose_shape(op: Op, shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None) -> Shape:
    return _spread_shape(op, shape, x, weights.shape[:3], weights.shape[3:], bias)


@define("CONV_3D_TRANSPOSE", "index:1 real:5 real:5 real? -> real", _conv_3d_transpose_shape)
def conv_3d_transpose(op: Op, shape: Array, weights: Array, x: Array, bias: Array | None) -> Array:
    windows = windows_of(op, op.outputs[0].shape[1:4], weights.shape[:3])
    return add_bias(_spread(op, x, weights.swapaxes(3, 4), windows), bias)


def transpose_bias_windows(op: Op, lengths: Shape, sizes: Shape) -> list[Window]:
    """The windows of MediaPipe's transposed convolution, for an output of these lengths."""
    padding, stride_w, stride_h = mediapipe_options(op, 3)
    return [slide(*axis, 1, padding) for axis in zip(lengths, sizes, (stride_h, stride_w), strict=True)]


def _transpose_bias_shape(op: Op, x: Tensor, weights: Tensor, bias: Tensor) -> Shape:
    outputs, height, width, inputs = weights.shape
    check_bias(bias, outputs)
    padding, stride_w, stride_h = mediapipe_options(op, 3)
    lengths = tuple(
        length * stride if padding == SAME else (length - 1) * stride + size
        for length, size, stride in zip(x.shape[1:3], (height, width), (stride_h, stride_w), strict=True)
    )
    # Several output sizes can fit one input. The file's own is kept if it is among them.
    for candidate in (op.outputs[0].shape[1:3], lengths):
        windows = transpose_bias_windows(op, candidate, (height, width)) if len(candidate) == 2 else []
        if (positions := tuple(window.positions for window in windows)) == x.shape[1:3]:
            break
    expect_shape(x, x.shape[0], *positions, inputs)
    return (x.shape[0], *candidate, outputs)


@define("Convolution2DTransposeBias", "real:4 real:4 real -> real", _transpose_bias_shape)
def transpose_conv_bias(op: Op, x: Array, weights: Array, bias: Array) -> Array:
    windows = transpose_bias_windows(op, op.outputs[0].shape[1:3], weights.shape[1:3])
    return add_bias(_spread(op, x, weights.transpose(1, 2, 3, 0), windows), bias)
