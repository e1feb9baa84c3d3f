"""Reductions, running sums, rankings and normalisations."""

import numpy as np

from ..operands import F32, I32, I64, Q8, Q16, U8, f, flags, given, i32, i64, of, quantised
from .case import on_cpu, op

KINDS = ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
AXES = [[0], [1], [3], [1, 2], [-1, 0], [2, 2, -2], [0, 1, 2, 3], np.int32([])]
LOGITS8 = quantised("int8", 1 / 16, 3)
TIES = i32(3, 4, 13).within(0, 3)

CASES = [
    *(op("SUM", f(2, 3, 5, 13), axes) for axes in AXES),
    *(op("MEAN", f(2, 3, 5, 13), axes, keep_dims=True) for axes in AXES[:7]),
    *(op(kind, f(2, 3, 5, 3).within(-2, -0.5), axes) for kind in KINDS[2:] for axes in ([1, 2], 3)),
    *(op(kind, i32(3, 4, 5), [1], keep_dims=True) for kind in KINDS),
    *(op(kind, i64(3, 4), [-1]) for kind in ("SUM", "REDUCE_MAX")),
    op("MEAN", f(1, 40, 50, 24), [1, 2]),
    op("MEAN", f(3, 2000), [1]),
    op("SUM", f(7), [0]),
    op("REDUCE_MIN", i32(4100, 2).within(5, 10**6), [0]),
    op("MEAN", f(1, 1500, 3, 2), [1, 2]),
    op("REDUCE_MAX", f(16389).within(-9, -1), [0]),
    op("SUM", f(), np.int32([])),
    op("REDUCE_MAX", f(2, 3, 2, 4, 5), [1, 3], keep_dims=True),
    op("SUM", f(2, 3, 2, 2, 3, 3), [0, 2, 5]),
    op("REDUCE_ANY", given(np.arange(60).reshape(3, 4, 5) % 11 == 0), [2]),
    op("REDUCE_ALL", given(np.arange(60).reshape(3, 4, 5) % 11 != 0), [0, 1], keep_dims=True),
    op("REDUCE_ANY", flags(2, 2), [0, 1]),
    *(op("MEAN", of(type, 2, 5, 6, 13), [1, 2], keep_dims=True) for type in (Q8, U8, Q16)),
    op("MEAN", of(Q8, 4, 13), [1], out=quantised("int8", 1 / 300, 7)),
    op("SUM", of(Q8, 4, 13), [1], out=LOGITS8),
    op("REDUCE_MAX", of(U8, 4, 13), [0]),
    *(op(kind, f(2, 3, 5, 13), axis) for kind in ("ARG_MAX", "ARG_MIN") for axis in (0, [2], -1)),
    *(op(kind, TIES, 2, out=I64) for kind in ("ARG_MAX", "ARG_MIN")),
    op("ARG_MAX", f(1500), 0),
    op("ARG_MAX", i32(2, 20_001).within(0, 3000), 1),
    op("ARG_MIN", i32(4500, 6).within(0, 900), 0),
    op("ARG_MAX", given(np.full(17_000, -(2**31), np.int32)), 0),
    op("ARG_MIN", i32(300, 5), 0),
    op("ARG_MAX", of(U8, 1, 6, 7, 21), 3),
    op("ARG_MIN", of(Q8, 5, 9), given([1], I64).const),
    op("ARG_MAX", flags(6, 4), 1),
    *(op("CUMSUM", f(2, 7, 5), 1, exclusive=e, reverse=r) for e in (False, True) for r in (False, True)),
    op("CUMSUM", f(2, 3, 4, 13), -1),
    op("CUMSUM", i32(2, 40_001), 1, reverse=True),
    op("CUMSUM", i32(2, 2500, 7), 1, exclusive=True),
    op("CUMSUM", f(37, 45), 1),
    op("CUMSUM", i32(9, 3), 0, reverse=True),
    op("CUMSUM", i64(700), 0, exclusive=True),
    *(
        op("SOFTMAX", f(*shape).within(-9, 9))
        for shape in [(1,), (1, 1001), (3, 13), (2, 5, 24), (2, 4, 5, 3), (2, 1, 3, 2, 2)]
    ),
    *(op(kind, f(2, 16390).within(-9, 9)) for kind in ("SOFTMAX", "LOG_SOFTMAX")),
    op("SOFTMAX", f(3, 7), beta=2.5),
    op("SOFTMAX", given([[1000.0, 999.0, -1000.0], [-1000.0, -1001.0, -1002.0]])),
    op("SOFTMAX", of(LOGITS8, 5, 13), out=quantised("int8", 1 / 256, -128)),
    op("SOFTMAX", of(quantised("uint8", 1 / 16, 100), 5, 13), out=quantised("uint8", 1 / 256)),
    *(op("LOG_SOFTMAX", f(*shape).within(-90, 90)) for shape in [(3, 13), (2, 3, 4, 5)]),
    op("LOG_SOFTMAX", of(quantised("int8", 1 / 32), 5, 13), out=quantised("int8", 16 / 256, 127)),
    *(op("L2_NORMALIZATION", f(*shape)) for shape in [(130,), (3, 13), (2, 3, 4, 3)]),
    op("L2_NORMALIZATION", given([[0.0, 0.0, 0.0], [1e-8, 0.0, 0.0]])),
    op("L2_NORMALIZATION", of(Q8, 5, 13), out=quantised("int8", 1 / 128)),
    op("LOCAL_RESPONSE_NORMALIZATION", f(2, 3, 4, 13), radius=2, bias=1.0, alpha=0.5, beta=0.75),
    op("LOCAL_RESPONSE_NORMALIZATION", f(1, 3, 4, 3), radius=5, bias=2.0, alpha=1.5, beta=0.5),
    op("TOPK_V2", f(2, 3, 13), 4, out=[F32, I32]),
    op("TOPK_V2", TIES, 13, out=[I32, I32]),
    op("TOPK_V2", f(700, 3), 1, out=[F32, I32]),
    op("TOPK_V2", of(U8, 2, 25_000), 200, out=[U8, I32]),
    op("TOPK_V2", i32(2, 13_001).within(-900, 900), 5003, out=[I32, I32]),
    op("TOPK_V2", given(np.float32([0, -0.0, np.inf, -np.inf, 0, -1, 1])), 7, out=[F32, I32]),
    *on_cpu(
        op("TOPK_V2", of(U8, 300), given(5), out=[U8, I32]),
        op("SUM", f(2, 3, 4), given([0, 2])),
        op("SUM", f(2, 0, 4), [1]),
        op("ARG_MAX", f(2, 3, 4), given(1)),
    ),
]
