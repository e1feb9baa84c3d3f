"""Convolutions in one to three dimensions: plain, grouped, depthwise and transposed."""

import math

import numpy as np

from ....graph import Shape, Tensor
from ....graph.ops.rules import expect, with_size
from ....graph.windows import SAME, VALID, Window
from ..builder import Builder
from ..registry import Node, translates
from .elementwise import activation
from .indexing import scatter
from .windows import POINT, auto_pad, is_same, options_of, per_axis, slid, tap_places, windows_of

#: Keeps 8-bit weights that are held as float16 below 1, so that their sums do not overflow that type.
_HEADROOM = 256


@translates("Conv")
def conv(b: Builder, node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    groups, windows = node.get("group", 1), windows_of(node, x.shape[2:], weights.shape[2:])
    expect(x.shape[1] == groups * weights.shape[1], f"{groups * weights.shape[1]} channels", x.shape)
    return b.channels_first(_convolve(b, b.channels_last(x), weights, bias, windows))


@translates("com.microsoft.FusedConv")
def _fused_conv(
    b: Builder, node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None, residual: Tensor | None = None
) -> Tensor:
    y = b.add(conv(b, node, x, weights, bias), residual)
    return activation(b, node["activation"], y, *node.get("activation_params", ())) if node.get("activation") else y


def _convolve(b: Builder, x: Tensor, weights: Tensor, bias: Tensor | None, windows: list[Window]) -> Tensor:
    """`x` and the result have their channels last. The weights are [outputs, inputs of a group, *window]."""
    (outputs, depth, *sizes), groups = weights.shape, x.shape[-1] // weights.shape[1]
    expect(len(windows) <= 3, "at most three spatial axes", len(windows))
    stored = b.stored.get(weights)
    if stored and (scaling := stored.quantization) and any(scaling.zero_points) and not scaling.axis:
        # The compiler keeps int8 weights packed only if they have no zero point. Centred, they are exact as float16.
        zero_points = np.reshape(scaling.zero_points, (-1, *[1] * (len(sizes) + 1))).astype(np.float32)
        centred = b.cast(b.div(b.sub(b.cast(stored, np.float32), zero_points), _HEADROOM), np.float16)
        sums = _convolve(b, x, b.packed(b.known(centred, "the weights")), None, windows)
        return b.add(b.mul(sums, np.array(scaling.scales) * _HEADROOM), bias)
    if len(windows) == 3:
        parts = zip(b.chunks(x, -1, groups), b.chunks(weights, 0, groups), strict=True)
        results = [slid(b, "CONV_3D", part, windows, b.transpose(w, (2, 3, 4, 1, 0))) for part, w in parts]
        return b.add(b.concat(results, -1), bias)
    weights = b.reshape(weights, (outputs, depth, *[1, *sizes][-2:]))
    if depth == 1 and groups > 1:
        return slid(b, "DEPTHWISE_CONV_2D", x, windows, b.transpose(weights, (1, 2, 3, 0)), bias)
    return slid(b, "CONV_2D", x, windows, b.channels_last(weights), bias)


@translates("ConvTranspose")
def _conv_transpose(b: Builder, node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    expect(x.shape[1] == weights.shape[0], f"{weights.shape[0]} channels", x.shape)
    windows, lengths = _transposed_windows(node, x.shape[2:], weights.shape[2:])
    is_plain = node["group"] == 1 and len(windows) <= 2 and all(window.dilation == 1 for window in windows)
    if is_plain and any(window.stride > 1 for window in windows):
        return b.channels_first(_spread(b, b.channels_last(x), weights, bias, windows, lengths))
    return b.channels_first(_convolve_spaced(b, b.channels_last(x), weights, bias, windows, lengths, node["group"]))


def _transposed_windows(node: Node, inputs: Shape, sizes: Shape) -> tuple[list[Window], Shape]:
    """The windows over the output, whose positions are the input's pixels, and the output's lengths."""
    rank, mode = len(inputs), auto_pad(node)
    strides, dilations = per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1)
    pads, extra = per_axis(node, "pads", 2 * rank, 0), per_axis(node, "output_padding", rank, 0)
    wanted, windows, lengths = node.get("output_shape", [])[-rank:], [], []
    for axis, (count, size, stride, dilation) in enumerate(zip(inputs, sizes, strides, dilations, strict=True)):
        full = (count - 1) * stride + (size - 1) * dilation + 1 + extra[axis]
        before, length = pads[axis], full - pads[axis] - pads[rank + axis]
        if wanted or mode.startswith("SAME"):
            length = wanted[axis] if wanted else min(count * stride, full)
            before = (max(full - length, 0) + (mode != "SAME_UPPER")) // 2
        windows.append(Window(size, stride, dilation, before, count))
        lengths.append(length)
    return windows, tuple(lengths)


def _spread(
    b: Builder, x: Tensor, weights: Tensor, bias: Tensor | None, windows: list[Window], lengths: Shape
) -> Tensor:
    batch, outputs = x.shape[0], weights.shape[1]
    if len(windows) == 1:
        x, weights = (
            b.reshape(x, with_size(x.shape, 0, batch, 1)),
            b.reshape(weights, with_size(weights.shape, 1, outputs, 1)),
        )
        return b.reshape(_spread(b, x, weights, bias, [POINT, *windows], (1, *lengths)), (batch, *lengths, outputs))
    weights = b.transpose(weights, (1, 2, 3, 0))
    if is_same(windows, lengths):
        return b.op("TRANSPOSE_CONV", [batch, *lengths, outputs], weights, x, bias, **options_of(windows, SAME))
    full = [(window.positions - 1) * window.stride + window.size for window in windows]
    y = b.op("TRANSPOSE_CONV", [batch, *full, outputs], weights, x, None, **options_of(windows, VALID))
    crops = [(-w.pad, w.pad + length - whole) for w, length, whole in zip(windows, lengths, full, strict=True)]
    return b.add(b.pad(y, [*crops, (0, 0)]), bias)


def _convolve_spaced(
    b: Builder, x: Tensor, weights: Tensor, bias: Tensor | None, windows: list[Window], lengths: Shape, groups: int
) -> Tensor:
    """A transposed convolution is a plain one with mirrored weights, of the input with zeros between its pixels."""
    for axis, window in enumerate(windows, start=1):
        if window.stride > 1:
            single = b.reshape(x, with_size(x.shape, axis, x.shape[axis], 1))
            spaced = b.pad(single, [(0, window.stride - 1)] + [(0, 0)] * (len(x.shape) - axis - 1))
            x = b.reshape(spaced, with_size(x.shape, axis, -1))
    inputs, outputs, *sizes = weights.shape
    mirrored = b.op("REVERSE_V2", weights, list(range(2, len(weights.shape))))
    swapped = b.move_axis(b.reshape(mirrored, (groups, inputs // groups, outputs, *sizes)), 1, 2)
    plain = [Window(w.size, 1, w.dilation, w.span - 1 - w.pad, n) for w, n in zip(windows, lengths, strict=True)]
    return _convolve(b, x, b.reshape(swapped, (groups * outputs, -1, *sizes)), bias, plain)


@translates("Col2Im")
def _col_to_image(b: Builder, node: Node, x: Tensor, image: Tensor, block: Tensor) -> Tensor:
    """Adds each value to the pixel under its tap. Those in the padding go to one more pixel, which is then dropped."""
    lengths = tuple(b.ints(image, "the image's shape"))
    windows, count = windows_of(node, lengths, b.ints(block, "the block's shape")), math.prod(lengths)
    b.reserve(*(window.positions * window.size for window in windows))
    places, is_inside = np.zeros((1, 1), int), np.ones((1, 1), int)
    for window, length in zip(windows, lengths, strict=True):
        taps = tap_places(b, window).T
        places = np.kron(places * length, np.ones_like(taps)) + np.kron(np.ones_like(places), taps)
        is_inside = np.kron(is_inside, (taps >= 0) & (taps < length))
    expect(x.shape[2] == places.shape[1], f"{places.shape[1]} blocks", x.shape)
    values = b.transpose(b.reshape(x, (-1, places.size)), (1, 0))
    zeros = b.expand(b.constant(0, x.dtype), (count + 1, values.shape[1]))
    sums = scatter(b, zeros, 1, b.constant(np.where(is_inside, places, count), np.int32), values, "add")
    return b.reshape(b.transpose(b.slice(sums, {0: range(count)}), (1, 0)), (x.shape[0], -1, *lengths))
