"""Internal ops that sample a picture or draw on it.

A picture is [1, height, width, channels], and its first pixel spans 0 to 1.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .registry import define
from .rules import same_shape

#: Along each axis of an antialiased sample.
MOST_TAPS = 32
LUMA = (0.299, 0.587, 0.114)


class Sampling(NamedTuple):
    #: The height and width of the result.
    size: tuple[int, int]
    #: A letter of "rgbal" for each of its channels.
    channels: str
    #: Four rows that turn a pixel's stored values, or its Y, U and V, into RGBA; and what is then added.
    to_rgba: tuple[float, ...]
    offset: tuple[float, ...]
    #: Averages a grid of bilinear samples over each pixel of the result, about one for each pixel of the picture.
    antialias: bool = False
    #: Outside the picture, and outside the sampled box, lies the nearest pixel. Only a box of zeros gives the border.
    replicates: bool = False
    #: How far each chroma sample lies from the centre of its four pixels, as (x, y) in those pixels.
    chroma_offset: tuple[float, ...] = (0, 0)
    #: The maps lead to a picture that spans 0 to 1 both ways, so they serve one of any size.
    normalised_maps: bool = False


@define("PictureSize", "plain:4 -> real", lambda op, picture: (2,), internal=True)
def picture_size(op: Op, picture: Array) -> Array:
    return np.array(picture.shape[2:0:-1])


def _sample_shape(op: Op, maps: Tensor, *_: Tensor) -> Shape:
    return (maps.shape[0], *op.options["sampling"].size, len(op.options["sampling"].channels))


@define("SamplePicture", "real:2 real plain:4* -> real", _sample_shape, internal=True)
def sample_picture(op: Op, maps: Array, border: Array, *planes: Array) -> Array:
    """A row of `maps` makes one picture of the result, from one plane or from those of NV12 or I420.

    It holds two rows of an affine map from the result's pixels to the picture's, each padded to four numbers, and
    then the box (x0, y0, x1, y1) of the result's pixels that are sampled. All others get the border.
    """
    sampling: Sampling = op.options["sampling"]
    centres = np.indices(sampling.size, np.float32)[::-1].transpose(1, 2, 0) + 0.5
    size, results = np.array(planes[0].shape[2:0:-1]), []
    for across, down, inner in np.nan_to_num(maps).reshape(-1, 3, 4):
        across, down = (across * size[0], down * size[1]) if sampling.normalised_maps else (across, down)
        linear = np.array([across[:2], down[:2]])
        places = centres.clip(inner[:2], inner[2:]) if sampling.replicates else centres
        middle = places @ linear.T + (across[2], down[2])
        is_inside = ((inner[:2] <= places) & (places <= inner[2:])).all(-1) & (inner[2] > 0)
        is_inside &= sampling.replicates or ((middle >= 0) & (middle <= size)).all(-1)
        taps = np.ceil(np.hypot(*linear) - 0.001).clip(1, MOST_TAPS if sampling.antialias else 1).astype(int)
        offsets = ((np.array(tap) + 0.5) / taps - 0.5 for tap in np.ndindex(*taps))
        points = ((middle + linear @ offset).clip(0, size) for offset in offsets)
        raw = sum(_raw(planes, each, sampling.chroma_offset) for each in points) / taps.prod()
        colour = raw @ np.reshape(sampling.to_rgba, (4, 4)).T + sampling.offset
        colour = colour.clip(0, 1) if planes[1:] else colour
        named = np.concatenate([colour, colour[..., :3] @ np.array(LUMA)[:, None]], axis=-1)
        results.append((is_inside[..., None], named[..., [*map("rgbal".index, sampling.channels)]]))
    is_inside, colours = map(np.stack, zip(*results, strict=True))
    return np.where(is_inside, colours, border)


def _raw(planes: Sequence[Array], points: Array, chroma_offset: Sequence[float]) -> Array:
    found = [
        _bilinear(plane[0], (points - chroma_offset) / 2 if number else points) for number, plane in enumerate(planes)
    ]
    if planes[1:]:
        found = [found[0][..., :1], *(chroma[..., : 4 - len(planes)] for chroma in found[1:])]
    joined = np.concatenate(found, axis=-1)
    return np.pad(joined, [(0, 0), (0, 0), (0, 4 - joined.shape[-1])])


def _bilinear(plane: Array, points: Array) -> Array:
    before = np.floor(points - 0.5)
    across, down = np.split(points - 0.5 - before, 2, axis=-1)
    last = np.array(plane.shape[1::-1]) - 1
    (left, top), (right, bottom) = (np.moveaxis((before + i).clip(0, last).astype(int), -1, 0) for i in (0, 1))
    upper, lower = (plane[row, left] * (1 - across) + plane[row, right] * across for row in (top, bottom))
    return np.asarray(upper * (1 - down) + lower * down)


@define("DrawSegments", "real:4 real:2 -> real", same_shape, internal=True)
def draw_segments(op: Op, picture: Array, segments: Array) -> Array:
    """A row of `segments` is x0, y0, x1, y1, then RGBA, and a radius. They are blended in their order, with soft edges.

    The ends are finite, and a radius of zero draws nothing.
    """
    drawn, size = picture[0].copy(), np.array(picture.shape[2:0:-1])
    for start, end, ink, radius in (np.split(row, [2, 4, 8]) for row in segments[segments[:, 8] > 0]):
        low = np.floor(np.minimum(start, end) - radius - 0.5).clip(0, size).astype(int)
        high = np.ceil(np.maximum(start, end) + radius + 0.5).clip(0, size).astype(int)
        part, along = drawn[low[1] : high[1], low[0] : high[0]], end - start
        from_start = np.indices(part.shape[:2])[::-1].transpose(1, 2, 0) + low + 0.5 - start
        share = (from_start @ along / max(math.hypot(*along) ** 2, 1e-12)).clip(0, 1)
        distance = np.linalg.norm(from_start - share[..., None] * along, axis=-1, keepdims=True)
        part += (np.append(ink[:3], 1)[: part.shape[2]] - part) * ink[3] * (radius + 0.5 - distance).clip(0, 1)
    return np.asarray(drawn[None])
