"""Decides how the threads of the dense kernel share out its work, in the way that conv_tiling.py describes.

A product of one row is bound by memory. It takes many threads along the sum, each of which loads its own weights. One
of thousands of rows is bound by arithmetic, and takes a tile of up to 8×8 results for each thread.
"""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.limits import DeviceLimits
from ..devices.costs import REGISTERS_A_UNIT, WARP, Ranking, Work, best_first, every_combination, nanoseconds, work_of
from ..devices.families import family_of, within_registers
from ..options import Unsupported
from .conv_tiling import MOST_EPILOGUE_LOADS
from .row_norm import MOST_SPLIT


class Problem(NamedTuple):
    """All that the choice of a tiling depends on, besides the device."""

    rows: int
    #: Of the result, for each matrix.
    slices: tuple[int, ...]
    #: The length of the sum in slices.
    depth: int
    #: How many slices of weights a uvec4 holds.
    word_slices: int
    is_blockwise: bool
    #: The slices of each norm that the kernel computes.
    norms: tuple[int, ...]
    #: The loads of the windows in the epilogue, for one slice.
    finish_loads: int = 0
    #: Whether it multiplies pairs of float16s. A slice of the sum is then eight channels.
    in_pairs: bool = False


class Tiling(NamedTuple):
    """Each field is a number, or an array with one for each of many tilings."""

    #: One thread's rows, its output slices, and its slices of each chunk of the sum.
    thread_rows: Any
    thread_slices: Any
    thread_k: Any
    #: How many threads lie along the rows, the output slices and the sum (split-K).
    row_threads: Any
    slice_threads: Any
    k_threads: Any
    #: Whether a chunk's weights pass through shared memory.
    share_weights: Any
    #: With two buffers for chunks, each chunk takes one barrier and not two.
    buffers: Any
    #: How many of a thread's slices of a chunk are written out. Long code is slow the first time that it runs.
    unroll: Any


