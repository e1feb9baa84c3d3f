"""The step that samples a picture into a tensor, and the numbers that steer it. Neither needs a context."""

import math
import struct
from typing import NamedTuple

from ..core.errors import ArgumentError
from ..core.limits import DeviceLimits
from ..core.plan import Access, Plan, Slot, SlotKind, TextureUse
from .conversion import writing_steps
from .endpoints import NO_TRANSFORM, Endpoint, Reading, add_parameters
from .formats import Format, Shape
from .options import natural_range, picture_extent
from .texture_formats import TextureFormat

#: The shares of red and of blue in luma.
COLOR_SPACES = {
    "bt601": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020": (0.2627, 0.0593),
    "smpte240m": (0.212, 0.087),
    "fcc": (0.3, 0.11),
}
USUAL_CHANNELS = {1: "l", 2: "rg", 3: "rgb", 4: "rgba"}

#: The two rows of an affine map.
Affine = tuple[tuple[float, float, float], tuple[float, float, float]]


class Sampling(NamedTuple):
    """The options of `image_to_tensor` that go into its shader."""

    #: One picture, or the planes of NV12 or I420. Their sizes do not matter.
    planes: tuple[TextureFormat, ...]
    channels: str | None = None
    channels_first: bool = False
    color_space: str = "bt601"
    full_range: bool = False
    swap_chroma: bool = False


class Framing(NamedTuple):
    """The options of `image_to_tensor` that may change from run to run."""

    region: tuple[float, ...] | None = None
    letterbox: bool = False
    flip: bool = False
    mirror: bool = False
    value_range: tuple[float, ...] | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    border: tuple[float, ...] = (0.0,)


class Preprocessing(NamedTuple):
    sampling: Sampling
    framing: Framing = Framing()


def add_image_steps(
    plan: Plan, name: str, how: Preprocessing, target: Endpoint, limits: DeviceLimits
) -> list[Endpoint]:
    """Adds a slot for each plane, and gives their ends. The parameters of `framed` come first among those added."""
    sampling = how.sampling
    width, height, count = picture_extent(target.format.shape, sampling.channels_first)
    _check(sampling, target.format, count)
    words = add_parameters(plan, framed(target.format, how)[0])
    is_external = sampling.planes[0].is_external
    transform = add_parameters(plan, NO_TRANSFORM) if is_external else ()
    slots = [
        Slot(f"{name} plane {i}" if i else name, SlotKind.TEXTURE, False, 0, plane.target, plane.texel.internal_format)
        for i, plane in enumerate(sampling.planes)
    ]
    uses = tuple(TextureUse(slot, Access.LINEAR if is_external else Access.NEAREST) for slot in slots)
    bits = 8 if sampling.planes[0].texel.holds_tensors else sampling.planes[0].texel.bits
    plan.slots += slots
    plan.steps += writing_steps(
        f"sample {name}",
        target,
        lambda first, end: [Reading((), uses, words + transform)],
        limits,
        "image.glsl",
        value_type="float",
        planes=sampling.planes,
        width=width,
        height=height,
        channels=sampling.channels or USUAL_CHANNELS[count],
        channels_first=sampling.channels_first,
        swap_chroma=sampling.swap_chroma,
        yuv_to_rgb=yuv_to_rgb(sampling.color_space, sampling.full_range, bits),
    )
    return [Endpoint(target.format, slot, transform) for slot in slots]


