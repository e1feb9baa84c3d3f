"""`Tracker`: ids that stay with objects from frame to frame, in the manner of ByteTrack (Zhang et al., 2022)."""

from typing import Any

import numpy as np

from .. import vision
from ..core.checks import checked_count, checked_share
from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.pipeline import Pipeline
from ..pipelines.state import State
from .detector import MOST_OBJECTS, Detector
from .network import Source
from .objects import Lettering, Objects, draw_objects, rows_of
from .task import Task, like_input

#: A detection with a score between this and `min_score` continues a track, but starts none.
_LOW_SCORE = 0.1
#: The least IoU of a match: of a track and a sure detection; an unsure detection; and a track that is one frame old.
_IOU_SURE, _IOU_UNSURE, _IOU_NEW = 0.2, 0.5, 0.3
#: A hidden track's place is less certain, so its overlaps count for less.
_HIDDEN_WEIGHT = 0.8
#: The Kalman filter's standard deviations for a position and a speed, as shares of the box's size.
_POSITION_NOISE, _SPEED_NOISE = 1 / 20, 1 / 160
#: Each round matches the pairs that prefer each other, so a further one is needed only in a chain of rivals.
_ROUNDS = 4
_FREE, _NEW, _CONFIRMED = range(3)


class Tracker(Task):
    """Gives a detector's `Objects` with `ids`. It keeps its tracks on the GPU.

    - detector: a `Detector`, or the model for one. With none, give `update` detections of your own.
    - min_score: the least that starts a track. By default the detector's, or 0.5.
    - patience: for how many frames a hidden object keeps its id.
    - capacity: the most tracks, hidden ones included.
    """

    def __init__(
        self,
        detector: Detector | Source | None = None,
        *,
        min_score: float | None = None,
        patience: int = 30,
        capacity: int = 256,
        **options: Any,
    ) -> None:
        if detector is not None and not isinstance(detector, Detector):
            detector = Detector(detector)
        options = (detector.options if detector else {}) | options
        super().__init__(**options)
        self._detector, self._updating = detector, Pipeline(self._update, **options)
        usual = detector.min_score if detector else 0.5
        self._min_score = checked_share("min_score", usual if min_score is None else min_score)
        self._patience = checked_count("patience", patience, 2**24, least=0)
        slots = checked_count("capacity", capacity, MOST_OBJECTS)
        # The centre's x and y, the width and the height have a filter each, since nothing couples them. Its rows are
        # the value, the speed, the value's variance, their covariance, and the speed's variance.
        self._filters = State(np.zeros((5, slots, 4), np.float32))
        # Each track's stage, its id, and the frames since it was last seen.
        self._tracks = State(np.zeros((3, slots), np.int32))
        # The last id that was given, or -1 before the first frame.
        self._last_id = State(np.full(1, -1, np.int32))

    @property
    def labels(self) -> list[str] | None:
        """Those of the detector."""
        return self._detector.labels if self._detector else None

    def update(self, found: Objects | vision.Detections, /) -> Objects:
        """Takes one frame's detections, with those down to a score of 0.1, and gives the ones that have a track."""
        if not isinstance(found, Objects | vision.Detections):
            raise ArgumentError(f"expected the result of a Detector or of vision.nms, but got {type(found).__name__}")
        if not hasattr(found.count, "shape") or np.isscalar(found.count):
            found = found._replace(count=np.array(found.count, np.int32))
        return like_input(found, self._updating(found))  # type: ignore[no-any-return]

    def reset(self) -> None:
        """Forgets all tracks, and numbers the next from 1 again."""
        for state in (self._filters, self._tracks, self._last_id):
            state.reset()

    def close(self) -> None:
        """Frees its weights and working memory on the GPU. The detector stays usable."""
        super().close()
        self._updating.close()

    def _run(self, frame: Any) -> Objects:
        if not self._detector:
            raise ArgumentError("a Tracker with no detector takes no frames: give it one, or call update(detections)")
        return self._update(self._detector(frame, min_score=min(_LOW_SCORE, self._min_score)))

    def _draw(self, frame: Any, result: Objects, text: bool = True, thickness: Any = None) -> Any:
        if self._detector:
            return self._detector.draw(frame, result, text=text, thickness=thickness)
        return draw_objects(frame, result, Lettering(shows_numbers=False), text, thickness)

    def _update(self, found: Objects | vision.Detections) -> Objects:
        boxes, scores = xp.astype(found.boxes[:, :4], np.float32), xp.asarray(found.scores)
        rows = checked_count("the number of rows", len(boxes), MOST_OBJECTS)
        seen = xp.concat([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], axis=-1)
        is_usable = (np.arange(rows) < found.count) & xp.all(xp.isfinite(seen), axis=1)
        scores = xp.where(is_usable & xp.all(seen[:, 2:] > 0, axis=1), scores, -1.0)
        stage, ids, missed = xp.asarray(self._tracks.value)
        filters, last_id = _predicted(xp.asarray(self._filters.value), missed > 0), xp.asarray(self._last_id.value)

        partners = _matched(self._preferences(filters[0], stage, missed, boxes, scores))
        detection, track = partners[: len(stage)], partners[len(stage) :]
        is_matched = detection >= 0
        is_kept = is_matched | ((stage == _CONFIRMED) & (missed < self._patience))

        # The n-th sure detection with no track takes the n-th free slot.
        is_newcomer = (track < 0) & (scores >= self._min_score)
        arrivals, vacancies = _ranks(is_newcomer), _ranks(~is_kept)
        is_born = ~is_kept & (vacancies <= arrivals[-1])
        detection = xp.where(is_born, xp.searchsorted(arrivals, vacancies), detection)
        measured = xp.take(seen, xp.clip(detection, 0, rows - 1), axis=0)
        filters = xp.where(is_matched[:, None], _corrected(filters, measured), filters)
        self._filters.value = xp.where(is_born[:, None], _started(measured), xp.where(is_kept[:, None], filters, 0))

        # A track is shown from its second frame on, which keeps most false detections out. A video's first frame has
        # no second to wait for.
        is_first, last_id = last_id < 0, xp.maximum(last_id, 0)
        is_placed, ids_before = is_newcomer & (arrivals <= vacancies[-1]), ids
        stage = xp.where(is_born, xp.where(is_first, _CONFIRMED, _NEW), xp.where(is_kept, _CONFIRMED, _FREE))
        ids, missed = xp.where(is_born, last_id + vacancies, ids), xp.where(is_kept & ~is_matched, missed + 1, 0)
        self._tracks.value = xp.stack([xp.astype(each, np.int32) for each in (stage, ids, missed)])
        self._last_id.value = last_id + xp.minimum(arrivals[-1], vacancies[-1])
        own_ids = xp.where(is_placed & is_first, last_id + arrivals, 0)
        own_ids = xp.where(track >= 0, xp.take(ids_before, xp.clip(track, 0, len(stage) - 1)), own_ids)

        shown = _ranks(own_ids > 0)
        order = xp.clip(xp.searchsorted(shown, np.arange(1, rows + 1, dtype=np.int32)), 0, rows - 1)
        given = found._asdict() | {"boxes": boxes, "ids": own_ids, "count": None}
        columns = {name: xp.take(given[name], order, axis=0) for name in Objects._fields if given.get(name) is not None}
        is_shown = np.arange(rows) < shown[-1]
        return Objects(count=shown[-1], **{name: rows_of(column, is_shown) for name, column in columns.items()})

    def _preferences(self, expected: Any, stage: Any, missed: Any, boxes: Any, scores: Any) -> Any:
        """For each track and detection: 0 if they cannot match, and else up to 3, the more the better they fit.

        Each of ByteTrack's three passes has a unit of that range, so that one matching does them in their order.
        Unlike there, a hidden track may take an unsure detection, as an object gives when it comes into view again.
        """
        centres, sizes = expected[:, None, :2], expected[:, None, 2:]
        iou = vision.box_iou(xp.concat([centres - sizes / 2, centres + sizes / 2], axis=-1), boxes)
        is_sure, is_confirmed = scores >= self._min_score, (stage == _CONFIRMED)[:, None]
        fit = iou * xp.where(missed > 0, _HIDDEN_WEIGHT, 1.0)[:, None]
        first = is_confirmed & is_sure & (iou > _IOU_SURE)
        second = is_confirmed & (scores >= _LOW_SCORE) & (iou > _IOU_UNSURE)
        third = (stage == _NEW)[:, None] & is_sure & (iou > _IOU_NEW)
        return xp.where(first, 2 + fit, xp.where(second, 1 + fit, xp.where(third, fit, 0.0)))


