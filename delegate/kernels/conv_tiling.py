"""Lists the ways to tile a convolution that a device allows, the most promising first."""

import functools
from typing import Any

import numpy as np

from ...core.limits import DeviceLimits
from ...core.quantization import Array
from ...core.switches import enabled
from .conv_layout import Layout, Problem, Tail, Tiling, patch_size
from .costs import Work, best_first, every_combination, nanoseconds
from .rates import RATES

#: Pixels and slices for one thread.
_THREAD_TILES = [(1, 1), (2, 1), (4, 1), (8, 1), (2, 2), (4, 2), (8, 2)]
#: A thread's steps in a chunk (more than, at most), and whether inputs and weights pass through shared memory.
_CHUNKINGS = [(0, 2, 0, 0), (2, 4, 0, 0), (4, 9, 0, 0), (0, 4, 1, 0), (4, 32, 1, 0), (0, 4, 1, 1), (4, 8, 1, 1)]


def ranked_tilings(problem: Problem, limits: DeviceLimits) -> list[tuple[int, ...]]:
    return _ranked(problem, limits, enabled("split_sums"))


@functools.lru_cache(maxsize=4096)
def _ranked(problem: Problem, limits: DeviceLimits, may_split: bool) -> list[tuple[int, ...]]:
    table = candidates(problem, limits, may_split)
    return best_first(table, nanoseconds(work(problem, table), RATES["conv"], limits))


