"""Convolutions, pools, resizes and matrix products."""

import math
from dataclasses import replace

import numpy as np

from ...interpreter.windows import Window, mediapipe_options, slide, windows_of
from ..kernels.conv import Conv
from ..settings import Unsupported
from ..values.index import Index
from ..values.maps import Map
from ..values.value import Constant, Value
from ..values.views import Pad, broadcast, reshape, strided, transpose, view
from ..values.windows import Bilinear, Sliding
from .movement import depth_to_space
from .reductions import mean, reduce
from .registry import Call, lowers, require_floats

#: Keeps a convolution's loop within any device's budget.
_MOST_STEPS = 1 << 20


def _with_bias(value: Value, bias: Value | None) -> Value:
    return Map("{0} + vec4({1})", value, reshape(bias, [-1])) if bias else value


def _unpadded(source: Value, rows: Window, columns: Window) -> tuple[Value, Window, Window]:
    """A window takes zeros outside the image anyway, so it can stand in for a PAD."""
    if isinstance(source, Pad) and not source.fill and source.amounts[0] == source.amounts[3] == (0, 0):
        (top, _), (left, _) = source.amounts[1:3]
        if min(map(min, source.amounts)) >= 0:
            return source.source, replace(rows, pad=rows.pad + top), replace(columns, pad=columns.pad + left)
    return source, rows, columns


