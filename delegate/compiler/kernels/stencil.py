"""A work group for each block of pixels. It loads each input's tile once, and its threads read their taps there."""

from typing import NamedTuple

from ....core.sizes import nominal
from ..codegen.shader import Kernel, Shader
from ..ir.constants import Constant
from ..ir.expressions import Name
from ..ir.index import Box, Index, as_index, between, unflatten, variable, whole
from ..ir.module import FusionGroup
from ..ir.stencils import Formula, Reach, Read, Stencil, TapStencil, Term, UserKernel
from ..ir.value import Value
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel

#: Rows and columns of a block. A larger one spends less on the halo of its tiles.
_BLOCKS = (16, 32), (8, 32), (8, 16)
#: Several work groups have to fit a compute unit at once.
_MOST_SHARED_BYTES = 32 << 10


class _Tile(NamedTuple):
    name: str
    value: Value
    reach: Reach
    rows: int
    columns: int

    @property
    def floats(self) -> int:
        """Of a pixel. Four are one vector, and fewer lie apart, which makes less to read for each tap."""
        return self.value.channels % 4

    @property
    def size(self) -> int:
        return 4 * self.rows * self.columns * self.value.channels

    @property
    def declaration(self) -> str:
        type = self.value.scalar_type if self.floats else self.value.vector_type
        return f"shared {type} {self.name}[{self.rows * self.columns * (self.floats or 1)}];\n"

    def at(self, down: int, across: int) -> str:
        """GLSL for the slice at this offset from the thread's pixel."""
        offset = (down - self.reach.top) * self.columns + across - self.reach.left
        pixel = f"within.y * {self.columns} + within.x + {offset}"
        lanes = [f"{self.name}[{pixel} + {lane * self.rows * self.columns}]" for lane in range(self.floats or 1)]
        return f"{self.value.vector_type}({', '.join([*lanes, '0', '0', '0'][:4])})" if self.floats else lanes[0]


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, Stencil)
    batch, height, width, _ = value.shape
    (rows, columns), tiles = _block_and_tiles(value, options)
    threads = min(rows * columns, 256 if options.limits.max_invocations >= 256 else 128)
    grid = batch, ceil_div(height, rows), ceil_div(width, columns), value.slices
    shader.declare("int item, slice;\nivec2 here, within;\n")
    fills = []
    for tile in tiles.values():
        shader.declare(tile.declaration)
        at = _clamped(tile.value, variable("item", batch), "y", "x")
        fills.append((tile, shader.vector(tile.value, [*at, "0"])))
    if isinstance(value, TapStencil):
        _define_taps(value, shader, tiles)
    else:
        assert isinstance(value, UserKernel)
        _define_user_kernel(value, shader)
    shader.provide(value, "computed()")
    shader.define_finish(value)
    count = grid[0] * grid[1] * grid[2] * grid[3]

    def region(first: int, last: int) -> Box:
        item, row, _, _ = unflatten(between(first, last), grid)
        return (item.low, item.high), (row.low * rows, min((row.high + 1) * rows, height) - 1), *whole(value.shape[2:])

    sizes = {"rows": rows, "columns": columns, "height": height, "width": width, "threads": threads}
    main = render_kernel("stencil", block=unflatten(variable("GROUP", count), grid), fills=fills, **sizes)
    return Kernel(main, threads, count, region)


def _block_and_tiles(value: Stencil, options: CompileOptions) -> tuple[tuple[int, int], dict[int, _Tile]]:
    """The tiles go by the positions of their inputs. Where they do not pay or fit, each tap is a load."""
    room = min(options.limits.max_shared_bytes, _MOST_SHARED_BYTES) * options.family.has_fast_shared_memory
    for rows, columns in _BLOCKS:
        tiles = {
            number: _Tile(
                f"tile{number}", source, reach, rows + reach.bottom - reach.top, columns + reach.right - reach.left
            )
            for number, (source, reach) in enumerate(zip(value.inputs, value.reaches, strict=True))
            if reach
        }
        if tiles and sum(tile.size for tile in tiles.values()) <= room:
            return (rows, columns), tiles
    return (1, 128) if nominal(value.shape[1]) < 4 else (4, 32), {}


def _clamped(source: Value, item: Index, y: str, x: str) -> list[Index]:
    batch, height, width, _ = source.shape
    row, column = (variable(name, 2**31, -1).clamp(0, size - 1) for name, size in ((y, height), (x, width)))
    return [item if batch > 1 else as_index(0), row, column]


def _define_taps(value: TapStencil, shader: Shader, tiles: dict[int, _Tile]) -> None:
    names: dict[Term, str] = {}
    lines, item = list[str](), variable("item", value.shape[0])
    for term in value.terms:
        if isinstance(term, Formula):
            code = str(term.expression(*(Name(names[each] + lanes, each.type) for each, lanes in term.operands)))
        else:
            assert isinstance(term, Read)
            source = value.inputs[position := value.positions[term]]
            if isinstance(source, Constant) and source.size == 1:
                names[term] = source.splat()
                continue
            if term.element:
                code = f"{term.type.vector}({shader.scalar(source, [*map(as_index, term.element)])})"
            elif term.offset and position in tiles:
                code = tiles[position].at(*term.offset)
            else:
                places = (
                    str(item),
                    *(f"here.{axis} + {by}" for axis, by in zip("yx", term.offset or (0, 0), strict=True)),
                )
                at = [place if size > 1 else "0" for place, size in zip(places, source.shape, strict=False)]
                code = shader.vector(source, [*at, "0"])
        names[term] = f"t{len(lines)}"
        lines.append(f"    {term.type.vector} {names[term]} = {code};\n")
    shader.declare(f"{value.vector_type} computed() {{\n{''.join(lines)}    return {names[value.terms[-1]]};\n}}\n")


def _define_user_kernel(value: UserKernel, shader: Shader) -> None:
    accessors, variables, item = [], [], variable("item", value.shape[0])
    for argument, source in zip(value.code.arguments, value.inputs, strict=True):
        if argument.is_accessor:
            slice = variable("s", 2**31, -1).clamp(0, source.slices - 1)
            read = shader.vector(source, [*_clamped(source, item, "y", "x"), slice])
            accessors.append((argument, read, source.shape))
        else:
            elements = (shader.scalar(source, [as_index(i)]) for i in range(source.size))
            variables.append((argument, ", ".join(elements)))
    shader.preamble = value.code.text
    shader.declare(render_kernel("user_kernel", value=value, accessors=accessors, variables=variables))
