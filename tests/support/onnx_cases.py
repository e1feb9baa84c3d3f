"""What real ONNX files use and the standard's own cases leave out. All of it runs wholly on the GPU."""

from itertools import product

import numpy as np
from ml_dtypes import int4, uint4

from support.onnx_files import Given, floats, graph, ints, node, w, whole, x

f16, f32, i8, u8, i32 = np.float16, np.float32, np.int8, np.uint8, np.int32

CONVOLUTIONS = [
    node("Conv", x(1, 3, 9, 8), w(5, 3, 3, 3), w(5), pads=[1, 1, 1, 1], strides=[2, 2]),
    node("Conv", x(2, 6, 9, 8), w(12, 1, 3, 2), w(12), group=6, pads=[0, 2, 1, 0], dilations=[2, 1]),
    node("Conv", x(1, 6, 7, 7), w(4, 3, 2, 2), group=2, auto_pad="SAME_LOWER"),
    node("Conv", x(2, 3, 20), w(5, 3, 4), w(5), strides=[3], pads=[2, 1]),
    node("Conv", x(1, 4, 5, 6, 5), w(6, 2, 2, 3, 3), w(6), group=2, pads=[0, 1, 1, 1, 1, 1], strides=[1, 2, 1]),
    node("ms.FusedConv", x(1, 3, 5, 5), w(4, 3, 1, 1), w(4), activation="HardSigmoid", activation_params=[0.3, 0.4]),
    node("ms.FusedConv", x(1, 3, 5, 5), w(4, 3, 1, 1), w(4), activation="Clip", activation_params=[-0.3, 0.4]),
    node("ConvTranspose", x(1, 3, 4, 5), w(3, 5, 4, 4), w(5), strides=[2, 2], pads=[1, 1, 1, 1]),
    node("ConvTranspose", x(2, 3, 4, 5), w(3, 5, 3, 3), w(5), strides=[2, 2], pads=[1] * 4, output_padding=[1, 1]),
    node("ConvTranspose", x(1, 4, 4, 5), w(4, 3, 1, 5), w(6), strides=[1, 2], pads=[0, 2, 0, 2], group=2),
    node("ConvTranspose", x(1, 4, 4, 5), w(4, 1, 3, 3), strides=[2, 3], dilations=[2, 1], group=4),
    node("ConvTranspose", x(1, 3, 7), w(3, 2, 8), w(2), strides=[4], pads=[2, 2]),
    node("ConvTranspose", x(1, 3, 4, 4), w(3, 2, 1, 1), strides=[2, 2], output_padding=[1, 0]),
    node("ConvTranspose", x(1, 2, 3, 3, 4), w(2, 3, 2, 2, 2), strides=[2, 2, 2]),
    *(
        node("ConvTranspose", x(1, 2, 4, 3), w(2, 3, 3, 4), strides=[2, 2], auto_pad=mode)
        for mode in ("SAME_UPPER", "SAME_LOWER", "VALID")
    ),
    node(
        "DeformConv",
        x(2, 4, 6, 5),
        w(6, 2, 3, 2),
        x(2, 24, 6, 4),
        w(6),
        x(2, 12, 6, 4),
        group=2,
        offset_group=2,
        pads=[1, 0, 1, 0],
        opset=22,
    ),
]

POOLS = [
    *(
        node(kind, x(1, 5, 9, 8), kernel_shape=[3, 3], strides=[2, 2], pads=[pad] * 4, ceil_mode=ceil, **more)
        for (kind, more), pad, ceil in product(
            [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})], (0, 1), (0, 1)
        )
    ),
    node("AveragePool", x(1, 3, 11), kernel_shape=[4], strides=[3], pads=[2, 1]),
    node("GlobalLpPool", x(1, 3, 4, 5), p=3),
    graph(
        "unpooling",
        """y, at = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)
        y2 = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(y, at)""",
        a=x(2, 3, 4, 6),
    ),
]

