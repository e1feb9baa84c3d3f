"""Runs one video from its first frame to its last."""

import argparse
import contextlib
import os
import time
from collections.abc import Callable, Iterator

from ...converters.video_frames import upright_rgb
from ...core.errors import ArgumentError
from ...core.files import replacing
from ...core.plan import Plan
from ...interpreter.entry import Entry
from ..networks import ModelNetwork, Network
from ..options import describe_device, gpu_for
from ..plan_network import PlanNetwork
from ..sinks import Sinks
from ..sources import is_video, suffix_of
from ..stills import Job
from ..terminal import Result, busy, note, progress
from ..views.choice import choose_view
from .formats import FrameFormat
from .processing import Processor
from .reading import Item, Reader
from .threads import ahead, behind
from .writing import Writer, keeps_orientation


def run_video(source: Entry | Plan, options: argparse.Namespace, job: Job, sinks: Sinks) -> Result:
    start, position = time.perf_counter(), _position_of_video(job.inputs)
    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(contextlib.closing(Reader(job.inputs[position], options.fps, options.frames)))
        gpu, size = None if options.cpu else stack.enter_context(gpu_for(options)), reader.format.upright_size
        network: Network
        with busy("Loading the model"):
            if isinstance(source, Entry):
                network = ModelNetwork(source, options, job.inputs, position, size, gpu)
            else:
                assert gpu
                network = PlanNetwork(source, options, size, gpu.context)
        draws = bool(job.output or sinks.window)
        view = choose_view(network.subject, options.draw, must_draw=draws)
        is_kept = job.output is not None and keeps_orientation(job.output)
        format = reader.format.for_result(view.size_for(size), keeps_orientation=is_kept)
        context = gpu.context if gpu else None
        processor = Processor(network, view, (reader.format, format if draws else None), context, options.precision)
        write, read = None, iter(reader)
        if job.output:
            write, field_order = stack.enter_context(_encoding(job.output, reader, format, options.codec))
            read = read if field_order else reader.progressive()
        if context and not sinks.window:  # or else each call would make it current, and release it again
            stack.enter_context(context)
        items = stack.enter_context(ahead(read, drops=reader.is_live))
        frames = _play(reader, items, processor, format, write, sinks)
        device = describe_device(gpu) if gpu else {}
    if reader.damaged:
        note(f"{reader.path!r} is damaged: {reader.damaged} of its packets could not be decoded in full")
    names = {"input": reader.path, "output": job.output, "drawn": view.name}
    return names | {"frames": frames, "seconds": time.perf_counter() - start, "device": device}


def _position_of_video(paths: list[str]) -> int:
    """A file of any name may be a video, if `-o` is one."""
    videos = [i for i, path in enumerate(paths) if is_video(path) or os.path.isdir(path)]
    videos = videos or [i for i, path in enumerate(paths) if suffix_of(path) != ".npy"][:1]
    if len(videos) != 1:
        raise ArgumentError(f"expected one video among the inputs, but got {len(videos)} in {paths}")
    return videos[0]


@contextlib.contextmanager
def _encoding(
    path: str, reader: Reader, format: FrameFormat, codec: str | None
) -> Iterator[tuple[Callable[[Item], None], str | None]]:
    """Gives the function that writes, and the field order of the result."""
    with replacing(path) as file, contextlib.closing(Writer(path, file, reader, format, codec)) as writer:
        with behind(writer.write) as write:
            yield write, writer.field_order
        with busy("Finishing the file"):
            writer.finish()


def _play(
    reader: Reader,
    items: Iterator[Item],
    processor: Processor,
    format: FrameFormat,
    write: Callable[[Item], None] | None,
    sinks: Sinks,
) -> int:
    """Gives the number of frames. A camera has no last one, so Ctrl-C is its proper end."""
    count, zero = 0, None
    try:
        for frame, packets, field_order in progress(items, "Running", reader.count, " frames"):
            with contextlib.nullcontext() if count else busy("Compiling"):
                result, described = processor.process(frame, describes=bool(sinks.write_line))
            if sinks.write_line:
                sinks.write_line({"input": reader.path, "frame": count, "time": round(frame.time, 6)} | described)
            if sinks.window and result:
                if not (write or reader.is_live):  # a file that is only watched plays at its own pace
                    zero = zero or time.monotonic() - frame.time
                    time.sleep(min(max(zero + frame.time - time.monotonic(), 0), 1))
                sinks.window.show(upright_rgb(result, format.orientation), float(format.upright_pixel_aspect))
            if write and result:
                write(Item(result, packets, field_order))
            count += 1
            if count == reader.most and reader.is_live:
                break
    except KeyboardInterrupt:
        if not (reader.is_live and count):
            raise
    return count
