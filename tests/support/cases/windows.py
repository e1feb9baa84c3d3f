"""Pools and resizes."""

import struct

import numpy as np

from ..models import SAME, VALID
from ..operands import F32, Q8, Q16, U8, Type, f, given, of
from .case import Case, op

POOLS = ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
RESIZES = ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
ALIGNMENTS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


def pool_options(padding, stride, window, activation=0):
    return {"custom_options": struct.pack("<6i", padding + 1, *stride[::-1], *window[::-1], activation)}


def image(rows):
    return np.float32(rows)[None, :, :, None]


def pool_and_unpool(m):
    options = pool_options(SAME, (2, 3), (2, 3))
    pooled, places = m.op("MaxPoolingWithArgmax2D", f(2, 4, 9, 13), out=[F32, F32], **options)
    return m.op("MaxUnpooling2D", pooled, places, **options)


def only_the_maxima(x):
    blocks = x.reshape(2, 2, 2, 3, 3, 13)
    return np.where(blocks == blocks.max(axis=(2, 4), keepdims=True), blocks, 0).reshape(x.shape)


DIGITS = given(image([[1, 5, -2, -2, 3], [4, 2, -2, -3, 9], [0, 7, 8, 6, -1]]))

CASES = [
    *(op(kind, f(2, 7, 8, 13), window=3, stride=2, padding=p) for kind in POOLS for p in (SAME, VALID)),
    *(op(kind, f(1, 7, 9, 3).within(-9, 9), window=(2, 5), stride=(1, 3), activation="RELU6") for kind in POOLS),
    *(op(kind, f(1, 6, 6, 24), window=2, stride=2, padding=VALID) for kind in POOLS[:2]),
    *(op(kind, f(2, 17, 19, 5), window=(17, 19), padding=VALID) for kind in POOLS[:2]),
    *(op(kind, f(1, 3, 4, 2).within(-9, -1), window=7) for kind in POOLS[:2]),
    *(op(kind, of(type, 1, 7, 8, 5), window=3, stride=2) for kind in POOLS[:2] for type in (Q8, U8, Q16)),
    op("AVERAGE_POOL_2D", f(1, 8, 8, 4), window=1, stride=3),
    op("MaxPoolingWithArgmax2D", DIGITS, out=[F32, F32], **pool_options(SAME, (2, 2), (2, 2))).gives(
        lambda x: [image([[5, -2, 9], [7, 8, -1]]), image([[1, 0, 2], [1, 0, 0]])]
    ),
    op("MaxPoolingWithArgmax2D", DIGITS, out=[F32, F32], **pool_options(VALID, (1, 2), (2, 3), activation=3)).gives(
        lambda x: [image([[5, 6], [6, 6]]), image([[1, 5], [5, 2]])]
    ),
    op(
        "MaxUnpooling2D", given(image([[5, -2]])), given(image([[1.1, 2.1]])), **pool_options(VALID, (2, 2), (2, 2))
    ).gives(image([[0, 5, 0, 0], [0, 0, -2, 0]])),
    Case("pool with places, then unpool", pool_and_unpool).gives(only_the_maxima),
    *(
        op(kind, f(*shape), size, **alignment)
        for kind in RESIZES
        for alignment in ALIGNMENTS
        for shape, size in [
            ((1, 4, 5, 8), (8, 10)),
            ((2, 5, 7, 3), (13, 9)),
            ((1, 9, 12, 13), (4, 5)),
            ((1, 1, 3, 1), (3, 1)),
        ]
    ),
    op("RESIZE_NEAREST_NEIGHBOR", f(1, 3, 5, 2), (5, 9), align_corners=True, half_pixel_centers=True),
    op("RESIZE_NEAREST_NEIGHBOR", f(1, 14, 26, 1), (46, 22)),
    *(op(kind, of(type, 1, 4, 5, 3), (8, 10), half_pixel_centers=True) for kind in RESIZES for type in (Q8, U8)),
    op("RESIZE_NEAREST_NEIGHBOR", of(Type("uint8"), 1, 4, 5, 3), (7, 7)),
]