_TRANSFORMS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
RESIZES = [
    *(
        node("Resize", x(1, 3, 5, 6), None, *target, mode=mode, coordinate_transformation_mode=transform)
        for mode, transform, target in product(
            ("nearest", "linear", "cubic"), _TRANSFORMS, [[floats(1, 1, 2, 1.7)], [None, ints(1, 3, 3, 13)]]
        )
    ),
    *(
        node(
            "Resize",
            x(1, 2, 7, 6),
            None,
            floats(1, 1, 0.5, 3),
            nearest_mode=rounding,
            coordinate_transformation_mode=transform,
        )
        for rounding, transform in product(("floor", "ceil", "round_prefer_ceil"), ("asymmetric", "half_pixel"))
    ),
    *(node("Resize", x(1, 2, 19, 9), None, None, ints(1, 2, 4, 11), mode=m, antialias=1) for m in ("linear", "cubic")),
    node("Resize", x(1, 4, 5, 3), None, floats(1, 2, 2, 1), mode="linear"),
    node("Resize", x(1, 3, 5), None, floats(1, 1, 3)),
    node("Resize", x(1, 2, 3, 4, 3), None, floats(1, 1, 2, 2, 2), mode="linear"),
    node(
        "Resize",
        x(1, 2, 5, 5),
        floats(),
        floats(1, 1, 2, 2),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        nearest_mode="floor",
        opset=11,
    ),
    *(
        node("Resize", x(1, 2, 5, 6), floats(1, 1, s, s), mode=m, opset=10)
        for m, s in product(("nearest", "linear"), (0.6, 2.5))
    ),
    node("Upsample", x(1, 2, 3, 3), scales=[1.0, 1.0, 2.0, 2.0], mode="linear", opset=7),
]

_BOXES = floats([0.5, 1, 6, 5], [-2, -1, 3, 9], [2, 2, 2.2, 2.1])
SAMPLING = [
    *(
        node(
            "GridSample",
            x(2, 3, 5, 4),
            Given(2.5 * w(2, 3, 6, 2)),
            mode=mode,
            padding_mode=padding,
            align_corners=corners,
        )
        for mode, padding, corners in product(("linear", "nearest", "cubic"), ("zeros", "border", "reflection"), (0, 1))
    ),
    *(
        node(
            "RoiAlign",
            x(2, 3, 8, 7),
            Given(_BOXES),
            ints(1, 0, 1),
            output_height=2,
            output_width=3,
            spatial_scale=0.75,
            mode=mode,
            sampling_ratio=ratio,
            coordinate_transformation_mode=transform,
        )
        for mode, ratio, transform in product(("avg", "max"), (0, 2), ("half_pixel", "output_half_pixel"))
    ),
    node("RoiAlign", x(2, 3, 8, 7), _BOXES, ints(1, 0, 1), output_height=2, output_width=2, opset=11),
]

