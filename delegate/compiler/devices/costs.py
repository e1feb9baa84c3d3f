"""Guesses how long a tiling takes, from counts of what each of its threads does.

A multiprocessor takes time to do the work of all its warps and, when it holds too few at once to switch between, to
sit out their waits. `benchmarks/fit_costs.py` fits the rates to timings. They only have to put tilings in a fair order.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.limits import DeviceLimits

#: Maps each thing that a thread is counted to do, such as "barriers", to four costs in nanoseconds. The first is paid
#: for each warp on the busiest multiprocessor, the second for each warp on the average one, the third for each round
#: of work groups, and the fourth once for the dispatch.
Rates = Mapping[str, tuple[float, ...]]

#: The four costs overlap in part, so they add up to something between their sum and the largest.
NORM = 1.25
#: How many of the tilings are kept for a tuner to try.
KEPT = 32

# A compute unit, after NVIDIA's.
WARP = 32
REGISTERS_A_UNIT = 65536
_SCHEDULERS = 4
#: Shared memory in vec4s, and what the driver reserves of it for each work group.
_SHARED_A_UNIT, _SHARED_RESERVED = 4000, 256


class Work(NamedTuple):
    """Each number may be an array, with one for each of many tilings."""

    groups: Any
    threads: Any
    registers: Any
    shared_vectors: Any
    counts: Mapping[str, Any]


def work_of(groups: Any, threads: Any, registers: Any, shared_vectors: Any, counts: Mapping[str, Any]) -> Work:
    """Adds the counts for what a group's own size costs. Its warps are dealt out to four schedulers."""
    warps, products = np.ceil(threads / WARP), counts["products"]
    of_size = {
        "warps": warps,
        "warp_barriers": counts["barriers"] * warps,
        "idle_schedulers": products * (-warps % _SCHEDULERS) / warps,
        "held_registers": products * registers / 100,
        "held_memory": products * shared_vectors / 1000,
    }
    return Work(groups, threads, registers, shared_vectors, {**counts, **of_size})


def nanoseconds(work: Work, rates: Rates, limits: DeviceLimits) -> Array:
    counts = np.array(np.broadcast_arrays(*(work.counts[name] for name in rates)), np.float32)
    parts = factors(work, limits) * (np.array(list(rates.values()), np.float32).T @ counts)
    return np.asarray((parts * np.sqrt(np.sqrt(parts))).sum(axis=0) ** (1 / NORM))  # NumPy's general power is slow


def factors(work: Work, limits: DeviceLimits) -> Array:
    """The multipliers of the four costs in `Rates`.

    They are the warps on the busiest multiprocessor, the warps on the average one, the rounds of work groups, and 1.
    """
    warps, share = np.ceil(work.threads / WARP), work.groups / limits.compute_units
    # The share of a unit that one work group takes, and from it how many rounds of work groups a unit runs.
    registers, memory = (
        warps * WARP * work.registers / REGISTERS_A_UNIT,
        (work.shared_vectors + _SHARED_RESERVED) / _SHARED_A_UNIT,
    )
    crowding = _roughly_largest(registers, memory)
    rounds = _roughly_largest(np.ceil(share) / np.maximum(1 / crowding - 0.5, 1), 1)
    return np.array([np.ceil(share) * warps, share * warps, rounds, np.ones_like(share)])


def _roughly_largest(a: Any, b: Any) -> Any:
    """The fourth root of the sum of their fourth powers. NumPy's general power is much slower."""
    return np.sqrt(np.sqrt(np.square(a * a) + np.square(b * b)))


#: The most promising tiling comes first.
Ranking = list[tuple[int, ...]]


def best_first(table: Array, times: Array) -> Ranking:
    """`table` has a column for each tiling."""
    near = np.flatnonzero(times <= np.partition(times, last := min(2 * KEPT, len(times)) - 1)[last])
    best = table[:, near[np.argsort(times[near], kind="stable")][: 2 * KEPT]]
    return list(dict.fromkeys(map(tuple, best.T.tolist())))[:KEPT]


def every_combination(*choices: Any) -> list[Array]:
    """One array for each number in the choices, which are lists of numbers or of tuples."""
    tables = [np.array(choice, np.int64).reshape(len(choice), -1) for choice in choices]
    picks = np.indices([len(table) for table in tables]).reshape(len(tables), -1)
    return [column[pick] for table, pick in zip(tables, picks, strict=True) for column in table.T]
