"""The picture that a model makes of `.npy` inputs, where there is no frame for a task to work on."""

import numpy as np

from ..converters.colours import PALETTES
from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..interpreter.graph import Shape
from ..interpreter.readers.input_pictures import picture_axes


def as_pixels(outputs: list[Array], input_shapes: list[Shape]) -> Array:
    """Grey or RGB bytes. Class numbers and the scores of several classes get a colour for each class."""
    values = _find_picture(outputs, input_shapes)
    channels = values.shape[-1]
    if channels not in (1, 3) or (channels == 1 and values.dtype.kind in "iu" and values.dtype.itemsize > 1):
        palette = np.array(PALETTES["distinct"])[:, :3]
        pixels = palette[(values[..., 0] if channels == 1 else values.argmax(-1)) % len(palette)]
    else:
        pixels = _brightness(np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0))
    return np.asarray(np.round(255 * (pixels[..., 0] if pixels.shape[-1] == 1 else pixels)), np.uint8)


def _find_picture(outputs: list[Array], input_shapes: list[Shape]) -> Array:
    """As (H, W, C). An output of three axes is a table unless it has an input's size.

    Maps beside a table, such as the prototypes of a detector's masks, are no pictures either.
    """
    sizes = [(shape[axes[0]], shape[axes[1]]) for shape in input_shapes if (axes := picture_axes(shape))]
    pictures = []
    for values in outputs:
        is_first = values.ndim == 4 and values.shape[2:] in sizes and values.shape[1:3] not in sizes
        axes = (2, 3, 1) if is_first else picture_axes(values.shape)
        size = (values.shape[axes[0]], values.shape[axes[1]]) if axes else (0, 0)
        if axes and min(size) > 1 and values.dtype.kind in "fiub" and (values.ndim == 4 or size in sizes):
            pictures.append(np.moveaxis(values, axes[2] or 0, -1).reshape(*size, -1))
        elif values.ndim == 3:
            pictures = []
            break
    if not pictures:
        shapes = ", ".join(str(list(array.shape)) for array in outputs)
        raise ArgumentError(f"expected an output shaped like a picture, but got {shapes}: use -o with .npz")
    return pictures[0]


def _brightness(values: Array) -> Array:
    """By the first usual range that holds the values, with room for a model's overshoot, or else by their own."""
    least, most = values.min(), values.max()
    usual = [(0, 1), (-1, 1), *[(0, 255)] * bool(most > 64)]
    fitting = [(low, high) for low, high in usual if max(low - least, most - high) <= (high - low) / 4]
    low, high = fitting[0] if fitting else (least, most)
    return np.asarray(np.clip((values - low) / (high - low or 1), 0, 1))
