"""Pictures made from pictures: pasting, blurring and blending."""

import math
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..interpreter.graph.ops.pictures import MOST_TAPS
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, traced
from .filters import correlated
from .operands import affine_maps, all_finite, as_floats, like, rgba
from .resampling import resized, sample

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
    table = xp.where(is_usable, xp.concat([inverses, np.tile([0.0, 0, width, height], (len(patches), 1))], axis=-1), 0)
    for patch, row in zip(patches, table, strict=True):
        source = as_floats("tensor", patch)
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
    image, sigma = as_floats("picture", picture), ratio[0] / ratio[1]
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
    reach = math.ceil(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return correlated(image, np.expand_dims(taps / taps.sum(), 2 - axis))


@anywhere
def blend(background: Any, foreground: Any, mask: Any) -> TracedArray:
    """`foreground` where `mask` is 1, and `background` where it is 0 or NaN. The mask is stretched to their size.

    One of the two may be a colour. A background of another size is scaled to cover the foreground, and cropped about
    its centre. The result has the shape and type of the background, or of the foreground if the shapes differ.
    """
    if (given := traced(mask)).ndim == 3 and given.shape[0] == 1 and given.shape[2] > 1:  # as an argmax gives it
        mask = given[0]
    weight = as_floats("mask", mask)
    if weight.shape[3] != 1:
        raise ArgumentError(f"expected a mask of one channel, but got {weight.shape}")
    sides = {"background": background, "foreground": foreground}
    shapes = {name: as_floats(name, side).shape for name, side in sides.items() if traced(side).ndim > 1}
    if not shapes:
        raise ArgumentError("expected the background or the foreground to be a picture, but got two colours")
    model = "background" if shapes.get("background") == [*shapes.values()][-1] else "foreground"
    under, over = (_fitted(name, side, shapes[model]) for name, side in sides.items())
    weight = resized(xp.where(xp.isnan(weight), 0, xp.clip(weight, 0, 1)), shapes[model][1:3])
    return like(under + (over - under) * weight, sides[model])


def _fitted(name: str, side: Any, shape: tuple[int, ...]) -> TracedArray:
    """A colour or a picture, in a form that broadcasts to `shape`. RGB counts as opaque."""
    _, height, width, channels = shape
    if traced(side).ndim <= 1:
        return rgba(name, side)[:channels]
    picture = as_floats(name, side)
    _, own_height, own_width, own_channels = picture.shape
    if own_channels != channels and {own_channels, channels} != {3, 4}:
        raise ArgumentError(f"expected the {name} to have the foreground's {channels} channels, but got {own_channels}")
    if (own_height, own_width) != (height, width):
        step = min(own_height / height, own_width / width)
        left, top = (own_width - step * width) / 2, (own_height - step * height) / 2
        maps = [[step, 0, left, 0, 0, step, top, 0, 0, 0, width, height]]
        picture = sample([picture], maps, (height, width), antialias=step > 1)
    return (
        picture[..., :channels]
        if own_channels >= channels
        else xp.concat([picture, xp.ones_like(picture[..., :1])], axis=-1)
    )
