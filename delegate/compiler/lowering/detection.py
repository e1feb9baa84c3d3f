"""Non-max suppression, alone and in SSD post-processing. interpreter/graph/ops/detection.py orders the ties."""

import numpy as np

from ....core.sizes import PictureSymbol
from ....interpreter.graph.ops.detection import DetectionOptions, detection_options
from ..ir.constants import Constant, constant, counting
from ..ir.expressions import Expression, W, X, Y, Z, fn
from ..ir.maps import Map, SliceMap, select
from ..ir.reductions import reduce
from ..ir.sorting import lowest_keys, sort_keys
from ..ir.suppression import SortedSuppression, Suppression, SuppressionRule
from ..ir.value import INT32, Interval, Value
from ..ir.views import narrow, pad, reshape, transpose
from ..kernels.suppress import fits_sorted, most_picks
from ..options import Unsupported
from .elementwise import apply
from .indexing import take
from .reductions import arg_extreme
from .registry import Call, lowers
from .sorting import top_k

#: An index is held as a float32.
_MOST_BOXES = 1 << 24
#: Of one suppression, which bounds its time as well as its steps.
_MOST_DISPATCHES = 64
#: For so few picks, a pass over the candidates for each is quicker than a sort.
_FEW_PICKS = 6
_NO_NAN = fn.pick(fn.is_nan(X), -fn.infinity(), X)


def _suppress(
    call: Call, boxes: Value, keys: Value, picks: int, rule: SuppressionRule, settings: list[Value]
) -> tuple[Value, Value, Value]:
    """Gives the chosen indices or -1 as [rows, picks], their scores or 0, and each row's count as [rows, 1]."""
    limits = call.compile_options.limits
    longest = most_picks(keys, limits)
    if keys.channels > _MOST_BOXES or picks > _MOST_DISPATCHES * longest:
        raise Unsupported(
            f"expected at most {_MOST_BOXES:,} boxes and {_MOST_DISPATCHES * longest:,} results from so many, "
            f"but got {keys.channels:,} and {picks:,}"
        )
    constants = tuple(float(value.data.item()) for value in settings if isinstance(value, Constant))
    fixed = constants if len(constants) == len(settings) else None
    if not fixed:
        row = SliceMap(fn.first_lanes(X, Y, Z) + W, *settings, constant(np.zeros(boxes.channels)))
        boxes = call.concat([boxes, reshape(row, (1, -1))], 0)
    parts: list[Value] = []
    # The steps of a sort follow from its length, which a plan for pictures of any size may leave open.
    may_sort = not (rule.is_soft or any(isinstance(size, PictureSymbol) for size in keys.shape))
    if may_sort and picks > _FEW_PICKS and fits_sorted(keys.channels, picks, limits):
        ranking = lowest_keys(sort_keys(keys, descending=True), keys.channels, limits, is_sparse=True)
        parts += SortedSuppression(boxes, *ranking, picks=picks, rule=rule, settings=fixed).outputs
    else:
        for first in range(0, picks, longest):
            part, keys = Suppression(boxes, keys, picks=min(longest, picks - first), rule=rule, settings=fixed).outputs
            parts.append(part)

    def column(value: Value, number: int) -> Value:
        return reshape(narrow(value, 2, range(number, number + 1)), value.shape[:2])

    chosen = call.concat(parts, 1)
    counts = call.concat([narrow(column(part, 2), 1, range(part.shape[1] - 1, part.shape[1])) for part in parts], 1)
    return _to_int(column(chosen, 0)), column(chosen, 1), _to_int(reduce("sum", counts, [1]))


def _to_int(value: Value) -> Value:
    return Map(fn.ivec4(X), value)


def _to_float(value: Value) -> Value:
    return Map(fn.vec4(X), value)


def _keys(scores: Value, threshold: Value, passes: Expression) -> Value:
    """`passes` compares a score with the threshold."""
    is_candidate = fn.bvec4(fn.ivec4(passes) * (fn.ivec4(fn.is_nan(X)) ^ 1))
    return Map(fn.pick(is_candidate, fn.sort_key(X), INT32.low), scores, threshold)


def _padded_row(value: Value, length: int, fill: float = 0) -> Value:
    return pad(reshape(value, [-1]), [(0, length - value.size)], fill)