class Layout:
    """What follows from a tiling. Strides count the vec4s of `scratch`, the group's shared memory."""

    def __init__(self, problem: Problem, tiling: Tiling) -> None:
        t = self.tiling = tiling
        self.threads = t.row_threads * t.slice_threads * t.k_threads
        self.rows, self.slices = t.row_threads * t.thread_rows, t.slice_threads * t.thread_slices
        self.chunk = t.k_threads * t.thread_k
        self.chunks = -(-problem.depth // self.chunk)
        self.words, self.chunk_words = -(-problem.depth // problem.word_slices), self.chunk // problem.word_slices
        #: The blocks of output slices up to the end of each matrix.
        self.block_ends = list(itertools.accumulate(-(-slices // self.slices) for slices in problem.slices))
        self.blocks = self.block_ends[-1]
        self.groups = -(-problem.rows // self.rows) * self.blocks

        #: A thread's loads for each chunk.
        self.input_loads = -(-self.rows * self.chunk // self.threads)
        own_words = 4 * t.thread_slices * (t.thread_k // problem.word_slices)
        shared_words = -(-4 * self.slices * self.chunk_words // self.threads)
        self.weight_loads = t.share_weights * shared_words + (1 - t.share_weights) * own_words

        # An odd stride puts neighbouring rows into different banks.
        self.stride, self.part_stride = self.chunk | 1, self.rows * self.slices | 1
        #: The threads that share a row of a norm.
        self.norm_split = np.minimum(np.maximum(self.threads // self.rows, 4), min([MOST_SPLIT, *problem.norms]))
        self.buffer = (self.rows + t.share_weights * 4 * self.slices) * self.stride
        staged = t.buffers * self.buffer
        partial_sums = (t.k_threads > 1) * t.k_threads * self.part_stride
        self.scratch = np.maximum(np.maximum(staged, partial_sums), bool(problem.norms) * self.rows * self.norm_split)
        self.shared_vectors = self.scratch + len(problem.norms) * (self.rows + 1) // 2
        self._iterations = self.chunks * (2 + t.thread_k // t.unroll) + 8 * sum(problem.norms)

    def fits(self, limits: DeviceLimits) -> Any:
        return (16 * self.shared_vectors <= limits.max_shared_bytes) & (
            self._iterations <= limits.max_loop_iterations // 2
        )


# The search space.
_THREAD_ROWS = (1, 2, 3, 4, 6, 8, 12)
_ROW_THREADS = (1, 2, 3, 4, 6, 8, 12, 16, 32)
_SLICE_THREADS = (1, 2, 3, 4, 6, 8, 12, 16, 32)
_K_THREADS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 36, 48)
#: The fields thread_k, unroll and share_weights. Weights in a thread's own registers cannot be indexed in a loop.
_CHUNKINGS = [
    (thread_k, unroll, shares)
    for thread_k in (1, 2, 3, 4, 6, 8, 12, 16)
    for unroll in (1, 2, 3, 4, 6, 8, 12, 16)
    for shares in (0, 1)
    if (thread_k % unroll == 0 and unroll in (1, 2, 4) if shares else unroll == thread_k)
]
_FEWEST_THREADS, _MOST_THREADS = 64, 512
#: With more threads than this for each compute unit, the device is full and split-K gains nothing.
_THREADS_A_UNIT = 1024
# These bound the unrolled code, and with it the driver's compile time.
_MOST_LOADS_A_CHUNK, _MOST_PRODUCTS_A_CHUNK = 12, 128
#: The estimate of registers is high for other compilers, so no device is held to fewer than this.
_LEAST_REGISTER_BUDGET = 96
#: A cache line holds this many vec4s.
_LINE = 8


@functools.lru_cache(maxsize=1024)
def ranked_tilings(problem: Problem, limits: DeviceLimits, may_split: bool = True) -> Ranking:
    table = candidates(problem, limits, may_split)
    return best_first(table, nanoseconds(work(problem, table), family_of(limits).rates["dense"], limits))


def candidates(problem: Problem, limits: DeviceLimits, may_split: bool = True) -> Array:
    """A column for each allowed tiling, with the fields of Tiling as rows. Raises `Unsupported` if there is none."""
    shapes = np.stack(every_combination(_THREAD_ROWS, (1, 2), _ROW_THREADS, _SLICE_THREADS, _K_THREADS))
    thread_rows, thread_slices, row_threads, slice_threads, k_threads = shapes
    rows, slices, threads = thread_rows * row_threads, thread_slices * slice_threads, shapes[2:].prod(axis=0)
    fits = (threads <= min(limits.max_invocations, _MOST_THREADS)) & (rows <= threads) & (k_threads <= problem.depth)
    fits &= may_split | (k_threads == 1) | (problem.depth > limits.max_loop_iterations)
    waste = (-problem.rows % rows / problem.rows + 1) * (-problem.slices[0] % slices / problem.slices[0] + 1)
    groups = np.ceil(problem.rows / rows) * np.ceil(sum(problem.slices) / slices)
    fills_its_warps = (threads >= _FEWEST_THREADS) & (-threads % WARP <= threads // 8)
    splits_for_a_reason = (k_threads == 1) | (groups * threads <= _THREADS_A_UNIT * limits.compute_units)
    promising = fits & fills_its_warps & (splits_for_a_reason | (rows >= problem.rows)) & (waste < 1.2)
    promising &= groups >= min(limits.compute_units // 3, groups[promising].max(initial=0) // 2)
    for chosen in (promising, fits & (waste <= 2 * waste[fits].min()), fits):
        if (
            chosen.any()
            and (table := _allowed(problem, _with_chunkings(problem, shapes[:, chosen], limits), limits)).size
        ):
            return table
    raise Unsupported(f"expected a sum that this device can tile, but got one of {4 * problem.depth:,} products")


def _with_chunkings(problem: Problem, shapes: Array, limits: DeviceLimits) -> Array:
    """Completes each shape of a work group into a tiling for each way to walk the sum."""
    number, thread_k, unroll, share_weights = every_combination(range(shapes.shape[1]), _CHUNKINGS)
    row_threads, k_threads = shapes[2, number], shapes[4, number]
    chunk, depth = thread_k * k_threads, -(-problem.depth // problem.word_slices) * problem.word_slices
    has_whole_words = np.where(share_weights, chunk, thread_k) % problem.word_slices == 0
    # Sharing pays if several threads need a weight, or a thread should not hold whole words of its own.
    may_share = (row_threads > 1) | (problem.word_slices > 2) | family_of(limits).is_mobile
    is_sensible = np.where(share_weights, may_share, row_threads <= 2) & (-depth % chunk <= depth / 5)
    kept = np.flatnonzero(has_whole_words & is_sensible)
    buffers = np.repeat([1, 2], [kept.size, (long := kept[depth > 2 * chunk[kept]]).size])
    kept = np.concatenate([kept, long])
    own = shapes[:, number[kept]]
    return np.stack([*own[:2], thread_k[kept], *own[2:], share_weights[kept], buffers, unroll[kept]])


def _allowed(problem: Problem, table: Array, limits: DeviceLimits) -> Array:
    t = Tiling(*table)
    layout = Layout(problem, t)
    register_budget = np.minimum(max(limits.registers, _LEAST_REGISTER_BUDGET), REGISTERS_A_UNIT // layout.threads)
    allowed = layout.fits(limits)
    allowed &= np.maximum(layout.input_loads, layout.weight_loads) <= _MOST_LOADS_A_CHUNK
    allowed &= t.thread_rows * t.thread_slices * t.unroll <= _MOST_PRODUCTS_A_CHUNK
    finished = -(-t.thread_rows * t.thread_slices // t.k_threads)
    allowed &= (finished * problem.finish_loads <= MOST_EPILOGUE_LOADS) | (finished == 1)
    if family_of(limits).is_mobile:
        # Mesa's compilers keep an address for each load too, and the weights of every step that is written out.
        loads, steps = layout.input_loads + layout.weight_loads, np.minimum(t.unroll, 2)
        estimates = _registers(problem, layout) - 16 + 4 * loads + 16 * (steps - 1)
        return np.asarray(table[:, within_registers(estimates, allowed, limits)])
    return np.asarray(table[:, allowed & (_registers(problem, layout) <= register_budget)])


def _registers(problem: Problem, layout: Layout) -> Any:
    t = layout.tiling
    words = layout.weight_loads * (1 + (1 - t.share_weights) * (layout.chunks > 1))
    return 24 + 4 * (t.thread_slices * ((1 + problem.in_pairs) * t.thread_rows + 4) + layout.input_loads + words)


def work(problem: Problem, table: Array) -> Work:
    """Counts what one thread does under each tiling. devices/rates.py has the cost of each count."""
    t = Tiling(*table)
    layout = Layout(problem, t)
    chunks, threads, shares = layout.chunks, layout.threads, t.share_weights
    depth, splits, results = chunks * t.thread_k, t.k_threads > 1, t.thread_rows * t.thread_slices
    inputs, weights = chunks * layout.input_loads, chunks * layout.weight_loads
    finished = np.ceil(results / t.k_threads)
    weight_run = np.where(shares, layout.chunk_words, t.k_threads)
    is_square = shares * (t.slice_threads % 2 == 0) * (t.row_threads % 2 == 0)
    shared_reads = depth * (t.thread_rows + shares * 4 * t.thread_slices)
    norm_passes = np.ceil(layout.rows * layout.norm_split / threads)
    counts = {
        "start": 1,
        "products": depth * results,
        # Loads from global memory, the cache lines that a warp touches for them, and the work group's bytes.
        "inputs": inputs,
        "weights": weights,
        "input_lines": inputs * WARP / np.minimum(layout.chunk, _LINE),
        "weight_lines": weights * WARP / np.minimum(weight_run, _LINE),
        "fetched": (problem.depth * layout.rows + layout.words * 4 * layout.slices) / threads,
        "widened": weights * problem.word_slices * (problem.word_slices > 1) * (1 + problem.is_blockwise / 2),
        # Shared memory. Reads cost more if neighbouring threads do not share them.
        "shared_writes": inputs + shares * weights * problem.word_slices,
        "shared_reads": shared_reads,
        "scattered_reads": shared_reads * shares * (1 - is_square),
        "split_reads": shared_reads * np.minimum(t.k_threads, _LINE) * (1 - shares),
        "mixed_warps": shared_reads * shares * splits * (t.row_threads * t.slice_threads % WARP > 0),
        "chunks": chunks,
        "widened_sums": problem.in_pairs * chunks * results,
        "paired_inputs": problem.in_pairs * inputs,
        "barriers": chunks / t.buffers,
        "own_chunks": chunks * (1 - shares),
        # The norms, adding up a split sum, and the epilogue.
        "norm_loads": norm_passes * sum(problem.norms) / layout.norm_split,
        "norm_passes": norm_passes * len(problem.norms),
        "norm_merges": layout.norm_split * len(problem.norms),
        "partial_sums": splits * results,
        "gathered": splits * finished * t.k_threads,
        "finished": finished,
        "result_lines": finished
        * np.where(
            splits | (shares == 0), WARP / np.minimum(layout.slices, _LINE), np.minimum(t.row_threads, WARP / 2)
        ),
        # Code takes time to fetch when it first runs.
        "product_code": t.unroll * results,
        "load_code": (layout.input_loads + layout.weight_loads) * np.minimum(chunks, 2),
        "widening_code": layout.weight_loads * problem.word_slices * (problem.word_slices > 1),
        "loop_steps": depth / t.unroll,
    }
    return work_of(layout.groups, threads, _registers(problem, layout), layout.shared_vectors, counts)
