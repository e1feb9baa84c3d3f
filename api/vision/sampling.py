"""`image_to_tensor` and `as_picture`: regions of a frame as a model's input, and all of it as floats."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ..converters.options import Numbers, numbers, picture_extent
from ..core.errors import ArgumentError
from ..delegate.runtime.gl.context import Context, context_for
from ..delegate.runtime.tensors.handles import OpenGlTexture
from ..delegate.runtime.tensors.tensor import GpuTensor, is_foreign, is_on_gpu
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.arguments import MOST_PARAMETERS, as_array, is_on_host
from ..pipelines.array import TracedArray, holds_traced, traced
from ..pipelines.pipeline import context_of
from ..pipelines.trace import active_trace
from .geometry import region_maps
from .operands import as_floats, as_plane, rgba, rows
from .pixels import PixelOptions, gain_and_bias, in_channels, sample_pixels
from .resampling import IDENTITY_MAP, size_of
from .textures import Framing, default_range, sample_textures


def image_to_tensor(
    image: Any,
    into: GpuTensor | Sequence[int],
    *,
    region: Any = None,
    letterbox: bool = False,
    flip: bool = False,
    mirror: bool = False,
    border: Numbers | str = 0.0,
    channels: str | None = None,
    channels_first: bool = False,
    value_range: Sequence[float] | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    color_space: str = "bt601",
    full_range: bool = False,
    swap_chroma: bool = False,
    antialias: bool = False,
    bgra: bool = False,
    bits: int | None = None,
    chroma_offset: Sequence[float] = (0, 0),
) -> Any:
    """Resizes a picture into a tensor of shape (1, H, W, C), or several regions of it into a batch.

    Gives the 3×3 matrix that takes (x, y, 1) in the tensor's pixels to the picture's. Pixel (0, 0) spans 0 to 1.
    If `into` is a shape, such as a model's input's or (H, W), it gives a new float32 tensor and that matrix.

    - image: a texture, GpuTensor, array or `av.VideoFrame`; or the planes (Y, UV) of NV12, or (Y, U, V) of I420.
    - region: (centre x, centre y, width, height) in the picture's pixels, and perhaps an angle in radians from x to y.
      It may be on the GPU, and may have a row for each picture of a batch, which then has a matrix for each.
    - letterbox: keeps the region's proportions, with bars.
    - flip, mirror: reverse the rows; the columns.
    - border: the grey level, RGB or RGBA of the bars and of all outside the picture, from 0 to 1; or "replicate".
    - channels: a letter for each of the tensor's channels, from r, g, b, a and l (luma), such as "bgr".
    - value_range: what black and white become. By default 0 and 1, or the ends of a byte for a tensor of integers. If
      `into` is a quantised input of a model, the default is that input's real range.
    - mean, std: then give (value - mean) / std. With either, the default range is 0 to 1 for any tensor.
    - color_space, full_range, swap_chroma: how planes are read. `swap_chroma` is for NV21 and YV12.
    - antialias: averages over the area of each pixel, where the picture is shrunk.
    - bgra: the picture holds blue first, as OpenCV's do.
    - bits: the low bits that a 16-bit picture uses, if not all: 10 for yuv420p10, but none for P010.
    - chroma_offset: (x, y) of a chroma sample from the centre of its four pixels: (-0.5, 0) for most video.

    The default border is black, and is also what an empty, negative or not finite region gives: with "replicate",
    transparent black. Such a region's matrix takes every point to (0, 0), and pastes nothing. A region that is given as
    numbers on the host raises if it is not finite, and in the quick case below if it is empty.

    `color_space` is "bt601", "bt709", "bt2020", "smpte240m" or "fcc". `antialias` takes up to 32 × 32 samples. A video
    frame is converted on the host, by the rules of `video.Reader`. A quantised input of 16 bits, or with a scale for
    each channel, does not tell its range: unless that is 0 to 1, it needs `value_range`.

    The quick case is from textures that are not of integers into a GpuTensor, with at most one region, on the host, and
    no `antialias`, `bgra`, `bits`, `chroma_offset` or "replicate". One plan then serves all sizes, flips and
    letterboxes. It is one dispatch into a float32 buffer or an immutable RGBA texture, and any other target takes a
    conversion after it. Any other call on the GPU is compiled as a pipeline, in which the region and floats can still
    change with nothing compiled.
    """
    planes = _planes_of("`image`", image)
    pixels = _pixel_options(
        channels, channels_first, color_space, full_range, swap_chroma, antialias, bgra, bits, chroma_offset
    )
    if isinstance(border, str) and border != "replicate":
        raise ArgumentError(f"expected border to be a colour or 'replicate', but got {border!r}")
    has_gpu_region = isinstance(region, GpuTensor) or is_foreign(region) or holds_traced(region)
    is_plain = not (antialias or bgra or bits or has_gpu_region or _is_batch(region) or isinstance(border, str))
    value_range, mean, std = _checked("value_range", value_range), _checked("mean", mean), _checked("std", std)
    if isinstance(into, GpuTensor):
        if active_trace():
            raise ArgumentError(
                "expected a shape as `into` inside a pipeline: write tensor, matrix = image_to_tensor(…)"
            )
        width, height, _ = picture_extent(into.shape, channels_first)
        is_plain = is_plain and not any(pixels.chroma_offset) and GpuTensor not in map(type, (value_range, mean, std))
        if is_plain and all(isinstance(plane, OpenGlTexture) for plane in planes):
            place = None if region is None else numbers("region", region, 4, 5)
            colour = numbers("border", cast(Numbers, border), 1, 3, 4)
            framing = Framing(place, bool(letterbox), bool(flip), bool(mirror), value_range, mean, std, colour)
            context = context_for(into.home, may_switch=False)
            if (matrix := context.within(sample_textures, planes, into, pixels, framing)) is not None:
                return matrix

    options = {"letterbox": letterbox, "flip": flip, "mirror": mirror, "border": border, "pixels": pixels}
    options |= {"value_range": value_range, "mean": mean, "std": std}
    planes = _as_arrays(planes)
    if not (region is None or has_gpu_region):
        region = _checked_regions(region)
    if not isinstance(into, GpuTensor):
        return _image_to_tensor(planes, _checked_shape(into), region, **options)
    context = context_of([planes, into])
    if value_range is None and mean is None and std is None:
        options["value_range"] = default_range(into, context.within(into.format_in, "into"))
    _, matrix = _image_to_tensor(planes, into.shape, region, is_exact=True, out=into, **options)
    if has_gpu_region:
        return matrix
    # To download the matrix would be to wait for the GPU, so the host computes it too.
    if region is None:
        across, down = _picture_size(context, planes[0])
        region = across / 2, down / 2, across, down
    maps = region_maps(traced(region, np.float32), (height, width), letterbox, mirror, flip)
    return np.asarray(_matrices(maps), float)


@anywhere
def _image_to_tensor(
    image: Sequence[Any],
    shape: tuple[int, ...],
    region: Any,
    pixels: PixelOptions,
    is_exact: bool = False,
    **given: Any,
) -> tuple[TracedArray, TracedArray]:
    planes = [as_plane("`image`", plane) for plane in image]
    size, letters = pixels.extent(shape)
    whole = size_of(planes[0])
    regions = xp.concat([whole / 2, whole]) if region is None else rows("region", region, 4, 5)
    batch = regions.size // regions.shape[-1]
    if len(shape) == 4 and shape[0] not in ((batch,) if is_exact else (batch, 1, -1)):
        raise ArgumentError(f"expected a region for each of the {shape[0]} pictures of {shape}, but got {batch}")
    maps = region_maps(regions, size, given["letterbox"], given["mirror"], given["flip"])
    colour = None if isinstance(given["border"], str) else rgba("border", given["border"])
    if colour is not None and colour.ndim > 1:
        raise ArgumentError(f"expected border to be one colour, but got {colour.shape[:-1]} of them")
    border = None if colour is None else xp.stack(in_channels([*colour], letters))
    low, high = rows("value_range", (0, 1) if given["value_range"] is None else given["value_range"], 2)
    mean, std = (
        rows(name, xp.reshape(traced(default if given[name] is None else given[name]), -1), 1, len(letters))
        for name, default in (("mean", 0), ("std", 1))
    )
    gain, bias = gain_and_bias(low, high, mean, std)
    tensor = sample_pixels(planes, xp.reshape(maps, (batch, 12)), border, gain, bias, shape=shape, options=pixels)
    if (trace := active_trace()) and all(given[key] is None for key in ("value_range", "mean", "std")):
        trace.unscaled_pictures.add(tensor.tensor)
    return tensor, _matrices(maps)


def as_picture(
    frame: Any,
    *,
    channels: str = "rgb",
    color_space: str = "bt601",
    full_range: bool = False,
    swap_chroma: bool = False,
    bgra: bool = False,
    bits: int | None = None,
    chroma_offset: Sequence[float] = (0, 0),
    **out: Any,
) -> Any:
    """Any frame that `image_to_tensor` takes, at its own size, as float32 RGB (1, H, W, 3) from 0 to 1.

    The options are those of `image_to_tensor`. With `channels="rgba"`, a frame that has no alpha is opaque.
    """
    pixels = _pixel_options(channels, False, color_space, full_range, swap_chroma, False, bgra, bits, chroma_offset)
    return _as_picture(_as_arrays(_planes_of("`frame`", frame)), pixels, **out)


@anywhere
def _as_picture(frame: Sequence[Any], pixels: PixelOptions) -> TracedArray:
    planes = [as_plane("`frame`", plane) for plane in frame]
    _, height, width, stored = planes[0].shape
    _, letters = pixels.extent((height, width))
    if not (planes[1:] or pixels.bgra or pixels.bits) and "rgba"[:stored].startswith(letters):
        return as_floats("`frame`", planes[0])[..., : len(letters)].copy()
    return sample_pixels(planes, IDENTITY_MAP, None, 1.0, 0.0, shape=(height, width), options=pixels)


def _matrices(maps: TracedArray) -> TracedArray:
    return xp.concat([maps[..., :2, :3], xp.broadcast_to([[0.0, 0, 1]], (*maps.shape[:-2], 1, 3))], axis=-2)


def _picture_size(context: Context, plane: Any) -> tuple[int, int]:
    """Width and height."""
    if isinstance(plane, OpenGlTexture):
        format = context.within(plane.describe, "image")
        return format.width, format.height
    height, width = plane.shape[-3:][:2]
    return width, height


def _planes_of(name: str, image: Any) -> tuple[Any, ...]:
    planes = tuple(image) if isinstance(image, list | tuple) else (image,)
    if not 1 <= len(planes) <= 3 or not all(map(_is_plane, planes)):
        got = ", ".join(type(plane).__name__ for plane in planes[:4]) or "none"
        raise ArgumentError(
            f"expected {name} to be an OpenGlTexture, a GpuTensor, an array or a video frame, or 2 or 3 of them as "
            f"planes, but got {got}"
        )
    return planes


def _as_arrays(planes: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(as_array(plane) if is_on_host(plane) and not holds_traced(plane) else plane for plane in planes)


def _pixel_options(
    channels: str | None,
    channels_first: bool,
    color_space: str,
    full_range: bool,
    swap_chroma: bool,
    antialias: bool,
    bgra: bool,
    bits: int | None,
    chroma_offset: Sequence[float],
) -> PixelOptions:
    if not isinstance(channels, str | None):
        raise ArgumentError(f"expected channels to be letters such as 'rgb', but got {channels!r}")
    offset = numbers("chroma_offset", chroma_offset, 2)
    if offset[0] % 0.5 or offset[1] % 0.5:
        raise ArgumentError(f"expected a chroma_offset in multiples of 0.5, but got {chroma_offset}")
    if not isinstance(bits, int | np.integer | None):
        raise ArgumentError(f"expected bits to be a whole number, but got {bits!r}")
    colours = str(color_space), bool(full_range), bool(swap_chroma)
    return PixelOptions(channels, bool(channels_first), *colours, bool(antialias), bool(bgra), bits, offset)


def _is_plane(plane: object) -> bool:
    return is_on_gpu(plane) or is_on_host(plane)


def _is_batch(region: Any) -> bool:
    return np.iterable(region) and not isinstance(region, str) and any(map(np.iterable, region))


def _checked_regions(region: Any) -> Any:
    """As floats, so that a new region needs no new trace."""
    if not _is_batch(region):
        return numbers("region", region, 4, 5)
    batch = [numbers("region", row, 4, 5) for row in region]
    if len(set(map(len, batch))) > 1:
        raise ArgumentError("expected regions of one length, but got some with an angle and some without")
    return batch if 5 * len(batch) <= MOST_PARAMETERS // 2 else np.array(batch, np.float32)


def _checked(name: str, given: Any) -> Any:
    """Values on the host, as floats. Alone on the GPU they become parameters, whose values the trace does not see."""
    if given is None or isinstance(given, GpuTensor) or holds_traced(given):
        return given
    flat = given.ravel().tolist() if isinstance(given, np.ndarray) else given
    values = numbers(name, flat, *((2,) if name == "value_range" else (1, 2, 3, 4)))
    if name == "std" and 0 in values:
        raise ArgumentError(f"expected a std other than 0, but got {given}")
    return values


def _checked_shape(shape: Any) -> tuple[int, ...]:
    if isinstance(shape, np.ndarray) and shape.ndim == 1:  # as in an input's details
        shape = shape.tolist()
    is_shape = (
        isinstance(shape, list | tuple) and len(shape) in (2, 4) and all(isinstance(n, int | np.integer) for n in shape)
    )
    if not is_shape or min(shape[-3:]) < 1:
        got = shape if isinstance(shape, list | tuple) else type(shape).__name__
        raise ArgumentError(f"expected `into` to be a GpuTensor, or a shape (H, W) or (B, H, W, C), but got {got}")
    return tuple(map(int, shape))
