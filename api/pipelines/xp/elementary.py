"""Roots, logarithms, and the trigonometric and hyperbolic functions.

Where the textbook formula cancels or overflows in float32, a series or a rearrangement takes its place.
"""

import math
from collections.abc import Callable
from typing import Any

from ..array import TracedArray, apply
from .elementwise import copysign, isinf, keeping_nan, maximum, minimum, where
from .types import floats

__all__ = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "exp", "expm1", "hypot", "log", "log1p",
    "log2", "log10", "logaddexp", "sin", "sinh", "sqrt", "tan", "tanh",
]  # fmt: skip

Function = Callable[..., TracedArray]
#: Beyond it, x² + 1 is x² in float32.
_LARGE = 1e4


def _on_floats(formula: Function) -> Function:
    return lambda *operands: formula(*floats(*operands))


def _op(kind: str) -> Function:
    return _on_floats(lambda *operands: apply(kind, *operands))


atan2 = keeping_nan(_op("ATAN2"))
cos, exp, log, sin, sqrt, tanh = map(_op, ("COS", "EXP", "LOG", "SIN", "SQRT", "TANH"))
acos = _on_floats(lambda x: atan2(sqrt((1 - x) * (1 + x)), x))
asin = _on_floats(lambda x: atan2(x, sqrt((1 - x) * (1 + x))))
atan = _on_floats(lambda x: atan2(x, 1))
atanh = _on_floats(lambda x: (log1p(x) - log1p(-x)) / 2)
cosh = _on_floats(lambda x: exp(x - math.log(2)) + exp(-x - math.log(2)))
log2 = _on_floats(lambda x: log(x) / math.log(2))
log10 = _on_floats(lambda x: log(x) / math.log(10))
sinh = _on_floats(lambda x: where(abs(x) < 1, (expm1(x) - expm1(-x)) / 2, tanh(x) * cosh(x)))
tan = _on_floats(lambda x: sin(x) / cos(x))


@_on_floats
def expm1(x: TracedArray) -> TracedArray:
    series: Any = 1
    for n in range(7, 1, -1):
        series = 1 + x / n * series
    return where(abs(x) < 0.25, x * series, exp(x) - 1)


@_on_floats
def log1p(x: TracedArray) -> TracedArray:
    ratio = x / (2 + x)  # log(1 + x) is twice its atanh
    square = ratio * ratio
    return where(abs(x) < 0.25, 2 * ratio * (1 + square * (1 / 3 + square * (1 / 5 + square / 7))), log(1 + x))


@_on_floats
def acosh(x: TracedArray) -> TracedArray:
    return where(x > _LARGE, log(x) + math.log(2), log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)))


@_on_floats
def asinh(x: TracedArray) -> TracedArray:
    size = abs(x)
    return copysign(where(size > _LARGE, log(size) + math.log(2), log1p(size + x * x / (1 + sqrt(1 + x * x)))), x)


@_on_floats
def hypot(x1: TracedArray, x2: TracedArray) -> TracedArray:
    long, short = maximum(abs(x1), abs(x2)), minimum(abs(x1), abs(x2))
    ratio = where(long == 0, 0, short / long)
    return where(isinf(x1) | isinf(x2), math.inf, long * sqrt(1 + ratio * ratio))


@_on_floats
def logaddexp(x1: TracedArray, x2: TracedArray) -> TracedArray:
    return maximum(x1, x2) + log1p(exp(-abs(where(x1 == x2, 0, x1 - x2))))
