"""How `image_to_tensor` turns the values in a picture's planes into those in a tensor's channels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..converters.yuv import yuv_to_rgb
from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..interpreter.graph import Shape, Tensor
from ..interpreter.graph.ops.pictures import LUMA
from ..pipelines import xp
from ..pipelines.arguments import InputType
from ..pipelines.array import TracedArray
from .operands import white_of
from .resampling import sample

_USUAL_CHANNELS = {1: "l", 2: "rg", 3: "rgb", 4: "rgba"}


class PixelOptions(NamedTuple):
    """The options of `image_to_tensor` that go into its shader."""

    channels: str | None = None
    channels_first: bool = False
    color_space: str = "bt601"
    full_range: bool = False
    swap_chroma: bool = False
    antialias: bool = False
    bgra: bool = False
    bits: int | None = None
    chroma_offset: tuple[float, ...] = (0, 0)

    def extent(self, shape: Shape) -> tuple[Shape, str]:
        """The height and width of a tensor of this shape or size, and a letter for each of its channels."""
        letters = self.channels
        size: Shape
        if len(shape) == 2:
            size, count = shape, len(letters or "rgb")
        else:
            size, count = (shape[2:], shape[1]) if self.channels_first else (shape[1:3], shape[3])
        if count > 4:
            raise ArgumentError(
                f"expected one picture of at most 4 channels, but got the shape {shape}: pass channels_first=True "
                "for (1, C, H, W)"
            )
        if letters is not None and (len(letters) != count or letters.strip("rgbal")):
            raise ArgumentError(f"expected channels to be {count} of the letters r, g, b, a and l, but got {letters!r}")
        return size, letters or _USUAL_CHANNELS[count]


def sample_pixels(
    planes: Sequence[TracedArray],
    maps: Any,
    border: Any,
    gain: Any,
    bias: Any,
    *,
    shape: Shape,
    options: PixelOptions,
    normalised_maps: bool = False,
) -> TracedArray:
    """`border`, `gain` and `bias` are for the tensor's channels. A border of None replicates the picture's edges."""
    size, letters = options.extent(shape)
    to_rgba = _to_rgba(planes, options)
    if len(planes) == 3 and any(plane.texel_bits is None for plane in planes):
        # Three planes in buffers would need more storage blocks than the smallest device has.
        planes = [planes[0], xp.concat([plane[..., :1] for plane in planes[1:]], axis=-1)]
    how = {"antialias": options.antialias, "chroma_offset": options.chroma_offset, "normalised_maps": normalised_maps}
    tensor: TracedArray = (
        sample(planes, maps, size, border=border, channels=letters, to_rgba=to_rgba, **how) * gain + bias
    )
    return xp.moveaxis(tensor, 3, 1) if options.channels_first else tensor


def in_channels(rgba: Sequence[Any], letters: str) -> list[Any]:
    """A colour as a tensor with these channels holds it. Its numbers may be floats or traced."""
    luma = rgba[0] * LUMA[0] + rgba[1] * LUMA[1] + rgba[2] * LUMA[2]
    return [luma if letter == "l" else rgba["rgba".index(letter)] for letter in letters]


def gain_and_bias(low: Any, high: Any, mean: Any, std: Any) -> tuple[Any, Any]:
    """They take 0 to 1 to the range, and then normalise it. The numbers may be floats or traced."""
    return (high - low) / std, (low - mean) / std


def check_planes(luma: Tensor | InputType, *chroma: Tensor | InputType) -> None:
    half = (luma.shape[1] + 1) // 2, (luma.shape[2] + 1) // 2
    for plane in chroma:
        if plane.shape[1:3] != half or plane.dtype != luma.dtype or (len(chroma) == 1 and plane.shape[3] != 2):
            raise ArgumentError(
                f"expected chroma planes of {luma.dtype} with the shape {(*half, 3 - len(chroma))}, "
                f"but got {plane.dtype} {plane.shape[1:]}"
            )


def _to_rgba(planes: Sequence[TracedArray], options: PixelOptions) -> Array:
    first, channels, bits = planes[0], planes[0].tensor.shape[3], options.bits
    white = white_of("`image`", first)
    depth = white.bit_length() if white > 1 else first.texel_bits or 8
    if bits is not None and not 8 <= bits <= depth:
        raise ArgumentError(f"expected bits from 8 to the picture's {depth}, but got {bits!r}")
    if options.bgra and planes[1:]:
        raise ArgumentError(f"expected one BGR or BGRA picture with bgra=True, but got {len(planes)} planes")
    used = int(bits or depth)
    gain = (2**depth - 1) / (2**used - 1) / white
    colours = np.reshape(yuv_to_rgb(options.color_space, options.full_range, used), (3, 4))
    matrix = np.zeros((4, 5))
    if planes[1:]:
        check_planes(*(plane.tensor for plane in planes))
        matrix[:3, [0, 2, 1, 4] if options.swap_chroma else [0, 1, 2, 4]] = colours * (gain, gain, gain, 1)
    elif channels == 1:
        matrix[:3, 0] = gain
    else:
        matrix[:channels, :channels] = np.eye(channels) * gain
    matrix[3, 4] = channels < 4 or len(planes) > 1
    return matrix[[2, 1, 0, 3]] if options.bgra else matrix
