"""Decides how the threads of the convolution kernel share out its work.

A convolution is a matrix product of pixels × depth × output slices, where the depth counts input slices under taps.
This module lists the tilings that a device's limits allow, and ranks them with the cost model of devices/costs.py.

Take a 1×1 convolution of 14×14 pixels from 384 channels to 64: 196 pixels, a depth of 96, and 16 output slices. With
`Tiling(thread_pixels=2, thread_k=4, pixel_threads=4, slices=4, k_threads=8, ...)`:

- a work group has 4 × 4 × 8 = 128 threads, and computes a tile of 4 × 2 = 8 pixels by 4 slices;
- that makes ceil(196 / 8) × (16 / 4) = 100 work groups;
- each walks the depth in chunks of 8 × 4 = 32, of which a thread takes 4;
- at the end, the 8 threads that shared a result add up their partial sums (split-K).

Small layers need split-K to fill a large GPU. Large layers do better with many pixels for each thread, which reuses
each weight more often. Thousands of tilings are costed at once, so a `Tiling` here holds an array in each field.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.limits import DeviceLimits
from ..devices.costs import REGISTERS_A_UNIT, WARP, Ranking, Work, best_first, every_combination, nanoseconds, work_of
from ..devices.families import family_of
from ..options import Unsupported
from .conv_layout import EpilogueWindow, Layout, Problem, Tiling, patch_size
from .kernel import even_part


class _Chunking(NamedTuple):
    """A way to walk the depth. It is tried if a thread's share of the depth is longer than `longer_than`."""

    longer_than: int
    most_thread_k: int
    share_input: bool
    share_weights: bool


_CHUNKINGS = [
    _Chunking(0, 2, False, False),
    _Chunking(2, 4, False, False),
    _Chunking(0, 4, True, False),
    _Chunking(0, 4, True, True),
    _Chunking(4, 8, True, True),
]

# The search space.
_THREAD_PIXELS = (1, 2, 4, 6, 8, 12)
_TILE_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256)
_WINDOW_TILE_SIDES = (1, 2, 4, 7, 8, 14, 16)
_STRIPS = (1, 2, 4, 7)
_MOST_TILE_PIXELS, _MOST_TILE_SLICES, _MOST_K_THREADS, _MOST_THREADS = 256, 32, 128, 512

# Tilings outside these bounds are costed only if no other is allowed.
_FEWEST_THREADS = 56
#: With more threads than this for each compute unit, the device is full and split-K gains nothing.
_THREADS_A_UNIT = 2048

# These bound the unrolled code, and with it the driver's compile time.
_MOST_LOADS_A_CHUNK, _MOST_PRODUCTS_A_CHUNK = 8, 64
#: An epilogue's loads are all in flight together, and more than this would spill registers.
MOST_EPILOGUE_LOADS = 36

# An estimate of a thread's registers, from NVIDIA's compiler statistics.
_BASE_REGISTERS, _REGISTERS_A_PIXEL, _REGISTERS_A_LOAD = 28, 10, 4
_MOST_WINDOW_LOADS_IN_FLIGHT = 12
#: The estimate is high for other compilers, so no device is held to fewer registers than this.
_LEAST_REGISTER_BUDGET = 160
#: Each pixel of a thread keeps a sum and an input: two vec4s.
_FLOATS_A_PIXEL = 8

#: A cache line holds this many vec4s.
_LINE = 8
#: The loads of a 3×3 depthwise convolution. A larger fused window no longer has all its loads in flight at once.
_SMALL_WINDOW_LOADS = 18


@functools.lru_cache(maxsize=1024)
def ranked_tilings(problem: Problem, limits: DeviceLimits, may_split: bool = True) -> Ranking:
    table = candidates(problem, limits, may_split)
    return best_first(table, nanoseconds(work(problem, table), family_of(limits).rates["conv"], limits))


