"""3×3 convolution with Winograd's method along each row: `width + 2` products give `width` results, not 3 × `width`.

Down the columns it stays a plain sum. That saves as much as the usual 2×2 method, and transforms far less.
"""

import functools
import itertools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.limits import DeviceLimits
from ...core.quantization import Array
from ...core.shaders import float_literal
from ..settings import Settings
from ..shader import Shader
from ..values.index import Box, Index, box_of, unflatten, whole
from ..values.value import Constant
from .kernel import Job, Kernel, ceil_div, render_kernel
from .weights import weight_function

if TYPE_CHECKING:
    from .conv import Conv

#: On fewer pixels there is too little work to share out, and the weights, which grow, set the pace.
LEAST_PIXELS = 2048
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)


class Problem(NamedTuple):
    batch: int
    height: int
    width: int
    slices: int
    input_slices: int
    half: bool


class Tiling(NamedTuple):
    """A strip is `rows` by `width` results. A thread sums one product of one strip, for `thread_slices` slices."""

    width: int
    rows: int
    thread_slices: int
    slice_threads: int
    strips: int
    #: Input slices that are transformed at a time.
    chunk: int
    unrolls_taps: int

    @property
    def products(self) -> int:
        return self.width + 2

    @property
    def block_slices(self) -> int:
        return self.slice_threads * self.thread_slices

    @property
    def threads(self) -> int:
        return self.products * self.strips * self.slice_threads

    @property
    def rows_a_round(self) -> int:
        """The products of this many rows are gathered at a time, which gives each thread about one run to finish."""
        return min(self.rows, 4 // self.thread_slices * 2)

    @property
    def strip_stride(self) -> int:
        return self.chunk | 1

    @property
    def scratch(self) -> int:
        inputs, sums = (self.rows + 2) * self.strip_stride, self.rows_a_round * self.block_slices
        return self.products * self.strips * max(inputs, sums)


@functools.cache
def transforms(width: int) -> tuple[Array, Array, Array]:
    """Toom-Cook's matrices for the inputs, the weights and the results."""
    points = np.array(_POINTS[: width + 1], float)

    def powers(count: int) -> Array:  # the last row is the point at infinity
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    scales = np.array([*np.prod(points[:, None] - points + np.eye(len(points)), axis=1), 1])[:, None]
    return (np.linalg.inv(powers(width + 2)).T * scales).round(9), powers(3) / scales, powers(width).T


def candidates(problem: Problem, limits: DeviceLimits) -> list[Tiling]:
    shapes = ((8, 2), (8, 1), (4, 2), (4, 1), (2, 1))
    tilings = [
        Tiling(width, rows, thread_slices, slice_threads, team // slice_threads, chunk, unrolls)
        for width, (rows, thread_slices), team, slice_threads, chunk, unrolls in itertools.product(
            (6, 4), shapes, (16, 32, 64), (1, 2, 4, 8, 16), (1, 2, 4, 8), (0, 1)
        )
    ]
    return [
        tiling
        for tiling in tilings
        if tiling.threads <= limits.max_invocations
        and 16 * tiling.scratch <= limits.max_shared_bytes
        and 8 * tiling.rows * tiling.thread_slices <= limits.registers
        and tiling.block_slices < 2 * problem.slices
    ]


def estimate(problem: Problem, t: Tiling, limits: DeviceLimits) -> float:
    strips = problem.batch * ceil_div(problem.height, t.rows) * ceil_div(problem.width, t.width)
    groups = ceil_div(strips, t.strips) * ceil_div(problem.slices, t.block_slices)
    chunks, warps = ceil_div(problem.input_slices, t.chunk), ceil_div(t.threads, 32)
    items = (t.rows + 2) * t.strips * t.chunk
    multiply = t.chunk * (48 * t.rows * t.thread_slices + 6 * (12 * t.thread_slices + t.rows + 2))
    work = chunks * (warps * multiply + ceil_div(items, 32) * 50 * t.products) / 4
    alone = chunks * (multiply + 600 * ceil_div(items, t.threads) + 200 * t.chunk) + 1500
    resident = max(1, min(65536 // (t.threads * (64 + 4 * t.rows * t.thread_slices)), 8))
    each = ceil_div(groups, limits.compute_units)
    return float(np.hypot(each * work, ceil_div(each, resident) * alone))


@functools.lru_cache(maxsize=1024)
def ranked_tilings(problem: Problem, limits: DeviceLimits) -> list[Tiling]:
    return sorted(candidates(problem, limits), key=lambda tiling: estimate(problem, tiling, limits))[:24]


def kernel(conv: "Conv", job: Job, shader: Shader, settings: Settings) -> Kernel:
    assert isinstance(conv.weights, Constant)
    batch, height, width, _ = conv.shape
    problem = Problem(batch, height, width, conv.slices, conv.source.slices, settings.half)
    t = Tiling(*settings.choose(problem, job.label, lambda: ranked_tilings(problem, settings.limits)))
    grid = batch, ceil_div(height, t.rows), ceil_div(width, t.width)
    strips, blocks = int(np.prod(grid)), ceil_div(conv.slices, t.block_slices)
    to_inputs, to_weights, to_results = transforms(t.width)

    shader.declare(weight_function(shader, _packed(conv.weights.data[0], to_weights, t), half=False))
    shader.declare("vec4 sum;\n")
    shader.give(conv, "sum")
    shader.define_finish(conv)
    main = render_kernel(
        "winograd",
        conv=conv,
        t=t,
        grid=grid,
        blocks=blocks,
        source=shader.function(conv.source),
        to_inputs=[_combination(row, "d") for row in to_inputs],
        to_results=[_combination(row, "p") for row in to_results],
    )

    def region(first: int, last: int) -> Box:
        span = Index("_", first // blocks * t.strips, min((last // blocks + 1) * t.strips, strips) - 1)
        images, bands, _ = box_of(unflatten(span, grid))
        return images, (bands[0] * t.rows, min((bands[1] + 1) * t.rows, height) - 1), *whole(conv.shape[2:])

    return Kernel(main, t.threads, ceil_div(strips, t.strips) * blocks, region)


def _packed(weights: Array, to_weights: Array, t: Tiling) -> Array:
    """[block × product, lane, input slice × row, n, 4]"""
    _, _, inputs, outputs = weights.shape
    slices, width = ceil_div(inputs, 4 * t.chunk) * t.chunk, 4 * t.block_slices
    padded = np.zeros((3, t.products, 4 * slices, ceil_div(outputs, width) * width), np.float32)
    padded[:, :, :inputs, :outputs] = (to_weights @ weights.reshape(3, 3, -1)).reshape(3, -1, inputs, outputs)
    packed = padded.reshape(3, t.products, slices, 4, -1, width).transpose(4, 1, 3, 2, 0, 5)
    return packed.reshape(-1, 4, 3 * slices, t.block_slices, 4)


def _combination(factors: Array, name: str) -> str:
    """The odd and even terms are bracketed apart, because rows come in pairs that share both sums."""

    def terms(parity: int) -> str:
        used = [(i, factor) for i, factor in enumerate(factors) if factor and i % 2 == parity]
        sign = np.sign(used[0][1]) if used else 0
        parts = [f"{name}{i}" + (f" * {float_literal(factor * sign)}" if factor != sign else "") for i, factor in used]
        return f" {'+' if sign > 0 else '-'} ({' + '.join(parts)})" if used else ""

    return (terms(0) + terms(1)).removeprefix(" +").strip()
