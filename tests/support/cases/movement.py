"""Ops that only move values, to places that are known in advance."""

import numpy as np

from ..operands import BOOL, I32, I64, Q8, Q16, U8, Type, f, flags, given, i32, i64, of, quantised, w
from .case import Case, on_cpu, op

IMAGE = f(2, 5, 6, 13)
OTHER_TYPES = (I32, I64, BOOL, Q8)
REFLECT, SYMMETRIC = 0, 1

SHAPES = [
    *(op("RESHAPE", IMAGE, shape) for shape in [[-1], [2, 30, 13], [2, 13, 6, 5], [1, -1, 4], [2, 5, 2, 3, 13, 1]]),
    *(op("RESHAPE", of(type, 3, 8), [2, 4, 3]) for type in (*OTHER_TYPES, U8, Q16)),
    op("RESHAPE", f(1, 4, 4, 8), new_shape=[16, 8]),
    op("RESHAPE", f(1, 1), np.int32([])),
    op("RESHAPE", f(), [1, 1, 1]),
    op("SQUEEZE", f(1, 3, 1, 5, 1)),
    op("SQUEEZE", f(1, 3, 1, 5, 1), squeeze_dims=[0, -1]),
    *(op("EXPAND_DIMS", f(3, 5), axis) for axis in (0, [1], -1)),
    *(
        op("TRANSPOSE", IMAGE, order)
        for order in [[0, 3, 1, 2], [0, 2, 3, 1], [0, 2, 1, 3], [3, 2, 1, 0], [0, 1, 2, 3]]
    ),
    *(op("TRANSPOSE", of(type, 3, 4, 5), [2, 0, 1]) for type in OTHER_TYPES),
    op("TRANSPOSE", f(37, 41), [-1, 0]),
    op("TRANSPOSE", f(2, 203, 171), [0, 2, 1]),
    op("TRANSPOSE", f(150, 161, 3), [2, 0, 1]),
    op("TRANSPOSE", f(1, 7, 1), [2, 0, 1]),
    op("TRANSPOSE", f(2, 3, 2, 4, 2, 3), [0, 1, 3, 2, 5, 4]),
    *(op("REVERSE_V2", IMAGE, axes) for axes in [[0], [-1], [1, 2]]),
    op("REVERSE_V2", i32(7), [0]),
    op("TRANSPOSE", of(Q8, 3, 4), [1, 0], out=quantised("int8", 0.5, 9)),
    op("TILE", f(2, 3, 5), [2, 1, 3]),
    op("TILE", f(1, 2, 1, 4), np.int64([2, 2, 3, 2])),
    op("TILE", flags(3), [4]),
    *(op(kind, f(), np.int32([])).gives(np.copy) for kind in ("TILE", "TRANSPOSE", "BROADCAST_TO")),
    op("BROADCAST_TO", f(3, 1), [2, 3, 13]),
    op("BROADCAST_TO", i32(), [4, 5]),
    op("BROADCAST_TO", f(2, 1, 1, 3), np.int64([2, 2, 2, 3, 2, 3])),
    *(op("DEPTH_TO_SPACE", f(2, 3, 4, c), block_size=b) for c, b in [(4, 2), (12, 2), (32, 2), (27, 3)]),
    *(op("SPACE_TO_DEPTH", f(2, 6, 12, c), block_size=b) for c, b in [(1, 2), (3, 2), (8, 3)]),
    op("DEPTH_TO_SPACE", of(U8, 1, 2, 3, 8), block_size=2),
    op("SPACE_TO_BATCH_ND", f(2, 5, 7, 3), [2, 3], [[1, 0], [0, 2]]),
    op("SPACE_TO_BATCH_ND", f(2, 6, 5), [4], [[1, 1]]),
    op("SPACE_TO_BATCH_ND", of(Q8, 1, 3, 3, 4), [2, 2], [[1, 0], [2, 1]]),
    op("BATCH_TO_SPACE_ND", f(12, 3, 4, 5), [2, 3], [[1, 0], [2, 1]]),
    op("BATCH_TO_SPACE_ND", i32(6, 3, 5), [3], [[0, 2]]),
    op("BITCAST", f(3, 5), out=I32),
    *on_cpu(
        op("BITCAST", i32(3, 2), out=Type("uint8")),
        op("BITCAST", of(Type("int16"), 3, 2), out=I32),
        op("RESHAPE", IMAGE, given([10, -1])),
        op("RESHAPE", f(2, 0, 3), [0, -1]),
        op("TRANSPOSE", IMAGE, given([1, 0, 3, 2])),
        op("TILE", f(2, 3), given([2, 0])).gives(np.zeros((4, 0))),
    ),
]

