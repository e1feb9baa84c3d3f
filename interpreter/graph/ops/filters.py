"""Internal ops that move or filter the pixels of a batch [pictures, height, width, channels].

None needs a table that depends on the pictures' size.
"""

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .pictures import FARTHEST
from .registry import define
from .rules import same_shape


def _padded_shape(op: Op, batch: Tensor, *_: Tensor) -> Shape:
    count, height, width, channels = batch.shape
    top, bottom, left, right = op.options["amounts"]
    return count, height + top + bottom, width + left + right, channels


@define("PadPicture", "any:4 any:1? -> any", _padded_shape, internal=True)
def pad_picture(op: Op, batch: Array, colour: Array | None) -> Array:
    """With the colour, or else with pixels that repeat by the option `mode`, which is "edge" or "reflect"."""
    amounts = np.reshape((0, 0, *op.options["amounts"], 0, 0), (4, 2))
    padded: Array = np.pad(batch, amounts, op.options["mode"])
    if colour is None:
        return padded
    return np.where(np.pad(np.ones_like(batch, bool), amounts), padded, colour)


def _sized_shape(op: Op, batch: Tensor, *_: Tensor) -> Shape:
    return batch.shape[0], *op.options["size"], batch.shape[3]


@define("NearestPixels", "any:4 -> any", _sized_shape, internal=True)
def nearest_pixels(op: Op, batch: Array) -> Array:
    """A resize in whole numbers. TFLite's own rounds in float32, which only a table can follow."""
    for axis, length in enumerate(op.options["size"], 1):
        batch = batch.take((2 * np.arange(length) + 1) * batch.shape[axis] // (2 * length), axis)
    return batch


@define("SeparableFilter", "real:4 -> real", same_shape, internal=True)
def separable_filter(op: Op, batch: Array) -> Array:
    """Correlates the columns and then the rows with an odd number of `taps`. The edges are replicated."""
    taps = op.options["taps"]
    for _ in range(2):
        padded = np.pad(batch, [(0, 0), (len(taps) // 2,) * 2, (0, 0), (0, 0)], "edge")
        batch = np.swapaxes(sum(tap * padded[:, i : i + batch.shape[1]] for i, tap in enumerate(taps)), 1, 2)
    return batch


@define("FitToGuide", "real:4 -> real", lambda op, means: (*means.shape[:3], 4), internal=True)
def fit_to_guide(op: Op, means: Array) -> Array:
    """The guided filter's least squares at each pixel: the weights of red, green and blue, and what is added.

    With x = (red, green, blue, value), the 16 channels are the means of x, of x × value, of x × x + epsilon, and of
    x × (green, blue, red, value).
    """
    mean, with_value, squares, products = (part[..., :3] for part in np.split(means.astype(np.float64), 4, axis=-1))
    second = np.concatenate([squares, products], axis=-1)[..., [[0, 3, 5], [3, 1, 4], [5, 4, 2]]]
    covariance, value = second - mean[..., None] * mean[..., None, :], means[..., 3:4]
    weights = np.linalg.solve(covariance, (with_value - mean * value)[..., None])[..., 0]
    return np.concatenate([weights, value - (weights * mean).sum(-1, keepdims=True)], axis=-1)


@define("WarpPicture", "real:4 real:3,4 real:1? -> real", _sized_shape, internal=True)
def warp_picture(op: Op, batch: Array, field: Array, colour: Array | None) -> Array:
    """Bilinear samples, in a plane of the colour or else with replicated edges.

    `field` has for each picture a 3×3 matrix from the result's pixels to its own, or a flow [height, width, 2]. A place
    that is not finite, or lies beyond FARTHEST, gives the colour or zero.
    """
    centres = np.indices(op.options["size"], np.float32)[::-1].transpose(1, 2, 0) + 0.5
    if field.ndim == 3:
        mapped = np.insert(centres, 2, 1, axis=-1) @ field[:, None].swapaxes(2, 3)
        places = mapped[..., :2] / mapped[..., 2:]
    else:
        places = centres + field
    is_usable = (abs(places) <= FARTHEST).all(-1, keepdims=True)
    before, weight = np.divmod(np.where(is_usable, places - 0.5, 0), 1)
    pictures, total = np.arange(len(batch))[:, None, None], np.zeros(())
    for corner in np.ndindex(2, 2):
        near = (before + corner).clip(0, np.array(batch.shape[2:0:-1]) - 1).astype(int)
        tap = batch[pictures, near[..., 1], near[..., 0]]
        if colour is not None:
            tap = np.where((near == before + corner).all(-1, keepdims=True), tap, colour)
        total = total + tap * np.where(corner, weight, 1 - weight).prod(-1, keepdims=True)
    return np.where(is_usable, total, 0 if colour is None else colour)


@define("Histogram", "real:4 -> index", lambda op, x: (op.options["bins"], x.shape[3]), internal=True)
def histogram(op: Op, picture: Array) -> Array:
    """Counts each of up to four channels' values by their whole part, clipped to the `bins`. NaN is left out."""
    bins, channels = op.options["bins"], picture.reshape(-1, picture.shape[3]).T
    numbers = (values[~np.isnan(values)].clip(0, bins - 1).astype(int) for values in channels)
    return np.stack([np.bincount(each, minlength=bins) for each in numbers], axis=1)
