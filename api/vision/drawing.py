"""Boxes, points and lines on a picture, with soft edges. Each function gives a new picture of the same shape and type.

A colour is a grey level, RGB or RGBA from 0 to 1, for all or for each. `count` says how many entries of the first axis
are drawn, and may be on the GPU; so may a bool for each entry. What is not finite, or lies beyond 1e9, is left out.
"""

from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..interpreter.graph import Shape
from ..interpreter.graph.ops.pictures import Atlas
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply, traced
from .operands import as_floats, floats, like, rgba, rows

GREEN = (0.0, 1.0, 0.0)
#: The columns of a box that give the two ends of each of its sides, and then its colour and radius. Each side also
#: carries the coordinate that it lacks, so that a box is left out as a whole.
_SIDES = np.array(
    [
        [*ends, 4, 5, 6, 7, 8, *[lacking] * 3]
        for *ends, lacking in ([0, 1, 2, 1, 3], [2, 1, 2, 3, 0], [2, 3, 0, 3, 1], [0, 3, 0, 1, 2])
    ]
)


@anywhere
def draw_points(picture: Any, points: Any, *, count: Any = None, color: Any = GREEN, radius: Any = 2.0) -> TracedArray:
    """`points` is (..., 2), or has a depth too."""
    centres = rows("points", points, 2, 3)[..., :2]
    return _drawn(picture, xp.concat([centres, centres], axis=-1), count, color, "radius", radius)


@anywhere
def draw_lines(
    picture: Any, points: Any, pairs: Any, *, count: Any = None, color: Any = GREEN, thickness: Any = 2.0
) -> TracedArray:
    """`points` is (..., P, 2), and `pairs` (L, 2) holds the indices of each line's ends."""
    places, indices = rows("points", points, 2, 3)[..., :2], traced(pairs)
    if places.ndim < 2 or indices.shape[1:] != (2,):
        raise ArgumentError(f"expected points (..., P, 2) and pairs (L, 2), but got {places.shape} and {indices.shape}")
    known, most = indices.tensor.data, places.shape[-2]
    if known is not None and ((known < -most) | (known >= most)).any():
        raise ArgumentError(f"expected pairs to index {most} points, but got {known.min()} to {known.max()}")
    ends = xp.take(places, indices, axis=-2)
    return _drawn(picture, xp.reshape(ends, (*ends.shape[:-2], 4)), count, color, "thickness", thickness)


@anywhere
def draw_boxes(picture: Any, boxes: Any, *, count: Any = None, color: Any = GREEN, thickness: Any = 2.0) -> TracedArray:
    """The outlines of `boxes` (N, 4). Further columns are ignored."""
    corners = rows("boxes", boxes, 4, or_more=True)[..., :4]
    return _drawn(picture, corners, count, color, "thickness", thickness, are_boxes=True)


def _drawn(
    picture: Any, ends: TracedArray, count: Any, color: Any, name: str, width: Any, *, are_boxes: bool = False
) -> TracedArray:
    """`ends` is (..., 4). `name` is that of `width`: "radius" or "thickness"."""
    radius = floats(name, width)[..., None] * (1 if name == "radius" else 0.5)
    table = mark_table(ends, count, {"color": rgba("color", color), name: radius})
    return with_marks(picture, xp.reshape(table[..., _SIDES] if are_boxes else table, (-1, 12)))


def mark_table(places: TracedArray, count: Any, parts: dict[str, TracedArray]) -> TracedArray:
    """The rows of DrawMarks, from `places` (..., 4) and the columns that follow, by the names of their arguments.

    The second part is the radius or the scale, which becomes zero for a mark that `count` leaves out.
    """
    shape, columns = places.shape[:-1], [places, *parts.values()]
    for name, part in parts.items():
        check_for_each(name, part.shape[:-1], shape)
    if count is not None:
        given, entries = traced(count), shape[0] if shape else 1
        if given.size != 1 and (given.dtype != bool or given.size != entries):
            raise ArgumentError(f"expected one count, or a bool for each of {entries} entries, but got {given}")
        is_counted = given if given.dtype == bool else np.arange(entries) < xp.reshape(given, ())
        columns[2] = xp.where(xp.reshape(is_counted, (is_counted.size, *[1] * len(shape))), columns[2], 0)
    return xp.concat([xp.broadcast_to(part, (*shape, max(part.shape[-1], 4))) for part in columns], axis=-1)


def check_for_each(name: str, axes: Shape, shape: Shape) -> None:
    if len(axes) > len(shape) or any(a not in (1, b) for a, b in zip(axes[::-1], shape[::-1], strict=False)):
        raise ArgumentError(f"expected one {name}, or as many as broadcast to {shape}, but got {axes}")


def with_marks(picture: Any, marks: TracedArray, atlas: Atlas | None = None) -> TracedArray:
    canvas = as_floats("picture", picture)
    return like(apply("DrawMarks", canvas, marks, atlas=atlas) if marks.size else canvas, picture)
