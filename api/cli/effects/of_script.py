"""A pipeline or a task from a user's `.py` file."""

import argparse
import inspect
import runpy
import sys
from pathlib import Path
from typing import Any

from ...core.errors import ArgumentError
from ...pipelines.pipeline import Pipeline
from ...tasks import Task
from ..inputs import read_array_or_picture
from ..settings import Script, settings_of
from .effect import Effect, Found, Wanted
from .of_task import TaskEffect
from .results import split_result


class PipelineEffect(Effect):
    """The function's first argument takes the frames, and the next ones the other files, which become constants."""

    name = "picture"

    def __init__(self, pipeline: Pipeline, paths: list[str], settings: dict[str, Any], wanted: Wanted) -> None:
        super().__init__(wanted, pipeline.options)
        signature = inspect.signature(pipeline.function)
        try:
            signature.bind("frame", *paths, **settings)
        except TypeError as error:
            raise ArgumentError(
                f"expected a file or --set for each of the pipeline's arguments ({', '.join(signature.parameters)}), "
                f"but got {1 + len(paths)} files and {[*settings]}: {error}"
            ) from None
        defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
        settings = {name: _like_default(name, value, defaults.get(name)) for name, value in settings.items()}
        self._pipeline, self._others, self._settings = pipeline, [*map(read_array_or_picture, paths)], settings

    def __call__(self, frame: Any, seconds: Any) -> tuple[Any, Found]:
        others = map(frame.__array_namespace__().asarray, self._others)
        return split_result(self._pipeline(frame, *others, **self._settings), frame.shape[1:3], self.wanted)


def _like_default(name: str, value: Any, default: Any) -> Any:
    """Any text would count as true, and a kernel takes no int for a float."""
    if isinstance(value, str) and isinstance(default, int | float):
        expected = "true or false" if isinstance(default, bool) else "a number"
        raise ArgumentError(f"expected --set {name} to be {expected}, as its default is, but got {value!r}")
    return float(value) if isinstance(value, int) and isinstance(default, float) else value


def script_effect(script: Script, options: argparse.Namespace, others: list[str], wanted: Wanted) -> Effect:
    chosen, settings = _choose(script, _execute(script.path)), settings_of(options)
    if isinstance(chosen, Pipeline):
        return PipelineEffect(chosen, others, settings, wanted)
    if others or settings:
        raise ArgumentError(
            f"expected no more inputs and no --set for the task in {script.path!r}, which is made there"
        )
    return TaskEffect(chosen, wanted._replace(bare_mask=False))


def _execute(path: str) -> dict[str, Any]:
    """As `python` runs it, with its folder on the path, but not as `__main__`. An error in it keeps its traceback."""
    folder = str(Path(path).resolve(strict=True).parent)
    sys.path.insert(0, folder)
    try:
        return runpy.run_path(path)
    finally:
        sys.path.remove(folder)


def _choose(script: Script, names: dict[str, Any]) -> Pipeline | Task:
    """A file with a pipeline mostly has tasks too, which that calls."""
    pipelines, tasks = ([name for name, each in names.items() if isinstance(each, kind)] for kind in (Pipeline, Task))
    candidates = [name for name in pipelines + tasks if name == script.name] if script.name else pipelines or tasks
    if len(candidates) == 1:
        chosen: Pipeline | Task = names[candidates[0]]
        return chosen
    if not pipelines + tasks:
        raise ArgumentError(f"expected a function under @glinfer.pipeline, or a task, in {script.path!r}, but got none")
    raise ArgumentError(
        f"expected one of {', '.join(pipelines + tasks)} to be named, as in {script.path}:{(pipelines + tasks)[-1]}"
        + f", but got {script.name!r}" * bool(script.name)
    )
