"""The layers of transformers, spelled in the ways that exporters spell them."""

import math

import numpy as np

from .operands import I32, w


def linear(m, x, outputs, bias=True):
    bound = (3 / x.shape[-1]) ** 0.5
    matrix = w(outputs, x.shape[-1]).within(-bound, bound)
    return m.op("FULLY_CONNECTED", x, matrix, w(outputs) if bias else None, keep_num_dims=True)


def mean(m, x, axes=(-1,)):
    return m.op("MEAN", x, list(axes), keep_dims=True)


def reciprocal_deviation(m, variance):
    return m.op("RSQRT", m.op("ADD", variance, 1e-5))


def torch_norm(m, x, axes=(-1,)):
    """x r + (0 - r mean), with the statistics flattened on the way."""
    centre = mean(m, x, axes)
    variance = m.op("RESHAPE", mean(m, m.op("SQUARED_DIFFERENCE", x, centre), axes), [-1])
    r = reciprocal_deviation(m, variance)
    shift = m.op("SUB", 0.0, m.op("MUL", r, m.op("RESHAPE", centre, [-1])))
    r, shift = (m.op("RESHAPE", each, list(centre.shape)) for each in (r, shift))
    return m.op("ADD", m.op("MUL", x, r), shift)


def keras_norm(m, x, axes=(-1,), shape=None, operand=w):
    """x (r a) + (b - mean (r a)), where `operand` makes a and b."""
    centre, shape = mean(m, x, axes), shape or x.shape[-1:]
    factor = m.op("MUL", reciprocal_deviation(m, mean(m, m.op("SQUARED_DIFFERENCE", x, centre), axes)), operand(*shape))
    return m.op("ADD", m.op("MUL", x, factor), m.op("SUB", operand(*shape), m.op("MUL", centre, factor)))


def flax_norm(m, x):
    """The variance is the mean of the squares less the square of the mean, kept from going below zero."""
    centre = mean(m, x)
    variance = m.op("MAXIMUM", 0.0, m.op("SUB", mean(m, m.op("MUL", x, x)), m.op("SQUARE", centre)))
    return m.op("MUL", m.op("SUB", x, centre), reciprocal_deviation(m, variance))


def textbook_norm(m, x):
    """With a sum, the unbiased variance, a power and a division."""
    centred = m.op("SUB", x, mean(m, x))
    variance = m.op("DIV", m.op("SUM", m.op("POW", centred, 2.0), [-1], keep_dims=True), x.shape[-1] - 1.0)
    return m.op("DIV", centred, m.op("SQRT", m.op("ADD", variance, 1e-5)))


def rms_norm(m, x, axes=(-1,)):
    return m.op("MUL", m.op("MUL", x, reciprocal_deviation(m, mean(m, m.op("MUL", x, x), axes))), w(x.shape[-1]))


def affine(m, x):
    return m.op("ADD", m.op("MUL", x, w(x.shape[-1])), w(x.shape[-1]))


def channels_first_group_norm(m, image, groups):
    """Of an image in BHWC, as PyTorch's GroupNorm between two convolutions."""
    batch, height, width, channels = image.shape
    grouped = m.op("RESHAPE", m.op("TRANSPOSE", image, [0, 3, 1, 2]), [batch, groups, -1, height * width])
    normalised = keras_norm(m, grouped, (2, 3), (groups, channels // groups, 1))
    return m.op("TRANSPOSE", m.op("RESHAPE", normalised, [batch, channels, height, width]), [0, 2, 3, 1])


def split_heads(m, x, heads):
    return m.op("TRANSPOSE", m.op("RESHAPE", x, [*x.shape[:2], heads, -1]), [0, 2, 1, 3])


def attend(m, queries, keys, values, change=lambda scores: scores):
    scores = m.op("MUL", m.op("BATCH_MATMUL", queries, keys, adj_y=True), 1 / math.sqrt(keys.shape[-1]))
    return m.op("BATCH_MATMUL", m.op("SOFTMAX", change(scores)), values)


def causal(size, masked=-np.inf):
    return np.triu(np.full((size, size), masked, np.float32), 1)


def self_attention(m, x, heads):
    mixed = attend(m, *(split_heads(m, linear(m, x, x.shape[-1]), heads) for _ in range(3)))
    return linear(m, m.op("RESHAPE", m.op("TRANSPOSE", mixed, [0, 2, 1, 3]), list(x.shape)), x.shape[-1])


def feed_forward(m, x):
    return linear(m, m.op("GELU", linear(m, x, 2 * x.shape[-1])), x.shape[-1])


def pre_norm_block(m, x):
    """As in a vision transformer or GPT."""
    x = m.op("ADD", x, self_attention(m, affine(m, torch_norm(m, x)), 2))
    return m.op("ADD", x, feed_forward(m, affine(m, torch_norm(m, x))))


def post_norm_block(m, x):
    """As in BERT, where the residual is normalised too."""
    x = keras_norm(m, x)
    x = keras_norm(m, m.op("ADD", x, self_attention(m, x, 2)))
    return m.op("ADD", x, feed_forward(m, x))


def grid_sample(m, picture, rows, columns):
    """Of one channels-first picture, as PyTorch spells it: four gathers, and the arithmetic of their coordinates."""
    planes = np.broadcast_to(np.arange(picture.shape[0], dtype=np.int32)[:, None, None, None], (*rows.shape, 1))
    corners, total = [m.op("FLOOR", each) for each in (rows, columns)], None
    for steps in ((0.0, 0.0), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0)):
        near = [m.op("ADD", corner, step) for corner, step in zip(corners, steps, strict=True)]
        shares = [m.op("SUB", 1.0, m.op("ABS", m.op("SUB", *pair))) for pair in zip(near, (rows, columns), strict=True)]
        places = [m.op("RESHAPE", m.op("CAST", each, out=I32), [*rows.shape, 1]) for each in near]
        texels = m.op("GATHER_ND", picture, m.op("CONCATENATION", planes.copy(), *places, axis=3))
        term = m.op("MUL", texels, m.op("MUL", *shares))
        total = m.op("ADD", total, term) if total else term
    return total
