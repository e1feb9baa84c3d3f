"""Ops in which each output value follows from the input values at the same place.

Those that are not here, such as Selu and Mish, come from the standard's own function bodies.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from .....core.errors import OpError
from ....graph import Tensor, printable
from ....graph.ops.rules import expect
from ..builder import Builder
from ..registry import Node, translates
from ..tensors import dtype_of, working_type

#: The ops that the graph has under another name.
_SAME = {
    **{kind: kind.upper() for kind in ("Abs", "Ceil", "Cos", "Exp", "Floor", "Log", "Neg", "Round", "Sign", "Sin")},
    **{kind: kind.upper() for kind in ("Div", "Equal", "Greater", "Less", "Sqrt", "Sub", "Tanh")},
    **{kind: f"LOGICAL_{kind.upper()}" for kind in ("And", "Not", "Or")},
    **{kind: kind for kind in ("BitwiseAnd", "BitwiseOr", "Erf")},
    "BitwiseXor": "BITWISE_XOR",
    "GreaterOrEqual": "GREATER_EQUAL",
    "HardSwish": "HARD_SWISH",
    "LessOrEqual": "LESS_EQUAL",
    "PRelu": "PRELU",
    "Sigmoid": "LOGISTIC",
    "Xor": "NOT_EQUAL",
}
_CLAMPS = {(0.0, math.inf): "RELU", (0.0, 6.0): "RELU6", (0.0, 1.0): "RELU_0_TO_1", (-1.0, 1.0): "RELU_N1_TO_1"}
_SIGN_BIT, _INFINITY_BITS = 1 << 31, 0x7F800000


@translates(*_SAME, dynamic=True)
def _same(b: Builder, node: Node, *inputs: Tensor) -> Tensor:
    return b.op(_SAME[node.kind], *inputs)


@translates("Add", "Mul", dynamic=True)
def _commutative(b: Builder, node: Node, x: Tensor, y: Tensor) -> Tensor:
    return b.add(x, y) if node.kind == "Add" else b.mul(x, y)


@translates("Identity", dynamic=True)
def _identity(b: Builder, node: Node, x: Tensor) -> list[Tensor]:
    return [x]


@translates("Dropout")
def _dropout(
    b: Builder, node: Node, x: Tensor, ratio: Tensor | None = None, training: Tensor | None = None
) -> list[Tensor]:
    expect(not any(b.ints(training, "training_mode")), "a model for inference", "training_mode")
    return [x, b.expand(b.constant(True), x.shape)] if node.wants(1) else [x]


@translates("Cast", dynamic=True)
def _cast(b: Builder, node: Node, x: Tensor) -> Tensor:
    dtype = dtype_of(node["to"])
    expect("int4" not in dtype.name, "a cast to a type of 8 bits or more", dtype)
    return b.cast(x, working_type(dtype))


@translates("CastLike", dynamic=True)
def _cast_like(b: Builder, node: Node, x: Tensor, like: Tensor) -> Tensor:
    return b.cast(x, like.dtype)


@translates("BitCast")
def _bit_cast(b: Builder, node: Node, x: Tensor) -> Tensor:
    """A float is held as float32, so it first gets back the width that it has in the file."""
    dtype = dtype_of(node["to"])
    x = b.cast(x, f"f{max(dtype.itemsize, 2)}") if x.dtype.kind == "f" else x
    expect(x.dtype.itemsize == dtype.itemsize and dtype.kind != "V", f"a type as wide as {x.dtype}", dtype)
    return b.cast(b.op("BITCAST", x, dtype=dtype), working_type(dtype))


@translates("Where", dynamic=True)
def _where(b: Builder, node: Node, condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    return b.where(condition, chosen, otherwise)


@translates("Sum", "Mean", "Max", "Min", dynamic=True)
def _variadic(b: Builder, node: Node, *inputs: Tensor) -> Tensor:
    kind = {"Max": "MAXIMUM", "Min": "MINIMUM"}.get(node.kind, "ADD")
    result = functools.reduce(functools.partial(b.op, kind), inputs)
    return b.div(result, len(inputs)) if node.kind == "Mean" else result


@translates("Reciprocal", dynamic=True)
def _reciprocal(b: Builder, node: Node, x: Tensor) -> Tensor:
    return b.div(1, x)


@translates("Pow", dynamic=True)
def _pow(b: Builder, node: Node, x: Tensor, exponent: Tensor) -> Tensor:
    if exponent.data is not None and not exponent.shape and exponent.data.item() in (2, 3):
        return b.mul(b.mul(x, x), x if exponent.data.item() == 3 else None)
    dtype = exponent.dtype if exponent.dtype.kind == "f" else x.dtype
    power = b.op("POW", b.cast(x, dtype), b.cast(exponent, dtype))
    if dtype == x.dtype:
        return power
    # A GPU's power may fall just short of a whole number, which the cast would then round down.
    return b.cast(
        b.where(b.op("EQUAL", exponent, b.op("ABS", b.op("ROUND", exponent))), b.op("ROUND", power), power), x.dtype
    )


@translates("Mod", dynamic=True)
def _mod(b: Builder, node: Node, x: Tensor, divisor: Tensor) -> Tensor:
    if not node["fmod"]:
        return b.op("FLOOR_MOD", x, divisor)
    if x.dtype.kind != "f":
        return b.sub(x, b.mul(b.div(x, divisor), divisor))
    return b.mul(b.op("FLOOR_MOD", b.op("ABS", x), b.op("ABS", divisor)), b.op("SIGN", x))


@translates("BitwiseNot", dynamic=True)
def _bitwise_not(b: Builder, node: Node, x: Tensor) -> Tensor:
    return inverted(b, x)


def inverted(b: Builder, x: Tensor) -> Tensor:
    """Values in the opposite order: an integer with its bits flipped, or a negated float."""
    return b.op("NEG", x) if x.dtype.kind == "f" else b.op("BITWISE_XOR", x, np.asarray(~np.zeros((), x.dtype)))


@translates("BitShift")
def _bit_shift(b: Builder, node: Node, x: Tensor, places: Tensor) -> Tensor:
    """A shift by less than none or by all the bits leaves only what the sign extends to."""
    is_left, last = node.choice("direction", "LEFT", "RIGHT") == "LEFT", 8 * x.dtype.itemsize - 1
    kept = b.clip(places, 0, last)
    beyond = 0 if is_left or x.dtype.kind == "u" else b.op("RIGHT_SHIFT", x, last)
    return b.where(b.op("EQUAL", kept, places), b.op("LeftShift" if is_left else "RIGHT_SHIFT", x, kept), beyond)


def _magnitude_bits(b: Builder, x: Tensor) -> Tensor:
    """A driver may assume that no float is NaN, so those are told by their bits."""
    return b.op("BitwiseAnd", b.op("BITCAST", x, dtype=np.int32), _SIGN_BIT - 1)


def is_nan(b: Builder, x: Tensor) -> Tensor:
    return b.op("GREATER", _magnitude_bits(b, x), _INFINITY_BITS)


def tested_for_nan(b: Builder, mask: Tensor) -> Tensor | None:
    """The tensor of which `is_nan` made this mask."""
    match b.made_by("GREATER", mask):
        case [bits, bound] if bound.data is not None and bound.data.tolist() == _INFINITY_BITS:
            return next((x for whole in b.made_by("BitwiseAnd", bits) for x in b.made_by("BITCAST", whole)), None)
    return None


@translates("IsNaN")
def _is_nan(b: Builder, node: Node, x: Tensor) -> Tensor:
    return is_nan(b, x)


@translates("IsInf")
def _is_inf(b: Builder, node: Node, x: Tensor) -> Tensor:
    is_wanted = b.where(b.op("LESS", x, 0), *(b.constant(bool(node[f"detect_{s}"])) for s in ("negative", "positive")))
    return b.op("LOGICAL_AND", b.op("EQUAL", _magnitude_bits(b, x), _INFINITY_BITS), is_wanted)


# Activations


def clamp(b: Builder, x: Tensor, low: float, high: float) -> Tensor:
    if x.dtype.kind == "f" and (low, high) in _CLAMPS:
        return b.op(_CLAMPS[low, high], x)
    widest = float(np.finfo(np.float32).max)
    return b.clip(x, low if low > -widest else None, high if high < widest else None)


@translates("Relu", dynamic=True)
def _relu(b: Builder, node: Node, x: Tensor) -> Tensor:
    return clamp(b, x, 0, math.inf)


@translates("Clip", dynamic=True)
def _clip(b: Builder, node: Node, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    if any(bound and bound.data is None for bound in (low, high)):
        return b.clip(x, low, high)
    least = b.known(low, "min").item() if low else node.get("min", -math.inf)
    return clamp(b, x, least, b.known(high, "max").item() if high else node.get("max", math.inf))


def activation(b: Builder, kind: str, x: Tensor, alpha: float | None = None, beta: float | None = None) -> Tensor:
    """One of those that recurrent and fused ops name in an attribute."""

    def linear(slope: float, offset: float) -> Tensor:
        return b.add(b.mul(x, slope if alpha is None else alpha), offset if beta is None else beta)

    match kind:
        case "Relu" | "Tanh" | "Sigmoid":
            return b.op(_SAME.get(kind, "RELU"), x)
        case "LeakyRelu":
            return b.op("LEAKY_RELU", x, alpha=0.01 if alpha is None else alpha)
        case "HardSigmoid":
            return b.op("RELU_0_TO_1", linear(0.2, 0.5))
        case "Affine":
            return linear(1, 0)
        case "Elu":
            y = b.op("ELU", x)
            return y if alpha in (None, 1) else b.op("LEAKY_RELU", y, alpha=alpha)
        case "Softsign":
            return b.div(x, b.add(b.op("ABS", x), 1))
        case "Softplus":  # log(1 + exp x) would overflow
            return b.add(b.op("RELU", x), log1p(b, b.op("EXP", b.op("NEG", b.op("ABS", x)))))
        case "Clip" if alpha is not None and beta is not None:
            return clamp(b, x, alpha, beta)
    raise OpError(f"expected an activation that is supported, but got '{printable(kind)}'")


@translates("LeakyRelu", "HardSigmoid", "Elu", "Softsign", "Softplus", dynamic=True)
def _activation(b: Builder, node: Node, x: Tensor) -> Tensor:
    return activation(b, node.kind, x, node.get("alpha"), node.get("beta"))


@translates("Gelu", "com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu", dynamic=True)
def _gelu(b: Builder, node: Node, x: Tensor, bias: Tensor | None = None) -> Tensor:
    is_approximate = node.kind == "FastGelu" or node.choice("approximate", "none", "tanh") == "tanh"
    return b.op("GELU", b.add(x, bias), approximate=is_approximate)


@translates("com.microsoft.QuickGelu")
def _quick_gelu(b: Builder, node: Node, x: Tensor) -> Tensor:
    return b.mul(x, b.op("LOGISTIC", b.mul(x, node.get("alpha", 1.702))))


# Functions that the graph has no ops for


def log1p(b: Builder, x: Tensor) -> Tensor:
    """Near zero, adding 1 would lose the digits of x."""
    series = b.mul(x, b.sub(1, b.mul(x, b.sub(0.5, b.mul(x, 1 / 3)))))
    return b.where(b.op("LESS", b.op("ABS", x), 0.01), series, b.op("LOG", b.add(x, 1)))


def _cosh(b: Builder, x: Tensor) -> Tensor:
    return b.add(b.op("EXP", b.sub(x, math.log(2))), b.op("EXP", b.sub(-math.log(2), x)))


def _cosine_of_arcsine(b: Builder, x: Tensor) -> Tensor:
    return b.op("SQRT", b.mul(b.sub(1, x), b.add(1, x)))


def _asinh(b: Builder, x: Tensor) -> Tensor:
    size = b.op("ABS", x)
    tangent = b.op("MINIMUM", size, 1e18)  # beyond that its square would overflow, and the ratio is 1 anyway
    ratio = b.div(tangent, b.add(b.op("SQRT", b.add(b.mul(tangent, tangent), 1)), 1))
    return b.mul(log1p(b, b.mul(size, b.add(ratio, 1))), b.op("SIGN", x))


_FUNCTIONS: dict[str, Callable[[Builder, Tensor], Tensor]] = {
    "Acos": lambda b, x: b.op("ATAN2", _cosine_of_arcsine(b, x), x),
    "Acosh": lambda b, x: _asinh(b, b.mul(b.op("SQRT", b.sub(x, 1)), b.op("SQRT", b.add(x, 1)))),
    "Asin": lambda b, x: b.op("ATAN2", x, _cosine_of_arcsine(b, x)),
    "Asinh": _asinh,
    "Atan": lambda b, x: b.op("ATAN2", x, 1),
    "Atanh": lambda b, x: b.mul(b.sub(log1p(b, x), log1p(b, b.op("NEG", x))), 0.5),
    "Cosh": _cosh,
    "Expm1": lambda b, x: b.mul(b.op("TANH", b.mul(x, 0.5)), b.add(b.op("EXP", x), 1)),
    "Log1p": log1p,
    "Sinh": lambda b, x: b.mul(b.op("TANH", x), _cosh(b, x)),
    "Tan": lambda b, x: b.div(b.op("SIN", x), b.op("COS", x)),
}


@translates(*_FUNCTIONS, dynamic=True)
def _function(b: Builder, node: Node, x: Tensor) -> Tensor:
    return _FUNCTIONS[node.kind](b, x)
