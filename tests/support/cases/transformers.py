"""Norms and attention in many spellings, look-alikes that are neither, and weights that stay packed."""

import numpy as np

from .. import layers
from ..layers import attend, causal, mean, reciprocal_deviation
from ..operands import F16, F32, blockwise, f, flags, i32, of, real_blocks, w, weights
from .case import Case, op

#: Each is one dispatch.
NORMS = [
    Case("layer norm of PyTorch", lambda m: layers.torch_norm(m, m.add(f(2, 5, 37)))),
    Case("layer norm of Keras", lambda m: layers.keras_norm(m, m.add(f(3, 200)))),
    Case("layer norm of Flax", lambda m: layers.flax_norm(m, m.add(f(40, 3)))),
    Case("layer norm from a textbook", lambda m: layers.textbook_norm(m, m.add(f(7, 22)))),
    Case("RMS norm of a sum", lambda m: layers.rms_norm(m, m.op("ADD", f(2, 1100), f(2, 1100)))),
    Case("instance norm", lambda m: layers.keras_norm(m, m.add(f(2, 9, 7, 6)), (1, 2))),
    Case("RMS norm over pixels", lambda m: layers.rms_norm(m, m.add(f(1, 33, 5)), (1,))),
    Case("group norm", lambda m: layers.keras_norm(m, m.add(f(2, 50, 3, 8)), (1, 3), (3, 8))),
]
#: Each is two.
LARGE_NORMS = [
    Case("group norm of a large image", lambda m: layers.torch_norm(m, m.add(f(2, 1333, 3, 6)), (1, 3))),
    Case("layer norm of a long row", lambda m: layers.torch_norm(m, m.add(f(2, 20000)))),
]


def mean_of_another_axis(m):
    x = m.add(f(6, 6))
    centred = m.op("SUB", x, mean(m, x, (0,)))
    return m.op("MUL", centred, reciprocal_deviation(m, mean(m, m.op("SQUARE", centred))))


def statistics_of_the_wrong_rows(m):
    x = m.add(f(6, 6))
    return m.op("MUL", x, m.op("RESHAPE", reciprocal_deviation(m, mean(m, m.op("SQUARE", x))), [1, 6]))


def scaled_but_not_centred(m):
    x = m.add(f(5, 12))
    return m.op("MUL", x, reciprocal_deviation(m, mean(m, m.op("SQUARED_DIFFERENCE", x, mean(m, x)))))


def half_centred(m):
    x = m.add(f(5, 12))
    centred = m.op("SUB", x, m.op("MUL", mean(m, x), 0.5))
    return m.op("MUL", centred, reciprocal_deviation(m, mean(m, m.op("SQUARE", centred))))


def centred_by_another_factor(m):
    x = m.add(f(5, 12))
    centre = mean(m, x)
    r = reciprocal_deviation(m, mean(m, m.op("SQUARED_DIFFERENCE", x, centre)))
    return m.op("SUB", m.op("MUL", x, m.op("MUL", r, f(5, 1))), m.op("MUL", centre, m.op("MUL", r, f(5, 1))))


def deviation_is_an_output_too(m):
    x = m.add(f(5, 12))
    r = reciprocal_deviation(m, mean(m, m.op("SQUARE", x)))
    return [m.op("MUL", x, r), r]


def attention(queries, keys, depth=8, channels=8, change=lambda m, scores: scores, sets=(2, 3)):
    operands = f(*sets, queries, depth), f(*sets, keys, depth), f(*sets, keys, channels)
    return lambda m: attend(m, *map(m.add, operands), lambda scores: change(m, scores))


def grouped_queries(m):
    def repeated(x):
        return m.op("RESHAPE", m.op("BROADCAST_TO", x, [2, 3, 9, 8]), [6, 9, 8])

    return attend(m, m.add(f(6, 5, 8)), repeated(f(2, 1, 9, 8)), repeated(f(2, 1, 9, 8)))


