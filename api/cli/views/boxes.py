"""Detectors: boxes with their labels and scores."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ... import vision
from ...core.arrays import Array
from ...interpreter.readers.labels import read_labels
from ...pipelines import xp
from ...pipelines.array import TracedArray, traced
from ..terminal import Result
from .scene import Overlay, Size
from .view import COLOURS, Caption, Found, OutputView, Subject, line_width, rounded

#: From the outputs to boxes (x0, y0, x1, y1) from 0 to 1, their scores, and their classes.
Decoder = Callable[[list[TracedArray]], tuple[Any, Any, Any]]

_MOST_BOXES = 100
_MIN_SCORE = 0.5
_IOU = 0.45
#: Those of MediaPipe's detectors of near faces and palms, of poses, and of distant faces.
_MEDIAPIPE_STRIDES = (8, 16, 16, 16), (8, 16, 32, 32, 32), (4,)
#: The sides of the anchors in pixels, by stride.
_ULTRAFACE_ANCHORS = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}


class Boxes(OutputView):
    name = "boxes"
    has_captions = True

    def __init__(self, subject: Subject, decoder: Decoder, *, suppresses: bool) -> None:
        super().__init__(subject)
        self._decoder, self._suppresses = decoder, suppresses
        self._labels = read_labels(subject.labels) if subject.labels else {}
        self._min_score = _MIN_SCORE if subject.min_score is None else subject.min_score

    def decode(self, outputs: list[TracedArray], frame: Size, memory: Any) -> Found:
        boxes, scores, classes = self._decoder(outputs)
        if self._suppresses:
            best = vision.nms(boxes, scores, _MOST_BOXES, iou=_IOU, min_score=self._min_score, classes=classes)
            boxes, scores, classes = best.boxes, xp.where(traced(best.indices) >= 0, best.scores, -1), best.classes
        corners = xp.clip(traced(boxes), 0, 1) * np.tile(frame[::-1], 2).astype(np.float32)
        columns = [traced(column, np.float32)[:, None] for column in (scores, classes)]
        return {"table": xp.concat([corners, *columns], axis=-1)}

    def draw(self, pixels: TracedArray, layer: Overlay, found: Found, frame: Size) -> TracedArray:
        table = found["table"]
        colours = xp.take(layer.ink(COLOURS), table[:, 5].astype(np.int32) % len(COLOURS), axis=0)
        is_shown, width = table[:, 4] >= self._min_score, line_width(frame) / layer.step
        return traced(
            vision.draw_boxes(pixels, table[:, :4] / layer.step, count=is_shown, color=colours, thickness=width)
        )

    def describe(self, found: Mapping[str, Array]) -> Result:
        table = found["table"]
        rows = table[(table[:, 4] >= self._min_score) & np.isfinite(table).all(axis=1)]
        columns = rounded(rows[:, :4], 1), rounded(rows[:, 4], 4), rows[:, 5].astype(int).tolist()
        return {
            "boxes": [
                {"box": box, "score": score, "index": index, "label": self._labels.get(index)}
                for box, score, index in zip(*columns, strict=True)
            ]
        }

    def captions(self, described: Result) -> list[Caption]:
        """The best comes last, so that it lies on top."""
        return [
            Caption(
                f"{each['label'] or each['index']} {each['score']:.0%}",
                each["box"][0],
                each["box"][1],
                COLOURS[each["index"] % len(COLOURS)],
            )
            for each in reversed(described["boxes"])
        ]


def recognise(subject: Subject) -> OutputView | None:
    if decoder := _post_processed(subject):
        return Boxes(subject, decoder, suppresses=False)
    decoder = _yolo(subject) or _mediapipe(subject) or _ultraface(subject)
    return Boxes(subject, decoder, suppresses=True) if decoder else None


def _post_processed(subject: Subject) -> Decoder | None:
    """TFLite's detection post-processing. TensorFlow 1 and 2 export its outputs in different orders."""
    shapes = [output.shape for output in subject.outputs]
    rows = next((shape[1] for shape in shapes if len(shape) == 3), 0)
    wanted = [(1, rows, 4), (1, rows), (1, rows), (1,)]
    order = next((o for o in ((0, 1, 2, 3), (1, 3, 0, 2)) if len(shapes) == 4 and [shapes[i] for i in o] == wanted), ())

    def decode(outputs: list[TracedArray]) -> tuple[Any, Any, Any]:
        corners, classes, scores, count = (outputs[i][0] for i in order)
        is_counted = np.arange(rows, dtype=np.float32) < traced(count, np.float32)
        return corners[:, [1, 0, 3, 2]], xp.where(is_counted, scores, -1), classes

    return decode if order else None


