"""Non-max suppression."""

import numpy as np
from flatbuffers import flexbuffers

from ..operands import F32, I32, U8, f, given, of, quantised
from .case import Case, on_cpu, op

BOXES, SCORES = f(40, 4).within(0, 1), f(40).within(0, 1)  # the corners come in either order

_RANDOM = np.random.default_rng(0)
#: Enough to be sorted in several runs, and to fill several batches before the last pick.
CROWD = np.float32(np.tile(_RANDOM.random((4500, 2)), 2) + np.array([0, 0, 0.1, 0.2]))
CROWD_SCORES = np.float32(_RANDOM.permutation(4500) / 4500)
#: The sixth best is empty, so that it does not suppress itself.
WITH_EMPTY = np.float32([[i, 0, i + (i != 5), 1] for i in range(12)])


def post_process(name, codes=F32, scores=F32, columns=4, **settings):
    settings = {
        "num_classes": 3,
        "max_detections": 6,
        "max_classes_per_detection": 1,
        "nms_score_threshold": 0.3,
        "nms_iou_threshold": 0.4,
        **{"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0},
        **settings,
    }
    anchors = f(30, 4).within(0.2, 0.8) if codes == F32 else of(codes, 30, 4).within(150, 220)
    inputs = of(codes, 1, 30, 4), of(scores, 1, 30, columns), anchors.const
    kind, options = "TFLite_Detection_PostProcess", bytes(flexbuffers.Dumps(settings))
    return Case(f"{kind}-{name}", lambda m: m.op(kind, *inputs, out=[F32] * 4, custom_options=options))


CASES = [
    op("NON_MAX_SUPPRESSION_V4", BOXES, SCORES, 10, 0.3, 0.2, out=[I32, I32]),
    op("NON_MAX_SUPPRESSION_V4", BOXES, SCORES, 30, 0.1, 0.6, out=[I32, I32]),
    op("NON_MAX_SUPPRESSION_V4", given(CROWD), given(CROWD_SCORES), 200, 0.4, 0.05, out=[I32, I32]),
    op("NON_MAX_SUPPRESSION_V4", given(CROWD), given(CROWD_SCORES), 200, given(0.3), 0.96, out=[I32, I32]),
    op("NON_MAX_SUPPRESSION_V4", given(WITH_EMPTY), np.linspace(1, 0.1, 12, dtype="f"), 9, 0.5, 0.0, out=[I32, I32]),
    *on_cpu(op("NON_MAX_SUPPRESSION_V4", BOXES, SCORES, given(30), 0.1, 0.6, out=[I32, I32])),
    op("NON_MAX_SUPPRESSION_V4", BOXES, SCORES, 5, 0.5, 2.0, out=[I32, I32]),
    op(
        "NON_MAX_SUPPRESSION_V4",
        given(np.float32([[0, 0, 1, 1], [0, 0, 1, 0.5]])),
        [0.9, 0.8],
        2,
        0.5,
        0.0,
        out=[I32, I32],
    ),
    op("NON_MAX_SUPPRESSION_V5", BOXES, SCORES, 12, 0.3, 0.2, 0.0, out=[I32, F32, I32]),
    op("NON_MAX_SUPPRESSION_V5", BOXES, SCORES, 25, 1.0, 0.3, 0.1, out=[I32, F32, I32]),
    op("NON_MAX_SUPPRESSION_V5", BOXES, SCORES, 25, 0.4, 0.1, 0.5, out=[I32, F32, I32]),
    post_process("fast"),
    post_process("no background class", columns=3),
    post_process("two classes a box", max_classes_per_detection=2),
    post_process("regular", use_regular_nms=True, detections_per_class=3),
    post_process("regular with few found", use_regular_nms=True, nms_score_threshold=0.95, max_detections=10),
    post_process("quantised", codes=U8, scores=quantised("uint8", 1 / 256)),
]
