"""`Classifier`: the likeliest classes of a whole frame."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL.ImageFont import FreeTypeFont

from .. import vision
from ..core.checks import checked_count
from ..core.errors import ArgumentError, ModelError
from ..pipelines import xp
from .network import Framing, Labels, Network, Source
from .objects import names_for_text
from .task import Task

#: The side of the input of a model that takes any size.
_USUAL_SIZE = 224
#: Ultralytics' classifiers see the middle of a picture, and TFLite's all of it.
_CROPPED, _STRETCHED = Framing("crop", antialias=True), Framing(antialias=True, has_usual_scale=False)


class Classes(NamedTuple):
    """The numbers of the best classes, best first, and their probabilities. A number indexes the task's `labels`."""

    classes: Any
    scores: Any


class Classifier(Task):
    """Gives the `top` likeliest `Classes`. Logits become probabilities by a softmax.

    Pixels are scaled as the metadata says, or else to a quantised input's range, unless `value_range`, or `mean`
    and `std`, are given. The other arguments are those of `Detector`.
    """

    #: The names of the classes by number, or None.
    labels: list[str] | None

    def __init__(
        self,
        model: Source,
        *,
        labels: Labels | None = None,
        font: FreeTypeFont | None = None,
        top: int = 5,
        size: Sequence[int] | None = None,
        value_range: Sequence[float] | None = None,
        mean: Any = None,
        std: Any = None,
        bgr: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._network = network = Network(model, size, _USUAL_SIZE, bgr)
        if not (classes := count_classes(network)):
            raise ModelError(f"expected one output with a row of scores, but got {network.describe_outputs()}")
        self._framing = _CROPPED if network.metadata.get("task") == "classify" else _STRETCHED
        self._normalisation = network.normalisation(self._framing, value_range, mean, std)
        self._top = min(checked_count("top", top, 2**24), classes)
        self.labels, self._font = network.labels(labels, classes), font

    def _run(self, frame: Any) -> Classes:
        (output,), _ = self._network.run(frame, self._framing, self._normalisation)
        scores = xp.astype(xp.reshape(output, -1), np.float32)
        if not self._network.ends_in(0, "SOFTMAX", "LOGISTIC"):
            # A model may also spell out its activation, or average its results.
            are_probabilities = xp.all((scores >= 0) & (scores <= 1)) & (abs(xp.sum(scores) - 1) < 0.01)
            scores = xp.where(are_probabilities, scores, vision.softmax(scores))
        best = xp.argsort(scores, descending=True)[: self._top]
        return Classes(xp.astype(best, np.int32), xp.take(scores, best))

    def _draw(self, frame: Any, result: Classes) -> Any:
        if not isinstance(result, Classes):
            raise ArgumentError(f"expected the result of a Classifier to draw, but got {type(result).__name__}")
        form, names = ("{:s}" if self.labels else "class {:d}:") + " {:.0%}", names_for_text(self.labels or [])
        best = result.classes[0], result.scores[0]
        return vision.draw_text(frame, [[0, 0]], form, *best, labels=names, background=1.0, font=self._font)


def count_classes(network: Network) -> int:
    """0 unless the only output is a row of scores. One number alone is a score only if it is a probability."""
    if len(network.shapes) != 1 or (size := math.prod(network.shapes[0])) not in network.shapes[0]:
        return 0
    is_real = network.model.outputs[0].dtype.kind == "f"
    return size if is_real and (size > 1 or network.ends_in(0, "LOGISTIC")) else 0