def _yolo(subject: Subject) -> Decoder | None:
    """Known by having a row or a column for each cell of three grids, or in YOLOv5 three rows."""
    (height, width), shape = subject.input_size, subject.outputs[0].shape
    cells = sum(-(-height // stride) * -(-width // stride) for stride in (8, 16, 32))
    if len(subject.outputs) != 1 or len(shape) != 3 or shape[0] != 1 or shape[1:] == subject.input_size:
        return None
    has_objectness = shape[1] in (cells, 3 * cells) and shape[2] > 5
    is_yolox = has_objectness and shape[1] == cells

    def decode(outputs: list[TracedArray]) -> tuple[Any, Any, Any]:
        size = subject.input_size if is_yolox else None
        boxes, scores, classes = vision.decode_yolo(outputs[0][0], objectness=has_objectness, size=size)
        # Ultralytics exports boxes from 0 to 1, and others in pixels. The boxes of all cells span the picture.
        scale = xp.where(xp.max(traced(boxes)) > 4, np.array([width, height] * 2, np.float32), 1.0)
        return traced(boxes) / scale, scores, classes

    return decode if has_objectness or (shape[2] == cells and shape[1] > 4) else None


def _mediapipe(subject: Subject) -> Decoder | None:
    """A box with key points, and one logit, for each anchor."""
    shapes, (height, width) = [output.shape for output in subject.outputs], subject.input_size
    if len(shapes) != 2 or len(shapes[0]) != 3 or shapes[1] != (1, shapes[0][1], 1) or shapes[0][2] < 6:
        return None
    candidates = [vision.ssd_anchors((height, width), strides) for strides in _MEDIAPIPE_STRIDES]
    candidates[-1] = candidates[-1][::2]  # that model has one anchor in a cell, not two
    anchors = next((each for each in candidates if len(each) == shapes[0][1]), None)

    def decode(outputs: list[TracedArray]) -> tuple[Any, Any, Any]:
        boxes = traced(vision.decode_ssd(outputs[0][0, :, :4], anchors))
        scores = 1 / (1 + xp.exp(-xp.clip(outputs[1][0, :, 0], -30, 30)))
        return boxes / np.array([width, height] * 2, np.float32), scores, np.zeros(len(scores), np.int32)

    return None if anchors is None else decode


def _ultraface(subject: Subject) -> Decoder | None:
    """A box, and the scores of the background and of a face, for each anchor of four grids."""
    (height, width), shapes = subject.input_size, [output.shape for output in subject.outputs]
    if len(shapes) != 2 or shapes[0][2:] != (4,) or shapes[1] != (1, shapes[0][1], 2):
        return None
    anchors = np.array(
        [
            ((x + 0.5) * stride / width, (y + 0.5) * stride / height, side / width, side / height)
            for stride, sides in _ULTRAFACE_ANCHORS.items()
            for y, x, side in itertools.product(range(-(-height // stride)), range(-(-width // stride)), sides)
        ]
    )

    def decode(outputs: list[TracedArray]) -> tuple[Any, Any, Any]:
        given = outputs[0][0]
        decoded = vision.decode_ssd(given[:, [1, 0, 3, 2]], anchors, variances=(0.1, 0.2))
        # Some exports decode the boxes themselves. Corners lie around 0.5, and offsets around 0 or below.
        are_corners = (xp.min(given) > -1) & (xp.mean(given) > 0.25)
        return xp.where(are_corners, given, decoded), outputs[1][0, :, 1], np.zeros(len(anchors), np.int32)

    return decode if len(anchors) == shapes[0][1] else None
