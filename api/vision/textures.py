"""Sampling textures of any size in one dispatch. The host works out the map and the ranges, and passes them in."""

import cmath
import functools
import struct
from typing import NamedTuple

import numpy as np

from ..converters.endpoints import Endpoint
from ..converters.formats import Format
from ..converters.object_def import FLOATS
from ..converters.options import natural_range
from ..converters.texture_formats import TextureFormat
from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..core.limits import DeviceLimits
from ..core.plan import Plan
from ..delegate.runtime.export import standalone_plan
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.settings import Settings
from ..delegate.runtime.tensors.handles import OpenGlTexture
from ..delegate.runtime.tensors.running import loaded, run_with
from ..delegate.runtime.tensors.tensor import GpuTensor, check_reach, check_writable, written_last
from ..delegate.runtime.tensors.ties import count_traffic
from ..interpreter.graph import Shape
from ..pipelines.arguments import ArgumentType, ParameterType, Planes, picture_format, texture_type
from ..pipelines.program import TracedFunction
from .geometry import region_map
from .pixels import PixelOptions, check_planes, gain_and_bias, in_channels, sample_pixels


class Framing(NamedTuple):
    """The options of `image_to_tensor` that are parameters of its shader."""

    region: tuple[float, ...] | None = None
    letterbox: bool = False
    flip: bool = False
    mirror: bool = False
    value_range: tuple[float, ...] | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    border: tuple[float, ...] = (0.0,)


def sample_textures(
    context: Context, planes: tuple[OpenGlTexture, ...], into: GpuTensor, options: PixelOptions, framing: Framing
) -> Array | None:
    """Gives the matrix. It does nothing and gives None for integer textures, and for planes that are external."""
    check_writable("into", into.object)
    for plane in planes:
        check_reach(context, "image", plane)
    textures = tuple([plane.describe(context, "image") for plane in planes])
    if textures[0].texel.is_integer or (textures[1:] and any(each.is_external for each in textures)):
        return None
    target = written_last(into.format_in(context, "into"), into.object, *planes)
    if not (framing.value_range or framing.mean or framing.std):
        framing = framing._replace(value_range=default_range(into, target))
    parameters, matrix = _parameters(textures[0], target, options, framing)
    runner, ends = loaded(context, sampling_plan, of_any_size(textures), target, options)
    runner.set_parameters(0, parameters)
    run_with(runner, zip(ends, (*planes, into.object), strict=True))
    count_traffic(into.ties, downloaded=into.host_bytes(target))
    return matrix.copy()


def default_range(into: GpuTensor, target: Format) -> tuple[float, float]:
    """What black and white become. Floats that fill a model's quantised input get its real range."""
    ends, input = natural_range(target), into.ties.input
    return input.picture_range(*ends) if input and target.data_type in FLOATS else ends


@functools.lru_cache(maxsize=16)
def of_any_size(textures: tuple[TextureFormat, ...]) -> tuple[Format, ...]:
    """Formats that are traced as one pixel, and whose slots accept any size."""
    formats = [picture_format("image", texture) for texture in textures]
    check_planes(*map(texture_type, formats))
    return tuple(
        format._replace(shape=(1, 1, 1, each.texel.channels), texture=TextureFormat(each.texel, 0, 0, 0, each.target))
        for format, each in zip(formats, textures, strict=True)
    )


def framed(
    picture: TextureFormat, shape: Shape, options: PixelOptions, framing: Framing
) -> tuple[list[float], list[float], list[float], list[float]]:
    """The normalised map, the border, the gain and the bias of `sample_pixels`."""
    if shape[0] != 1:
        raise ArgumentError(f"expected one picture, or a region for each of a batch, but got the shape {shape}")
    (size, letters), width, height = options.extent(shape), picture.width, picture.height
    x, y, across, down, angle = (*(framing.region or (width / 2, height / 2, width, height)), 0.0)[:5]
    if across <= 0 or down <= 0:
        raise ArgumentError(f"expected a region with a width and a height above 0, but got {framing.region}")
    axis, switches = cmath.rect(1, angle), (framing.letterbox, framing.mirror, framing.flip)
    a, b, origin, (left, top) = region_map(complex(x, y), (across, down), (axis, axis * 1j), size, *switches, max)
    normalised = [
        *(a.real / width, b.real / width, origin.real / width, 0),
        *(a.imag / height, b.imag / height, origin.imag / height, 0),
        *(left, top, size[1] - left, size[0] - top),
    ]
    return normalised, *_levels(letters, framing.border, framing.value_range, framing.mean, framing.std)


@functools.lru_cache(maxsize=16)
def _levels(
    letters: str, border: tuple[float, ...], *given: tuple[float, ...] | None
) -> tuple[list[float], list[float], list[float]]:
    (value_range, mean, std), count = given, len(letters)
    for name, values in (("mean", mean), ("std", std)):
        if values and len(values) not in (1, count):
            raise ArgumentError(
                f"expected {name} to be one number or one for each of {count} channels, but got {values}"
            )
    low, high = value_range or (0, 1)
    pairs = [gain_and_bias(low, high, ((mean or (0,)) * 4)[i], ((std or (1,)) * 4)[i]) for i in range(count)]
    rgba = (*border * 3, 1) if len(border) == 1 else (*border, 1)
    return in_channels(rgba, letters), [gain for gain, _ in pairs], [bias for _, bias in pairs]


@functools.lru_cache(maxsize=64)
def _parameters(picture: TextureFormat, target: Format, options: PixelOptions, framing: Framing) -> tuple[bytes, Array]:
    """Packed for `sampling_plan`, with the matrix from the tensor's pixels to the picture's."""
    maps, border, gain, bias = framed(picture, target.shape, options, framing)
    if target.texture and target.texture.texel.is_normalised:
        gain = [each / target.scale / 255 for each in gain]
        bias = [(each / target.scale + target.zero_point) / 255 for each in bias]
    try:
        packed = struct.pack(f"<{12 + 3 * len(gain)}f", *maps, *border, *gain, *bias)
    except OverflowError:
        raise ArgumentError(f"expected options whose effect fits float32, but got {framing}") from None
    across, down = [each * picture.width for each in maps[:3]], [each * picture.height for each in maps[4:7]]
    return packed, np.array([across, down, [0.0, 0.0, 1.0]])


def sampling_plan(
    limits: DeviceLimits, planes: tuple[Format, ...], target: Format, options: PixelOptions
) -> tuple[Plan, list[Endpoint]]:
    """A normalised texture is written as 0 to 1, whatever its bytes stand for, so that it needs no conversion."""
    if target.texture and target.texture.texel.is_normalised:
        target = target._replace(scale=1 / 255, zero_point=0)
    settings, row = Settings(limits), ParameterType((len(options.extent(target.shape)[1]),), np.dtype(np.float32))
    types: list[tuple[str, ArgumentType]] = [("image", Planes(tuple(map(texture_type, planes))))]
    types += [("map", row._replace(shape=(1, 12))), ("border", row), ("gain", row), ("bias", row)]
    function = functools.partial(sample_pixels, shape=target.shape, options=options, normalised_maps=True)
    program = TracedFunction(lambda *arguments: {"into": function(*arguments)}, types, [], settings)
    part, direct = program.partition([target])
    sources = dict(zip(program.inputs, planes, strict=True))
    plan, ends = standalone_plan(part, {}, sources, [(part.outputs[0], target)], settings, direct)
    return plan, ends
