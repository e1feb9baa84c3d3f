"""Writes an iteration's tile into a loop's result, with one thread for each of the tile's slices."""

import math

from ....interpreter.graph.repeats import grid_of
from ..codegen.shader import Kernel, Shader
from ..ir.index import as_index, unflatten, variable, whole
from ..ir.module import FusionGroup
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel
from .pointwise import THREADS


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.result
    tile, counter = value.inputs
    count, grid = tile.pixels * tile.slices, grid_of(value.shape[:-1], tile.shape[:-1])
    *within, slice = unflatten(variable("element", count), (*tile.shape[:-1], tile.slices))
    corner = unflatten(variable(shader.scalar(counter, [as_index(0)]), math.prod(grid)), grid)
    at = [i * size + offset for i, size, offset in zip(corner, tile.shape, within, strict=False)]
    tests = [test for index, size in zip(at, value.shape, strict=False) for test in index.tests_within(size)]
    read = shader.vector(tile, [*within, slice])
    shader.define_store("store", value)
    main = render_kernel("place_tile", threads=THREADS, count=count, at=[*at, slice], read=read, tests=tests)
    return Kernel(main, THREADS, ceil_div(count, THREADS), lambda first, last: whole(value.shape))
