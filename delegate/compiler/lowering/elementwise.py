"""Elementwise ops: most are a row of a table. library.glsl has the functions that GLSL lacks."""

import functools
import math

import numpy as np

from ....interpreter.graph.ops.elementwise import fake_quant_range
from ..ir.assertions import Assert
from ..ir.constants import Constant
from ..ir.expressions import W, X, Y, Z, fn
from ..ir.maps import LoopingMap, Map, select
from ..ir.reductions import reduce
from ..ir.value import Value
from ..ir.views import reshape
from ..options import Unsupported
from .assertions import as_floats, unsaturated
from .registry import Call, lowers

#: The shape rules have checked the types.
FORMULAS = {
    "ABS": fn.abs(X),
    "ADD": X + Y,
    "ATAN2": fn.angle(X, Y),
    "BITWISE_XOR": X ^ Y,
    "BitwiseAnd": X & Y,
    "BitwiseOr": X | Y,
    "CEIL": fn.ceil(X),
    "COS": fn.sine(X, True),
    "DIV": fn.divide(X, Y),
    "ELU": fn.elu(X),
    "EQUAL": fn.equal(X, Y),
    "Erf": 2 * fn.normal_cdf(X * math.sqrt(2)) - 1,
    "EXP": fn.exp(X),
    "FLOOR": fn.floor(X),
    "FLOOR_DIV": fn.floor_divide(X, Y),
    "FLOOR_MOD": fn.floor_mod(X, Y),
    "GREATER": X > Y,
    "GREATER_EQUAL": X >= Y,
    "HARD_SWISH": X * fn.clamp(X * (1 / 6) + 0.5, 0, 1),
    "LeftShift": fn.shift_left(X, Y),
    "LESS": X < Y,
    "LESS_EQUAL": X <= Y,
    "LOG": fn.safe_log(X),
    "LOGICAL_AND": X & Y,
    "LOGICAL_NOT": X ^ 1,
    "LOGICAL_OR": X | Y,
    "LOGISTIC": fn.logistic(X),
    "MAXIMUM": fn.max(X, Y),
    "MINIMUM": fn.min(X, Y),
    "MUL": X * Y,
    "NEG": -X,
    "NOT_EQUAL": fn.notEqual(X, Y),
    "POW": fn.power(X, Y),
    "PRELU": fn.pick(X < 0, X * Y, X),
    "RELU": fn.max(X, 0),
    "RELU6": fn.clamp(X, 0, 6),
    "RELU_0_TO_1": fn.clamp(X, 0, 1),
    "RELU_N1_TO_1": fn.clamp(X, -1, 1),
    "RIGHT_SHIFT": X >> fn.clamp(Y, 0, 31),
    "ROUND": fn.roundEven(X),
    "RSQRT": fn.if_positive(X, fn.inversesqrt(X), fn.infinity()),
    "SIGN": fn.sign(X),
    "SIN": fn.sine(X, False),
    "SQRT": fn.if_positive(X, fn.sqrt(X), 0),
    "SQUARE": X * X,
    "SQUARED_DIFFERENCE": (X - Y) * (X - Y),
    "SUB": X - Y,
    "TANH": fn.safe_tanh(X),
}
#: With whether the operands are integers.
_LOOPING = {("FLOOR_DIV", False), ("FLOOR_MOD", False), ("POW", True)}
#: Their results soon outgrow float16.
_LARGE_RESULTS = {"EXP", "POW", "SQUARE", "SQUARED_DIFFERENCE"}


def apply(kind: str, *operands: Value) -> Value:
    """`kind` is an op of the table or an activation."""
    if kind == "NONE":
        return operands[0]
    result = (LoopingMap if (kind, operands[0].is_int) in _LOOPING else Map)(FORMULAS[kind], *operands)
    result.keeps_float32 = kind in _LARGE_RESULTS
    return result


@lowers(*FORMULAS)
def _from_table(call: Call, *operands: Value) -> Value:
    return apply(call.op.kind, *operands)


