"""Convolutions and matrix products."""

import math
from dataclasses import replace

import numpy as np

from ....interpreter.graph import Shape
from ....interpreter.graph.ops.convolution import transpose_bias_windows
from ....interpreter.graph.windows import windows_of
from ..ir.constants import Constant
from ..ir.dense import Dense, matrix
from ..ir.expressions import X, Y
from ..ir.index import Index
from ..ir.maps import Map
from ..ir.products import MatMul, absorb_pad, convolve, convolve_transposed
from ..ir.value import Value
from ..ir.views import broadcast, pad, reshape, transpose, view
from .registry import Call, lowers, sliding
from .weights import row_ranges


def _with_bias(call: Call, value: Value, bias: Value | None = None) -> Value:
    """A sum with quantised weights is scaled first."""
    if call.packed and not call.packed.block_size:
        value = Map(X * Y, value, call.packed.scales)
    return Map(X + Y, value, reshape(bias, [-1])) if bias else value


@lowers("CONV_2D")
def _conv(call: Call, source: Value, weights: Value, bias: Value | None = None) -> Value:
    outputs, *kernel, inputs = weights.shape
    batch, height, width, channels = source.shape
    windows, groups = windows_of(call.op, (height, width), tuple(kernel)), channels // inputs
    if inputs == 1 and groups == outputs > 1:
        return _depthwise(call, source, transpose(weights, (3, 1, 2, 0)), bias)
    weights = transpose(reshape(weights, (groups, outputs // groups, *kernel, inputs)), (0, 2, 3, 4, 1))
    if groups == 1:
        return _with_bias(call, convolve(source, weights, *windows), bias)
    # Each group becomes a part of the batch with its own set of weights.
    size = outputs // groups
    parted = view(
        source,
        (groups * batch, height, width, inputs),
        lambda at: (at[0] % batch, *at[1:3], at[0] // batch * inputs + at[3]),
    )
    result = convolve(parted, weights, *windows)
    return _with_bias(
        call, view(result, call.shape, lambda at: (at[3] // size * batch + at[0], *at[1:3], at[3] % size)), bias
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
    return _with_bias(call, convolve(stacked, weights, rows, columns), bias)


@lowers("DEPTHWISE_CONV_2D")
def _depthwise(call: Call, source: Value, weights: Value, bias: Value | None = None) -> Value:
    source, rows, columns = absorb_pad(source, *windows_of(call.op, source.shape[1:3], weights.shape[1:3]))
    multiplier = weights.channels // source.channels
    if source.channels == 1 and multiplier > 1:
        return _with_bias(call, convolve(source, reshape(weights, (*weights.shape[:3], 1, -1)), rows, columns), bias)
    if isinstance(weights, Constant):  # they are few, and each is used once a load, so widening would slow the kernel
        real = weights.data * call.packed.scales.data if call.packed else weights.data
        weights, call = Constant(real.astype(np.float32, copy=False)), replace(call, packed=None)
    if multiplier > 1:
        source = view(source, (*source.shape[:3], weights.channels), lambda at: (*at[:3], at[3] // multiplier))
    sums = sliding(call, "weighted", source, rows, columns, reshape(weights, weights.shape[1:]))
    return _with_bias(call, sums, bias)


@lowers("TRANSPOSE_CONV")
def _transpose_conv(call: Call, _: Value, weights: Value, source: Value, bias: Value | None = None) -> Value:
    windows = windows_of(call.op, call.shape[1:3], weights.shape[1:3])
    return _with_bias(call, convolve_transposed(source, weights, call.shape, *windows), bias)


@lowers("Convolution2DTransposeBias")
def _mediapipe_transpose_conv(call: Call, source: Value, weights: Value, bias: Value) -> Value:
    windows = transpose_bias_windows(call.op, call.shape[1:3], weights.shape[1:3])
    return _with_bias(call, convolve_transposed(source, weights, call.shape, *windows), bias)


def _spaced(value: Value, axis: int, stride: int) -> Value:
    """With stride - 1 zeros after each element along `axis`."""
    before, after = value.shape[: axis + 1], value.shape[axis + 1 :]
    amounts = [(0, 0)] * len(before) + [(0, stride - 1)] + [(0, 0)] * len(after)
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
    return _with_bias(call, convolve_transposed(stacked, weights, (batch * layers, *image, outputs), *windows), bias)


@lowers("FULLY_CONNECTED")
def _fully_connected(call: Call, source: Value, weights: Value, bias: Value | None = None) -> Value:
    """The `dense` pass picks the kernel, except for weights that only the dense kernel can read."""
    packed = call.packed
    parts = row_ranges(weights, call.compile_options) if isinstance(weights, Constant) else []
    if len(parts) < 2 and not (packed and packed.block_size):
        return _with_bias(call, MatMul(source, transpose(reshape(weights, (1, *weights.shape)), (0, 2, 1))), bias)
    assert isinstance(weights, Constant)
    source, results = reshape(source, (-1, weights.channels)), []
    for part in parts:
        rows = slice(part.start, part.stop)
        scales = Constant(packed.scales.data[rows]) if packed and packed.block_size else None
        part_weights = matrix(weights.with_data(weights.data[rows]), scales, packed.block_size if packed else 0)
        results.append(Dense(source, [part_weights]))
    return _with_bias(call, call.concat(results, 1), bias)


@lowers("BATCH_MATMUL")
def _batch_matmul(call: Call, left: Value, right: Value) -> Value:
    def flipped(value: Value) -> Value:
        rank = len(value.shape)
        return transpose(value, [*range(rank - 2), rank - 1, rank - 2])

    left = flipped(left) if call.options["adj_x"] else left
    right = flipped(right) if call.options["adj_y"] else right
    return _with_bias(call, _matrix_product(left, right, call.shape))


def _matrix_product(left: Value, right: Value, shape: Shape) -> Value:
    rank = len(shape)
    if math.prod(right.shape[:-2]) > 1:
        left, right = (reshape(value, (1,) * (rank - len(value.shape)) + value.shape) for value in (left, right))
        # One matrix times many vectors, as a converter may write a product, takes those vectors as its columns.
        axis = next((axis for axis in range(rank - 2) if left.shape[axis] == 1 < right.shape[axis]), None)
        if axis is not None and right.channels == 1 and not isinstance(right, Constant):
            order = [*range(axis), rank - 1, *range(axis + 1, rank - 1), axis]
            swapped = tuple(shape[each] for each in order)
            return transpose(reshape(_matrix_product(left, transpose(right, order), swapped), swapped), order)
        left, right = (broadcast(value, (*shape[:-2], *value.shape[-2:])) for value in (left, right))
    return MatMul(left, reshape(right, (-1, *right.shape[-2:])))
