"""The 21 joints of each hand, with MediaPipe's models."""

from collections.abc import Sequence
from typing import Any

from .. import vision
from ..pipelines import xp
from .landmarker import DetectorSpec, Landmarker, Reading, output_sizes, turned_with_crop
from .landmarks import Landmarks, chains

_WRIST, _INDEX_KNUCKLE, _MIDDLE_KNUCKLE, _RING_KNUCKLE = 0, 5, 9, 13
#: Finger tips move too much to place the next frame's region by.
_STEADY = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
#: The model's depths are this share of its pixels.
_DEPTH_SCALE = 0.4


class HandLandmarker(Landmarker):
    """Finds hands, and gives `Landmarks` with `world` and `handedness`.

    It takes `hand_landmarker.task`, or the landmark model and a palm detector. The other arguments are those of
    `FaceLandmarker`, but `capacity` is 2 by default if there is a detector.
    """

    connections = chains(*(range(base, base + 4) for base in (1, 5, 9, 13, 17)), (1, 0, 5, 9, 13, 17, 0))
    _subject = "hand"
    _detector_spec = DetectorSpec(7, (0, 1), 0.3, {192: (8, 16, 16, 16)})
    _forms = {(63, 1): 21}  # noqa: RUF012
    _usual_capacity = 2
    _beta = 160

    def _make_filters(self, shape: tuple[int, int]) -> dict[str, vision.OneEuro]:
        filters = super()._make_filters(shape)
        if output_sizes(self._model)[2:] == (1, 63):
            # A hand is a tenth of a body's size, so its speeds in metres count ten times as much.
            filters["world"] = vision.OneEuro((*shape, 3), min_cutoff=0.1, beta=400)
        return filters

    def _region_of_detection(self, boxes: Any, keypoints: Any) -> Any:
        wrist, middle_knuckle = keypoints[:, 0], keypoints[:, 2]
        return vision.region_from_box(boxes, up=middle_knuckle - wrist, scale=2.6, shift=(0, -0.5))

    def _read(self, outputs: Sequence[Any], matrices: Any) -> Reading:
        points = vision.map_points(xp.reshape(outputs[0], (-1, 21, 3)) * (1, 1, 1 / _DEPTH_SCALE), matrices)
        found = Landmarks(points, xp.reshape(outputs[1], (-1,)), None)
        if output_sizes(self._model)[2:] == (1, 63):  # the first releases of the model lack these
            world = turned_with_crop(xp.reshape(outputs[3], (-1, 21, 3)), matrices)
            found = found._replace(handedness=xp.reshape(outputs[2], (-1,)), world=world)
        knuckles = (points[:, _INDEX_KNUCKLE] + 2 * points[:, _MIDDLE_KNUCKLE] + points[:, _RING_KNUCKLE]) / 4
        up = knuckles - points[:, _WRIST]
        return Reading(found, vision.region_from_points(points[:, _STEADY], up=up, scale=2, shift=(0, -0.1)))