def framed(target: Format, how: Preprocessing) -> tuple[bytes, Affine]:
    """The parameters for image.glsl, and the map from the tensor's pixels to the picture's."""
    (picture, *_), framing = how.sampling.planes, how.framing
    width, height, count = picture_extent(target.shape, how.sampling.channels_first)
    whole = picture.width / 2, picture.height / 2, picture.width, picture.height
    centre_x, centre_y, region_width, region_height, angle = (*(framing.region or whole), 0.0)[:5]
    if region_width <= 0 or region_height <= 0:
        raise ArgumentError(f"expected a region with a width and a height above 0, but got {framing.region}")

    step_x, step_y = region_width / width, region_height / height
    if framing.letterbox:
        step_x = step_y = max(step_x, step_y)
    bar_x, bar_y = (width - region_width / step_x) / 2, (height - region_height / step_y) / 2
    step_x, step_y = -step_x if framing.mirror else step_x, -step_y if framing.flip else step_y
    cos, sin = math.cos(angle), math.sin(angle)
    a, b, c, d = step_x * cos, -step_y * sin, step_x * sin, step_y * cos
    across = a, b, centre_x - (a * width + b * height) / 2
    down = c, d, centre_y - (c * width + d * height) / 2

    is_normalised = framing.mean or framing.std
    low, high = framing.value_range or ((0, 1) if is_normalised else natural_range(target))
    mean, std = (
        _for_each(name, values, count)
        for name, values in (("mean", framing.mean or (0,)), ("std", framing.std or (1,)))
    )
    if 0 in std:
        raise ArgumentError(f"expected a std other than 0, but got {framing.std}")
    border = (*framing.border * 3, 1) if len(framing.border) == 1 else (*framing.border, 1)[:4]
    values = [
        *(value / picture.width for value in (*across, 0)),
        *(value / picture.height for value in (*down, 0)),
        *(bar_x, bar_y, width - bar_x, height - bar_y),
        *((high - low) / deviation for deviation in std),
        *((low - middle) / deviation for middle, deviation in zip(mean, std, strict=True)),
        *border,
    ]
    try:
        return struct.pack("<24f", *values), (across, down)
    except OverflowError:
        raise ArgumentError(f"expected options whose effect fits float32, but got {framing}") from None


def _for_each(name: str, values: tuple[float, ...], count: int) -> tuple[float, ...]:
    """Four values, of which the first `count` are those of the channels."""
    if len(values) not in (1, count):
        raise ArgumentError(f"expected {name} to be one number or one for each of {count} channels, but got {values}")
    return (values * 4)[:4]


def check_channels(channels: str | None, count: int, shape: Shape) -> None:
    if count > 4:
        raise ArgumentError(
            f"expected one picture of at most 4 channels, but got the shape {shape}: pass channels_first=True "
            "for (1, C, H, W)"
        )
    if channels is not None and (len(channels) != count or channels.strip("rgbal")):
        raise ArgumentError(f"expected channels to be {count} of the letters r, g, b, a and l, but got {channels!r}")


def _check(sampling: Sampling, target: Format, count: int) -> None:
    planes = sampling.planes
    check_channels(sampling.channels, count, target.shape)
    if target.shape[0] != 1:
        raise ArgumentError(f"expected one picture, or a region for each of a batch, but got the shape {target.shape}")
    for plane in planes:
        if plane.is_array or plane.texel.is_integer:
            raise ArgumentError(f"expected a picture in 2D textures of 8, 16F or 32F, but got {plane}")
        if (plane.is_external or plane.texel.is_srgb) and len(planes) > 1:
            raise ArgumentError(f"expected planes that are neither external nor sRGB, but got {plane}")
    if len(planes) == 2 and planes[1].texel.channels != 2:
        raise ArgumentError(f"expected the second plane of NV12 to be an RG texture, but got {planes[1]}")


def yuv_to_rgb(color_space: str, full_range: bool, bits: int) -> list[float]:
    """Three rows, to be multiplied by (y, u, v, 1), each from 0 to 1."""
    if color_space not in COLOR_SPACES:
        raise ArgumentError(f"expected color_space to be one of {', '.join(COLOR_SPACES)}, but got {color_space!r}")
    red, blue = COLOR_SPACES[color_space]
    level = 2 ** (bits - 8) / (2**bits - 1)  # video levels are defined in 8 bits, and shifted for more
    black, luma_gain, chroma_gain = (0, 1, 1) if full_range else (16 * level, 1 / (219 * level), 1 / (224 * level))
    u_to_blue, v_to_red, green = 2 * (1 - blue) * chroma_gain, 2 * (1 - red) * chroma_gain, 1 - red - blue
    rows = (0, v_to_red), (-u_to_blue * blue / green, -v_to_red * red / green), (u_to_blue, 0)
    return [value for u, v in rows for value in (luma_gain, u, v, -black * luma_gain - (u + v) * 128 * level)]
