"""What MediaPipe's landmarkers share: a detector finds regions, and a second model finds the landmarks in each."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .. import vision
from ..core.errors import ArgumentError, ModelError
from ..interpreter.readers.container import member_names
from ..pipelines import xp
from ..pipelines.model import Model
from .landmarks import Landmarks, LandmarkTask
from .region_tracking import RegionTracker, positions

Source = str | os.PathLike[str] | bytes

#: More faces than this have more marks than one call can draw.
_MOST_SUBJECTS = 32
#: Two slots show one subject if their points are on average closer than this share of the region's side.
_SAME_POINTS = 0.08


class DetectorSpec(NamedTuple):
    """What the file of one of MediaPipe's detectors does not say."""

    keypoints: int
    value_range: tuple[float, float]
    iou: float
    #: The strides of the anchors, by the side of the input.
    strides: Mapping[int, Sequence[int]]


class Reading(NamedTuple):
    """What a landmark model says of each slot."""

    #: Its `count` is not set yet, and its `mask` is in the crops' pixels.
    landmarks: Landmarks
    #: The regions for the next frame.
    regions: Any


class Landmarker(LandmarkTask):
    """The base of the face, hand and pose landmarkers."""

    #: The word that MediaPipe's bundles start their members' names with.
    _subject: ClassVar[str]
    _detector_spec: ClassVar[DetectorSpec]
    #: The forms of the landmark model: the sizes of its first outputs, and its number of points.
    _forms: ClassVar[Mapping[tuple[int, ...], int]]
    #: The 1€ filter's beta, for speeds in sides of the region.
    _beta: ClassVar[float]
    _usual_capacity: ClassVar[int] = 1

    def __init__(
        self,
        model: Source,
        detector: Source | None = None,
        *,
        capacity: int | None = None,
        min_score: float = 0.5,
        track: bool = True,
        smooth: bool = True,
        **options: Any,
    ) -> None:
        detector = model if detector is None and member_names(model) else detector
        if capacity is None:
            capacity = 1 if detector is None else self._usual_capacity
        if not (isinstance(capacity, int | np.integer) and 1 <= capacity <= _MOST_SUBJECTS):
            raise ArgumentError(f"expected a capacity from 1 to {_MOST_SUBJECTS}, but got {capacity!r}")
        check_min_score(min_score)
        self._model = open_member(model, f"{self._subject}_landmarks_detector.tflite")
        if not (point_count := self._point_count(self._model)):
            raise ModelError(
                f"expected MediaPipe's {self._subject} landmark model or its bundle, but got {described(self._model)}"
            )
        self._detector = None if detector is None else open_member(detector, f"{self._subject}_detector.tflite")
        if self._detector:
            self._anchors = self._anchors_for(self._detector)
        elif capacity > 1:
            raise ArgumentError(f"expected a detector for a capacity of {capacity}, but got a landmark model alone")
        self._capacity, self._min_score, self._points = int(capacity), float(min_score), point_count
        self._tracker = RegionTracker(capacity) if track else None
        self._filters = self._make_filters((int(capacity), point_count)) if track and smooth else {}
        super().__init__(**options)

    @classmethod
    def _point_count(cls, model: Model) -> int | None:
        """None if it is not a landmark model of this kind."""
        if [info.shape[3:] for info in model.inputs] != [(3,)] or not model.input_size:
            return None
        sizes = output_sizes(model)
        return next((points for form, points in cls._forms.items() if sizes[: len(form)] == form), None)

    def _anchors_for(self, detector: Model) -> Any:
        spec, size = self._detector_spec, detector.input_size
        if size and (strides := spec.strides.get(size[0])):
            # A detector with one layer has one anchor in each cell, and the others have two for each layer.
            anchors = vision.ssd_anchors(size, strides)[:: 2 if len(strides) == 1 else 1]
            expected = [(len(anchors), 1), (len(anchors), 4 + 2 * spec.keypoints)]
            if sorted(info.shape[1:] for info in detector.outputs) == expected:
                return anchors
        raise ModelError(f"expected one of MediaPipe's {self._subject} detectors, but got {described(detector)}")

    def _make_filters(self, shape: tuple[int, int]) -> dict[str, vision.OneEuro]:
        """By the fields of the result that they smooth."""
        return {"points": vision.OneEuro((*shape, 3), min_cutoff=0.05, beta=self._beta)}

    def _run(self, frame: Any, seconds: Any = 1 / 30) -> Landmarks:
        if self._tracker:
            regions, is_held = self._tracker.regions(frame, self._detect)
        else:
            regions, is_held = self._detect(frame), xp.zeros(self._capacity, dtype=bool)
        crops, matrices = vision.image_to_tensor(frame, self._model.input_size, region=regions, border="replicate")
        found, following = self._read(self._model(crops), matrices)
        is_found = (regions[:, 2] > 0) & (found.scores >= self._min_score)
        if self._capacity > 1:
            is_found = is_found & ~_is_duplicate(found.points, following[:, 2], is_found, is_held)
        if self._tracker:
            self._tracker.remember(frame, xp.where(is_found[:, None], following, 0))

        for name, smooth in self._filters.items():
            values = getattr(found, name)
            unit = _per_row(following[:, 2], values) if name == "points" else 1.0
            found = found._replace(**{name: smooth(values, seconds, restart=_per_row(~is_held, values), unit=unit)})
        mask = None if found.mask is None else _frame_mask(frame, found.mask, matrices, is_found)
        return _packed(self._finished(found._replace(mask=None)), is_found)._replace(mask=mask)

    def _detect(self, frame: Any) -> Any:
        """The regions (N, 5) of the best detections, and then empty ones. With no detector, the whole frame is one."""
        if not self._detector:
            return vision.region_from_box(xp.concat([xp.zeros(2), vision.size_of(frame)])[None])
        spec, size = self._detector_spec, self._detector.input_size
        image, matrix = vision.image_to_tensor(frame, size, letterbox=True, value_range=spec.value_range)
        logits, raw = sorted(self._detector(image), key=lambda output: output.shape[-1])
        boxes, scores = vision.decode_ssd(raw, self._anchors), vision.sigmoid(logits)
        found = vision.nms(boxes, scores, self._capacity, iou=spec.iou, min_score=self._min_score, weighted=True)
        points = vision.map_points(xp.reshape(found.boxes, (self._capacity, -1, 2)), matrix)
        return self._region_of_detection(xp.reshape(points[:, :2], (-1, 4)), points[:, 2:])

    def _region_of_detection(self, boxes: Any, keypoints: Any) -> Any:
        raise NotImplementedError

    def _read(self, outputs: Sequence[Any], matrices: Any) -> Reading:
        raise NotImplementedError

    def _finished(self, found: Landmarks) -> Landmarks:
        """Adds what follows from the smoothed points."""
        return found


