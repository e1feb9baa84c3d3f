"""The 33 landmarks of each body, with MediaPipe's BlazePose models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import vision
from ..core.checks import check_flags
from ..core.errors import ArgumentError
from ..pipelines import xp
from .landmarker import Landmarker, Reading, turned_with_crop
from .landmarks import Landmarks, chains
from .network import Source

#: The model gives 39 points. The two after the body's are the centre and the top of a circle around it.
_POINTS, _ALL_POINTS = 33, 39
#: A point is refined from the cells of its heat map that are up to this many away.
_REACH = 3


class PoseLandmarker(Landmarker):
    """Finds people, and gives `Landmarks` with `visibility` and `world`, and with `mask=True` their mask.

    It takes a `pose_landmarker` bundle, or the landmark model and the pose detector. The other arguments are those of
    `FaceLandmarker`.
    """

    #: The pairs of points that `draw` joins.
    connections = chains(
        (7, 3, 2, 1, 0, 4, 5, 6, 8),
        (9, 10),
        (11, 12, 24, 23, 11),
        *((11 + side, 13 + side, 15 + side, 17 + side, 19 + side, 15 + side, 21 + side) for side in (0, 1)),
        *((23 + side, 25 + side, 27 + side, 29 + side, 31 + side, 27 + side) for side in (0, 1)),
    )
    _subject = "pose"
    _keypoints, _iou = 4, 0.5
    _forms = {(_ALL_POINTS * 5, 1, 256 * 256, 64 * 64 * _ALL_POINTS, _ALL_POINTS * 3): _POINTS}  # noqa: RUF012
    _beta = 80

    def __init__(self, model: Source, detector: Source | None = None, *, mask: bool = False, **options: Any) -> None:
        check_flags(mask=mask)
        self._gives_mask = bool(mask)
        super().__init__(model, detector, **options)
        if (
            not self._detector
        ):  # the model reports a pose in any crop, but a right one only if the hips are at its centre
            raise ArgumentError("expected a bundle, or the pose detector too: pass detector='pose_detection.tflite'")

    def _smoothing(self) -> dict[str, tuple[float, float]]:
        return super()._smoothing() | {"world": (0.1, 40), "visibility": (0.53, 0)}

    def _region_of_detection(self, boxes: Any, keypoints: Any) -> Any:
        return _region_around(keypoints[:, 0], keypoints[:, 1])

    def _read(self, outputs: Sequence[Any], matrices: Any) -> Reading:
        raw, presence, mask, heatmaps, world = outputs[:5]
        rows = xp.reshape(raw, (-1, _ALL_POINTS, 5))
        places = _refined(rows[..., :2], heatmaps, mask.shape[1] / heatmaps.shape[1])
        points = vision.map_points(xp.concat([places, rows[..., 2:3]], axis=-1), matrices)
        found = Landmarks(
            points[:, :_POINTS],
            xp.reshape(presence, (-1,)),
            None,
            visibility=vision.sigmoid(rows[:, :_POINTS, 3]),
            world=turned_with_crop(xp.reshape(world, (-1, _ALL_POINTS, 3))[:, :_POINTS], matrices),
            mask=vision.sigmoid(mask) if self._gives_mask else None,
        )
        return Reading(found, _region_around(points[:, _POINTS, :2], points[:, _POINTS + 1, :2]))


def _region_around(centre: Any, top: Any) -> Any:
    up = top - centre
    radius = xp.hypot(up[:, :1], up[:, 1:])
    return vision.region_from_box(xp.concat([centre - radius, centre + radius], axis=-1), up=up, scale=1.25)


def _refined(places: Any, heatmaps: Any, stride: float) -> Any:
    """Moves each point (N, P, 2) to the centroid of its map's heat around it, if a cell there reaches one half."""
    batch, side, _, count = heatmaps.shape
    steps = np.arange(-_REACH, _REACH + 1)
    centre = xp.astype(xp.clip(places / stride, -1, side), np.int32)
    x, y = centre[..., :1] + np.tile(steps, len(steps)), centre[..., 1:] + np.repeat(steps, len(steps))
    cells = (xp.clip(y, 0, side - 1) * side + xp.clip(x, 0, side - 1)) * count + np.arange(count)[:, None]
    logits = xp.take_along_axis(xp.reshape(heatmaps, (batch, 1, -1)), cells, axis=-1)
    heat = xp.where((x >= 0) & (x < side) & (y >= 0) & (y < side), vision.sigmoid(logits), 0)
    sums = xp.sum(xp.stack([heat * x, heat * y, heat, xp.astype(heat >= 0.5, np.float32)], axis=-1), axis=-2)
    is_inside = (centre >= 0) & (centre < side)
    is_clear = is_inside[..., :1] & is_inside[..., 1:] & (sums[..., 3:] > 0)
    return xp.where(is_clear, stride * sums[..., :2] / sums[..., 2:3], places)