@lowers("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def _non_max_suppression(
    call: Call,
    boxes: Value,
    scores: Value,
    _: Value,
    most_overlap: Value,
    least_score: Value,
    sigma: Value | None = None,
) -> list[Value]:
    sigma, (length,) = sigma or constant(0.0), call.shape
    if isinstance(sigma, Constant) and sigma.data.item() < 0:
        raise Unsupported(f"expected a sigma of 0 or more, but got {sigma.data.item()}")
    rule = SuppressionRule(True, True, is_soft=not isinstance(sigma, Constant) or bool(sigma.data.item()))
    boxes = SliceMap(fn.ordered_corners(X), boxes)
    keys, picks = _keys(reshape(scores, (1, -1)), least_score, X > Y), min(length, scores.size)
    indices, chosen_scores, count = _suppress(call, boxes, keys, picks, rule, [most_overlap, sigma, least_score])
    # An empty box is chosen again and again, but only until there are as many results as candidates.
    count = Map(fn.min(X, Y), count, reduce("sum", apply("GREATER", reshape(scores, (1, -1)), least_score), [1]))
    is_valid = apply("LESS", counting(picks), count)
    ranked = [select(is_valid, indices, constant(0)), select(is_valid, chosen_scores, constant(0.0))]
    rows = [_padded_row(value, length) for value in ranked[: len(call.op.outputs) - 1]]
    rows[0].interval = Interval(0, scores.size - 1)
    return [*rows, count]


@lowers("SuppressBoxes")
def _suppress_boxes(call: Call, boxes: Value, scores: Value, most_overlap: Value, least_score: Value) -> list[Value]:
    keys, (length,) = _keys(reshape(scores, (1, -1)), least_score, X >= Y), call.shape
    settings = [most_overlap, constant(0.0), constant(0.0)]
    indices, _, count = _suppress(call, boxes, keys, min(length, scores.size), SuppressionRule(), settings)
    indices = _padded_row(indices, length, -1)
    indices.interval = Interval(-1, scores.size - 1)
    return [indices, count]


@lowers("TFLite_Detection_PostProcess")
def _detection_post_process(call: Call, codes: Value, scores: Value, anchors: Value) -> list[Value]:
    options, count = detection_options(call.op), anchors.shape[0]
    scales = constant([options.y_scale, options.x_scale, options.h_scale, options.w_scale])
    codes = Map(X / Y, narrow(reshape(codes, (count, -1)), 1, range(4)), scales)
    boxes = SliceMap(fn.decoded_box(X, Y), codes, anchors)
    scores = narrow(reshape(scores, (count, -1)), 1, range(scores.channels - options.num_classes, scores.channels))
    boxes_found, classes, scores_found, found = (_regular if options.use_regular_nms else _fast)(
        call, options, boxes, scores
    )
    rows = call.shape[1]
    return [
        pad(reshape(boxes_found, (-1, 4)), [(0, rows - boxes_found.pixels), (0, 0)]),
        _padded_row(_to_float(classes), rows),
        _padded_row(scores_found, rows),
        _to_float(found),
    ]


def _suppress_classes(
    call: Call, options: DetectionOptions, boxes: Value, scores: Value, picks: int
) -> tuple[Value, Value, Value]:
    keys = _keys(scores, constant(float(options.nms_score_threshold)), X >= Y)
    settings: list[Value] = [constant(float(options.nms_iou_threshold)), constant(0.0), constant(0.0)]
    return _suppress(call, boxes, keys, min(picks, scores.channels), SuppressionRule(), settings)


def _fast(call: Call, options: DetectionOptions, boxes: Value, scores: Value) -> list[Value]:
    """Suppresses by each box's best score, and gives the best few classes of the chosen boxes."""
    best = reshape(reduce("max", Map(_NO_NAN, scores), [1]), (1, -1))
    indices, best, count = _suppress_classes(call, options, boxes, best, options.max_detections)
    indices, each = reshape(indices, [-1]), options.max_classes_per_detection
    rows = take(scores, indices, 0)  # those of index -1 are zeros
    if each == 1:
        return [take(boxes, indices, 0), arg_extreme("max", Map(_NO_NAN, rows), 1), best, count]
    ranked, classes = top_k(call, rows, min(each, options.num_classes))
    is_valid = apply("GREATER_EQUAL", reshape(indices, (-1, 1)), constant(0))
    repeated = select(apply("LESS", counting(each), constant(ranked.channels)), reshape(indices, (-1, 1)), constant(-1))
    spare = [(0, 0), (0, each - ranked.channels)]
    return [take(boxes, repeated, 0), pad(select(is_valid, classes, constant(0)), spare), pad(ranked, spare), count]


def _regular(call: Call, options: DetectionOptions, boxes: Value, scores: Value) -> list[Value]:
    """Suppresses within each class, and keeps the best of all. No class can give more than `max_detections`."""
    picks = min(options.detections_per_class, options.max_detections)
    indices, chosen, counts = _suppress_classes(call, options, boxes, transpose(scores, (1, 0)), picks)
    chosen = select(apply("GREATER_EQUAL", indices, constant(0)), chosen, constant(np.nan))  # NaN sorts last
    best, places = top_k(call, reshape(chosen, [-1]), min(options.max_detections, chosen.size))
    found = take(reshape(indices, [-1]), places, 0)
    is_valid = apply("GREATER_EQUAL", found, constant(0))
    classes = select(is_valid, Map(fn.divide(X, Y), places, indices.channels), constant(0))
    count = Map(fn.min(X, Y), reduce("sum", counts, [0]), options.max_detections)
    return [take(boxes, found, 0), classes, select(is_valid, best, constant(0.0)), count]
