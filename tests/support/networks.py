"""Small networks with the patterns that the compiler fuses, for tests that vary how they are compiled."""

from . import layers
from .cases import Case
from .models import SAME, VALID, type_of
from .operands import F32, I32, U8, bias_for, f, given, i32, of, quantised, w, weights


def conv(m, x, outputs, size=1, **options):
    bound = (3 / (size * size * x.shape[3])) ** 0.5
    return m.op("CONV_2D", x, w(outputs, size, size, x.shape[3]).within(-bound, bound), w(outputs), **options)


def depthwise(m, x, size=3, **options):
    return m.op("DEPTHWISE_CONV_2D", x, w(1, size, size, x.shape[3]).within(-0.4, 0.4), w(x.shape[3]), **options)


def blaze_block(m):
    x = m.add(f(2, 9, 11, 10))
    pooled = m.op("MAX_POOL_2D", x, window=2, stride=2, padding=SAME)
    shortcut = m.op("PAD", pooled, [[0, 0], [0, 0], [0, 0], [0, 3]])
    return m.op("ADD", conv(m, depthwise(m, x, stride=2), 13), shortcut, activation="RELU")


def inverted_residual(m):
    x = m.add(f(2, 13, 10, 6))
    wide = depthwise(m, conv(m, x, 26, activation="RELU6"), 5, activation="RELU6")
    return m.op("ADD", conv(m, wide, 6), x)


def padded_window(m):
    wide = m.op("PAD", conv(m, m.add(f(1, 17, 19, 4)), 12), [[0, 0], [2, 5], [0, 1], [0, 0]])
    return depthwise(m, wide, stride=2, padding=VALID)


def lone_windows(m):
    """Windows with no convolution to join, which are large enough for strips on one compute unit."""
    x = m.add(f(2, 23, 19, 18))
    residual = m.op("ADD", depthwise(m, x), x, activation="RELU")
    pooled = m.op("MAX_POOL_2D", m.op("SUB", x, 2.0), window=3, stride=2, padding=SAME)
    flat = m.op("RESHAPE", depthwise(m, x, 5, stride=2, padding=VALID), [-1, 18])
    return [residual, pooled, flat, depthwise(m, x, 7), depthwise(m, x, dilation=2)]


def stem(m):
    return m.op("MAX_POOL_2D", conv(m, m.add(f(1, 21, 26, 3)), 9, 5, stride=2), window=3, stride=2, padding=SAME)


def keras_prelu(m):
    x = conv(m, m.add(f(1, 13, 18, 3)), 10, 3)
    negative = m.op("MUL", m.op("RELU", m.op("NEG", x)), w(10))
    return m.op("MAX_POOL_2D", m.op("ADD", m.op("RELU", x), negative), window=2, stride=2, padding=SAME)


def squeeze_and_excite(m):
    x = m.add(f(2, 7, 9, 22))
    squeezed = conv(m, m.op("MEAN", x, [1, 2], keep_dims=True), 5, activation="RELU")
    return conv(m, m.op("MUL", x, m.op("LOGISTIC", conv(m, squeezed, 22))), 7)


def deep_sum(m):
    return conv(m, m.add(f(1, 3, 5, 70)), 37, 3)


def two_products(m):
    return m.op("BATCH_MATMUL", f(3, 13, 21), f(3, 21, 10))


def large_3x3(m):
    return conv(m, m.add(f(2, 31, 37, 18)), 11, 3, activation="RELU")


def pooled_3x3(m):
    return m.op("MAX_POOL_2D", large_3x3(m), window=2, stride=2, padding=SAME)


def large_5x5(m):
    return conv(m, m.add(f(1, 50, 51, 16)), 5, 5, padding=VALID)


def large_3x3_twice(m):
    return conv(m, conv(m, m.add(f(1, 48, 48, 16)), 16, 3), 4, 3)


def box_filter(m):
    return m.op("CONV_2D", f(1, 48, 48, 16), w(4, 3, 3, 16).within(0, 0.1), w(4))


def tied_weights(m):
    x, weights = m.add(f(6, 24)), m.add(w(24, 24).within(-0.3, 0.3))
    for rows in (6, 5, 4, 1):
        x = m.op("FULLY_CONNECTED", m.op("SLICE", x, [0, 0], [rows, 24]), weights, w(24), activation="RELU")
    return x


def joined_heads(m):
    x = m.add(f(1, 6, 6, 8))
    heads = [conv(m, conv(m, x, 8, 3), 6, 3, stride=stride) for stride in (1, 2)]
    return m.op("CONCATENATION", *(m.op("RESHAPE", head, [1, -1, 3]) for head in heads), axis=1)


def branches(m):
    x = m.add(f(1, 6, 6, 8))
    return [conv(m, conv(m, conv(m, x, 32, 3), 8, 3), 4, 3) for _ in range(2)]


def u_net_join(m):
    doubled = m.op("RESIZE_NEAREST_NEIGHBOR", f(1, 64, 65, 32), [128, 130])
    return conv(m, m.op("CONCATENATION", doubled, f(1, 128, 130, 3), axis=3), 32, 3)


def padded_frames(m):
    return m.op("FULLY_CONNECTED", m.op("PAD", f(6, 25), [[0, 0], [0, 7]]), w(10, 32), w(10))


