"""Resizing, padding and filtering, for pictures and for maps with any number of channels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply, traced
from .operands import as_batch, as_plane, border_colour, floats, in_form_of, whole_numbers
from .resampling import resized

_SAME, _VALID = 0, 1
#: How `np.pad` names each border that repeats pixels.
_BORDERS = {"replicate": "edge", "reflect": "reflect"}
#: A larger radius or kernel would make one dispatch long enough for a driver to reset the GPU.
_MOST_RADIUS, _MOST_TAPS = 255, 1024


@anywhere
def resize(picture: Any, size: Sequence[int], *, method: str = "bilinear") -> TracedArray:
    """Stretches it to `size`, which is (H, W). `"nearest"` keeps the values exact, as a map of classes needs.

    `"area"` averages all that a new pixel covers, and takes one picture of up to four channels.

    That shrinks up to 250 times. The other two give what OpenCV's INTER_LINEAR and INTER_NEAREST_EXACT do.
    """
    batch, size = as_batch("picture", picture), whole_numbers("size", size, 2, least=1)
    if method == "nearest":
        return in_form_of(apply("NearestPixels", batch, size=tuple(size)), picture)
    if method not in ("bilinear", "area"):
        raise ArgumentError(f"expected the method 'area', 'bilinear' or 'nearest', but got {method!r}")
    source = as_plane("picture", picture) if method == "area" else batch
    return in_form_of(resized(traced(source, np.float32), size, antialias=method == "area"), picture)


@anywhere
def pad(picture: Any, amounts: int | Sequence[int], border: Any = 0) -> TracedArray:
    """Adds `amounts` of pixels on all sides, or (top, bottom, left, right).

    `border` is `"replicate"`, `"reflect"`, which does not repeat the edge, or a colour: one number, or one for each
    channel. For uint8 and uint16 it goes from 0 to 1.
    """
    batch, sides = as_batch("picture", picture), tuple(whole_numbers("amounts", amounts, 4, least=0))
    if isinstance(border, str):
        return in_form_of(_extended(batch, sides, border), picture)
    colour = traced(border_colour(border, batch), batch.dtype)
    return in_form_of(apply("PadPicture", batch, colour, amounts=sides, mode="edge"), picture)


@anywhere
def filter2d(picture: Any, kernel: Any, border: str = "replicate") -> TracedArray:
    """Each channel's correlation with a 2D `kernel` of odd sides, which is centred on the pixel and not flipped.

    `border` is `"replicate"` or `"reflect"`. Integers are rounded and clipped, so give floats for signed results.

    The kernel has up to 1,024 taps.
    """
    batch, weights = as_batch("picture", picture), floats("kernel", kernel)
    if weights.ndim != 2 or not all(side % 2 for side in weights.shape) or weights.size > _MOST_TAPS:
        raise ArgumentError(
            f"expected a 2D kernel with odd sides and at most {_MOST_TAPS:,} taps, but got the shape {weights.shape}"
        )
    height, width = weights.shape
    padded = _extended(traced(batch, np.float32), (*[height // 2] * 2, *[width // 2] * 2), border)
    weights = xp.broadcast_to(weights[None, :, :, None], (1, height, width, batch.shape[3]))
    window = {"stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1, "depth_multiplier": 1}
    return in_form_of(apply("DEPTHWISE_CONV_2D", padded, weights, padding=_VALID, **window), picture)


@anywhere
def dilate(picture: Any, radius: int = 1) -> TracedArray:
    """The largest value in the square that reaches `radius` pixels to each side.

    The radius is at most 255.
    """
    return in_form_of(_largest_around(traced(as_batch("picture", picture), np.float32), radius), picture)


@anywhere
def erode(picture: Any, radius: int = 1) -> TracedArray:
    """The smallest value in the square that reaches `radius` pixels to each side.

    The radius is at most 255.
    """
    return in_form_of(-_largest_around(-traced(as_batch("picture", picture), np.float32), radius), picture)


def checked_radius(radius: Any) -> int:
    if not isinstance(radius, int | np.integer) or not 0 <= radius <= _MOST_RADIUS:
        raise ArgumentError(f"expected a whole radius from 0 to {_MOST_RADIUS}, but got {radius!r}")
    return int(radius)


def _extended(batch: TracedArray, amounts: tuple[int, ...], border: str) -> TracedArray:
    """With so many pixels above, below, to the left and to the right, which repeat those inside."""
    if border not in _BORDERS:
        raise ArgumentError(f"expected the border 'replicate' or 'reflect', but got {border!r}")
    return apply("PadPicture", batch, amounts=amounts, mode=_BORDERS[border])


def _largest_around(batch: TracedArray, radius: int) -> TracedArray:
    side = 2 * checked_radius(radius) + 1
    for height, width in ((side, 1), (1, side)):
        batch = apply(
            "MAX_POOL_2D", batch, filter_height=height, filter_width=width, stride_h=1, stride_w=1, padding=_SAME
        )
    return batch
