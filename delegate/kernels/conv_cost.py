"""Guesses how long each tiling of a convolution takes."""

from typing import Any

import numpy as np

from ...core.limits import DeviceLimits
from .conv_layout import Layout, Problem


def registers(problem: Problem, layout: Layout) -> Any:
    t = layout.tiling
    weights = 16 * t.thread_slices * np.where(layout.weights_first, t.thread_steps, 1)
    ahead = 4 * (layout.prefetches * layout.input_passes + layout.weight_passes)
    return 20 + 4 * t.thread_pixels * t.thread_slices + weights + ahead


def estimate(problem: Problem, layout: Layout, limits: DeviceLimits) -> Any:
    t, l = layout.tiling, layout
    warps = -(-l.threads // 32)
    steps = l.chunks * t.thread_steps
    inputs = np.where(t.share_input, l.chunks * l.input_passes, steps * t.thread_pixels) * problem.input_loads
    outs = -(-l.block_pixels * l.block_slices // l.threads)
    loads = inputs + steps * (4 * t.thread_slices + t.share_input * t.thread_pixels) + l.chunks * l.weight_passes
    loads = loads + outs * (2 + problem.finish_loads) + (t.step_threads > 1) * outs * t.step_threads
    if problem.tail:
        loads = loads + -(-t.tile_height * t.tile_width * l.block_slices // l.threads) * problem.tail.loads
    work = steps * t.thread_pixels * t.thread_slices * 16 + 2 * loads + 8 * inputs + 60
    each = -(-l.groups // limits.compute_units)
    resident = np.clip(
        np.minimum(65536 // (32 * warps * (registers(problem, l) + 16)), 6000 // (l.scratch + 64)), 1, 16
    )
    traffic = 16 * problem.steps * (4 * l.block_slices + l.block_pixels * (2 if problem.input_loads > 1 else 1))
    busy = each * np.maximum(np.maximum(warps * work / 4, warps * loads * 2.5), traffic / 40)
    alone = -(-each // resident) * (work * 2 + 400 * (l.chunks * np.where(l.prefetches, 0.5, 1) + 2))
    return np.hypot(busy, alone)
