"""Lists the ways to tile a convolution that a device allows, the most promising first."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.limits import DeviceLimits
from ...core.quantization import Array
from ...core.switches import enabled
from .conv_cost import estimate, registers
from .conv_layout import Layout, Problem, Tail, Tiling, patch_size

#: Pixels and slices for one thread.
_THREAD_TILES = ((1, 1), (2, 1), (4, 1), (8, 1), (2, 2), (4, 2), (8, 2))
_MOST_KEPT = 24


def ranked_tilings(problem: Problem, limits: DeviceLimits) -> list[tuple[int, ...]]:
    return _ranked(problem, limits, enabled("split_sums"))


@functools.lru_cache(maxsize=4096)
def _ranked(problem: Problem, limits: DeviceLimits, may_split: bool) -> list[tuple[int, ...]]:
    table = candidates(problem, limits, may_split)
    times = estimate(problem, Layout(problem, Tiling(*table)), limits)
    return [tuple(column) for column in table[:, np.argsort(times, kind="stable")[:_MOST_KEPT]].T.tolist()]


def candidates(problem: Problem, limits: DeviceLimits, may_split: bool = True) -> Array:
    """A column for each tiling, with the fields of Tiling as rows."""
    tail = problem.tail
    pixels = _patches(problem, tail) if tail else [(count, 0, 0) for count in _even_parts(problem.pixels, 256)]
    block_pixels, tile_height, tile_width, block_slices, thread_pixels, thread_slices, step_threads = _product(
        pixels,
        _even_parts(problem.slices, 32),
        _THREAD_TILES,
        _even_parts(problem.steps, 128) if may_split else [1],
    )
    pixel_threads, slice_threads = -(-block_pixels // thread_pixels), block_slices // thread_slices
    threads = pixel_threads * slice_threads * step_threads
    fits = (block_slices % thread_slices == 0) & (thread_pixels <= block_pixels) & (threads >= block_slices)
    fits &= threads <= min(limits.max_invocations, 512)
    fits &= 8 * thread_pixels * thread_slices <= limits.registers
    # A fair guess at the size of a group, which spares costing thousands of hopeless tilings.
    groups = problem.sets * -(-problem.pixels // block_pixels) * -(-problem.slices // block_slices)
    sensible = fits & (threads >= 56) & ((groups * threads <= 2048 * limits.compute_units) | (step_threads == 1))
    sensible &= groups >= min(limits.compute_units // 4, groups[fits].max() // 2)
    shapes = np.stack(
        [thread_pixels, thread_slices, pixel_threads, slice_threads, step_threads, tile_height, tile_width]
    )
    table = _with_chunks(problem, shapes[:, sensible], limits)
    return table if table.size else _with_chunks(problem, shapes[:, fits], limits)


def _with_chunks(problem: Problem, shapes: Array, limits: DeviceLimits) -> Array:
    """Adds each length of chunk and each use of shared memory, and keeps what the device allows."""
    each = -(-problem.steps // shapes[4])
    tables = []
    for most, share_input, share_weights in (
        (2, 0, 0),
        (4, 0, 0),
        (9, 0, 0),
        (4, 1, 0),
        (32, 1, 0),
        (4, 1, 1),
        (8, 1, 1),
    ):
        thread_steps = -(-each // -(-each // most))
        flags = np.full_like(each, share_input), np.full_like(each, share_weights)
        table = np.stack([*shapes[:2], thread_steps, *shapes[2:5], *flags, *shapes[5:]])
        is_new = each > {2: 0, 4: 2 * (1 - share_input), 9: 4, 32: 4, 8: 4}[most]
        tables.append(table[:, is_new])
    table = np.concatenate(tables, axis=1)
    tiling = Tiling(*table)
    layout = Layout(problem, tiling)
    allowed = (16 * layout.scratch <= limits.max_shared_bytes) & (
        layout.chunk <= layout.threads + 9 * (1 - tiling.share_input) * layout.threads
    )
    allowed &= (layout.input_passes <= 8) & (layout.weight_passes <= 8)
    allowed &= registers(problem, layout) <= np.minimum(max(limits.registers, 96), 65536 // layout.threads)
    allowed &= layout.chunks * (tiling.thread_steps + layout.input_passes + 1) <= limits.max_loop_iterations // 2
    if problem.input_loads > 1:  # an input that takes work is worked out once, in a loop
        allowed &= (tiling.share_input > 0) | (tiling.thread_pixels * tiling.thread_steps == 1)
    return np.asarray(table[:, allowed])


def _even_parts(total: int, most: int) -> list[int]:
    """Sizes near the powers of two, and half way between, into which `total` divides with little left over."""
    sizes = [size for size in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256) if size <= most]
    even = {-(-total // -(-total // size)) for size in sizes}
    return sorted(even | {size for size in sizes if size & (size - 1) == 0 and size < 2 * total})


def _patches(problem: Problem, tail: Tail) -> list[tuple[int, int, int]]:
    """Pixels in the patch, then the height and width of the tail's tile."""
    heights, widths = ({-(-size // -(-size // part)) for part in (1, 2, 4, 7, 8, 14, 16)} for size in tail[:2])
    tiles = [
        (height, width)
        for height in heights
        for width in widths
        if height <= width <= 4 * height + 3 or width == max(widths)
    ]
    return sorted((int(np.prod(patch_size(problem, tail, *tile))), *tile) for tile in tiles)


def _product(*choices: Iterable[Any]) -> list[Array]:
    """Every combination, as one array for each number in the choices."""
    tables = [np.array(choice, np.int64).reshape(len(list(choice)), -1) for choice in choices]
    picks = np.indices([len(table) for table in tables]).reshape(len(tables), -1)
    return [column[pick] for table, pick in zip(tables, picks, strict=True) for column in table.T]
