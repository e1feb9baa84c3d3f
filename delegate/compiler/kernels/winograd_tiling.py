"""The sizes of the Winograd kernel, and the ways to choose them."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.limits import DeviceLimits
from ..devices.costs import REGISTERS_A_UNIT, Ranking, Work, best_first, every_combination, nanoseconds, work_of
from ..devices.families import family_of
from ..options import Unsupported

_ROWS = (2, 4, 8, 10, 12, 14, 16)
#: With float16 a row takes twice the registers, and more rows than this leave too few warps on a compute unit.
_MOST_PAIRED_ROWS = 8


class Problem(NamedTuple):
    batch: int
    height: int
    width: int
    slices: int
    input_slices: int
    row_taps: int
    column_taps: int
    #: Whether it multiplies pairs of float16s. An input slice is then eight channels.
    in_pairs: bool = False
    #: The rows and the columns that a max pool in its epilogue takes together.
    pooled: int = 1


class Tiling(NamedTuple):
    """How the output is divided into strips, and the strips among work groups and threads.

    Along a row, Winograd's method turns `products` multiplications into `products - column_taps + 1` results. A strip
    is that many columns wide and `rows` rows high. A thread accumulates one of those products, for each row of one
    strip and for one output slice.

    Each field is a number, or an array with one for each of many tilings.
    """

    products: Any
    rows: Any
    #: In a group. There is a thread for each product, strip and output slice.
    slices: Any
    strips: Any
    #: Input slices that are transformed at a time.
    chunk: Any
    #: Whether the next weights are prefetched while these are used.
    looks_ahead: Any


class Layout:
    """What follows from a tiling."""

    def __init__(self, problem: Problem, t: Tiling) -> None:
        self.width = t.products - problem.column_taps + 1
        self.input_rows = t.rows + problem.row_taps - 1
        self.threads = t.products * t.strips * t.slices
        #: Runs of inputs in a chunk. A thread transforms one at most.
        self.runs = self.input_rows * t.strips * t.chunk
        #: Strips along the batch, the height and the width.
        self.grid = problem.batch, -(-problem.height // t.rows), -(-problem.width // self.width)
        self.all_strips = problem.batch * self.grid[1] * self.grid[2]
        self.blocks = -(-problem.slices // t.slices)
        self.groups = -(-self.all_strips // t.strips) * self.blocks
        self.chunks = -(-problem.input_slices // t.chunk)
        #: The output transform takes a strip's rows in `rounds` rounds of `rows_a_round`. A round has no more rows
        #: than a strip has products, so each thread transforms at most one row in it.
        self.rounds = -(-t.rows // t.products)
        self.rows_a_round = -(-t.rows // self.rounds // problem.pooled) * problem.pooled
        self.strip_stride = t.chunk | 1  # odd, so that neighbouring strips read different banks
        inputs, sums = self.input_rows * self.strip_stride, self.rows_a_round * t.slices
        self.scratch = t.products * t.strips * np.maximum(inputs, sums)
        self.registers = 40 + (8 + 4 * problem.in_pairs) * t.rows + 16 * t.looks_ahead


@functools.lru_cache(maxsize=1024)
def ranked_tilings(problem: Problem, limits: DeviceLimits) -> Ranking:
    table = candidates(problem, limits)
    return best_first(table, nanoseconds(work(problem, table), family_of(limits).rates["winograd"], limits))


def candidates(problem: Problem, limits: DeviceLimits) -> Array:
    """A column for each tiling, with the fields of Tiling as rows."""
    table = np.stack(every_combination([8, 6], _ROWS, [1, 2, 4, 8, 12, 16, 32], [1, 2, 4, 8, 16], [1, 2, 4, 8], [0, 1]))
    t = Tiling(*table)
    layout = Layout(problem, t)
    allowed = (
        (layout.threads >= 64) & (layout.threads <= min(limits.max_invocations, 512)) & (layout.runs <= layout.threads)
    )
    allowed &= (16 * layout.scratch <= limits.max_shared_bytes) & (8 * t.rows <= max(limits.registers, 32))
    allowed &= (t.slices < 2 * problem.slices) & (layout.registers * layout.threads <= REGISTERS_A_UNIT)
    if problem.in_pairs:  # the sums are widened after each chunk, which takes up to half of the time of a short one
        allowed &= t.chunk >= min(4, t.chunk[allowed].max(initial=0), problem.input_slices)
        allowed &= t.rows <= _MOST_PAIRED_ROWS
    if not allowed.any():
        raise Unsupported("expected a device that can hold a tile of Winograd's method, but got a smaller one")
    return np.asarray(table[:, allowed])


def work(problem: Problem, table: Array) -> Work:
    t = Tiling(*table)
    layout = Layout(problem, t)
    depth = problem.input_slices * problem.row_taps
    loads = (
        (1 + problem.in_pairs) * layout.chunks * t.products * np.ceil(layout.runs / 32) / np.ceil(layout.threads / 32)
    )
    finished = layout.width * t.rows / t.products
    counts = {
        "start": 1,
        "products": depth * t.rows,
        "weights": depth,
        "weight_lines": depth * np.maximum(32 / t.strips / np.minimum(t.slices, 8), 1),
        "fetched": depth / t.strips,
        "inputs": loads,
        "input_lines": loads * 32 / t.chunk,
        "shared_inputs": problem.input_slices * layout.input_rows,
        "barriers": layout.chunks,
        "widened_sums": problem.in_pairs * layout.chunks * t.rows,
        "exposed_weights": depth * (1 - t.looks_ahead),
        "prefetched_weights": depth * t.looks_ahead,
        "finished": finished,
        "result_lines": finished * np.maximum(32 / t.slices, 4),
        "rounds": layout.rounds,
    }
    return work_of(layout.groups, layout.threads, layout.registers, layout.scratch, counts)
