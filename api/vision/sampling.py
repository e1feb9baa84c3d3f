"""`image_to_tensor`: regions of a picture as a model's input."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..converters.image_plan import USUAL_CHANNELS, check_channels, yuv_to_rgb
from ..converters.options import Numbers, numbers, picture_extent
from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.tensors.handles import OpenGlTexture
from ..delegate.runtime.tensors.image import default_range, sample_textures
from ..delegate.runtime.tensors.tensor import GpuTensor, is_foreign, is_on_gpu
from ..interpreter.graph.ops.pictures import LUMA
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.arguments import MOST_PARAMETERS, as_array, is_on_host
from ..pipelines.array import TracedArray, holds_traced, traced
from ..pipelines.pipeline import context_of
from ..pipelines.trace import active_trace
from .geometry import region_maps
from .operands import as_plane, rgba, rows, white_of
from .resampling import sample, size_of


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
    """
    options = {
        **{"letterbox": letterbox, "flip": flip, "mirror": mirror, "border": border, "channels": channels},
        **{"channels_first": channels_first, "value_range": value_range, "mean": mean, "std": std},
        **{"color_space": color_space, "full_range": full_range, "swap_chroma": swap_chroma},
    }
    planes = tuple(image) if isinstance(image, list | tuple) else (image,)
    if not 1 <= len(planes) <= 3 or not all(map(_is_plane, planes)):
        got = ", ".join(type(plane).__name__ for plane in planes[:4]) or "none"
        raise ArgumentError(
            f"expected `image` to be an OpenGlTexture, a GpuTensor, an array or a video frame, or 2 or 3 of them as "
            f"planes, but got {got}"
        )
    if not isinstance(channels, str | None):
        raise ArgumentError(f"expected channels to be letters such as 'rgb', but got {channels!r}")
    if isinstance(border, str) and border != "replicate":
        raise ArgumentError(f"expected border to be a colour or 'replicate', but got {border!r}")
    has_gpu_region = isinstance(region, GpuTensor) or is_foreign(region) or holds_traced(region)
    is_plain = not (antialias or bgra or bits or has_gpu_region or _is_batch(region) or isinstance(border, str))
    halves = [2 * offset for offset in numbers("chroma_offset", chroma_offset, 2)]
    if not all(half.is_integer() for half in halves):
        raise ArgumentError(f"expected a chroma_offset in multiples of 0.5, but got {chroma_offset}")
    if isinstance(into, GpuTensor):
        if active_trace():
            raise ArgumentError(
                "expected a shape as `into` inside a pipeline: write tensor, matrix = image_to_tensor(…)"
            )
        is_plain = is_plain and not any(halves) and all(isinstance(plane, OpenGlTexture) for plane in planes)
        # One fixed shader serves this case, which therefore needs no trace and no compiler.
        if is_plain and (matrix := sample_textures(planes, into, region, **options)) is not None:  # type: ignore[arg-type]
            return matrix

    _check_values(value_range=value_range, mean=mean, std=std)
    options |= {"antialias": antialias, "bgra": bgra, "bits": bits, "chroma_halves": tuple(map(int, halves))}
    planes = tuple(as_array(plane) if is_on_host(plane) and not holds_traced(plane) else plane for plane in planes)
    if not (region is None or has_gpu_region):
        region = _checked_regions(region)
    if not isinstance(into, GpuTensor):
        return _image_to_tensor(planes, _checked_shape(into), region, **options)
    context, (width, height, _) = context_of([planes, into]), picture_extent(into.shape, channels_first)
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
    image: Sequence[Any], shape: tuple[int, ...], region: Any, *, is_exact: bool = False, **given: Any
) -> tuple[TracedArray, TracedArray]:
    planes = [as_plane("`image`", plane) for plane in image]
    letters, is_planar = given["channels"], given["channels_first"]
    size: Sequence[int]
    if len(shape) == 2:
        size, count = shape, len(letters or "rgb")
    else:
        size, count = (shape[2:], shape[1]) if is_planar else (shape[1:3], shape[3])
    check_channels(letters, count, shape)
    letters = letters or USUAL_CHANNELS[count]

    whole = size_of(planes[0])
    regions = xp.concat([whole / 2, whole]) if region is None else rows("region", region, 4, 5)
    batch = regions.size // regions.shape[-1]
    if len(shape) == 4 and shape[0] not in ((batch,) if is_exact else (batch, 1, -1)):
        raise ArgumentError(f"expected a region for each of the {shape[0]} pictures of {shape}, but got {batch}")
    maps = region_maps(regions, size, given["letterbox"], given["mirror"], given["flip"])
    replicates = isinstance(given["border"], str)
    to_rgba = _to_rgba(planes, *(given[key] for key in ("color_space", "full_range", "swap_chroma", "bgra", "bits")))
    if len(planes) == 3 and any(plane.texel_bits is None for plane in planes):
        # Three planes in buffers would need more storage blocks than the smallest device has.
        planes[1:] = [xp.concat([plane[..., :1] for plane in planes[1:]], axis=-1)]
    sampled = sample(
        planes,
        xp.reshape(maps, (batch, 12)),
        size,
        border=None if replicates else _in_channels(rgba("border", given["border"]), letters),
        channels=letters,
        to_rgba=to_rgba,
        antialias=given["antialias"],
        replicates=replicates,
        chroma_offset=tuple(half / 2 for half in given["chroma_halves"]),
    )
    tensor = _normalised(sampled, given["value_range"], given["mean"], given["std"])
    if (trace := active_trace()) and all(given[key] is None for key in ("value_range", "mean", "std")):
        trace.unscaled_pictures.add(tensor.tensor)
    return xp.moveaxis(tensor, 3, 1) if is_planar else tensor, _matrices(maps)


