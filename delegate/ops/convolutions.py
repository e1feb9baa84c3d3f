"""Convolutions and matrix products."""

import math
from dataclasses import replace

import numpy as np

from ...core.switches import enabled
from ...interpreter.graph import Shape
from ...interpreter.ops.convolution import transpose_bias_windows
from ...interpreter.windows import Window, slide, windows_of
from ..kernels.conv import Conv
from ..settings import Unsupported
from ..values.enlarged import Enlarged
from ..values.index import Index
from ..values.maps import Map
from ..values.value import Constant, Value
from ..values.views import Concat, Pad, broadcast, pad, reshape, reverse, strided, transpose, view
from .movement import depth_to_space
from .registry import Call, lowers, sliding

#: Keeps a convolution's loop within any device's budget.
_MOST_STEPS = 1 << 20
#: Products under each tap. With fewer, folding a doubling saves less than its extra dispatch costs.
_LEAST_FOLDED = 1 << 24


def _with_bias(value: Value, bias: Value | None) -> Value:
    return Map("{0} + {1}", value, reshape(bias, [-1])) if bias else value


def _unpadded(source: Value, rows: Window, columns: Window) -> tuple[Value, Window, Window]:
    """A window takes zeros outside the image anyway, so it can stand in for a PAD."""
    if isinstance(source, Pad) and not source.fill and source.amounts[0] == source.amounts[3] == (0, 0):
        (top, _), (left, _) = source.amounts[1:3]
        if min(map(min, source.amounts)) >= 0:
            return source.source, replace(rows, pad=rows.pad + top), replace(columns, pad=columns.pad + left)
    return source, rows, columns


def convolve(source: Value, weights: Value, rows: Window, columns: Window) -> Value:
    """`weights` are [sets, rows, columns, inputs, outputs]."""
    if (products := math.prod(weights.shape[1:4])) > _MOST_STEPS:
        raise Unsupported(f"expected sums of at most {_MOST_STEPS:,} products, but got {products:,}")
    source, rows, columns = _unpadded(source, rows, columns)
    return Conv(source, weights, rows, columns)


def multiply(left: Value, right: Value) -> Value:
    """[sets, m, k] times [sets, k, n], as [sets × m, 1, 1, n]."""
    sets, inner, outer = right.shape
    point = slide(1, 1, 1, 1, 0)
    return convolve(reshape(left, (-1, 1, 1, inner)), reshape(right, (sets, 1, 1, inner, outer)), point, point)