def transposed_cache(m):
    scores = m.op("BATCH_MATMUL", f(3, 3, 8), f(3, 8, 141))
    return m.op("BATCH_MATMUL", m.op("SOFTMAX", scores, beta=0.5), f(3, 12, 141), adj_y=True)


def channels_first_attention(m):
    """As Ultralytics exports it: the queries times each key by itself, and the values times the transposed weights."""
    joined = m.op("RESHAPE", m.op("TRANSPOSE", m.op("ABS", f(1, 3, 5, 32)), [0, 3, 1, 2]), [1, 2, 16, 15])
    q, k, v = (m.op("SLICE", joined, [0, 0, start, 0], [1, 2, size, 15]) for start, size in ((0, 4), (4, 4), (8, 8)))
    scores = m.op("BATCH_MATMUL", m.op("TRANSPOSE", q, [0, 1, 3, 2]), m.op("TRANSPOSE", k, [3, 1, 2, 0]))
    weights = m.op("SOFTMAX", m.op("TRANSPOSE", m.op("MUL", scores, 0.5), [3, 1, 2, 0]))
    mixed = m.op("BATCH_MATMUL", v, m.op("TRANSPOSE", weights, [0, 1, 3, 2]))
    return m.op("TRANSPOSE", m.op("RESHAPE", mixed, [1, 16, 3, 5]), [0, 2, 3, 1])


def capped(m, scores):
    return m.op("MUL", m.op("TANH", m.op("DIV", scores, 0.5)), m.op("ADD", scores, 3.0))


def late_keys_only(m, scores):
    """Whole chunks and splits see nothing but masked keys."""
    return m.op("ADD", scores, np.where(np.arange(scores.shape[-1]) < 290, -np.inf, 0).astype(np.float32))


LOWEST = np.finfo(np.float32).min
#: Each is one dispatch, or two if its keys are split.
ATTENTION = [
    Case("cross attention of odd sizes", attention(5, 11, depth=7, channels=10)),
    Case("attention with a causal mask", attention(37, 37, change=lambda m, s: m.op("ADD", s, causal(37)))),
    Case("attention with padding", attention(6, 9, change=lambda m, s: m.op("SELECT_V2", flags(2, 1, 1, 9), s, -1e4))),
    Case("attention with rows all masked", attention(6, 9, change=lambda m, s: m.op("ADD", s, [[0.0], [LOWEST]] * 3))),
    Case("attention with a bias for each head", attention(6, 9, change=lambda m, s: m.op("ADD", w(3, 6, 9), s))),
    Case("attention with capped scores", attention(6, 9, change=capped)),
    Case("attention with large scores", attention(9, 200, change=lambda m, s: m.op("MUL", s, 40.0), sets=(1,))),
    Case("attention of one query", attention(1, 301, change=late_keys_only, sets=(2,))),
    Case("attention to late keys", attention(10, 700, change=late_keys_only, sets=(1,))),
    Case("attention with grouped queries", grouped_queries),
    Case("attention to a transposed cache", transposed_cache),
]


def weights_are_an_output_too(m):
    probabilities = m.op("SOFTMAX", m.op("BATCH_MATMUL", f(2, 5, 8), f(2, 6, 8), adj_y=True))
    return [m.op("BATCH_MATMUL", probabilities, f(2, 6, 4)), probabilities]


def softmax_over_queries(m):
    scores = m.op("TRANSPOSE", m.op("BATCH_MATMUL", f(2, 6, 8), f(2, 6, 8), adj_y=True), [0, 2, 1])
    return m.op("BATCH_MATMUL", m.op("SOFTMAX", scores), f(2, 6, 4))


def keys_shared_but_not_values(m):
    scores = m.op("BATCH_MATMUL", f(2, 5, 8), f(1, 6, 8), adj_y=True)
    return m.op("BATCH_MATMUL", m.op("SOFTMAX", scores), f(2, 6, 4))


