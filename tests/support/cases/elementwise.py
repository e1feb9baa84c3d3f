"""Arithmetic, comparisons, selects, casts and quantisation."""

import numpy as np

from ..operands import (
    BOOL,
    F16,
    F32,
    I32,
    I64,
    Q8,
    Q16,
    U8,
    Type,
    f,
    flags,
    given,
    i32,
    i64,
    of,
    positive,
    quantised,
    w,
)
from .case import Case, on_cpu, op

WIDE = f(2, 3, 5, 13).within(-8, 8)
HALVES = given([-2.5, -1.5, -0.5, 0.0, 0.5, 1.5, 2.5, 0.49999997, -7.0, 8388609.0])
DIVIDENDS, DIVISORS = given([7, -7, 7, -7, 0, 6, -6, 2**30 + 1]), given([2, 2, -2, -2, 5, 3, 3, 3])
#: Quotients that are whole, or a rounding away from it.
MULTIPLES, FACTORS = (
    given([21.0, -49.0, 82.0, 1.0, -1.0, 0.3, 0.6, 5.5]),
    given([7.0, 7.0, -41.0, 0.1, 0.1, 0.1, 0.2, 1.1]),
)
SIGNED = "ABS CEIL COS EXP FLOOR NEG ROUND SIGN SIN SQUARE"
ACTIVATIONS = "ELU GELU HARD_SWISH LOGISTIC RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 TANH"
COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
BROADCASTS = [
    ((), ()),
    ((5,), ()),
    ((3, 1), (1, 13)),
    ((2, 1, 24), (3, 1)),
    ((2, 4, 5, 3), (2, 1, 1, 3)),
    ((1, 1, 1, 13), (2, 3, 4, 13)),
    ((2, 3, 4, 8), (2, 3, 4, 1)),
    ((2, 1, 3, 1, 5), (4, 1, 2, 1)),
    ((2, 1, 3, 2, 1, 3), (1, 2, 3, 1, 4, 3)),
]
DOUBLE8, DOUBLE_U8, DOUBLE16 = (
    quantised("int8", 1 / 60, 5),
    quantised("uint8", 1 / 60, 130),
    quantised("int16", 1 / 16000),
)
STEEP8 = quantised("int8", 1 / 16, 3)
COMPLEX = of(Type("complex64"), 3, 5)

UNARY = [
    *(op(kind, WIDE) for kind in SIGNED.split() + ACTIVATIONS.split()),
    *(op(kind, positive(3, 7)) for kind in ("LOG", "SQRT", "RSQRT")),
    *(op("TANH", f(*shape)) for shape in [(), (1,), (2, 3, 2, 2, 3), (2, 1, 2, 3, 2, 5)]),
    *(op(kind, HALVES) for kind in ("ROUND", "FLOOR", "CEIL", "SIGN")),
    *(op(kind, i32(3, 5)) for kind in ("ABS", "NEG", "SIGN")),
    op("NEG", i64(7)),
    op("GELU", WIDE, approximate=True),
    op("LOGISTIC", given([-1000.0, -90.0, 0.0, 90.0, 1000.0])),
    op("ELU", given([-1000.0, -1e-3, 0.0, 1000.0])),
    op("LEAKY_RELU", WIDE, alpha=0.2),
    op("LEAKY_RELU", f(9), alpha=1.5),
    op("LOGICAL_NOT", flags(3, 5)),
    op("FAKE_QUANT", f(4, 13), min=-0.7, max=0.9, num_bits=8),
    op("FAKE_QUANT", f(4, 13), min=0.1, max=0.6, num_bits=4),
    op("BUCKETIZE", given([-5.0, -1.0, 0.0, 0.2, 0.5, 3.0]), boundaries=[-1.0, 0.0, 0.5]),
    op("BUCKETIZE", i32(3, 7), boundaries=[-4.0, 0.0, 2.5]),
    *on_cpu(*(op(kind, COMPLEX) for kind in ("COMPLEX_ABS", "REAL", "IMAG"))),
]

