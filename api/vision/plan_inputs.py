"""The input of a saved plan that is sampled from a texture, as `glinfer compile --picture` asks."""

import numpy as np

from ..converters.options import picture_extent
from ..converters.texture_formats import TextureFormat
from ..core.errors import ArgumentError
from ..delegate.runtime.export import PictureSpec
from ..delegate.runtime.settings import Settings
from ..delegate.runtime.tensor_formats import is_real, name_of
from ..interpreter.graph import Op, Tensor
from ..pipelines import xp
from ..pipelines.arguments import texture_type
from ..pipelines.array import TracedArray, apply
from ..pipelines.trace import Trace
from .pixels import PixelOptions, sample_pixels
from .textures import Framing, framed, of_any_size


def picture_spec(texture: TextureFormat, options: PixelOptions, framing: Framing) -> PictureSpec:
    """A texture of 1 × 1 stands for one of any size."""
    if texture.texel.is_integer:
        raise ArgumentError(f"expected a picture in 2D textures of 8, 16F or 32F, but got {texture}")
    (format,) = of_any_size((texture,))
    given = texture_type(format)

    def sampling(input: Tensor, settings: Settings) -> tuple[list[Op], Tensor]:
        picture_extent(input.shape, options.channels_first)
        maps, *levels = (np.array(each, np.float32) for each in framed(texture, input.shape, options, framing))
        with (trace := Trace(settings)).active():
            picture = trace.new_input(name_of(input), given.shape, given.dtype)
            values = sample_pixels(
                [TracedArray(picture)], maps[None], *levels, shape=input.shape, options=options, normalised_maps=True
            )
            if not is_real(input):
                bounds = np.iinfo(np.int32 if input.dtype == bool else input.dtype)
                low, high = np.float32(bounds.min), np.float32(min(bounds.max, 2**31 - 256))  # float32 holds these
                # `xp.clip` would take further dispatches to keep a NaN.
                values = xp.round(apply("MINIMUM", apply("MAXIMUM", values, low), high))
            trace.ops.append(Op("QUANTIZE" if input.quantization else "CAST", [values.tensor], [input]))
        return trace.ops, picture

    assert given.texture
    is_open = (texture.width, texture.height) == (1, 1)
    return PictureSpec(format if is_open else format._replace(texture=texture), given.texture, sampling)
