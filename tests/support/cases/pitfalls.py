"""Small models that other GPU engines are reported to get wrong, or to refuse."""

import numpy as np

from ..models import SAME, VALID
from ..operands import f, given, positive, w
from .case import Case, op


def full(shape, value):
    return given(np.full(shape, value, np.float32))


def row(*values):
    return np.float32(values).reshape(1, 1, -1, 1)


def then_convolved(kind, *inputs):
    """The lane that pads three channels to four would hold 0/0 or log(0) here."""
    return Case(f"{kind}, then a convolution", lambda m: m.op("CONV_2D", m.op(kind, *inputs), w(2, 1, 1, 3), w(2)))


def output_that_is_also_read(m):
    a = m.op("ADD", full((1, 2, 2, 4), 1), full((1, 2, 2, 4), 2))
    return [a, m.op("SUM", a, [0, 1, 2, 3])]


def sum_beyond_float16(m):
    return m.op("MUL", m.op("SUM", full((1, 112, 112, 4), 8), [1, 2]), 1 / 12544)


def layer_norm(m):
    x = m.add(f(512, 768))
    mean = m.op("MEAN", x, [1], keep_dims=True)
    variance = m.op("MEAN", m.op("SQUARED_DIFFERENCE", x, mean), [1], keep_dims=True)
    return m.op("MUL", m.op("SUB", x, mean), m.op("RSQRT", m.op("ADD", variance, 1e-5)))


def softmax_with_no_batch(m):
    return m.op("RESHAPE", m.op("SOFTMAX", m.op("RESHAPE", f(1, 4, 4, 6), [4, 4, 6])), [1, 4, 4, 6])


def twice(kind, **options):
    return Case(f"{kind} of a tensor with itself", lambda m: m.op(kind, *[m.add(positive(1, 3, 3, 5))] * 2, **options))


def rank_five(m):
    return m.op("TRANSPOSE", m.op("ADD", m.op("RESHAPE", f(1, 4, 6, 6), [1, 4, 6, 2, 3]), w(2, 3)), [0, 1, 2, 4, 3])


def palette(m):
    scores = -1 - np.random.default_rng(0).random((1, 4, 4, 21), np.float32)
    scores[0, 1, 2, [7, 15]] = -0.5
    classes = m.op("ARG_MAX", given(scores), 3)
    return [classes, m.op("GATHER", w(21, 4), classes, axis=0)]


def wide_concatenation(m):
    return m.op("CONCATENATION", *(f(1, 2, 3, 1 + i % 5) for i in range(32)), axis=3)


EXTREMES = given([-1000.0, -13.24, 100.0])
ODD_BROADCASTS = [((1, 10, 1), (1, 10, 3)), ((1, 10, 1), (3,)), ((2, 3, 5), (1, 1, 3, 5))]
TAPS = row(1, 10, 100)

WRONG_RESULTS = [
    *(op(kind, f(*a), f(*b)) for kind in ("SUB", "MUL") for pair in ODD_BROADCASTS for a, b in (pair, pair[::-1])),
    then_convolved("DIV", f(1, 2, 2, 3), positive(1, 2, 2, 3)),
    then_convolved("LOG", positive(1, 2, 2, 3)),
    then_convolved("RSQRT", positive(1, 2, 2, 3)),
    op("MEAN", given(np.arange(256, dtype=np.float32).reshape(1, 16, 16)), [1, 2]).gives([127.5]),
    op("PAD", f(16, 32, 1), [[0, 0], [0, 32], [0, 0]]).gives(lambda x: np.pad(x, [(0, 0), (0, 32), (0, 0)])),
    Case("an output that is also read", output_that_is_also_read).gives(lambda x, y: [3 * x, np.float32(48)]),
    Case("a sum beyond float16", sum_beyond_float16).gives([[8] * 4]),
    op("TANH", EXTREMES).gives([-1, -1, 1]),
    op("GELU", EXTREMES, approximate=True).gives([0, 0, 100]),
    op("RESIZE_BILINEAR", given(row(5, 1)), [1, 4]).gives(row(5, 3, 1, 1)),
    op("RESIZE_BILINEAR", given(row(5, 1)), [1, 4], align_corners=True).gives(row(5, 11 / 3, 7 / 3, 1)),
    op("RESIZE_BILINEAR", given(row(5, 1)), [1, 4], half_pixel_centers=True).gives(row(5, 4, 2, 1)),
    op("TRANSPOSE_CONV", [1, 1, 4, 1], TAPS, given(row(1, 2)), stride=(1, 2), padding=SAME).gives(row(1, 10, 102, 20)),
    op("TRANSPOSE_CONV", [1, 6, 8, 2], w(2, 2, 5, 3), f(1, 3, 4, 3), stride=2, padding=SAME),
    op("CONV_2D", f(1, 1, 1, 4), w(2, 1, 1, 4), w(2), padding=VALID),
    op("DEPTHWISE_CONV_2D", f(1, 9, 9, 5), w(1, 3, 3, 5), w(5), dilation=4, padding=SAME),
    op("BATCH_MATMUL", f(1, 2, 3), f(1, 3, 5)),
    op("BATCH_MATMUL", f(1, 2, 3), f(1, 5, 3), adj_y=True),
    op("BATCH_MATMUL", f(1, 3, 2), f(1, 3, 5), adj_x=True),
    op("BATCH_MATMUL", f(1, 3, 2), f(1, 5, 3), adj_x=True, adj_y=True),
    Case("layer norm", layer_norm),
    op("SUM", full(10**6, 1), [0]).gives(10**6),
    op("CUMSUM", full(10**6, 1), 0).gives(lambda x: np.arange(1, 10**6 + 1, dtype=np.float32)),
]

REFUSED = [
    Case("softmax with no batch axis", softmax_with_no_batch),
    op("CONV_2D", f(3, 5, 5, 4), w(6, 3, 3, 4), w(6)),
    twice("CONCATENATION", axis=3),
    twice("DIV"),
    op("CONCATENATION", f(2, 3), w(2, 4), axis=1),
    op("STRIDED_SLICE", f(5), [2], [3], [1], shrink_axis_mask=1),
    op("STRIDED_SLICE", f(1, 7, 4, 3), [0, 1], [0, 0], [1, 2], begin_mask=0b01, end_mask=0b11),
    Case("rank five", rank_five),
    Case("classes to a palette", palette),
    Case("a concatenation of 32 inputs", wide_concatenation),
    op("SPLIT", 3, f(1, 2, 3, 48), num_splits=16),
]

CASES = WRONG_RESULTS + REFUSED
