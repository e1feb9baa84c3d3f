"""A separable filter in one pass. A work group filters the columns of a tile into shared memory, and then its rows."""

from ..codegen.shader import Kernel, Shader
from ..ir.filters import SeparableFilter
from ..ir.index import Box, between, box_of, unflatten, variable, whole
from ..ir.module import FusionGroup
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel

#: A thread has one column of the tile. These fill the 16 KiB of shared memory that any device has.
_THREADS, _ROWS = 128, 8


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, SeparableFilter)
    batch, height, width, _ = value.shape
    columns = (_THREADS + 1 - len(value.taps)) // 8 * 8  # so that each tile's stores begin on a cache line
    grid = batch, ceil_div(height, _ROWS), ceil_div(width, columns), value.slices
    groups = batch * grid[1] * grid[2] * value.slices
    source = shader.function(value.source)
    shader.declare("vec4 filtered;\n")
    shader.provide(value, "filtered")
    shader.define_finish(value)
    main = render_kernel(
        "separable",
        value=value,
        source=source,
        threads=_THREADS,
        rows=_ROWS,
        columns=columns,
        at=unflatten(variable("GROUP", groups), grid),
        unrolled=not shader.saves_registers,
        bound=shader.loop_bound,
    )

    def region(first: int, last: int) -> Box:
        pictures, (top, bottom), *_ = box_of(unflatten(between(first, last), grid))
        return pictures, (top * _ROWS, min((bottom + 1) * _ROWS, height) - 1), *whole(value.shape[2:])

    return Kernel(main, _THREADS, groups, region)