def candidates(problem: Problem, limits: DeviceLimits, may_split: bool = True) -> Array:
    """A column for each allowed tiling, with the fields of Tiling as rows. Raises `Unsupported` if there is none."""
    must_split = problem.depth > limits.max_loop_iterations // 8
    tile_pixels, tile_height, tile_width, slices, thread_pixels, k_threads = every_combination(
        _pixel_tiles(problem),
        _even_parts(problem.slices, _MOST_TILE_SLICES),
        [count for count in _THREAD_PIXELS if count <= max(limits.registers // _FLOATS_A_PIXEL, 4)],
        _even_parts(problem.depth, _MOST_K_THREADS) if may_split or must_split else [1],
    )
    pixel_threads = -(-tile_pixels // thread_pixels)
    threads = pixel_threads * slices * k_threads
    groups = float(problem.sets) * np.ceil(problem.pixels / tile_pixels) * np.ceil(problem.slices / slices)
    fits = (thread_pixels <= tile_pixels) & (threads <= min(limits.max_invocations, _MOST_THREADS))

    splits_for_a_reason = (k_threads == 1) | (groups * threads <= _THREADS_A_UNIT * limits.compute_units)
    has_enough_groups = groups >= min(limits.compute_units // 4, groups[fits].max(initial=0) // 2)
    fills_its_warps = -threads % limits.subgroup_size <= threads // 8
    promising = fits & (threads >= _FEWEST_THREADS) & splits_for_a_reason & has_enough_groups & fills_its_warps

    shapes = np.stack([thread_pixels, pixel_threads, slices, k_threads, tile_height, tile_width])
    for chosen in (promising, fits):
        if (table := _allowed(problem, _with_chunkings(problem, shapes[:, chosen]), limits)).size:
            return table
    raise Unsupported(f"expected a sum that this device can tile, but got one of {4 * problem.depth:,} products")


def work(problem: Problem, table: Array) -> Work:
    """Counts what one thread does under each tiling. devices/rates.py has the cost of each count."""
    t = Tiling(*table)
    layout = Layout(problem, t)
    chunks, threads = layout.chunks, layout.threads
    depth, splits = chunks * t.thread_k, t.k_threads > 1
    inputs = np.where(t.share_input, chunks * layout.input_passes, depth * t.thread_pixels)
    weights = np.where(t.share_weights, chunks * layout.weight_passes, 4 * depth)
    finished = np.ceil(t.thread_pixels / t.k_threads)
    epilogue_results = np.ceil(t.tile_height * t.tile_width * t.slices / t.strip / threads) * t.strip
    window = problem.window
    unshared_taps = (window.row_span + (t.strip - 1) * window.row_stride) / t.strip / window.row_span if window else 0
    pixels_a_warp = np.where(t.share_input, WARP / layout.chunk, WARP / (t.slices * t.k_threads))
    weights_a_warp = np.where(t.share_weights, WARP, np.minimum(t.slices * t.k_threads, WARP))
    large_window_loads = inputs * (problem.input_loads > _SMALL_WINDOW_LOADS) * problem.input_loads
    counts = {
        "start": 1,
        "products": depth * t.thread_pixels,
        # Loads from global memory, and the cache lines that a warp touches for them.
        "weights": weights,
        "weight_lines": weights * np.ceil(weights_a_warp / _LINE),
        "inputs": inputs,
        "tap_inputs": inputs * (problem.taps > 1),
        "window_loads": inputs * (problem.input_loads - 1),
        # In a kernel that needs few registers otherwise, the driver saves them by taking a window's loads in turn.
        "narrow_window_loads": large_window_loads / t.thread_pixels,
        "crowded_window_loads": large_window_loads * (1 - t.share_weights) * t.thread_k,
        "input_lines": inputs * problem.input_loads * np.maximum(pixels_a_warp, 1),
        "direct_lines": (1 - t.share_input) * inputs * np.maximum(pixels_a_warp, 1),
        # Loads from shared memory. Their indices cost more if the tile's slices are no power of two.
        "shared_inputs": t.share_input * depth * t.thread_pixels,
        "shared_weights": t.share_weights * 4 * depth,
        "ragged_reads": depth * (t.slices & (t.slices - 1) > 0),
        "fetched": problem.depth * (4 * t.slices + layout.block_pixels) / threads,
        # Waits: for barriers, and for loads that are not prefetched.
        "widened_sums": problem.in_pairs * chunks * t.thread_pixels,
        "paired_inputs": problem.in_pairs * inputs,
        "barriers": t.share_input * chunks,
        "exposed_chunks": (1 - t.share_weights * layout.prefetches) * chunks,
        "exposed_inputs": ~layout.prefetches * t.share_input * inputs,
        # Adding up a split sum, and the epilogue.
        "partial_sums": splits * t.thread_pixels,
        "gathered": splits * finished * t.k_threads,
        "finished": finished,
        "finish_loads": finished * problem.finish_loads,
        "result_lines": (epilogue_results if window else finished) * np.maximum(WARP / t.slices, WARP / _LINE),
        "epilogue_results": epilogue_results,
        "epilogue_loads": epilogue_results * (window.loads if window else 0) * np.minimum(unshared_taps, 1),
        "epilogue_code": t.strip * (window.loads if window else 0),
        "code": t.thread_k * t.thread_pixels,
    }
    return work_of(layout.groups, threads, _registers(problem, layout), layout.scratch, counts)


def _registers(problem: Problem, layout: Layout) -> Any:
    """Drivers issue all of a chunk's loads at once, so each of them holds registers."""
    t = layout.tiling
    prefetched = layout.prefetches * layout.input_passes + layout.weight_passes
    direct = t.thread_k * (2 * (1 - t.share_weights) + (1 - t.share_input) * t.thread_pixels / 2)
    loads = prefetched + direct + min(problem.input_loads, _MOST_WINDOW_LOADS_IN_FLIGHT)
    return _BASE_REGISTERS + (_REGISTERS_A_PIXEL + 4 * problem.in_pairs) * t.thread_pixels + _REGISTERS_A_LOAD * loads


def _with_chunkings(problem: Problem, shapes: Array) -> Array:
    """Completes each shape of a work group into a tiling for each way to walk the depth."""
    thread_pixels, *threads, tile_height, tile_width = shapes
    share = -(-problem.depth // threads[-1])
    tables = []
    for longer_than, most_thread_k, *sharing in _CHUNKINGS:
        thread_k, flags = even_part(share, most_thread_k), [np.full_like(share, flag) for flag in sharing]
        table = np.stack([thread_pixels, thread_k, *threads, *flags, tile_height, tile_width])
        tables.append(table[:, share > longer_than])
    table = np.concatenate(tables, axis=1)
    lengths = _STRIPS if problem.window else [1]
    return np.hstack([_with_strip(problem, table, length) for length in lengths])


def _with_strip(problem: Problem, table: Array, length: int) -> Array:
    """Those of the tilings whose window's tile makes such strips, and enough of them for half of the threads."""
    if length > 1:
        t = Tiling(*table)
        has_enough = 2 * t.tile_height * t.tile_width >= length * t.pixel_threads * t.k_threads
        table = table[:, (t.tile_height % length == 0) & has_enough]
    return np.vstack([table, np.full(table.shape[1], length)])


def _allowed(problem: Problem, table: Array, limits: DeviceLimits) -> Array:
    t = Tiling(*table)
    layout = Layout(problem, t)
    most_registers = min(max(limits.registers, _LEAST_REGISTER_BUDGET), family_of(limits).most_registers)
    register_budget = np.minimum(most_registers, REGISTERS_A_UNIT // layout.threads)
    allowed = layout.fits(limits)
    allowed &= t.share_input * layout.chunk <= layout.threads  # a thread loads one column of a shared chunk
    allowed &= np.maximum(layout.input_passes, layout.weight_passes) <= _MOST_LOADS_A_CHUNK
    allowed &= t.thread_k * t.thread_pixels <= _MOST_PRODUCTS_A_CHUNK
    allowed &= (t.thread_pixels * problem.finish_loads <= MOST_EPILOGUE_LOADS) | (t.thread_pixels == 1)
    allowed &= (t.strip * problem.finish_loads <= MOST_EPILOGUE_LOADS) | (t.strip == 1)
    if problem.input_loads > 1:  # the code of a fused window is long, so it may be inlined only once
        allowed &= (t.share_input > 0) | (t.thread_pixels * t.thread_k == 1)
    return np.asarray(table[:, allowed & (_registers(problem, layout) <= register_budget)])


def _even_parts(total: int, most: int) -> list[int]:
    """Tile sizes for an axis of this length: those that leave little over, and powers of two."""
    sizes = [size for size in _TILE_SIZES if size <= most]
    powers_of_two = {size for size in sizes if size & (size - 1) == 0 and size < 2 * total}
    return sorted({even_part(total, size) for size in sizes} | powers_of_two)


def _pixel_tiles(problem: Problem) -> list[tuple[int, int, int]]:
    """The pixels that a work group convolves, with the height and width of its window's tile if there is one."""
    window: EpilogueWindow | None = problem.window
    if not window:
        return [(count, 0, 0) for count in _even_parts(problem.pixels, _MOST_TILE_PIXELS)]
    heights, widths = ({even_part(size, side) for side in _WINDOW_TILE_SIDES} for size in (window.height, window.width))
    # A tile that is about square has the least halo, and a wide one reads longer runs of memory.
    tiles = [(h, w) for h in heights for w in widths if h <= w < 4 * (h + 1) or w == max(widths)]
    return sorted((int(np.multiply(*patch_size(problem, window, *tile))), *tile) for tile in tiles)
