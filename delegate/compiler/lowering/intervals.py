"""Interval arithmetic on the integer ops. An assertion that it proves is left out of the shaders."""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ....interpreter.graph import Op
from ..ir.constants import Constant
from ..ir.value import INT32, Interval, Value

#: Stands for the results of an op that may be as large as its type allows.
UNBOUNDED = Interval(-(2**63), 2**63 - 1)


def interval_of(value: Value) -> Interval:
    return _hull([int(value.data.min()), int(value.data.max())]) if isinstance(value, Constant) else value.interval


def interval_of_type(dtype: np.dtype[Any]) -> Interval:
    """The GPU holds int64 in 32 bits."""
    if dtype.kind == "b":
        return Interval(0, 1)
    return Interval(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) if dtype.itemsize < 4 else INT32


def exact_results(op: Op, operands: Sequence[Interval], moves_data: bool) -> Interval | None:
    """Of the op's integer outputs, before they wrap around or meet an activation. None if no rule covers the op.

    `operands` are those of its inputs that have the type of its first output.
    """
    if op.kind in _INDEX_RULES:
        return Interval(*_INDEX_RULES[op.kind](op))
    if op.kind in _RULES:
        return _RULES[op.kind](op, *operands)
    return _hull([0, *itertools.chain(*operands)]) if moves_data and operands else None


def _hull(numbers: Iterable[int]) -> Interval:
    listed = list(numbers)
    return Interval(min(listed), max(listed))


def _at_corners(function: Callable[..., int]) -> Callable[..., Interval]:
    """For a function that rises or falls with each of its arguments while the others stay."""
    return lambda op, *operands: _hull(itertools.starmap(function, itertools.product(*operands)))


def _square(op: Op, x: Interval) -> Interval:
    return Interval(0, max(x.low**2, x.high**2))


def _quotient(op: Op, x: Interval, divisor: Interval) -> Interval:
    if divisor.low <= 0:
        return _hull([x.low, x.high, -x.low, -x.high])
    return _hull([0, x.low // divisor.low, x.high // divisor.low])


def _sum(op: Op, x: Interval) -> Interval:
    """Each result of SUM adds an equal share of the elements. One of CUMSUM, a scatter or a segment may add all."""
    terms = op.given_inputs[op.kind == "SCATTER_ND"].size // (op.outputs[0].size if op.kind == "SUM" else 1)
    return _hull([0, terms * x.low, terms * x.high])


def _product(op: Op, x: Interval, *_: Interval) -> Interval:
    return Interval(-1, 1) if Interval(-1, 1).holds(x) else UNBOUNDED


def _power(op: Op, x: Interval, exponent: Interval) -> Interval:
    largest = max(-x.low, x.high, 1) ** min(max(exponent.high, 0), 64)
    return Interval(-largest, largest)


def _absolute(op: Op, x: Interval) -> Interval:
    return Interval(0, max(-x.low, x.high))


def _remainder(op: Op, x: Interval, divisor: Interval) -> Interval:
    return _hull([0, min(divisor.low + 1, 0), max(divisor.high - 1, 0)])


def _squared_difference(op: Op, a: Interval, b: Interval) -> Interval:
    return _square(op, Interval(a.low - b.high, a.high - b.low))


def _unchanged(op: Op, x: Interval) -> Interval:
    return x


#: Each gives the interval of an op's exact results from those of its operands. An int64 result whose interval does not
#: fit 32 bits gets an assertion.
_RULES: dict[str, Callable[..., Interval]] = {
    "ABS": _absolute,
    "ADD": _at_corners(operator.add),
    "ADD_N": lambda op, *terms: Interval(*map(sum, zip(*terms, strict=True))),
    "BitwiseAnd": lambda op, *pair: min((Interval(0, x.high) for x in pair if x.low >= 0), default=INT32),
    "DIV": _quotient,
    "FLOOR_DIV": _quotient,
    "FLOOR_MOD": _remainder,
    "LeftShift": _at_corners(lambda x, places: x << min(max(places, 0), 64)),
    "MAXIMUM": _at_corners(max),
    "MINIMUM": _at_corners(min),
    "MUL": _at_corners(operator.mul),
    "NEG": _at_corners(operator.neg),
    "POW": _power,
    "RIGHT_SHIFT": _at_corners(lambda x, places: x >> min(max(places, 0), 64)),
    "SQUARE": _square,
    "SQUARED_DIFFERENCE": _squared_difference,
    "SUB": _at_corners(operator.sub),
    **dict.fromkeys(("MEAN", "REDUCE_MAX", "REDUCE_MIN"), _unchanged),
    **dict.fromkeys(("SUM", "CUMSUM", "SCATTER_ND", "SEGMENT_SUM", "UNSORTED_SEGMENT_SUM"), _sum),
    **dict.fromkeys(("REDUCE_PROD", "UNSORTED_SEGMENT_PROD"), _product),
}


def _along_axis(op: Op) -> tuple[int, int]:
    return 0, op.given_inputs[0].size // op.outputs[0].size - 1


#: For the ops whose integer results are places in a tensor, or counts of them.
_INDEX_RULES: dict[str, Callable[[Op], tuple[int, int]]] = {
    "ARG_MAX": _along_axis,
    "ARG_MIN": _along_axis,
    "FromStart": lambda op: (0, op.options["size"] - 1),
    "PaddedWhere": lambda op: (0, op.given_inputs[0].size),
    "SearchSorted": lambda op: (0, op.given_inputs[0].size),
}