def candidates(problem: Problem, limits: DeviceLimits, may_split: bool = True) -> Array:
    """A column for each tiling, with the fields of Tiling as rows."""
    tail = problem.tail
    block_pixels, tile_height, tile_width, block_slices, thread_pixels, thread_slices, step_threads = every_combination(
        _patches(problem, tail) if tail else [(count, 0, 0) for count in _even_parts(problem.pixels, 256)],
        _even_parts(problem.slices, 32),
        [tile for tile in _THREAD_TILES if 8 * tile[0] * tile[1] <= max(limits.registers, 32)],
        _even_parts(problem.steps, 128) if may_split or problem.steps > limits.max_loop_iterations // 8 else [1],
    )
    pixel_threads, slice_threads = -(-block_pixels // thread_pixels), block_slices // thread_slices
    threads = pixel_threads * slice_threads * step_threads
    fits = (block_slices % thread_slices == 0) & (thread_pixels <= block_pixels)
    fits &= (block_slices <= threads) & (threads <= min(limits.max_invocations, 512))
    # Groups that are small, too few, or split for no need are not worth costing.
    groups = float(problem.sets) * np.ceil(problem.pixels / block_pixels) * np.ceil(problem.slices / block_slices)
    sensible = fits & (threads >= 56) & ((groups * threads <= 2048 * limits.compute_units) | (step_threads == 1))
    sensible &= groups >= min(limits.compute_units // 4, groups[fits].max() // 2)
    shapes = np.stack(
        [thread_pixels, thread_slices, pixel_threads, slice_threads, step_threads, tile_height, tile_width]
    )
    table = _allowed(problem, _chunked(problem, shapes[:, sensible]), limits)
    return table if table.size else _allowed(problem, _chunked(problem, shapes[:, fits]), limits)


def work(problem: Problem, table: Array) -> Work:
    t = Tiling(*table.astype(np.int64))
    layout = Layout(problem, t)
    chunks, threads = layout.chunks, layout.threads
    steps, sums = chunks * t.thread_steps, t.thread_pixels * t.thread_slices
    inputs = np.where(t.share_input, chunks * layout.input_passes, steps * t.thread_pixels)
    weights = np.where(t.share_weights, chunks * layout.weight_passes, 4 * steps * t.thread_slices)
    splits = t.step_threads > 1
    finished = np.where(splits, np.ceil(layout.block_pixels * layout.block_slices / threads), sums)
    tail_results = np.ceil(t.tile_height * t.tile_width / (threads // layout.block_slices))
    pixels_a_warp = np.where(t.share_input, 32 / layout.chunk, 32 / (t.slice_threads * t.step_threads))
    weights_a_warp = np.where(t.share_weights, 32, np.minimum(t.slice_threads * t.step_threads, 32))
    is_waiting = ~layout.prefetches
    counts = {
        "start": 1,
        "products": steps * sums,
        "wide_products": steps * sums * (sums > 8),
        "weights": weights,
        "weight_lines": weights * np.ceil(weights_a_warp / 8),
        "inputs": inputs,
        "tap_inputs": inputs * (problem.taps > 1),
        "window_loads": inputs * (problem.input_loads - 1),
        "input_lines": inputs * problem.input_loads * np.maximum(pixels_a_warp, 1),
        "shared_inputs": t.share_input * steps * t.thread_pixels,
        "shared_weights": t.share_weights * 4 * steps * t.thread_slices,
        "fetched": problem.steps * (4 * layout.block_slices + layout.block_pixels) / threads,
        "meetings": t.share_input * chunks,
        "exposed_chunks": is_waiting * chunks,
        "exposed_inputs": is_waiting * t.share_input * inputs,
        "exposed_steps": (1 - t.share_weights) * ~layout.weights_first * steps,
        "looped_steps": layout.loops_over_steps * steps,
        "partial_sums": splits * sums,
        "gathered": splits * finished * t.step_threads,
        "finished": finished * (1 + problem.finish_loads / 4),
        "finished_in_turn": splits * finished,
        "result_lines": (tail_results if problem.tail else finished) * np.maximum(32 / layout.block_slices, 4),
        "tail_results": tail_results,
        "tail_loads": tail_results * (problem.tail.loads if problem.tail else 0),
        "code": np.where(layout.loops_over_steps, 1, t.thread_steps) * sums,
    }
    return Work(layout.groups, threads, _registers(layout), layout.scratch, counts)


def _registers(layout: Layout) -> Any:
    t = layout.tiling
    weights = 16 * t.thread_slices * np.where(layout.weights_first, t.thread_steps, 1)
    ahead = 4 * (layout.prefetches * layout.input_passes + layout.weight_passes)
    return 24 + 4 * t.thread_pixels * t.thread_slices + weights + ahead


def _chunked(problem: Problem, shapes: Array) -> Array:
    each = -(-problem.steps // shapes[4])
    tables = []
    for least, most, *sharing in _CHUNKINGS:
        thread_steps = -(-each // -(-each // most))
        table = np.stack(
            [*shapes[:2], thread_steps, *shapes[2:5], *(np.full_like(each, flag) for flag in sharing), *shapes[5:]]
        )
        tables.append(table[:, each > least])
    return np.concatenate(tables, axis=1)


def _allowed(problem: Problem, table: Array, limits: DeviceLimits) -> Array:
    t = Tiling(*table.astype(np.int64))
    layout = Layout(problem, t)
    allowed = 16 * layout.scratch <= limits.max_shared_bytes
    allowed &= (
        (t.share_input * layout.chunk <= layout.threads) & (layout.input_passes <= 8) & (layout.weight_passes <= 8)
    )
    allowed &= _registers(layout) <= np.minimum(max(limits.registers, 96), 65536 // layout.threads)
    allowed &= layout.chunks * (t.thread_steps + layout.input_passes + 1) <= limits.max_loop_iterations // 2
    if problem.input_loads > 1:  # an input that takes work is worked out in one place, to keep the code short
        allowed &= (t.share_input > 0) | (t.thread_pixels * t.thread_steps == 1)
    return np.asarray(table[:, allowed])


def _even_parts(total: int, most: int) -> list[int]:
    """Powers of two, and sizes near them or half way between into which `total` divides with little left over."""
    sizes = [size for size in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256) if size <= most]
    even = {-(-total // -(-total // size)) for size in sizes}
    return sorted(even | {size for size in sizes if size & (size - 1) == 0 and size < 2 * total})


def _patches(problem: Problem, tail: Tail) -> list[tuple[int, int, int]]:
    """Pixels in the patch, then the height and width of the tail's tile."""
    heights, widths = ({-(-size // -(-size // part)) for part in (1, 2, 4, 7, 8, 14, 16)} for size in tail[:2])
    tiles = [(h, w) for h in heights for w in widths if h <= w <= 4 * h + 3 or w == max(widths)]
    return sorted((int(np.multiply(*patch_size(problem, tail, *tile))), *tile) for tile in tiles)
