"""What MediaPipe's landmarkers share: a detector finds regions, and a second model finds the landmarks in each."""

import math
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .. import vision
from ..core.checks import check_flags, checked_count, checked_share
from ..core.errors import ArgumentError, ModelError
from ..interpreter.graph import printable
from ..interpreter.readers.container import member_names
from ..pipelines import xp
from ..pipelines.model import Model
from .heads.head import Head, Hints
from .heads.ssd import mediapipe_heads
from .landmarks import Landmarks
from .marks import HIDDEN, line_thickness
from .network import Network, Source
from .objects import rows_of
from .region_tracking import RegionTracker, positions
from .task import Task

#: More faces than this have more marks than one call can draw.
_MOST_SUBJECTS = 32
#: Two slots show one subject if their points are on average closer than this share of the region's side.
_SAME_POINTS = 0.08
_MIN_VISIBILITY = 0.5
#: How many values each point has in the fields that can be smoothed.
_COLUMNS = {"points": 3, "world": 3, "visibility": 1}


class Reading(NamedTuple):
    """What a landmark model says of each slot."""

    #: Its `count` is not set yet, and its `mask` is in the crops' pixels.
    landmarks: Landmarks
    #: The regions for the next frame.
    regions: Any


class Landmarker(Task):
    """The base of the face, hand and pose landmarkers."""

    #: The pairs of points that `draw` joins.
    connections: ClassVar[Sequence[tuple[int, int]]]
    #: The radius of a drawn point, in thicknesses of a line.
    _radius: ClassVar[float] = 1.5
    #: The word that MediaPipe's bundles start their members' names with.
    _subject: ClassVar[str]
    #: How many key points its detector gives, and the overlap above which two detections are one.
    _keypoints: ClassVar[int]
    _iou: ClassVar[float]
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
        check_flags(track=track, smooth=smooth)
        self._model = open_member(model, self._member_name())
        if not (points := self._point_count(self._model)):
            raise ModelError(
                f"expected MediaPipe's {self._subject} landmark model or its bundle, but got {described(self._model)}"
            )
        detector = model if detector is None and _members(model) else detector
        self._detector = None if detector is None else self._open_detector(detector)
        if capacity is None:
            capacity = self._usual_capacity if self._detector else 1
        self._capacity, self._points = checked_count("capacity", capacity, _MOST_SUBJECTS), points
        if capacity > 1 and not self._detector:
            raise ArgumentError(f"expected a detector for a capacity of {capacity}, but got a landmark model alone")
        self._min_score = checked_share("min_score", min_score)
        self._tracker = RegionTracker(self._capacity) if track else None
        self._filter = self._make_filter() if track and smooth else None
        super().__init__(**options)

    @classmethod
    def takes(cls, source: Source) -> bool:
        """Whether that is a bundle or a landmark model for this class."""
        members = _members(source)
        return cls._member_name() in members if members else bool(cls._point_count(open_member(source, "")))

    @classmethod
    def _member_name(cls) -> str:
        return f"{cls._subject}_landmarks_detector.tflite"

    @classmethod
    def _point_count(cls, model: Model) -> int | None:
        """None if it is not a landmark model of this kind."""
        if [info.shape[3:] for info in model.inputs] != [(3,)] or min(model.inputs[0].shape[1:]) < 1:
            return None
        sizes = output_sizes(model)
        return next((points for form, points in cls._forms.items() if sizes[: len(form)] == form), None)

    def _open_detector(self, source: Source) -> tuple[Network, Head]:
        network = Network(open_member(source, f"{self._subject}_detector.tflite"), None, usual_size=128)
        head = next(mediapipe_heads(network, Hints(None, None)), None)
        if not head or max(shape[2] for shape in network.shapes) != 4 + 2 * self._keypoints:
            raise ModelError(
                f"expected one of MediaPipe's {self._subject} detectors, but got {described(network.model)}"
            )
        return network, head

    def _smoothing(self) -> dict[str, tuple[float, float]]:
        """The 1€ filter's least cutoff and beta, by the fields of the result that are smoothed."""
        return {"points": (0.05, self._beta)}

    def _make_filter(self) -> vision.OneEuro:
        """One for all fields side by side, since each state costs the GPU a copy in every frame."""
        columns = [each for name, each in self._smoothing().items() for _ in range(_COLUMNS[name])]
        min_cutoff, beta = np.transpose(columns)
        return vision.OneEuro((self._capacity, self._points, len(columns)), min_cutoff=min_cutoff, beta=beta)

    def _smoothed(self, smooth: vision.OneEuro, found: Landmarks, seconds: Any, is_held: Any, sides: Any) -> Landmarks:
        fields = {name: getattr(found, name) for name in self._smoothing()}
        values = xp.concat([xp.reshape(each, (self._capacity, self._points, -1)) for each in fields.values()], axis=-1)
        unit = xp.where(np.arange(values.shape[2]) < _COLUMNS["points"], _per_row(sides, values), 1.0)
        values, start = smooth(values, seconds, restart=_per_row(~is_held, values), unit=unit), 0
        for name, field in fields.items():
            fields[name] = xp.reshape(values[..., start : start + _COLUMNS[name]], field.shape)
            start += _COLUMNS[name]
        return found._replace(**fields)

    def _run(self, frame: Any, seconds: Any = 1 / 30) -> Landmarks:
        if self._tracker:
            regions, is_held = self._tracker.regions(frame, self._detect)
        else:
            regions, is_held = self._detect(frame), xp.zeros(self._capacity, dtype=bool)
        crops, matrices = vision.image_to_tensor(
            frame, self._model.inputs[0].shape[1:3], region=regions, border="replicate"
        )
        found, following = self._read(self._model(crops), matrices)
        is_found = (regions[:, 2] > 0) & (found.scores >= self._min_score)
        if self._capacity > 1:
            is_found = is_found & ~_is_duplicate(found.points, following[:, 2], is_found, is_held)
        if self._tracker:
            self._tracker.remember(frame, xp.where(is_found[:, None], following, 0))

        if self._filter:
            found = self._smoothed(self._filter, found, seconds, is_held, following[:, 2])
        mask = None if found.mask is None else _frame_mask(frame, found.mask, matrices, is_found)
        return _packed(self._finished(found._replace(mask=None)), is_found)._replace(mask=mask)

    def _draw(
        self, frame: Any, result: Landmarks, color: Any = (0.0, 1.0, 0.0), line_color: Any = 1.0, thickness: Any = None
    ) -> Any:
        if not isinstance(result, Landmarks) or result.points.shape[1] != self._points:
            got = f"{result.points.shape[1]} points" if isinstance(result, Landmarks) else type(result).__name__
            raise ArgumentError(f"expected the Landmarks of a {type(self).__name__} to draw, but got {got}")
        points = result.points[..., :2]
        if result.visibility is not None:
            points = xp.where(result.visibility[..., None] >= _MIN_VISIBILITY, points, HIDDEN)
        thickness = line_thickness(frame, thickness, least=1.5)
        pairs = np.array(self.connections)
        picture = vision.draw_lines(frame, points, pairs, count=result.count, color=line_color, thickness=thickness)
        return vision.draw_points(picture, points, count=result.count, color=color, radius=thickness * self._radius)

    def _detect(self, frame: Any) -> Any:
        """The regions (N, 5) of the best detections, and then empty ones. With no detector, the whole frame is one."""
        whole = vision.region_from_box(xp.concat([xp.zeros(2), vision.size_of(frame)])[None])
        if not self._detector:
            return whole
        network, head = self._detector
        value_range, mean, std, _ = network.normalisation(head.framing, None, None, None)
        image, matrix = vision.image_to_tensor(
            frame,
            network.size,
            region=(view := _as_mediapipe_samples(whole, network.size[0])),
            channels_first=network.is_channels_first,
            value_range=value_range,
            mean=mean,
            std=std,
        )
        # `Detector` would clip these to the frame, but a body's region is placed by points that often lie outside it.
        seen = head.decode([*network.model(image)])
        rows = xp.concat([seen.boxes, xp.reshape(seen.points, (len(seen.boxes), -1))], axis=1)
        found = vision.nms(rows, seen.scores, self._capacity, iou=self._iou, min_score=self._min_score, weighted=True)
        points = vision.map_points(xp.reshape(found.boxes, (self._capacity, -1, 2)), matrix[0])
        points = points + (whole - view)[0, :2]
        regions = self._region_of_detection(xp.reshape(points[:, :2], (-1, 4)), points[:, 2:])
        return _as_mediapipe_samples(regions, self._model.inputs[0].shape[1])

    def _region_of_detection(self, boxes: Any, keypoints: Any) -> Any:
        raise NotImplementedError

    def _read(self, outputs: Sequence[Any], matrices: Any) -> Reading:
        raise NotImplementedError

    def _finished(self, found: Landmarks) -> Landmarks:
        """Adds what follows from the smoothed points."""
        return found


