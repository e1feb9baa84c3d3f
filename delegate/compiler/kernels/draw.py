"""Draws marks. A work group first finds those that touch its tile, so that a pixel is tested against only a few."""

import itertools

import numpy as np

from ....core.packing import Packing
from ....interpreter.graph.ops.pictures import FARTHEST, Atlas
from ..codegen.shader import Kernel, Shader
from ..ir.index import Box, whole
from ..ir.module import FusionGroup
from ..ir.pictures import DrawMarks
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel

_THREADS = 128
_TILE_WIDTH, _TILE_HEIGHT = 32, 16


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, DrawMarks)
    _, height, width, _ = value.shape
    across = ceil_div(width, _TILE_WIDTH)
    picture, marks = map(shader.function, value.inputs)
    shader.declare("vec4 drawn;\n")
    shader.provide(value, "drawn")
    shader.define_finish(value)
    places = {atlas: _packed(atlas, shader) for atlas in dict.fromkeys(run.atlas for run in value.runs) if atlas}
    ends = itertools.accumulate(run.rows for run in value.runs)
    texts = [(end, run, places[run.atlas]) for end, run in zip(ends, value.runs, strict=True) if run.atlas]
    main = render_kernel(
        "draw",
        value=value,
        threads=_THREADS,
        tile=(_TILE_WIDTH, _TILE_HEIGHT),
        across=across,
        picture=picture,
        marks=marks,
        texts=texts,
        farthest=FARTHEST,
    )

    def region(first: int, last: int) -> Box:
        rows = first // across * _TILE_HEIGHT, min((last // across + 1) * _TILE_HEIGHT, height) - 1
        return (0, 0), rows, *whole(value.shape[2:])

    return Kernel(main, _THREADS, across * ceil_div(height, _TILE_HEIGHT), region)


def _packed(atlas: Atlas, shader: Shader) -> int:
    """Gives the word of the constants at which the atlas begins: its height, margin, first byte, starts and cover."""
    first = shader.private_bytes // 4
    header = np.array([atlas.height, atlas.margin, 4 * (first + 3 + len(atlas.starts)), *atlas.starts], np.int32)
    data = np.frombuffer(header.tobytes() + atlas.cover, np.uint8)
    return 4 * shader.add_constants(Packing.of_bytes(np.pad(data, (0, -data.size % 16))))
