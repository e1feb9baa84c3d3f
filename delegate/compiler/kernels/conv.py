"""Convolution as a matrix product whose left operand is never written out. Matrix products use this kernel too.

A phone gets direct.py instead.
"""

import numpy as np

from ....core.sizes import has_symbols
from ..codegen.shader import Kernel, Shader
from ..ir.constants import Constant
from ..ir.index import Box, between, box_of, flat_coordinates, unflatten, variable, whole
from ..ir.module import FusionGroup
from ..ir.products import Product
from ..ir.value import HaloTile
from ..ir.windows import Sliding, window_loads
from ..options import CompileOptions
from .conv_layout import EpilogueWindow, Layout, Problem, Tiling
from .conv_tiling import ranked_tilings
from .halves import define_pairs, multiplies_pairs
from .kernel import ceil_div, choose_tiling, render_kernel
from .weights import define_weights_of


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    """The group's main value is the product, or else a window, and then the product is its producer."""
    window = group.main if isinstance(group.main, Sliding) else None
    conv = group.first_primitive
    assert isinstance(conv, Product)
    problem, may_split = _problem(conv, window, group, options), "split_sums" not in options.disabled
    chosen = choose_tiling(
        problem,
        group.label,
        options,
        lambda each: ranked_tilings(each, options.limits, may_split),
        lambda tiling: Layout(problem, Tiling(*tiling)).fits(options.limits),
    )
    layout = Layout(problem, Tiling(*chosen))

    if layout.scratch:
        shader.declare(f"shared vec4 scratch[{layout.scratch}];")
    shader.declare("vec4 sum;\nint first_slice;\nivec2 halo;\n")
    source = define_pairs(shader, conv.source) if problem.in_pairs else shader.function(conv.source)
    define_weights_of(shader, conv, layout.chunks * layout.chunk, layout.tiling.slices, in_pairs=problem.in_pairs)
    shader.provide(conv, "sum")
    window_input = shader.function(window.source) if window else None
    if window:
        shader.declare(render_kernel("conv_halo", layout=layout))
        shader.provide(window.source, "scratch[halo_index(ivec2(i1, i2), s)]")
        shader.halo_tiles[window.source] = HaloTile("window_start", "HALO_ROW", "HALO_COLUMN", window.padding_value)
    shader.define_finish(window or conv)
    is_plain = conv.sets == 1 and not window
    main = render_kernel(
        "conv",
        conv=conv,
        result=group.result,
        window=window,
        window_input=window_input,
        source=source,
        has_flat_input=is_plain and conv.is_pointwise and problem.stride == 1 and shader.is_flat(conv.source),
        has_flat_result=is_plain and shader.is_flat(group.result),
        flat_pixel=flat_coordinates(variable("m", conv.pixels), conv.shape[:3]),
        problem=problem,
        layout=layout,
    )
    return Kernel(main, layout.threads, layout.groups, lambda first, last: _region(conv, window, layout, first, last))


def _problem(conv: Product, window: Sliding | None, group: FusionGroup, options: CompileOptions) -> Problem:
    input_loads = sum(map(window_loads, group.members_behind(conv.source)))
    in_pairs = not input_loads and multiplies_pairs(conv, group, options)
    return Problem(
        sets=conv.sets,
        batch=conv.shape[0] // conv.sets,
        height=conv.shape[1],
        width=conv.shape[2],
        slices=conv.slices,
        taps=conv.taps,
        stride=conv.rows.stride * conv.columns.stride,
        input_slices=ceil_div(conv.source.slices, 1 + in_pairs),
        input_loads=max(input_loads, 1),
        finish_loads=sum(window_loads(value) for value in group.members if value is not window) - input_loads,
        window=_describe(window) if window else None,
        half=isinstance(conv.weights, Constant) and conv.weights.data.dtype == np.float16,
        in_pairs=in_pairs,
        is_resizable=has_symbols(conv.shape[1:3]),
    )


def _region(conv: Product, window: Sliding | None, layout: Layout, first_group: int, last_group: int) -> Box:
    first, last = int(first_group // layout.blocks), int(last_group // layout.blocks)
    if not window:
        starts = [tile // layout.tiles * (conv.pixels // conv.sets) for tile in (first, last)]
        low = starts[0] + first % layout.tiles * layout.block_pixels
        return conv.box_of_pixels(low, starts[1] + (last % layout.tiles + 1) * layout.block_pixels - 1)
    tiles = conv.shape[0], layout.tiles_down, layout.tiles_across
    batch, (top, bottom), _ = box_of(unflatten(between(first, last), tiles))
    # A patch starts inside the image, so at the top it reaches further down than its tile needs.
    height = layout.tiling.tile_height
    rows = top * height, min((bottom + 1) * height + window.rows.pad, window.shape[1] - 1)
    return batch, rows, *whole(window.shape[2:])


def _describe(window: Sliding) -> EpilogueWindow:
    rows, columns = window.rows, window.columns
    return EpilogueWindow(
        rows.positions, columns.positions, rows.stride, columns.stride, rows.span, columns.span, window_loads(window)
    )
