"""The mesh of each face and its blendshapes, with MediaPipe's models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import vision
from ..core.errors import ArgumentError, ModelError
from ..pipelines import xp
from . import face_mesh
from .landmarker import Landmarker, Reading, described, open_member, output_sizes
from .landmarks import Landmarks
from .network import Source

#: The outer corners of the eyes.
_RIGHT_EYE, _LEFT_EYE = 33, 263
#: The outputs of the model with attention: the mesh, the lips, two eyes, two irises and the score.
_WITH_ATTENTION = (1404, 160, 142, 142, 10, 10, 1)


class FaceLandmarker(Landmarker):
    """Finds faces, and gives `Landmarks` with 468 points each, or 478 if the model has the irises.

    - model, detector: `face_landmarker.task` alone, or the landmark model and a face detector. With no detector, the
      face has to fill the frame at first.
    - blendshapes: True to run the bundle's model for them, or that model's own file.
    - capacity: the most subjects to find, 1 by default. The detector runs whenever fewer are being tracked.
    - min_score: what the detector's and the landmark model's scores have to reach.
    - track: False makes each frame independent of the last.
    - smooth: filters the points of a tracked subject. A call takes the `seconds` since the last, by default 1/30.

    The other options are those of `GpuDelegate`. `draw` takes a `color`, a `line_color` and a `thickness` in pixels.
    """

    #: The names of the columns of `blendshapes`.
    BLENDSHAPES = face_mesh.BLENDSHAPES
    #: The pairs of points that `draw` joins.
    connections = face_mesh.CONTOURS
    _radius = 0.6
    _subject = "face"
    _keypoints, _iou = 6, 0.5
    _forms = {(1404, 1): 468, (1434, 1): 478, _WITH_ATTENTION: 478}  # noqa: RUF012
    _beta = 120

    def __init__(
        self, model: Source, detector: Source | None = None, *, blendshapes: bool | Source = False, **options: Any
    ) -> None:
        super().__init__(model, detector, **options)
        source = model if blendshapes is True else blendshapes
        self._blendshapes = open_member(source, "face_blendshapes.tflite") if source else None
        if not self._blendshapes:
            return
        inputs = [info.shape[1:] for info in self._blendshapes.inputs]
        if (inputs, output_sizes(self._blendshapes)) != ([(len(face_mesh.EXPRESSIVE), 2)], (len(self.BLENDSHAPES),)):
            raise ModelError(
                f"expected face_blendshapes.tflite as `blendshapes`, or a bundle that has it, "
                f"but got {described(self._blendshapes)}"
            )
        if self._points <= max(face_mesh.EXPRESSIVE):
            raise ArgumentError(f"expected a model of 478 points for blendshapes, but got one of {self._points}")

    def _region_of_detection(self, boxes: Any, keypoints: Any) -> Any:
        return vision.region_from_box(boxes, right=keypoints[:, 1] - keypoints[:, 0], scale=1.5)

    def _read(self, outputs: Sequence[Any], matrices: Any) -> Reading:
        mesh, logit = xp.reshape(outputs[0], (len(matrices), -1, 3)), outputs[1]
        if output_sizes(self._model) == _WITH_ATTENTION:
            mesh, logit = _with_details(mesh, outputs[1:-1]), outputs[-1]
        points = vision.map_points(mesh, matrices)
        ends = xp.max(xp.concat([-points[..., :2], points[..., :2]], axis=-1), axis=1) * (-1, -1, 1, 1)
        regions = vision.region_from_box(ends, right=points[:, _LEFT_EYE] - points[:, _RIGHT_EYE], scale=1.5)
        return Reading(Landmarks(points, vision.sigmoid(xp.reshape(logit, (-1,))), None), regions)

    def _finished(self, found: Landmarks) -> Landmarks:
        if not self._blendshapes:
            return found
        weights = self._blendshapes(xp.take(found.points[..., :2], np.array(face_mesh.EXPRESSIVE), axis=1))
        return found._replace(blendshapes=xp.reshape(weights, (len(found.points), -1)))


def _with_details(mesh: Any, details: Sequence[Any]) -> Any:
    """Puts the finer x and y of the lips and eyes into the mesh, and adds the irises at their eyelids' mean depth."""
    places = xp.concat([mesh[..., :2], *(xp.reshape(part, (len(mesh), -1, 2)) for part in details)], axis=1)
    refined = [*face_mesh.LIPS, *face_mesh.RIGHT_EYE, *face_mesh.LEFT_EYE, *range(468, 478)]
    rows = np.arange(478)
    rows[refined] = 468 + np.arange(len(refined))
    eyelids = np.array([face_mesh.RIGHT_EYE[:16], face_mesh.LEFT_EYE[:16]])
    irises = xp.take(xp.mean(xp.take(mesh[..., 2:], eyelids, axis=1), axis=2), np.repeat([0, 1], 5), axis=1)
    return xp.concat([xp.take(places, rows, axis=1), xp.concat([mesh[..., 2:], irises], axis=1)], axis=-1)