def open_member(source: Source, name: str) -> Model:
    """The model of that name if `source` is a bundle, and else the file itself."""
    if isinstance(source, Model):
        return source
    members = _members(source)
    if members and name not in members:
        raise ModelError(f"expected a bundle with {name}, but got one with {', '.join(map(printable, members))}")
    return Model(source, member=members.get(name))


def _members(source: Source) -> dict[str, str]:
    """The full names of a bundle's models by their last parts, since some lie in a bundle inside it."""
    return {} if isinstance(source, Model) else {PurePosixPath(name).name: name for name in member_names(source)}


def output_sizes(model: Model) -> tuple[int, ...]:
    """For a batch of one."""
    return tuple(abs(math.prod(info.shape)) for info in model.outputs)


def described(model: Model) -> str:
    inputs, outputs = ([list(info.shape) for info in ends] for ends in (model.inputs, model.outputs))
    return f"a model with the inputs {inputs} and the outputs {outputs}"


def turned_with_crop(world: Any, matrices: Any) -> Any:
    """Points (N, P, 3) in metres along the crops' axes, as they lie along the frame's."""
    step = xp.hypot(matrices[:, :1, :1], matrices[:, 1:2, :1])
    moved = vision.map_points(world, matrices * [[1, 1, 0], [1, 1, 0], [1, 1, 1]])
    return moved / xp.maximum(step, 1e-12)


