"""Turns a model and the command's options into a task."""

import argparse
import contextlib
import re
from collections.abc import Iterator
from typing import Any

from ... import tasks
from ...core.errors import ArgumentError, DeviceError, GlinferError
from ...delegate.runtime.gl.context import Context
from ...interpreter.entry import Entry
from ...media.images import read_picture
from ...pipelines.model import Model
from ...tasks.loading import LANDMARKERS, recognised
from ...tasks.network import picture_position
from ..inputs import InputReader
from ..options import keyed
from ..outputs import given_labels
from ..settings import Bundle, settings_of
from .effect import Effect, Wanted
from .of_model import NumpyModel, ValuesEffect
from .of_task import TaskEffect

#: The task for each value of `--draw`. That for "points" depends on the model.
_TASKS = {
    "boxes": "detector",
    "tracks": "tracker",
    "mask": "segmenter",
    "blur": "segmenter",
    "picture": "image_to_image",
    "label": "classifier",
}
#: What the tasks' errors ask for, and the options that give it.
_OPTIONS = {
    **{f"task='{task}'": f"--draw {name}" for name, task in _TASKS.items() if name != "blur"},
    r"(task|head|detector)='([\w.-]+)'": r"--set \1=\2",
    r"value_range, such as .*": "--value-range, such as 0 1, -1 1 or 0 255, or --mean and --std",
    r"glinfer.Model gives their values": "--draw none lists their values, and -o with .npz writes them",
    r"pass one as glinfer.Model\(.*\)": "choose one with --member",
    r"with `inputs`": "as more files",
}


def finds_subjects(source: Entry, options: argparse.Namespace) -> bool:
    """Whether it is a detector or a landmarker, whose outputs say little until they are decoded."""
    try:
        return recognised(_open(source, options, None), {"labels": options.labels})[0] in ("detector", *LANDMARKERS)
    except GlinferError:  # such as damaged metadata, which need not stop a run
        return False


def model_effect(
    source: Entry | Bundle,
    options: argparse.Namespace,
    paths: list[str],
    position: int,
    wanted: Wanted,
    context: Context | None,
) -> Effect:
    """The file at `position` gives the frames."""
    model, settings = _open(source, options, context), settings_of(options)
    if options.draw == "none" and settings:
        raise ArgumentError("expected no --set with --draw none, which runs no task")
    if options.draw != "none":
        with _in_words_of_options():
            arguments = _arguments(source, options, paths, position, settings)
            name = settings.get("task") or _TASKS.get(options.draw)
            if not name and (options.draw or settings or wanted.picture or isinstance(source, Bundle)):
                name = _name_for_points(model, arguments) if options.draw else recognised(model, arguments)[0]
            if name := name or _name_of_task(model, arguments):
                if isinstance(model, Model) and paths[1:] and position != picture_position(model):
                    raise ArgumentError(f"expected the frames as input {picture_position(model)}, but got {paths}")
                task = _load(model, name, arguments, options, context)
                is_bare = wanted.bare_mask and "background" not in arguments
                return TaskEffect(task, wanted._replace(bare_mask=is_bare), options.draw)
    if not (isinstance(source, Entry) and isinstance(model, Model)):
        raise ArgumentError("expected one model of the bundle with --draw none: choose it with --member")
    return ValuesEffect(model, source, options, paths, position, wanted)


def _open(source: Entry | Bundle, options: argparse.Namespace, context: Context | None) -> Model | str:
    if isinstance(source, Bundle):
        return source.path
    kind = NumpyModel if options.cpu else Model
    model = kind(bytes(source.content), signature=source.signature, context=context, precision=options.precision)
    # `--shape` may also change sizes that the file does not leave open.
    resized = keyed(source, options.shape)
    model.inputs = tuple(
        info._replace(shape=source.shapes[i]) if i in resized else info for i, info in enumerate(model.inputs)
    )
    return model


def _arguments(
    source: Entry | Bundle, options: argparse.Namespace, paths: list[str], position: int, settings: dict[str, Any]
) -> dict[str, Any]:
    """Those that the user has given, by the names that the tasks have for them."""
    given_labels(options)
    given = {name: getattr(options, name) or None for name in ("labels", "value_range", "mean", "std", "bgr")}
    arguments = {name: value for name, value in given.items() if value is not None}
    if twice := settings.keys() & {*arguments, *["min_score"] * (options.min_score is not None)}:
        raise ArgumentError(f"expected --{min(twice).replace('_', '-')} or --set {min(twice)}, but got both")
    arguments |= {"background": "blur"} if options.draw == "blur" else {}
    arguments |= {name: value for name, value in settings.items() if name != "task"}
    if isinstance(background := arguments.get("background"), str) and background != "blur":
        arguments["background"] = read_picture(background)
    if isinstance(classes := arguments.get("classes"), str | int):
        arguments["classes"] = [name.strip() for name in classes.split(",")] if isinstance(classes, str) else [classes]
    if paths[1:]:
        if isinstance(source, Bundle):
            raise ArgumentError(f"expected one input for a bundle, but got {len(paths)}")
        reader, tensors = InputReader(source, options), source.graph.inputs
        reader.check_count(paths)
        arrays = {i: reader.read_one(i, path) for i, path in enumerate(paths) if i != position}
        arguments["inputs"] = [tensors[i].real_values(array) for i, array in arrays.items()]
    return arguments


def _name_of_task(model: Model | str, arguments: dict[str, Any]) -> str | None:
    """None unless the file leaves no doubt."""
    try:
        return recognised(model, arguments)[0]
    except GlinferError:
        return None


def _name_for_points(model: Model | str, arguments: dict[str, Any]) -> str:
    """No shape tells heat maps from a segmenter's scores, so they are what is left."""
    if (name := _name_of_task(model, arguments)) in ("detector", *LANDMARKERS):
        return str(name)
    arguments.setdefault("head", "heatmaps")
    return "detector"


def _load(
    model: Model | str, name: str, arguments: dict[str, Any], options: argparse.Namespace, context: Context | None
) -> tasks.Task:
    own: dict[str, Any] = {"context": context, "precision": options.precision}
    if name == "classifier":
        own["top"] = options.top
    if options.min_score is not None and name in ("detector", "tracker", *LANDMARKERS):
        own["min_score"] = options.min_score
    return tasks.load(model, name, **own | arguments)


@contextlib.contextmanager
def _in_words_of_options() -> Iterator[None]:
    try:
        yield
    except DeviceError:
        raise
    except GlinferError as error:
        message = str(error)
        for pattern, option in _OPTIONS.items():
            message = re.sub(pattern, option, message)
        raise ArgumentError(message) from error
