"""Run a model, a pipeline or a plan on pictures, arrays, a video, a camera or a folder, and draw or list the result."""

import argparse
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..core.errors import ArgumentError
from ..core.files import check_outputs, writing
from ..interpreter.entry import Entry
from ..interpreter.readers.container import member_names
from ..media.paths import STANDARD_OUTPUT
from .arrays import run_arrays
from .jobs import Job, Source, files_read, holds_array, list_jobs, makes_folder
from .options import add_model_options, add_picture_options, read_entry
from .outputs import is_array_file
from .plans import is_plan
from .settings import Bundle, SavedPlan, script_at
from .sinks import open_sinks
from .terminal import Result, harmless, table

_DRAWINGS = "boxes", "tracks", "points", "mask", "blur", "picture", "label", "none"
#: The options that describe one model. A plan has the last five too.
_OF_A_MODEL = "cpu", "shape", "member", "labels", "draw", "min_score", "signature", "value_range", "mean", "std", "bgr"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser, also="; or a .glplan, or a .py file with a pipeline, as FILE.py or FILE.py:NAME")
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="an image, a .npy file, a video or a camera (/dev/video0) for each input, in order. A model with one "
        "input runs once for each file, and also takes a folder",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="a .npz or .npy file, a picture, a video, a virtual webcam (/dev/video10), - for standard output, "
        "or for a folder another folder",
    )
    parser.add_argument("--labels", metavar="FILE", help="class names, one to a line (default: the model's own)")
    parser.add_argument("--top", type=int, default=5, metavar="N", help="how many classes to print (default: 5)")
    parser.add_argument("--cpu", action="store_true", help="use the NumPy kernels, and no GL")
    group = parser.add_argument_group("results")
    group.add_argument(
        "--draw", choices=_DRAWINGS, help="which task to run and draw (default: the one that the file is for)"
    )
    group.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument of the task or the pipeline, or a parameter of the plan, as in classes=person,car",
    )
    group.add_argument(
        "--min-score", type=float, metavar="S", help="of a box or a subject (default: the model's usual one)"
    )
    group.add_argument("--jsonl", metavar="FILE", help="write a line of JSON for each frame; - is standard output")
    group.add_argument("--show", action="store_true", help="show the result in a window")
    group = parser.add_argument_group("video", "It needs PyAV: pip install 'glinfer[video]'")
    group.add_argument("--frames", type=int, metavar="N", help="stop after this many")
    group.add_argument(
        "--codec", metavar="NAME[,KEY=VALUE...]", help="an encoder and its options, as in libx264,crf=18"
    )
    group.add_argument("--fps", type=float, metavar="RATE", help="of a video made from a folder (default: 25)")
    add_picture_options(parser)


def execute(options: argparse.Namespace) -> Result:
    source = _read_source(options)
    _check_numbers(options)
    stills, videos = list_jobs(source, options)
    _check_options(options, stills, videos)
    if videos and options.output is None and options.jsonl is None and not (options.show or options.json):
        options.jsonl = STANDARD_OUTPUT

    result: Result = {"renderer": None, "is_software": None, "runs": [], "output": options.output}
    with _stopped_by_signals(), open_sinks(options) as sinks:
        if makes_folder(options):
            with writing(options.output):
                Path(options.output).mkdir(exist_ok=True)
        if isinstance(source, Entry) and not videos and _wants_arrays(source, options, stills[0]):
            result |= run_arrays(source, options, stills, sinks)
        else:
            from .frames import run_frames  # only now, so that a model runs on arrays with no GL

            result |= run_frames(source, options, stills, videos, sinks)
    return result | ({} if options.jsonl is None else {"jsonl": options.jsonl})


def _read_source(options: argparse.Namespace) -> Source:
    source: Source
    unused: tuple[str, ...]
    if script := script_at(options.model):
        source, kind, unused = script, "a .py file, which opens its own models", _OF_A_MODEL
    elif is_plan(options.model):
        source, kind, unused = _read_plan(options), "a plan, which is compiled already", _OF_A_MODEL[:-5]
        unused += ("precision",) * (options.precision != "float32")
    elif options.member is None and os.path.isfile(options.model) and len(member_names(options.model)) > 1:
        source, kind = Bundle(options.model), "a whole bundle: choose one of its models with --member"
        unused = "cpu", "shape", "signature"
    else:
        return read_entry(options)
    if given := [name for name in unused if getattr(options, name)]:
        raise ArgumentError(f"expected no --{given[0].replace('_', '-')} with {kind}")
    return source


def _read_plan(options: argparse.Namespace) -> SavedPlan:
    from ..native.plans import read_plans
    from ..pipelines.plan_calls import KEY

    plans = read_plans(Path(options.model).read_bytes())
    plan = next((each for each in plans if each.name == options.signature), plans[0])
    return SavedPlan(sum(not (slot.is_output or slot.plane) for slot in plan.slots), KEY not in plans[0].metadata)


