"""Several small layers in one dispatch. A work group takes one tile through them all, in shared memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from ....core.sizes import at_most
from ..codegen.shader import Kernel, Shader
from ..ir.constants import Constant
from ..ir.index import flatten, whole
from ..ir.module import FusionGroup
from ..ir.products import Conv
from ..ir.value import HaloTile, Value
from ..ir.windows import Sliding
from ..options import CompileOptions, Unsupported
from . import excite
from .chain_stages import Layer, Stage, chain_of
from .chain_tiling import Layout, Tiling, best_tilings, problem_of
from .kernel import choose_tiling, render_kernel
from .weights import define_weights_of


@dataclass(eq=False)
class _Step:
    """What the templates know of a stage."""

    number: int
    stage: Stage
    value: Value
    source: int | None
    #: Its `StageLayout`, in plain numbers.
    layout: SimpleNamespace
    #: In shared memory, if a later stage reads it.
    offset: int | None
    #: The accessors of its value, or of a large window's input, and of a sum's weights.
    function: str
    weights: str
    #: Whether the region of some tile reaches outside the image, and whether a window then needs zeros there.
    overhangs: bool
    is_padded: bool


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    chain = chain_of([*map(Layer, group.layers)], {*group.results}, group.splits)
    assert chain
    problem, limits = problem_of(chain), options.limits
    chosen = choose_tiling(problem, group.label, options, lambda each: best_tilings(each, limits)[0])
    layout = Layout(problem, tiling := Tiling(*chosen))
    if not layout.fits(limits):
        raise Unsupported("expected a chain of layers whose tile fits into shared memory")
    shader.declare(f"shared vec4 scratch[{layout.scratch}];\nint element;\n")
    windows = (v for v in group.members if isinstance(v, Sliding) or (isinstance(v, Conv) and v.overhangs))
    steps, padded = [], {window.source for window in windows}
    for number, (stage, value, source) in enumerate(zip(chain.stages, chain.values, chain.sources, strict=True)):
        sizes = SimpleNamespace(**{name: int(size) for name, size in vars(layout.stages[number]).items()})
        offset = int(layout.offsets[number]) if number in layout.offsets else None
        function = weights = ""
        if stage.depth and isinstance(value, Conv):
            depth, weights = sizes.chunks * sizes.chunk * sizes.k_threads, f"weight{number}"
            define_weights_of(shader, value, depth, stage.slices, weights)
        elif stage.tap_columns:
            function, weights = map(shader.function, value.inputs)
        elif stage.excite_layers:
            excite.define(group.layers[0], shader, tiling.threads, int(layout.offsets[number]), is_stored=False)
        else:
            function = shader.function(value)
        overhangs = _overhangs(stage, value, tiling, layout)
        step = _Step(number, stage, value, source, sizes, offset, function, weights, overhangs, value in padded)
        steps.append(step)
        if number == 0:  # it has its accessors now, and they load their constants from memory
            table = _define_staged(shader, chain.staged)
        shader.declare(render_kernel("chain_access", step=step))
        if stage.is_stored:
            shader.define_store(f"store{number}", value)
        if stage.is_sum:
            shader.provide(value, f"total{number}()")
        elif offset is not None and not stage.excite_layers and any(value is layer.result for layer in group.layers):
            shader.provide(value, f"scratch[index{number}(ivec2(i1, i2)) + s]")
            shader.halo_tiles[value] = HaloTile(
                f"index{number}(corner) + s", sizes.width * sizes.stride, sizes.stride, 0
            )
    tiles = layout.tiles_down * layout.tiles_across
    main = render_kernel(
        "chain",
        steps=steps,
        tiling=tiling,
        threads=tiling.threads,
        tiles=tiles,
        table=table,
        staged=problem.staged,
        blocks=problem.blocks,
        tiles_across=layout.tiles_across,
    )
    return Kernel(main, tiling.threads, layout.groups, lambda first, last: whole(group.result.shape))


def _overhangs(stage: Stage, value: Value, tiling: Tiling, layout: Layout) -> bool:
    covered = layout.tiles_down * tiling.height, layout.tiles_across * tiling.width
    axes = zip(covered, stage.region, value.shape[1:3], strict=True)
    return stage.region.has_halo or not all(at_most(length * reach.scale, size) for length, reach, size in axes)


def _define_staged(shader: Shader, constants: Sequence[Constant]) -> str:
    """From here on they are read from shared memory. Gives the accessor of the table that is copied there."""
    if not constants:
        return ""
    first, rows = 0, []
    for constant in constants:
        slice_number = flatten(constant.position, constant.shape[:-1]) * constant.slices + first
        shader.provide(constant, f"scratch[{slice_number} + s]")
        channels = constant.data.reshape(-1, constant.channels).astype(np.float32)
        rows.append(np.pad(channels, [(0, 0), (0, -constant.channels % 4)]).reshape(-1, 4))
        first += constant.nominal_slices
    return shader.function(Constant(np.concatenate(rows)))
