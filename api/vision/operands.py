"""Checks and conversions that the vision functions share."""

from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.array import TracedArray, traced
from ..pipelines.structures import check_one_array
from ..pipelines.xp.elementwise import asserted


def floats(name: str, given: Any) -> TracedArray:
    if given is None or isinstance(given, str):
        raise ArgumentError(f"expected {name} to be numbers, but got {given!r}")
    check_one_array(name, given)
    return traced(given, np.float32)


def rows(name: str, given: Any, *widths: int, or_more: bool = False) -> TracedArray:
    """As float32, with one of `widths` numbers along the last axis."""
    array = floats(name, given)
    if array.shape == (0,):  # an empty list has no last axis to check
        return xp.reshape(array, (0, widths[0]))
    if not array.ndim or not (array.shape[-1] in widths or (or_more and array.shape[-1] > widths[0])):
        expected = " or ".join(map(str, widths)) + " or more" * or_more
        raise ArgumentError(f"expected {name} to have {expected} numbers on its last axis, but got {array.shape}")
    return array


def affine_maps(name: str, given: Any) -> TracedArray:
    """3×3 matrices whose last row is (0, 0, 1). One that is all zeros or not finite stands for an empty region."""
    maps = rows(name, given, 3)
    if maps.shape[-2:] != (3, 3):
        return maps
    last = maps[..., 2:, :]
    is_off = (abs(last - (0.0, 0.0, 1.0)) > (1e-8, 1e-8, 1e-5)) & (last != 0) & xp.isfinite(last)
    message = f"expected {name} to be affine, with the last row (0, 0, 1), but got another"
    return asserted(maps, ~xp.any(is_off, axis=-1, keepdims=True), message)


def all_finite(array: TracedArray) -> TracedArray:
    """For each row, as a column."""
    return xp.all(xp.isfinite(array), axis=-1, keepdims=True)


def whole_numbers(name: str, given: Any, count: int, *, least: int) -> list[int]:
    """One number stands for `count` equal ones."""
    numbers = [*given] if isinstance(given, list | tuple) else [given] * count
    if len(numbers) != count or not all(isinstance(each, int | np.integer) and each >= least for each in numbers):
        raise ArgumentError(f"expected {name} to be {count} whole numbers of {least} or more, but got {given!r}")
    return [each if isinstance(each, int) else int(each) for each in numbers]


def _with_four_axes(name: str, given: Any) -> TracedArray:
    check_one_array(name, given)
    array = traced(given)
    return array[None, :, :, None] if array.ndim == 2 else array[None] if array.ndim == 3 else array


def as_batch(name: str, given: Any) -> TracedArray:
    """As (B, H, W, C), in its own type."""
    array = _with_four_axes(name, given)
    if array.ndim != 4 or not array.size:
        raise ArgumentError(f"expected {name} to be (H, W), (H, W, C) or (B, H, W, C), but got {traced(given).shape}")
    return array


def in_form_of(batch: TracedArray, original: Any) -> TracedArray:
    """The inverse of `as_batch`. Floats that go back to integers are rounded and clipped."""
    model = traced(original)
    if batch.dtype.kind == "f" and model.dtype.kind != "f":
        if model.dtype.itemsize > 2:
            raise ArgumentError(
                f"expected floats, bools, or integers of up to 16 bits, but got {model.dtype}: convert it first"
            )
        low, high = (0, 1) if model.dtype == bool else (np.iinfo(model.dtype).min, np.iinfo(model.dtype).max)
        batch = xp.round(xp.clip(batch, low, high))
    shape = batch.shape if model.ndim == 4 else batch.shape[1 : model.ndim + 1]
    return xp.reshape(traced(batch, model.dtype), shape, copy=True)


def as_plane(name: str, given: Any) -> TracedArray:
    """As (1, H, W, C), in its own type. A texture's size is not asked for, so a saved plan may leave it open."""
    array = _with_four_axes(name, given)
    shape = array.tensor.shape
    if len(shape) != 4 or shape[0] != 1 or shape[3] > 4 or 0 in shape:
        raise ArgumentError(
            f"expected {name} to be one picture of up to 4 channels, as (H, W), (H, W, C) or (1, H, W, C), "
            f"but got {traced(given).shape}"
        )
    return array


def white_of(name: str, picture: TracedArray) -> int:
    if picture.dtype.kind not in "fub":
        raise ArgumentError(f"expected {name} to hold floats from 0 to 1, uint8 or uint16, but got {picture.dtype}")
    return np.iinfo(picture.dtype).max if picture.dtype.kind == "u" else 1


def as_floats(name: str, given: Any) -> TracedArray:
    """As float32 (1, H, W, C), from 0 to 1."""
    plane = as_plane(name, given)
    white = white_of(name, plane)
    return traced(plane, np.float32) if white == 1 else plane / white


def like(picture: TracedArray, original: Any) -> TracedArray:
    """The inverse of `as_floats`."""
    white = white_of("the picture", traced(original))
    return in_form_of(picture if white == 1 else picture * white, original)


def _in_unit_range(name: str, colour: TracedArray, given: Any) -> TracedArray:
    """Integers that come at run time are checked then, since they may well be bytes."""
    if (known := colour.tensor.data) is not None and not ((known >= 0) & (known <= 1)).all():
        raise ArgumentError(f"expected {name} to go from 0 to 1, but got {known.min():g} to {known.max():g}")
    if traced(given).dtype.kind not in "iu":
        return colour
    return asserted(colour, colour <= 1, f"expected {name} to go from 0 to 1, but got larger integers")


def border_colour(border: Any, batch: TracedArray) -> TracedArray:
    """One float, or one for each channel, on the scale of the batch's values."""
    colour = floats("border", border)
    if colour.shape not in ((), (1,), batch.shape[3:]):
        raise ArgumentError(f"expected the border to have 1 or {batch.shape[3]} numbers, but got {colour.shape}")
    if batch.dtype.kind == "u":
        colour = _in_unit_range(f"the border of {batch.dtype}", colour, border)
        colour = xp.round(xp.clip(colour, 0, 1) * white_of("picture", batch))
    return xp.reshape(colour, -1)


def rgba(name: str, color: Any) -> TracedArray:
    """From a grey level, RGB or RGBA. There may be several, along the first axes."""
    array = floats(name, color)
    array = rows(name, array if array.ndim else array[None], 1, 3, 4)
    array = _in_unit_range(name, array, color)
    if array.shape[-1] == 4:
        return array
    return xp.concat([xp.broadcast_to(array, (*array.shape[:-1], 3)), xp.ones_like(array[..., :1])], axis=-1)
