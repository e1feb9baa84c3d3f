"""The mask of each object, as a mix of a model's prototypes."""

from typing import Any

import numpy as np

from ..pipelines import xp

#: Coarser masks would lose much of a small object's outline.
_LEAST_SIDE = 160
#: How fast a mask's logit falls at the side of its box, for each of the mask's pixels.
_BOX_SLOPE = 3.0
#: A mask rises from 0 to 1 over this range of logits. A sigmoid's outline would move when it is enlarged.
_RAMP = 8.0


def instance_masks(coefficients: Any, prototypes: Any, boxes: Any, view: Any) -> Any:
    """(N, H, W) from 0 to 1, spanning the frame. A mask ends at its box, and that of an empty box is zero.

    `boxes` are in shares of the frame, and `view` is the box that the frame has in shares of the prototypes.
    """
    size, inside = [max(length, _LEAST_SIDE) for length in prototypes.shape[:2]], []
    for axis, length in enumerate(size):
        centres, start, end = (np.arange(length, dtype=np.float32) + 0.5) / length, 1 - axis, 3 - axis
        prototypes = _sampled(prototypes, view[start] + centres * (view[end] - view[start]), axis)
        inside.append(xp.minimum(centres - boxes[:, start, None], boxes[:, end, None] - centres) * length)
    logits = xp.reshape(coefficients @ xp.reshape(prototypes, (-1, prototypes.shape[2])).mT, (-1, *size))
    depth = xp.minimum(inside[0][:, :, None], inside[1][:, None, :])
    is_empty = (boxes[:, 2] <= boxes[:, 0])[:, None, None]
    return xp.where(is_empty, 0.0, xp.clip(0.5 + xp.minimum(logits, depth * _BOX_SLOPE) / _RAMP, 0, 1))


def _sampled(maps: Any, shares: Any, axis: int) -> Any:
    """Interpolates (H, W, M) linearly along one axis."""
    last = maps.shape[axis] - 1
    places = xp.clip(shares * (last + 1) - 0.5, 0, last)
    before = xp.astype(places, np.int32)
    first, second = (xp.take(maps, xp.clip(before + step, 0, last), axis=axis) for step in (0, 1))
    return first + (second - first) * xp.reshape(places - before, (-1, *[1] * (2 - axis)))
