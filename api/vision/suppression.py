"""Non-max suppression with a fixed number of results and a count."""

from typing import Any, NamedTuple

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply_with_results, traced
from .operands import all_finite, floats, rows


class Detections(NamedTuple):
    """The best come first. From row `count` on, `indices` is -1 and all else is zero."""

    boxes: Any
    scores: Any
    classes: Any
    #: The row of each among the boxes that were given.
    indices: Any
    count: Any


@anywhere
def box_iou(first: Any, second: Any) -> TracedArray:
    """The intersection over union of boxes (..., 4), which broadcast. It is 0 for an empty box."""
    a, b = rows("first", first, 4, or_more=True), rows("second", second, 4, or_more=True)

    def area(sides: TracedArray) -> TracedArray:
        return xp.maximum(sides[..., 0], 0) * xp.maximum(sides[..., 1], 0)

    shared = area(xp.minimum(a[..., 2:4], b[..., 2:4]) - xp.maximum(a[..., :2], b[..., :2]))
    return xp.where(shared > 0, shared / (area(a[..., 2:4] - a[..., :2]) + area(b[..., 2:4] - b[..., :2]) - shared), 0)


@anywhere
def nms(
    boxes: Any,
    scores: Any,
    capacity: int,
    *,
    iou: Any = 0.5,
    min_score: Any = 0.0,
    classes: Any = None,
    weighted: bool = False,
) -> Detections:
    """The best `capacity` of N boxes, without those that overlap a better one by more than `iou`.

    Columns after a box's four, such as keypoints, go along with it. Of equal scores, the first wins. A row with a NaN
    score, or with a number that is not finite, is never chosen.

    classes: one for each box. Only boxes of the same class suppress each other.
    weighted: each result is the mean of the boxes that it suppressed, itself included, weighted by their scores.
    """
    if not (isinstance(capacity, int | np.integer) and capacity > 0):
        raise ArgumentError(f"expected the capacity to be a fixed integer above 0, but got {capacity!r}")
    table, keys = rows("boxes", boxes, 4, or_more=True), xp.reshape(traced(scores, np.float32), -1)
    kinds = xp.zeros(keys.size, dtype=np.int32) if classes is None else xp.reshape(traced(classes, np.int32), -1)
    if not (table.shape[-2:-1] == keys.shape == kinds.shape and table.size == keys.size * table.shape[-1]):
        raise ArgumentError(
            f"expected the boxes of one picture, a score and perhaps a class for each, but got {table.shape}, "
            f"{keys.size} scores and {kinds.size} classes"
        )
    for name, threshold in (("iou", iou), ("min_score", min_score)):
        if (shape := floats(name, threshold).shape) not in ((), (1,)):
            raise ArgumentError(f"expected {name} to be one number, but got the shape {shape}")
    if not keys.size:
        return nms(np.zeros((1, table.shape[-1])), [np.nan], capacity)  # type: ignore[no-any-return]
    table, most = xp.reshape(table, table.shape[-2:]), int(capacity)
    is_finite, least = all_finite(table), traced(min_score, np.float32)
    table, keys = xp.where(is_finite, table, 0), xp.where(is_finite[:, 0], keys, np.nan)
    corners = table[:, :4] if classes is None else xp.concat([table[:, :4], kinds[:, None]], axis=-1)
    operands = corners, keys, traced(iou, np.float32), least
    indices, count = apply_with_results("SuppressBoxes", operands, [np.int32, np.int32], count=most)

    def chosen(array: TracedArray) -> TracedArray:
        picked = xp.take(array, xp.maximum(indices, 0), axis=0)
        return xp.where(xp.reshape(indices >= 0, (-1, *[1] * (array.ndim - 1))), picked, 0)

    found = Detections(chosen(table), chosen(keys), chosen(kinds), indices, count)
    if not weighted:
        return found
    is_near = (box_iou(found.boxes[:, None], table) > iou) & (found.classes[:, None] == kinds)
    is_near = is_near | (indices[:, None] == np.arange(keys.size))
    # A box belongs to the first result that it overlaps, which is the one that suppressed it.
    is_member = is_near & (xp.cumulative_sum(is_near, axis=0) == 1) if most > 1 else is_near
    weights = xp.where(is_member & ~xp.isnan(keys) & (keys >= least), xp.clip(keys, 0, 1e30), 0)
    sums = weights @ xp.concat([table, xp.ones((keys.size, 1))], axis=-1)
    return found._replace(boxes=xp.where(sums[:, -1:] > 0, sums[:, :-1] / sums[:, -1:], found.boxes))
