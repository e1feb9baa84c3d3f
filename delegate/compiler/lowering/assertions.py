"""Assertions that make the GPU report the inputs that a NumPy kernel rejects, and int64 results beyond 32 bits."""

from collections.abc import Callable, Sequence

import numpy as np

from ....core.sizes import has_symbols
from ....interpreter.graph import Op
from ....interpreter.graph.ops.indexing import gather_axes
from ..ir.assertions import Assert
from ..ir.constants import constant
from ..ir.expressions import X, Y, Z, fn
from ..ir.maps import Map
from ..ir.value import INT32, Interval, Value
from ..ir.views import Concat, Reshape, reshape
from .intervals import interval_of

#: A result that has wrapped around is at least 2³² from the exact one. float32's own error is far below this.
_LEAST_WRAP = 2.0**30


def _indices(position: int, sizes: Sequence[int], low: int = 0) -> tuple[int, list[Interval], str]:
    """There is one size for all the indices, or one for each place along their last axis."""
    ends = sizes[0] - 1 if len(sizes) == 1 else [size - 1 for size in sizes]
    expected = f"indices up to {ends}" if low == INT32.low else f"indices from {low} to {ends}"
    return position, [Interval(low, size - 1) for size in sizes], expected


def _lengths(op: Op) -> tuple[int, list[Interval], str]:
    longest = op.given_inputs[0].shape[op.options["seq_dim"]]
    return 1, [Interval(0, longest)], f"lengths from 0 to {longest}"


#: For each op that rejects some integers, a function that gives the position of the input to check, the intervals that
#: its elements have to lie in, and the words that follow "expected" in the error message.
_DOMAINS: dict[str, Callable[[Op], tuple[int, list[Interval], str]]] = {
    "EMBEDDING_LOOKUP": lambda op: _indices(0, op.given_inputs[1].shape[:1]),
    "FromStart": lambda op: _indices(0, [op.options["size"]], -op.options["size"]),
    "GATHER": lambda op: _indices(1, [op.given_inputs[0].shape[gather_axes(op)[0]]]),
    "GATHER_ND": lambda op: _indices(1, op.given_inputs[0].shape[: op.given_inputs[1].shape[-1]]),
    "POW": lambda op: (1, [Interval(0, INT32.high)], "integer exponents of 0 or more"),
    "REVERSE_SEQUENCE": _lengths,
    "SCATTER_ND": lambda op: _indices(0, op.outputs[0].shape[: op.given_inputs[0].shape[-1]]),
    "SPARSE_TO_DENSE": lambda op: _indices(0, op.outputs[0].shape),
    **dict.fromkeys(
        (f"UNSORTED_SEGMENT_{kind}" for kind in ("MAX", "MIN", "PROD", "SUM")),
        lambda op: _indices(1, op.outputs[0].shape[:1], INT32.low),
    ),
}
_DIVISIONS = ("DIV", "FLOOR_DIV", "FLOOR_MOD")


def with_checked_inputs(op: Op, inputs: Sequence[Value | None]) -> list[Value | None]:
    checked = list(inputs)
    if op.kind in _DOMAINS:
        position, allowed, expected = _DOMAINS[op.kind](op)
        if (value := inputs[position]) and value.is_int and value.size:
            checked[position] = _within(value, allowed, f"{_name_of(op)}: expected {expected}, but got another")
    # A pipeline's own division by zero gives zero, as in NumPy.
    divisor = inputs[1] if op.kind in _DIVISIONS and op.index >= 0 else None
    if divisor and divisor.is_int and interval_of(divisor).holds(Interval(0, 0)):
        is_zero = Map(fn.equal(X, 0), divisor)
        checked[1] = Assert(divisor, is_zero, f"{op}: expected integer divisors other than 0, but got 0")
    return checked


def unwrapped(op: Op, result: Value, estimate: Value) -> Value:
    """An int64 result, which the GPU holds in 32 bits. `estimate` is the same result as floats."""
    estimate.keeps_float32 = True
    failed = Map(fn.abs(fn.vec4(X) - Y) >= Z, result, reshape(estimate, result.shape), _LEAST_WRAP)
    return Assert(result, failed, _overflow(op))


def unsaturated(op: Op, result: Value, source: Value) -> Value:
    """The result of a cast from floats to int64."""
    failed = Map(fn.ivec4(X >= Y) + fn.ivec4(X < -Y), source, 2.0**31)
    return Assert(result, failed, _overflow(op))


def as_floats(value: Value) -> Value:
    result = Map(fn.vec4(X), value)
    result.keeps_float32 = True
    return result


def _overflow(op: Op) -> str:
    advice = "run the model with no delegate" if op.index >= 0 else "compute it in float32"
    return (
        f"{_name_of(op)}: expected int64 results from {INT32.low} to {INT32.high}, as the GPU holds them in 32 bits, "
        f"but got another: {advice}"
    )


def _name_of(op: Op) -> str:
    if op.index >= 0:
        return str(op)
    return "a pipeline's indexing" if op.kind == "FromStart" else f"a pipeline's {op}"


def _within(value: Value, allowed: Sequence[Interval], message: str) -> Value:
    """The assertions go beneath reshapes and concatenations, so that patterns can still match those."""
    if all(each.holds(interval_of(value)) for each in allowed):
        return value
    if isinstance(value, Reshape) and len(allowed) == 1:
        return reshape(_within(value.source, allowed, message), value.shape)
    if isinstance(value, Concat) and len(allowed) > 1 and value.axis == len(value.shape) - 1:
        ends = np.cumsum([part.channels for part in value.inputs]).tolist()
        parts = zip(value.inputs, ends, strict=True)
        return Concat([_within(part, allowed[end - part.channels : end], message) for part, end in parts], value.axis)
    lows, highs = (constant(np.array(ends, np.int32)) for ends in zip(*allowed, strict=True))
    highs.is_size = has_symbols(each.high for each in allowed)
    return Assert(value, Map(fn.clamp(X, Y, Z) ^ X, value, lows, highs), message)
