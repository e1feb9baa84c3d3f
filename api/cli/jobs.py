"""Which files `glinfer run` takes together, and where their results go."""

import argparse
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.errors import ArgumentError
from ..core.files import check_outputs
from ..interpreter.entry import Entry
from ..media.images import is_image_suffix
from ..media.paths import MUXERS, STANDARD_OUTPUT, is_video, is_video_output, list_folder, suffix_of
from .outputs import check_suffix, is_array_file
from .settings import Bundle, SavedPlan, Script, script_at, settings_of

Source = Entry | Bundle | SavedPlan | Script


class Job(NamedTuple):
    inputs: list[str]
    output: str | None
    #: Of the input that gives the frames.
    position: int = 0


def makes_folder(options: argparse.Namespace) -> bool:
    return _is_folder(options) and options.output is not None and not is_video_output(options.output)


def list_jobs(source: Source, options: argparse.Namespace) -> tuple[list[Job], list[Job]]:
    """Those on pictures and arrays, and those on videos."""
    if _is_folder(options) and (makes_folder(options) or not options.output):
        return _jobs_in_folder(options)
    takes_one = _count_inputs(source) == 1
    output, is_series = options.output, takes_one and len(options.inputs) > 1
    groups = [[path] for path in options.inputs] if is_series else [options.inputs]
    if not (options.inputs or isinstance(source, Entry)):
        raise ArgumentError("expected a picture, a video or a folder to run it on, but got none")
    if output is not None and is_series:
        raise ArgumentError(f"expected the input of one run with -o, but got those of {len(groups)}")
    # Standard output takes a picture as a PNG, and anything else as a video.
    writes_video = output is not None and is_video_output(output)
    writes_video &= (
        output != STANDARD_OUTPUT or any(map(os.path.isdir, options.inputs)) or any(map(is_video, options.inputs))
    )
    stills: list[Job] = []
    videos: list[Job] = []
    for paths in groups:
        is_moving = writes_video or any(map(is_video, paths))
        position = _position_of_frames(paths, is_moving) if isinstance(source, Entry) else 0
        (videos if is_moving else stills).append(Job(paths, output, position))
    if output is not None and videos and not writes_video:
        raise ArgumentError(f"expected -o to end in one of {', '.join(MUXERS)} for a video, but got {output!r}")
    if output not in (None, STANDARD_OUTPUT):
        check_outputs([output], files_read(options))
        if not videos:
            check_suffix(output, len(source.graph.outputs) if isinstance(source, Entry) else 1)
    return stills, videos


def need_pyav() -> None:
    try:
        import av  # noqa: F401
    except ImportError as error:
        raise ArgumentError(f"video needs PyAV, from pip install 'glinfer[video]': {error}") from error


def holds_array(path: str) -> bool:
    if suffix_of(path) == ".npy" or not os.path.isfile(path):  # a pipe can be read only once
        return suffix_of(path) == ".npy"
    with open(path, "rb") as file:
        return file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX


def files_read(options: argparse.Namespace) -> list[str | None]:
    """The pictures of a folder are among them. Its videos are not, as one may be the result of an earlier run."""
    folders = filter(os.path.isdir, options.inputs)
    pictures = [path for folder in folders for path in list_folder(folder, is_quiet=True)[0]]
    named = [value for value in settings_of(options).values() if isinstance(value, str)]
    script = script_at(options.model)
    return [script.path if script else options.model, options.labels, *options.inputs, *pictures, *named]


def _count_inputs(source: Source) -> int | None:
    """A script has to be executed before it tells."""
    if isinstance(source, Entry):
        return len(source.graph.inputs)
    return source.input_count if isinstance(source, SavedPlan) else 1 if isinstance(source, Bundle) else None


def _is_folder(options: argparse.Namespace) -> bool:
    return bool(options.inputs) and os.path.isdir(options.inputs[0])


def _position_of_frames(paths: list[str], is_moving: bool) -> int:
    """A file of any name may be a video, if `-o` is one."""
    videos = [i for i, path in enumerate(paths) if is_video(path) or os.path.isdir(path)]
    places = videos or [i for i, path in enumerate(paths) if not holds_array(path)][:1]
    if is_moving and len(places) != 1:
        raise ArgumentError(f"expected one video among the inputs, but got {len(places)} in {paths}")
    return places[0] if places else 0


def _jobs_in_folder(options: argparse.Namespace) -> tuple[list[Job], list[Job]]:
    """A result has its input's name, with one more suffix if that kind of file cannot be written."""
    (folder, *others), target = options.inputs, options.output
    pictures, videos = list_folder(folder)
    if target is None:
        return [Job([path, *others], None) for path in pictures], [Job([path, *others], None) for path in videos]
    is_new = not os.path.exists(target) and Path(target).resolve().parent.is_dir()
    is_file = is_image_suffix(suffix_of(target)) or is_array_file(target)
    if not (target and (os.path.isdir(target) or (is_new and not is_file))):
        raise ArgumentError(f"expected -o to name a folder or a video, since the input is a folder, but got {target!r}")

    def job(path: str, added: str) -> Job:
        return Job([path, *others], os.path.join(target, os.path.basename(path) + added))

    stills = [job(path, "" if is_image_suffix(suffix_of(path)) else ".png") for path in pictures]
    clips = [job(path, "" if suffix_of(path) in MUXERS else ".mp4") for path in videos]
    if repeated := [name for name, count in Counter(each.output for each in stills + clips).items() if count > 1]:
        raise ArgumentError(f"expected a name for each result, but two would be {repeated[0]!r}")
    if not is_new:
        check_outputs([each.output or "" for each in stills + clips], [*files_read(options), *videos])
    return stills, clips