@lowers("CONV_2D")
def _conv(call: Call, source: Value, weights: Value, bias: Value | None = None) -> Value:
    outputs, *kernel, inputs = weights.shape
    batch, height, width, channels = source.shape
    windows, groups = windows_of(call.op, (height, width), tuple(kernel)), channels // inputs
    weights = transpose(reshape(weights, (groups, outputs // groups, *kernel, inputs)), (0, 2, 3, 4, 1))
    if groups == 1 and (folded := _conv_of_doubled(call, source, weights, *windows)):
        return _with_bias(folded, bias)
    if groups == 1:
        return _with_bias(convolve(source, weights, *windows), bias)
    # Each group becomes a part of the batch with its own set of weights.
    size = outputs // groups
    parted = view(
        source,
        (groups * batch, height, width, inputs),
        lambda at: (at[0] % batch, *at[1:3], at[0] // batch * inputs + at[3]),
    )
    result = convolve(parted, weights, *windows)
    return _with_bias(
        view(result, call.shape, lambda at: (at[3] // size * batch + at[0], *at[1:3], at[3] % size)), bias
    )


def _conv_of_doubled(call: Call, source: Value, weights: Value, rows: Window, columns: Window) -> Value | None:
    """A 3×3 window on a doubled image sees only 2×2 different pixels: it is a transposed convolution of the original.

    A U-Net joins other channels to the doubled ones. They get a convolution of their own.
    """
    doubled, *others = source.inputs if isinstance(source, Concat) and source.axis == 3 else (source,)
    if not (isinstance(doubled, Enlarged) and doubled.is_doubled and isinstance(weights, Constant)):
        return None
    is_plain = all((w.size, w.span, w.stride, w.pad) == (3, 3, 1, 1) for w in (rows, columns))
    if not (is_plain and doubled.size * weights.channels >= _LEAST_FOLDED and enabled("upsampling")):
        return None
    spread = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)
    wide = np.einsum("yr,xc,rcio->oyxi", spread, spread, weights.data[0, :, :, : doubled.channels], optimize=True)
    windows = [Window(4, 2, 1, 1, size) for size in doubled.source.shape[1:3]]
    result = _transposed(doubled.source, Constant(wide), call.shape, *windows)
    if not others:
        return result
    rest = Constant(weights.data[:, :, :, doubled.channels :])
    return Map("{0} + {1}", result, convolve(call.concat(others, 3), rest, rows, columns))


@lowers("CONV_3D")
def _conv_3d(call: Call, source: Value, weights: Value, bias: Value | None = None) -> Value:
    """The taps along the depth become channels, and the depth becomes part of the batch."""
    batch, _, height, width, inputs = source.shape
    depth, rows, columns = windows_of(call.op, source.shape[1:4], weights.shape[:3])

    def where(at: list[Index]) -> list[Index]:
        layer = at[0] % depth.positions * depth.stride + at[3] // inputs * depth.dilation - depth.pad
        return [at[0] // depth.positions, layer, at[1], at[2], at[3] % inputs]

    stacked = view(source, (batch * depth.positions, height, width, depth.size * inputs), where)
    weights = reshape(transpose(weights, (1, 2, 0, 3, 4)), (1, rows.size, columns.size, depth.size * inputs, -1))
    return _with_bias(convolve(stacked, weights, rows, columns), bias)


@lowers("DEPTHWISE_CONV_2D")
def _depthwise(call: Call, source: Value, weights: Value, bias: Value | None = None) -> Value:
    source, rows, columns = _unpadded(source, *windows_of(call.op, source.shape[1:3], weights.shape[1:3]))
    multiplier = weights.channels // source.channels
    if source.channels == 1 and multiplier > 1:
        return _with_bias(convolve(source, reshape(weights, (*weights.shape[:3], 1, -1)), rows, columns), bias)
    if multiplier > 1:
        source = view(source, (*source.shape[:3], weights.channels), lambda at: (*at[:3], at[3] // multiplier))
    return _with_bias(sliding(call, "weighted", source, rows, columns, reshape(weights, weights.shape[1:])), bias)


def _transposed(source: Value, weights: Value, shape: Shape, rows: Window, columns: Window) -> Value:
    """One plain convolution makes the results of all the stride's phases as channels, and a view spreads them out."""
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
    return strided(spread, [range(at, at + size) for at, size in zip(offsets, shape, strict=True)])


@lowers("TRANSPOSE_CONV")
def _transpose_conv(call: Call, _: Value, weights: Value, source: Value, bias: Value | None = None) -> Value:
    windows = windows_of(call.op, call.shape[1:3], weights.shape[1:3])
    return _with_bias(_transposed(source, weights, call.shape, *windows), bias)


@lowers("Convolution2DTransposeBias")
def _mediapipe_transpose_conv(call: Call, source: Value, weights: Value, bias: Value) -> Value:
    windows = transpose_bias_windows(call.op, call.shape[1:3], weights.shape[1:3])
    return _with_bias(_transposed(source, weights, call.shape, *windows), bias)


def _spaced(value: Value, axis: int, step: int) -> Value:
    """With step - 1 zeros after each element along `axis`."""
    before, after = value.shape[: axis + 1], value.shape[axis + 1 :]
    amounts = [(0, 0)] * len(before) + [(0, step - 1)] + [(0, 0)] * len(after)
    return reshape(pad(reshape(value, (*before, 1, *after)), amounts), (*before[:-1], -1, *after))


@lowers("CONV_3D_TRANSPOSE")
def _conv_3d_transpose(call: Call, _: Value, weights: Value, source: Value, bias: Value | None = None) -> Value:
    """As in CONV_3D, the taps along the depth become channels. Zeros stand in for its stride, and for dilations."""
    batch, layers, *image, outputs = call.shape
    inputs = source.channels
    depth, *windows = windows_of(call.op, call.shape[1:4], weights.shape[:3])
    source = _spaced(source, 1, depth.stride)

    def where(at: list[Index]) -> list[Index]:
        layer = at[0] % layers + depth.pad - at[3] // inputs * depth.dilation
        return [at[0] // layers, layer, at[1], at[2], at[3] % inputs]

    stacked = view(source, (batch * layers, *source.shape[2:4], depth.size * inputs), where)
    weights = _spaced(_spaced(weights, 1, windows[0].dilation), 2, windows[1].dilation)
    weights = reshape(transpose(weights, (3, 1, 2, 0, 4)), (outputs, *weights.shape[1:3], -1))
    windows = [replace(window, size=window.size * window.dilation, dilation=1) for window in windows]
    return _with_bias(_transposed(stacked, weights, (batch * layers, *image, outputs), *windows), bias)


@lowers("FULLY_CONNECTED")
def _fully_connected(call: Call, source: Value, weights: Value, bias: Value | None = None) -> Value:
    return _with_bias(multiply(source, transpose(reshape(weights, (1, *weights.shape)), (0, 2, 1))), bias)


@lowers("BATCH_MATMUL")
def _batch_matmul(call: Call, left: Value, right: Value) -> Value:
    def flipped(value: Value) -> Value:
        rank = len(value.shape)
        return transpose(value, [*range(rank - 2), rank - 1, rank - 2])

    left = flipped(left) if call.options["adj_x"] else left
    right = flipped(right) if call.options["adj_y"] else right
    batch = call.shape[:-2]
    if math.prod(right.shape[:-2]) > 1:
        left, right = (broadcast(value, (*batch, *value.shape[-2:])) for value in (left, right))
    return multiply(left, reshape(right, (-1, *right.shape[-2:])))
