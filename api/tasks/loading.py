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
from .heads.head import Head
from .image_to_image import ImageToImage
from .landmarker import Landmarker
from .map_choice import map_tasks_for
from .network import Network, Source
from .pose_landmarker import PoseLandmarker
from .segmenter import Segmenter
from .task import Task
from .tracker import Tracker

LANDMARKERS: dict[str, type[Landmarker]] = {"face": FaceLandmarker, "hand": HandLandmarker, "pose": PoseLandmarker}
_TASKS: dict[str, Any] = {
    "classifier": Classifier,
    "detector": Detector,
    "tracker": Tracker,
    **LANDMARKERS,
    "segmenter": Segmenter,
    "image_to_image": ImageToImage,
}
#: By the `task` in Ultralytics' metadata.
_STATED = {
    "classify": "classifier",
    "semantic": "segmenter",
    "depth": "image_to_image",
    **dict.fromkeys(("detect", "segment", "pose", "obb"), "detector"),
}


def load(model: Source, /, task: str | None = None, **arguments: Any) -> Task:
    """The task for a `.tflite`, `.onnx` or `.task` file, made with these arguments.

    It goes by the metadata, and by the outputs where those leave no doubt. Otherwise the error names the values of
    `task` or `head` that fit. A tracker's arguments go to its detector, except `patience`.
    """
    if task is None:
        task, model = recognised(model, arguments)
    if not isinstance(task, str) or task not in _TASKS:
        raise ArgumentError(f"expected task to be one of {', '.join(map(repr, _TASKS))}, but got {task!r}")
    if task == "tracker":
        own = {key: arguments.pop(key) for key in ("patience",) if key in arguments}
        return Tracker(_made(Detector, model, arguments), **own)
    return _made(_TASKS[task], model, arguments)  # type: ignore[no-any-return]


def _made(kind: Any, model: Source, arguments: dict[str, Any]) -> Any:
    """The caller does not know which class it gets, so the error for an unknown argument names it."""
    known = {name for each in (GpuDelegate, *kind.__mro__) for name in inspect.signature(each.__init__).parameters}
    if unknown := sorted(arguments.keys() - known):
        raise ArgumentError(f"expected arguments that a {kind.__name__} takes, but got {', '.join(unknown)}")
    return kind(model, **arguments)


def recognised(source: Source, arguments: dict[str, Any]) -> tuple[str, Source]:
    """The task's name, and the model, opened if it is not a bundle."""
    if not isinstance(source, Model) and not (members := member_names(source)):
        source = Model(source)
    names = [name for name, kind in LANDMARKERS.items() if kind.takes(source)]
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
    return _by_outputs(source, arguments), source


def _by_outputs(model: Model, arguments: dict[str, Any]) -> str:
    if stated := _STATED.get(model.metadata.get("task", b"").decode(errors="replace")):
        return stated
    if "head" in arguments:
        return "detector"
    heads, network = [], None
    if len(model.inputs) == 1:
        network = Network(model, arguments.get("size"), USUAL_SIZE)
        heads = fitting_heads(network, hints_for(network, arguments.get("labels"), arguments.get("kpt_shape")))
    if any(head.is_certain for head in heads):
        return "detector"
    kinds = map_tasks_for(model, arguments.get("size"), arguments.get("inputs"))
    names = [name for name, kind in _TASKS.items() if kind in kinds]
    if names == ["segmenter"] and network and heads and _may_be_heat_maps(network, arguments):
        raise _doubt(network.describe_outputs(), names, heads)
    if len(names) == 1:
        return names[0]
    if names and not network:
        raise _doubt(", ".join(str(list(each.shape)) for each in model.outputs), names, [])
    if not network:
        shapes = ", ".join(str(list(each.shape)) for each in model.inputs)
        raise ModelError(
            f"expected a model whose inputs are a picture and perhaps its states, but got {shapes}: for a model of "
            "pictures, give the values of the others with `inputs`"
        )
    if not names and count_classes(network):
        # An embedding is a row too.
        if network.labels(arguments.get("labels")) or network.ends_in(0, "SOFTMAX", "LOGISTIC"):
            return "classifier"
        names = ["classifier"]
    # Heat maps beside other outputs are as likely to be a detector's grids.
    heads = [head for head in heads if head.name != "heatmaps" or len(network.shapes) == 1]
    if names or heads:
        raise _doubt(network.describe_outputs(), names, [] if names else heads)
    raise ModelError(
        f"expected the outputs of a classifier, a detector, a landmarker or a segmenter, or a picture, but got "
        f"{network.describe_outputs()}: glinfer.Model gives their values"
    )


def _may_be_heat_maps(network: Network, arguments: dict[str, Any]) -> bool:
    """A pose model's maps are many, have no labels, and are coarser than its input."""
    shape = network.shapes[0]
    rows, _, channels = (*shape[2:], shape[1]) if network.is_channels_first else shape[1:]
    are_classes = network.labels(arguments.get("labels")) or network.ends_in(0, "SOFTMAX")
    return channels > 2 and rows < network.size[0] and not are_classes


def _doubt(outputs: str, names: list[str], heads: list[Head]) -> ArgumentError:
    choices = [*(f"task={name!r}" for name in names), *(f"head={head.name!r}" for head in heads)]
    return ArgumentError(
        f"the model's metadata does not say what its outputs {outputs} mean: pass {' or '.join(choices)}"
    )
