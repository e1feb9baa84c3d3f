"""Run a model or a plan on pictures, arrays, a video, a camera or a folder. Print, draw or write what it finds."""

import argparse
import contextlib
import math
import os
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import ArgumentError
from ..core.files import check_outputs, writing
from ..core.plan import Plan
from ..interpreter.entry import Entry
from .images import is_image_suffix
from .options import add_model_options, add_picture_options, read_entry
from .outputs import check_suffix
from .plans import is_plan
from .sinks import Sinks, open_sinks
from .sources import MUXERS, is_video, list_folder, suffix_of
from .stills import Job, run_stills
from .terminal import Result, harmless, table

_VIEWS = "boxes", "points", "mask", "blur", "picture", "label", "none"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser, also=", or a .glplan")
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="an image, a .npy file, a video or a camera (/dev/video0) for each input, in order. A model with one "
        "input runs once for each file, and also takes a folder",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="a .npz or .npy file, a picture, a video, or for a folder another folder"
    )
    parser.add_argument("--labels", metavar="FILE", help="class names, one to a line (default: the model's own)")
    parser.add_argument("--top", type=int, default=5, metavar="N", help="how many classes to print (default: 5)")
    parser.add_argument("--cpu", action="store_true", help="use the NumPy kernels, and no GL")
    group = parser.add_argument_group("results")
    group.add_argument("--draw", choices=_VIEWS, help="how to show the outputs (default: by their shapes)")
    group.add_argument("--min-score", type=float, metavar="S", help="of a box (default: 0.5) or a key point (0.3)")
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
    is_folder = len(options.inputs) == 1 and os.path.isdir(options.inputs[0])
    makes_folder = is_folder and options.output is not None and suffix_of(options.output) not in MUXERS
    stills, videos = (
        _jobs_in_folder(options) if is_folder and (makes_folder or not options.output) else _jobs(source, options)
    )
    _check_options(options, stills, videos)
    if videos and options.output is None and options.jsonl is None and not (options.show or options.json):
        options.jsonl = "-"

    result: Result = {"renderer": None, "is_software": None, "runs": [], "output": options.output}
    with _stopped_by_signals(), open_sinks(options) as sinks:
        if makes_folder:
            with writing(options.output):
                Path(options.output).mkdir(exist_ok=True)
        if stills:
            result |= run_stills(source, options, stills, sinks, keeps_maps=not (is_folder or options.draw))
        for job in videos:
            video = _run_video(source, options, job, sinks)
            result |= video.pop("device")
            result.setdefault("videos", []).append(video)
    return result | ({} if options.jsonl is None else {"jsonl": options.jsonl})


def _read_source(options: argparse.Namespace) -> Entry | Plan:
    if not is_plan(options.model):
        return read_entry(options)
    from .plan_network import read_plan  # only now, so that a model runs with no GL

    return read_plan(options)


def _run_video(source: Entry | Plan, options: argparse.Namespace, job: Job, sinks: Sinks) -> Result:
    try:
        import av  # noqa: F401
    except ImportError as error:
        raise ArgumentError(f"video needs PyAV, from pip install 'glinfer[video]': {error}") from error
    from .video.command import run_video

    return run_video(source, options, job, sinks)


def _jobs(source: Entry | Plan, options: argparse.Namespace) -> tuple[list[Job], list[Job]]:
    """Those on pictures and arrays, and those on videos."""
    count, output = len(source.graph.inputs) if isinstance(source, Entry) else 1, options.output
    is_series = count == 1 and len(options.inputs) > 1
    jobs = [Job([path], output) for path in options.inputs] if is_series else [Job(options.inputs, output)]
    if isinstance(source, Plan) and not options.inputs:
        raise ArgumentError("expected a picture, a video or a folder for the plan, but got none")
    if output is not None and is_series:
        raise ArgumentError(f"expected the input of one run with -o, but got those of {len(jobs)}")
    writes_video = output is not None and suffix_of(output) in MUXERS
    videos = [job for job in jobs if writes_video or any(map(is_video, job.inputs))]
    if output is not None and videos and not writes_video:
        raise ArgumentError(f"expected -o to end in one of {', '.join(MUXERS)} for a video, but got {output!r}")
    if output is not None:
        check_outputs([output], _files_read(options))
    if output is not None and not videos:
        outputs = source.graph.outputs if isinstance(source, Entry) else [s for s in source.slots if s.is_output]
        check_suffix(output, len(outputs))
    return [job for job in jobs if job not in videos], videos


