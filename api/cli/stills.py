"""`glinfer run` on pictures and arrays."""

import argparse
import contextlib
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..core.files import write_output
from ..core.plan import Plan
from ..interpreter.entry import Entry
from ..interpreter.graph import Tensor
from .images import decode_image, encode_pixels, fit_image, is_image_suffix
from .inputs import InputReader
from .options import describe_device, gpu_for, load
from .outputs import Outputs, Summariser, encode_outputs, find_picture, given_labels
from .sinks import Sinks
from .sources import suffix_of
from .terminal import Result, progress

if TYPE_CHECKING:
    from .views.still import Still
    from .views.view import Subject


class Job(NamedTuple):
    inputs: list[str]
    output: str | None


class _Outcome(NamedTuple):
    outputs: Outputs
    device: Result
    #: The picture among the inputs, as RGBA, and its position.
    picture: tuple[int, Array] | None
    #: That of a plan. A model's is worked out only if it is needed, since a run on arrays works with no GL.
    subject: "Subject | None" = None


def run_stills(
    source: Entry | Plan, options: argparse.Namespace, jobs: list[Job], sinks: Sinks, *, keeps_maps: bool
) -> Result:
    """With `keeps_maps`, an output that is itself shaped like a picture is written as it is, and not drawn."""
    entry = source if isinstance(source, Entry) else None
    summariser = Summariser(entry, given_labels(options), options.top)
    paths = progress([job.inputs for job in jobs], "Running")
    runs = _run_model(source, options, paths) if isinstance(source, Entry) else _run_plan(source, options, paths)
    result: Result = {"runs": []}
    with contextlib.closing(runs):
        for job, run in zip(jobs, runs, strict=True):
            if not run.picture and (options.draw or sinks.window):
                raise ArgumentError(f"expected a picture or a video with --draw and with --show, but got {job.inputs}")
            wants_picture = bool(run.picture and job.output and is_image_suffix(suffix_of(job.output)))
            is_drawn = wants_picture and not (keeps_maps and _has_map(entry, options, run))
            still = None
            if run.picture and (is_drawn or options.draw or any(sinks)):
                still = _still(entry, options, run, must_draw=is_drawn or bool(sinks.window))
            is_labelled = still is not None and still.view.name in ("boxes", "mask", "blur")
            summary = {"inputs": job.inputs, "outputs": summariser.summarise(run.outputs, is_labelled=is_labelled)}
            # The summary's own `outputs` say more than those of a view.
            result["runs"].append({"drawn": still.view.name, **still.described, **summary} if still else summary)
            result |= run.device
            if sinks.write_line and still and run.picture:
                sinks.write_line({"input": job.inputs[run.picture[0]]} | still.described)
            elif sinks.write_line:
                sinks.write_line(summary)
            if job.output is not None and still and is_drawn:
                write_output(job.output, encode_pixels(still.pixels, suffix_of(job.output)))
            elif job.output is not None:
                write_output(job.output, encode_outputs(run.outputs, job.output))
            if still and sinks.window:
                sinks.window.show(still.pixels)
                sinks.window.wait_for_key()
    return result


def _has_map(entry: Entry | None, options: argparse.Namespace, run: _Outcome) -> bool:
    """Whether an output is shaped like a picture, and is neither a detector's table nor a plan's colours."""
    if (picture := find_picture(run.outputs)) is None:
        return False
    if entry is None and picture.shape[-1] in (3, 4):  # a pipeline's finished picture, whose RGBA is not four classes
        return False
    if any(array.ndim == 4 for _, array in run.outputs):
        return True
    from .views import boxes

    return not boxes.recognise(_subject(entry, options, run))


def _subject(entry: Entry | None, options: argparse.Namespace, run: _Outcome) -> "Subject":
    from .views.subjects import subject_of_model

    if run.subject:
        return run.subject
    assert entry and run.picture
    return subject_of_model(entry, options, run.picture[0], [(tensor, array.shape) for tensor, array in run.outputs])


def _still(entry: Entry | None, options: argparse.Namespace, run: _Outcome, *, must_draw: bool) -> "Still":
    from .views.choice import choose_view
    from .views.still import Still

    assert run.picture
    view, (_, rgba) = choose_view(_subject(entry, options, run), options.draw, must_draw=must_draw), run.picture
    values = [tensor.real_values(array) for tensor, array in run.outputs]
    return Still(view, values, fit_image(rgba, rgba.shape[0], rgba.shape[1], 3))


def _run_model(
    entry: Entry, options: argparse.Namespace, groups: Iterable[list[str]]
) -> Generator[_Outcome, None, None]:
    reader, model = InputReader(entry, options), None
    with contextlib.ExitStack() as loaded:
        for paths in groups:
            inputs = reader.read(paths)
            if model is None or entry.shapes != [tensor.shape for tensor in model.inputs]:
                loaded.close()
                gpu = None if options.cpu else loaded.enter_context(gpu_for(options))
                model, device = load(entry, gpu), describe_device(gpu) if gpu else {}
            yield _Outcome(list(zip(model.outputs, model.run(inputs), strict=True)), device, reader.picture)


def _run_plan(plan: Plan, options: argparse.Namespace, groups: Iterable[list[str]]) -> Generator[_Outcome, None, None]:
    """Each picture finds the plan in its first state."""
    from ..pipelines.pipeline import Pipeline
    from .plan_network import PlanNetwork, quantization_of
    from .views.scene import Scene

    with gpu_for(options) as gpu:
        for (path,) in groups:
            rgba = decode_image(Path(path).read_bytes(), path, "an image or a video, as a plan takes")
            size = rgba.shape[0], rgba.shape[1]
            with contextlib.closing(PlanNetwork(plan, options, size, gpu.context)) as network:
                with Pipeline(lambda rgb, to=network: to.prepare(Scene((rgb,))), gpu.context) as prepare:
                    prepare(np.round(255 * fit_image(rgba, *size, 3)).astype(np.uint8)[None], out=network.targets)
                outputs = [
                    (Tensor(0, output.name, held.shape, held.dtype, quantization_of(held)), held.numpy())
                    for output, held in zip(network.subject.outputs, network.run(), strict=True)
                ]
            yield _Outcome(outputs, describe_device(gpu), (0, rgba), network.subject)
