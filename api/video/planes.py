"""Between a frame's planes and an upright RGB picture, as array code for a pipeline.

Planes go up and come down as FFmpeg holds them, with their padding, so that the host converts nothing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import vision
from ..converters.yuv import yuv_to_rgb
from ..pipelines import xp
from .formats import FrameFormat, Yuv, bytes_of

#: A colour that moves by less than this, a quarter of a 10-bit step, has not been drawn on.
_UNCHANGED = 1 / 4096


def upright_samples(planes: Sequence[Any], format: FrameFormat) -> tuple[Any, Any]:
    """From the result of `bytes_of` to the integers of the luma and of the chroma, each as (1, H, W, C)."""
    widths = format.size[1], *[(format.size[1] + 1) // 2] * 2
    y, u, v = (_unpacked(xp.asarray(rows), width, format) for rows, width in zip(planes, widths, strict=True))
    return y[None], xp.concat([u, v], axis=-1)[None]


def picture_of(samples: tuple[Any, Any], yuv: Yuv) -> Any:
    return vision.as_picture(samples, **yuv._asdict())


def samples_of(picture: Any, yuv: Yuv) -> tuple[Any, Any]:
    """From RGB (1, H, W, 3) to the luma and the chroma, as whole floats."""
    return _levels(picture, yuv, slice(0, 1)), _levels(_at_chroma(picture, yuv), yuv, slice(1, 3))


def redrawn_samples(picture: Any, before: Any, samples: tuple[Any, Any], yuv: Yuv) -> tuple[Any, Any]:
    """As `samples_of`, but where the picture is as it was `before`, that one's `samples` keep their bits."""
    moved = abs(picture - before) > _UNCHANGED
    is_changed = moved[..., :1] | moved[..., 1:2] | moved[..., 2:]
    halved = _at_chroma(xp.concat([picture, xp.astype(is_changed, np.float32)], axis=-1), yuv)
    luma, chroma = (xp.astype(each, np.float32) for each in samples)
    return (
        xp.where(is_changed, _levels(picture, yuv, slice(0, 1)), luma),
        xp.where(halved[..., 3:] > 0.01, _levels(halved, yuv, slice(1, 3)), chroma),
    )


def stored_planes(samples: tuple[Any, Any], format: FrameFormat) -> tuple[Any, ...]:
    """With the shapes that `bytes_of` gives for a new frame."""
    luma, chroma = (each[0] for each in samples)
    planes = zip((luma, chroma[..., :1], chroma[..., 1:]), bytes_of(format.new_frame()), strict=True)
    return tuple(_packed(plane, like.shape[1], format) for plane, like in planes)


def _at_chroma(picture: Any, yuv: Yuv) -> Any:
    """The mean of the pixels around each place of a chroma sample."""
    height, width = ((side + 1) // 2 for side in picture.shape[1:3])
    region = width + yuv.chroma_offset[0], height + yuv.chroma_offset[1], 2 * width, 2 * height
    how: dict[str, Any] = {"channels": "rgba"[: picture.shape[3]], "border": "replicate", "antialias": True}
    return xp.asarray(vision.image_to_tensor(picture, (height, width), region=region, **how)[0])


def _levels(rgb: Any, yuv: Yuv, channels: slice) -> Any:
    from_rgb = np.linalg.inv([*np.reshape(yuv_to_rgb(*yuv[:3]), (3, 4)), (0, 0, 0, 1)])
    red, green, blue, offset = from_rgb[channels].T.astype(np.float32)
    values = rgb[..., :1] * red + rgb[..., 1:2] * green + rgb[..., 2:3] * blue + offset
    return xp.round(xp.clip(values, 0, 1) * yuv.white)


def _unpacked(rows: Any, width: int, format: FrameFormat) -> Any:
    if format.bits > 8:
        pairs = xp.reshape(rows[:, : 2 * width], (-1, width, 2)).astype(np.int32)
        return format.orientation.upright((pairs[..., :1] + 256 * pairs[..., 1:]).astype(np.uint16))
    return format.orientation.upright(rows[:, :width, None])


def _packed(plane: Any, row_bytes: int, format: FrameFormat) -> Any:
    samples = format.orientation.stored(plane).astype(np.int32)
    parts = xp.concat([samples % 256, samples // 256], axis=-1) if format.bits > 8 else samples
    rows = xp.reshape(parts, (len(samples), -1))
    if padding := row_bytes - rows.shape[1]:
        rows = xp.concat([rows, xp.zeros((len(rows), padding), dtype=np.int32)], axis=1)
    return rows.astype(np.uint8)