def _matched(preferences: Any) -> Any:
    """Matches greedily. Gives the column of each row, and then the row of each column, with -1 for none."""
    rows, columns = preferences.shape
    # A key holds a preference and, below it, the other side's number. One reduction then finds each best partner.
    levels = xp.astype(preferences * 2**18, np.int32) * MOST_OBJECTS
    row_numbers, column_numbers = np.arange(rows, dtype=np.int32), np.arange(columns, dtype=np.int32)
    of_rows, of_columns = xp.full(rows, -1, dtype=np.int32), xp.full(columns, -1, dtype=np.int32)
    for _ in range(_ROUNDS):
        # Each side chooses among the other's free ones, so two that choose each other are both free.
        row_keys = xp.max(xp.where(of_columns < 0, levels, 0) + column_numbers, axis=1)
        column_keys = xp.max(xp.where(of_rows[:, None] < 0, levels, 0) + row_numbers[:, None], axis=0)
        wanted_columns, wanted_rows = (
            xp.where(k >= MOST_OBJECTS, k & (MOST_OBJECTS - 1), -1) for k in (row_keys, column_keys)
        )
        of_rows = xp.where(_is_mutual(wanted_columns, wanted_rows), wanted_columns, of_rows)
        of_columns = xp.where(_is_mutual(wanted_rows, wanted_columns), wanted_rows, of_columns)
    return xp.concat([of_rows, of_columns])


