"""Non-max suppression, alone and as part of SSD's post-processing. Boxes are (y0, x0, y1, x1).

Of equal scores the lower class comes first, and then the lower box. That is TFLite's order in SSD's post-processing.
Its NMS ops take equal scores in whatever order the C++ library's heap has them, so there this is TensorFlow's order.
A NaN score is never chosen.
"""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .flex_options import read_flex_options
from .ranking import ranked
from .registry import define
from .rules import expect, expect_shape, ints
from .suppression import overlap, suppress, suppress_softly


def _padded(values: Array, count: int) -> Array:
    padded = np.zeros((count, *values.shape[1:]), values.dtype)
    padded[: len(values)] = values
    return padded


def _suppression_shapes(op: Op, boxes: Tensor, scores: Tensor, count: Tensor, *settings: Tensor) -> list[Shape]:
    expect_shape(boxes, scores.size, 4)
    return [ints(count, 1)] * (len(settings) - 1) + [()]


@define("NON_MAX_SUPPRESSION_V4", "real:2 real:1 index real:0 real:0 -> index index", _suppression_shapes)
@define("NON_MAX_SUPPRESSION_V5", "real:2 real:1 index real:0 real:0 real:0 -> index real index", _suppression_shapes)
def non_max_suppression(
    op: Op, boxes: Array, scores: Array, count: Array, most_overlap: Array, least_score: Array, sigma: float = 0
) -> list[Array]:
    """With a sigma, each chosen box also lowers the scores of those that it overlaps (soft NMS).

    As in TFLite, a chosen box stays a candidate until its overlap with itself removes it. An empty box has none, so it
    is chosen again and again, until there are as many results as scores above the threshold.
    """
    expect(sigma >= 0, "a sigma of 0 or more", sigma)
    candidates = np.flatnonzero(scores > least_score)
    most, scores = min(count.item(), len(candidates)), scores[candidates]
    batches = ranked(scores[:, None], -np.inf)

    def boxes_at(rows: Array) -> Array:
        corners = boxes[candidates[rows]].T.copy()
        return np.concatenate([np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])])

    def decay(overlaps: Array) -> Array:
        return np.where(overlaps >= most_overlap, np.nan, np.exp(-0.5 / sigma * overlaps * overlaps))

    if sigma:
        rows, final_scores = suppress_softly(batches, boxes_at, scores, decay, least_score, most)
    else:
        rows, _, chosen = suppress(batches, boxes_at, lambda overlaps: overlaps >= most_overlap, most, np.array([most]))
        if len(repeating := np.flatnonzero(~(overlap(chosen, chosen) >= most_overlap))):
            rows = rows[np.minimum(np.arange(most), repeating[0])]
        final_scores = scores[rows]
    results = [candidates[rows], final_scores][: len(op.outputs) - 1]
    return [*(_padded(values, count.item()) for values in results), np.array(len(rows))]


@define(
    "SuppressBoxes",
    "real:2 real:1 real real -> index index",
    lambda op, *_: [(op.options["count"],), ()],
    internal=True,
)
def suppress_boxes(op: Op, boxes: Array, scores: Array, most_overlap: Array, least_score: Array) -> list[Array]:
    """The NMS of pipelines: the chosen indices, with -1 after them, and their count. A fifth column is a class."""
    most = op.options["count"]
    left = np.flatnonzero(scores >= least_score)
    left, chosen = left[np.argsort(-scores[left], kind="stable")], np.full(most, -1)
    for count in range(most):
        if not left.size:
            return [chosen, np.array(count)]
        chosen[count], left = left[0], left[1:]
        best, others = boxes[chosen[count], :, None], boxes[left].T
        left = left[~(overlap(best, others) > most_overlap) | (best[4:] != others[4:]).any(axis=0)]
    return [chosen, np.array(most)]


@dataclass(frozen=True)
class DetectionOptions:
    """The options of TFLite_Detection_PostProcess, under their names in its flexbuffer."""

    num_classes: int
    max_detections: int
    max_classes_per_detection: int
    nms_score_threshold: float
    nms_iou_threshold: float
    y_scale: float
    x_scale: float
    h_scale: float
    w_scale: float
    detections_per_class: int = 100
    use_regular_nms: int = 0


