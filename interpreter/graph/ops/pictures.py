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
    #: The maps start from a result that spans 0 to 1 both ways. The box is still in its pixels.
    normalised_result: bool = False
    #: Along each axis of an antialiased sample. This bounds the work, however large a region is.
    most_taps: int = 32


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
        linear = linear / sampling.size[::-1] if sampling.normalised_result else linear
        places = centres.clip(inner[:2], inner[2:]) if sampling.replicates else centres
        middle = places @ linear.T + (across[2], down[2])
        is_inside = ((inner[:2] <= places) & (places <= inner[2:])).all(-1) & (inner[2] > 0)
        is_inside &= sampling.replicates or ((middle >= 0) & (middle <= size)).all(-1)
        taps = np.ceil(np.hypot(*linear) - 0.001).clip(1, sampling.most_taps if sampling.antialias else 1).astype(int)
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


class Atlas(NamedTuple):
    """Pieces of text, such as labels and digits, rendered side by side. Each has a margin to its left and right."""

    height: int
    margin: int
    #: The first column of each piece, and then the number of columns.
    starts: tuple[int, ...]
    #: How far the letters cover each pixel, from 0 to 255, column after column.
    cover: bytes


#: A mark with a larger coordinate is left out, since its square would overflow.
FARTHEST = 1e9


@define("DrawMarks", "real:4 real:2 -> real", same_shape, internal=True)
def draw_marks(op: Op, picture: Array, marks: Array) -> Array:
    """Blends segments, or with the option `atlas` lines of text, in their order and with soft edges.

    A row of `marks` is made of groups of four numbers. Those of a segment are its two ends, its RGBA, and its radius.
    Those of a text are its lower left corner, its RGBA, its scale, its plate's RGBA, and then the numbers of its pieces
    in the atlas. A mark is left out unless its radius or scale is above zero, its colours are finite, and its first and
    third groups lie within FARTHEST. That holds for the numbers that only fill those groups too.
    """
    drawn, atlas = picture[0].copy(), op.options["atlas"]
    is_shown = np.isfinite(marks).all(1) & (abs(marks[:, np.r_[:4, 8:12]]) <= FARTHEST).all(1) & (marks[:, 8] > 0)
    for mark in marks[is_shown]:
        _draw_text(drawn, mark, atlas) if atlas else _draw_segment(drawn, mark)
    return np.asarray(drawn[None])


def _draw_segment(picture: Array, mark: Array) -> None:
    start, end, radius = mark[:2], mark[2:4], mark[8]
    part, centres = _around(picture, np.minimum(start, end) - radius, np.maximum(start, end) + radius)
    along, from_start = end - start, centres - start
    share = (from_start @ along / max(math.hypot(*along) ** 2, 1e-12)).clip(0, 1)
    _paint(part, mark[4:8], radius + 0.5 - np.linalg.norm(from_start - share[..., None] * along, axis=-1))


def _draw_text(picture: Array, mark: Array, atlas: Atlas) -> None:
    """The plate lies on whole pixels, and is moved to lie inside the picture."""
    scale, columns = mark[8], np.frombuffer(atlas.cover, np.uint8).reshape(-1, atlas.height)
    pieces = [columns[atlas.starts[number] : atlas.starts[number + 1]] for number in mark[16:].astype(int)]
    advances = [len(piece) - 2 * atlas.margin for piece in pieces]
    extent = np.floor(np.array([sum(advances) + 2 * atlas.margin, atlas.height], np.float32) * scale + 0.5)
    corner = np.maximum(np.minimum(np.floor(mark[:2]) - (0, extent[1]), picture.shape[1::-1] - extent), 0)
    part, centres = _around(picture, corner + 0.5, corner + extent - 0.5)
    cover = np.zeros(part.shape[:2])
    for piece, pen in zip(pieces, np.cumsum([0, *advances]), strict=False):
        cover += _bilinear(np.pad(piece.T, 1)[..., None] / 255, (centres - corner) / scale - (pen - 1, -1))[..., 0]
    _paint(part, mark[12:16], np.full_like(cover, any(advances)))
    _paint(part, mark[4:8], cover)


def _around(picture: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The pixels within half a pixel of a box, and their centres."""
    size = picture.shape[1::-1]
    low, high = np.floor(low - 0.5).clip(0, size).astype(int), np.ceil(high + 0.5).clip(0, size).astype(int)
    part = picture[low[1] : high[1], low[0] : high[0]]
    return part, np.indices(part.shape[:2])[::-1].transpose(1, 2, 0) + low + 0.5


def _paint(part: Array, colour: Array, cover: Array) -> None:
    ink = colour.clip(0, 1)
    part += (np.append(ink[:3], 1)[: part.shape[2]] - part) * ink[3] * cover.clip(0, 1)[..., None]
