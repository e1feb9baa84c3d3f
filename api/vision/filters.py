"""Resizing, padding and filtering, for pictures and for maps with any number of channels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply, ints, traced
from .operands import as_batch, floats, in_form_of, white_of, whole_numbers

_SAME, _VALID = 0, 1
#: How `np.pad` names each border that repeats pixels.
_BORDERS = {"replicate": "edge", "reflect": "reflect"}
#: A larger radius or kernel would make one dispatch long enough for a driver to reset the GPU.
_MOST_RADIUS, _MOST_TAPS = 255, 1024


@anywhere
def resize(picture: Any, size: Sequence[int], *, method: str = "bilinear") -> TracedArray:
    """Stretches it to `size`, which is (H, W). `"nearest"` keeps the values exact, as a map of classes needs.

    Neither method averages when it shrinks. `image_to_tensor` has `antialias` for that.
    """
    batch, size = as_batch("picture", picture), whole_numbers("size", size, 2, least=1)
    if method == "bilinear":
        options = {"align_corners": False, "half_pixel_centers": True}
        return in_form_of(apply("RESIZE_BILINEAR", traced(batch, np.float32), ints(size), **options), picture)
    if method != "nearest":
        raise ArgumentError(f"expected the method 'bilinear' or 'nearest', but got {method!r}")
    for axis, length in enumerate(size, 1):
        batch = xp.take(batch, (2 * np.arange(length) + 1) * batch.shape[axis] // (2 * length), axis=axis)
    return in_form_of(batch, picture)


@anywhere
def pad(picture: Any, amounts: int | Sequence[int], border: Any = 0) -> TracedArray:
    """Adds `amounts` of pixels on all sides, or (top, bottom, left, right).

    `border` is `"replicate"`, `"reflect"`, which does not repeat the edge, or a colour: one number, or one for each
    channel. For uint8 and uint16 it goes from 0 to 1.
    """
    batch = as_batch("picture", picture)
    top, bottom, left, right = whole_numbers("amounts", amounts, 4, least=0)
    if isinstance(border, str):
        return in_form_of(extended(batch, (top, bottom), (left, right), border), picture)
    colour = floats("border", border)
    if colour.shape not in ((), (1,), batch.shape[3:]):
        raise ArgumentError(f"expected the border to have 1 or {batch.shape[3]} numbers, but got {colour.shape}")
    if batch.dtype.kind == "u":
        if (known := colour.tensor.data) is not None and not ((known >= 0) & (known <= 1)).all():
            raise ArgumentError(f"expected the border of {batch.dtype} to go from 0 to 1, but got {known.tolist()}")
        colour = xp.round(xp.clip(colour, 0, 1) * white_of("picture", batch))
    rows = np.pad(np.ones((batch.shape[1], 1, 1), bool), [(top, bottom), (0, 0), (0, 0)])
    columns = np.pad(np.ones((batch.shape[2], 1), bool), [(left, right), (0, 0)])
    fill, padded = traced(colour, batch.dtype), extended(batch, (top, bottom), (left, right))
    batch = xp.where(rows, xp.where(columns, padded, fill), fill)
    return in_form_of(batch, picture)


@anywhere
def filter2d(picture: Any, kernel: Any, border: str = "replicate") -> TracedArray:
    """Each channel's correlation with a 2D `kernel` of odd sides, which is centred on the pixel and not flipped.

    `border` is `"replicate"` or `"reflect"`. Integers are rounded and clipped, so give floats for signed results.
    """
    batch, weights = as_batch("picture", picture), floats("kernel", kernel)
    if weights.ndim != 2 or not all(side % 2 for side in weights.shape) or weights.size > _MOST_TAPS:
        raise ArgumentError(
            f"expected a 2D kernel with odd sides and at most {_MOST_TAPS:,} taps, but got the shape {weights.shape}"
        )
    return in_form_of(correlated(traced(batch, np.float32), weights, border), picture)


@anywhere
def dilate(picture: Any, radius: int = 1) -> TracedArray:
    """The largest value in the square that reaches `radius` pixels to each side."""
    return in_form_of(_largest_around(traced(as_batch("picture", picture), np.float32), radius), picture)


@anywhere
def erode(picture: Any, radius: int = 1) -> TracedArray:
    """The smallest value in the square that reaches `radius` pixels to each side."""
    return in_form_of(-_largest_around(-traced(as_batch("picture", picture), np.float32), radius), picture)


def extended(batch: TracedArray, rows: Sequence[int], columns: Sequence[int], border: str = "replicate") -> TracedArray:
    """With so many pixels before and after, which repeat those inside."""
    if border not in _BORDERS:
        raise ArgumentError(f"expected the border 'replicate' or 'reflect', but got {border!r}")
    for axis, amounts in enumerate((rows, columns), 1):
        if any(amounts):
            indices = np.pad(np.arange(batch.shape[axis]), amounts, _BORDERS[border])  # type: ignore[call-overload]
            batch = xp.take(batch, indices, axis=axis)
    return batch


def correlated(batch: TracedArray, kernel: Any, border: str = "replicate") -> TracedArray:
    """`batch` is float32, and the kernel has odd sides."""
    height, width = kernel.shape
    padded = extended(batch, [height // 2] * 2, [width // 2] * 2, border)
    weights = xp.broadcast_to(traced(kernel, np.float32)[None, :, :, None], (1, height, width, batch.shape[3]))
    window = {"stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1, "depth_multiplier": 1}
    return apply("DEPTHWISE_CONV_2D", padded, weights, padding=_VALID, **window)


def _largest_around(batch: TracedArray, radius: int) -> TracedArray:
    if not isinstance(radius, int | np.integer) or not 0 <= radius <= _MOST_RADIUS:
        raise ArgumentError(f"expected a whole radius from 0 to {_MOST_RADIUS}, but got {radius!r}")
    side = 2 * int(radius) + 1
    for height, width in ((side, 1), (1, side)):
        batch = apply(
            "MAX_POOL_2D", batch, filter_height=height, filter_width=width, stride_h=1, stride_w=1, padding=_SAME
        )
    return batch
