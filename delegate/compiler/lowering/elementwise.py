"""Elementwise ops: most are a row of a table. library.glsl has the functions that GLSL lacks."""

import functools
import math

import numpy as np

from ....interpreter.graph.ops.elementwise import fake_quant_range
from ..ir.assertions import Assert
from ..ir.constants import Constant
from ..ir.maps import LoopingMap, Map, select
from ..ir.reductions import reduce
from ..ir.value import FLOAT, INT, Value
from ..ir.views import reshape
from ..options import Unsupported
from .assertions import as_floats, unsaturated
from .registry import Call, lowers

#: The formula for floats, and after a bar the one for integers if it differs. The shape rules have checked the types.
FORMULAS = {
    "ABS": "abs({0})",
    "ADD": "{0} + {1}",
    "ATAN2": "angle({0}, {1})",
    "BITWISE_XOR": "BIT_XOR({0}, {1})",
    "BitwiseAnd": "BIT_AND({0}, {1})",
    "BitwiseOr": "BIT_OR({0}, {1})",
    "CEIL": "ceil({0})",
    "COS": "sine({0}, true)",
    "DIV": "divide({0}, {1})",
    "ELU": "elu({0})",
    "EXP": "exp({0})",
    "FLOOR": "floor({0})",
    "FLOOR_DIV": "floor_divide({0}, {1})",
    "FLOOR_MOD": "floor_mod({0}, {1})",
    "HARD_SWISH": "{0} * clamp({0} * (1.0 / 6.0) + 0.5, 0.0, 1.0)",
    "LeftShift": (
        "{0} * exp2(clamp({1}, 0.0, 64.0)) | BIT_SHL({0}, clamp({1}, 0, 31)) * ivec4(lessThan(uvec4({1}), uvec4(32)))"
    ),
    "LOG": "safe_log({0})",
    "LOGICAL_AND": "BIT_AND({0}, {1})",
    "LOGICAL_NOT": "BIT_XOR({0}, 1)",
    "LOGICAL_OR": "max({0}, {1})",
    "LOGISTIC": "logistic({0})",
    "MAXIMUM": "max({0}, {1})",
    "MINIMUM": "min({0}, {1})",
    "MUL": "{0} * {1}",
    "NEG": "-{0}",
    "POW": "power({0}, {1})",
    "PRELU": "pick(lessThan({0}, vec4(0.0)), {0} * {1}, {0})",
    "RELU": "max({0}, 0.0) | max({0}, 0)",
    "RELU6": "clamp({0}, 0.0, 6.0) | clamp({0}, 0, 6)",
    "RELU_0_TO_1": "clamp({0}, 0.0, 1.0)",
    "RELU_N1_TO_1": "clamp({0}, -1.0, 1.0) | clamp({0}, -1, 1)",
    "RIGHT_SHIFT": "BIT_SHR({0}, clamp({1}, 0, 31))",
    "ROUND": "roundEven({0})",
    "RSQRT": "if_positive({0}, inversesqrt({0}), infinity())",
    "SIGN": "sign({0})",
    "SIN": "sine({0}, false)",
    "SQRT": "if_positive({0}, sqrt({0}), vec4(0.0))",
    "SQUARE": "{0} * {0}",
    "SQUARED_DIFFERENCE": "({0} - {1}) * ({0} - {1})",
    "SUB": "{0} - {1}",
    "TANH": "safe_tanh({0})",
}
_COMPARISONS = {
    "EQUAL": "equal",
    "GREATER": "greaterThan",
    "GREATER_EQUAL": "greaterThanEqual",
    "LESS": "lessThan",
    "LESS_EQUAL": "lessThanEqual",
    "NOT_EQUAL": "notEqual",
}
#: With whether the operands are integers.
_LOOPING = {("FLOOR_DIV", False), ("FLOOR_MOD", False), ("POW", True)}
#: Their results soon outgrow float16.
_LARGE_RESULTS = {"EXP", "POW", "SQUARE", "SQUARED_DIFFERENCE"}


def apply(kind: str, *operands: Value) -> Value:
    """`kind` is an op of the table or an activation."""
    if kind == "NONE":
        return operands[0]
    is_int = operands[0].is_int
    formula = FORMULAS[kind].split(" | ")[-1 if is_int else 0]
    result = (LoopingMap if (kind, is_int) in _LOOPING else Map)(formula, *operands)
    result.keeps_float32 = kind in _LARGE_RESULTS
    return result


def compare(kind: str, left: Value, right: Value) -> Value:
    return Map(f"ivec4({_COMPARISONS[kind]}({{0}}, {{1}}))", left, right, type=INT)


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
            return Map(f"{call.op.kind[:3].lower()}({{0}}, {{1}} * float(opaque(1)))", value, bound)
    return apply(call.op.kind, left, right)


@lowers(*_COMPARISONS)
def _compare(call: Call, left: Value, right: Value) -> Value:
    return compare(call.op.kind, left, right)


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
        return Map("{0} * logistic({1} * {0} * (1.0 + 0.044715 * {0} * {0}))", value, math.sqrt(8 / math.pi))
    return Map("{0} * normal_cdf({0})", value)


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
    return Map("round_away((clamp({0}, {1}, {2}) - {1}) / {3}) * {3} + {1}", value, *fake_quant_range(call.op))


@lowers("CAST")
def _cast(call: Call, value: Value) -> Value:
    dtype = call.op.outputs[0].dtype
    if dtype.kind == "b":
        return Map(f"ivec4(notEqual({{0}}, {value.vector_type}(0)))", value, type=INT)
    if value.is_int and dtype.kind == "f":
        value = as_floats(value)
    elif not value.is_int and dtype.kind != "f":
        bounds = np.iinfo(dtype if dtype.itemsize < 4 else np.int32)
        whole = Map("clamp(saturate({0}), {1}, {2})", value, bounds.min, bounds.max, type=INT)
        value = unsaturated(call.op, whole, value) if dtype == np.int64 else whole
    return value


@lowers("BITCAST")
def _bitcast(call: Call, value: Value) -> Value:
    before, after = call.op.given_inputs[0].dtype, call.op.outputs[0].dtype
    if {before.name, after.name} == {"float32", "int32"}:
        result = Map(
            "intBitsToFloat({0})" if value.is_int else "floatBitsToInt({0})", value, type=FLOAT if value.is_int else INT
        )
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
        return Map("ivec4(0)", value, type=INT)
    stacked = boundaries.astype(np.int32 if value.is_int else np.float32).reshape(-1, *[1] * len(value.shape))
    return reduce("sum", compare("GREATER_EQUAL", value, Constant(stacked)), [0])
