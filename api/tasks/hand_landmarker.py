"""The 21 joints of each hand, with MediaPipe's models."""

import math
from collections.abc import Sequence
from typing import Any

from .. import vision
from ..pipelines import xp
from .landmarker import Landmarker, Reading, output_sizes, turned_with_crop
from .landmarks import Landmarks, chains

_WRIST, _INDEX_KNUCKLE, _MIDDLE_KNUCKLE, _RING_KNUCKLE = 0, 5, 9, 13
#: Finger tips move too much to place the next frame's region by.
_STEADY = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
#: The model's depths are this share of its pixels.
_DEPTH_SCALE = 0.4
#: MediaPipe's tasks turn a detected palm to 90 radians, not degrees, which tilts its crop by 26.6°. Landmarks depend
#: on the crop, so only the same tilt gives the same points as they do.
_TILT = 90 - math.pi / 2


class HandLandmarker(Landmarker):
    """Finds hands, and gives `Landmarks` with `world` and `handedness`.

    It takes `hand_landmarker.task`, or the landmark model and a palm detector. The other arguments are those of
    `FaceLandmarker`, but `capacity` is 2 by default if there is a detector.
    """

    #: The pairs of points that `draw` joins.
    connections = chains(*(range(base, base + 4) for base in (1, 5, 9, 13, 17)), (1, 0, 5, 9, 13, 17, 0))
    _subject = "hand"
    _keypoints, _iou = 7, 0.3
    _forms = {(63, 1): 21}  # noqa: RUF012
    _usual_capacity = 2
    _beta = 160

    def _smoothing(self) -> dict[str, tuple[float, float]]:
        # A hand is a tenth of a body's size, so its speeds in metres count ten times as much.
        return super()._smoothing() | ({"world": (0.1, 400)} if output_sizes(self._model)[2:] == (1, 63) else {})

    def _region_of_detection(self, boxes: Any, keypoints: Any) -> Any:
        along = keypoints[:, 2] - keypoints[:, 0]  # from the wrist to the middle knuckle
        up = along * math.cos(_TILT) + along[:, ::-1] * (-math.sin(_TILT), math.sin(_TILT))
        return vision.region_from_box(boxes, up=up, scale=2.6, shift=(0, -0.5))

    def _read(self, outputs: Sequence[Any], matrices: Any) -> Reading:
        points = vision.map_points(xp.reshape(outputs[0], (-1, 21, 3)) * (1, 1, 1 / _DEPTH_SCALE), matrices)
        found = Landmarks(points, xp.reshape(outputs[1], (-1,)), None)
        if output_sizes(self._model)[2:] == (1, 63):  # the first releases of the model lack these
            world = turned_with_crop(xp.reshape(outputs[3], (-1, 21, 3)), matrices)
            found = found._replace(handedness=xp.reshape(outputs[2], (-1,)), world=world)
        knuckles = (points[:, _INDEX_KNUCKLE] + 2 * points[:, _MIDDLE_KNUCKLE] + points[:, _RING_KNUCKLE]) / 4
        up = knuckles - points[:, _WRIST]
        return Reading(found, vision.region_from_points(points[:, _STEADY], up=up, scale=2, shift=(0, -0.1)))
