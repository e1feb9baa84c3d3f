"""Greedy non-max suppression, hard and soft. Boxes are the columns of an array with the rows y0, x0, y1 and x1."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array

#: How many candidates are compared with one another in one matrix.
_BLOCK = 128
#: Beyond this many candidates it pays to compare them with the chosen boxes of their own class only.
_MANY = 1024


def overlap(a: Array, b: Array) -> Array:
    """Intersection over union, with broadcasting after the first axis. An empty box overlaps nothing."""
    height = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    width = np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    shared, area_a, area_b = height * width, (a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1])
    return np.where((area_a > 0) & (area_b > 0), shared / (area_a + area_b - shared), 0)


def _overlaps(a: Array, b: Array) -> Array:
    """A row for each box of `a`, and a column for each of `b`."""
    return overlap(a[:, :, None], b[:, None, :])


class _Selection(NamedTuple):
    rows: Array
    classes: Array
    boxes: Array

    def take(self, which: Array | slice) -> "_Selection":
        return _Selection(self.rows[which], self.classes[which], self.boxes[:, which])

    def followed_by(self, others: "_Selection") -> "_Selection":
        return _Selection(*(np.concatenate(pair, axis=-1) for pair in zip(self, others, strict=True)))


def suppress(
    batches: Iterable[tuple[Array, Array]],
    boxes_at: Callable[[Array], Array],
    is_too_much: Callable[[Array], Array],
    most: int,
    room: Array,
) -> _Selection:
    """Goes through ranked (row, class) candidates, and takes each that no chosen box of its class overlaps too much.

    It ends when it has `most`, or at the last candidate. `room` is how many each class may have, and is counted down.
    """
    nothing = np.zeros(0, np.intp)
    chosen = _Selection(nothing, nothing, boxes_at(nothing))
    for rows, classes in batches if most > 0 else ():
        has_room = room[classes] > 0
        rows, classes = rows[has_room], classes[has_room]
        left = _survivors(_Selection(rows, classes, boxes_at(rows)), chosen, is_too_much)
        while len(left.rows):
            block, left = left.take(slice(_BLOCK)), left.take(slice(_BLOCK, None))
            new = _choose(block, is_too_much, most - len(chosen.rows), room)
            chosen = chosen.followed_by(new)
            if len(chosen.rows) == most or not room.any():
                return chosen
            left = _survivors(left.take(room[left.classes] > 0), new, is_too_much)
    return chosen


def _choose(block: _Selection, is_too_much: Callable[[Array], Array], most: int, room: Array) -> _Selection:
    spares = ~_clashes(block, block, is_too_much)
    is_alive = np.ones(len(block.rows), bool)
    taken: list[int] = []
    for i, label in enumerate(block.classes.tolist()):
        if is_alive[i] and room[label] and len(taken) < most:
            taken.append(i)
            room[label] -= 1
            is_alive &= spares[i]
    return block.take(np.array(taken, np.intp))


def _clashes(a: _Selection, b: _Selection, is_too_much: Callable[[Array], Array]) -> Array:
    return np.asarray(is_too_much(_overlaps(a.boxes, b.boxes)) & (a.classes[:, None] == b.classes))


def _survivors(candidates: _Selection, chosen: _Selection, is_too_much: Callable[[Array], Array]) -> _Selection:
    if len(candidates.rows) <= _MANY and len(chosen.rows) <= _BLOCK:
        return candidates.take(np.flatnonzero(~_clashes(chosen, candidates, is_too_much).any(axis=0)))
    is_alive = np.ones(len(candidates.rows), bool)
    for label in np.unique(chosen.classes):
        boxes, left = chosen.boxes[:, chosen.classes == label], np.flatnonzero(candidates.classes == label)
        for start in range(0, boxes.shape[1], 16):  # a few at a time, as each group leaves fewer for the next
            is_hit = is_too_much(_overlaps(boxes[:, start : start + 16], candidates.boxes.take(left, 1))).any(axis=0)
            is_alive[left[is_hit]] = False
            if not len(left := left[~is_hit]):
                break
    return candidates.take(is_alive)


def suppress_softly(
    batches: Iterator[tuple[Array, Array]],
    boxes_at: Callable[[Array], Array],
    scores: Array,
    decay: Callable[[Array], Array],
    least: Array,
    most: int,
) -> tuple[Array, Array]:
    """Takes the best box, multiplies all scores by the `decay` of their overlap with it, and starts again.

    A score that is no longer above `least`, or is NaN, drops out. Gives the chosen rows and their scores at the time.
    """
    chosen_rows: list[int] = []
    chosen_scores: list[float] = []
    rows, current = np.zeros(0, np.intp), scores[:0]
    boxes, original, unseen = boxes_at(rows), current, np.inf
    while len(chosen_rows) < most:
        # Decay raises a negative score. As in TFLite, that does not move its box up the ranking.
        ranks = np.where(current > least, np.minimum(current, original), -np.inf)
        best = int(ranks.argmax()) if len(rows) else -1
        if best >= 0 and ranks[best] >= unseen and current[best] > least:
            chosen_rows.append(rows[best])
            chosen_scores.append(current[best])
            current = current * decay(overlap(boxes[:, best], boxes))
        elif batch := next(batches, None):
            new_rows, is_left = batch[0], current > least
            new_boxes, new_scores = boxes_at(new_rows), scores[new_rows]
            unseen, earlier = new_scores[-1], boxes_at(np.array(chosen_rows, np.intp))
            for start in range(0, len(chosen_rows), 16):
                new_scores = new_scores * decay(_overlaps(earlier[:, start : start + 16], new_boxes)).prod(axis=0)
            rows, current = np.r_[rows[is_left], new_rows], np.r_[current[is_left], new_scores]
            boxes, original = np.hstack([boxes[:, is_left], new_boxes]), scores[rows]
        elif unseen > -np.inf:
            unseen = -np.inf
        else:
            break
    return np.array(chosen_rows, np.intp), np.array(chosen_scores, scores.dtype)
