"""`glinfer run` on frames. A picture is a video of one frame: only the way in and the way out differ."""

import argparse
import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import vision
from ..core.files import write_output
from ..delegate.runtime.gl.context import Context
from ..media.images import encode_pixels, is_image_suffix, read_picture
from ..media.paths import STANDARD_OUTPUT, suffix_of
from ..pipelines import xp
from .effects.choice import model_effect
from .effects.effect import Effect, Wanted
from .effects.of_plan import PlanEffect
from .effects.of_script import script_effect
from .jobs import Job, Source, need_pyav
from .options import describe_device, gpu_for
from .outputs import encode_arrays, is_array_file
from .runner import Runner
from .settings import SavedPlan, Script
from .sinks import Sinks
from .terminal import Result, busy, progress


def run_frames(
    source: Source, options: argparse.Namespace, stills: list[Job], videos: list[Job], sinks: Sinks
) -> Result:
    first = (stills + videos)[0]
    writes_arrays = bool(first.output and is_array_file(first.output))
    is_lone_still = not (videos or options.draw or sinks.window or os.path.isdir(options.inputs[0]))
    wanted = Wanted(bool(sinks.window or (first.output and not writes_arrays)), is_lone_still, writes_arrays)
    with contextlib.ExitStack() as stack:
        gpu = None if options.cpu else stack.enter_context(gpu_for(options))
        context = gpu.context if gpu else None
        effect = _effect_for(source, options, first, wanted, context)
        if context and not sinks.window:  # or else each call would make it current, and release it again
            stack.enter_context(context)

        def runner_for(before: Callable[..., Any], after: Callable[..., Any]) -> Runner:
            return Runner(effect, before, after, context, options.precision)

        result = describe_device(gpu) if gpu else {}
        with contextlib.closing(runner_for(vision.as_picture, _as_bytes)) as runner:
            result["runs"] = [_run_still(runner, job, sinks) for job in progress(stills, "Running")]
        for job in videos:
            result.setdefault("videos", []).append(_run_video(runner_for, options, job, sinks))
    return result


def _effect_for(
    source: Source, options: argparse.Namespace, job: Job, wanted: Wanted, context: Context | None
) -> Effect:
    if isinstance(source, SavedPlan):  # which shows how far it has loaded
        assert context
        return PlanEffect(source, options, job.inputs[1:], wanted, context)
    with busy("Loading the model"):
        if isinstance(source, Script):
            assert context
            with context:  # the file may call its pipeline, whose states then stay in the current context
                return script_effect(source, options, job.inputs[1:], wanted)
        return model_effect(source, options, job.inputs, job.position, wanted, context)


def _as_bytes(drawn: Any, *_: Any) -> tuple[Any]:
    """Grey stays grey."""
    picture = vision.as_picture(drawn, channels="l" if drawn.ndim == 2 or drawn.shape[-1] == 1 else "rgb")
    return (xp.astype(xp.round(xp.clip(picture[0], 0, 1) * 255), np.uint8),)


def _run_still(runner: Runner, job: Job, sinks: Sinks) -> Result:
    """Each picture finds the effect in its first state."""
    path, effect = job.inputs[job.position], runner.effect
    frame = read_picture(path, "an image or a video")
    runner.reset()
    drawn, found = runner.run((frame[None],))
    arrays = {name: np.asarray(array) for name, array in found.items()}
    described = effect.describe(arrays)
    if sinks.write_line:
        sinks.write_line({"input": path} | described)
    if job.output and effect.wanted.arrays:
        write_output(job.output, encode_arrays([*arrays.items()], job.output))
    if drawn:
        pixels = np.asarray(drawn[0])
        plain = pixels[..., 0] if pixels.shape[2] == 1 else pixels
        if job.output == STANDARD_OUTPUT:
            sys.stdout.buffer.write(encode_pixels(plain, ".png"))
        elif job.output and is_image_suffix(suffix_of(job.output)):
            write_output(job.output, encode_pixels(plain, suffix_of(job.output)))
        if sinks.window:
            sinks.window.show(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
            sinks.window.wait_for_key()
    return {"inputs": job.inputs, "drawn": effect.name, **described}


def _run_video(runner_for: Callable[..., Runner], options: argparse.Namespace, job: Job, sinks: Sinks) -> Result:
    need_pyav()
    from .playing import play

    return play(runner_for, options, job, sinks)