def _is_mutual(wanted: Any, wanted_by_others: Any) -> Any:
    """Each has the number of one of the others, or -1."""
    in_return = xp.take(wanted_by_others, xp.clip(wanted, 0, len(wanted_by_others) - 1))
    return (wanted >= 0) & (in_return == np.arange(len(wanted), dtype=np.int32))


def _ranks(flags: Any) -> Any:
    """How many are true up to each, itself included."""
    return xp.cumulative_sum(xp.astype(flags, np.int32), dtype=np.int32)


def _noise(value: Any) -> tuple[Any, Any]:
    """The variances of a value and of its speed, which grow with the box."""
    squares = xp.tile(xp.maximum(value[:, 2:], 1e-6) ** 2, (1, 2))
    return squares * _POSITION_NOISE**2, squares * _SPEED_NOISE**2


def _started(measured: Any) -> Any:
    of_value, of_speed = _noise(measured)
    zeros = xp.zeros_like(measured)
    return xp.stack([measured, zeros, 4 * of_value, zeros, 100 * of_speed])


def _predicted(filters: Any, is_hidden: Any) -> Any:
    """One frame on. A hidden box keeps its size, since it shrank only because it was being covered."""
    value, speed, variance, covariance, speed_variance = filters
    speed = xp.where(is_hidden[:, None] & np.array([False, False, True, True]), 0.0, speed)
    of_value, of_speed = _noise(value)
    variance = variance + 2 * covariance + speed_variance + of_value
    return xp.stack([value + speed, speed, variance, covariance + speed_variance, speed_variance + of_speed])


def _corrected(filters: Any, measured: Any) -> Any:
    value, speed, variance, covariance, speed_variance = filters
    total, error = variance + _noise(value)[0], measured - value
    gain, speed_gain = variance / total, covariance / total
    variances = variance * (1 - gain), covariance * (1 - gain), speed_variance - speed_gain * covariance
    return xp.stack([value + gain * error, speed + speed_gain * error, *variances])
