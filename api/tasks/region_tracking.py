"""Keeps each subject's region from one frame to the next, so that a detector need not run."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import vision
from ..pipelines import xp
from ..pipelines.control import cond
from ..pipelines.state import State

#: A thumbnail has this many cells along a side, and each cell is the mean of this many samples along its side.
_CELLS, _SAMPLES = 16, 3
#: A thumbnail shows the middle of its region, so that the subject counts for more than the background.
_MIDDLE = 0.8
#: Thumbnails are compared at each offset of up to this many cells, since the subject may have moved.
_REACH = 2
_GRID = np.arange(_CELLS * _CELLS).reshape(_CELLS, _CELLS)
#: The cells that are compared, with a row for each offset. The middle row has no offset.
_WINDOWS = sliding_window_view(_GRID, (_CELLS - 2 * _REACH,) * 2).reshape((2 * _REACH + 1) ** 2, -1)
#: A region is held while its picture changes by less than the first, and forgotten from the second on. The change is
#: 0 between equal pictures, and about 1 between unrelated ones.
_SMALL_CHANGE, _LARGE_CHANGE = 0.2, 0.5
#: Regions that overlap by more than this show one subject.
_SAME_SUBJECT = 0.5


class RegionTracker:
    """A slot for each subject. An empty slot has a region of zeros.

    A landmark model often reports a subject in a crop that shows it badly, so its score cannot tell that the frame is
    another picture. Each region therefore keeps a thumbnail, and is held only while the new frame matches that.
    """

    def __init__(self, capacity: int) -> None:
        # Each slot's thumbnail, and then its region.
        self._slots = State(np.zeros((capacity, _CELLS * _CELLS * 3 + 5)))

    def regions(self, frame: Any, detect: Callable[[Any], Any]) -> tuple[Any, Any]:
        """The regions (N, 5) to look at, and whether each is held. `detect` runs unless all are."""
        slots = xp.asarray(self._slots.value)
        old = slots[:, -5:]
        change = _change(xp.reshape(slots[:, :-5], (len(slots), -1, 3)), _thumbnails(frame, old))
        is_held, is_likely = ((old[:, 2] > 0) & (change < most) for most in (_SMALL_CHANGE, _LARGE_CHANGE))
        return cond(xp.all(is_held), lambda: old, lambda: _refilled(old, is_held, is_likely, detect(frame))), is_held

    def remember(self, frame: Any, regions: Any) -> None:
        """Sets where to look in the frame that follows this one."""
        self._slots.value = xp.concat([xp.reshape(_thumbnails(frame, regions), (len(regions), -1)), regions], axis=1)


def positions(flags: Any, ranks: Any) -> Any:
    """For each rank k from 0, the index of the k-th flag that is true, or else that of the last flag."""
    return xp.clip(xp.sum(xp.cumulative_sum(flags) <= ranks[:, None], axis=1), 0, len(flags) - 1)


def _thumbnails(frame: Any, regions: Any) -> Any:
    side = _CELLS * _SAMPLES
    # Much of a body's region can lie outside the frame, where there is nothing to compare.
    boxes = xp.clip(_boxes(regions, _MIDDLE), 0, xp.tile(vision.size_of(frame), (2,)))
    inside = xp.concat([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], axis=1)
    pixels, _ = vision.image_to_tensor(frame, (side, side), region=inside, border="replicate")
    cells = sum(pixels[:, y::_SAMPLES, x::_SAMPLES] for y in range(_SAMPLES) for x in range(_SAMPLES))
    return xp.reshape(cells / _SAMPLES**2, (len(regions), -1, 3))


def _change(before: Any, after: Any) -> Any:
    """For each pair of thumbnails, the mean squared difference over the sum of the variances, at the best offset."""
    new = xp.take(after, _WINDOWS, axis=1)
    old = xp.broadcast_to(xp.take(before, _WINDOWS[None, len(_WINDOWS) // 2], axis=1), new.shape)
    moments = xp.mean(xp.stack([(old - new) ** 2, old**2 + new**2, old, new], axis=2), axis=3)
    difference, variances = moments[:, :, 0], moments[:, :, 1] - moments[:, :, 2] ** 2 - moments[:, :, 3] ** 2
    # The constant is about a camera's noise, which is all that a flat picture has.
    return xp.min(xp.sum(difference, axis=-1) / (xp.sum(variances, axis=-1) + 1e-4), axis=1)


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


def _boxes(regions: Any, scale: float = 1) -> Any:
    """The angle is left out."""
    centres, halves = regions[:, :2], regions[:, 2:4] * (scale / 2)
    return xp.concat([centres - halves, centres + halves], axis=1)
