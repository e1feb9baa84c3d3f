"""Loops whose function is traced once. The plan repeats its dispatches."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..interpreter.graph import Shape, Tensor
from ..interpreter.graph.repeats import Carry, Tiles, rolled
from . import xp
from .array import TracedArray, traced
from .control import without_side_effects
from .structures import flatten, in_order_of, named, same_structure, unflatten
from .trace import active_trace


def scan(step: Callable[[Any, Any], tuple[Any, Any]], first: Any, xs: Any = None, *, length: int | None = None) -> Any:
    """Calls `step(carry, x)`, which gives `(carry, y)`, for each `x` along the first axis of `xs`.

    Gives the last carry, and the `y`s stacked. The carry starts as `first`, and keeps its shapes and types. Each of
    these may be an array, None, or tuples, lists and dicts of those. With no `xs`, give the `length`.
    """
    if not callable(step):
        raise ArgumentError(f"expected the step of scan to be a function, but got {step!r}")
    if not active_trace():
        return _scan_on_host(step, first, xs, _length_of([*builtins.map(np.asarray, flatten(xs))], length))
    sequences = [*builtins.map(traced, flatten(xs))]
    count, results = _length_of(sequences, length), list[Any]()

    def iteration(counter: TracedArray, carry: Any) -> tuple[Any, list[tuple[TracedArray, Shape]]]:
        items = unflatten(xs, (xp.take(sequence, counter, axis=0) for sequence in sequences))
        carry, y = _pair(_call(step, carry, items))
        results.append(unflatten(y, builtins.map(traced, flatten(y))))
        rows = [xp.reshape(row, (1, *(row.shape or (1,)))) for row in flatten(results[0])]
        return carry, [(row, (count, *row.shape[1:])) for row in rows]

    last, stacks = repeat(count, iteration, first)
    shapes = ((count, *y.shape) for y in flatten(results[0]))
    return last, unflatten(results[0], (xp.reshape(*pair, copy=True) for pair in zip(stacks, shapes, strict=True)))


def map(function: Callable[[Any], Any], xs: Any) -> Any:
    """Stacks `function(x)` for each `x` along the first axis of `xs`. Only one item's working memory is needed."""
    if not callable(function):
        raise ArgumentError(f"expected a function to map, but got {function!r}")
    return scan(lambda _, x: (None, _call(function, x)), None, xs)[1]


def repeat(
    count: int,
    iteration: Callable[[TracedArray, Any], tuple[Any, Sequence[tuple[TracedArray, Shape]]]],
    first: Any = None,
) -> tuple[Any, list[TracedArray]]:
    """`iteration(counter, carry)` gives the next carry, and tiles, each with the shape that it is a tile of."""
    trace = active_trace()
    assert trace
    firsts, start = [*builtins.map(traced, flatten(first))], len(trace.ops)
    counter = trace.new_input("counter", (), np.dtype(np.int32))
    befores = [trace.new_input("carry", array.shape, array.dtype) for array in firsts]
    outer_states, outer_branch = trace.states, trace.branch
    trace.states, trace.branch = dict(outer_states), object()
    try:
        carry, pieces = iteration(TracedArray(counter), unflatten(first, builtins.map(TracedArray, befores)))
        afters = _checked_carry(first, firsts, in_order_of(first, carry))
        tiles = [Tiles(tile.tensor, Tensor(0, "", shape, tile.dtype)) for tile, shape in pieces]
        if trace.states != outer_states:
            raise ArgumentError(
                "the function of a loop cannot assign a State, or call a model that has state: carry the value"
            )
    finally:
        trace.states, trace.branch = outer_states, outer_branch
    carries = [
        Carry(array.tensor, before, after.tensor, before.copy())
        for array, before, after in zip(firsts, befores, afters, strict=True)
    ]
    if not (carries or tiles):
        return first, []
    *invariant, loop = rolled(trace.ops[start:], counter, count, carries, tiles)
    trace.forget([counter, *befores, *(tensor for op in {*trace.ops[start:]} - {*invariant} for tensor in op.outputs)])
    trace.ops[start:] = invariant
    trace.add(loop)
    return unflatten(first, (TracedArray(each.last) for each in carries)), [TracedArray(each.whole) for each in tiles]


def _checked_carry(first: Any, firsts: Sequence[Any], carry: Any) -> list[TracedArray]:
    """A Python number may stand for a carry of any type that holds it."""
    if not same_structure(first, carry):
        raise ArgumentError(f"expected step to give a carry like {first}, but got {carry}")
    arrays = []
    for (name, value), like in zip(named(carry), firsts, strict=True):
        array = traced(value, like.dtype if isinstance(value, int | float) else None)
        if array.shape != like.shape or array.dtype != like.dtype:
            raise ArgumentError(
                f"expected step to give the carry{name and ' ' + name} as {like.dtype} {like.shape}, as at first, "
                f"but got {array.dtype} {array.shape}"
            )
        arrays.append(array)
    return arrays


def _call(function: Callable[..., Any], *operands: Any) -> Any:
    return without_side_effects(function, operands, "the function of a loop") if active_trace() else function(*operands)


def _pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ArgumentError(f"expected step to give a pair (carry, y), but got {result}")
    return result[0], result[1]


def _length_of(sequences: Sequence[Any], length: int | None) -> int:
    if not isinstance(length, int | np.integer | None):
        raise ArgumentError(
            f"expected a length that is known when the function is traced, such as a default argument, but got {length}"
        )
    lengths = [sequence.shape[0] if sequence.ndim else None for sequence in sequences] + [length] * (length is not None)
    if len(set(lengths)) != 1 or not isinstance(count := lengths[0], int | np.integer) or count < 1:
        shapes = ", ".join(str(sequence.shape) for sequence in sequences) or "no array"
        raise ArgumentError(
            f"expected arrays with one length above 0 along their first axis, but got {shapes} and the length {length}"
        )
    return count if isinstance(count, int) else int(count)


def _scan_on_host(step: Callable[[Any, Any], Any], carry: Any, xs: Any, count: int) -> Any:
    sequences, ys = [*builtins.map(np.asarray, flatten(xs))], []
    for i in range(count):
        carry, y = _pair(step(*_copied((carry, unflatten(xs, (sequence[i] for sequence in sequences))))))
        ys.append(y)
    return carry, unflatten(ys[0], builtins.map(np.stack, zip(*builtins.map(flatten, ys), strict=True)))


def _copied(arrays: Any) -> Any:
    """A traced step may change its arguments in place, and that reaches neither the caller's nor an earlier `y`."""
    return unflatten(arrays, (each.copy() if hasattr(each, "copy") else each for each in flatten(arrays)))
