"""Decides how the threads of the attention kernel share out its work, in the way that conv_tiling.py describes."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.limits import DeviceLimits
from ..devices.costs import REGISTERS_A_UNIT, WARP, Ranking, Work, best_first, every_combination, nanoseconds, work_of
from ..devices.families import family_of, within_registers
from ..options import Unsupported


class Problem(NamedTuple):
    """All that the choice of a tiling depends on, besides the device."""

    sets: int
    queries: int
    keys: int
    #: The slices of a key, and those of a value.
    depth: int
    slices: int
    #: Masks and biases, each of which is a load for each score.
    operands: int
    #: Whether it multiplies pairs of float16s. A slice of a key is then eight channels.
    in_pairs: bool = False


class Tiling(NamedTuple):
    """Each field is a number, or an array with one for each of many tilings. A quad is four queries."""

    thread_quads: Any
    #: The keys of each chunk whose scores one thread computes.
    thread_keys: Any
    quad_threads: Any
    #: The threads of one part. They lie along its keys for the scores, and along the output slices for the sums.
    slice_threads: Any
    parts: Any
    #: Whether a chunk's values pass through shared memory, as its keys do.
    share_values: Any
    #: The most 4×4 multiplications that are written out in the body of an inner loop.
    unroll: Any


def _divisor(total: Any, most: Any) -> Any:
    """The largest up to `most`."""
    return np.max([np.where((total % each == 0) & (each <= most), each, 1) for each in range(1, 17)], axis=0)


class Layout:
    """What follows from a tiling. Offsets and strides count the vec4s of `scratch`, the group's shared memory."""

    def __init__(self, problem: Problem, tiling: Tiling) -> None:
        t = self.tiling = tiling
        self.columns = t.slice_threads * t.parts
        self.threads = t.quad_threads * self.columns
        self.quads = t.quad_threads * t.thread_quads
        self.queries = 4 * self.quads
        self.thread_slices = -(-problem.slices // t.slice_threads)
        self.part_keys = t.slice_threads * t.thread_keys
        self.chunk = self.part_keys * t.parts
        #: The rows of weights and of values, for a part and for a chunk. With pairs of float16s, a row holds two keys.
        self.part_rows = self.part_keys // (1 + problem.in_pairs)
        self.rows = self.part_rows * t.parts
        self.chunks = -(-problem.keys // self.chunk)
        self.tiles = -(-problem.queries // self.queries)
        self.groups = problem.sets * self.tiles

        #: A thread's loads for each chunk.
        self.key_loads = -(-self.chunk * problem.depth // self.threads)
        self.value_loads = t.share_values * -(-self.rows * problem.slices // self.threads)
        # An odd stride puts neighbouring keys into different banks.
        self.key_stride, self.weight_stride = problem.depth | 1, self.quads | 1
        self.keys_at = self.queries * problem.depth
        keys, weights = self.chunk * self.key_stride, self.rows * self.weight_stride
        values = t.share_values * self.rows * problem.slices
        # Once the scores are known, the larger of the values and the weights takes the place of the keys.
        after_keys = self.keys_at + np.maximum(keys, np.maximum(values, weights))
        self.values_at = np.where(values > weights, self.keys_at, after_keys)
        self.weights_at = np.where(values > weights, after_keys, self.keys_at)
        merging = self.threads * 4 * self.thread_slices + 4 * t.quad_threads * t.parts
        self.scratch = np.maximum(after_keys + np.minimum(values, weights), merging)
        self.shared_vectors = self.scratch + self.quads * (t.parts + 1)
        self._depth = problem.depth

    def fits(self, limits: DeviceLimits) -> Any:
        loops = self.chunks * (2 * self._depth + self.part_keys + 4) <= limits.max_loop_iterations * 3 // 4
        return (16 * self.shared_vectors <= limits.max_shared_bytes) & loops

    @functools.cached_property
    def depth_unroll(self) -> Any:
        """The iterations that are written out of the loop for the scores."""
        return _divisor(self._depth, self.tiling.unroll // (self.tiling.thread_quads * self.tiling.thread_keys))

    @functools.cached_property
    def key_unroll(self) -> Any:
        """The same for the loop that sums the values."""
        return _divisor(self.part_rows, self.tiling.unroll // (self.tiling.thread_quads * self.thread_slices))


# The search space.
_THREAD_QUADS, _THREAD_KEYS = (1, 2, 3), (1, 2, 3, 4, 5, 6, 7, 8)
_QUAD_THREADS = (1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 16, 24, 32)
_PARTS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 13, 16, 25)
_UNROLLS = (4, 12, 32)
_FEWEST_THREADS, _MOST_THREADS = 56, 512
_MOST_LOADS_A_CHUNK = 16
#: The estimate of registers is high for other compilers, so no device is held to fewer than this.
_LEAST_REGISTER_BUDGET = 112


@functools.lru_cache(maxsize=1024)
def ranked_tilings(problem: Problem, limits: DeviceLimits) -> Ranking:
    table = candidates(problem, limits)
    return best_first(table, nanoseconds(work(problem, table), family_of(limits).rates["attention"], limits))


def candidates(problem: Problem, limits: DeviceLimits) -> Array:
    """A column for each allowed tiling, with the fields of Tiling as rows. Raises `Unsupported` if there is none."""
    slice_threads = sorted({-(-problem.slices // share) for share in (1, 2, 3, 4)})
    table = np.stack(every_combination(_THREAD_QUADS, _THREAD_KEYS, _QUAD_THREADS, slice_threads, _PARTS, (0, 1), [1]))
    t = Tiling(*table)
    layout = Layout(problem, t)
    register_budget = np.minimum(max(limits.registers, _LEAST_REGISTER_BUDGET), REGISTERS_A_UNIT // layout.threads)
    fits = layout.threads <= min(limits.max_invocations, _MOST_THREADS)
    fits &= t.thread_keys % (1 + problem.in_pairs) == 0
    fits &= layout.fits(limits)
    if is_mobile := family_of(limits).is_mobile:  # the kernel then prefetches nothing
        estimates = _registers(problem, layout) - 4 * layout.key_loads
        fits = within_registers(estimates, fits & (t.share_values == 0), limits)
    else:
        fits &= (_registers(problem, layout) <= register_budget) & (layout.key_loads <= _MOST_LOADS_A_CHUNK)
    if not fits.any():
        got = f"{problem.keys:,} keys of {4 * problem.depth} channels"
        raise Unsupported(f"expected attention that this device can tile, but got {got}")
    waste = layout.tiles * layout.quads / -(-problem.queries // 4) * layout.chunks * layout.chunk / problem.keys
    promising = fits & (waste <= 1.25 * waste[fits].min())
    promising &= layout.threads >= min(_FEWEST_THREADS, layout.threads[promising].max())
    promising &= layout.groups >= min(limits.compute_units // 3, layout.groups[promising].max())
    number, unroll = every_combination(np.flatnonzero(promising), [1] if is_mobile else _UNROLLS)
    return np.vstack([table[:-1, number], unroll])


def _registers(problem: Problem, layout: Layout) -> Any:
    t = layout.tiling
    per_quad = 2 + t.thread_keys * (1 + problem.operands) + 4 * layout.thread_slices
    per_quad += problem.in_pairs * np.maximum(4 * layout.thread_slices - t.thread_keys, 0)
    return 24 + 4 * (t.thread_quads * per_quad + t.thread_keys + layout.key_loads + layout.value_loads)


def work(problem: Problem, table: Array) -> Work:
    """Counts what one thread does under each tiling. devices/rates.py has the cost of each count."""
    t = Tiling(*table)
    layout = Layout(problem, t)
    chunks, threads = layout.chunks, layout.threads
    scores, summed_keys = chunks * t.thread_quads * t.thread_keys, chunks * layout.part_rows
    score_reads = chunks * problem.depth * (t.thread_keys + 4 * t.thread_quads)
    sum_reads = summed_keys * (t.thread_quads + t.share_values * layout.thread_slices)
    is_square = (t.slice_threads % 2 == 0) * (t.quad_threads % 2 == 0)
    finished = t.thread_quads * np.ceil(4 * layout.thread_slices / t.parts)
    own_values = (1 - t.share_values) * chunks * layout.part_keys * layout.thread_slices
    unrolled = layout.depth_unroll * t.thread_keys + layout.key_unroll * layout.thread_slices
    counts = {
        "start": 1,
        "products": scores * problem.depth + summed_keys * t.thread_quads * layout.thread_slices,
        "scores": scores,
        "operand_loads": scores * problem.operands,
        "rescaled": chunks * t.thread_quads * layout.thread_slices,
        "maxima": chunks * t.thread_quads,
        # Loads from global memory.
        "queries": np.ceil(layout.quads * problem.depth / threads),
        "staged": chunks * (layout.key_loads + layout.value_loads),
        "own_values": own_values,
        "own_value_lines": own_values * np.maximum(WARP / t.quad_threads / t.slice_threads, 1),
        "fetched": problem.keys * (problem.depth + problem.slices) / threads,
        # Shared memory. Reads cost more if neighbouring threads do not share them.
        "score_reads": score_reads,
        "sum_reads": sum_reads,
        "scattered_reads": (score_reads + sum_reads) * (1 - is_square),
        "depth_steps": chunks * problem.depth / layout.depth_unroll,
        "key_steps": summed_keys / layout.key_unroll,
        "own_value_steps": (1 - t.share_values) * summed_keys / layout.key_unroll,
        "barriers": chunks,
        # Merging the parts, and the epilogue.
        "has_chunks": chunks > 1,
        "merges": t.thread_quads,
        "merged_totals": t.thread_quads * t.slice_threads,
        "finished": finished,
        # Code takes time to fetch when it first runs.
        "product_code": t.thread_quads * unrolled,
        "score_code": t.thread_quads * t.thread_keys * (1 + problem.operands),
        "sum_code": t.thread_quads * layout.thread_slices,
        "load_code": layout.key_loads * np.minimum(chunks, 2) + layout.value_loads,
        "gathered": finished * t.parts,
    }
    return work_of(layout.groups, threads, _registers(problem, layout), layout.shared_vectors, counts)
