"""Integer arithmetic that yields an expression and, at the same time, the range of its result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....core.sizes import at_most, common_factor, divides, lifted, same
from .expressions import INT, Expression, Name, Number, Operation, fn, integer_in_glsl

#: The lowest and highest coordinate along each axis.
Box = tuple[tuple[int, int], ...]


class LanesSplit(Exception):
    """The four channels of a slice would not stay side by side."""


@dataclass(slots=True)
class Index:
    expression: Expression
    low: int
    high: int
    #: The value is known to be a multiple of this.
    multiple_of: int = 1
    #: It stands for four channels at once: its value and the three that follow.
    lanes: bool = False

    def __str__(self) -> str:
        return integer_in_glsl(self.expression)

    def __add__(self, other: "Index | int") -> "Index":
        other = as_index(other)
        if other._is_zero:
            return self
        if self._is_zero:
            return other
        multiple_of, lanes = math.gcd(self.multiple_of, other.multiple_of), self.lanes or other.lanes
        if lanes and (multiple_of % 4 or self.lanes == other.lanes):
            raise LanesSplit
        total, low = self.expression + other.expression, self.low + other.low
        if at_most(0, low) and any(term.low < term.high <= 0 for term in (self, other)):
            # NVIDIA's driver loads zeros from `block[i * -1 + 6]`, as if it checked the bounds before it adds the 6.
            total = fn.max(total, 0)
        return _index(total, low, self.high + other.high, multiple_of, lanes)

    def __mul__(self, factor: int) -> "Index":
        if same(factor, 1):
            return self
        if self.lanes:
            raise LanesSplit
        low, high = (end * factor for end in (self.low, self.high)[:: -1 if factor < 0 else 1])
        return _index(self.expression * factor, low, high, self.multiple_of * common_factor(factor))

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: "Index | int") -> "Index":
        return self + other * -1

    def __rsub__(self, other: int) -> "Index":
        return self * -1 + other

    def __floordiv__(self, divisor: int) -> "Index":
        if same(divisor, 1):
            return self
        self._check_division(divisor)
        multiple_of = self.multiple_of // divisor if divides(divisor, self.multiple_of) else 1
        return _index(fn.quot(self.expression, divisor), self.low // divisor, self.high // divisor, int(multiple_of))

    def __mod__(self, divisor: int) -> "Index":
        if same(divisor, 1):
            return as_index(0)
        self._check_division(divisor)
        turns = self.low // divisor
        if same(turns, self.high // divisor):
            return self - turns * divisor
        multiple_of = math.gcd(self.multiple_of, common_factor(divisor))
        return _index(fn.rem(self.expression, divisor), 0, divisor - multiple_of, multiple_of, self.lanes)

    def __abs__(self) -> "Index":
        if self.lanes:
            raise LanesSplit
        low, high = lifted(max, self.low, -self.high, 0), lifted(max, -self.low, self.high)
        return self if at_most(0, self.low) else _index(fn.abs(self.expression), low, high)

    def clamp(self, low: int, high: int) -> "Index":
        if at_most(low, self.low) and at_most(self.high + 3 * self.lanes, high):
            return self
        if self.lanes:
            raise LanesSplit
        least, most = (lifted(min, lifted(max, end, low), high) for end in (self.low, self.high))
        return _index(fn.clamp(self.expression, low, high), least, most)

    def tests_within(self, size: int) -> list[str]:
        """The GLSL conditions for 0 ≤ self < size, less those that always hold."""
        tests = [] if at_most(0, self.low) else [f"{self} >= 0"]
        return tests if at_most(self.high + 1, size) else [*tests, f"{self} < {as_index(size)}"]

    def with_offsets_as_parameters(self) -> "Index":
        """So that the steps of an unrolled RNN, which each read a row of their own, can share a program."""
        return replace(self, expression=_with_parameters(self.expression, is_offset=True))

    @property
    def _is_zero(self) -> bool:
        return not self.lanes and same(self.high, 0) and same(self.low, 0)

    def _check_division(self, divisor: int) -> None:
        assert self.low >= 0, "GLSL leaves the division of a negative number undefined"
        if self.lanes and not divides(4, divisor):
            raise LanesSplit


def _with_parameters(expression: Expression, is_offset: bool) -> Expression:
    match expression:
        case Operation(name, arguments):
            return Operation(name, tuple(_with_parameters(argument, name == "+") for argument in arguments))
        case Number(value):
            return Number(value, is_offset)
    return expression


def _index(expression: Expression, low: int, high: int, multiple_of: int = 1, lanes: bool = False) -> Index:
    if same(low, high):
        return Index(Number(low), low, low, common_factor(low), lanes)
    return Index(expression, low, high, multiple_of, lanes)


def as_index(value: Index | int) -> Index:
    if isinstance(value, Index):
        return value
    value = value if isinstance(value, int) else int(value)
    return _index(Number(value), value, value)


def variable(name: str, size: int, start: int = 0) -> Index:
    """An int of the shader that lies from `start` to `size` - 1."""
    return _index(Name(name, INT), start, size - 1)


def slice_channels(name: str, channels: int) -> Index:
    """The four channels of the slice whose number is in the GLSL variable `name`."""
    return _index(Name(name, INT) * 4, 0, (channels - 1) // 4 * 4, 4, lanes=True)


def between(low: int, high: int) -> Index:
    """Any index in this range, for working out the range of others."""
    return variable("_", high + 1, low)


def spanning(box: Box) -> list[Index]:
    return [between(*span) for span in box]


def box_of(at: Sequence[Index]) -> Box:
    return tuple((index.low, index.high) for index in at)


def whole(shape: Sequence[int]) -> Box:
    return tuple((0, size - 1) for size in shape)


def union(a: Box, b: Box | None) -> Box:
    return tuple((min(one[0], other[0]), max(one[1], other[1])) for one, other in zip(a, b or a, strict=True))


def flatten(at: Sequence[Index], shape: Sequence[int]) -> Index:
    flat = as_index(0)
    for index, size in zip(at, shape, strict=True):
        flat = flat * size + index
    return flat


def unflatten(flat: Index, shape: Sequence[int]) -> list[Index]:
    return [flat // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]


def flat_coordinates(flat: Index, shape: Sequence[int]) -> list[Index]:
    """Coordinates outside the shape that flatten to this. Drivers do not see that flattening undoes `unflatten`."""
    last = max((axis for axis, size in enumerate(shape) if size > 1), default=-1)
    return [flat if axis == last else as_index(0) for axis in range(len(shape))]
