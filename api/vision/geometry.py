"""Regions, and the affine maps between a tensor's pixels and a picture's."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, traced
from .operands import affine_maps, all_finite, floats, rows


@anywhere
def map_points(points: Any, matrix: Any) -> TracedArray:
    """Takes points (..., 2) through a matrix of `image_to_tensor`, from the tensor's pixels to the picture's.

    A third column is a depth, and is scaled as x is. With R matrices, the first axis of `points` has R entries.
    """
    array, maps = rows("points", points, 2, 3), affine_maps("matrix", matrix)
    batch = maps.shape[:-2]
    if maps.shape[-2:] != (3, 3) or array.shape[:-1][: len(batch)] != batch:
        raise ArgumentError(f"expected a 3×3 matrix, or one for each row of {array.shape}, but got {maps.shape}")
    maps = xp.reshape(maps, (*batch, *[1] * (array.ndim - 1 - len(batch)), 3, 3))
    moved = array[..., :1] * maps[..., :2, 0] + array[..., 1:2] * maps[..., :2, 1] + maps[..., :2, 2]
    return xp.concat([moved, array[..., 2:] * _length(maps[..., :2, 0])], axis=-1)


@anywhere
def region_from_box(
    box: Any, *, right: Any = None, up: Any = None, scale: Any = 1.0, shift: Any = (0.0, 0.0), square: bool = True
) -> TracedArray:
    """A region (..., 5) around the centre of each box (..., 4).

    right, up: a vector (..., 2), such as from eye to eye, that is to point this way in the tensor.
    shift: moves the centre along the region's own axes, in widths and heights of the box.
    square: makes both sides as long as the longer. They are then multiplied by `scale`.
    """
    corners = rows("box", box, 4, or_more=True)
    start, end = corners[..., :2], corners[..., 2:4]
    return _region((start + end) / 2, end - start, _x_axis(right, up), scale, shift, square)


@anywhere
def region_from_points(
    points: Any, *, right: Any = None, up: Any = None, scale: Any = 1.0, shift: Any = (0.0, 0.0), square: bool = True
) -> TracedArray:
    """As `region_from_box`, for the smallest box at the region's angle that holds the points (..., P, 2)."""
    array, axis = rows("points", points, 2, 3)[..., :2], _x_axis(right, up)
    if not array.shape[-2:-1] or not array.shape[-2]:
        raise ArgumentError(f"expected points of shape (..., P, 2) with P above 0, but got {traced(points).shape}")
    upright = _rotated(array, (axis * (1, -1))[..., None, :])
    # One reduction finds both ends.
    ends = xp.max(xp.concat([-upright, upright], axis=-1), axis=-2)
    start, end = -ends[..., :2], ends[..., 2:]
    return _region(_rotated((start + end) / 2, axis), end - start, axis, scale, shift, square)


def region_map(
    centre: Any,
    extent: tuple[Any, Any],
    axes: tuple[Any, Any],
    size: Sequence[int],
    letterbox: bool,
    mirror: bool,
    flip: bool,
    maximum: Callable[[Any, Any], Any],
) -> tuple[Any, Any, Any, tuple[Any, Any]]:
    """A pixel's step along x, that along y, and the tensor's corner, as vectors in the picture; and the bars' widths.

    `extent` is the region's width and height, and `axes` are its unit vectors. The vectors are traced arrays, or
    complex numbers, which take the host far less time than NumPy's arrays.
    """
    (across, down), (height, width) = extent, size
    step_x, step_y, bars = across / width, down / height, (0.0, 0.0)
    if letterbox:
        step_x = step_y = maximum(step_x, step_y)
        bars = (width - across / step_x) / 2, (height - down / step_y) / 2
    along_x, along_y = axes[0] * (-step_x if mirror else step_x), axes[1] * (-step_y if flip else step_y)
    return along_x, along_y, centre - (along_x * width + along_y * height) / 2, bars


def region_maps(regions: TracedArray, size: Sequence[int], letterbox: bool, mirror: bool, flip: bool) -> TracedArray:
    """The (..., 3, 4) maps of SamplePicture. A region that is empty or not finite gets zeros, which sample nothing."""
    centre, extent = regions[..., :2], (regions[..., 2:3], regions[..., 3:4])
    angle = regions[..., 4:] if regions.shape[-1] == 5 else xp.zeros_like(regions[..., :1])
    axis = xp.concat([xp.cos(angle), xp.sin(angle)], axis=-1)
    axes = axis, _quarter_turn(axis)
    along_x, along_y, origin, widths = region_map(centre, extent, axes, size, letterbox, mirror, flip, xp.maximum)
    bars = xp.concat(widths, axis=-1) if letterbox else xp.zeros_like(origin)
    affine = xp.stack([along_x, along_y, origin, xp.zeros_like(origin)], axis=-1)
    box = xp.concat([bars, np.array(size[::-1], np.float32) - bars], axis=-1)
    is_usable = all_finite(regions) & all_finite(origin) & (extent[0] > 0) & (extent[1] > 0)
    return xp.where(is_usable[..., None], xp.concat([affine, box[..., None, :]], axis=-2), 0)


def _region(
    centre: TracedArray, size: TracedArray, axis: TracedArray, scale: Any, shift: Any, square: bool
) -> TracedArray:
    centre = centre + _rotated(size * rows("shift", shift, 2), axis)
    factors = floats("scale", scale)
    factors = rows("scale", factors, 1, 2) if factors.ndim else factors
    size = (xp.maximum(size[..., :1], size[..., 1:]) if square else size) * factors
    angle = xp.atan2(axis[..., 1:], axis[..., :1])
    return xp.concat([*xp.broadcast_arrays(centre, size), xp.broadcast_to(angle, centre[..., :1].shape)], axis=-1)


def _x_axis(right: Any, up: Any) -> TracedArray:
    """A unit vector. It is (1, 0) if no direction is given, or one of length zero."""
    if right is not None and up is not None:
        raise ArgumentError("expected one of `right` and `up`, but got both")
    if up is None:
        vector = rows("right", (1, 0) if right is None else right, 2, 3)[..., :2]
    else:
        vector = _quarter_turn(rows("up", up, 2, 3)[..., :2])
    length = _length(vector)
    return xp.where(length > 0, vector / length, (1.0, 0.0))


def _length(vectors: TracedArray) -> TracedArray:
    return xp.sqrt(vectors[..., :1] * vectors[..., :1] + vectors[..., 1:] * vectors[..., 1:])


def _quarter_turn(vectors: TracedArray) -> TracedArray:
    """From x towards y."""
    return vectors[..., ::-1] * (-1, 1)


def _rotated(vectors: TracedArray, axis: TracedArray) -> TracedArray:
    """By the turn that takes (1, 0) to `axis`."""
    return vectors[..., :1] * axis + vectors[..., 1:] * _quarter_turn(axis)
