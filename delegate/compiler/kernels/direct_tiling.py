"""Decides how the threads of the direct kernel share out its work.

A phone's GPU takes as long for a load as for dozens of multiply-adds. A thread with p pixels by n slices makes p + 4n
loads for 16pn of them, so the best tile is the largest that fits its registers and leaves enough threads to fill the
GPU. Thousands of tilings are costed at once, so a `Tiling` here holds an array in each field.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.limits import DeviceLimits
from ....core.sizes import nominal
from ..devices.costs import Ranking, best_first, every_combination
from ..devices.families import family_of, most_loads_beside, within_registers
from ..options import Unsupported


class Problem(NamedTuple):
    """All that the choice of a tiling depends on, besides the device."""

    sets: int
    #: One set's pixels lie in lines of this length, which are cut into strips.
    lines: int
    length: int
    slices: int
    #: The steps of the sum: along the taps' rows, their columns, and the input's channels.
    extent: tuple[int, int, int]
    #: The loads for one step of one pixel, and for one step of one slice.
    input_loads: int
    weight_loads: int
    #: The loads of the windows in the epilogue, for one slice.
    finish_loads: int = 0
    #: Whether a step takes a word (a uvec4) of eight float16 channels, and not a slice.
    in_words: bool = False
    #: Whether a step's products are added up in float16. The steps are added in float32, so that a long sum neither
    #: drifts nor overflows.
    in_float16: bool = False
    #: Whether the device is sure to keep two such operands in a register, so that a whole word's weights fit.
    has_narrow_registers: bool = False
    #: Whether the input and the weights are loaded as they are used, with nothing computed on the way.
    is_plain: bool = True
    has_narrow_weights: bool = False
    #: Whether a strip's place takes three coordinates.
    has_batch: bool = False
    #: Whether the length is a symbol, so that a line may be shorter than a strip.
    is_resizable: bool = False
    #: Whether a strip's place in the input takes other coordinates than its place in the result.
    is_strided: bool = False


class Tiling(NamedTuple):
    """Each field is a number, or an array with one for each of many tilings."""

    #: One thread's sums.
    thread_pixels: Any
    thread_slices: Any
    #: How many threads lie along the pixels, the output slices and the sum (split-K).
    pixel_threads: Any
    slice_threads: Any
    k_threads: Any


class Layout:
    """What follows from a tiling."""

    def __init__(self, problem: Problem, tiling: Tiling) -> None:
        t = self.tiling = tiling
        self.threads = t.pixel_threads * t.slice_threads * t.k_threads
        self.slices = t.slice_threads * t.thread_slices
        self.strips_a_line = -(-problem.length // t.thread_pixels)
        self.strips = problem.lines * self.strips_a_line
        self.tiles, self.blocks = -(-self.strips // t.pixel_threads), -(-problem.slices // self.slices)
        #: The weights lie as one block of this many slices, so that a thread needs one register to find its own.
        self.padded_slices = self.blocks * self.slices
        self.groups = problem.sets * self.tiles * self.blocks
        #: The longest axis of the sum is the one that is split.
        self.split_axis = int(np.argmax([nominal(count) for count in problem.extent]))
        rows, columns, steps = (
            -(-count // t.k_threads) if axis == self.split_axis else count for axis, count in enumerate(problem.extent)
        )
        self.taps, self.steps = rows * columns, rows * columns * steps
        self.sums = t.thread_pixels * t.thread_slices
        #: In vec4s.
        self.scratch = (t.k_threads > 1) * self.threads * self.sums
        #: A step keeps either its weights or its inputs in registers, whichever are fewer, and streams the others.
        self.holds_weights = (t.thread_slices == 1) & (problem.in_float16 | (t.thread_pixels >= 4))
        self._iterations = self.steps + 2 * self.taps + 2 * rows

    def fits(self, limits: DeviceLimits) -> Any:
        """Whether the kernel can run with the tiling at all, which may have been chosen for another size."""
        return (16 * self.scratch <= limits.max_shared_bytes) & (self._iterations <= limits.max_loop_iterations // 2)


# The search space.
_THREAD_PIXELS, _THREAD_SLICES = range(1, 9), range(1, 5)
_SLICE_THREADS = (1, 2, 3, 4, 5, 6, 7, 8, 16, 32)
_K_THREADS = (1, 2, 4, 8, 16, 32, 64, 128)
_GROUP_SIZES = (64, 128)

#: The multiply-adds that take as long as a load or a store, on Mali as on Adreno.
_LOAD = 32
#: A compute unit with fewer threads than this cannot hide their waits, and is no faster than with so many.
_THREADS_TO_FILL = 256
#: The instructions that find a strip's place, and those for each tap.
_START, _TAP = 100, 20


@functools.lru_cache(maxsize=1024)
def ranked_tilings(problem: Problem, limits: DeviceLimits, may_split: bool = True) -> Ranking:
    table = candidates(problem, limits, may_split)
    return best_first(table, _times(problem, Layout(problem, Tiling(*table)), limits))


def candidates(problem: Problem, limits: DeviceLimits, may_split: bool = True) -> Array:
    """A column for each allowed tiling, with the fields of Tiling as rows. Raises `Unsupported` if there is none."""
    thread_pixels, thread_slices, slice_threads, k_threads, threads = every_combination(
        _THREAD_PIXELS, _THREAD_SLICES, _SLICE_THREADS, _K_THREADS, np.minimum(_GROUP_SIZES, limits.max_invocations)
    )
    table = np.stack([thread_pixels, thread_slices, threads // (slice_threads * k_threads), slice_threads, k_threads])
    is_sensible = (thread_slices * slice_threads < 2 * problem.slices) & (k_threads <= max(problem.extent))
    table = table[:, is_sensible & (thread_pixels <= problem.length) & (table[2] > 0)]
    layout = Layout(problem, t := Tiling(*table))
    allowed = layout.fits(limits)
    if not allowed.any():
        products = 4 * (1 + problem.in_words) * np.prod(problem.extent)
        raise Unsupported(f"expected a sum that this device can tile, but got one of {products:,} products")
    if not may_split:
        allowed &= t.k_threads == t.k_threads[allowed].min()
    excess = np.maximum(_loads_in_flight(problem, layout) - most_loads_beside(layout.sums), 0)
    allowed &= excess == excess[allowed].min()
    return np.asarray(table[:, within_registers(_registers(problem, layout, limits), allowed, limits)])


def _loads_in_flight(problem: Problem, layout: Layout) -> Any:
    """In slices: those of a step or of the epilogue. An input with more than two loads is read a float at a time."""
    t = layout.tiling
    step = t.thread_pixels * min(problem.input_loads, 2) + t.thread_slices * problem.weight_loads
    # Threads that share their sums finish them one at a time, in a loop.
    return np.maximum(step, np.where(t.k_threads > 1, 1, layout.sums) * problem.finish_loads)


def _registers(problem: Problem, layout: Layout, limits: DeviceLimits) -> Any:
    """As Mesa's compilers need them: the sums, a step's operands, and the coordinates."""
    pixels, has_taps = layout.tiling.thread_pixels, problem.extent[0] * problem.extent[1] > 1
    if problem.has_narrow_registers:
        with_weights = 28 + 4 * has_taps if problem.in_words else 16
    else:
        with_weights = 16 + (4 * pixels if problem.in_words else 4)
    with_weights += 4 * (has_taps and problem.is_strided)
    with_inputs = 4 * pixels + 8 + 8 * (problem.in_words or problem.in_float16)
    others = 12 + 4 * has_taps + 8 * (not problem.is_plain)
    others += 4 * problem.has_batch + problem.is_resizable * 2 * pixels + 4 * (layout.tiling.k_threads > 1)
    operands = np.where(layout.holds_weights, with_weights, with_inputs)
    return 4 * layout.sums + operands + others + family_of(limits).reserved_registers


def _times(problem: Problem, layout: Layout, limits: DeviceLimits) -> Array:
    """In the time of one multiply-add."""
    t = layout.tiling
    step_loads = t.thread_pixels * problem.input_loads + t.thread_slices * problem.weight_loads
    finished = np.ceil(layout.sums / t.k_threads)
    partial_sums = (t.k_threads > 1) * (layout.sums + finished * (t.k_threads + 1))
    loads = layout.steps * step_loads + finished * (2 + problem.finish_loads) + partial_sums
    products = layout.steps * layout.sums * 16 * (1 + problem.in_words)
    # What a work group fetches into the cache is least if its tile is about square.
    fetched = layout.steps * step_loads * (1 / t.pixel_threads + 1 / t.slice_threads) / 8
    slices = 4 * t.thread_slices * problem.has_narrow_weights + t.thread_pixels * problem.in_float16
    widened = layout.steps * 4 * (1 + problem.in_words) * slices * family_of(limits).widening
    thread = _LOAD * (loads + fetched) + products + widened + _START + _TAP * layout.taps
    padded = -(-layout.threads // limits.subgroup_size) * limits.subgroup_size
    return np.asarray(thread * np.maximum(np.ceil(layout.groups / limits.compute_units) * padded, _THREADS_TO_FILL))
