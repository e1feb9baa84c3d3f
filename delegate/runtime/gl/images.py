"""Textures that show memory from outside GL: an EGLImage or a dma-buf."""

import ctypes
from collections.abc import Sequence
from typing import Any

from ....core.errors import ArgumentError
from ....native import ffi, lib

_COLOR_SPACES = ("bt601", "bt709", "bt2020")


def egl_image(image: object) -> Any:
    """Its `gi_image`, from an address or a ctypes pointer."""
    try:
        address = None if isinstance(image, str | bytes) else ctypes.cast(image, ctypes.c_void_p).value  # type: ignore[arg-type]
    except ctypes.ArgumentError:
        address = None
    if not address:
        raise ArgumentError(f"expected an EGLImage, as an address or a ctypes pointer, but got {image!r}")
    return ffi.new("gi_image *", {"type": lib.GI_EGL_IMAGE, "handle": ffi.cast("void *", address)})


def dma_buf(
    planes: Sequence[Sequence[int]],
    size: tuple[int, int],
    fourcc: str | int,
    modifier: int | None,
    color_space: str,
    full_range: bool,
) -> Any:
    """Its `gi_image`."""
    if isinstance(fourcc, str) and 0 < len(fourcc) <= 4 and fourcc.isascii():
        fourcc = int.from_bytes(fourcc.ljust(4).encode(), "little")
    if color_space not in _COLOR_SPACES:
        raise ArgumentError(f"expected color_space to be one of {', '.join(_COLOR_SPACES)}, but got {color_space!r}")
    image = ffi.new("gi_image *", {"type": lib.GI_DMA_BUF, "width": size[0], "height": size[1]})
    image.color_space, image.is_full_range = _COLOR_SPACES.index(color_space), bool(full_range)
    try:
        image.fourcc, image.has_modifier, image.modifier = fourcc, modifier is not None, modifier or 0
    except (TypeError, OverflowError):
        raise ArgumentError(
            f"expected a DRM fourcc such as 'NV12', and a 64-bit modifier or None, but got {fourcc!r} and {modifier!r}"
        ) from None
    try:
        image.planes = [(fd, offset, pitch) for fd, offset, pitch in planes]
        image.plane_count = len(planes)
    except (TypeError, ValueError, OverflowError, IndexError):
        raise ArgumentError(
            f"expected 1 to {lib.GI_MOST_PLANES} planes, each (fd, offset, pitch) in integers, but got {planes!r}"
        ) from None
    return image