BINARY = [
    *(op("SUB", f(*a), f(*b)) for a, b in BROADCASTS),
    *(op("MUL", f(*a), w(*b)) for a, b in BROADCASTS),
    *(op("DIV", w(*a), positive(*b)) for a, b in BROADCASTS[1:8:2]),
    *(op(kind, WIDE, f(5, 1)) for kind in ("ADD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")),
    *(op("ADD", WIDE, WIDE, activation=name) for name in ("RELU", "RELU6", "RELU_N1_TO_1")),
    *(op(kind, WIDE, positive(13), activation="RELU6") for kind in ("SUB", "MUL", "DIV")),
    *(op(kind, i32(2, 3, 5), i32(3, 1)) for kind in ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")),
    *(op(kind, i64(2, 5), i64(5).const) for kind in ("ADD", "SUB", "MUL", "MAXIMUM")),
    op("ADD", given([2**24 + 1, -(2**30) - 1]), given([2, 2])),
    op("ADD", i32(4, 5), i32(5), activation="RELU6"),
    op("MUL", of(quantised("int32", 0.5), 5).within(-9, 9), i32(5), out=I32),
    *(op(kind, DIVIDENDS, DIVISORS) for kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD")),
    *(
        op(kind, given([7.5, -7.5, 7.5, -7.5, 0.0]), given([2.0, 2.0, -2.0, -2.0, 3.0]))
        for kind in ("FLOOR_DIV", "FLOOR_MOD")
    ),
    *(op(kind, MULTIPLES, FACTORS) for kind in ("FLOOR_DIV", "FLOOR_MOD")),
    *(
        op(kind, given([-(2**31), 2**31 - 1, -(2**31)]), given([7, -7, -(2**31)]))
        for kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD")
    ),
    op("FLOOR_MOD", i64(3, 5), given([4], I64).const),
    op("POW", positive(3, 13), f(13).within(-2, 2)),
    op("POW", given([-2.0, -2.0, -0.5, 0.0, 0.0, -3.0]), given([2.0, 3.0, -1.0, 0.0, 2.0, 0.0])),
    op("POW", f(2, 7), 2.0),
    op("POW", i32(3, 5), i32(5).within(0, 5)),
    op("ATAN2", f(3, 13), f(3, 13)),
    op("ATAN2", given([0.0, 0.0, 1.0, -1.0, 0.0]), given([1.0, -1.0, 0.0, 0.0, 0.0])),
    *(op("PRELU", f(2, 4, 5, 13), w(*shape)) for shape in [(1, 1, 13), (13,), (4, 5, 1), (4, 5, 13)]),
    op("PRELU", f(3, 6), f(6)),
    op("ADD_N", f(2, 5), f(2, 5), w(2, 5), f(2, 5), f(2, 5), f(2, 5)),
    op("ADD_N", i32(7), i32(7)),
    op("BITWISE_XOR", i32(3, 5), i32(5)),
    op("RIGHT_SHIFT", i32(6).within(-9999, 9999), given([0, 1, 5, 31, 40, -1])),
]

LOGIC = [
    *(op(kind, i32(2, 3, 5).within(-2, 2), i32(5).within(-2, 2)) for kind in COMPARISONS),
    *(op(kind, given([1.0, 2.0, 3.0]), given([[2.0], [3.0]])) for kind in COMPARISONS),
    op("LESS", i64(9), given(0, I64).const),
    op("EQUAL", given([2**24, 2**24 + 1]), 2**24 + 1),
    op("EQUAL", flags(4, 5), flags(5)),
    op("GREATER", of(Q8, 4, 13), of(quantised("int8", 0.0171, 5), 4, 13)),
    *(op(kind, flags(2, 3, 5), flags(3, 1)) for kind in ("LOGICAL_AND", "LOGICAL_OR")),
    op("SELECT", flags(2, 3, 5), f(2, 3, 5), f(2, 3, 5)),
    op("SELECT", flags(4), i32(4, 3, 4), i32(4, 3, 4)),
    op("SELECT", flags(), f(3, 2), w(3, 2)),
    op("SELECT_V2", flags(2, 1, 5), f(3, 1), 0.5),
    op("SELECT_V2", flags(4), i64(4, 4), i64(1)),
    op("SELECT_V2", flags(2, 1, 2, 1, 3), flags(3), flags(2, 2, 1)),
    op("SELECT_V2", flags(3, 5), of(Q8, 3, 5), of(Q8, 5)),
    op("SELECT_V2", given([True, False]), given([1.0, np.nan]), given([np.inf, 2.0])),
]

CASTS = [
    *(op("CAST", WIDE, out=type) for type in (I32, I64, F32, Type("int8"), Type("int16"))),
    *(op("CAST", of(type, 3, 7), out=F32) for type in (I32, I64, BOOL, Type("uint8"), Type("int8"), Type("int16"))),
    op("CAST", given([0.0, -0.0, 0.25, -3.0]), out=BOOL),
    op("CAST", i32(3, 7).within(-1, 1), out=BOOL),
    op("CAST", i32(3, 7), out=I64),
    op("CAST", i64(3, 7), out=I32),
    op("CAST", flags(3, 7), out=I32),
    op("CAST", f(3, 7).within(0, 255), out=Type("uint8")),
    *(op("CAST", given([-300.0, -5.5, 200.9, 300.0]), out=Type(name)) for name in ("uint8", "int8")),
    op("CAST", given([-3e9, 3e9]), out=I32),
    op("CAST", given([-1, 255, 256, 300]), out=Type("uint8")),
    op("CAST", of(U8, 3, 7), out=F32),
    op("CAST", f(3, 7), out=F16),
    *on_cpu(op("CAST", f(5), out=Type("complex64")), op("CAST", COMPLEX, out=F32)),
]

QUANTISED = [
    *(op("QUANTIZE", f(2, 3, 13).within(-1.5, 1.5), out=type) for type in (Q8, U8, Q16)),
    *(op("DEQUANTIZE", of(type, 2, 3, 13)) for type in (Q8, U8, Q16)),
    *(op("QUANTIZE", of(a, 5, 13), out=b) for a, b in [(Q8, U8), (U8, Q8), (Q8, DOUBLE8), (Q16, Q8), (Q8, Q16)]),
    op("QUANTIZE", f(2, 3, 5), out=quantised("int8", [0.01, 0.02, 0.005], axis=1)),
    op("DEQUANTIZE", of(quantised("int8", [0.01, 0.02, 0.005], axis=2), 2, 4, 3)),
    Case(
        "halves are quantised away from zero",
        lambda m: m.op("DEQUANTIZE", m.op("QUANTIZE", given([2.5, -2.5, 0.5, 3.5]), out=quantised("int8", 1))),
    ).gives([3, -3, 1, 4]),
    Case("float16 weights", lambda m: m.op("ADD", f(3, 5), m.op("DEQUANTIZE", of(F16, 5).const))),
    *(
        op(kind, of(a, 2, 5, 13), of(a, 13), out=b)
        for kind in ("ADD", "SUB", "MUL")
        for a, b in [(Q8, DOUBLE8), (U8, DOUBLE_U8), (Q16, DOUBLE16)]
    ),
    op("ADD", of(Q8, 4, 13), of(DOUBLE8, 4, 13).const, out=DOUBLE8, activation="RELU"),
    op("SQUARED_DIFFERENCE", of(Q8, 4, 13), of(Q8, 13), out=DOUBLE8),
    op("DIV", of(U8, 4, 13), of(U8, 13).within(190, 255), out=DOUBLE_U8),
    *(op(kind, of(Q8, 4, 13), of(Q8, 13)) for kind in ("MAXIMUM", "MINIMUM")),
    op("PRELU", of(Q8, 1, 3, 4, 5), of(Q8, 1, 1, 5).const, out=DOUBLE8),
    *(
        op(kind, of(STEEP8, 9, 24), out=quantised("int8", 1 / 20, -50))
        for kind in ("RELU", "RELU6", "HARD_SWISH", "ABS", "GELU", "ELU")
    ),
    op("LEAKY_RELU", of(U8, 9, 24), out=DOUBLE_U8, alpha=0.3),
    op("LOGISTIC", of(STEEP8, 9, 24), out=quantised("int8", 1 / 256, -128)),
    op("LOGISTIC", of(U8, 9, 24), out=quantised("uint8", 1 / 256)),
    op("TANH", of(STEEP8, 9, 24), out=quantised("int8", 1 / 128)),
    op("EXP", of(Q8, 9, 24), out=DOUBLE8),
    op("RSQRT", of(STEEP8, 9, 24).within(5, 127), out=DOUBLE8),
]

CASES = UNARY + BINARY + LOGIC + CASTS + QUANTISED