def _jobs_in_folder(options: argparse.Namespace) -> tuple[list[Job], list[Job]]:
    """A result has its input's name, with one more suffix if that kind of file cannot be written."""
    (folder,), target = options.inputs, options.output
    pictures, videos = list_folder(folder)
    if target is None:
        return [Job([path], None) for path in pictures], [Job([path], None) for path in videos]
    is_new = not os.path.exists(target) and Path(target).resolve().parent.is_dir()
    is_file = is_image_suffix(suffix_of(target)) or suffix_of(target) in (".npy", ".npz")
    if not (target and (os.path.isdir(target) or (is_new and not is_file))):
        raise ArgumentError(f"expected -o to name a folder or a video, since the input is a folder, but got {target!r}")

    def job(path: str, added: str) -> Job:
        return Job([path], os.path.join(target, os.path.basename(path) + added))

    stills = [job(path, "" if is_image_suffix(suffix_of(path)) else ".png") for path in pictures]
    clips = [job(path, "" if suffix_of(path) in MUXERS else ".mp4") for path in videos]
    if repeated := [name for name, count in Counter(each.output for each in stills + clips).items() if count > 1]:
        raise ArgumentError(f"expected a name for each result, but two would be {repeated[0]!r}")
    if not is_new:
        check_outputs([each.output or "" for each in stills + clips], [*_files_read(options), *videos])
    return stills, clips


def _files_read(options: argparse.Namespace) -> list[str | None]:
    """The pictures of a folder are among them. Its videos are not, as one may be the result of an earlier run."""
    folders = filter(os.path.isdir, options.inputs)
    pictures = [path for folder in folders for path in list_folder(folder, is_quiet=True)[0]]
    return [options.model, options.labels, *options.inputs, *pictures]


def _check_numbers(options: argparse.Namespace) -> None:
    for flag, count in (("--top", options.top), ("--frames", options.frames)):
        if count is not None and count < 1:
            raise ArgumentError(f"expected {flag} to be 1 or more, but got {count}")
    if options.min_score is not None and not 0 <= options.min_score < math.inf:
        raise ArgumentError(f"expected --min-score to be 0 or more, but got {options.min_score}")
    if options.fps is not None and not 0.001 <= options.fps <= 1000:
        raise ArgumentError(f"expected --fps to be from 0.001 to 1000, but got {options.fps}")


def _check_options(options: argparse.Namespace, stills: list[Job], videos: list[Job]) -> None:
    if options.frames and not videos:
        raise ArgumentError("expected a video or a camera with --frames, but got none")
    if options.codec is not None and not any(job.output for job in videos):
        raise ArgumentError("expected -o to name a video with --codec")
    if options.fps and not any(os.path.isdir(path) for job in videos for path in job.inputs):
        raise ArgumentError("expected --fps only for a video made from a folder: any other keeps its own timestamps")
    if options.jsonl == "-" and options.json:
        raise ArgumentError("expected either --json or --jsonl -, since both write to standard output")
    if options.jsonl not in (None, "-"):
        read = [path for job in stills + videos for path in job.inputs]
        check_outputs([options.jsonl], [*_files_read(options), *read], "--jsonl")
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
    if result.get("jsonl") == "-":
        return []
    lines = []
    for run in result["runs"]:
        lines += [harmless(run["inputs"][0])] * (len(result["runs"]) > 1)
        for output in run["outputs"]:
            lines += _show_output(output)
        lines += _show_boxes(run["boxes"]) if "boxes" in run else []
    for video in result.get("videos", []):
        pace = f"{video['seconds']:.1f} s, {video['frames'] / video['seconds']:.1f} a second"
        frames = f"{video['frames']:,} frame{'s' * (video['frames'] != 1)}"
        lines.append(f"{harmless(video['input'])}: {frames} in {pace}, with --draw {video['drawn']}")
    return lines + [f"Wrote {harmless(path)}" for key in ("output", "jsonl") if (path := result.get(key))]


def _show_boxes(boxes: list[Result]) -> list[str]:
    if not boxes:
        return ["No box reaches --min-score. If one should, check --value-range"]
    rows = ((f"{b['score']:8.4f}", f"{b['index']:4}", b["label"] or "", str(b["box"])) for b in boxes)
    return ["Boxes, as x0, y0, x1, y1", *table(rows, "  ")]


def _show_output(output: Result) -> list[str]:
    spread = ", ".join(f"{name} {output[name]:.4g}" for name in ("min", "mean", "max") if name in output)
    lines = [f"{harmless(output['name'])}  {output['dtype']} {output['shape']}  {spread}".rstrip()]
    if "top" in output:
        lines += table(((f"{c['score']:8.4f}", f"{c['index']:4}", c["label"] or "") for c in output["top"]), "  ")
    elif "labels" in output:
        lines.append("  " + ", ".join(harmless(label or "?") for label in output["labels"]))
    elif output.get("values"):
        lines.append(
            "  " + " ".join(f"{value:.4g}" if isinstance(value, float) else f"{value}" for value in output["values"])
        )
    return lines
