"""Pictures made from pictures: pasting, blurring and blending."""

import math
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..core.sizes import same
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply, traced
from .operands import affine_maps, all_finite, as_floats, floats, like, rgba
from .resampling import EVERYWHERE, MOST_SHRINKING, resized, sample, scaled, size_of

#: A wider blur runs on a copy that is shrunk until its sigma is about this many pixels.
_WORKING_SIGMA = 2.0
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
    canvas, patches, maps = as_floats("picture", picture), traced(tensor), affine_maps("matrix", matrix)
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
    table = xp.where(is_usable, xp.concat([inverses, np.tile(EVERYWHERE, (len(patches), 1))], axis=-1), 0)
    for patch, row in zip(patches, table, strict=True):
        source = as_floats("tensor", patch)
        if (count := source.shape[3]) != channels and (count, channels) != (3, 4):
            raise ArgumentError(f"expected a tensor with the picture's {channels} channels, but got {count}")
        pasted = sample([source], row[None], (height, width), border=canvas[..., :count])
        canvas = xp.concat([pasted, canvas[..., count:]], axis=-1)
    return like(canvas, picture)


def blur(picture: Any, sigma: float, **out: Any) -> Any:
    """A Gaussian blur with a standard deviation of `sigma` pixels, which is fixed when a pipeline is traced.

    The edges are replicated. Below 4 it is one pass. From there on it is approximate, as it runs on a shrunk copy.
    """
    if sigma is None or isinstance(sigma, str | list | tuple | GpuTensor) or not 0 <= float(sigma) <= 1000:
        raise ArgumentError(f"expected a sigma from 0 to 1000, but got {sigma!r}")
    return _blur(picture, float(sigma).as_integer_ratio(), **out)  # as integers, which are static


@anywhere
def _blur(picture: Any, ratio: tuple[int, int]) -> TracedArray:
    image, sigma = as_floats("picture", picture), ratio[0] / ratio[1]
    size, factor = image.shape[1:3], min(int(sigma / _WORKING_SIGMA), MOST_SHRINKING)
    if factor < 2:
        return like(_gaussian(image, sigma), picture)
    small = scaled(image, [(length + factor - 1) // factor for length in size], factor, antialias=True)
    # Shrinking and enlarging have a variance of a twelfth and a sixth of a small pixel.
    small = _gaussian(small, math.sqrt((sigma / factor) ** 2 - 0.25))
    return like(scaled(small, size, 1 / factor, antialias=False), picture)


def _gaussian(image: TracedArray, sigma: float) -> TracedArray:
    reach = math.ceil(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-3)) ** 2)
    return apply("SeparableFilter", image, taps=tuple((taps / taps.sum()).tolist()))


@anywhere
def blend(background: Any, foreground: Any, mask: Any) -> TracedArray:
    """`foreground` where `mask` is 1, and `background` where it is 0 or NaN. The mask is stretched to their size.

    The mask may be one number, and one of the two may be a colour.
    A background of another size is scaled to cover the foreground, and cropped about
    its centre. The result has the shape and type of the background, or of the foreground if the shapes differ.
    """
    if (given := traced(mask)).ndim == 3 and given.shape[0] == 1 and given.shape[2] > 1:  # as an argmax gives it
        mask = given[0]
    weight = as_floats("mask", mask if given.ndim else floats("mask", mask)[None, None])
    if weight.shape[3] != 1:
        raise ArgumentError(f"expected a mask of one channel, but got {weight.shape}")
    given_sides = {"background": traced(background), "foreground": traced(foreground)}
    under, over = (as_floats(name, side) if side.ndim > 1 else rgba(name, side) for name, side in given_sides.items())
    if under.ndim == over.ndim == 1:
        raise ArgumentError("expected the background or the foreground to be a picture, but got two colours")
    frame, model = (over, foreground) if over.ndim > 1 else (under, background)
    if under.ndim == over.ndim and _differ_only_in_form(*given_sides.values(), under, over):
        model = background
    under, over = _fitted(under, frame), _fitted(over, frame)
    weight = xp.where(xp.isnan(weight), 0, apply("RELU_0_TO_1", weight))
    weight = resized(weight, frame.shape[1:3]) if given.ndim else weight
    return like(under + (over - under) * weight, model)


def _differ_only_in_form(background: TracedArray, foreground: TracedArray, *pictures: TracedArray) -> bool:
    """Sizes are compared only where the answer decides the result's type or axes."""
    has_other_form = (background.dtype, background.ndim) != (foreground.dtype, foreground.ndim)
    return has_other_form and pictures[0].shape == pictures[1].shape


def _fitted(side: TracedArray, frame: TracedArray) -> TracedArray:
    """A colour or a picture, in a form that broadcasts to the frame. RGB counts as opaque."""
    channels = frame.shape[3]
    if side.ndim == 1:
        return side[:channels]
    if (own := side.shape[3]) != channels and {own, channels} != {3, 4}:
        raise ArgumentError(f"expected the background to have the foreground's {channels} channels, but got {own}")
    if not all(map(same, side.shape[1:3], frame.shape[1:3])):  # scaling is right for equal sizes too, but slower
        (own_width, own_height), (width, height) = size_of(side), size_of(frame)
        step = xp.minimum(own_width / width, own_height / height)
        corner = (own_width - step * width) / 2, (own_height - step * height) / 2
        side = scaled(side, frame.shape[1:3], step, corner, antialias=True)
    return side[..., :channels] if own >= channels else xp.concat([side, xp.ones_like(side[..., :1])], axis=-1)