def _matrices(maps: TracedArray) -> TracedArray:
    return xp.concat([maps[..., :2, :3], xp.broadcast_to([[0.0, 0, 1]], (*maps.shape[:-2], 1, 3))], axis=-2)


def _picture_size(context: Context, plane: Any) -> tuple[int, int]:
    """Width and height."""
    if isinstance(plane, OpenGlTexture):
        format = context.within(plane.describe, "image")
        return format.width, format.height
    height, width = plane.shape[-3:][:2]
    return width, height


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


def _check_values(**options: Any) -> None:
    """Those on the host. Alone on the GPU they become parameters, whose values the trace does not see."""
    for name, given in options.items():
        if given is not None and not isinstance(given, GpuTensor) and not holds_traced(given):
            flat = given.ravel().tolist() if isinstance(given, np.ndarray) else given
            values = numbers(name, flat, *((2,) if name == "value_range" else (1, 2, 3, 4)))
            if name == "std" and 0 in values:
                raise ArgumentError(f"expected a std other than 0, but got {given}")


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


def _in_channels(color: TracedArray, letters: str) -> TracedArray:
    if color.ndim > 1:
        raise ArgumentError(f"expected border to be one colour, but got {color.shape[:-1]} of them")
    return xp.stack([xp.sum(color[:3] * LUMA) if letter == "l" else color["rgba".index(letter)] for letter in letters])


def _to_rgba(
    planes: list[TracedArray], color_space: str, full_range: bool, swap_chroma: bool, bgra: bool, bits: int | None
) -> Array:
    first, channels = planes[0], planes[0].tensor.shape[3]
    white = white_of("`image`", first)
    depth = white.bit_length() if white > 1 else first.texel_bits or 8
    if bits is not None and not (isinstance(bits, int | np.integer) and 8 <= bits <= depth):
        raise ArgumentError(f"expected bits from 8 to the picture's {depth}, but got {bits!r}")
    if bgra and planes[1:]:
        raise ArgumentError(f"expected one BGR or BGRA picture with bgra=True, but got {len(planes)} planes")
    used = int(bits or depth)
    gain = (2**depth - 1) / (2**used - 1) / white
    colours = np.reshape(yuv_to_rgb(color_space, full_range, used), (3, 4))
    matrix = np.zeros((4, 5))
    if planes[1:]:
        _check_planes(planes)
        matrix[:3, [0, 2, 1, 4] if swap_chroma else [0, 1, 2, 4]] = colours * (gain, gain, gain, 1)
    elif channels == 1:
        matrix[:3, 0] = gain
    else:
        matrix[:channels, :channels] = np.eye(channels) * gain
    matrix[3, 4] = channels < 4 or len(planes) > 1
    return matrix[[2, 1, 0, 3]] if bgra else matrix


def _check_planes(planes: list[TracedArray]) -> None:
    _, height, width, _ = planes[0].tensor.shape
    half = (height + 1) // 2, (width + 1) // 2
    for plane in planes[1:]:
        _, *size, channels = plane.tensor.shape
        if (*size,) != half or plane.dtype != planes[0].dtype or (len(planes) == 2 and channels != 2):
            raise ArgumentError(
                f"expected chroma planes of {planes[0].dtype} with the shape {(*half, 4 - len(planes))}, "
                f"but got {plane.dtype} {plane.tensor.shape[1:]}"
            )


def _normalised(colours: TracedArray, value_range: Any, mean: Any, std: Any) -> TracedArray:
    low, high = rows("value_range", (0, 1) if value_range is None else value_range, 2)
    for_channels = functools.partial(_for_channels, count=colours.shape[3])
    middle, deviation = (
        for_channels("mean", 0 if mean is None else mean),
        for_channels("std", 1 if std is None else std),
    )
    return colours * ((high - low) / deviation) + (low - middle) / deviation


def _for_channels(name: str, values: Any, count: int) -> TracedArray:
    return rows(name, xp.reshape(traced(values), -1), 1, count)