def convolve(source: Value, weights: Value, rows: Window, columns: Window) -> Value:
    """`weights` are [sets, rows, columns, inputs, outputs]."""
    require_floats(source, weights)
    if math.prod(weights.shape[1:4]) > _MOST_STEPS:
        raise Unsupported(f"each result is a sum of more than {_MOST_STEPS:,} products")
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
    require_floats(source, weights)
    source, rows, columns = _unpadded(source, *windows_of(call.op, source.shape[1:3], weights.shape[1:3]))
    multiplier = weights.channels // source.channels
    if source.channels == 1 and multiplier > 1:
        return _with_bias(convolve(source, reshape(weights, (*weights.shape[:3], 1, -1)), rows, columns), bias)
    if multiplier > 1:
        source = view(source, (*source.shape[:3], weights.channels), lambda at: (*at[:3], at[3] // multiplier))
    return _with_bias(sliding(call, "weighted", source, rows, columns, reshape(weights, weights.shape[1:])), bias)


def sliding(call: Call, kind: str, source: Value, rows: Window, columns: Window, weights: Value | None = None) -> Value:
    result = Sliding(kind, source, rows, columns, weights)
    if result.iterations >= call.settings.limits.max_loop_iterations:
        raise Unsupported(f"its window of {rows.size}×{columns.size} is too large for one loop on this device")
    return result


@lowers("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
def _pool(call: Call, source: Value) -> Value:
    require_floats(source)
    size = call.options["filter_height"], call.options["filter_width"]
    rows, columns = windows_of(call.op, source.shape[1:3], size)
    is_max, is_l2 = call.op.kind == "MAX_POOL_2D", call.op.kind == "L2_POOL_2D"
    if is_l2:
        source = Map("{0} * {0}", source)
    if call.shape[1:3] == (1, 1) and size == source.shape[1:3] and not (rows.pad or columns.pad):
        result = reduce("max", source, [1, 2]) if is_max else mean(source, [1, 2])
    else:
        result = sliding(call, "max" if is_max else "mean", source, rows, columns)
    return Map("sqrt({0})", result) if is_l2 else result


def _transposed(call: Call, source: Value, weights: Value, rows: Window, columns: Window, bias: Value | None) -> Value:
    """One plain convolution makes the results of all the stride's phases as channels, and a view spreads them out."""
    outputs, _, _, inputs = weights.shape
    taps = [-(-window.size // window.stride) for window in (rows, columns)]
    spare = [(0, count * w.stride - w.size) for count, w in zip(taps, (rows, columns), strict=True)]
    split = (outputs, taps[0], rows.stride, taps[1], columns.stride, inputs)
    if isinstance(weights, Constant):
        weights = Constant(np.pad(weights.data, [(0, 0), *spare, (0, 0)]).reshape(split)[:, ::-1, :, ::-1])
    else:
        ranges = [range(size)[:: -1 if axis in (1, 3) else 1] for axis, size in enumerate(split)]
        weights = strided(reshape(Pad(weights, [(0, 0), *spare, (0, 0)]), split), ranges)
    weights = reshape(transpose(weights, (1, 3, 5, 2, 4, 0)), (1, *taps, inputs, -1))
    windows = [
        Window(count, 1, 1, count - 1, -(-(length + w.pad) // w.stride))
        for count, w, length in zip(taps, (rows, columns), call.shape[1:3], strict=True)
    ]
    spread = depth_to_space(convolve(source, weights, *windows), rows.stride, columns.stride)
    offsets = 0, rows.pad, columns.pad, 0
    return _with_bias(
        strided(spread, [range(at, at + size) for at, size in zip(offsets, call.shape, strict=True)]), bias
    )


@lowers("TRANSPOSE_CONV")
def _transpose_conv(call: Call, _: Value, weights: Value, source: Value, bias: Value | None = None) -> Value:
    rows, columns = windows_of(call.op, call.shape[1:3], weights.shape[1:3])
    return _transposed(call, source, weights, rows, columns, bias)


@lowers("Convolution2DTransposeBias")
def _mediapipe_transpose_conv(call: Call, source: Value, weights: Value, bias: Value | None = None) -> Value:
    padding, stride_w, stride_h = mediapipe_options(call.op, 3)
    rows = slide(call.shape[1], weights.shape[1], stride_h, 1, padding)
    columns = slide(call.shape[2], weights.shape[2], stride_w, 1, padding)
    return _transposed(call, source, weights, rows, columns, bias)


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


def _resize_steps(call: Call, source: Value) -> list[tuple[int, int]]:
    """The distance between results in source pixels, as a fraction, for rows and for columns."""
    pairs = zip(source.shape[1:3], call.shape[1:3], strict=True)
    steps = [(old - 1, new - 1) if call.options["align_corners"] and new > 1 else (old, new) for old, new in pairs]
    if any(2 * (old + 1) * (new + 1) >= 1 << 31 for old, new in steps):
        raise Unsupported("its sizes are too large for 32-bit coordinates")
    return steps


@lowers("RESIZE_BILINEAR")
def _resize_bilinear(call: Call, source: Value, _: Value) -> Value:
    require_floats(source)
    centred = call.options["half_pixel_centers"]
    steps = [(2 * old, old - new if centred else 0, 2 * new) for old, new in _resize_steps(call, source)]
    return Bilinear(source, *call.shape[1:3], steps)


@lowers("RESIZE_NEAREST_NEIGHBOR")
def _resize_nearest(call: Call, source: Value, _: Value) -> Value:
    """TFLite works in float32, and where a pixel falls on an edge its rounding decides. Tables follow it exactly."""
    half = np.float32(0.5 * bool(call.options["half_pixel_centers"]))
    picks = []
    for (old, new), size, count in zip(_resize_steps(call, source), source.shape[1:3], call.shape[1:3], strict=True):
        exact = (np.arange(count, dtype=np.float32) + half) * (np.float32(old) / np.float32(new))
        picks.append(
            np.floor(exact.astype(float) + 0.5 * bool(call.options["align_corners"])).clip(0, size - 1).astype(np.int32)
        )
    factors = [max(len(pick) // size, 1) for pick, size in zip(picks, source.shape[1:3], strict=True)]
    if all(np.array_equal(pick, np.arange(len(pick)) // factor) for pick, factor in zip(picks, factors, strict=True)):
        return view(source, call.shape, lambda at: (at[0], at[1] // factors[0], at[2] // factors[1], at[3]))
    return view(
        source,
        call.shape,
        lambda at, row, column: (at[0], row([at[1]], source.shape[1]), column([at[2]], source.shape[2]), at[3]),
        tables=[Constant(pick) for pick in picks],
    )