def _as_mediapipe_samples(regions: Any, side: int) -> Any:
    """Moves square regions by less than a pixel of their crops, to where MediaPipe's CPU takes its samples.

    It aligns the centres of the first pixels of crop and frame, and not their corners. A shift that small can move an
    uncertain landmark by several pixels, so only the same first crop gives the same result. Landmarks are mapped back
    from where the crop really lay, so they get no offset.
    """
    cos, sin, step = xp.cos(regions[:, 4:]), xp.sin(regions[:, 4:]), regions[:, 2:3] / side
    shift = (1 - step * xp.concat([cos - sin, cos + sin], axis=1)) / 2
    return xp.concat([regions[:, :2] + shift, regions[:, 2:]], axis=1)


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
        return rows_of(xp.take(values, slots, axis=0) if len(rows) > 1 else values, rows < count)

    return Landmarks(*(None if values is None else packed(values) for values in found))._replace(count=count)


def _frame_mask(frame: Any, masks: Any, matrices: Any, is_found: Any) -> Any:
    """The union of the crops' masks, at the frame's size."""
    plane = frame[0] if isinstance(frame, tuple) else frame
    union = blank = xp.broadcast_to(xp.asarray(0.0), plane.shape[1:3] if plane.ndim == 4 else plane.shape[:2])
    for mask, matrix, is_there in zip(masks, matrices, is_found, strict=True):
        union = xp.maximum(union, vision.paste(blank, xp.where(is_there, mask, 0), matrix))
    return union
