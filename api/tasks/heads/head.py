"""A head is the layout of a detector's outputs, with the way to decode them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...pipelines import xp
from ..network import Framing


class Candidates(NamedTuple):
    """N objects before suppression, in the pixels of the model's input."""

    #: (N, 4). Those of turned boxes are as they would be with no turn about their centres.
    boxes: Any
    scores: Any
    #: None if there is only one class.
    classes: Any = None
    #: (N, K, 2), or (N, K, 3) with a score.
    points: Any = None
    angles: Any = None
    #: (N, M): the logits of a mask are this mix of the prototypes, which are (H, W, M).
    coefficients: Any = None
    prototypes: Any = None


class Head(NamedTuple):
    #: The value of `head=` that chooses it.
    name: str
    framing: Framing
    decode: Callable[[list[Any]], Candidates]
    min_score: float
    #: None if the model has suppressed overlapping boxes itself.
    iou: float | None
    #: How many it tells apart, if the outputs show that.
    classes: int | None = 1
    #: False if another kind of model may have the same outputs.
    is_certain: bool = True
    #: Whether a box is the mean of those that it suppresses.
    is_weighted: bool = False
    #: Whether key points are clipped to the frame, as Ultralytics clips them.
    clips_points: bool = False


class Hints(NamedTuple):
    """What the user's arguments, or else the metadata, say about the outputs."""

    classes: int | None = None
    #: The number of key points, and of values for each.
    kpt_shape: list[int] | None = None


def grid_cells(size: tuple[int, int], stride: int) -> Array:
    """(x, y) of each cell, row by row."""
    return np.indices([-(-length // stride) for length in size], np.float32)[::-1].reshape(2, -1).T


def corners(centres: Any, sizes: Any) -> Any:
    return xp.concat([centres - sizes / 2, centres + sizes / 2], axis=-1)


def box_scale(size: tuple[int, int]) -> Array:
    """Takes a box from shares of the input to its pixels."""
    return np.array(size[::-1] * 2, np.float32)
