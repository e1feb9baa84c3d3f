"""Classifiers: the name of the best class, in a corner."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.errors import ArgumentError
from ...interpreter.readers.labels import read_labels
from ...pipelines.array import TracedArray
from ..terminal import Result, note
from .scene import Size
from .view import Caption, Found, OutputView, Subject, rounded


class Label(OutputView):
    name = "label"
    has_captions = True

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._labels: dict[int, str] = {}
        try:
            self._labels = read_labels(subject.labels, math.prod(subject.outputs[0].shape)) if subject.labels else {}
        except ArgumentError as error:
            note(f"the labels are not used: {error}")

    def decode(self, outputs: list[TracedArray], frame: Size, memory: Any) -> Found:
        return {"scores": outputs[0]}

    def describe(self, found: Mapping[str, Array]) -> Result:
        scores = found["scores"].reshape(-1)
        best = np.argsort(-scores, kind="stable")[: self.subject.top]
        ranked = zip(best.tolist(), rounded(scores[best], 4), strict=True)
        return {"top": [{"index": index, "label": self._labels.get(index), "score": score} for index, score in ranked]}

    def captions(self, described: Result) -> list[Caption]:
        best = described["top"][0]
        return [Caption(f"{best['label'] or best['index']} {best['score']:.2f}", 0, 0, np.ones(3))]


def recognise(subject: Subject) -> OutputView | None:
    (_, shape, is_float, _), *others = subject.outputs
    return Label(subject) if is_float and not others and math.prod(shape) in shape and max(shape) > 1 else None
