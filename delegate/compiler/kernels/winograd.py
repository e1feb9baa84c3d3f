"""Convolution with Winograd's method along each row: under three taps, 8 products give 6 results, not 18.

Down the columns it stays a plain sum. That saves as much as the usual method on 2×2 tiles, and transforms far less.
"""

import functools

import numpy as np

from ....core.arrays import Array
from ....core.shaders import float_literal
from ....core.sizes import at_most, same
from ..codegen.shader import Kernel, Shader
from ..ir.constants import Constant
from ..ir.index import Box, between, box_of, unflatten, whole
from ..ir.module import FusionGroup
from ..ir.products import WinogradConv
from ..ir.windows import Sliding
from ..options import CompileOptions
from .halves import PAIRS_EXTENSION, multiplies_pairs
from .kernel import ceil_div, choose_tiling, render_kernel
from .weights import define_weights
from .winograd_tiling import Layout, Problem, Tiling, ranked_tilings

#: Where Toom-Cook's polynomials are evaluated. Small points and their inverses round the least.
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)


def can_pool(conv: WinogradConv, pool: Sliding) -> bool:
    """Whether it is a 2×2 max pool over all of the image, whose windows each lie within one strip."""
    windows = pool.rows, pool.columns
    is_plain = all((each.size, each.span, each.stride) == (2, 2, 2) and same(each.pad, 0) for each in windows)
    is_whole = all(at_most(conv.shape[axis], 2 * pool.shape[axis]) for axis in (1, 2))
    return pool.kind == "max" and not pool.is_int and conv.columns.size % 2 == 1 and is_plain and is_whole


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    """The group's main value is the convolution, or else a pool that `can_pool` allows."""
    pool = group.main if group.producers else None
    conv = group.first_primitive
    assert isinstance(conv, WinogradConv) and isinstance(conv.weights, Constant)
    batch, height, width, _ = conv.shape
    taps = conv.rows.size, conv.columns.size
    in_pairs = multiplies_pairs(conv, group, options)
    input_slices, pooled = ceil_div(conv.source.slices, 1 + in_pairs), 2 if pool else 1
    problem = Problem(batch, height, width, conv.slices, input_slices, *taps, in_pairs, pooled)
    tiling = Tiling(*choose_tiling(problem, group.label, options, lambda each: ranked_tilings(each, options.limits)))
    layout = Layout(problem, tiling)
    to_inputs, to_weights, to_results = _transforms(layout.width, conv.columns.size)
    if in_pairs:  # transformed inputs and weights then keep the range of the plain ones, which float16 holds
        shader.optional_extensions.add(PAIRS_EXTENSION)
        input_gain, weight_gain = (np.abs(matrix).sum(axis=1, keepdims=True) for matrix in (to_inputs, to_weights))
        to_inputs, to_weights = to_inputs / input_gain, to_weights / weight_gain
        to_results = to_results * (input_gain * weight_gain).T

    depth = conv.rows.size * problem.input_slices + 1  # one more slice lets the kernel look ahead
    define_weights(shader, conv.weights, depth, tiling.slices, in_pairs=in_pairs, transform=to_weights)
    shader.declare("vec4 sum;\n")
    shader.provide(conv, "sum")
    pool_input = pool and shader.function(pool.source)
    if pool:
        shader.provide(pool, "sum")
    shader.define_finish(like := pool or conv)
    main = render_kernel(
        "winograd",
        conv=conv,
        pool=pool,
        pool_input=pool_input,
        maxima=[f"most{x}" for x in range(layout.width // 2)],
        problem=problem,
        result=group.result,
        tiling=tiling,
        layout=layout,
        source=shader.function(conv.source),
        to_inputs=[_combination(row, "d") for row in to_inputs],
        to_results=[_combination(row, "p") for row in to_results],
    )

    def region(first: int, last: int) -> Box:
        end = min((last // layout.blocks + 1) * tiling.strips, layout.all_strips)
        strips = between(first // layout.blocks * tiling.strips, end - 1)
        images, (top, bottom), _ = box_of(unflatten(strips, layout.grid))
        rows = tiling.rows // pooled
        return images, (top * rows, min((bottom + 1) * rows, like.shape[1]) - 1), *whole(like.shape[2:])

    return Kernel(main, layout.threads, layout.groups, region)


@functools.cache
def _transforms(width: int, taps: int) -> tuple[Array, Array, Array]:
    """Toom-Cook's matrices for the inputs, the weights and the results."""
    products = width + taps - 1
    points = np.array(_POINTS[: products - 1], float)

    def powers(count: int) -> Array:  # the last row is the point at infinity
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    scales = np.array([*np.prod(points[:, None] - points + np.eye(len(points)), axis=1), 1])[:, None]
    return (np.linalg.inv(powers(products)).T * scales).round(9), powers(taps) / scales, powers(width).T


def _combination(factors: Array, name: str) -> str:
    """The odd and even terms are bracketed apart, because rows come in pairs that share both sums."""

    def terms(parity: int) -> str:
        used = [(i, factor) for i, factor in enumerate(factors) if factor and i % 2 == parity]
        sign = np.sign(used[0][1]) if used else 0
        parts = [f"{name}{i}" + (f" * {float_literal(factor * sign)}" if factor != sign else "") for i, factor in used]
        return f" {'+' if sign > 0 else '-'} ({' + '.join(parts)})" if used else ""

    return (terms(0) + terms(1)).removeprefix(" +").strip()