MOVEMENT = [
    *(
        node("Pad", x(1, 3, 4, 5), pads, mode=mode)
        for mode, pads in product(
            ("constant", "reflect", "edge", "wrap"), (ints(0, 0, 1, 1, 0, 0, 1, 0), ints(0, 0, 3, -1, 0, 0, 2, 3))
        )
    ),
    node("Pad", x(2, 3), pads=[1, 0, 0, 2], value=1.5, opset=9),
    node("Slice", x(4, 5, 6), ints(-1, 2**62), ints(-(2**62), 1), ints(0, 2), ints(-2, -1)),
    node("Slice", x(4, 5), ints(-9), ints(-20), ints(1), ints(-1)),
    node("Slice", x(4, 5), ints(3), ints(2**63 - 1), ints(1), ints(-1)),
    node("Slice", x(4, 5), starts=[1], ends=[1000], axes=[1], opset=9),
    *(node("DepthToSpace", x(1, 12, 3, 2), blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
    graph(
        "channel shuffle",
        "groups = Reshape(a, parted) t = Transpose<perm = [0, 2, 1, 3, 4]>(groups) y = Reshape(t, joined)",
        a=x(2, 6, 3, 4),
        parted=ints(0, 2, 3, 3, 4),
        joined=ints(2, -1, 3, 4),
    ),
    graph(
        "PyTorch's group norm",
        "groups = Reshape(a, parted) n = InstanceNormalization(groups, scale, bias) y = Reshape(n, joined)",
        a=x(2, 6, 3, 4),
        parted=ints(0, 2, -1),
        joined=ints(2, 6, 3, 4),
        scale=w(2),
        bias=w(2),
    ),
    node("Softmax", x(2, 3, 4), axis=1, opset=11),
    node("Gather", x(4, 5, 3), Given(whole(-5, 5, 2, 2)), axis=1),
    node("GatherElements", x(4, 5, 3), Given(whole(-5, 5, 3, 7, 2)), axis=1),
    node("GatherElements", x(4, 5), Given(whole(-5, 5, 4, 2)), axis=-1),
    *(node("GatherND", x(2, 5, 5, 3), Given(whole(-2, 2, 2, 3, 2)), batch_dims=batch) for batch in (0, 1)),
    *(
        case
        for reduction in ("none", "add", "mul", "max", "min")
        for case in (
            node("ScatterND", x(4, 3, 2), Given(ints([1, 2], [-1, 0], [1, 2])), x(3, 2), reduction=reduction),
            node("ScatterElements", x(4, 3), ints([1, 1], [-1, 0]), x(2, 2), axis=1, reduction=reduction),
        )
    ),
    node("ScatterND", x(4, 5, 2), ints([[1, 2], [1, 3]], [[2, 2], [2, 3]]), x(2, 2, 2)),
    node("TensorScatter", x(1, 2, 6, 3), x(1, 2, 2, 3), Given(ints(3)), opset=24),
]

_EQUATIONS = {
    "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "bchw,nc->bnhw": [(1, 4, 3, 2), (5, 4)],
    "...ij,...jk": [(2, 1, 3, 4), (1, 5, 4, 2)],
    "i,j->ji": [(3,), (4,)],
    "...ii->...i": [(2, 3, 3)],
    "ii": [(4, 4)],
    "ij,jk,kl->l": [(2, 3), (3, 4), (4, 5)],
    "bi, bi -> b": [(1, 3), (1, 3)],
}
MATRICES = [
    *(node("Einsum", *(x(*shape) for shape in shapes), equation=equation) for equation, shapes in _EQUATIONS.items()),
    *(
        node("Gemm", x(3, 3), w(3, 3), w(3), transA=a, transB=b, alpha=0.5, beta=2.0)
        for a, b in product((0, 1), (0, 1))
    ),
    node("MatMul", x(5), w(2, 5, 3)),
    node("ms.FusedMatMul", x(2, 4, 3), x(2, 5, 4), transA=1, transB=1, alpha=0.25),
    node("ms.FusedGemm", x(2, 4), w(4, 3), w(3), activation="LeakyRelu", activation_alpha=0.2),
    *(
        node("DFT", x(2, 6, parts), ints(8)[0], ints(1)[0], inverse=inverse)
        for parts, inverse in product((1, 2), (0, 1))
    ),
    node("DFT", x(2, 7, 1), onesided=1, opset=17),
    node("DFT", x(2, 5, 2), onesided=1, inverse=1),
    node("STFT", x(2, 40, 1), ints(4)[0], w(16)),
]

NORMS = [
    node("InstanceNormalization", x(2, 5, 4, 3), w(5), w(5)),
    node("GroupNormalization", x(2, 6, 4, 3), w(6), w(6), num_groups=2),
    node("MeanVarianceNormalization", x(2, 3, 4, 3)),
    node("BatchNormalization", x(3, 4), w(4), w(4), w(4), w(4) + 2, opset=9),
    node("LayerNormalization", x(2, 3, 8), w(8), w(8), opset=12),
    node("SimplifiedLayerNormalization", x(2, 3, 8), w(8), opset=14),
    node("ms.SkipLayerNormalization", x(2, 3, 8), x(2, 3, 8), w(8), w(8), w(8)),
    node("ms.SkipSimplifiedLayerNormalization", x(2, 3, 8), x(2, 3, 8), w(8), epsilon=1e-5),
    node(
        "ms.EmbedLayerNormalization",
        Given(whole(0, 9, 2, 3, dtype=i32)),
        Given(whole(0, 2, 2, 3, dtype=i32)),
        w(9, 8),
        w(5, 8),
        w(2, 8),
        w(8),
        w(8),
        Given(np.int32([[1, 1, 0], [1, 0, 0]])),
        outputs=2,
    ),
    *(node(kind, x(2, 3, 5), w(5)) for kind in ("ms.BiasGelu", "ms.FastGelu")),
    *(node(kind, x(2, 3, 5)) for kind in ("ms.Gelu", "ms.QuickGelu")),
]

_PADDING = Given(np.int32([[1, 1, 1], [1, 1, 0]]))
_TABLES = w(9, 8), w(9, 8)


def _grouped(tokens, past, total, *tables, **attributes):
    caches = (x(1, 2, past, 16), x(1, 2, past, 16)) if past else (None, None)
    lengths = Given(np.int32([total - 1])), i32(total)
    inputs = x(1, tokens, 64), x(1, tokens, 32), x(1, tokens, 32), *caches, *lengths, *tables
    return node("ms.GroupQueryAttention", *inputs, outputs=3, num_heads=4, kv_num_heads=2, **attributes)


ATTENTION = [
    node("Attention", x(1, 4, 5, 8), x(1, 2, 7, 8), x(1, 2, 7, 4), Given(w(5, 7) > 0.6), opset=23),
    *(
        node("ms.Attention", x(2, 3, 8), w(8, 24), w(24), mask, num_heads=2)
        for mask in (None, _PADDING, Given(np.int32([3, 2])))
    ),
    node("ms.Attention", x(2, 3, 8), w(8, 24), w(24), None, x(2, 2, 2, 4, 4), num_heads=2, unidirectional=1, outputs=2),
    node("ms.MultiHeadAttention", x(2, 4, 8), x(2, 3, 8), x(2, 3, 12), w(28), _PADDING, x(1, 2, 4, 3), num_heads=2),
    node(
        "ms.MultiHeadAttention",
        x(1, 2, 8),
        x(1, 2, 8),
        x(1, 2, 8),
        None,
        None,
        None,
        x(1, 2, 3, 4),
        x(1, 2, 3, 4),
        num_heads=2,
        unidirectional=1,
        outputs=3,
    ),
    _grouped(3, 0, 3),
    _grouped(1, 4, 5, *_TABLES, do_rotary=1),
    _grouped(2, 4, 6, *_TABLES, do_rotary=1, rotary_interleaved=1, local_window_size=3, softcap=0.5),
    *(node("ms.RotaryEmbedding", x(1, 3, 32), Given(ints([4, 2, 7])), *_TABLES, interleaved=i) for i in (0, 1)),
    node("ms.RotaryEmbedding", x(1, 2, 3, 16), Given(ints(4)), *_TABLES),
    graph(
        "softmax without NaN",
        """s = MatMul(q, k) m = Add(s, mask) p = Softmax(m)
        nan = IsNaN(p) kept = Where(nan, zero, p) y = MatMul(kept, v)""",
        q=x(2, 3, 4),
        k=x(2, 4, 5),
        v=x(2, 5, 4),
        mask=floats([0], [-np.inf], [0]),
        zero=f32(0),
    ),
]


def _layer(kind, direction, times=5, lengths=None, **attributes):
    gates, sides = {"LSTM": 4, "GRU": 3, "RNN": 1}[kind] * 6, 1 + (direction == "bidirectional")
    states = [x(sides, 2, 6) for _ in range(1 + (kind == "LSTM"))]
    inputs = x(times, 2, 3), w(sides, gates, 3), w(sides, gates, 6), w(sides, 2 * gates), lengths, *states
    return node(kind, *inputs, outputs=1 + len(states), hidden_size=6, direction=direction, **attributes)


RECURRENT = [
    *(_layer(*settings) for settings in product(("LSTM", "GRU", "RNN"), ("forward", "reverse", "bidirectional"))),
    *(_layer(kind, "bidirectional", 3, Given(np.int32([2, 3]))) for kind in ("LSTM", "GRU")),
    *(_layer(kind, "bidirectional", 17, Given(np.int32([17, 9]))) for kind in ("LSTM", "GRU")),
    _layer("GRU", "bidirectional", linear_before_reset=1),
    _layer("LSTM", "forward", 1),
    _layer("LSTM", "forward", 3, clip=0.4, input_forget=1),
    _layer(
        "LSTM",
        "forward",
        3,
        activations=["HardSigmoid", "Relu", "Softsign"],
        activation_alpha=[0.3],
        activation_beta=[0.5],
    ),
    _layer("GRU", "forward", 3, linear_before_reset=1, clip=0.7),
]

_BRANCHES = """y = If(c) <then_branch = t () => (float[2, 3] r) { r = Relu(a) },
    else_branch = e () => (float[2, 3] n) { n = Neg(a) }>"""
_CORNERS = np.concatenate([w(2, 30, 2), w(2, 30, 2) + 1], axis=2)
CONTROL = [
    *(graph("if", _BRANCHES, a=x(2, 3), c=Given(np.array(condition))) for condition in (False, True)),
    graph(
        "loop",
        """y, y2 = Loop(n, go, a) <body = b (int64 i, bool c, float[3] h) => (bool more, float[3] next, float[3] row) {
            more = Less(i, last) item = Gather(rows, i) sum = Add(h, item) next = Tanh(sum) row = Neg(next) }>""",
        a=x(3),
        rows=x(5, 3),
        n=np.int64(5),
        go=np.bool_(True),
        last=np.int64(2),
    ),
    graph(
        "scan",
        """y, y2 = Scan(a, rows) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [1], body = b (float[3] h, float[3] item) => (float[3] next, float[3] row) {
            next = Add(h, item) row = Mul(next, h) }>""",
        a=x(3),
        rows=x(3, 4),
    ),
    graph(
        "long loop",
        """y, y2 = Loop(n, go, a) <body = b (int64 i, bool c, float[3] h) => (bool more, float[3] next, float row) {
            more = Identity(c) item = Gather(rows, i) sum = Add(h, item) next = Tanh(sum)
            row = ReduceSum<keepdims = 0>(next) }>""",
        a=x(3),
        rows=x(20, 3),
        n=np.int64(19),
        go=np.bool_(True),
    ),
    graph(
        "long scan",
        """y, y2 = Scan(a, rows) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_directions = [1], scan_output_axes = [-1],
            body = b (float[3] h, float[3] item) => (float[3] next, float[3] row) {
            next = Add(h, item) row = Mul(next, h) }>""",
        a=x(3),
        rows=x(3, 18),
    ),
    graph(
        "sequences",
        """s = SplitToSequence<axis = 1>(a, two) first = SequenceAt(s, zero) more = SequenceInsert(s, first)
        fewer = SequenceErase(more, zero) y = ConcatFromSequence<axis = 1>(fewer)""",
        a=x(2, 5),
        two=np.int64(2),
        zero=np.int64(0),
    ),
    graph(
        "the end of a detector",
        """found = NonMaxSuppression(boxes, scores, most, overlap, least) y = Gather<axis = 1>(found, one)
        where = Gather<axis = 1>(found, pair) y2 = GatherND(boxes, where) best = GatherND(scores, found)
        column = Unsqueeze(best, last) y3 = Concat<axis = 1>(y2, column)""",
        boxes=Given(_CORNERS),
        scores=x(2, 3, 30),
        most=ints(2**62),
        overlap=floats(0.3),
        least=floats(0.5),
        one=np.int64(1),
        pair=ints(0, 2),
        last=ints(-1),
    ),
    graph(
        "suppression after a filter",
        """keep = Greater(scores, least) at = NonZero(keep) rows = Squeeze(at, first) b = Gather(boxes, rows)
        s = Gather(scores, rows) b3 = Unsqueeze(b, first) s3 = Unsqueeze(s, both)
        y = NonMaxSuppression(b3, s3, most, overlap) column = Gather<axis = 1>(y, two) y2 = Gather(b, column)""",
        boxes=Given(_CORNERS[0] * (w(30, 1) < 0.6)),
        scores=x(30),
        least=f32(-0.3),
        first=ints(0),
        both=ints(0, 1),
        most=ints(2**63 - 1),
        overlap=floats(0.2),
        two=np.int64(2),
    ),
    graph(
        "a mask",
        """keep = Greater(a, zero) at = NonZero(keep) rows = Transpose(at) found = GatherND(a, rows)
        column = Reshape(found, shape) y = Slice(column, start, end) y2 = ReduceSum<keepdims = 0>(found)""",
        a=x(4, 5),
        zero=f32(0),
        shape=ints(-1, 1),
        start=ints(1),
        end=ints(2**62),
    ),
    node("TopK", x(3, 9, 2), ints(4), axis=1, largest=0, outputs=2),
]


def _bytes(*shape, dtype=u8):
    return whole(np.iinfo(dtype).min // 2, np.iinfo(dtype).max // 2, *shape, dtype=dtype)


def _scales(*shape):
    return (w(*shape) + 2) / 256


def _operand(*shape):
    return Given(_bytes(*shape)), _scales(), u8(60)


#: In each, the weights are the constant with the most elements.
PACKED = [
    node("Conv", x(1, 4, 6, 6, dtype=f16), w(8, 4, 3, 3, dtype=f16), w(8, dtype=f16)),
    node("MatMul", x(3, 16, dtype=f16), w(16, 8, dtype=f16)),
    node("Gather", w(20, 8, dtype=f16), Given(whole(-20, 20, 2, 3))),
    graph("float16 weights", "wide = Cast<to = 1>(half) y = MatMul(a, wide)", a=x(3, 16), half=w(16, 8, dtype=f16)),
    *(
        graph(
            f"QDQ {kind}",
            f"""q = QuantizeLinear(a, step, zero) real = DequantizeLinear(q, step, zero)
            weights = DequantizeLinear<axis = {axis}>(stored, scales, zeros) y = {kind}(real, weights)""",
            a=x(*shape),
            step=f32(2**-6),
            zero=u8(120),
            stored=_bytes(*weights, dtype=zeros.dtype),
            scales=_scales(8),
            zeros=zeros,
        )
        for (kind, shape, weights, axis), zeros in product(
            [
                ("Conv", (1, 4, 5, 5), (8, 4, 3, 3), 0),
                ("MatMul", (3, 16), (16, 8), 1),
                ("Gemm<transB = 1>", (3, 16), (8, 16), 0),
            ],
            (np.zeros(8, i8), _bytes(8)),
        )
    ),
    graph(
        "dynamic quantisation",
        "q, step, zero = DynamicQuantizeLinear(a) y = MatMulInteger(q, stored, zero, zeros)",
        a=x(2, 3, 16),
        stored=_bytes(16, 8),
        zeros=_bytes(8),
    ),
    *(
        graph(
            "QDQ in blocks",
            "weights = DequantizeLinear<axis = 0, block_size = 16>(stored, scales, zeros) y = MatMul(a, weights)",
            a=x(3, 32),
            stored=whole(0, 7, 32, 6, dtype=dtype),
            scales=_scales(2, 6),
            zeros=whole(0, 7, 2, 6, dtype=dtype),
        )
        for dtype in (int4, uint4, u8)
    ),
    node("ms.GatherBlockQuantized", whole(-8, 8, 9, 32, dtype=int4), Given(ints(3, -1)), _scales(9, 2), block_size=16),
    node(
        "ms.QAttention",
        Given(_bytes(2, 3, 8)),
        _bytes(8, 24),
        w(24),
        _scales(),
        _scales(),
        _PADDING,
        u8(60),
        u8(70),
        num_heads=2,
    ),
    node("ConvInteger", Given(_bytes(1, 4, 5, 5)), _bytes(8, 4, 3, 3), u8(9), u8(70), pads=[1, 1, 1, 1]),
    node(
        "QLinearConv",
        *_operand(1, 4, 5, 5),
        _bytes(8, 4, 3, 3, dtype=i8),
        _scales(8),
        np.zeros(8, i8),
        f32(0.02),
        u8(128),
        whole(-99, 99, 8, dtype=i32),
        pads=[1, 1, 1, 1],
    ),
    node("QLinearMatMul", *_operand(3, 16), _bytes(16, 8), _scales(), u8(50), f32(0.02), u8(128)),
    node(
        "ms.QGemm",
        *_operand(3, 16),
        _bytes(8, 16, dtype=i8),
        _scales(8),
        np.zeros(8, i8),
        whole(-99, 99, 8, dtype=i32),
        transB=1,
    ),
    node("ms.DynamicQuantizeMatMul", x(3, 16), _bytes(16, 8, dtype=i8), _scales(8), np.zeros(8, i8), w(8)),
    node("ms.MatMulIntegerToFloat", Given(_bytes(3, 16)), _bytes(16, 8), _scales(), _scales(), u8(3), u8(60)),
    *(
        node(
            "ms.MatMulNBits",
            x(2, 3, depth),
            whole(0, 256, 6, 3, 4 * bits, dtype=u8),
            _scales(18),
            zeros,
            None,
            w(6),
            K=depth,
            N=6,
            bits=bits,
            block_size=32,
        )
        for depth, bits, zeros in [(96, 4, None), (80, 4, _bytes(12)), (96, 8, None), (96, 8, _bytes(18))]
    ),
    node(
        "ms.GatherBlockQuantized",
        whole(0, 256, 9, 16, dtype=u8),
        Given(whole(0, 9, 2, 2)),
        _scales(9, 2),
        block_size=16,
    ),
]

QLINEAR = [
    *(node(f"ms.QLinear{kind}", *_operand(2, 5), *_operand(5), f32(0.013), u8(99)) for kind in ("Add", "Mul")),
    *(
        node(f"ms.QLinear{kind}", *_operand(1, 3, 4, 4), f32(0.004), u8(70))
        for kind in ("Sigmoid", "GlobalAveragePool")
    ),
    node("ms.QLinearLeakyRelu", *_operand(2, 5), f32(0.004), u8(70), alpha=0.1),
    node("ms.QLinearAveragePool", *_operand(1, 3, 4, 4), f32(0.004), u8(70), kernel_shape=[3, 3]),
    node("ms.QLinearConcat", f32(0.01), u8(70), *_operand(2, 5), *_operand(2, 3), axis=1),
    node("DequantizeLinear", Given(_bytes(4, 6, dtype=i8)), _scales(4, 2), _bytes(4, 2, dtype=i8), block_size=3),
]

CASES = [
    *(*CONVOLUTIONS, *POOLS, *RESIZES, *SAMPLING, *MOVEMENT, *MATRICES),
    *(*NORMS, *ATTENTION, *RECURRENT, *CONTROL, *PACKED, *QLINEAR),
]
