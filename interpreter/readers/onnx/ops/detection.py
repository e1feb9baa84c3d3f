"""Non-max suppression. The number of its results depends on data, and a later pass bounds it."""

import math

import numpy as np

from ....graph import Tensor
from ....graph.ops.rules import expect
from ..builder import Builder
from ..registry import Node, filled, translates

#: Further from the origin than any real box, and near enough for float32 to count in ones.
_FAR = 1 << 23


@translates("NonMaxSuppression", dynamic=True)
def _non_max_suppression(b: Builder, node: Node, boxes: Tensor, scores: Tensor, *settings: Tensor | None) -> Tensor:
    most, most_overlap, least_score = filled(settings, 3)
    if (count := min(sum(b.ints(most, "max_output_boxes_per_class")), _FAR)) <= 0 or not scores.size:
        return b.constant(np.zeros((0, 3), np.int64))
    first, second = b.ops("SPLIT", [2], boxes, dtypes=[boxes.dtype] * 2, num_splits=2)
    if node["center_point_box"]:
        first, second = b.sub(first, b.mul(second, 0.5)), b.add(first, b.mul(second, 0.5))
    low, high = b.op("MINIMUM", first, second), b.op("MAXIMUM", first, second)
    overlap = b.reshape(most_overlap or b.constant(0.0), ())
    threshold = b.reshape(least_score or b.constant(-math.inf), ())
    suppress = _of_filtered if boxes.is_dynamic or scores.is_dynamic else _of_all
    return suppress(b, low, high, scores, count, overlap, threshold)


def _of_all(b: Builder, low: Tensor, high: Tensor, scores: Tensor, most: int, overlap: Tensor, least: Tensor) -> Tensor:
    (batch, classes, total), corners = scores.shape, b.concat([low, high], 2)
    # The graph's op would also take a score that equals its threshold.
    scores, lowest = b.where(b.op("GREATER", scores, least), scores, -math.inf), float(np.finfo(np.float32).min)
    count, chosen = min(most, total), []
    for item, label in np.ndindex(batch, classes):
        inputs = b.item(corners, 0, item), b.item(b.item(scores, 0, item), 0, label), overlap, lowest
        chosen.append(b.ops("SuppressBoxes", *inputs, dtypes=[np.int32] * 2, count=count)[0])
    indices = b.cast(b.concat(chosen, 0), np.int64)
    owners = b.constant(np.indices((batch, classes, count))[:2].reshape(2, -1).T, np.int64)
    rows = b.concat([owners, b.reshape(indices, (-1, 1))], 1)
    return b.op("GATHER_ND", rows, b.op("WHERE", b.op("GREATER_EQUAL", indices, 0), dtype=np.int32))


def _of_filtered(
    b: Builder, low: Tensor, high: Tensor, scores: Tensor, most: int, overlap: Tensor, least: Tensor
) -> Tensor:
    """Of boxes whose number depends on data, as torchvision exports them. Only TFLite's op takes those.

    That op suppresses at an overlap that equals its threshold too. It also chooses an empty box again and again, so
    each of those gets a square of its own, far from the others.
    """
    expect(scores.shape_signature[:2] == (1, 1), "one picture and one class of filtered boxes", scores.shape_signature)
    low, high, scores = b.reshape(low, (-1, 2)), b.reshape(high, (-1, 2)), b.reshape(scores, [-1])
    total = b.gather(b.op("SHAPE", scores, dtype=np.int32), np.array(0), 0)
    spare = b.reshape(b.sub(b.cast(b.op("RANGE", 0, total, 1), np.float32), _FAR), (-1, 1))
    has_area = b.reduce("REDUCE_ALL", b.op("LESS", low, high), [1])
    corners = b.concat([b.where(has_area, low, spare), b.where(has_area, high, b.add(spare, 1))], 1)
    above = np.asarray(np.nextafter(b.known(overlap, "iou_threshold"), np.float32(1)).clip(1e-30, 1))
    inputs = corners, scores, b.op("MINIMUM", total, most), above, least
    indices, count = b.ops("NON_MAX_SUPPRESSION_V4", *inputs, dtypes=[np.int32] * 2)
    found = b.op("SLICE", indices, [0], b.reshape(count, [1]))
    return b.cast(b.op("PAD", b.reshape(found, (-1, 1)), [[0, 0], [2, 0]]), np.int64)
