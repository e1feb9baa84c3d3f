"""Pictures made from pictures: pasting, blurring and blending."""

import math
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..interpreter.graph.ops.pictures import MOST_TAPS
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply, traced
from .operands import affine_maps, all_finite, as_picture, like
from .resampling import resized, sample

#: A wider blur runs on a copy that is shrunk until its sigma is about this many pixels.
_WORKING_SIGMA = 2.0
_VALID = 1
#: Indices into a flat affine matrix, for first × second - third × fourth. That gives two rows of the adjugate, each
#: padded with a zero, and then the determinant.
_COFACTORS = np.array(
    [[4, 2, 1, 6, 5, 0, 2, 6, 0], [8, 7, 5, 6, 6, 8, 3, 6, 4], [5, 1, 2, 6, 3, 2, 0, 6, 1], [7, 8, 4, 6, 8, 6, 5, 6, 3]]
)


@anywhere
def paste(picture: Any, tensor: Any, matrix: Any) -> TracedArray:
    """Puts `tensor` back into the region that `image_to_tensor` took with `matrix`, over `picture`.

    Both have the same channels, or the tensor is RGB and the picture keeps its alpha. A batch of tensors is pasted in
    its order. A matrix with no inverse, as from an empty region, pastes nothing.
    """
    canvas, patches, maps = as_picture("picture", picture), traced(tensor), affine_maps("matrix", matrix)
    patches = patches if patches.ndim == 4 else patches[None]
    if maps.shape[-2:] != (3, 3) or maps.size != 9 * len(patches):
        raise ArgumentError(f"expected a 3×3 matrix for each of {len(patches)} tensors, but got {maps.shape}")
    if not len(patches):
        return like(canvas, picture)
    _, height, width, channels = canvas.shape
    first, second, third, fourth = (xp.take(xp.reshape(maps, (-1, 9)), columns, axis=1) for columns in _COFACTORS)
    added, subtracted = first * second, third * fourth
    inverses = (added - subtracted)[:, :8] / (added - subtracted)[:, 8:]
    # The products are compared, since a fused multiply-add need not give a determinant of exactly zero.
    is_usable = all_finite(inverses) & (added != subtracted)[:, 8:]
    table = xp.where(is_usable, xp.concat([inverses, np.tile([0.0, 0, width, height], (len(patches), 1))], axis=-1), 0)
    for patch, row in zip(patches, table, strict=True):
        source = as_picture("tensor", patch)
        if (count := source.shape[3]) != channels and (count, channels) != (3, 4):
            raise ArgumentError(f"expected a tensor with the picture's {channels} channels, but got {count}")
        pasted = sample([source], row[None], (height, width), border=canvas[..., :count])
        canvas = xp.concat([pasted, canvas[..., count:]], axis=-1)
    return like(canvas, picture)


def blur(picture: Any, sigma: float, **out: Any) -> Any:
    """A Gaussian blur with a standard deviation of `sigma` pixels, which is fixed when a pipeline is traced."""
    if sigma is None or isinstance(sigma, str | list | tuple | GpuTensor) or not 0 <= float(sigma) <= 1000:
        raise ArgumentError(f"expected a sigma from 0 to 1000, but got {sigma!r}")
    return _blur(picture, float(sigma).as_integer_ratio(), **out)  # as integers, which are static


@anywhere
def _blur(picture: Any, ratio: tuple[int, int]) -> TracedArray:
    image, sigma = as_picture("picture", picture), ratio[0] / ratio[1]
    size, factor = image.shape[1:3], max(1, int(sigma / _WORKING_SIGMA))
    small_size = [-(-length // factor) for length in size]
    if factor > MOST_TAPS:  # one pass would skip pixels
        between = [min(length, MOST_TAPS * least) for length, least in zip(size, small_size, strict=True)]
        image = resized(image, between, antialias=True)
    small = resized(image, small_size, antialias=True)
    for axis, length in enumerate(size, 1):
        shrunk = length / small.shape[axis]
        # Shrinking and enlarging have a variance of a twelfth and a sixth of a small pixel.
        small = _blurred_along(small, axis, math.sqrt(max((sigma / shrunk) ** 2 - 0.25 * (shrunk > 1), 1e-6)))
    return like(resized(small, size), picture)


def _blurred_along(image: TracedArray, axis: int, sigma: float) -> TracedArray:
    reach, length, channels = math.ceil(3 * sigma), image.shape[axis], image.shape[3]
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    weights = np.expand_dims(np.outer(taps / taps.sum(), np.ones(channels)), (0, 3 - axis))
    padded = xp.take(image, np.arange(-reach, length + reach).clip(0, length - 1), axis=axis)
    window = {"stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1, "depth_multiplier": 1}
    return apply("DEPTHWISE_CONV_2D", padded, weights, padding=_VALID, **window)


@anywhere
def blend(background: Any, foreground: Any, mask: Any) -> TracedArray:
    """`foreground` where `mask` is 1, and `background` where it is 0 or NaN. The mask is stretched to their size."""
    if (given := traced(mask)).ndim == 3 and given.shape[0] == 1 and given.shape[2] > 1:  # as an argmax gives it
        mask = given[0]
    under, over, weight = (
        as_picture("background", background),
        as_picture("foreground", foreground),
        as_picture("mask", mask),
    )
    if under.shape != over.shape or weight.shape[3] != 1:
        raise ArgumentError(
            f"expected two pictures of one shape and a mask of one channel, but got {under.shape}, {over.shape} and "
            f"{weight.shape}"
        )
    weight = resized(xp.where(xp.isnan(weight), 0, xp.clip(weight, 0, 1)), under.shape[1:3])
    return like(under + (over - under) * weight, background)
