"""`load`: the task that a model's file is for."""

import inspect
from typing import Any

from ..core.errors import ArgumentError, ModelError
from ..delegate.runtime.gpu_delegate import GpuDelegate
from ..interpreter.graph import printable
from ..interpreter.readers.container import member_names
from ..pipelines.model import Model
from .classifier import Classifier, count_classes
from .detector import USUAL_SIZE, Detector, hints_for
from .face_landmarker import FaceLandmarker
from .hand_landmarker import HandLandmarker
from .heads import fitting_heads
from .network import Network, Source
from .pose_landmarker import PoseLandmarker
from .task import Task
from .tracker import Tracker

_LANDMARKERS = {"face": FaceLandmarker, "hand": HandLandmarker, "pose": PoseLandmarker}
_TASKS: dict[str, Any] = {"classifier": Classifier, "detector": Detector, "tracker": Tracker, **_LANDMARKERS}
#: By the `task` in Ultralytics' metadata.
_STATED = {"classify": "classifier", **dict.fromkeys(("detect", "segment", "pose", "obb"), "detector")}


def load(model: Source, /, task: str | None = None, **arguments: Any) -> Task:
    """The task for a `.tflite`, `.onnx` or `.task` file, made with these arguments.

    It goes by the metadata, and by the outputs where those leave no doubt. Otherwise the error names the values of
    `task` that fit. A tracker's arguments go to its detector, except `patience`.
    """
    if task is None:
        task, model = _recognised(model, arguments)
    if not isinstance(task, str) or task not in _TASKS:
        raise ArgumentError(f"expected task to be one of {', '.join(map(repr, _TASKS))}, but got {task!r}")
    if task == "tracker":
        own = {key: arguments.pop(key) for key in ("patience",) if key in arguments}
        return Tracker(_made(Detector, model, arguments), **own)
    return _made(_TASKS[task], model, arguments)  # type: ignore[no-any-return]


def _made(kind: Any, model: Source, arguments: dict[str, Any]) -> Any:
    """The caller does not know which class it gets, so the error for an unknown argument names it."""
    known = {name for each in (*kind.__mro__, GpuDelegate) for name in inspect.signature(each.__init__).parameters}
    if unknown := sorted(arguments.keys() - known):
        raise ArgumentError(f"expected arguments that a {kind.__name__} takes, but got {', '.join(unknown)}")
    return kind(model, **arguments)


def _recognised(source: Source, arguments: dict[str, Any]) -> tuple[str, Source]:
    """The task's name, and the model, opened if it is not a bundle."""
    if not isinstance(source, Model) and not (members := member_names(source)):
        source = Model(source)
    names = [name for name, kind in _LANDMARKERS.items() if kind.takes(source)]
    if len(names) > 1:
        raise ArgumentError(
            f"the bundle has models for several tasks: pass {' or '.join(f'task={n!r}' for n in names)}"
        )
    if names:
        return names[0], source
    if not isinstance(source, Model):
        if len(members) > 1:
            raise ModelError(
                f"expected the bundle of a face, hand or pose landmarker, but got one with "
                f"{', '.join(map(printable, members))}: pass one as glinfer.Model(path, member=...)"
            )
        source = Model(source)
    return _by_outputs(Network(source, arguments.get("size"), USUAL_SIZE), arguments), source


def _by_outputs(network: Network, arguments: dict[str, Any]) -> str:
    if stated := _STATED.get(network.metadata.get("task", "")):
        return stated
    heads = fitting_heads(network, hints_for(network, arguments.get("labels"), arguments.get("kpt_shape")))
    if "head" in arguments or any(head.is_certain for head in heads):
        return "detector"
    choices = [f"head={head.name!r}" for head in heads]
    if count_classes(network):
        # An embedding is a row too.
        if network.labels(arguments.get("labels")) or network.ends_in(0, "SOFTMAX", "LOGISTIC"):
            return "classifier"
        choices.append("task='classifier'")
    outputs = network.describe_outputs()
    if not choices:
        raise ModelError(
            f"expected the outputs of a classifier, a detector, a landmarker or a segmenter, or a picture, but got "
            f"{outputs}: glinfer.Model gives their values"
        )
    raise ArgumentError(
        f"the model's metadata does not say what its outputs {outputs} mean: pass {' or '.join(choices)}"
    )
