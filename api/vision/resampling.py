"""Bilinear sampling of a picture through an affine map, on which cropping, pasting and blurring build."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.sizes import has_symbols
from ..interpreter.graph.ops.pictures import Sampling
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply, ints
from .operands import as_plane

_AS_STORED = np.eye(4, 5)
#: The box of a map that samples all of a result, whatever its size.
EVERYWHERE = 0.0, 0.0, 2.0**30, 2.0**30
IDENTITY_MAP = np.array([[1, 0, 0, 0, 0, 1, 0, 0, *EVERYWHERE]], np.float32)
#: A picture that is shrunk by up to this factor has all its pixels read. More taps would pass the limit on loops.
MOST_SHRINKING = 250


@anywhere
def size_of(picture: Any) -> TracedArray:
    """Its width and height, as two floats. Unlike `shape`, this leaves a saved plan open to frames of any size."""
    picture = as_plane("picture", picture[0] if isinstance(picture, tuple) else picture)
    if picture.texel_bits is not None or has_symbols(picture.tensor.shape):
        return apply("PictureSize", picture, dtype=np.float32)
    return xp.asarray(picture.shape[2:0:-1], dtype=float)


def sample(
    planes: Sequence[TracedArray],
    maps: Any,
    size: Sequence[int],
    *,
    border: Any = None,
    channels: str | None = None,
    to_rgba: Array = _AS_STORED,
    **options: Any,
) -> TracedArray:
    """`maps` is (R, 12), as SamplePicture takes it, and `options` are further fields of its `Sampling`.

    `to_rgba` is 4 × 5: a matrix, and a column that is added. With no border, the picture's edges are replicated.
    """
    matrix, offset = tuple(to_rgba[:, :4].ravel().tolist()), tuple(to_rgba[:, 4].tolist())
    letters = channels or "rgba"[: planes[0].tensor.shape[3]]
    how = Sampling((size[0], size[1]), letters, matrix, offset, replicates=border is None, **options)
    return apply("SamplePicture", maps, 0.0 if border is None else border, *planes, dtype=np.float32, sampling=how)


def resized(batch: TracedArray, size: Sequence[int], *, antialias: bool = False) -> TracedArray:
    """From float32. With `antialias` it is one picture of up to four channels."""
    if antialias:
        how: dict[str, Any] = {"normalised_maps": True, "normalised_result": True, "most_taps": MOST_SHRINKING}
        return sample([batch], IDENTITY_MAP, size, antialias=True, **how)
    return apply("RESIZE_BILINEAR", batch, ints(size), align_corners=False, half_pixel_centers=True)


def scaled(
    picture: TracedArray, size: Sequence[int], step: Any, corner: Any = (0, 0), *, antialias: bool
) -> TracedArray:
    """The part from `corner` on, in which a pixel of the result spans `step` of the picture's."""
    maps = [[step, 0.0, corner[0], 0.0, 0.0, step, corner[1], 0.0, *EVERYWHERE]]
    return sample([picture], maps, size, antialias=antialias, most_taps=MOST_SHRINKING)