def detection_options(op: Op) -> DetectionOptions:
    return read_flex_options(DetectionOptions, op.custom_options)


def _detection_shapes(op: Op, codes: Tensor, scores: Tensor, anchors: Tensor) -> list[Shape]:
    options, count = detection_options(op), anchors.shape[0]
    counts = (options.num_classes, options.max_classes_per_detection, options.detections_per_class)
    expect(min(counts) > 0, "positive numbers of classes and of detections", counts)
    expect(0 < options.nms_iou_threshold <= 1, "an overlap threshold in (0, 1]", options.nms_iou_threshold)
    expect_shape(anchors, count, 4)
    expect_shape(codes, 1, count, max(4, codes.shape[2]))
    has_background = scores.shape[2] > options.num_classes
    expect_shape(scores, 1, count, options.num_classes + has_background)
    rows = options.max_detections * options.max_classes_per_detection
    return [(1, rows, 4), (1, rows), (1, rows), (1,)]


def _decoded(options: DetectionOptions, codes: Array, anchors: Array) -> Array:
    """As columns. TFLite computes centres and sizes in float64, and the corners in float32."""
    codes = codes[:, :4] / np.array([options.y_scale, options.x_scale, options.h_scale, options.w_scale])
    centres = (codes[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
    halves = (0.5 * np.exp(codes[:, 2:]) * anchors[:, 2:]).astype(np.float32)
    return np.hstack([centres - halves, centres + halves]).T.copy()


def _comparable(tensor: Tensor, stored: Array, threshold: float) -> tuple[Array, float, Array | None]:
    """Scores that rank as the real ones do, the threshold in their terms, and a table of their real values, if any.

    8-bit scores stay as they are, since dequantising all of them would take longer than the rest of the op.
    """
    quantization = tensor.quantization
    if quantization and stored.itemsize == 1 and not quantization.per_channel:
        steps = np.arange(256, dtype=np.uint8).view(stored.dtype)  # a negative step finds its entry from the end
        reals = tensor.real_values(steps)
        if (passing := steps[reals >= np.float32(threshold)]).size and len(np.unique(reals)) == 256:
            return stored, passing.min(), reals
    return tensor.real_values(stored).astype(np.float32, copy=False), float(np.float32(threshold)), None


@define(
    "TFLite_Detection_PostProcess", "real:3 real:3 real:2 -> real real real real", _detection_shapes, stored_inputs=(1,)
)
def detection_post_process(op: Op, codes: Array, scores: Array, anchors: Array) -> list[Array]:
    """Gives boxes, classes, scores and their count. Rows past the count are zero."""
    options = detection_options(op)
    scores, least, reals = _comparable(op.given_inputs[1], scores, options.nms_score_threshold)
    scores, most = scores[0, :, -options.num_classes :], options.max_detections

    # Regular NMS works on each class and keeps the best of all. One pass in the order of all scores does the same.
    # Fast NMS works on each box's best score, and then gives the best few classes of the boxes that it chose.
    rivals = scores if options.use_regular_nms else np.fmax.reduce(scores, axis=1, keepdims=True)
    rows, classes, boxes = suppress(
        ranked(rivals, least),
        lambda rows: _decoded(options, codes[0, rows], anchors[rows]),
        lambda overlaps: overlaps > np.float32(options.nms_iou_threshold),
        most,
        np.full(rivals.shape[1], min(options.detections_per_class, most) if options.use_regular_nms else most),
    )
    chosen = scores[rows] if reals is None else reals[scores[rows]]
    numbers = np.arange(len(rows))
    if options.use_regular_nms:
        results = [boxes.T, classes, chosen[numbers, classes]]
    else:
        each = options.max_classes_per_detection
        classes = np.argsort(-chosen, axis=1, kind="stable")[:, :each].T
        by_rank = [np.broadcast_to(boxes.T, (*classes.shape, 4)), classes, chosen[numbers, classes]]
        results = [_padded(part, each).swapaxes(0, 1).reshape(-1, *part.shape[2:]) for part in by_rank]
    return [*(_padded(part, op.outputs[0].shape[1])[None] for part in results), np.array([len(rows)])]
