"""Runs an effect on frames, between the array code that makes RGB of a frame and that which makes the result."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..delegate.runtime.gl.context import Context
from ..pipelines.array import traced
from ..pipelines.model import NeedsCpu
from ..pipelines.pipeline import Pipeline
from .effects.effect import Effect, Found
from .effects.of_script import PipelineEffect
from .terminal import busy, note

Planes = Sequence[Any]


class Runner:
    """The three make one pipeline. A plan, and a model with ops that need the CPU, runs between two."""

    def __init__(
        self,
        effect: Effect,
        before: Callable[[Planes], Any],
        after: Callable[[Any, Any, Planes], Planes],
        context: Context | None,
        precision: str,
    ) -> None:
        """`after` takes the effect's picture, the result of `before`, and the planes. No context means NumPy."""
        self.effect, self._before, self._after = effect, before, after
        options = {name: value for name, value in effect.options.items() if name != "context"}
        options |= {"precision": precision} if precision != "float32" else {}
        self._is_whole, self._is_compiled = effect.is_traceable, False
        self._pipelines = (
            [
                Pipeline(self._whole, context, **options),
                Pipeline(lambda planes: before(planes), context),
                Pipeline(after, context),
            ]
            if context
            else []
        )

    def run(self, planes: Planes, seconds: float = 1 / 30, out: Planes = ()) -> tuple[Planes, Found]:
        """The result's planes, which are none if no picture is wanted, and what the effect found."""
        with contextlib.nullcontext() if self._is_compiled else busy("Compiling"):
            result = (
                self._run_on_gpu(planes, seconds, out) if self._pipelines else self._run_in_numpy(planes, seconds, out)
            )
        self._is_compiled = True
        return result

    def reset(self) -> None:
        self.effect.reset()
        for pipeline in self._pipelines:
            pipeline.reset()

    def close(self) -> None:
        for pipeline in self._pipelines:
            pipeline.close()

    def _whole(self, planes: Planes, seconds: Any) -> tuple[Planes, Found, Any]:
        """The last result is there because a pipeline needs one, and an effect may have nothing to report."""
        frame = self._before(planes)
        drawn, found = self.effect(frame, seconds)
        return () if drawn is None else self._after(drawn, frame, planes), found, seconds

    def _run_in_numpy(self, planes: Planes, seconds: float, out: Planes) -> tuple[Planes, Found]:
        drawn, found, _ = self._whole(tuple(map(traced, planes)), seconds)
        for target, plane in zip(out, drawn, strict=False):
            target[...] = np.asarray(plane)
        return drawn, found

    def _run_on_gpu(self, planes: Planes, seconds: float, out: Planes) -> tuple[Planes, Found]:
        whole, before, after = self._pipelines
        if self._is_whole:
            try:
                drawn, found, _ = whole(planes, seconds, out=out or None)
                return drawn, found
            except NeedsCpu:
                if isinstance(self.effect, PipelineEffect):
                    raise
                note("some ops of the model run on the CPU, which costs time: `glinfer inspect` lists them")
                self._is_whole = False
        frame = before(planes)
        drawn, found = self.effect(np.asarray(frame) if self.effect.is_traceable else frame, seconds)
        return () if drawn is None else after(drawn, frame, planes, out=out or None), found
