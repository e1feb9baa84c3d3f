"""The elementwise functions that are one op, or nearly: arithmetic, comparisons, logic and bits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.errors import ArgumentError
from ..array import TracedArray, apply, traced
from .manipulation import broadcast_to
from .types import floats, promoted

__all__ = [
    "abs", "add", "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift",
    "bitwise_xor", "ceil", "clip", "conj", "copysign", "divide", "equal", "floor", "floor_divide", "greater",
    "greater_equal", "imag", "isfinite", "isinf", "isnan", "less", "less_equal", "logical_and", "logical_not",
    "logical_or", "logical_xor", "maximum", "minimum", "multiply", "negative", "nextafter", "not_equal", "positive",
    "pow", "real", "reciprocal", "remainder", "round", "sign", "signbit", "square", "subtract", "trunc", "where",
]  # fmt: skip

Function = Callable[..., TracedArray]
LARGE_INTEGERS = (
    "expected integers of at most 16,777,216 beside floats, as float32 rounds larger ones, but got another: "
    "subtract a starting value from them first"
)
_INFINITY_BITS, _MAGNITUDE_BITS = 0x7F800000, 0x7FFFFFFF


def _arithmetic(kind: str, for_bools: str | None = None) -> Function:
    def function(*operands: Any) -> TracedArray:
        arrays = promoted(*operands)
        if arrays[0].dtype.kind != "b":
            return apply(kind, *arrays)
        if not for_bools:
            raise ArgumentError(f"expected numbers for {kind}, but got bools: convert them with xp.astype")
        return apply(for_bools, *arrays)

    return function


def _comparison(kind: str) -> Function:
    def function(x1: Any, x2: Any, /) -> TracedArray:
        # Bools become integers, so that they have an order. A Python int need not fit the array beside it.
        left, right = (x if type(x) in (int, float) else traced(x) for x in (x1, x2))
        are_whole = all(type(x) is int or (isinstance(x, TracedArray) and x.dtype.kind != "f") for x in (left, right))
        operands = [traced(x, np.int32) for x in (left, right)] if are_whole else promoted(left, right)
        return apply(kind, *operands, dtype=bool)

    return function


def keeping_nan(function: Function) -> Function:
    """For an op whose GLSL may give a number for NaN."""

    def wrapper(*operands: Any) -> TracedArray:
        arrays = promoted(*operands)
        result = function(*arrays)
        for array in arrays:
            if array.dtype.kind == "f" and (array.tensor.data is None or np.isnan(array.tensor.data).any()):
                result = where(isnan(array), array, result)
        return result

    return wrapper


def _logical(kind: str) -> Function:
    return lambda *operands: apply(kind, *(traced(operand, bool) for operand in operands))


def _rounding(kind: str) -> Function:
    return lambda x: apply(kind, x) if traced(x).dtype.kind == "f" else traced(x).copy()


add, multiply = _arithmetic("ADD", "LOGICAL_OR"), _arithmetic("MUL", "LOGICAL_AND")
maximum, minimum = map(keeping_nan, (_arithmetic("MAXIMUM", "LOGICAL_OR"), _arithmetic("MINIMUM", "LOGICAL_AND")))
floor_divide, remainder = map(_arithmetic, ("FLOOR_DIV", "FLOOR_MOD"))
abs, negative, square, pow = map(_arithmetic, ("ABS", "NEG", "SQUARE", "POW"))
sign = keeping_nan(_arithmetic("SIGN"))
bitwise_and, bitwise_or = _arithmetic("BitwiseAnd", "LOGICAL_AND"), _arithmetic("BitwiseOr", "LOGICAL_OR")
bitwise_xor = _arithmetic("BITWISE_XOR", "NOT_EQUAL")
bitwise_left_shift, bitwise_right_shift = map(_arithmetic, ("LeftShift", "RIGHT_SHIFT"))
equal, not_equal, less, less_equal = map(_comparison, ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL"))
greater, greater_equal = map(_comparison, ("GREATER", "GREATER_EQUAL"))
logical_and, logical_or, logical_not = map(_logical, ("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT"))
logical_xor = _logical("NOT_EQUAL")
ceil, floor, round = map(_rounding, ("CEIL", "FLOOR", "ROUND"))


def subtract(x1: Any, x2: Any, /) -> TracedArray:
    difference = _arithmetic("SUB")(x1, x2)
    for operand in (x1, x2) if difference.dtype.kind == "f" else ():
        # Clocks and counters come as numbers or lists. Rounding them matters where the difference cancels their digits.
        if isinstance(operand, TracedArray) and operand.dtype in (np.int32, np.int64) and operand.ndim < 2:
            fits = fits_float32(operand)
            if fits.tensor.data is None or not fits.tensor.data.all():
                is_large = abs(difference) >= abs(operand.astype(np.float32)) / 4096
                difference = asserted(difference, fits | is_large, LARGE_INTEGERS)
    return difference


def fits_float32(integers: TracedArray) -> TracedArray:
    return (integers >= -(2**24)) & (integers <= 2**24)


def asserted(x: TracedArray, holds: Any, message: str) -> TracedArray:
    """`x`. Unless all of `holds` is true, `message` is raised: now if that is known, and else at the next wait.

    The GPU tests only those elements of `holds`, broadcast to `x`, whose elements of `x` are used.
    """
    condition = traced(holds)
    if condition.tensor.data is not None:
        if not condition.tensor.data.all():
            raise ArgumentError(message)
        return x
    return apply("Assert", x, broadcast_to(condition, x.shape), message=message)


def positive(x: Any, /) -> TracedArray:
    return traced(x).copy()


conj = real = positive


def imag(x: Any, /) -> TracedArray:
    return traced(np.zeros(traced(x).shape, traced(x).dtype))


def divide(x1: Any, x2: Any, /) -> TracedArray:
    return apply("DIV", *floats(x1, x2))


def reciprocal(x: Any, /) -> TracedArray:
    return divide(1, x)


def bitwise_invert(x: Any, /) -> TracedArray:
    return bitwise_xor(x, ~np.zeros((), traced(x).dtype))


def where(condition: Any, x1: Any, x2: Any, /) -> TracedArray:
    chosen, otherwise = promoted(x1, x2)
    return apply("SELECT_V2", traced(condition, bool), chosen, otherwise, dtype=chosen.dtype)


def clip(x: Any, /, min: Any = None, max: Any = None) -> TracedArray:
    if (dtype := traced(x).dtype).kind in "iu":  # a Python int beyond the type's range clips nothing
        min = None if type(min) is int and min <= np.iinfo(dtype).min else min
        max = None if type(max) is int and max >= np.iinfo(dtype).max else max
    raised = positive(x) if min is None else maximum(x, min)
    return raised if max is None else minimum(raised, max)


def trunc(x: Any, /) -> TracedArray:
    return where(less(x, 0), ceil(x), floor(x))


def _bits(x: Any) -> TracedArray:
    """Drivers may assume that no float is NaN or infinite, so those are told by their bits."""
    return apply("BITCAST", traced(x, np.float32), dtype=np.int32)


def order_keys(x: TracedArray, *, nan_is_lowest: bool = False) -> TracedArray:
    """int32 values in the order of `x`. The two zeros are equal, and NaN is the highest unless it is the lowest."""
    if x.dtype.kind != "f":
        return traced(x, np.int32)
    nan = -_MAGNITUDE_BITS if nan_is_lowest else _MAGNITUDE_BITS
    return apply("OrderKey", traced(x, np.float32), dtype=np.int32, nan=nan)


def from_order_keys(keys: TracedArray, dtype: Any) -> TracedArray:
    """The floats that `order_keys` was given."""
    return apply("BITCAST", abs(keys) | keys & ~_MAGNITUDE_BITS, dtype=np.float32).astype(dtype)


def isnan(x: Any, /) -> TracedArray:
    return greater(_bits(x) & _MAGNITUDE_BITS, _INFINITY_BITS)


def isinf(x: Any, /) -> TracedArray:
    return equal(_bits(x) & _MAGNITUDE_BITS, _INFINITY_BITS)


def isfinite(x: Any, /) -> TracedArray:
    return less(_bits(x) & _MAGNITUDE_BITS, _INFINITY_BITS)


def signbit(x: Any, /) -> TracedArray:
    return less(_bits(x), 0)


def copysign(x1: Any, x2: Any, /) -> TracedArray:
    bits = _bits(x1) & _MAGNITUDE_BITS | _bits(x2) & ~_MAGNITUDE_BITS
    return apply("BITCAST", bits, dtype=np.float32).astype(floats(x1, x2)[0].dtype)


def nextafter(x1: Any, x2: Any, /) -> TracedArray:
    start, towards = floats(x1, x2)
    if start.dtype != np.float32:
        raise ArgumentError(f"expected float32 for nextafter, but got {start.dtype}")
    step = where(equal(start < towards, start > 0), 1, -1).astype(np.int32)
    bits = where(start == 0, _bits(towards) & ~_MAGNITUDE_BITS | 1, _bits(start) + step)
    moved = where(start == towards, towards, apply("BITCAST", bits, dtype=np.float32))
    return where(isnan(start) | isnan(towards), np.nan, moved)