PADS = [
    op("PAD", IMAGE, [[0, 0], [1, 2], [3, 0], [0, 0]]),
    op("PAD", IMAGE, [[0, 0], [0, 0], [0, 0], [0, 11]]),
    op("PAD", IMAGE, [[1, 0], [0, 1], [1, 1], [3, 2]]),
    op("PAD", f(1, 3, 3, 8), np.int64([[0, 0], [0, 0], [0, 0], [4, 4]])),
    op("PAD", f(5), [[2, 3]]),
    op("PAD", f(2, 2, 3, 2, 3), [[0, 1], [1, 0], [0, 0], [1, 1], [0, 2]]),
    *(op("PAD", of(type, 3, 5), [[1, 0], [2, 2]]) for type in (I32, I64, Q8, U8)),
    op("PADV2", IMAGE, [[0, 0], [1, 1], [2, 2], [0, 1]], -3.5),
    op("PADV2", f(3, 4), [[1, 1], [0, 2]], f(1)),
    op("PADV2", i32(3, 4), [[1, 1], [0, 2]], 7),
    op("PADV2", of(Q8, 3, 4), [[1, 1], [0, 2]], given(-100, Q8).const),
    *(op("MIRROR_PAD", IMAGE, [[0, 0], [2, 4], [5, 1], [0, 0]], mode=mode) for mode in (REFLECT, SYMMETRIC)),
    op("MIRROR_PAD", f(2, 3), [[2, 1], [3, 3]], mode=SYMMETRIC),
    op("MIRROR_PAD", of(Q8, 2, 3, 5), [[1, 1], [0, 2], [4, 3]], mode=REFLECT),
    *on_cpu(op("PAD", f(3, 4), given([[1, 0], [2, 1]]))),
]

SLICES = [
    op("SLICE", IMAGE, [1, 1, 2, 0], [1, 3, -1, 13]),
    op("SLICE", IMAGE, [0, 0, 0, 3], [-1, -1, -1, 7]),
    op("SLICE", f(1, 3, 3, 24), np.int64([0, 0, 0, 8]), np.int64([1, 3, 3, 12])),
    op("SLICE", i32(2, 3, 2, 4, 3), [1, 0, 1, 1, 0], [1, 2, 1, 2, 3]),
    op("STRIDED_SLICE", IMAGE, [0, 1, 0, 2], [2, 5, 6, 11], [1, 2, 3, 4]),
    op("STRIDED_SLICE", IMAGE, [0, -2, 5, -1], [2, -9, 0, 3], [1, -1, -2, -3]),
    op("STRIDED_SLICE", IMAGE, [9, 9, 2, 0], [0, 0, 99, 4], [1, -1, 1, 1], begin_mask=0b0011, end_mask=0b0011),
    op("STRIDED_SLICE", IMAGE, [0, -1, 0, 5], [2, 0, 6, 6], [1, 1, 1, 1], shrink_axis_mask=0b1010),
    op("STRIDED_SLICE", IMAGE, [1, 2], [2, 4], [1, 1]),
    op("STRIDED_SLICE", IMAGE, [0, 3], [0, 7], [1, 2], ellipsis_mask=0b01),
    op("STRIDED_SLICE", f(4, 5), [1, 0, 2], [3, 0, 5], [1, 1, 1], new_axis_mask=0b010),
    op(
        "STRIDED_SLICE",
        f(3, 4, 5),
        [0, 0, 1],
        [0, 0, 2],
        [1, 1, 1],
        new_axis_mask=1,
        ellipsis_mask=2,
        shrink_axis_mask=4,
    ),
    op("STRIDED_SLICE", f(6, 9), [1, 2], [3, 5], [1, 2], offset=True),
    op("STRIDED_SLICE", f(2, 3, 2, 4, 3), [0, 1, 0, 3, 0], [2, 3, 1, 0, 3], [1, 1, 1, -2, 2]),
    *(op("STRIDED_SLICE", of(type, 4, 7), [1, 6], [4, 0], [2, -2]) for type in OTHER_TYPES),
    *(op("SPLIT", axis, f(2, 4, 6, 24), num_splits=count) for axis, count in [(0, 2), (2, 3), (3, 2), (-1, 8), (1, 1)]),
    op("SPLIT", 1, of(Q8, 3, 6), num_splits=2),
    op("SPLIT_V", IMAGE, [3, -1, 4], -1, num_splits=3),
    op("SPLIT_V", i32(7, 2), [1, 6], 0, num_splits=2),
    *(op("UNPACK", f(2, 3, 5), axis=axis, num=count) for axis, count in [(0, 2), (1, 3), (-1, 5)]),
    op("UNPACK", i32(3), axis=0, num=3),
    *on_cpu(
        op("SLICE", f(5, 6), given([1, 2]), given([3, -1])),
        op("STRIDED_SLICE", f(5, 6), given([1, 2]), given([4, 6]), [1, 2]),
        op("STRIDED_SLICE", f(5, 6), [3, 0], [1, 6], [1, 1]),
        op("SPLIT_V", f(5, 2), [0, 5], 0, num_splits=2),
    ),
]

