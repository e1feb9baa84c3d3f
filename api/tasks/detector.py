"""`Detector`: boxes, with key points, masks or angles where the model has them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL.ImageFont import FreeTypeFont

from .. import vision
from ..core.checks import checked_count, checked_pair, checked_share
from ..core.errors import ArgumentError
from ..pipelines import xp
from .heads import choose_head
from .heads.head import Candidates, Hints
from .instance_masks import instance_masks
from .network import Labels, Network, Source, class_numbers
from .objects import Lettering, Objects, draw_objects, rows_of
from .task import Task
from .turned_boxes import is_suppressed, upright_boxes

#: The side of the input of a model that takes any size.
USUAL_SIZE = 640
MOST_OBJECTS = 1024
#: Turned boxes are compared in pairs, so only the best take part: this many for each result, and this many in all.
_TURNED_FOR_EACH, _MOST_TURNED = 16, 4096


class Detector(Task):
    """Finds objects, and gives `Objects`. The frame is letterboxed and scaled as the model's family is trained.

    - labels: names, or a label file. By default the model's own.
    - font: from `PIL.ImageFont.truetype`, to draw labels that are not in Latin letters.
    - classes: the names or numbers of those to keep.
    - min_score, iou: by default those usual for the family. A call may also give `min_score`.
    - capacity: the most objects in a result.
    - head, kpt_shape: what the outputs mean, for a file that does not say. The error names the choices.
    - size: (H, W) for a model that takes any.
    - value_range, mean, std: as for `image_to_tensor`, if the model differs from its family.
    - bgr: whether the model takes blue first, if it differs from its family.

    A model that takes any size runs at that in its metadata, or else at 640 × 640.
    """

    #: The names of the classes by number, or None.
    labels: list[str] | None
    #: The least score of an object, unless a call gives another.
    min_score: float

    def __init__(
        self,
        model: Source,
        *,
        labels: Labels | None = None,
        font: FreeTypeFont | None = None,
        classes: Sequence[str | int] | None = None,
        min_score: float | None = None,
        iou: float | None = None,
        capacity: int = 100,
        head: str | None = None,
        kpt_shape: Sequence[int] | None = None,
        size: Sequence[int] | None = None,
        value_range: Sequence[float] | None = None,
        mean: Any = None,
        std: Any = None,
        bgr: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._network = network = Network(model, size, USUAL_SIZE, bgr)
        self._head = choose_head(network, hints_for(network, labels, kpt_shape), head)
        self._normalisation = network.normalisation(self._head.framing, value_range, mean, std)
        self._capacity = checked_count("capacity", capacity, MOST_OBJECTS)
        self.labels, self._font = network.labels(labels, self._head.classes), font
        self.min_score = checked_share("min_score", self._head.min_score if min_score is None else min_score)
        self._iou = self._head.iou if iou is None else checked_share("iou", iou)
        self._kept = None if classes is None else class_numbers(classes, self.labels, self._head.classes)

    def _run(self, frame: Any, min_score: Any = None) -> Objects:
        outputs, matrix = self._network.run(frame, self._head.framing, self._normalisation)
        best, count = self._best(self._head.decode(outputs), self.min_score if min_score is None else min_score)
        is_found, whole = np.arange(self._capacity) < count, xp.asarray(vision.size_of(frame))
        # The frame is only scaled and shifted.
        step, origin = xp.stack([matrix[0, 0], matrix[1, 1]]), matrix[:2, 2]
        boxes, points, masks, regions = best.boxes * xp.tile(step, (2,)) + xp.tile(origin, (2,)), None, None, None
        if best.angles is not None:
            regions = _regions(boxes, best.angles)
            boxes = upright_boxes(regions)
        boxes = xp.where(is_found[:, None], xp.clip(boxes, 0, xp.tile(whole, (2,))), 0)
        if best.points is not None:
            scores = best.points[..., 2:] if best.points.shape[2] > 2 else xp.ones_like(best.points[..., :1])
            places = best.points[..., :2] * step + origin
            points = xp.concat([xp.clip(places, 0, whole) if self._head.clips_points else places, scores], axis=-1)
        if best.prototypes is not None:
            span = step * np.array(self._network.size[::-1], np.float32)
            view = xp.concat([-origin / span, (whole - origin) / span])
            masks = instance_masks(best.coefficients, best.prototypes, boxes / xp.tile(whole, (2,)), view)
        points, regions = (rows_of(each, is_found) for each in (points, regions))
        return Objects(boxes, best.scores, best.classes, count, points, masks, regions)

    def _draw(self, frame: Any, result: Objects, text: bool = True, thickness: Any = None) -> Any:
        return draw_objects(frame, result, Lettering(self.labels, self._font, self._head.classes != 1), text, thickness)

    def _best(self, found: Candidates, min_score: Any) -> tuple[Candidates, Any]:
        """`capacity` rows, best first, and how many of them are objects."""
        iou = 1.0 if self._iou is None else self._iou
        if self._kept is not None and found.classes is not None:
            is_kept = xp.any(found.classes[:, None] == np.array(self._kept, np.int32), axis=1)
            found = found._replace(scores=xp.where(is_kept, found.scores, -1.0))
        if found.angles is not None and iou < 1:
            scores = xp.where(xp.isnan(found.scores), -1.0, found.scores)
            order = xp.argsort(scores, descending=True)[: min(_TURNED_FOR_EACH * self._capacity, _MOST_TURNED)]
            found = Candidates(*(None if each is None else xp.take(each, order, axis=0) for each in found))
            is_beaten = is_suppressed(_regions(found.boxes, found.angles), found.classes, iou)
            found, iou = found._replace(scores=xp.where(is_beaten, -1.0, found.scores)), 1.0
        table, is_weighted = found.boxes, self._head.is_weighted
        if is_weighted:  # the key points are averaged with the boxes
            table = xp.concat([table, xp.reshape(found.points, (len(table), -1))], axis=-1)
        best = vision.nms(
            table,
            found.scores,
            self._capacity,
            iou=iou,
            min_score=min_score,
            classes=found.classes,
            weighted=is_weighted,
        )
        points, angles, coefficients = (
            None if each is None else xp.take(each, xp.maximum(best.indices, 0), axis=0)
            for each in (found.points, found.angles, found.coefficients)
        )
        if is_weighted:
            points = xp.reshape(best.boxes[:, 4:], (self._capacity, -1, 2))
        chosen = Candidates(
            best.boxes[:, :4], best.scores, best.classes, points, angles, coefficients, found.prototypes
        )
        return chosen, best.count


def hints_for(network: Network, labels: Labels | None = None, kpt_shape: Sequence[int] | None = None) -> Hints:
    names = network.labels(None if "names" in network.metadata else labels)
    points = network.stated_pair("kpt_shape") if kpt_shape is None else checked_pair("kpt_shape", kpt_shape)
    if points and points[1] not in (2, 3):
        raise ArgumentError(f"expected a kpt_shape with 2 or 3 values for each point, but got {points}")
    return Hints(len(names) if names else None, points)


def _regions(boxes: Any, angles: Any) -> Any:
    return xp.concat([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2], angles[:, None]], axis=-1)
