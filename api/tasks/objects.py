"""The result of a detector or a tracker, and how it is drawn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import vision
from ..core.checks import check_flags
from ..core.errors import ArgumentError
from ..pipelines import xp
from .marks import COLOURS, HIDDEN, line_thickness
from .turned_boxes import SIDES, corners_of

#: A key point with a lower score is taken to be hidden.
MIN_POINT_SCORE = 0.3
COCO_POINTS = 17
_LEFT_LIMBS = [(1, 3), (5, 7), (7, 9), (5, 11), (11, 13), (13, 15)]
#: In COCO's order, each point on the right follows its twin on the left.
_LIMBS = np.array([(0, 1), (0, 2), (5, 6), (11, 12), *_LEFT_LIMBS, *np.add(_LEFT_LIMBS, 1)])
_MASK_OPACITY = 0.5


class Objects(NamedTuple):
    """A row for each of N objects, best first, in the frame's pixels. From row `count` on, all is zero.

    - boxes: (N, 4), as (x0, y0, x1, y1), clipped to the frame.
    - scores, classes: (N,). A class is an index into the task's `labels`.
    - points: (N, K, 3), x, y and a score, which is 1 if the model gives none.
    - masks: (N, H, W) from 0 to 1. Each is a small picture that spans the frame, with its outline at 0.5.
    - regions: (N, 5), of turned boxes: centre x, centre y, width, height and angle. `boxes` then lie around them.
    - ids: (N,), from a `Tracker`. They start at 1.

    What a model does not give is None.
    """

    boxes: Any
    scores: Any
    classes: Any
    count: Any
    points: Any = None
    masks: Any = None
    regions: Any = None
    ids: Any = None


def rows_of(array: Any, is_kept: Any) -> Any:
    """With zeros in the other rows."""
    return None if array is None else xp.where(xp.reshape(is_kept, (-1, *[1] * (array.ndim - 1))), array, 0)


def names_for_text(labels: Sequence[str]) -> list[str]:
    """A class with no name is shown by its number, and one with synonyms by the first."""
    return [name.split(",")[0][:64] or str(number) for number, name in enumerate(labels)]


class Lettering(NamedTuple):
    """How the classes are named in a drawing."""

    labels: Sequence[str] | None = None
    font: Any = None
    #: False for a model of one class, whose number would say nothing.
    shows_numbers: bool = True


def draw_objects(frame: Any, found: Objects, lettering: Lettering, text: bool, thickness: Any) -> Any:
    if not isinstance(found, Objects):
        raise ArgumentError(f"expected the result of a Detector or a Tracker to draw, but got {type(found).__name__}")
    check_flags(text=text)
    # The best is drawn last, so that it lies on top.
    is_found = (np.arange(len(found.scores)) < found.count)[::-1]
    hues = xp.take(COLOURS[:, :3], (found.classes if found.ids is None else found.ids) % len(COLOURS), axis=0)
    if found.masks is not None:
        frame = _with_masks(frame, found.masks, hues)
    boxes, colours = found.boxes[::-1], hues[::-1]
    thickness = line_thickness(frame, thickness, least=2.0)
    lines = {"count": is_found, "color": colours[:, None], "thickness": thickness}
    if found.regions is None:
        frame = vision.draw_boxes(frame, boxes, count=is_found, color=colours, thickness=thickness)
    else:
        frame = vision.draw_lines(frame, corners_of(found.regions[::-1]), SIDES, **lines)
    if found.points is not None:
        points = xp.where(found.points[..., 2:] >= MIN_POINT_SCORE, found.points[..., :2], HIDDEN)[::-1]
        if points.shape[1] == COCO_POINTS:
            frame = vision.draw_lines(frame, points, _LIMBS, **lines)
        frame = vision.draw_points(frame, points, count=is_found, color=1.0, radius=thickness * 1.25)
    if not text:
        return frame
    form, values = ("{:.0%}", [found.scores[::-1]]) if found.ids is None else ("#{:d}", [found.ids[::-1]])
    if lettering.labels or lettering.shows_numbers:
        form, values = ("{:s} " if lettering.labels else "class {:d}: ") + form, [found.classes[::-1], *values]
    style = {"count": is_found, "background": colours, "font": lettering.font}
    return vision.draw_text(frame, boxes, form, *values, labels=names_for_text(lettering.labels or []), **style)


def _with_masks(frame: Any, masks: Any, colours: Any) -> Any:
    """Tints each pixel with the colour of the best object that covers it."""
    first = xp.argmax(xp.minimum(masks, 0.5), axis=0)
    small = xp.concat([xp.take(colours, first, axis=0), xp.max(masks, axis=0)[..., None]], axis=-1)
    large = vision.resize(small, frame.shape[:2] if frame.ndim < 4 else frame.shape[1:3])
    alpha = xp.clip((large[..., 3:] - 0.5) * 8 + 0.5, 0, 1) * _MASK_OPACITY
    channels = frame.shape[-1] if frame.ndim > 2 else 1
    tint = xp.concat([large[..., :3], xp.ones_like(alpha)], axis=-1)[..., :channels]
    return vision.blend(frame, tint, alpha)
