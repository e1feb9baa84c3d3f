"""Convolution as a matrix product that is never written out. Dense layers and matrix products come here too."""

from ...interpreter.windows import Window
from ..settings import Settings
from ..shader import Shader
from ..values.index import Box, Index, box_of, unflatten, whole
from ..values.value import Constant, Use, Value
from ..values.windows import Bilinear, Sliding, taps_per_pixel, window_footprint
from . import winograd
from .conv_layout import Layout, Problem, Tail, Tiling
from .conv_tiling import ranked_tilings
from .kernel import Anchor, Job, Kernel, ceil_div, pixel_region, render_kernel
from .weights import define_weights, pack_weights


class Conv(Anchor):
    """The weights are [sets, rows, columns, inputs, outputs]. Each set serves an equal share of the batch, in order."""

    def __init__(self, source: Value, weights: Value, rows: Window, columns: Window) -> None:
        self.source, self.weights, self.rows, self.columns = source, weights, rows, columns
        self.sets = weights.shape[0]
        self.taps = rows.size * columns.size
        shape = (source.shape[0], rows.positions, columns.positions, weights.channels)
        uses = [
            Use(source, repeats=taps_per_pixel(rows, columns) * ceil_div(weights.channels, 128)),
            Use(weights, repeats=ceil_div(shape[0] * shape[1] * shape[2], 16 * self.sets)),
        ]
        super().__init__(shape, uses=uses)

    @property
    def overhangs(self) -> bool:
        """Whether any tap falls outside the image."""
        axes = zip((self.rows, self.columns), self.source.shape[1:3], strict=True)
        return any(window.pad or (window.positions - 1) * window.stride + window.span > size for window, size in axes)

    def footprints(self, box: Box) -> list[Box | None]:
        return [window_footprint(box, self.source, self.rows, self.columns), whole(self.weights.shape)]

    def kernel(self, job: Job, shader: Shader, settings: Settings) -> Kernel:
        if winograd.suits(self):
            return winograd.kernel(self, job, shader, settings)
        tail = job.anchor if isinstance(job.anchor, Sliding) else None
        problem = self._problem(job, tail, settings)
        tiling = Tiling(*settings.choose(problem, job.label, lambda: ranked_tilings(problem, settings.limits)))
        layout = Layout(problem, tiling)

        if layout.scratch:
            shader.declare(f"shared vec4 scratch[{layout.scratch}];")
        shader.declare("vec4 sum;\nint first_slice;\nivec2 frame;\n")
        source = shader.function(self.source)
        self._define_weights(shader, layout, problem.half)
        shader.give(self, "sum")
        head = shader.function(job.stages[0].head) if tail else None
        if tail:
            shader.declare(render_kernel("conv_frame", layout=layout))
            shader.give(tail.source, "scratch[frame_index(ivec2(i1, i2), s)]")
        shader.define_finish(tail or self)
        main = render_kernel("conv", conv=self, result=job.result, tail=tail, head=head, source=source, layout=layout)
        return Kernel(main, layout.threads, layout.groups, lambda first, last: self._region(tail, layout, first, last))

    def _problem(self, job: Job, tail: Sliding | None, settings: Settings) -> Problem:
        input_loads = _loads_behind(self.source, job)
        return Problem(
            sets=self.sets,
            batch=self.shape[0] // self.sets,
            height=self.shape[1],
            width=self.shape[2],
            slices=self.slices,
            taps=self.taps,
            stride=self.rows.stride * self.columns.stride,
            input_slices=self.source.slices,
            input_loads=max(input_loads, 1),
            finish_loads=sum(_own_loads(value) for value in job.members if value is not tail) - input_loads,
            tail=_describe_tail(tail) if tail else None,
            half=settings.halves(self.weights.size),
        )

    def _define_weights(self, shader: Shader, layout: Layout, half: bool) -> None:
        if isinstance(self.weights, Constant):
            weights = self.weights.data.reshape(self.sets, self.taps, *self.weights.shape[3:])
            define_weights(shader, pack_weights(weights, layout.chunks * layout.chunk, layout.tiling.slices), half)
        else:
            shader.declare(render_kernel("conv_weights", conv=self, layout=layout, read=shader.function(self.weights)))

    def _region(self, tail: Sliding | None, layout: Layout, first_group: int, last_group: int) -> Box:
        first, last = int(first_group // layout.blocks), int(last_group // layout.blocks)
        if not tail:
            starts = [tile // layout.tiles * (self.pixels // self.sets) for tile in (first, last)]
            low = starts[0] + first % layout.tiles * layout.block_pixels
            return pixel_region(self, low, starts[1] + (last % layout.tiles + 1) * layout.block_pixels - 1)
        grid = self.shape[0], layout.tiles_down, layout.tiles_across
        batch, (top, bottom), _ = box_of(unflatten(Index("_", first, last), grid))
        # A patch starts inside the image, so at the top it reaches further down than its tile needs.
        height = layout.tiling.tile_height
        rows = top * height, min((bottom + 1) * height + tail.rows.pad, tail.shape[1] - 1)
        return batch, rows, *whole(tail.shape[2:])


def _describe_tail(tail: Sliding) -> Tail:
    rows, columns = tail.rows, tail.columns
    return Tail(
        rows.positions, columns.positions, rows.stride, columns.stride, rows.span, columns.span, _own_loads(tail)
    )


def _own_loads(value: Value) -> int:
    return value.taps * len(value.inputs) if isinstance(value, Sliding | Bilinear) else 0


def _loads_behind(value: Value, job: Job) -> int:
    """The loads of the windows that this job computes for a slice of `value`."""
    needed, loads = {value}, 0
    for member in reversed(job.members):
        if member in needed:
            needed.update(member.inputs)
            loads += _own_loads(member)
    return loads
