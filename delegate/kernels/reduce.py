"""Sums, products, maxima and minima over any axes."""

import math
from collections.abc import Iterable

from ..settings import Settings
from ..shader import Shader
from ..values.index import Box, unflatten, variable
from ..values.value import Use, Value
from ..values.views import Pad, reshape
from .kernel import Anchor, Job, Kernel, ceil_div, render_kernel

#: How two results combine, and the result of nothing as a float and as an int.
COMBINERS: dict[str, tuple[str, float, int]] = {
    "sum": ("a + b", 0.0, 0),
    "product": ("a * b", 1.0, 1),
    "max": ("max(a, b)", -math.inf, -(2**31)),
    "min": ("min(a, b)", math.inf, 2**31 - 1),
}
#: Above this many slices for each result, the work is spread over groups by reducing twice.
_LONG = 4096
_PART = 256


def team_limit(settings: Settings) -> int:
    """The most threads that can combine their results by halving. Some devices allow 384."""
    return 1 << (settings.limits.max_invocations.bit_length() - 1)


class Reduce(Anchor):
    """The reduced axes stay, with size 1."""

    wide = True

    def __init__(self, kind: str, source: Value, axes: Iterable[int]) -> None:
        self.kind, self.source, self.axes = kind, source, sorted(axes)
        shape = [1 if axis in self.axes else size for axis, size in enumerate(source.shape)]
        super().__init__(shape, source.is_int, [Use(source)])
        #: The sizes of the reduced axes, with the channels counted in slices.
        self.extent = [(*source.shape[:-1], source.slices)[axis] for axis in self.axes]
        self.steps = math.prod(self.extent)

    def footprints(self, box: Box) -> list[Box | None]:
        sizes = self.source.shape
        return [tuple((0, sizes[axis] - 1) if axis in self.axes else span for axis, span in enumerate(box))]

    def kernel(self, job: Job, shader: Shader, settings: Settings) -> Kernel:
        count, limits = self.pixels * self.slices, settings.limits
        across_channels = len(self.shape) - 1 in self.axes
        threads = min(team_limit(settings), 512 if self.steps > 1024 else 256 if self.steps > 256 else 128)
        # As many threads share a result as it takes to fill the device, each with two steps or more.
        wanted = max(ceil_div(limits.compute_units * 1024, count), ceil_div(self.steps, 64))
        split = min(1 << (max(1, min(wanted, self.steps // 2)) - 1).bit_length(), threads)
        if not across_channels and self.slices > 1:
            split = min(split, threads // 2)  # two slices side by side fill a 32-byte memory sector
        results = threads // split

        own = unflatten(variable("result", count), (*self.shape[:-1], self.slices))
        moving = dict(zip(self.axes, unflatten(variable("step", self.steps), self.extent), strict=True))
        at = [moving.get(axis, index) for axis, index in enumerate(own)]
        read = shader.vector(self.source, at)
        shader.declare(f"{self.vector_type} total;\n")
        shader.give(self, "total")
        shader.define_finish(self)
        formula, float_start, int_start = COMBINERS[self.kind]
        main = render_kernel(
            "reduce",
            value=self,
            formula=formula,
            start=int_start if self.is_int else float_start,
            count=count,
            split=split,
            results=results,
            across_channels=across_channels,
            read=read,
            read_slice=at[-1],
            own=own,
        )
        return Kernel(
            main,
            threads,
            ceil_div(count, results),
            lambda first, last: self.box_of_slices(first * results, (last + 1) * results - 1),
        )


def reduce(kind: str, source: Value, axes: Iterable[int]) -> Value:
    """Keeps the reduced axes, with size 1."""
    rank = len(source.shape)
    axes = sorted({axis % rank for axis in axes if source.shape[axis] > 1})
    if not axes:
        return source
    result = Reduce(kind, source, axes)
    if result.steps <= _LONG:
        return result
    # The last axes go first, so that a group reads one stretch of memory, even of a tensor that is bound in parts.
    axis, *later = axes
    size, later_steps = source.shape[axis], math.prod(result.extent[1:])
    if later_steps >= _PART // 8:
        return reduce(kind, reduce(kind, source, later), axes)
    part = _PART // later_steps * (4 if axis == rank - 1 else 1)
    if size % part:
        nothing = COMBINERS[kind][2] if source.is_int else COMBINERS[kind][1]
        source = Pad(source, [(0, -size % part if i == axis else 0) for i in range(rank)], nothing)
    parts = reshape(source, (*source.shape[:axis], -1, part, *source.shape[axis + 1 :]))
    return reshape(reduce(kind, Reduce(kind, parts, [i + 1 for i in axes]), [axis]), result.shape)
