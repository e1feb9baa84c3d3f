"""Non-max suppression. The number of its results depends on data, and a later pass bounds it."""

import math

import numpy as np

from ....graph import Tensor
from ..builder import Builder
from ..registry import Node, filled, translates


@translates("NonMaxSuppression")
def _non_max_suppression(b: Builder, node: Node, boxes: Tensor, scores: Tensor, *settings: Tensor | None) -> Tensor:
    most, most_overlap, least_score = filled(settings, 3)
    batch, classes, total = scores.shape
    if (count := min(sum(b.ints(most, "max_output_boxes_per_class")), total)) <= 0 or not scores.size:
        return b.constant(np.zeros((0, 3), np.int64))
    first, second = b.chunks(boxes, 2, 2)
    if node["center_point_box"]:
        first, second = b.sub(first, b.mul(second, 0.5)), b.add(first, b.mul(second, 0.5))
    corners = b.concat([b.op("MINIMUM", first, second), b.op("MAXIMUM", first, second)], 2)
    lowest = float(np.finfo(np.float32).min)
    if least_score:  # the graph's op also takes a score that equals its threshold
        scores = b.where(b.op("GREATER", scores, b.reshape(least_score, ())), scores, -math.inf)
    overlap, chosen = b.reshape(most_overlap, ()) if most_overlap else 0, []
    for item, label in np.ndindex(batch, classes):
        inputs = b.item(corners, 0, item), b.item(b.item(scores, 0, item), 0, label), overlap, lowest
        chosen.append(b.ops("SuppressBoxes", *inputs, dtypes=[np.int32] * 2, count=count)[0])
    indices = b.cast(b.concat(chosen, 0), np.int64)
    owners = b.constant(np.indices((batch, classes, count))[:2].reshape(2, -1).T, np.int64)
    rows = b.concat([owners, b.reshape(indices, (-1, 1))], 1)
    return b.op("GATHER_ND", rows, b.op("WHERE", b.op("GREATER_EQUAL", indices, 0), dtype=np.int32))
