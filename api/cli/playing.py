"""Runs one video from its first frame to its last."""

import argparse
import contextlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import video, vision
from ..converters.video_frames import upright_rgb
from ..video.formats import FrameFormat, bytes_of
from ..video.loopback import Pace
from ..video.planes import picture_of, redrawn_samples, samples_of, stored_planes, upright_samples
from ..video.writer import format_for
from .jobs import Job
from .runner import Planes, Runner
from .sinks import Sinks
from .terminal import Result, busy, progress


class _Conversion:
    """The array code on both sides of an effect."""

    def __init__(self, source: FrameFormat, format_for: Callable[[tuple[int, int]], FrameFormat]) -> None:
        self._source, self._format_for = source, format_for
        #: Of the result. It follows from the size of the effect's picture, so the first frame settles it.
        self.target: FrameFormat | None = None

    def before(self, planes: Planes) -> Any:
        return picture_of(upright_samples(planes, self._source), self._source.yuv)

    def after(self, drawn: Any, frame: Any, planes: Planes) -> Planes:
        picture = drawn.__array_namespace__().asarray(vision.as_picture(drawn))
        self.target = target = self.target or self._format_for((int(picture.shape[1]), int(picture.shape[2])))
        if (target.upright_size, target.yuv) != (self._source.upright_size, self._source.yuv):
            return stored_planes(samples_of(picture, target.yuv), target)
        return stored_planes(redrawn_samples(picture, frame, upright_samples(planes, self._source), target.yuv), target)


def play(runner_for: Callable[..., Runner], options: argparse.Namespace, job: Job, sinks: Sinks) -> Result:
    start, path = time.perf_counter(), job.inputs[job.position]
    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(video.Reader(path, frames=options.frames, fps=options.fps))
        source = reader.decoder.format
        conversion = _Conversion(source, lambda size: format_for(job.output, source, size))
        runner = stack.enter_context(contextlib.closing(runner_for(conversion.before, conversion.after)))
        runner.effect.yuv, writer = source.yuv, None
        if runner.effect.wanted.picture:
            # The writer needs the result's size before any frame is read, since it decides on deinterlacing.
            runner.run(bytes_of(reader.decoder.first))
        if job.output and conversion.target:
            with busy("Opening the result"):
                writer = video.Writer(job.output, reader, size=conversion.target.upright_size, codec=options.codec)
            stack.enter_context(writer)
        runner.reset()
        count = _play(reader, runner, conversion.target, writer, sinks)
        if writer:
            with busy("Finishing the file"):
                writer.close()
    names = {"input": path, "output": job.output, "drawn": runner.effect.name}
    return names | {"frames": count, "seconds": time.perf_counter() - start}


def _play(
    reader: video.Reader, runner: Runner, format: FrameFormat | None, writer: video.Writer | None, sinks: Sinks
) -> int:
    """Gives the number of frames. A camera has no last one, so Ctrl-C is its proper end."""
    count, last, pace = 0, None, Pace()
    try:
        for frame in progress(reader, "Running", reader.count, " frames"):
            result = format.new_frame() if format else None
            seconds, last = float(1 / reader.fps) if last is None else frame.time - last, frame.time
            _, found = runner.run(bytes_of(frame.item.frame), seconds, bytes_of(result) if result else ())
            if sinks.write_line:
                described = runner.effect.describe({name: np.asarray(array) for name, array in found.items()})
                place = {"input": reader.decoder.path, "frame": count, "time": round(frame.time, 6)}
                sinks.write_line(place | described)
            if sinks.window and result and format:
                if not (writer or reader.is_live):  # a file that is only watched plays at its own pace
                    pace.wait_until(frame.time)
                sinks.window.show(upright_rgb(result, format.orientation), float(format.upright_pixel_aspect))
            if writer and result:
                writer.write_stored(result)
            count += 1
    except KeyboardInterrupt:
        if not (reader.is_live and count):
            raise
    return count
