"""The sizes of the Winograd kernel, and the ways to choose them."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ...core.limits import DeviceLimits
from ...core.quantization import Array
from .costs import Work, best_first, every_combination, nanoseconds
from .rates import RATES

#: Rows and slices for one thread.
_THREAD_TILES = [(2, 1), (4, 1), (8, 1), (12, 1), (16, 1), (4, 2), (6, 2), (8, 2)]


class Problem(NamedTuple):
    batch: int
    height: int
    width: int
    slices: int
    input_slices: int
    row_taps: int
    column_taps: int
    half: bool


class Tiling(NamedTuple):
    """A strip is `rows` rows of as many results as `products` products give. A thread sums one product of one strip.

    Each field is a number, or an array with one for each of many tilings.
    """

    products: Any
    rows: Any
    thread_slices: Any
    slice_threads: Any
    #: In a group.
    strips: Any
    #: Input slices that are transformed at a time.
    chunk: Any
    #: Whether the next step's weights are fetched while this step's are used.
    looks_ahead: Any


class Layout:
    """What follows from a tiling."""

    def __init__(self, problem: Problem, t: Tiling) -> None:
        self.width = t.products - problem.column_taps + 1
        self.input_rows = t.rows + problem.row_taps - 1
        self.block_slices = t.slice_threads * t.thread_slices
        self.threads = t.products * t.strips * t.slice_threads
        #: Strips along the batch, the height and the width.
        self.grid = problem.batch, -(-problem.height // t.rows), -(-problem.width // self.width)
        self.all_strips = problem.batch * self.grid[1] * self.grid[2]
        self.blocks = -(-problem.slices // self.block_slices)
        self.groups = -(-self.all_strips // t.strips) * self.blocks
        self.chunks = -(-problem.input_slices // t.chunk)
        #: The products of this many rows are gathered at a time, which gives most threads one run to finish.
        self.rounds = -(-t.rows * t.thread_slices // 8)
        self.rows_a_round = t.rows // self.rounds
        self.strip_stride = t.chunk | 1  # odd, so that neighbouring strips meet different banks
        inputs, sums = self.input_rows * self.strip_stride, self.rows_a_round * self.block_slices
        self.scratch = t.products * t.strips * np.maximum(inputs, sums)
        self.registers = 56 + 4 * t.rows * t.thread_slices + 16 * t.thread_slices * (1 + t.looks_ahead)


@functools.lru_cache(maxsize=1024)
def ranked_tilings(problem: Problem, limits: DeviceLimits) -> list[tuple[int, ...]]:
    table = candidates(problem, limits)
    return best_first(table, nanoseconds(work(problem, table), RATES["winograd"], limits))


def candidates(problem: Problem, limits: DeviceLimits) -> Array:
    """A column for each tiling, with the fields of Tiling as rows."""
    products, rows, thread_slices, slice_threads, strips, chunk, looks_ahead = every_combination(
        [8, 6], _THREAD_TILES, [1, 2, 4, 8, 16, 32], [1, 2, 4, 8, 16], [1, 2, 4, 8], [0, 1]
    )
    table = np.stack([products, rows, thread_slices, slice_threads, strips, chunk, looks_ahead]).astype(np.int64)
    layout = Layout(problem, Tiling(*table))
    allowed = (layout.threads >= 64) & (layout.threads <= min(limits.max_invocations, 512))
    allowed &= (16 * layout.scratch <= limits.max_shared_bytes) & (
        8 * rows * thread_slices <= max(limits.registers, 32)
    )
    allowed &= (layout.block_slices < 2 * problem.slices) & (layout.registers * layout.threads <= 65536)
    return np.asarray(table[:, allowed])


def work(problem: Problem, table: Array) -> Work:
    t = Tiling(*table)
    layout = Layout(problem, t)
    steps, sums = problem.input_slices * problem.row_taps, t.rows * t.thread_slices
    weights = 4 * steps * t.thread_slices
    items = layout.input_rows * t.strips * t.chunk
    loads = layout.chunks * t.products * np.ceil(items / 32) / np.ceil(layout.threads / 32)
    finished = layout.width * sums / t.products
    counts = {
        "start": 1,
        "products": steps * sums,
        "wide_products": steps * sums * (sums > 8),
        "weights": weights,
        "weight_lines": weights * np.maximum(32 / t.strips / np.minimum(t.slice_threads, 8), 1),
        "fetched": weights / t.strips,
        "inputs": loads,
        "input_lines": loads * 32 / t.chunk,
        "shared_inputs": steps * t.rows,
        "meetings": layout.chunks,
        "exposed_inputs": layout.chunks * np.ceil(items / layout.threads),
        "exposed_steps": steps * (1 - t.looks_ahead),
        "early_steps": steps * t.looks_ahead,
        "finished": finished,
        "result_lines": finished * np.maximum(32 / layout.block_slices, 4),
        "rounds": layout.rounds,
    }
    return Work(layout.groups, layout.threads, layout.registers, layout.scratch, counts)
