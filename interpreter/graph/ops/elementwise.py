"""Ops in which each output value follows from the input values at the same place."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ....core.arrays import Array
from ....core.errors import ArgumentError
from ....core.quantization import round_half_away
from ..nodes import Op, Shape, Tensor
from .registry import define
from .rules import broadcast_shape, expect, expect_shape, same_shape


def logistic(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _nonzero(divisor: Array) -> Array:
    expect(divisor.dtype.kind == "f" or divisor.all(), "integer divisors other than 0", 0)
    return divisor


def _divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, _nonzero(b))) // b  # integers round towards zero


def _floor_divide(a: Array, b: Array) -> Any:
    # As in TFLite, floats are divided as doubles: in float32, 1 / 0.1 would round up to 10 before the floor.
    return np.floor(a.astype(np.float64) / b) if a.dtype.kind == "f" else a // _nonzero(b)


def _power(a: Array, b: Array) -> Any:
    expect(a.dtype.kind == "f" or (b >= 0).all(), "integer exponents of 0 or more", b.min(initial=0))
    return np.power(a, b)


_TABLE: dict[str, dict[str, Callable[..., Any]]] = {
    "real -> real": {
        "CEIL": np.ceil,
        "COS": np.cos,
        "DEQUANTIZE": lambda x: x,
        "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
        "EXP": np.exp,
        "FLOOR": np.floor,
        "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
        "LOG": np.log,
        "LOGISTIC": logistic,
        "QUANTIZE": lambda x: x,
        "RELU": lambda x: np.maximum(x, 0),
        "RELU6": lambda x: np.clip(x, 0, 6),
        "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
        "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
        "ROUND": np.rint,
        "RSQRT": lambda x: 1 / np.sqrt(x),
        "SIN": np.sin,
        "SQRT": np.sqrt,
        "TANH": np.tanh,
    },
    "number -> number": {"ABS": np.abs, "NEG": np.negative, "SIGN": np.sign, "SQUARE": np.square},
    "real real -> real": {"ATAN2": np.arctan2, "PRELU": lambda x, alpha: np.where(x < 0, x * alpha, x)},
    "number number -> number": {
        "ADD": np.add,
        "DIV": _divide,
        "FLOOR_DIV": _floor_divide,
        "FLOOR_MOD": lambda a, b: np.mod(a, _nonzero(b)),
        "MAXIMUM": np.maximum,
        "MINIMUM": np.minimum,
        "POW": _power,
        "SQUARED_DIFFERENCE": lambda a, b: np.square(a - b),
        "SUB": np.subtract,
    },
    "any any -> any": {"MUL": np.multiply},
    "integer integer -> integer": {
        "BITWISE_XOR": np.bitwise_xor,
        "RIGHT_SHIFT": lambda a, b: a >> np.clip(b, 0, 8 * a.itemsize - 1),
    },
    "any any -> bool": {"EQUAL": np.equal, "NOT_EQUAL": np.not_equal},
    "number number -> bool": {
        "GREATER": np.greater,
        "GREATER_EQUAL": np.greater_equal,
        "LESS": np.less,
        "LESS_EQUAL": np.less_equal,
    },
    "bool -> bool": {"LOGICAL_NOT": np.logical_not},
    "bool bool -> bool": {"LOGICAL_AND": np.logical_and, "LOGICAL_OR": np.logical_or},
    "bool any any -> any": {"SELECT_V2": np.where},
    "complex -> real": {"COMPLEX_ABS": np.abs, "IMAG": np.imag, "REAL": np.real},
}

#: TFLite's kernels for these take no notice of quantisation parameters.
_ON_STORED_VALUES = ("FLOOR_DIV", "FLOOR_MOD", "NEG")

for _operands, _functions in _TABLE.items():
    for _kind, _function in _functions.items():
        _register = define(_kind, _operands, broadcast_shape, stored=_kind in _ON_STORED_VALUES)
        _register(lambda op, *inputs, function=_function: function(*inputs))

# Pipelines need these, and TFLite has no ops for them.
_INTERNAL: dict[str, Callable[..., Any]] = {
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "LeftShift": np.left_shift,
}

for _kind, _function in _INTERNAL.items():
    _register = define(_kind, "integer integer -> integer", broadcast_shape, internal=True)
    _register(lambda op, *inputs, function=_function: function(*inputs))


@define("OrderKey", "real -> index", same_shape, internal=True)
def order_key(op: Op, x: Array) -> Array:
    """An int32 that compares as the float does. The two zeros are equal, and NaN gives the option `nan`."""
    size = np.abs(x, dtype=np.float32).view(np.int32)
    return np.where(np.isnan(x), op.options["nan"], np.where(np.signbit(x), -size, size))


@define("Branch", "bool any any -> any", lambda op, condition, chosen, otherwise: chosen.shape, internal=True)
def branch(op: Op, condition: Array, chosen: Array, otherwise: Array) -> Array:
    """A select with one condition for all elements, whose unused side need not be computed."""
    return chosen if condition.item() else otherwise


@define("Assert", "any bool -> any", lambda op, x, holds: x.shape, internal=True)
def assert_all(op: Op, x: Array, holds: Array) -> Array:
    """Gives `x`, and raises the message in its options unless all of `holds`, which has the same shape, is true."""
    if not holds.all():
        raise ArgumentError(op.options["message"])
    return x


#: The ops that treat all axes alike and broadcast their inputs as NumPy does.
ELEMENTWISE = {"ADD_N", "CAST", "Erf", "FAKE_QUANT", "GELU", "LEAKY_RELU"}.union(*_TABLE.values())


@define("LEAKY_RELU", "real -> real", same_shape)
def leaky_relu(op: Op, x: Array) -> Array:
    return np.where(x > 0, x, x * op.options["alpha"])


@define("GELU", "real -> real", same_shape)
def gelu(op: Op, x: Array) -> Any:
    if op.options["approximate"]:
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return x * _normal_cdf(x)


@define("Erf", "real -> real", same_shape, internal=True)
def erf(op: Op, x: Array) -> Any:
    return 2 * _normal_cdf(x * math.sqrt(2)) - 1


def _normal_cdf(x: Array) -> Array:
    """NumPy has no erf. This is formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7."""
    z = np.abs(x, dtype=np.float64) / math.sqrt(2)
    series = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0)
    tail = 0.5 * np.polyval(series, 1 / (1 + 0.3275911 * z)) * np.exp(-z * z)
    return np.where(x < 0, tail, 1 - tail)


@define("CAST", "plain -> plain", same_shape, stored=True)
def cast(op: Op, x: Array) -> Array:
    """A float saturates at the ends of an integer type. An integer wraps around."""
    dtype = op.outputs[0].dtype
    if dtype.kind == "c":
        return x
    if x.dtype.kind in "fc" and dtype.kind in "iu":
        bounds, wide = np.iinfo(dtype), np.nan_to_num(x.real.astype(np.float64))
        return np.where(wide >= bounds.max, dtype.type(bounds.max), np.maximum(wide, bounds.min).astype(dtype))
    return x.real


def _add_n_shape(op: Op, first: Tensor, *others: Tensor) -> Shape:
    for tensor in others:
        expect_shape(tensor, *first.shape)
    return first.shape


@define("ADD_N", "number number* -> number", _add_n_shape)
def add_n(op: Op, *terms: Array) -> Array:
    return functools.reduce(np.add, terms)


def _select_shape(op: Op, condition: Tensor, x: Tensor, y: Tensor) -> Shape:
    if condition.size == x.size == y.size == 1 and op.outputs[0].size == 1:
        return op.outputs[0].shape
    expect_shape(y, *x.shape)
    expect(
        condition.shape in ((), x.shape[:1], x.shape), "a condition for all, each row or each value", condition.shape
    )
    return x.shape


@define("SELECT", "bool any any -> any", _select_shape)
def select(op: Op, condition: Array, x: Array, y: Array) -> Array:
    by_rows = condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim))
    return np.where(by_rows, x, y).reshape(op.outputs[0].shape)


def _fake_quant_shape(op: Op, x: Tensor) -> Shape:
    options = op.options
    expect(2 <= options["num_bits"] <= 16, "2 to 16 bits", options["num_bits"])
    expect(-math.inf < options["min"] < options["max"] < math.inf, "min < max", (options["min"], options["max"]))
    return x.shape


def fake_quant_range(op: Op) -> tuple[float, float, float]:
    """The lowest value, the highest, and the step: the op's range, nudged so that zero is one of its values."""
    steps = 2 ** op.options["num_bits"] - 1 - op.options["narrow_range"]
    low, high = np.float32(op.options["min"]), np.float32(op.options["max"])
    step = (high - low) / np.float32(steps)
    zero = np.clip(round_half_away(np.asarray(-low / step)), 0, steps)
    return float(-zero * step), float((steps - zero) * step), float(step)


@define("FAKE_QUANT", "real -> real", _fake_quant_shape)
def fake_quant(op: Op, x: Array) -> Array:
    low, high, step = fake_quant_range(op)
    return round_half_away((np.clip(x, low, high) - low) / step) * step + low


def _bucketize_shape(op: Op, x: Tensor) -> Shape:
    boundaries = op.options["boundaries"] or ()
    expect(list(boundaries) == sorted(boundaries), "boundaries in rising order", boundaries[:16])
    return x.shape


@define("BUCKETIZE", "number -> index", _bucketize_shape)
def bucketize(op: Op, x: Array) -> Array:
    return np.searchsorted(op.options["boundaries"] or (), x, side="right")
