"""Boxes with an angle, as regions: (centre x, centre y, width, height, angle)."""

from typing import Any

import numpy as np

from ..pipelines import xp

#: Each corner, in halves of the width and the height.
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)], np.float32)
#: The pairs of corners that a side joins.
SIDES = [(0, 1), (1, 2), (2, 3), (3, 0)]


def corners_of(regions: Any) -> Any:
    """(N, 4, 2)."""
    cos, sin = xp.cos(regions[:, None, 4:]), xp.sin(regions[:, None, 4:])
    offsets = regions[:, None, 2:4] * _CORNERS
    return regions[:, None, :2] + offsets * cos + offsets[..., ::-1] * (-1, 1) * sin


def upright_boxes(regions: Any) -> Any:
    """The smallest box around each."""
    sizes, angles = regions[:, 2:4], regions[:, 4:]
    reach = (sizes * abs(xp.cos(angles)) + sizes[:, ::-1] * abs(xp.sin(angles))) / 2
    return xp.concat([regions[:, :2] - reach, regions[:, :2] + reach], axis=-1)


def is_suppressed(regions: Any, classes: Any, iou: float) -> Any:
    """Whether an earlier region of its class overlaps each, which is how these models are evaluated.

    The overlap is the ProbIoU of Llerena et al.: 1 less the Hellinger distance between the Gaussians that have the
    regions' means and covariances.
    """
    along, across = regions[:, 2] ** 2 / 12, regions[:, 3] ** 2 / 12
    cos, sin = xp.cos(regions[:, 4]), xp.sin(regions[:, 4])
    parts = along * cos**2 + across * sin**2, along * sin**2 + across * cos**2, (along - across) * cos * sin
    xx, yy, xy = ((part[:, None] + part) / 2 for part in parts)
    dx, dy = (regions[:, axis, None] - regions[:, axis] for axis in (0, 1))
    determinant, own = xp.maximum(xx * yy - xy * xy, 1e-12), xp.sqrt(along * across)
    distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant
    bhattacharyya = xp.exp(-distance / 8) * xp.sqrt(own[:, None] * own / determinant)
    rank = xp.arange(len(regions), dtype=np.float32)
    is_rival = (classes[:, None] == classes) & (rank < rank[:, None])
    return xp.any(is_rival & (1 - bhattacharyya < (1 - iou) ** 2), axis=1)
