"""The result of the tasks that find landmarks."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple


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
    count: Any
    visibility: Any = None
    world: Any = None
    handedness: Any = None
    blendshapes: Any = None
    mask: Any = None


def chains(*paths: Sequence[int]) -> tuple[tuple[int, int], ...]:
    """The pairs of neighbours along each path."""
    return tuple(pair for path in paths for pair in itertools.pairwise(path))
