"""Keeps each subject's region from one frame to the next, so that a detector need not run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import vision
from ..pipelines import xp
from ..pipelines.control import cond
from ..pipelines.state import State

#: A thumbnail has this many cells along a side, and each cell is the mean of this many samples along its side.
_CELLS, _SAMPLES = 12, 3
#: A thumbnail shows the middle of its region, so that the subject counts for more than the background.
_MIDDLE = (1.0, 1.0, 0.6, 0.6, 1.0)
#: A region is held while its picture changes by less than the first, and forgotten from the second on. The change is
#: 0 between equal pictures, and about 1 or more between unrelated ones.
_SMALL_CHANGE, _LARGE_CHANGE = 0.1, 0.7
#: Regions that overlap by more than this show one subject.
_SAME_SUBJECT = 0.5


class RegionTracker:
    """A slot for each subject. An empty slot has a region of zeros.

    A landmark model often reports a subject in a crop that shows it badly, so its score cannot tell that the frame is
    another picture. Each region therefore keeps a thumbnail, and is held only while the new frame matches that.
    """

    def __init__(self, capacity: int) -> None:
        self._regions = State(np.zeros((capacity, 5)))
        self._thumbnails = State(np.zeros((capacity, _CELLS * _CELLS, 3)))

    def regions(self, frame: Any, detect: Callable[[Any], Any]) -> tuple[Any, Any]:
        """The regions (N, 5) to look at, and whether each is held. `detect` runs unless all are."""
        old = self._regions.value
        change = _change(self._thumbnails.value, _thumbnails(frame, old))
        is_held, is_likely = ((old[:, 2] > 0) & (change < most) for most in (_SMALL_CHANGE, _LARGE_CHANGE))
        return cond(xp.all(is_held), lambda: old, lambda: _refilled(old, is_held, is_likely, detect(frame))), is_held

    def remember(self, frame: Any, regions: Any) -> None:
        """Sets where to look in the frame that follows this one."""
        self._regions.value, self._thumbnails.value = regions, _thumbnails(frame, regions)


def positions(flags: Any, ranks: Any) -> Any:
    """For each rank k, the index of the k-th flag that is true, from 0. It is that of the last flag if there is none."""
    return xp.clip(xp.sum(xp.cumulative_sum(flags) <= ranks[:, None], axis=1), 0, len(flags) - 1)


def _thumbnails(frame: Any, regions: Any) -> Any:
    side = _CELLS * _SAMPLES
    pixels, _ = vision.image_to_tensor(frame, (side, side), region=regions * _MIDDLE, border="replicate")
    cells = sum(pixels[:, y::_SAMPLES, x::_SAMPLES] for y in range(_SAMPLES) for x in range(_SAMPLES))
    return xp.reshape(cells / _SAMPLES**2, (len(regions), -1, 3))


def _change(before: Any, after: Any) -> Any:
    """The mean squared difference over the sum of the variances, for each pair of thumbnails."""
    moments = xp.mean(xp.stack([(before - after) ** 2, before**2 + after**2, before, after], axis=1), axis=2)
    difference, variances = moments[:, 0], moments[:, 1] - moments[:, 2] ** 2 - moments[:, 3] ** 2
    # The constant is about a camera's noise, which is all that a flat picture has.
    return sum(difference.T) / (sum(variances.T) + 1e-4)


def _refilled(old: Any, is_held: Any, is_likely: Any, found: Any) -> Any:
    """Held regions keep their slots. The others go to new detections, and then to old regions that are still likely.

    Those keep a subject that moves quickly, in a posture that the detector misses.
    """
    if len(old) == 1:
        return xp.where((found[:, 2:3] > 0) | ~is_likely[:, None], found, old)
    is_same = vision.box_iou(_boxes(found)[:, None], _boxes(old)) > _SAME_SUBJECT
    is_new = (found[:, 2] > 0) & ~xp.any(is_same & is_held, axis=1)
    is_missed = is_likely & ~is_held & ~xp.any(is_same, axis=0)
    candidates = xp.concat([found, old, xp.zeros((1, 5))])
    chosen = positions(xp.concat([is_new, is_missed, xp.asarray([True])]), xp.cumulative_sum(~is_held) - 1)
    return xp.where(is_held[:, None], old, xp.take(candidates, chosen, axis=0))


def _boxes(regions: Any) -> Any:
    """The angle is left out."""
    return xp.concat([regions[:, :2] - regions[:, 2:4] / 2, regions[:, :2] + regions[:, 2:4] / 2], axis=1)
