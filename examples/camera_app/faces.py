"""From BlazeFace's raw outputs to boxes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

#: Each grid's stride in pixels, and its anchors to a cell. The full-range model is known by its size.
_SHORT_RANGE, _FULL_RANGE = ((8, 2), (16, 6)), ((4, 1),)
_FULL_RANGE_SIZE = 192, 192
#: Boxes whose intersection is more than this share of their union show the same face.
_SAME_FACE = 0.3
_MOST_FACES = 16


class Box(NamedTuple):
    """In the picture's pixels."""

    left: float
    top: float
    right: float
    bottom: float


def anchor_centres(size: tuple[int, int]) -> Floats:
    """(x, y) in the input's pixels, for each row of the outputs."""
    grids = []
    for stride, repeats in _FULL_RANGE if size == _FULL_RANGE_SIZE else _SHORT_RANGE:
        y, x = np.indices((-(-size[1] // stride), -(-size[0] // stride))).reshape(2, -1)
        grids.append(np.repeat(stride * (np.column_stack([x, y]) + 0.5), repeats, axis=0))
    return np.concatenate(grids)


def find_faces(offsets: Floats, logits: Floats, anchors: Floats, to_picture: Floats) -> list[Box]:
    """The surest first. The boxes of one face are averaged by score, which jitters less than the best one alone."""
    likely = (logits > 0) & (offsets[:, 2:4] > 0).all(axis=1) & np.isfinite(offsets[:, :4]).all(axis=1)
    scores = 1 / (1 + np.exp(-logits[likely]))
    centres, sizes = anchors[likely] + offsets[likely, :2], offsets[likely, 2:4]
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
    faces: list[Box] = []
    while len(boxes) and len(faces) < _MOST_FACES:
        same = _overlap(boxes, boxes[scores.argmax()]) > _SAME_FACE
        corners = np.average(boxes[same], axis=0, weights=scores[same]).reshape(2, 2)
        faces.append(Box(*(corners @ to_picture[:2, :2].T + to_picture[:2, 2]).ravel().tolist()))
        boxes, scores = boxes[~same], scores[~same]
    return faces


def _overlap(boxes: Floats, box: Floats) -> Floats:
    """Intersection over union."""
    both = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(axis=1)
    either = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2:] - box[:2]).prod() - both
    return np.asarray(both / either)
