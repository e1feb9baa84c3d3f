"""Branches on values that live on the GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from . import xp
from .array import TracedArray, apply, traced
from .captures import Snapshot
from .structures import flatten, in_order_of, same_structure, unflatten
from .trace import active_trace
from .xp.types import promoted


def cond(condition: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any) -> Any:
    """`if_true(*operands) if condition else if_false(*operands)`, for a condition that lives on the GPU.

    Both sides are traced, and must give arrays of the same shapes. The GPU skips the side that is not taken.
    """
    for side in (if_true, if_false):
        if not callable(side):
            raise ArgumentError(f"expected the sides of cond to be functions, but got {side!r}: write lambda: …")
    trace = active_trace()
    flag = traced(condition if trace else np.asarray(condition), bool)
    if flag.size != 1:
        raise ArgumentError(f"expected one bool as the condition, but got {flag}: reduce it with xp.any or xp.all")
    if not trace or flag.tensor.data is not None:
        return (if_true if flag else if_false)(*operands)

    flag, outer_states, outer_branch = xp.reshape(flag, ()), trace.states, trace.branch
    results, states = [], []
    try:
        for side in (if_true, if_false):
            trace.states, trace.branch = dict(outer_states), object()
            results.append(without_side_effects(side, operands, "a side of glinfer.cond"))
            states.append(trace.states)
    finally:
        trace.states, trace.branch = outer_states, outer_branch
    for state in states[0] | states[1]:
        before = outer_states.get(state) or trace.states_before[state]
        if any(side.get(state, before) is not before for side in states):
            trace.maybe_replaced.add(before)
            trace.states[state] = _chosen(flag, *(TracedArray(side.get(state, before)) for side in states)).tensor
    results[1] = in_order_of(*results)
    if not same_structure(*results):
        raise ArgumentError(f"expected both sides of cond to give the same, but got {results[0]} and {results[1]}")
    return unflatten(results[0], (_chosen(flag, *pair) for pair in zip(*map(flatten, results), strict=True)))


def without_side_effects(side: Callable[..., Any], operands: tuple[Any, ...], name: str) -> Any:
    before = Snapshot(side, operands)
    result = side(*operands)
    if changed := before.changed():
        raise ArgumentError(
            f"{name} changes {changed[0].name}, which would happen once, however often the GPU runs it: "
            "return the value, or keep it in a glinfer.State"
        )
    return result


def _chosen(flag: TracedArray, if_true: Any, if_false: Any) -> TracedArray:
    first, second = promoted(if_true, if_false)
    if first.tensor is second.tensor:
        return first.copy()
    if first.shape != second.shape:
        raise ArgumentError(f"expected both sides of cond to give one shape, but got {first.shape} and {second.shape}")
    return apply("Branch", flag, first, second, dtype=first.dtype)
