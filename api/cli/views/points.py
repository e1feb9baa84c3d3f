"""Key points, and the limbs between those of a body."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ... import vision
from ...core.arrays import Array
from ...pipelines import xp
from ...pipelines.array import TracedArray, traced
from ..terminal import Result
from .scene import Overlay, Size
from .view import COLOURS, Found, OutputView, Subject, line_width, rounded

#: From the outputs to points (x, y) from 0 to 1, and their scores.
Decoder = Callable[[list[TracedArray]], tuple[TracedArray, TracedArray]]

_MIN_SCORE = 0.3
_COCO_POINTS = 17
_LEFT_LIMBS = [(1, 3), (5, 7), (7, 9), (5, 11), (11, 13), (13, 15)]
#: In COCO's order, each point on the right follows its twin on the left.
_LIMBS = np.array([(0, 1), (0, 2), (5, 6), (11, 12), *_LEFT_LIMBS, *np.add(_LEFT_LIMBS, 1)])
#: The sizes of the first output of MediaPipe's models of a hand and of a face: x, y and depth, in pixels.
_LANDMARK_SIZES = 21 * 3, 468 * 3


class Points(OutputView):
    name = "points"

    def __init__(self, subject: Subject, decoder: Decoder) -> None:
        super().__init__(subject)
        self._decoder = decoder
        self._min_score = _MIN_SCORE if subject.min_score is None else subject.min_score

    def decode(self, outputs: list[TracedArray], frame: Size, memory: Any) -> Found:
        points, scores = self._decoder(outputs)
        return {"table": xp.concat([points * np.array(frame[::-1], np.float32), scores[:, None]], axis=-1)}

    def draw(self, pixels: TracedArray, layer: Overlay, found: Found, frame: Size) -> TracedArray:
        points, is_shown = found["table"][:, :2] / layer.step, found["table"][:, 2] >= self._min_score
        width = line_width(frame) / layer.step
        if len(points) == _COCO_POINTS:
            has_both_ends = is_shown[_LIMBS[:, 0]] & is_shown[_LIMBS[:, 1]]
            ends, ink = xp.take(points, _LIMBS, axis=0), layer.ink(COLOURS[2])
            pixels = vision.draw_lines(pixels, ends, [[0, 1]], count=has_both_ends, color=ink, thickness=width)
        radius = width * (1.5 if len(points) < 100 else 0.5)
        return traced(vision.draw_points(pixels, points, count=is_shown, color=layer.ink(COLOURS[0]), radius=radius))

    def describe(self, found: Mapping[str, Array]) -> Result:
        places, scores = rounded(found["table"][:, :2], 1), rounded(found["table"][:, 2], 4)
        return {"points": [[*place, score] for place, score in zip(places, scores, strict=True)]}


def recognise(subject: Subject) -> OutputView | None:
    shape, sizes = subject.outputs[0].shape, [math.prod(output.shape) for output in subject.outputs]

    def movenet(outputs: list[TracedArray]) -> tuple[TracedArray, TracedArray]:
        return outputs[0][0, 0][:, [1, 0]], outputs[0][0, 0, :, 2]

    def landmarks(outputs: list[TracedArray]) -> tuple[TracedArray, TracedArray]:
        points = xp.reshape(outputs[0], (-1, 3))[:, :2] / np.array(subject.input_size[::-1], np.float32)
        presence = xp.reshape(outputs[1], (1,))
        is_logit = sizes[0] == _LANDMARK_SIZES[1]
        score = 1 / (1 + xp.exp(-xp.clip(presence, -30, 30))) if is_logit else presence
        return points, xp.broadcast_to(score, (len(points),))

    if shape == (1, 1, _COCO_POINTS, 3):
        return Points(subject, movenet)
    is_landmarks = sizes[0] in _LANDMARK_SIZES and sizes[0] in shape and sizes[1:2] == [1]
    return Points(subject, landmarks) if is_landmarks else None


def recognise_heat_maps(subject: Subject) -> OutputView | None:
    """No shape tells these from the scores of classes, so the user has to ask for them."""
    shape = subject.outputs[0].shape

    def peaks(outputs: list[TracedArray]) -> tuple[TracedArray, TracedArray]:
        points, scores = vision.heatmap_peaks(outputs[0])
        return traced(points)[0] / np.array(shape[2:0:-1], np.float32), traced(scores)[0]

    return Points(subject, peaks) if len(shape) == 4 and shape[0] == 1 and min(shape[1:3]) > 1 else None
