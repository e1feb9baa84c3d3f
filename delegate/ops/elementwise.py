"""Elementwise ops: each is a row of a table. library.glsl has the functions that GLSL lacks."""

from ..settings import Unsupported
from ..values.maps import Map
from ..values.value import Value
from .registry import Call, lowers

#: The formula for floats, and the one for integers if there is one.
FORMULAS: dict[str, tuple[str, str | None]] = {
    "ADD": ("{0} + {1}", "{0} + {1}"),
    "SUB": ("{0} - {1}", "{0} - {1}"),
    "MUL": ("{0} * {1}", "{0} * {1}"),
    "RELU": ("max({0}, 0.0)", "max({0}, 0)"),
    "RELU6": ("clamp({0}, 0.0, 6.0)", "clamp({0}, 0, 6)"),
    "RELU_N1_TO_1": ("clamp({0}, -1.0, 1.0)", "clamp({0}, -1, 1)"),
    "PRELU": ("pick(lessThan({0}, vec4(0.0)), {0} * {1}, {0})", None),
    "HARD_SWISH": ("{0} * clamp({0} * (1.0 / 6.0) + 0.5, 0.0, 1.0)", None),
    "LOGISTIC": ("logistic({0})", None),
    "TANH": ("safe_tanh({0})", None),
}


def apply(kind: str, *operands: Value) -> Value:
    formula = FORMULAS[kind][operands[0].is_int]
    if formula is None:
        raise Unsupported(f"{kind} of integers has no GPU kernel")
    return Map(formula, *operands)


def activate(value: Value, activation: str) -> Value:
    if activation not in (*FORMULAS, "NONE"):
        raise Unsupported(f"the activation {activation} has no GPU kernel")
    return value if activation == "NONE" else apply(activation, value)


@lowers(*FORMULAS)
def _from_table(call: Call, *operands: Value) -> Value:
    return apply(call.op.kind, *operands)


@lowers("QUANTIZE", "DEQUANTIZE")
def _requantise(call: Call, value: Value) -> Value:
    """Values are real throughout, and every op's result is rounded to its tensor's grid."""
    return Map("vec4({0})", value, is_int=False)