def _wants_arrays(entry: Entry, options: argparse.Namespace, job: Job) -> bool:
    """Whether the model's outputs are to be given as they are."""
    is_for_arrays = job.output is not None and is_array_file(job.output)
    if is_for_arrays or all(map(holds_array, job.inputs)):
        if options.draw or options.show or options.set or job.output == STANDARD_OUTPUT:
            got = f"-o {job.output!r}" if is_for_arrays else job.inputs
            raise ArgumentError(f"expected a picture or a video with --draw, --show, --set and -o -, but got {got}")
        return True
    if job.output or options.draw or options.show or options.set or options.jsonl:
        return False
    from .effects.choice import finds_subjects

    return not (os.path.isfile(job.inputs[job.position]) and finds_subjects(entry, options))


def _check_numbers(options: argparse.Namespace) -> None:
    for flag, count in (("--top", options.top), ("--frames", options.frames)):
        if count is not None and count < 1:
            raise ArgumentError(f"expected {flag} to be 1 or more, but got {count}")
    if options.min_score is not None and not 0 <= options.min_score <= 1:
        raise ArgumentError(f"expected --min-score to be from 0 to 1, but got {options.min_score}")
    if options.fps is not None and not 0.001 <= options.fps <= 1000:
        raise ArgumentError(f"expected --fps to be from 0.001 to 1000, but got {options.fps}")


def _check_options(options: argparse.Namespace, stills: list[Job], videos: list[Job]) -> None:
    if options.frames and not videos:
        raise ArgumentError("expected a video or a camera with --frames, but got none")
    if options.codec is not None and not any(job.output for job in videos):
        raise ArgumentError("expected -o to name a video with --codec")
    if options.fps and not any(os.path.isdir(path) for job in videos for path in job.inputs):
        raise ArgumentError("expected --fps only for a video made from a folder: any other keeps its own timestamps")
    if [options.jsonl, options.output].count(STANDARD_OUTPUT) + options.json > 1:
        raise ArgumentError("expected only one of --json, --jsonl - and -o -, since each writes to standard output")
    if options.output == STANDARD_OUTPUT and sys.stdout.isatty():
        raise ArgumentError("expected a pipe or a file as standard output with -o -, but got a terminal")
    if options.jsonl not in (None, STANDARD_OUTPUT):
        read = [path for job in stills + videos for path in job.inputs]
        check_outputs([options.jsonl], [*files_read(options), *read], "--jsonl")
        if Path(options.jsonl).resolve() in (Path(job.output).resolve() for job in stills + videos if job.output):
            raise ArgumentError(f"expected -o and --jsonl to name two files, but both are {options.jsonl!r}")


@contextlib.contextmanager
def _stopped_by_signals() -> Iterator[None]:
    """`kill` and a closed terminal act as Ctrl-C does, so that no temporary file stays behind."""
    is_main = threading.current_thread() is threading.main_thread()
    known = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]  # Windows has no SIGHUP
    taken = [each for each in known if is_main and signal.getsignal(each) == signal.SIG_DFL]
    for each in taken:
        signal.signal(each, signal.default_int_handler)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)


def show(result: Result) -> list[str]:
    if STANDARD_OUTPUT in (result.get("jsonl"), result["output"]):
        return []
    lines = []
    for run in result["runs"]:
        lines += [harmless(run["inputs"][0])] * (len(result["runs"]) > 1)
        for output in run.get("outputs", []):
            lines += _show_output(output)
        lines += _show_found(run)
    for video in result.get("videos", []):
        pace = f"{video['seconds']:.1f} s, {video['frames'] / video['seconds']:.1f} a second"
        frames = f"{video['frames']:,} frame{'s' * (video['frames'] != 1)}"
        lines.append(f"{harmless(video['input'])}: {frames} in {pace}, with --draw {video['drawn']}")
    return lines + [f"Wrote {harmless(path)}" for key in ("output", "jsonl") if (path := result.get(key))]


def _show_found(run: Result) -> list[str]:
    if run.get("boxes") == []:
        return ["No box reaches --min-score"]
    if run.get("landmarks") == []:
        return ["No subject reaches --min-score. Without a bundle or --set detector=FILE, it has to fill the picture"]
    if "boxes" in run:
        rows = ((*_class_row(each, "score"), str(each["box"])) for each in run["boxes"])
        return ["Boxes, as x0, y0, x1, y1", *table(rows, "  ")]
    if "landmarks" in run:
        return [
            f"  {each['score']:8.4f}  {len(each['points'])} points, which --json lists" for each in run["landmarks"]
        ]
    if "mask" in run:
        return ["Shares of the pixels", *table((_class_row(each, "share") for each in run["mask"]), "  ")]
    return table((_class_row(each, "score") for each in run.get("top", [])), "  ")


def _class_row(entry: Result, key: str) -> tuple[str, ...]:
    return f"{entry[key]:8.4f}", f"{entry['index']:4}", entry["label"] or ""


def _show_output(output: Result) -> list[str]:
    spread = ", ".join(f"{name} {output[name]:.4g}" for name in ("min", "mean", "max") if name in output)
    kind = f"{output['dtype']} {output['shape']}" if "dtype" in output else ""
    lines = [f"{harmless(output['name'])}  {kind}  {spread}".rstrip()]
    if "top" in output:
        lines += table((_class_row(each, "score") for each in output["top"]), "  ")
    elif "labels" in output:
        lines.append("  " + ", ".join(harmless(label or "?") for label in output["labels"]))
    elif values := np.ravel(output.get("values", [])).tolist():
        lines.append("  " + " ".join(f"{value:.4g}" if isinstance(value, float) else f"{value}" for value in values))
    return lines
