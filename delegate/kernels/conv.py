"""Convolution as a matrix product that is never written out. Dense layers and matrix products come here too."""

import numpy as np

from ...core.quantization import Array
from ...core.switches import enabled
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
from .weights import weight_function


class Conv(Anchor):
    """The weights are [sets, rows, columns, inputs, outputs]. Each set serves an equal share of the batch, in order."""

    def __init__(self, source: Value, weights: Value, rows: Window, columns: Window) -> None:
        self.source, self.weights, self.rows, self.columns = source, weights, rows, columns
        self.sets = weights.shape[0]
        shape = (source.shape[0], rows.positions, columns.positions, weights.channels)
        uses = [
            Use(source, repeats=taps_per_pixel(rows, columns) * ceil_div(weights.channels, 128)),
            Use(weights, repeats=ceil_div(shape[0] * shape[1] * shape[2], 16 * self.sets)),
        ]
        super().__init__(shape, uses=uses)

    @property
    def taps(self) -> int:
        return self.rows.size * self.columns.size

    @property
    def overhangs(self) -> bool:
        """Whether any tap falls outside the image."""
        ends = [(w.positions - 1) * w.stride + w.span - w.pad for w in (self.rows, self.columns)]
        return (
            bool(self.rows.pad or self.columns.pad) or ends[0] > self.source.shape[1] or ends[1] > self.source.shape[2]
        )

    @property
    def suits_winograd(self) -> bool:
        columns = self.columns
        plain = self.rows.size == columns.size == 3 and self.rows.span == columns.span == 3
        dense = self.rows.stride == columns.stride == self.sets == 1 and isinstance(self.weights, Constant)
        return (
            plain
            and dense
            and self.source.channels >= 16
            and self.pixels >= winograd.LEAST_PIXELS
            and enabled("winograd")
        )

    def footprints(self, box: Box) -> list[Box | None]:
        return [window_footprint(box, self.source, self.rows, self.columns), whole(self.weights.shape)]

    def kernel(self, job: Job, shader: Shader, settings: Settings) -> Kernel:
        if self.suits_winograd and not job.stages:
            return winograd.kernel(self, job, shader, settings)
        tail = job.anchor if isinstance(job.anchor, Sliding) else None
        problem = self._problem(job, tail, settings)
        tiling = Tiling(*settings.choose(problem, job.label, lambda: ranked_tilings(problem, settings.limits)))
        layout = Layout(problem, tiling)

        shader.declare(
            f"shared vec4 scratch[{layout.scratch}];\n" * bool(layout.scratch) + "vec4 sum;\nivec3 origin;\n"
        )
        source = shader.function(self.source)
        self._define_weight(shader, layout, settings.half)
        shader.give(self, "sum")
        head = None
        if tail:
            head = shader.function(job.stages[0].head)
            pixel = f"((i1 - origin.x) * {layout.patch_width} + i2 - origin.y)"
            shader.give(tail.source, f"scratch[{layout.patch_at} + {pixel} * {layout.block_slices} + s - origin.z]")
        shader.define_finish(tail or self)
        main = render_kernel("conv", conv=self, tail=tail, head=head, source=source, tiling=tiling, layout=layout)
        return Kernel(main, layout.threads, layout.groups, lambda first, last: self._region(tail, layout, first, last))

    def _problem(self, job: Job, tail: Sliding | None, settings: Settings) -> Problem:
        return Problem(
            batch=self.shape[0] // self.sets,
            height=self.shape[1],
            width=self.shape[2],
            sets=self.sets,
            slices=self.slices,
            taps=self.taps,
            stride=self.rows.stride * self.columns.stride,
            input_slices=self.source.slices,
            input_loads=max(_loads(self.source, job), 1),
            finish_loads=sum(_own_loads(value) for value in job.members if value is not tail)
            - _loads(self.source, job),
            tail=tail
            and Tail(
                *tail.shape[1:3],
                tail.rows.stride,
                tail.columns.stride,
                tail.rows.span,
                tail.columns.span,
                _own_loads(tail),
            ),
            half=settings.half,
        )

    def _define_weight(self, shader: Shader, layout: Layout, half: bool) -> None:
        """`vec4 weight(int block, int step, int lane, int n)`, where a block is a set's run of output slices."""
        if isinstance(self.weights, Constant):
            shader.declare(weight_function(shader, self._packed(self.weights.data, layout), half))
        else:
            read = shader.function(self.weights)
            shader.declare(render_kernel("conv_weights", conv=self, layout=layout, read=read))

    def _packed(self, weights: Array, layout: Layout) -> Array:
        """[block, lane, step, n, 4]: the threads of a group read one run of memory."""
        sets, _, _, inputs, outputs = weights.shape
        steps, width = self.taps * self.source.slices, 4 * layout.block_slices
        if inputs % 4 or outputs % width:
            padded = np.zeros((*weights.shape[:3], 4 * self.source.slices, layout.blocks * width), np.float32)
            padded[..., :inputs, :outputs] = weights
            weights = padded
        packed = np.zeros((sets, layout.blocks, 4, layout.chunks * layout.chunk, width), np.float32)
        packed[:, :, :, :steps] = weights.reshape(sets, steps, 4, layout.blocks, width).transpose(0, 3, 2, 1, 4)
        return packed.reshape(sets * layout.blocks, 4, -1, layout.block_slices, 4)

    def _region(self, tail: Sliding | None, layout: Layout, first: int, last: int) -> Box:
        first, last = first // layout.blocks, last // layout.blocks
        if not tail:
            per_set = self.pixels // self.sets
            low, high = (
                tile // layout.tiles * per_set + tile % layout.tiles * layout.block_pixels for tile in (first, last)
            )
            return pixel_region(self, low, high + layout.block_pixels - 1)
        batch, rows, _ = box_of(
            unflatten(Index("_", first, last), (self.shape[0], layout.tiles_down, layout.tiles_across))
        )
        # A patch at an edge is pushed back inside the image, where it covers more than its own tile needs.
        height, margin = layout.tiling.tile_height, layout.patch_height
        span = max(rows[0] * height - margin, 0), min((rows[1] + 1) * height + margin, tail.shape[1] - 1)
        return batch, span, *whole(tail.shape[2:])


def _own_loads(value: Value) -> int:
    if isinstance(value, Sliding | Bilinear):
        return value.taps * len(value.inputs)
    return 0


def _loads(value: Value, job: Job) -> int:
    """The loads of the windows that this job computes for a slice of `value`."""
    needed, loads = {value}, 0
    for member in reversed(job.members):
        if member in needed:
            needed.update(member.inputs)
            loads += _own_loads(member)
    return loads
