"""One thread for each slice of the result: the kernel of every value that threads compute on their own."""

import math
from collections.abc import Sequence

from ....core.sizes import nominal
from ..codegen.shader import Kernel, Shader
from ..ir.index import Box, Index, between, box_of, flat_coordinates, unflatten, variable
from ..ir.module import FusionGroup
from ..ir.value import Value
from ..ir.views import Transpose
from ..options import CompileOptions
from .kernel import ceil_div, even_part, render_kernel

THREADS = 128
#: A smaller tensor stays in the caches, in whatever order it is read.
_LEAST_TILED_SLICES = 1 << 14
_TILE_ROWS, _TILE_SLICES = 16, 4


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main or group.result
    shader.define_finish(value)
    if (axis := _axis_read_in_order(group, value)) is not None:
        return _in_tiles(value, axis)
    count = value.pixels * value.slices
    element = variable("element", count)
    at = unflatten(element, (*value.shape[:-1], value.slices))
    if shader.is_flat(group.result):
        at[:-1] = flat_coordinates(element // value.slices, value.shape[:-1])
    return Kernel(
        render_kernel("pointwise", threads=THREADS, count=count, tests=[], at=at),
        THREADS,
        ceil_div(count, THREADS),
        lambda first, last: value.box_of_slices(first * THREADS, (last + 1) * THREADS - 1),
    )


def _axis_read_in_order(group: FusionGroup, value: Value) -> int | None:
    """If the group has a large transpose that moves the channels, the axis that they move to."""
    last = len(value.shape) - 1
    if value.nominal_slices < _LEAST_TILED_SLICES or nominal(value.slices) < _TILE_SLICES:
        return None
    transposes = (each for each in group.members if isinstance(each, Transpose) and each.shape == value.shape)
    return next((each.order.index(last) for each in transposes if each.order[last] != last), None)


def _in_tiles(value: Value, axis: int) -> Kernel:
    """Neighbouring threads cover a tile of that axis and the channels, so loads and stores use whole sectors."""
    sizes = (*value.shape[:-1], value.slices)
    rows = even_part(nominal(sizes[axis]), _TILE_ROWS)
    tile = [*(rows if i == axis else 1 for i in range(len(sizes) - 1)), _TILE_SLICES * (2 if rows <= 4 else 1)]
    tiles = [ceil_div(size, side) for size, side in zip(sizes, tile, strict=True)]
    count = math.prod(tiles) * math.prod(tile)

    def coordinates(element: Index) -> Sequence[Index]:
        outer, inner = unflatten(element // math.prod(tile), tiles), unflatten(element % math.prod(tile), tile)
        return [first * side + offset for first, side, offset in zip(outer, tile, inner, strict=True)]

    def region(first: int, last: int) -> Box:
        at = coordinates(between(first * THREADS, min((last + 1) * THREADS, count) - 1))
        *position, (low, high) = box_of([index.clamp(0, size - 1) for index, size in zip(at, sizes, strict=True)])
        return value.in_whole_slices((*position, (4 * low, 4 * high)))

    at = coordinates(variable("element", count))
    tests = [test for i in (axis, -1) for test in at[i].tests_within(sizes[i])]
    main = render_kernel("pointwise", threads=THREADS, count=count, tests=tests, at=at)
    return Kernel(main, THREADS, ceil_div(count, THREADS), region)
