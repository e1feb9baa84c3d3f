"""Guesses how long a tiling takes, from counts of what each of its threads does.

A multiprocessor is held up by the busiest of its units, or, with too few threads to switch between, by one thread's
waits. `benchmarks/fit_costs.py` fits the rates to measurements. They only have to put tilings in a fair order.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...core.limits import DeviceLimits
from ...core.quantization import Array

#: For each kind of count, the nanoseconds that one takes: of a warp's turn at each of three units, and of waiting.
Rates = Mapping[str, tuple[float, ...]]

#: How many of the tilings are kept for a tuner to try.
KEPT = 32


class Work(NamedTuple):
    """Each number may be an array, with one for each of many tilings."""

    groups: Any
    threads: Any
    registers: Any
    shared_vectors: Any
    counts: Mapping[str, Any]


def nanoseconds(work: Work, rates: Rates, limits: DeviceLimits) -> Array:
    counts = np.array(np.broadcast_arrays(*(work.counts[name] for name in rates)), float)
    return np.asarray(np.linalg.norm(factors(work, limits) * (np.array(list(rates.values())).T @ counts), axis=0))


def factors(work: Work, limits: DeviceLimits) -> Array:
    """How many times over a multiprocessor pays each of a thread's four costs."""
    warps = np.ceil(work.threads / 32)
    groups = np.ceil(work.groups / limits.compute_units)
    side_by_side = np.minimum(2048 / (warps * np.maximum(work.registers, 32)), 8192 / (work.shared_vectors + 256))
    rounds = np.maximum(groups / np.maximum(np.floor(side_by_side), 1), 1)
    return np.array([groups * warps, groups * warps, work.groups * warps / limits.compute_units, rounds])


def best_first(table: Array, times: Array) -> list[tuple[int, ...]]:
    """`table` has a column for each tiling."""
    best = table[:, np.argsort(times, kind="stable")[: 2 * KEPT]]
    return list(dict.fromkeys(map(tuple, best.T.tolist())))[:KEPT]


def every_combination(*choices: Any) -> list[Array]:
    """One array for each number in the choices, which are lists of numbers or of tuples."""
    tables = [np.array(choice, np.int32).reshape(len(choice), -1) for choice in choices]
    picks = np.indices([len(table) for table in tables]).reshape(len(tables), -1)
    return [column[pick] for table, pick in zip(tables, picks, strict=True) for column in table.T]
