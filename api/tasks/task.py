"""What all tasks share: running alone or inside a pipeline, drawing and saving."""

import os
from typing import Any, Self

import numpy as np

from .. import vision
from ..core.errors import ArgumentError
from ..delegate.runtime.report import Report
from ..delegate.runtime.tensors.tensor import is_on_gpu
from ..pipelines.anywhere import downloaded_picture
from ..pipelines.arguments import as_array, is_input
from ..pipelines.array import holds_traced, traced
from ..pipelines.model import NeedsCpu
from ..pipelines.pipeline import Pipeline
from ..pipelines.pixel_scale import check_floats
from ..pipelines.structures import flatten, unflatten
from ..pipelines.trace import active_trace

#: So many of a frame's floats tell their scale.
_SAMPLES = 4096


class Task:
    """Call it on a frame, alone or inside a pipeline. The options are those of `GpuDelegate`.

    A texture or a GpuTensor gives GpuTensors with no wait, and an array or a video frame gives arrays. Only those
    can go to a model with ops that have no GPU kernel.
    """

    #: The options of `GpuDelegate` that it was made with.
    options: dict[str, Any]

    def __init__(self, **options: Any) -> None:
        self.options = options
        self._running = Pipeline(self._run, **options)
        self._drawing = Pipeline(self._draw_on_frame, **options)
        self._needs_cpu = False

    def __call__(self, frame: Any, /, **settings: Any) -> Any:
        """Gives a named tuple, whose coordinates are the frame's pixels."""
        if holds_traced(frame) and not active_trace():  # a pipeline's function is being run in NumPy
            return self._run(frame, **settings)
        _check_frame(frame)
        if self._needs_cpu and _is_from_host(frame):
            return self._run_on_host(frame, **settings)
        try:
            return like_input(frame, self._running(frame, **settings))
        except NeedsCpu:
            if not _is_from_host(frame):
                raise
        self._needs_cpu = True
        return self._run_on_host(frame, **settings)

    def draw(self, frame: Any, result: Any, /, *, out: Any = None, **style: Any) -> Any:
        """Gives the frame with the result on it. `out` is a texture, GpuTensor or array to put it in."""
        if holds_traced(frame) and not active_trace() and out is None:
            return self._draw_on_frame(frame, result, **style)
        _check_frame(frame)
        picture = self._drawing(frame, result, out=out, **style)
        return downloaded_picture(picture) if out is None and _is_from_host(frame) else picture

    def save(self, path: str | os.PathLike[str], frame: Any, /, *, out: Any = None, **settings: Any) -> None:
        """Writes a plan for the C library that gives the result. With `out`, the drawn frame comes first."""
        if out is None:
            self._running.save(path, frame, **settings)
            return

        def run_and_draw(frame: Any, **settings: Any) -> dict[str, Any]:
            result = self._run(frame, **settings)
            return {"picture": self._draw_on_frame(frame, result), **result._asdict()}

        Pipeline(run_and_draw, **self.options).save(path, frame, out=out, **settings)

    def reset(self) -> None:
        """Forgets the earlier frames, as a new video needs."""
        self._running.reset()

    def report(self) -> Report:
        """Covers the calls outside pipelines."""
        return self._running.report()

    def close(self) -> None:
        """Frees its weights and working memory on the GPU."""
        self._running.close()
        self._drawing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, frame: Any) -> Any:
        raise NotImplementedError

    def _draw(self, frame: Any, result: Any) -> Any:
        raise NotImplementedError

    def _draw_on_frame(self, frame: Any, result: Any, **style: Any) -> Any:
        """The planes of a video frame are drawn on as RGB."""
        return self._draw(vision.as_picture(frame) if isinstance(frame, tuple) else frame, result, **style)

    def _run_on_host(self, frame: Any, **settings: Any) -> Any:
        """NumPy does all but the model's own ops."""
        return _as_arrays(self._run(unflatten(frame, (traced(as_array(each)) for each in flatten(frame))), **settings))


def check_scale(picture: Any) -> None:
    """Raises for an array of floats that go up to 255."""
    if isinstance(picture, np.ndarray) and picture.dtype.kind == "f":
        check_floats(picture.flat[:: picture.size // _SAMPLES + 1])


def like_input(given: Any, result: Any) -> Any:
    """Downloads the result if what was given came from the host."""
    return _as_arrays(result) if _is_from_host(given) else result


def _check_frame(frame: Any) -> None:
    for plane in frame if isinstance(frame, list | tuple) else [frame]:
        if not is_input(plane):
            raise ArgumentError(
                "expected the frame to be an RGB array, a video frame, a texture or a GpuTensor, but got "
                f"{type(plane).__name__}: for a file, pass np.asarray(Image.open(path).convert('RGB'))"
            )
        check_scale(plane)


def _is_from_host(given: Any) -> bool:
    return not (active_trace() or any(map(is_on_gpu, flatten(given))))


def _as_arrays(result: Any) -> Any:
    return unflatten(result, map(np.asarray, flatten(result)))