@lowers("MAXIMUM", "MINIMUM", moves_data=True)
def _extreme(call: Call, left: Value, right: Value) -> Value:
    """NVIDIA's compiler takes min(max(x, 0), -0.5) for a clamp, and gives 0, so it is not shown such a bound.

    Bounds that leave zero inside, as all activations' do, cannot cross each other.
    """
    sign = 1 if call.op.kind == "MAXIMUM" else -1
    for value, bound in ((left, right), (right, left)):
        if isinstance(bound, Constant) and not bound.is_int and (sign * bound.data > 0).any():
            return Map(FORMULAS[call.op.kind](X, fn.hidden(Y)), value, bound)
    return apply(call.op.kind, left, right)


@lowers("ADD_N")
def _add_n(call: Call, *terms: Value) -> Value:
    return functools.reduce(functools.partial(apply, "ADD"), terms)


@lowers("LEAKY_RELU")
def _leaky_relu(call: Call, value: Value) -> Value:
    return Map(FORMULAS["PRELU"], value, float(call.options["alpha"]))


@lowers("GELU")
def _gelu(call: Call, value: Value) -> Value:
    """With `approximate`, (1 + tanh u) / 2 is written as logistic 2u, which cannot cancel."""
    if call.options["approximate"]:
        return Map(X * fn.logistic(Y * X * (1.0 + 0.044715 * X * X)), value, math.sqrt(8 / math.pi))
    return Map(X * fn.normal_cdf(X), value)


@lowers("SELECT", "SELECT_V2", moves_data=True)
def _select(call: Call, condition: Value, chosen: Value, otherwise: Value) -> Value:
    if call.op.kind == "SELECT":  # its condition lines up with the first axes, not the last
        condition = reshape(condition, condition.shape + (1,) * (len(chosen.shape) - len(condition.shape)))
    return select(condition, chosen, otherwise)


@lowers("Assert", moves_data=True)
def _assert(call: Call, value: Value, holds: Value) -> Value:
    return Assert(value, apply("LOGICAL_NOT", holds), call.options["message"])


@lowers("QUANTIZE", "DEQUANTIZE", moves_data=True)
def _requantise(call: Call, value: Value) -> Value:
    """Values are real throughout, and every op's result is rounded to what its tensor can hold."""
    return value


@lowers("FAKE_QUANT")
def _fake_quant(call: Call, value: Value) -> Value:
    return Map(fn.round_away((fn.clamp(X, Y, Z) - Y) / W) * W + Y, value, *fake_quant_range(call.op))


@lowers("CAST")
def _cast(call: Call, value: Value) -> Value:
    dtype = call.op.outputs[0].dtype
    if dtype.kind == "b":
        return Map(fn.notEqual(X, 0), value)
    if value.is_int and dtype.kind == "f":
        value = as_floats(value)
    elif not value.is_int and dtype.kind != "f":
        bounds = np.iinfo(dtype if dtype.itemsize < 4 else np.int32)
        whole = Map(fn.clamp(fn.saturate(X), Y, Z), value, bounds.min, bounds.max)
        value = unsaturated(call.op, whole, value) if dtype == np.int64 else whole
    return value


@lowers("BITCAST")
def _bitcast(call: Call, value: Value) -> Value:
    before, after = call.op.given_inputs[0].dtype, call.op.outputs[0].dtype
    if {before.name, after.name} == {"float32", "int32"}:
        result = Map(fn.intBitsToFloat(X) if value.is_int else fn.floatBitsToInt(X), value)
        result.keeps_float32 = value.keeps_float32 = True
        return result
    if before != after and not (before.kind in "iu" and after.kind in "iu" and before.itemsize == after.itemsize):
        raise Unsupported(f"expected float32 and int32, or integers of one size, but got {before} and {after}")
    return value


@lowers("BUCKETIZE")
def _bucketize(call: Call, value: Value) -> Value:
    """Counts the boundaries that a value has reached."""
    boundaries = np.array(call.options["boundaries"] or (), np.float64)
    if value.is_int:
        boundaries = np.ceil(boundaries[boundaries <= 2**31 - 1]).clip(-(2**31))
    if not boundaries.size:
        return Map(fn.ivec4(0), value)
    stacked = boundaries.astype(np.int32 if value.is_int else np.float32).reshape(-1, *[1] * len(value.shape))
    return reduce("sum", apply("GREATER_EQUAL", value, Constant(stacked)), [0])
