"""Running sums. The threads that share a line sum their own slices, and then scan those sums in shared memory."""

from ..codegen.shader import Kernel, Shader
from ..ir.index import Box, as_index, between, box_of, unflatten, variable
from ..ir.module import FusionGroup
from ..ir.scans import SLICES_A_THREAD, Scan
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, Scan)
    axis, tile, sizes = value.axis, value.tile, (*value.shape[:-1], value.slices)
    length, others = sizes[axis], (*sizes[:axis], *sizes[axis + 1 :])
    part, parts = (value.part, ceil_div(length, value.part)) if value.part else (length, 1)
    lines = value.pixels * value.slices // length
    line = unflatten(variable("line", lines), others)
    before, after = line[:axis], line[axis:]
    at = [*before, variable("term", length), *after]
    read = shader.vector(value.source, at)
    totals = [shader.vector(each, [*before, "term", as_index(0), *after]) for each in value.inputs[1:]]
    shader.declare(f"{value.vector_type} running;\n")
    shader.provide(value, "running")
    shader.define_finish(value)
    blocks = ceil_div(lines, tile.lines)
    main = render_kernel(
        "scan",
        value=value,
        each=SLICES_A_THREAD // (2 if shader.saves_registers else 1),
        length=length,
        part=part,
        lines=lines,
        blocks=blocks,
        at=", ".join(map(str, at)),
        read=read,
        totals=totals,
        result_type=group.result.vector_type,
    )

    def region(first: int, last: int) -> Box:
        (low, high), (first_block, last_block) = box_of(unflatten(between(first, last), (parts, blocks)))
        own_lines = between(first_block * tile.lines, min((last_block + 1) * tile.lines, lines) - 1)
        spans = [*box_of(unflatten(own_lines, others))]
        spans.insert(axis, (low * part, min((high + 1) * part, length) - 1))
        return value.in_whole_slices((*spans[:-1], (4 * spans[-1][0], 4 * spans[-1][1])))

    return Kernel(main, tile.lines * tile.split, parts * blocks, region)
