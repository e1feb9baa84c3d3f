"""Ops that take their places from data."""

import numpy as np

from ..operands import BOOL, F32, I32, I64, Q8, f, flags, given, i32, i64, of, w, weights
from .case import Case, on_cpu, op


def below(size, *shape):
    return i32(*shape).within(0, size - 1)


def positive_values(m):
    x = m.add(f(4, 5))
    return m.op("TANH", m.op("GATHER_ND", x, m.op("WHERE", m.op("GREATER", x, 0.0))))


SEGMENT_KINDS = [f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN")]

CASES = [
    *(op("GATHER", f(4, 5, 13), below(4, 2, 3), axis=axis) for axis in (0, 1, -1)),
    op("GATHER", w(50, 24), below(50, 1, 7), axis=0),
    op("GATHER", f(2, 3, 4, 3), [2, 1, 0], axis=3),
    op("GATHER", f(4, 5), 3, axis=0),
    op("GATHER", f(6), below(6), axis=0),
    op("GATHER", f(2, 5, 3), below(5, 2), axis=1, batch_dims=1),
    op("GATHER", f(1, 5, 3), [4], axis=1, batch_dims=1),
    op("GATHER", f(2, 3), below(2), axis=0),
    op("GATHER", f(6), below(6, 1, 1), axis=0),
    op("GATHER", f(6), i64(9).within(0, 5), axis=0),
    op("GATHER", f(2, 5, 3), below(5, 2, 4), axis=1, batch_dims=1),
    op("GATHER", f(2, 3, 4, 5), below(5, 2, 3, 2), axis=3, batch_dims=-1),
    *(op("GATHER", of(type, 5, 3), below(5, 4), axis=0) for type in (I32, I64, BOOL, Q8)),
    *(op("GATHER_ND", f(4, 4, 5), below(4, 2, 3, depth)) for depth in (1, 2, 3)),
    op("GATHER_ND", i32(4, 5), i64(2).within(0, 3)),
    op("GATHER_ND", of(Q8, 4, 4, 3), [[0, 1], [3, 2]]),
    op("EMBEDDING_LOOKUP", below(20, 6), w(20, 13)),
    op("EMBEDDING_LOOKUP", below(5, 3), f(5, 2, 3)),
    op("EMBEDDING_LOOKUP", below(20, 6), weights("int8", 20, 13), out=F32),
    op("EMBEDDING_LOOKUP", below(20, 6), weights("int8", 20, 13, axis=0), out=F32),
    op("EMBEDDING_LOOKUP", below(20, 6), weights("int4", 20, 8, axis=0), out=F32),
    op("SCATTER_ND", below(4, 9, 1), f(9, 5), [4, 5]),
    op("SCATTER_ND", below(3, 2, 4, 2), f(2, 4), [3, 3]),
    op("SCATTER_ND", [[1, 0], [0, 2]], i32(2, 3), [2, 3, 3]),
    op("SCATTER_ND", below(3, 5, 1), flags(5), [3]),
    op("SCATTER_ND", below(3, 6, 1), of(Q8, 6, 5), [3, 5]),
    *(op("ONE_HOT", i32(2, 3).within(-1, 5), 5, 1.0, 0.0, axis=axis) for axis in (-1, 0, 1)),
    op("ONE_HOT", i64(4).within(0, 12), 13, 7, -2, axis=-1),
    op("ONE_HOT", below(3), 3, f(), f(), axis=0),
    op("DYNAMIC_UPDATE_SLICE", f(4, 5, 6), f(2, 5, 3), given([1, 0, 2])),
    op("DYNAMIC_UPDATE_SLICE", i32(4, 5), i32(2, 2), given([9, -3])),
    op("DYNAMIC_UPDATE_SLICE", f(1, 6, 8), f(1, 1, 8), [0, 4, 0]),
    op("REVERSE_SEQUENCE", f(3, 5, 2), given([5, 0, 3]), seq_dim=1, batch_dim=0),
    op("REVERSE_SEQUENCE", i32(4, 3, 2), np.int64([2, 4]), seq_dim=0, batch_dim=2),
    op("MATRIX_DIAG", f(2, 5)),
    op("MATRIX_DIAG", of(Q8, 3)),
    op("MATRIX_SET_DIAG", f(2, 3, 5), f(2, 3)),
    op("MATRIX_SET_DIAG", i32(4, 2), i32(2)),
    op("SEGMENT_SUM", f(5, 3), [0, 0, 1, 2, 2]),
    *(op(kind, f(6, 3), given([2, 0, -1, 2, 0, 4]), 5) for kind in SEGMENT_KINDS),
    op("UNSORTED_SEGMENT_SUM", i32(2, 3, 2), below(3, 2, 3), 3),
    op("UNSORTED_SEGMENT_MAX", i32(4), given([0, 2, 2, 0]), 3),
    op("SCATTER_ND", below(40, 3000, 2), f(3000, 3), [40, 40, 3]),
    op("SCATTER_ND", below(9, 500, 1).const, f(500, 5), [12, 5]),
    op("SCATTER_ND", np.random.default_rng(0).permutation(900)[:300, None].astype(np.int32), f(300), [900]),
    op("UNSORTED_SEGMENT_SUM", i32(70_000), i32(70_000).within(-1, 2), 4),
    op("UNSORTED_SEGMENT_MAX", f(300, 2), below(90, 300), 100),
    op("UNSORTED_SEGMENT_PROD", f(100).within(0.5, 1.5), below(7, 100), 8),
    op("SPARSE_TO_DENSE", given([[0, 1], [2, 3]]), [3, 4], f(2), -1.0),
    op("SPARSE_TO_DENSE", given([1, 4]), [6], i32(), 0),
    op("SPARSE_TO_DENSE", below(3, 40, 3), [3, 4, 5], f(40), f()),
    op("SPARSE_TO_DENSE", below(5), [5], f(), f()),
    op("SPARSE_TO_DENSE", i64(9).within(0, 6), np.int64([7]), i64(9), i64()),
    op("SPARSE_TO_DENSE", below(7, 4), [7], of(Q8, 4), of(Q8)),
    op("SPARSE_TO_DENSE", below(20, 500, 2), [20, 23], f(500), 0.5),
    op("SPARSE_TO_DENSE", below(6, 30, 2).const, [6, 7], f(30), f()),
    op("SPARSE_TO_DENSE", [3, 0], [5], f(2), 2.0),
    op("WHERE", flags(3, 4, 2)),
    op("WHERE", i32(9).within(0, 1)),
    op("WHERE", given([False, False])).gives(np.argwhere),
    *on_cpu(
        op("SEGMENT_SUM", i32(4), given([0, 1, 1, 2])),
        op("UNIQUE", i32(20), out=[I32, I32]),
        op("UNIQUE", given([2.5, 1.0, 2.5, -1.0]), out=[F32, I64]),
        Case("ops after a shape that depends on data", positive_values),
    ),
]
