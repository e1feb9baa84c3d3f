"""Greedy non-max suppression."""

from typing import NamedTuple

from .expressions import FLOAT, INT
from .index import Box, whole
from .value import MultiOutput, Use, Value


class SuppressionRule(NamedTuple):
    #: Whether an overlap that equals the threshold suppresses.
    is_inclusive: bool = False
    #: Whether a chosen box is removed only by its overlap with itself, as in TFLite's NMS ops.
    keeps_chosen: bool = False
    is_soft: bool = False


class _Suppression(MultiOutput):
    """Chooses up to `picks` boxes for each row of scores, each time the best that is left.

    `boxes` is [n, 4] with the low corner first, or [n, 5] with a class, and then only boxes of one class suppress each
    other. `settings` are the overlap threshold, soft NMS's sigma, and the score threshold. With None they are computed,
    and lie in one more row of `boxes`, so that four storage blocks are enough.

    The first output is [rows, picks, 4]: the index of a box or -1, its score, and how many have been chosen so far.
    """

    keeps_float32 = True
    #: Whether its second output is the keys that are left, from which another dispatch can go on.
    leaves_keys = False

    def __init__(
        self, boxes: Value, *ranking: Value, picks: int, rule: SuppressionRule, settings: tuple[float, ...] | None
    ) -> None:
        self.picks, self.rule, self.settings = picks, rule, settings
        rows = ranking[0].shape[0]
        outputs = [((rows, picks, 4), FLOAT), *[(ranking[0].shape, INT)] * self.leaves_keys]
        super().__init__(outputs, [Use(boxes, repeats=8 * picks * rows), *map(Use, ranking)])
        self.outputs[0].keeps_float32 = True

    def attributes(self) -> str:
        return f"{self.picks} picks" + ", soft" * self.rule.is_soft

    def footprints(self, box: Box) -> list[Box | None]:
        boxes, *ranking = self.inputs
        return [whole(boxes.shape), *((box[0], *whole(each.shape[1:])) for each in ranking)]


class Suppression(_Suppression):
    """`ranking` is keys [rows, n]: `sort_key` of each score, or the lowest int for a box that is no candidate."""

    leaves_keys = True


class SortedSuppression(_Suppression):
    """`ranking` is what a sparse sort gives for the complements of those keys. The rule cannot be soft."""