JOINS = [
    *(op("CONCATENATION", IMAGE, IMAGE, axis=axis) for axis in (0, 1, 2, -1)),
    op("CONCATENATION", f(1, 3, 4, 8), f(1, 3, 4, 24), f(1, 3, 4, 3), axis=3),
    op("CONCATENATION", f(1, 3, 4, 1), w(1, 3, 4, 2), f(1, 3, 4, 6), axis=3),
    op("CONCATENATION", f(3), f(1), f(6), axis=0),
    op("CONCATENATION", f(2, 3), axis=1),
    op("CONCATENATION", f(2, 1, 3, 2, 2), f(2, 2, 3, 2, 2), axis=1),
    op("CONCATENATION", f(2, 3), w(2, 0), f(2, 2), axis=1),
    *(op("CONCATENATION", of(type, 2, 3), of(type, 2, 6), axis=1) for type in OTHER_TYPES),
    op("CONCATENATION", of(U8, 2, 13), of(quantised("uint8", 1 / 70, 100), 2, 6), axis=1),
    *(op("PACK", f(2, 5), w(2, 5), f(2, 5), axis=axis) for axis in (0, 1, -1)),
    op("PACK", i32(), i32(), axis=0),
    op("PACK", of(Q8, 2, 3, 2, 3), of(Q8, 2, 3, 2, 3), axis=3),
]


def shape_arithmetic(m):
    """What a converter makes of `reshape(x, [-1, x.shape[1] * x.shape[2]]) + ones_like`."""
    x = m.add(f(2, 3, 4))
    sizes = m.op("UNPACK", m.op("SHAPE", x), axis=0, num=3)
    shape = m.op("PACK", sizes[0], m.op("MUL", sizes[1], sizes[2]), axis=0)
    return m.op("ADD", m.op("RESHAPE", x, shape), m.op("FILL", shape, 1.0))


FOLDED = [
    Case("arithmetic on a shape", shape_arithmetic),
    op("SHAPE", IMAGE, out=I64),
    op("RANK", IMAGE),
    op("ZEROS_LIKE", i64(2, 3)),
    op("BROADCAST_ARGS", [2, 1, 3], [4, 1]),
    op("RANGE", 2, 11, 3),
    op("RANGE", 1.0, -0.1, -0.25),
    op("FILL", [2, 3, 5], f()),
    *on_cpu(op("FILL", given([2, 3]), i64()), op("RANGE", given(9), given(-3), given(-4))),
]

CASES = SHAPES + PADS + SLICES + JOINS + FOLDED
