"""From the planes of one frame to those of its result, and to what the model found in it."""

from collections.abc import Callable, Sequence
from typing import Any

import av
import numpy as np

from ...core.arrays import Array
from ...delegate.runtime.gl.context import Context
from ...pipelines import xp
from ...pipelines.array import TracedArray, traced
from ...pipelines.model import NeedsCpu
from ...pipelines.pipeline import Pipeline
from ...pipelines.structures import flatten
from ..networks import ModelNetwork, Network
from ..terminal import Result, note
from ..views.captions import write_captions
from ..views.scene import Overlay, Scene
from ..views.view import NO_MEMORY, Found, OutputView, reported
from .formats import FrameFormat, bytes_of

Planes = Sequence[Any]


class Processor:
    """A model that is wholly on the GPU makes one pipeline. Any other, and a plan, runs between two.

    Planes go up and come down as FFmpeg holds them, with their padding, so that the host converts nothing.
    """

    def __init__(
        self,
        network: Network,
        view: OutputView,
        formats: tuple[FrameFormat, FrameFormat | None],
        context: Context | None,
        precision: str,
    ) -> None:
        """With no format for the result, nothing is drawn. With no context, all runs in NumPy."""
        self._network, self._view, (self._source, self._target) = network, view, formats
        self._row_bytes = [plane.shape[1] for plane in bytes_of(self._target.new_frame())] if self._target else []
        self._memory: Array = NO_MEMORY
        self._is_whole = context is not None and isinstance(network, ModelNetwork)

        def stage(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
            return Pipeline(function, context, **options) if context else _in_numpy(function)

        self._whole = stage(self._trace_whole, precision=precision)
        self._before = stage(lambda planes: network.prepare(self._scene(planes)))
        self._after = stage(lambda planes, outputs, memory: self._finish(self._scene(planes), outputs, memory))

    def process(self, frame: av.VideoFrame, *, describes: bool) -> tuple[av.VideoFrame | None, Result]:
        result = self._target.new_frame() if self._target else None
        found = self._run(bytes_of(frame), bytes_of(result) if result else ())
        self._memory = np.asarray(found.get("memory", NO_MEMORY))
        described: Result = {}
        if describes or self._view.has_captions:
            described = self._view.describe({key: np.asarray(array) for key, array in found.items()})
        if result and self._target:
            result.pts, result.duration, result.time_base = frame.pts, frame.duration, frame.time_base
            luma, chroma = self._target.yuv.layers
            layers = luma, Overlay(chroma.matrix[:1], 2), Overlay(chroma.matrix[1:], 2)
            planes = [*zip(self._target.upright_planes(result), layers, strict=True)]
            write_captions(self._view.captions(described), planes, self._target.yuv.white)
        return result, described

    def _run(self, planes: Planes, into: Planes) -> Any:
        if self._is_whole:
            try:
                return self._whole(planes, self._memory, out=into)[1]
            except NeedsCpu:
                note("some ops of the model run on the CPU, which costs time: `glinfer inspect` lists them")
                self._is_whole = False
        self._before(planes, out=self._network.targets)
        return self._after(planes, tuple(self._network.run()), self._memory, out=into)[1]

    def _trace_whole(self, planes: Planes, memory: Any) -> tuple[Planes, Found]:
        assert isinstance(self._network, ModelNetwork)
        scene = self._scene(planes)
        return self._finish(scene, self._network.inline(scene), memory)

    def _scene(self, planes: Planes) -> Scene:
        format = self._source
        luma, chroma = (layer.size_for(format.size)[1] for layer in format.yuv.layers)
        y, u, v = (_unpacked(traced(p), width, format) for p, width in zip(planes, (luma, chroma, chroma), strict=True))
        return Scene((y[None], xp.concat([u, v], axis=-1)[None]), format.yuv)

    def _finish(self, scene: Scene, outputs: Sequence[Any], memory: Any) -> tuple[Planes, Found]:
        arrays, listed = [traced(output) for output in outputs], self._network.subject.outputs
        found = self._view.decode(arrays[: len(listed)], scene.size, traced(memory))
        counts = (f"count {position}" for position, output in enumerate(listed) if output.counted_axis is not None)
        found |= zip(counts, arrays[len(listed) :], strict=True)
        # A pipeline must have a result, though a view may have nothing to report.
        kept = reported(found) or {"memory": traced(memory)}
        if not self._target:
            return (), kept
        white = self._source.yuv.white
        luma, chroma = (
            self._view.draw(traced(plane, np.float32) / white, layer, found, scene.size)[0]
            for plane, layer in zip(scene.planes, self._source.yuv.layers, strict=True)
        )
        planes = zip((luma, chroma[..., :1], chroma[..., 1:]), self._row_bytes, strict=True)
        return tuple(_packed(plane, row_bytes, self._target) for plane, row_bytes in planes), kept


def _unpacked(rows: TracedArray, width: int, format: FrameFormat) -> Any:
    """The upright samples, as (H, W, 1)."""
    if format.bits > 8:
        pairs = xp.reshape(rows[:, : 2 * width], (-1, width, 2)).astype(np.int32)
        return format.orientation.upright((pairs[..., :1] + 256 * pairs[..., 1:]).astype(np.uint16))
    return format.orientation.upright(rows[:, :width, None])


def _packed(plane: TracedArray, row_bytes: int, format: FrameFormat) -> TracedArray:
    """From upright samples that go from 0 to 1."""
    samples = format.orientation.stored(xp.round(xp.clip(plane, 0, 1) * format.yuv.white)).astype(np.int32)
    parts = xp.concat([samples % 256, samples // 256], axis=-1) if format.bits > 8 else samples
    rows = xp.reshape(parts, (len(samples), -1))
    if padding := row_bytes - rows.shape[1]:
        rows = xp.concat([rows, xp.zeros((len(rows), padding), dtype=np.int32)], axis=1)
    return rows.astype(np.uint8)


def _in_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    """Called as a pipeline is."""

    def run(*arguments: Any, out: Planes) -> Any:
        result = function(*arguments)
        for target, array in zip(out, flatten(result), strict=False):
            target[...] = np.asarray(array)
        return result

    return run
