"""The sizes of the chain kernel, and the ways to choose them.

A smaller tile makes more work groups, but each of them reads all the weights, and computes its own halos.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.limits import DeviceLimits
from ..devices.costs import WARP, Ranking, Work, best_first, every_combination, nanoseconds, work_of
from ..devices.families import family_of
from .chain_stages import Chain, Reach, Stage

_TILES = [(h, w) for h in (1, 2, 3, 4, 6, 8, 12, 16) for w in (1, 2, 3, 4, 6, 8, 12, 16) if h <= w <= 2 * h + 1]
_THREAD_PIXELS = np.array([1, 2, 3, 4, 6, 8])[:, None]
_STRIPS = np.array([1, 2, 3, 4, 6])[:, None]
#: The cycles that an instruction takes to fetch, and a load from the second-level cache.
_FETCH, _LATENCY = 6, 400
#: The vec4s of shared memory that a split sum may take.
_MOST_PARTIAL_SUMS = 1536
_MOST_K_THREADS = 32
#: Steps of a sum that are written out, and those times a thread's pixels. Longer code takes too long to fetch.
_MOST_UNROLLED, _MOST_UNROLLED_PRODUCTS = 4, 8
#: What a thread may need, with the sums of eight pixels.
REGISTERS = 128


class Problem(NamedTuple):
    #: Of the last layer's result.
    batch: int
    height: int
    width: int
    stages: tuple[Stage, ...]
    last_readers: tuple[int, ...]
    #: The slices of constants at the start of shared memory.
    staged: int
    #: The work groups of one tile. Each makes a block of the last convolution's slices.
    blocks: int


def problem_of(chain: Chain) -> Problem:
    batch, height, width, _ = chain.values[-1].shape
    staged = sum(constant.nominal_slices for constant in chain.staged)
    return Problem(batch, height, width, chain.stages, chain.last_readers, staged, chain.blocks)


class Tiling(NamedTuple):
    """Each field is a number, or an array with one for each of many tilings."""

    #: Of the last layer's result, for one work group.
    height: Any
    width: Any
    threads: Any


class StageLayout:
    """A stage's region under a tiling, and how the threads share out a convolution there."""

    def __init__(self, stage: Stage, tiling: Tiling) -> None:
        self.height, self.width = map(_extent, tiling[:2], stage.region)
        self.pixels = self.height * self.width
        self.elements = self.pixels * stage.slices
        #: The vec4s from one pixel to the next. An odd number keeps neighbouring pixels in different banks.
        self.stride = stage.slices | 1
        self.size = self.pixels * self.stride
        self.fits: Any = True
        self.k_threads: Any
        if stage.depth:
            self._share_out(stage, tiling.threads)
        elif stage.tap_columns:
            self._share_out_taps(stage, tiling.threads)
        elif stage.excite_layers:
            self.size = stage.slices + tiling.threads

    def _share_out_taps(self, stage: Stage, threads: Any) -> None:
        """A thread takes one column of taps, for one slice of a strip of pixels."""
        strips = -(-self.height // _STRIPS)
        length = -(-self.height // strips)
        items = strips * self.width * stage.slices * stage.tap_columns
        code = 12 * ((length - 1) * stage.row_stride + stage.tap_rows) + (6 + 4 * length) * stage.tap_rows
        best = (code * (_FETCH + 1.5 * items / WARP / 4) + _LATENCY * -(-items // threads)).argmin(axis=0)[None]
        self.thread_pixels, self.strips, self.items = (
            np.take_along_axis(each, best, 0).reshape(np.shape(threads)) for each in (length, strips, items)
        )
        self.k_threads, self.stride, self.size = stage.tap_columns, stage.slices, self.elements * stage.tap_columns

    def _share_out(self, stage: Stage, threads: Any) -> None:
        """A thread takes one output slice of a few pixels, and every `k_threads`-th input slice of their sums."""
        pixel_threads = -(-self.pixels // _THREAD_PIXELS)
        thread_pixels = -(-self.pixels // pixel_threads)
        spare = threads // (pixel_threads * stage.slices)
        most = np.minimum(np.minimum(spare, _MOST_PARTIAL_SUMS // self.elements), _MOST_K_THREADS).clip(1)
        steps = -(-stage.depth // most)
        k_threads = -(-stage.depth // steps)
        warps = -(-pixel_threads * stage.slices * k_threads // WARP)
        # A rough count of cycles: a step's instructions, its weights through the cache, and adding up the parts.
        a_step = np.maximum((18 * thread_pixels + 20) * np.maximum(warps / 4, 2), 16 * warps) + 60
        cycles = np.where(spare > 0, steps * a_step + 10 * k_threads * -(-self.elements // threads), np.inf)
        # Its instructions also have to be fetched.
        code = np.minimum(steps, 2) * (17 * thread_pixels + 25) + 8 * thread_pixels + 5 * np.minimum(k_threads, 8)
        best = (cycles + _FETCH * code).argmin(axis=0)[None]
        self.thread_pixels, self.pixel_threads, self.k_threads, self.steps, self.warps, spare = (
            np.take_along_axis(each, best, 0).reshape(np.shape(threads))
            for each in (thread_pixels, pixel_threads, k_threads, steps, warps, spare)
        )
        #: The weights of `chunk` steps are loaded together.
        self.chunks = -(-self.steps // (_MOST_UNROLLED_PRODUCTS // self.thread_pixels).clip(2, _MOST_UNROLLED))
        self.chunk = -(-self.steps // self.chunks)
        self.stride, self.size, self.fits = stage.slices, self.elements * self.k_threads, spare > 0


class Layout:
    """What follows from a tiling. Offsets count the vec4s of the work group's shared memory."""

    def __init__(self, problem: Problem, tiling: Tiling, stages: list[StageLayout] | None = None) -> None:
        self.stages = stages or [StageLayout(stage, tiling) for stage in problem.stages]
        self.tiles_down, self.tiles_across = -(-problem.height // tiling.height), -(-problem.width // tiling.width)
        self.groups = problem.batch * self.tiles_down * self.tiles_across * problem.blocks
        self.offsets: dict[int, Any] = {}
        self.scratch: Any = problem.staged
        for members in _sharing_memory(problem):
            self.offsets |= dict.fromkeys(members, self.scratch)
            self.scratch = self.scratch + functools.reduce(np.maximum, (self.stages[n].size for n in members))

    def fits(self, limits: DeviceLimits) -> Any:
        return functools.reduce(
            np.logical_and, (s.fits for s in self.stages), 16 * self.scratch <= limits.max_shared_bytes
        )


def _extent(tile: Any, reach: Reach) -> Any:
    return tile * reach.scale + int(reach.before + reach.after)


def _sharing_memory(problem: Problem) -> list[list[int]]:
    """Sets of stages that are never alive together. The largest are placed first, so that they meet in one set."""

    def typical_size(number: int) -> int:
        stage = problem.stages[number]
        rows, columns = stage.region
        return int(_extent(2, rows) * _extent(2, columns) * stage.slices * (4 if stage.is_sum else 1))

    ends, sets = problem.last_readers, list[list[int]]()
    for number in sorted((n for n, end in enumerate(ends) if end > n), key=typical_size, reverse=True):
        free = (each for each in sets if all(ends[other] < number or ends[number] < other for other in each))
        if (members := next(free, None)) is None:
            sets.append(members := [])
        members.append(number)
    return sets


@functools.cache
def _all_tilings(most_threads: int) -> Array:
    return np.stack(every_combination(_TILES, [count for count in (256, 512) if count <= most_threads] or [128]))


@functools.lru_cache(maxsize=4096)
def _under_all_tilings(stage: Stage, most_threads: int) -> tuple[StageLayout, Array]:
    """The search for chains meets each stage many times."""
    tiling = Tiling(*_all_tilings(most_threads))
    return (layout := StageLayout(stage, tiling)), _counts(stage, layout, tiling.threads)


@functools.lru_cache(maxsize=4096)
def best_tilings(problem: Problem, limits: DeviceLimits) -> tuple[Ranking, float]:
    """Also the nanoseconds of the first. The ranking is empty if none fits."""
    table = _all_tilings(limits.max_invocations)
    stages, counts = zip(*(_under_all_tilings(stage, limits.max_invocations) for stage in problem.stages), strict=True)
    layout = Layout(problem, Tiling(*table), [*stages])
    if not (fits := layout.fits(limits)).any():
        return [], np.inf
    times = nanoseconds(_work(layout, table[2], sum(counts)), family_of(limits).rates["chain"], limits)[fits]
    return best_first(table[:, fits], times), float(times.min())


def candidates(problem: Problem, limits: DeviceLimits) -> Array:
    """A column for each tiling, with the fields of Tiling as rows."""
    table = _all_tilings(limits.max_invocations)
    return np.asarray(table[:, Layout(problem, Tiling(*table)).fits(limits)])


def work(problem: Problem, table: Array) -> Work:
    layout, threads = Layout(problem, Tiling(*table)), table[2]
    return _work(
        layout, threads, sum(_counts(*each, threads) for each in zip(problem.stages, layout.stages, strict=True))
    )


def _work(layout: Layout, threads: Array, counts: Any) -> Work:
    return work_of(
        layout.groups,
        threads,
        REGISTERS * 3 // 4,
        layout.scratch,
        dict(zip(_COUNTED, counts, strict=True)) | {"start": 1},
    )


_COUNTED = (
    *("barriers", "products", "weights", "widened", "fetched", "product_steps", "tap_steps", "later_chunks"),
    *("partial_sums", "gathered", "elements", "window_loads", "tensor_taps", "members", "stores", "passes"),
    *("pass_loads", "tensor_passes", "product_code", "weight_code", "pixel_code", "window_code", "tensor_code"),
    *("member_code", "constant_loads", "constant_code", "gather_code", "split_gathers"),
    *("column_loads", "column_passes", "column_code", "excite_layers", "excite_reads"),
)


def _counts(stage: Stage, layout: StageLayout, threads: Array) -> Array:
    """What the average thread does in a stage, and what the busiest one waits for."""
    counts: dict[str, Any]
    passes, elements = -(-layout.elements // threads), -(-layout.elements // WARP) * WARP / threads
    if stage.depth:
        steps = layout.chunks * layout.chunk
        share = steps * layout.warps * WARP / threads
        counts = {
            "products": share * layout.thread_pixels,
            "weights": share,
            "fetched": stage.weight_bits / 8 * stage.depth * stage.slices / threads,
            "widened": share * (stage.weight_bits < 32),
            "weight_code": layout.chunk * (1 + (stage.weight_bits < 32)),
            "pixel_code": layout.thread_pixels,
            "product_steps": steps * layout.thread_pixels,
            "tap_steps": share * (stage.taps > 1),
            "later_chunks": layout.chunks - 1,
            "product_code": layout.chunk * layout.thread_pixels,
            "partial_sums": elements * layout.k_threads,
            "gathered": passes * layout.k_threads,
            "gather_code": np.minimum(layout.k_threads, 8),
            "split_gathers": passes * (layout.k_threads > 8),
        }
    elif stage.tap_columns:
        rows = (layout.thread_pixels - 1) * stage.row_stride + stage.tap_rows
        loads = rows * max(stage.tensor_loads, 1) + stage.tap_rows * (stage.constant_loads > 0) / 2
        counts = {
            "column_loads": layout.items / threads * loads,
            "column_passes": -(-layout.items // threads),
            "column_code": loads + layout.thread_pixels * stage.tap_rows / 3,
            "partial_sums": elements * stage.tap_columns,
            "gathered": passes * stage.tap_columns,
        }
    elif stage.excite_layers:
        counts = {"excite_layers": stage.excite_layers, "excite_reads": stage.excite_reads / threads}
    else:
        counts = {
            "elements": elements,
            "window_loads": elements * stage.window_loads,
            "tensor_taps": elements * stage.tensor_loads * max(stage.window_loads, 1),
            "members": elements * stage.members,
            "passes": passes,
            "pass_loads": passes * stage.window_loads,
            "tensor_passes": passes * (stage.tensor_loads > 0),
            "window_code": stage.window_loads,
            "tensor_code": stage.tensor_loads * max(stage.window_loads, 1),
            "member_code": stage.members,
            "constant_loads": elements * stage.constant_loads,
            "constant_code": stage.constant_loads,
            "stores": elements * stage.is_stored,
        }
    counts["barriers"] = np.ones_like(threads)
    return np.array(np.broadcast_arrays(*(counts.get(name, 0) for name in _COUNTED)), np.float32)
