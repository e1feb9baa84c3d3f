"""Arithmetic on sizes that may be known only in a run. It emits scalar ops, and works out the range of each result.

Ranges alone cannot tell that n + max(100 - n, 0), cut to 100, is always 100, and exports pad to a fixed size in many
such ways. So a count that follows from one other count also has a table of its value for each value of that one. A
table with one value throughout is a plain int, and counts with equal tables are the same object. Two sizes are thus
known to be equal if `==` says so.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .....core.arrays import Array
from ...nodes import Tensor
from .builder import Builder

_INT32 = np.iinfo(np.int32)
#: The range of an integer of which nothing is known.
ANY = (-(1 << 63), 1 << 63)
_LONGEST_TABLE = 1 << 20


class Count:
    """An int32 scalar that is computed in a run, and is from `low` to `high`."""

    def __init__(self, builder: Builder, tensor: Tensor, low: int, high: int) -> None:
        self.builder = builder
        self.tensor = tensor
        self.low, self.high = low, high
        #: The count that this one is a function of, and its value for each value of that one from `root.low` up.
        self.root = self
        self.table: Array | None = None

    def values(self) -> Array:
        return np.arange(self.low, self.high + 1) if self.table is None else self.table

    def __add__(self, other: "Size") -> "Size":
        return self if other == 0 else _apply("ADD", self, other)

    def __sub__(self, other: "Size") -> "Size":
        return self if other == 0 else 0 if other is self else _apply("SUB", self, other)

    def __rsub__(self, other: int) -> "Size":
        return _apply("SUB", other, self)

    def __mul__(self, other: "Size") -> "Size":
        return self if other == 1 else _apply("MUL", self, other)

    def __floordiv__(self, divisor: "Size") -> "Size":
        """The divisor is positive."""
        return self if divisor == 1 else _apply("FLOOR_DIV", self, divisor)

    def __rfloordiv__(self, other: int) -> "Size":
        return _apply("FLOOR_DIV", other, self)

    __radd__ = __add__
    __rmul__ = __mul__


Size = int | Count


def low(size: Size) -> int:
    return size if isinstance(size, int) else size.low


def high(size: Size) -> int:
    return size if isinstance(size, int) else size.high


def counted(builder: Builder, tensor: Tensor, least: int, most: int) -> Size:
    """The size that an int32 scalar holds."""
    if tensor.data is not None:
        return int(tensor.data.item())
    return least if least == most else builder.made.setdefault(("count", tensor), Count(builder, tensor, least, most))


def operand(size: Size) -> Tensor | int:
    """As `Builder.op` takes it."""
    return min(max(size, _INT32.min), _INT32.max) if isinstance(size, int) else size.tensor


def minimum(a: Size, b: Size) -> Size:
    return a if a == b or high(a) <= low(b) else b if high(b) <= low(a) else _apply("MINIMUM", a, b)


def maximum(a: Size, b: Size) -> Size:
    return a if a == b or low(a) >= high(b) else b if low(b) >= high(a) else _apply("MAXIMUM", a, b)


def clamp(size: Size, least: Size, most: Size) -> Size:
    return minimum(maximum(size, least), most)


def less(a: Size, b: Size) -> Size:
    """1 or 0."""
    return 1 if high(a) < low(b) else 0 if a == b or low(a) >= high(b) else _apply("LESS", a, b)


def differs(a: Size, b: Size) -> Size:
    return maximum(less(a, b), less(b, a))


def select(condition: Size, a: Size, b: Size) -> Size:
    if isinstance(condition, int):
        return a if condition else b
    return a if a == b else _apply("SELECT_V2", condition, a, b)


def product(sizes: Iterable[Size]) -> Size:
    return functools.reduce(operator.mul, sizes, 1)


def steps_within(distance: Size, step: int) -> Size:
    """The length of `range(0, distance, step)`, for a positive step."""
    return (maximum(distance, 0) + (step - 1)) // step


#: Each op on arrays, and on Python's ints. In the ranges that they get, all have their extremes at the corners.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., int]]] = {
    "ADD": (np.add, operator.add),
    "SUB": (np.subtract, operator.sub),
    "MUL": (np.multiply, operator.mul),
    "FLOOR_DIV": (np.floor_divide, operator.floordiv),
    "MINIMUM": (np.minimum, min),
    "MAXIMUM": (np.maximum, max),
    "LESS": (np.less, lambda a, b: int(a < b)),
    "SELECT_V2": (np.where, lambda condition, a, b: a if condition else b),
}


def _apply(kind: str, *sizes: Size) -> Size:
    on_arrays, on_ints = _FUNCTIONS[kind]
    counts = [size for size in sizes if isinstance(size, Count)]
    builder, root = counts[0].builder, counts[0].root
    corners = list(itertools.starmap(on_ints, itertools.product(*((low(size), high(size)) for size in sizes))))
    least, most = min(corners), max(corners)
    if not _INT32.min <= least <= most <= _INT32.max:
        may_wrap = kind in ("ADD", "SUB", "MUL")
        return counted(builder, _emit(builder, kind, sizes), *(ANY if may_wrap else (least, most)))
    if root.high - root.low >= _LONGEST_TABLE or any(count.root is not root for count in counts):
        return counted(builder, _emit(builder, kind, sizes), least, most)

    table = on_arrays(*(size.values() if isinstance(size, Count) else size for size in sizes)).astype(np.int64)
    least, most = int(table.min()), int(table.max())
    if least == most:
        return least
    if np.array_equal(table, root.values()):
        return root
    key = (root, table.tobytes())
    if key not in builder.made:
        count = builder.made[key] = Count(builder, _emit(builder, kind, sizes), least, most)
        count.root, count.table = root, np.frombuffer(key[1], np.int64)
    return builder.made[key]  # type: ignore[no-any-return]


def _emit(builder: Builder, kind: str, sizes: tuple[Size, ...]) -> Tensor:
    first, *others = map(operand, sizes)
    if kind == "LESS":
        return builder.cast(builder.op(kind, first, *others, like=bool), np.int32)
    if kind == "SELECT_V2":
        first = builder.op("NOT_EQUAL", first, 0, like=bool)
    return builder.op(kind, first, *others, like=np.int32)
