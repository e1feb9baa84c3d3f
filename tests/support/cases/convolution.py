"""Convolutions and matrix products."""

import struct

import numpy as np

from ..models import SAME, VALID
from ..operands import Q8, Q16, U8, bias_for, f, given, of, quantised, w, weights
from .case import Case, op

#: Outputs for sums of a few dozen products.
SUMS = {
    "int8": quantised("int8", 1 / 20, 4),
    "uint8": quantised("uint8", 1 / 20, 120),
    "int16": quantised("int16", 1 / 4000),
}


def conv(shape, outputs, window, groups=1, **options):
    return op("CONV_2D", f(*shape), w(outputs, *window, shape[3] // groups), w(outputs), **options)


def depthwise(shape, window, multiplier=1, **options):
    channels = shape[3] * multiplier
    return op("DEPTHWISE_CONV_2D", f(*shape), w(1, *window, channels), w(channels), **options)


def transposed(shape, output, window, bias=True, **options):
    return op("TRANSPOSE_CONV", output, w(output[3], *window, shape[3]), f(*shape), *[w(output[3])] * bias, **options)


def mediapipe_transposed(shape, output, window, padding, stride):
    options = struct.pack("<3i", padding + 1, *stride[::-1])
    case = op(
        "Convolution2DTransposeBias", f(*shape), w(output[3], *window, shape[3]), w(output[3]), custom_options=options
    )
    return case.like(transposed(shape, output, window, padding=padding, stride=stride))


def integer(kind, x, filters, **options):
    bias = bias_for(x, filters, filters.shape[3 if kind == "DEPTHWISE_CONV_2D" else 0])
    return op(kind, x, filters, bias, out=SUMS[x.type.dtype], **options)


def exact_in_int8(*shape, lowest):
    """Floats that LiteRT's dynamic-range kernels quantise without loss, so that they can judge us closely."""
    values = np.random.default_rng(0).integers(-127, 128, shape)
    values[..., :2] = lowest, 127
    return given(np.float32(values / 64))


def thresholded(shape, window):
    """The kernel that sums floats has to store integers."""
    x, filters = f(*shape).within(0.5, 1), w(20, *window, shape[3]).within(0.5, 1)
    bounds = np.float32([0.1, 999] * 10)
    return Case(
        f"a {window} convolution, compared",
        lambda m: m.op("GREATER", m.op("CONV_2D", x, filters, w(20).within(0, 1)), bounds),
    )


PLAIN = [
    thresholded((1, 5, 5, 3), (1, 1)),
    thresholded((1, 64, 64, 16), (3, 3)),
    *(conv((1, 6, 7, a), b, (1, 1)) for a, b in [(1, 1), (3, 13), (13, 3), (24, 24), (8, 40), (130, 5)]),
    *(conv((1, 9, 8, a), b, (3, 3)) for a, b in [(1, 4), (3, 8), (13, 5), (24, 16), (32, 32)]),
    *(conv((2, 9, 10, 3), 5, (3, 3), stride=s, padding=p) for s in (2, 3, (1, 2)) for p in (SAME, VALID)),
    *(conv((1, 11, 9, 5), 6, window) for window in [(2, 2), (5, 5), (1, 7), (4, 1), (7, 3)]),
    *(conv((1, 11, 12, 4), 7, (3, 2), dilation=d, padding=p) for d in (2, (1, 3)) for p in (SAME, VALID)),
    *(conv((1, 4, 5, 13), 6, (3, 3), activation=name) for name in ("RELU", "RELU6", "RELU_N1_TO_1")),
    *(conv((2, 5, 6, a), b, (3, 3), groups) for a, b, groups in [(6, 4, 2), (24, 12, 3), (16, 16, 2), (5, 10, 5)]),
    conv((2, 5, 6, 7), 7, (3, 2), 7, stride=2),
    conv((3, 7, 7, 8), 12, (1, 1), stride=2),
    conv((1, 12, 12, 3), 4, (3, 3), stride=2, dilation=2),
    conv((1, 2, 2, 3), 4, (5, 5)),
    conv((2, 4, 4, 6), 9, (4, 4), padding=VALID),
    conv((1, 1, 300, 1), 6, (1, 64), stride=(1, 16), padding=VALID),
    conv((1, 33, 35, 16), 20, (3, 3)),
    op("CONV_2D", f(1, 5, 5, 3), f(4, 3, 3, 3), f(4)),
    op("CONV_2D", f(1, 5, 5, 1), given(np.ones((1, 1, 1, 1), np.float32)).const, None).gives(lambda x: x),
]

DEPTHWISE = [
    *(depthwise((1, 7, 9, channels), (3, 3)) for channels in (1, 3, 13, 24)),
    *(depthwise((2, 9, 10, 6), (3, 3), stride=s, padding=p) for s in (2, (3, 1)) for p in (SAME, VALID)),
    *(depthwise((1, 8, 9, 8), window) for window in [(1, 1), (2, 2), (5, 5), (1, 7)]),
    *(depthwise((1, 5, 6, channels), (3, 3), multiplier) for channels, multiplier in [(1, 8), (3, 2), (5, 3), (4, 4)]),
    depthwise((1, 10, 11, 5), (3, 3), dilation=(2, 3), padding=VALID, activation="RELU6"),
    depthwise((1, 10, 11, 3), (3, 2), 2, dilation=2, stride=2),
    depthwise((1, 7, 7, 13), (7, 7), padding=VALID),
    op("DEPTHWISE_CONV_2D", f(1, 5, 5, 6), f(1, 3, 3, 6), w(6)),
]

TRANSPOSED = [
    *(transposed((1, 4, 5, 3), (1, 8, 10, 5), (k, k), stride=2) for k in (1, 2, 3, 4, 5)),
    transposed((2, 4, 5, 13), (2, 9, 11, 3), (3, 3), stride=2, padding=VALID),
    transposed((1, 4, 5, 4), (1, 10, 12, 4), (3, 3), stride=2, padding=VALID),
    transposed((1, 4, 5, 4), (1, 7, 9, 6), (3, 3), stride=2),
    transposed((1, 3, 4, 24), (1, 9, 4, 13), (4, 3), stride=(3, 1), bias=False),
    transposed((1, 5, 5, 2), (1, 5, 5, 2), (3, 3), activation="RELU"),
    # After a resize, the batch size in the constant is not the input's.
    transposed((3, 4, 5, 3), (1, 8, 10, 5), (3, 3), stride=2).judged_by("AUTO"),
    transposed((1, 4, 5, 3), (2, 8, 10, 5), (2, 2), stride=2).judged_by("AUTO"),
    mediapipe_transposed((1, 4, 6, 16), (1, 8, 12, 1), (2, 2), SAME, (2, 2)),
    mediapipe_transposed((2, 3, 5, 3), (2, 6, 15, 5), (4, 3), SAME, (2, 3)),
    mediapipe_transposed((1, 3, 5, 3), (1, 7, 6, 5), (3, 2), VALID, (2, 1)),
]

VOLUMES = [
    op("CONV_3D_TRANSPOSE", (1, 4, 4, 4, 2), w(3, 3, 3, 2, 3), f(3, 2, 2, 2, 3), stride=2).like(
        op("CONV_3D_TRANSPOSE", (3, 4, 4, 4, 2), w(3, 3, 3, 2, 3), f(3, 2, 2, 2, 3), stride=2)
    ),
    op("CONV_3D", f(2, 4, 5, 6, 3), w(3, 3, 3, 3, 5), w(5)),
    op("CONV_3D", f(1, 5, 6, 7, 13), w(2, 3, 1, 13, 4), w(4), stride=(2, 1, 3), padding=VALID, activation="RELU"),
    op("CONV_3D", f(1, 6, 6, 6, 2), w(2, 2, 3, 2, 3), dilation=(2, 3, 1)),
    op("CONV_3D_TRANSPOSE", (1, 5, 7, 8, 3), f(2, 2, 3, 3, 2), f(1, 2, 4, 4, 2), stride=(3, 2, 2), dilation=(1, 3, 2)),
    op("CONV_3D_TRANSPOSE", (1, 4, 6, 8, 5), w(3, 3, 2, 5, 3), f(1, 2, 3, 4, 3), w(5), stride=2),
    op(
        "CONV_3D_TRANSPOSE",
        (2, 4, 7, 5, 2),
        w(2, 3, 2, 2, 4),
        f(2, 2, 3, 4, 4),
        stride=(1, 2, 1),
        dilation=(2, 1, 1),
        padding=VALID,
    ),
]

MATRICES = [
    *(
        op("FULLY_CONNECTED", f(n, a), w(b, a), w(b))
        for n, a, b in [(1, 1, 1), (1, 13, 3), (3, 24, 13), (1, 1100, 10), (37, 20, 33)]
    ),
    op("FULLY_CONNECTED", f(2, 3, 4, 5), w(7, 60), w(7), activation="RELU"),
    op("FULLY_CONNECTED", f(2, 3, 4), w(5, 6), None),
    op("FULLY_CONNECTED", f(13), w(5, 13)),
    op("FULLY_CONNECTED", f(2, 3, 13), w(5, 13), w(5), keep_num_dims=True),
    op("FULLY_CONNECTED", f(2, 1, 3, 2, 6), w(5, 6), w(5), keep_num_dims=True, activation="RELU6"),
    op("FULLY_CONNECTED", f(3, 7), f(5, 7), f(5)),
    op("BATCH_MATMUL", f(3, 13), f(13, 5)),
    op("BATCH_MATMUL", f(2, 3, 17, 24), f(2, 3, 24, 19)),
    op("BATCH_MATMUL", f(2, 1, 3, 5), f(4, 5, 2)),
    op("BATCH_MATMUL", f(2, 1, 2, 5, 3), f(3, 1, 4, 5), adj_x=True, adj_y=True),
    op("BATCH_MATMUL", f(2, 7, 13), w(13, 6)),
    op("BATCH_MATMUL", f(2, 7, 13), w(2, 6, 13), adj_y=True),
    op("BATCH_MATMUL", w(4, 6), f(3, 6, 5)),
    op("BATCH_MATMUL", w(4, 6), f(2, 3, 6, 1)),
    op("BATCH_MATMUL", f(1, 2, 5, 3), f(7, 2, 1, 3), adj_y=True),
]

QUANTISED = [
    integer("CONV_2D", of(Q8, 2, 6, 7, 3), weights("int8", 5, 3, 3, 3, axis=0), stride=2),
    integer("CONV_2D", of(Q8, 1, 5, 5, 13), weights("int8", 24, 1, 1, 13), activation="RELU6"),
    integer("CONV_2D", of(Q8, 1, 5, 5, 6), weights("int8", 4, 3, 3, 3, axis=0), dilation=2),
    integer("CONV_2D", of(Q8, 1, 5, 5, 3), weights("int4", 5, 3, 3, 3, axis=0)),
    integer("CONV_2D", of(U8, 1, 6, 7, 3), weights("uint8", 8, 3, 3, 3), activation="RELU"),
    integer("CONV_2D", of(Q16, 1, 6, 7, 3), weights("int8", 5, 3, 3, 3, axis=0)),
    integer("DEPTHWISE_CONV_2D", of(Q8, 1, 6, 7, 13), weights("int8", 1, 3, 3, 13, axis=3), stride=2),
    integer("DEPTHWISE_CONV_2D", of(Q8, 1, 6, 7, 3), weights("int4", 1, 3, 3, 6, axis=3)),
    integer("DEPTHWISE_CONV_2D", of(U8, 2, 6, 7, 3), weights("uint8", 1, 3, 3, 6), activation="RELU6"),
    integer("DEPTHWISE_CONV_2D", of(Q16, 1, 6, 7, 5), weights("int8", 1, 3, 3, 5, axis=3)),
    integer("FULLY_CONNECTED", of(Q8, 3, 24), weights("int8", 13, 24)),
    integer("FULLY_CONNECTED", of(Q8, 3, 24), weights("int8", 13, 24, axis=0), activation="RELU"),
    integer("FULLY_CONNECTED", of(Q8, 3, 24), weights("int4", 13, 24)),
    integer("FULLY_CONNECTED", of(U8, 3, 24), weights("uint8", 13, 24)),
    integer("FULLY_CONNECTED", of(Q16, 3, 24), weights("int8", 13, 24)),
    op(
        "TRANSPOSE_CONV",
        (1, 8, 8, 5),
        weights("int8", 5, 3, 3, 3, axis=0),
        of(Q8, 1, 4, 4, 3),
        stride=2,
        out=SUMS["int8"],
    ),
    op("TRANSPOSE_CONV", (1, 8, 8, 5), weights("uint8", 5, 3, 3, 3), of(U8, 1, 4, 4, 3), stride=2, out=SUMS["uint8"]),
    op("BATCH_MATMUL", of(Q8, 2, 3, 13), of(Q8, 2, 13, 5), out=SUMS["int8"]),
]

SIGNED_AS_UINT8 = given(np.arange(13 * 24).reshape(13, 24) % 255 + 129, quantised("uint8", 1 / 127)).const
DYNAMIC_RANGE = [
    op("CONV_2D", exact_in_int8(1, 6, 7, 5, lowest=-127), weights("int8", 8, 3, 3, 5), w(8)),
    op("CONV_2D", exact_in_int8(2, 6, 7, 5, lowest=-128), weights("int8", 8, 3, 3, 5, axis=0), w(8), stride=2),
    op("DEPTHWISE_CONV_2D", exact_in_int8(1, 6, 7, 13, lowest=-128), weights("int8", 1, 3, 3, 13, axis=3), w(13)),
    op("FULLY_CONNECTED", exact_in_int8(3, 24, lowest=-127), weights("int8", 13, 24), w(13), activation="RELU"),
    op("FULLY_CONNECTED", exact_in_int8(3, 24, lowest=-127), weights("int8", 13, 24, axis=0), w(13)),
    op("FULLY_CONNECTED", exact_in_int8(3, 24, lowest=-127), SIGNED_AS_UINT8, w(13)),
    op("FULLY_CONNECTED", exact_in_int8(3, 32, lowest=-127), weights("int4", 12, 32), w(12)),
    op("BATCH_MATMUL", exact_in_int8(2, 3, 13, lowest=-127), weights("int8", 13, 5)),
]

SPARSE = [
    *(
        Case(f"DENSIFY-{name}", lambda m, weights=weights: m.op("ADD", f(*weights.shape), m.op("DENSIFY", weights)))
        for name, weights in {
            "rows": w(6, 8).sparse("DS"),
            "both axes": w(6, 8).sparse("SS"),
            "columns": w(6, 8).sparse("DS", order=(1, 0)),
            "blocks": w(6, 8).sparse("DSDD", blocks={0: 2, 1: 4}),
            "filter": w(8, 1, 1, 12).sparse("DDDSD", blocks={0: 4}),
        }.items()
    ),
    Case("sparse FULLY_CONNECTED", lambda m: m.op("FULLY_CONNECTED", f(3, 8), w(6, 8).sparse("DS"), w(6))),
]


def after_padding(kind, shape, amounts, *weights):
    """The `zero_channels` pattern matches only a PAD of the axis that the product sums over, and of no other."""
    return Case(f"{kind}-after a PAD by {amounts}", lambda m: m.op(kind, m.op("PAD", f(*shape), amounts), *weights))


PADDED = [
    after_padding("CONV_2D", (1, 5, 6, 3), [[0, 0], [0, 0], [0, 0], [2, 5]], w(7, 3, 3, 10), w(7)),
    after_padding("CONV_2D", (1, 5, 6, 3), [[0, 0], [1, 0], [0, 0], [2, 5]], w(7, 3, 3, 10), w(7)),
    after_padding("BATCH_MATMUL", (2, 3, 5), [[0, 0], [0, 0], [1, 3]], w(2, 9, 6)),
    after_padding("FULLY_CONNECTED", (3, 5), [[0, 0], [0, 3]], w(6, 4), w(6)),
]

CASES = PLAIN + DEPTHWISE + TRANSPOSED + VOLUMES + MATRICES + QUANTISED + DYNAMIC_RANGE + SPARSE + PADDED