def costly_branch(m):
    first, second = m.subgraph(), m.subgraph()
    first.returns(conv(first, first.add(f(1, 6, 6, 8)), 8, 3))
    second.returns(second.op("NEG", f(1, 6, 6, 8)))
    indices = {"then_subgraph_index": first.index, "else_subgraph_index": second.index}
    return m.op("IF", given(True), f(1, 6, 6, 8), out=F32, **indices)


def small_arithmetic(m):
    """Each sum is read at two places, so that fusion stores it."""
    x = m.add(f(70, 5))
    for _ in range(3):
        x = m.op("TANH", m.op("ADD", x, m.op("REVERSE_V2", x, [0])))
    return x


def pre_norm_block(m):
    return layers.pre_norm_block(m, m.add(f(2, 13, 24)))


def post_norm_block(m):
    return layers.post_norm_block(m, m.add(f(1, 21, 16)))


def packed_decoder(m):
    """Three queries that attend to a cache, between products with int4 and int8 weights."""
    x = layers.rms_norm(m, m.add(f(1, 3, 200)))
    queries = m.op("FULLY_CONNECTED", x, m.op("DEQUANTIZE", weights("int4", 24, 200, axis=0)), None, keep_num_dims=True)
    mixed = layers.attend(m, layers.split_heads(m, queries, 2), m.add(f(1, 2, 203, 12)), m.add(f(1, 2, 203, 20)))
    return m.op("FULLY_CONNECTED", mixed, m.op("DEQUANTIZE", weights("int8", 30, 40, axis=0)), w(30))


def group_norm_block(m):
    normalised = layers.channels_first_group_norm(m, conv(m, m.add(f(2, 6, 5, 4)), 20), 2)
    return conv(m, m.op("MUL", normalised, m.op("LOGISTIC", normalised)), 4, 3)


def cache_update(m):
    cache = m.op("DYNAMIC_UPDATE_SLICE", m.add(f(2, 9, 6), "cache"), f(2, 3, 2), i32(3).within(-2, 9))
    return [cache, m.op("SUM", cache, [1])]


def segmentation_head(m):
    enlarged = m.op("RESIZE_BILINEAR", conv(m, m.add(f(1, 18, 18, 8)), 128), [72, 72], half_pixel_centers=True)
    return m.op("MEAN", conv(m, m.op("CONCATENATION", f(1, 72, 72, 3), enlarged, axis=3), 128, activation="RELU"), [1])


def warp(m):
    rows, columns = (m.add(f(2, 5, 6).within(0, size - 1.01)) for size in (7, 9))
    return layers.grid_sample(m, m.add(f(2, 7, 9)), rows, columns)


def best_few(m):
    scores, places = m.op("TOPK_V2", f(2, 5000), 5000, out=[F32, I32])
    return [m.op("SLICE", scores, [0, 0], [2, 5]), m.op("SLICE", places, [1, 3], [1, 30])]


def thin_products(m):
    return [m.op("BATCH_MATMUL", f(400, 3, 3), f(400, 3, 5)), m.op("BATCH_MATMUL", f(2, 600, 37), f(2, 37, 1))]


def conditioned(m):
    """Each layer is scaled by a projection of one vector."""
    x, style = m.add(f(1, 9, 9, 4)), m.add(f(1, 20))
    for channels in (6, 8, 3, 5):
        x = m.op("MUL", conv(m, x, channels, 3), m.op("FULLY_CONNECTED", style, w(channels, 20), w(channels)))
    return x


def quantised_chain(m):
    x = m.add(of(U8, 1, 44, 44, 4))
    for outputs, size, type in ((18, 3, quantised("uint8", 1 / 40, 200)), (4, 3, quantised("uint8", 1, 120))):
        filters = weights("uint8", outputs, size, size, x.shape[3])
        x = m.op("CONV_2D", x, filters, bias_for(of(type_of(x)), filters, outputs), out=type)
    return x


def chain(m):
    x = m.add(f(1, 8, 8, 8))
    for _ in range(5):
        x = conv(m, x, 8, 3)
    return x


def unrolled_rnn(m, steps=12):
    x, state = m.add(f(1, steps, 6)), m.add(f(1, 20))
    across, along, bias, states = m.add(w(20, 6)), m.add(w(20, 20)), m.add(w(20)), []
    for step in range(steps):
        row = m.op("RESHAPE", m.op("SLICE", x, [0, step, 0], [1, 1, 6]), [1, 6])
        terms = m.op("FULLY_CONNECTED", row, across, bias), m.op("FULLY_CONNECTED", state, along, bias)
        states.append(state := m.op("TANH", m.op("ADD", *terms)))
    return m.op("PACK", *states, axis=1, values_count=steps)


NETWORKS = {
    make.__name__: Case(make.__name__, make)
    for make in (
        blaze_block,
        unrolled_rnn,
        inverted_residual,
        padded_window,
        stem,
        keras_prelu,
        squeeze_and_excite,
        conditioned,
        deep_sum,
        two_products,
        lone_windows,
        large_3x3,
        pooled_3x3,
        large_5x5,
        large_3x3_twice,
        box_filter,
        tied_weights,
        joined_heads,
        branches,
        u_net_join,
        padded_frames,
        costly_branch,
        small_arithmetic,
        pre_norm_block,
        post_norm_block,
        packed_decoder,
        group_norm_block,
        cache_update,
        segmentation_head,
        warp,
        best_few,
        thin_products,
        quantised_chain,
        chain,
    )
}
