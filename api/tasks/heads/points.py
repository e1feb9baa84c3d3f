"""The heads of models that give key points: MoveNet, and those with a heat map for each point."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ... import vision
from ...pipelines import xp
from ..network import Framing, Network
from ..objects import COCO_POINTS, MIN_POINT_SCORE
from .head import Candidates, Head, Hints, box_scale


def movenet_heads(network: Network, hints: Hints) -> Iterator[Head]:
    if network.shapes in ([(1, 1, COCO_POINTS, 3)], [(1, 6, 3 * COCO_POINTS + 5)]):
        yield Head("movenet", Framing("centre", std=1), partial(_decode_movenet, network.size), MIN_POINT_SCORE, None)


def _decode_movenet(size: tuple[int, int], outputs: list[Any]) -> Candidates:
    """It gives y before x, as shares of the input. The model of several people adds a box and a score to each."""
    rows, end = xp.reshape(outputs[0], (outputs[0].shape[1], -1)), 3 * COCO_POINTS
    points = xp.reshape(rows[:, :end], (-1, COCO_POINTS, 3))[..., [1, 0, 2]] * np.array([*size[::-1], 1], np.float32)
    if rows.shape[1] == end:
        return _one_subject(points[0])
    return Candidates(rows[:, end + np.array([1, 0, 3, 2])] * box_scale(size), rows[:, -1], points=points)


def heat_map_heads(network: Network, hints: Hints) -> Iterator[Head]:
    """No shape tells heat maps from a segmenter's scores."""
    shape = network.shapes[0]
    if len(shape) == 4 and shape[0] == 1 and min(shape[2:] if network.is_channels_first else shape[1:3]) > 1:
        decode = partial(_decode_heat_maps, network.size, network.is_channels_first)
        yield Head("heatmaps", Framing(has_usual_scale=False), decode, MIN_POINT_SCORE, None, is_certain=False)


def _decode_heat_maps(size: tuple[int, int], is_channels_first: bool, outputs: list[Any]) -> Candidates:
    maps = xp.moveaxis(outputs[0], 1, 3) if is_channels_first else outputs[0]
    places, scores = vision.heatmap_peaks(maps)
    return _one_subject(xp.concat([places[0] * np.divide(size, maps.shape[1:3])[::-1], scores[0][:, None]], axis=-1))


def _one_subject(points: Any) -> Candidates:
    """From (K, 3). Its score is that of its best point, and its box holds the points that are not hidden."""
    best = xp.max(points[:, 2:], axis=0)
    is_seen = points[:, 2:] >= xp.minimum(best, MIN_POINT_SCORE)
    ends = xp.max(xp.where(is_seen, xp.concat([-points[:, :2], points[:, :2]], axis=-1), -np.inf), axis=0)
    return Candidates((ends * (-1, -1, 1, 1))[None], best, points=points[None])
