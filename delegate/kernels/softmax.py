"""Softmax along the channels in one dispatch. A team of threads passes over each row three times."""

from ..settings import Settings
from ..shader import Shader
from ..values.index import Box, Index, unflatten, variable
from ..values.value import Use, Value
from .kernel import Anchor, Job, Kernel, ceil_div, pixel_region, render_kernel
from .reduce import team_limit

#: A longer row is worth more than one group, and so a dispatch for each pass.
LONGEST_ROW = 1 << 14


class Softmax(Anchor):
    def __init__(self, source: Value, is_log: bool) -> None:
        self.source, self.is_log = source, is_log
        super().__init__(source.shape, uses=[Use(source, repeats=3)])

    def footprints(self, box: Box) -> list[Box | None]:
        return [(*box[:-1], (0, self.channels - 1))]

    def kernel(self, job: Job, shader: Shader, settings: Settings) -> Kernel:
        threads = min(team_limit(settings), 256 if self.slices > 256 else 128)
        team = min(1 << (ceil_div(self.slices, 2) - 1).bit_length(), threads)
        rows = threads // team
        read = shader.vector(self.source, [*self.position, "s"])
        shader.declare("float peak, total;\n")
        shader.give(self, f"{read} - peak - safe_log(vec4(total))" if self.is_log else f"exp({read} - peak) / total")
        shader.define_finish(self)
        at: list[Index | str] = [*unflatten(variable("row", self.pixels), self.shape[:-1]), "s"]
        main = render_kernel("softmax", value=self, team=team, rows=rows, at=at, read=shader.vector(self.source, at))
        groups = ceil_div(self.pixels, rows)
        return Kernel(
            main, threads, groups, lambda first, last: pixel_region(self, first * rows, (last + 1) * rows - 1)
        )
