"""The result of the tasks that find landmarks, and how it is drawn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import vision
from ..pipelines import xp
from .task import Task

#: The drawing functions leave out a mark that lies this far away.
_HIDDEN = 1e10


class Landmarks(NamedTuple):
    """A row for each of N subjects, with P points each. From row `count` on, all is zero.

    - points: (N, P, 3), x and y in the frame's pixels, and a depth on the scale of x that falls towards the camera.
    - scores: (N,), how sure the model is that the subject is there.
    - visibility: (N, P), of a pose: how sure the model is that each point can be seen.
    - world: (N, P, 3), of a hand or a pose: metres from the hand's centre, or from between the hips.
    - handedness: (N,), the probability that a hand is a right one. In a mirrored picture it is that of a left one.
    - blendshapes: (N, 52), of a face, from 0 to 1, in the order of `FaceLandmarker.BLENDSHAPES`.
    - mask: (H, W), of all poses together: 1 on a person, and 0 elsewhere.

    What a task does not give is None.
    """

    points: Any
    scores: Any
    count: Any  # type: ignore[assignment]
    visibility: Any = None
    world: Any = None
    handedness: Any = None
    blendshapes: Any = None
    mask: Any = None


class LandmarkTask(Task):
    """A task whose result is `Landmarks`. Its `draw` takes a `color`, a `line_color` and a `thickness` in pixels."""

    #: The pairs of points that `draw` joins.
    connections: Sequence[tuple[int, int]] = ()
    #: The radius of a point, in thicknesses of a line.
    _radius = 1.5
    _min_visibility = 0.5

    def _draw(
        self, frame: Any, result: Any, color: Any = (0.0, 1.0, 0.0), line_color: Any = 1.0, thickness: Any = None
    ) -> Any:
        points = result.points[..., :2]
        if result.visibility is not None:
            points = xp.where(result.visibility[..., None] >= self._min_visibility, points, _HIDDEN)
        if thickness is None:
            size = vision.size_of(frame)
            thickness = xp.maximum((size[0] + size[1]) / 800, 1.5)
        if self.connections:
            pairs = np.array(self.connections)
            frame = vision.draw_lines(frame, points, pairs, count=result.count, color=line_color, thickness=thickness)
        return vision.draw_points(frame, points, count=result.count, color=color, radius=thickness * self._radius)


def chains(*paths: Sequence[int]) -> tuple[tuple[int, int], ...]:
    """The pairs of neighbours along each path."""
    return tuple(pair for path in paths for pair in zip(path, path[1:], strict=False))