def find_member(source: Source, name: str) -> str | None:
    """The full name of a bundle's model, which may lie in a bundle inside it."""
    return next((member for member in member_names(source) if PurePosixPath(member).name == name), None)


def open_member(source: Source, name: str) -> Model:
    """The model of that name if `source` is a bundle, and else the file itself."""
    if not (members := member_names(source)):
        return Model(source)
    if not (member := find_member(source, name)):
        raise ModelError(f"expected a bundle with {name}, but got one with {members}")
    return Model(source, member=member)


def output_sizes(model: Model) -> tuple[int, ...]:
    """For a batch of one."""
    return tuple(abs(math.prod(info.shape)) for info in model.outputs)


def described(model: Model) -> str:
    inputs, outputs = ([list(info.shape) for info in ends] for ends in (model.inputs, model.outputs))
    return f"a model with the inputs {inputs} and the outputs {outputs}"


def check_min_score(min_score: object) -> None:
    if not (isinstance(min_score, int | float | np.floating) and 0 <= min_score <= 1):
        raise ArgumentError(f"expected a min_score from 0 to 1, but got {min_score!r}")


def turned_with_crop(world: Any, matrices: Any) -> Any:
    """Points (N, P, 3) in metres along the crops' axes, as they lie along the frame's."""
    step = xp.hypot(matrices[:, :1, :1], matrices[:, 1:2, :1])
    moved = vision.map_points(world, matrices * [[1, 1, 0], [1, 1, 0], [1, 1, 1]])
    return moved / xp.maximum(step, 1e-12)


def _per_row(values: Any, like: Any) -> Any:
    return xp.reshape(values, (-1, *[1] * (like.ndim - 1)))


def _is_duplicate(points: Any, sides: Any, is_found: Any, is_held: Any) -> Any:
    """Of two slots that have come to show one subject, a held one stays, or else the first."""
    apart = points[:, None, :, :2] - points[:, :, :2]
    is_close = xp.mean(xp.hypot(apart[..., 0], apart[..., 1]), axis=-1) < _SAME_POINTS * sides
    order = xp.where(is_held, 0, len(points)) + xp.arange(len(points))
    return xp.any(is_close & is_found & (order < order[:, None]), axis=1)


def _packed(found: Landmarks, is_found: Any) -> Landmarks:
    """Moves the slots that have a subject to the front, and makes the other rows zero."""
    count, rows = xp.sum(is_found), xp.arange(len(is_found))
    slots = positions(is_found, rows)

    def packed(values: Any) -> Any:
        return xp.where(_per_row(rows < count, values), xp.take(values, slots, axis=0) if len(rows) > 1 else values, 0)

    return Landmarks(*(None if values is None else packed(values) for values in found))._replace(count=count)


def _frame_mask(frame: Any, masks: Any, matrices: Any, is_found: Any) -> Any:
    """The union of the crops' masks, at the frame's size."""
    plane = frame[0] if isinstance(frame, tuple) else frame
    union = blank = xp.broadcast_to(xp.asarray(0.0), plane.shape[1:3] if plane.ndim == 4 else plane.shape[:2])
    for mask, matrix, is_there in zip(masks, matrices, is_found, strict=True):
        union = xp.maximum(union, vision.paste(blank, xp.where(is_there, mask, 0), matrix))
    return union