def flattened_channels_first(m):
    """Maps, a concatenation and a reduction between transposes that reshapes keep apart."""

    def tokens(channels):
        return m.op("RESHAPE", m.op("TRANSPOSE", m.op("ABS", f(2, 3, 5, channels)), [0, 3, 1, 2]), [2, channels, 15])

    x = m.op("CONCATENATION", m.op("MUL", tokens(6), w(6, 1)), m.op("ADD", tokens(3), w(15)), axis=1)
    return [
        m.op("TRANSPOSE", m.op("SUB", x, m.op("REDUCE_MAX", x, [1], keep_dims=True)), [0, 2, 1]),
        m.op("SUM", x, [2]),
    ]


def with_weights(kind, x, packed, *others, **options):
    """Through a DEQUANTIZE, which LiteRT computes in float. With the weights as they are it would quantise x."""
    return lambda m: m.op(kind, x, m.op("DEQUANTIZE", packed), *others, **options)


def blockwise_product(rows, matrix):
    case = op("FULLY_CONNECTED", f(rows, matrix.shape[1]), matrix, None)
    name = f"{case.name}-blocks of {matrix.blocks[0]}" + "-offsets" * (matrix.blocks[2] is not None)
    return Case(name, case.make).gives(lambda x: x @ real_blocks(matrix).T)


def blockwise_lookup(matrix):
    case = op("EMBEDDING_LOOKUP", i32(5).within(0, matrix.shape[0] - 1), matrix, out=F32)
    return Case(f"{case.name}-blocks of {matrix.blocks[0]}", case.make).gives(lambda ids: real_blocks(matrix)[ids])


PACKED = [
    Case("dense int8 weights", with_weights("FULLY_CONNECTED", f(19, 50), weights("int8", 21, 50, axis=0), w(21))),
    Case("dense int4 weights", with_weights("FULLY_CONNECTED", f(9, 70), weights("int4", 13, 70, axis=0), None)),
    Case("dense float16 weights", with_weights("FULLY_CONNECTED", f(11, 36), of(F16, 10, 36).const, w(10))),
    Case("conv int4 weights", with_weights("CONV_2D", f(1, 5, 6, 7), weights("int4", 9, 3, 3, 7, axis=0), w(9))),
    Case("matmul int8 weights", with_weights("BATCH_MATMUL", f(2, 5, 20), weights("int8", 2, 20, 7, axis=2))),
    Case("int8 weights scaled by input", with_weights("BATCH_MATMUL", f(5, 20), weights("int8", 20, 7, axis=0))),
    blockwise_product(1, blockwise("int4", 22, 96, 32)),
    blockwise_product(13, blockwise("int4", 7, 128, 64)),
    blockwise_product(3, blockwise("int8", 9, 48, 16)),
    blockwise_product(3, blockwise("int4", 9, 24, 8)),
    blockwise_product(3, blockwise("int4", 9, 64, 32, zero_points=True)),
    blockwise_lookup(blockwise("int4", 30, 96, 32)),
    blockwise_lookup(blockwise("int8", 30, 18, 6)),
]
LOOK_ALIKES = [
    Case(make.__name__, make)
    for make in (
        mean_of_another_axis,
        statistics_of_the_wrong_rows,
        scaled_but_not_centred,
        half_centred,
        centred_by_another_factor,
        deviation_is_an_output_too,
        weights_are_an_output_too,
        softmax_over_queries,
        keys_shared_but_not_values,
        flattened_channels_first,
    )
]
CHANNELS_FIRST = Case("attention with its channels first", channels_first_attention)
STYLED = Case("norm by a style", lambda m: layers.keras_norm(m, m.add(f(2, 9, 7, 6)), (1, 2), (2, 1, 1, 6), f))
CASES = [*NORMS, *LARGE_NORMS, *ATTENTION, *PACKED, *LOOK_ALIKES, CHANNELS_FIRST, STYLED]
