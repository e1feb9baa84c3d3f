"""Image files, to and from arrays."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..interpreter.graph.ops.pictures import LUMA
from ..pipelines.pixel_scale import check_floats
from .notes import note


def decode_image(content: bytes, path: str, expected: str = "an image") -> Array:
    """Float32 RGBA from 0 to 1, the way up that a viewer shows it. `expected` is what the caller takes."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about odd tags, and sizes that are large but legal
            file = Image.open(io.BytesIO(content))
            # The further frames of an MPO, which is what many cameras' JPEGs are, are previews and depth maps.
            if getattr(file, "is_animated", False) and file.format != "MPO":
                note(f"{path!r} has several frames, and only the first is used")
            image = ImageOps.exif_transpose(file)
            return _deep_grey(image, file.format, path) if image.mode.startswith(("I", "F")) else _rgba(image)
    except UnidentifiedImageError:
        found = f"it begins with {content[:12]!r}, which Pillow does not read" if content else "it is empty"
        raise ArgumentError(f"expected {path!r} to be {expected}, but {found}") from None
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise ArgumentError(f"could not decode the image {path!r}: {error}") from error


def _rgba(image: Image.Image) -> Array:
    if image.mode == "CMYK" and (embedded := image.info.get("icc_profile")):
        from PIL import ImageCms

        try:
            profile, screen = ImageCms.getOpenProfile(io.BytesIO(embedded)), ImageCms.createProfile("sRGB")
            # Pillow's convert("CMYK") keeps the original's RGB or grey profile, which says nothing about the inks.
            if profile.profile.xcolor_space == "CMYK":
                image = ImageCms.profileToProfile(image, profile, screen, outputMode="RGB") or image
        except ImageCms.PyCMSError as error:
            raise ValueError(f"its colour profile is damaged ({error})") from error
    return np.asarray(image.convert("RGBA"), np.float32) / np.float32(255)


def _deep_grey(image: Image.Image, format: str | None, path: str) -> Array:
    """Pillow's own conversion would clip these to 255."""
    grey, white = np.asarray(image, np.float32), 1 if image.mode == "F" else 65535
    if not (grey.min() >= 0 and grey.max() <= white):
        raise ValueError(f"expected values from 0 to {white}, but got {grey.min()} to {grey.max()}: use a .npy file")
    # Pillow also gives the mode "I" to PGM, and up to version 10.2 to PNG, whose white it scales to 65535.
    if image.mode == "I" and format not in ("PNG", "PPM"):
        white = 255 if grey.max() <= 255 else 65535
        note(f"{path!r} has signed or 32-bit integers, which have no fixed white: {white} is taken for it")
    elif image.mode != "F" and 0 < grey.max() <= 255:
        note(f"{path!r} is nearly black: it has 16 bits, but its values reach only {grey.max():.0f} of {white}")
    return np.stack([*[grey / np.float32(white)] * 3, np.ones_like(grey)], axis=-1)


def fit_image(rgba: Array, height: int, width: int, channels: int) -> Array:
    """Stretched to the size, as grey, RGB or RGBA. Without an alpha channel, what is transparent becomes white."""
    pixels, alpha = rgba, rgba[..., 3:]
    if channels < 4:
        pixels = rgba[..., :3] if alpha.min() == 1 else rgba[..., :3] * alpha + (1 - alpha)
    if channels == 1:
        pixels = pixels @ np.array(LUMA, np.float32)[:, None]
    if pixels.shape[:2] == (height, width):
        return pixels
    planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in pixels.transpose(2, 0, 1)]
    return np.stack([np.asarray(plane.resize((width, height), Image.Resampling.BILINEAR)) for plane in planes], axis=-1)


def read_picture(path: str, expected: str = "an image") -> Array:
    """Float32 RGB (H, W, 3) from 0 to 1."""
    rgba = decode_image(Path(path).read_bytes(), path, expected)
    return fit_image(rgba, rgba.shape[0], rgba.shape[1], 3)


def as_rgb_bytes(picture: Any) -> Array:
    """From (H, W), (H, W, C) or (1, H, W, C): bytes, or floats from 0 to 1. Alpha is dropped."""
    given = np.asarray(picture)
    pixels = given[..., None] if given.ndim == 2 else given[0] if given.shape[:-3] == (1,) else given
    is_picture = pixels.ndim == 3 and pixels.size and pixels.shape[2] in (1, 3, 4)
    if not (is_picture and (given.dtype == np.uint8 or given.dtype.kind in "fb")):
        raise ArgumentError(
            f"expected a picture of bytes or floats with 1, 3 or 4 channels, but got {given.dtype} {given.shape}"
        )
    if given.dtype != np.uint8:
        check_floats(pixels)
        pixels = np.round(255 * np.nan_to_num(pixels.astype(np.float32, copy=False)).clip(0, 1)).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)))


def is_image_suffix(suffix: str) -> bool:
    return Image.registered_extensions().get(suffix) in Image.SAVE


def encode_pixels(pixels: Array, suffix: str) -> bytes:
    """From grey or RGB bytes."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    try:
        image.save(file, Image.registered_extensions()[suffix])
    except (OSError, ValueError) as error:
        raise ArgumentError(f"could not make a {suffix} picture: {error}") from error
    return file.getvalue()
