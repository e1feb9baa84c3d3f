"""What a V4L2 camera is set to. FFmpeg would choose a format of its own, and does not pass the colours on."""

import os
import struct
from typing import NamedTuple

import av
from av.video.reformatter import ColorRange

from ..converters.video_frames import BT601, BT709, BT2020, BT2020_CONSTANT, SMPTE240M, UNSPECIFIED
from ..core.errors import ArgumentError

#: struct v4l2_format: the type of buffer, and a union of 200 bytes, aligned as a pointer, that holds v4l2_pix_format.
V4L2_FORMAT = struct.Struct("I0P2I4s9I152x")
_VIDIOC_G_FMT = 0xC0005604 | V4L2_FORMAT.size << 16
_VIDEO_CAPTURE = 1

#: FFmpeg's `input_format` for each fourcc that it can capture.
_INPUT_FORMATS = {
    **{"MJPG": "mjpeg", "JPEG": "mjpeg", "H264": "h264", "HEVC": "hevc", "MPG4": "mpeg4", "CPIA": "cpia"},
    **{"YUYV": "yuyv422", "UYVY": "uyvy422", "422P": "yuv422p", "411P": "yuv411p", "NV12": "nv12", "NV16": "nv16"},
    **{"YU12": "yuv420p", "YV12": "yuv420p", "YUV9": "yuv410p", "YVU9": "yuv410p"},
    **{"RGB3": "rgb24", "BGR3": "bgr24", "BGR4": "bgr0", "XR24": "bgr0", "AR24": "bgra"},
    **{"RGB4": "0rgb", "BX24": "0rgb", "BA24": "argb"},
    **{"RGBO": "rgb555le", "RGBQ": "rgb555be", "RGBP": "rgb565le", "RGBR": "rgb565be"},
    **{"GREY": "gray", "Y16 ": "gray16le", "Z16 ": "gray16le"},
    **{"BA81": "bayer_bggr8", "GBRG": "bayer_gbrg8", "GRBG": "bayer_grbg8", "RGGB": "bayer_rggb8"},
}
#: By v4l2_ycbcr_encoding, or where that is the default by v4l2_colorspace. All the others mean BT.601.
_BY_ENCODING = {2: BT709, 4: BT709, 6: BT2020, 7: BT2020_CONSTANT, 8: SMPTE240M}
_BY_COLORSPACE = {2: SMPTE240M, 3: BT709, 10: BT2020, 12: BT709}
_COLORSPACE_JPEG = 7
#: By v4l2_quantization.
_RANGES = {1: ColorRange.JPEG, 2: ColorRange.MPEG}
_FIELD_INTERLACED, _FIELD_TOP_FIRST, _FIELD_BOTTOM_FIRST = 4, 8, 9


class Camera(NamedTuple):
    """The defaults are V4L2's."""

    #: For FFmpeg's demuxer.
    input_format: str | None = None
    colorspace: int = BT601
    color_range: int = ColorRange.UNSPECIFIED
    field_order: str | None = None

    @classmethod
    def at(cls, path: str) -> "Camera":
        try:
            answer = _ask_format(path)
        except OSError:  # FFmpeg asks the same as it opens the device, and then says what is wrong
            return cls()
        _, _, height, code, field, _, _, colorspace, _, _, encoding, quantization, _ = V4L2_FORMAT.unpack(answer)
        if (fourcc := code.decode("latin-1")) not in _INPUT_FORMATS:
            raise ArgumentError(
                f"expected {path!r} to be set to a format that FFmpeg captures, such as MJPG, YUYV or NV12, "
                f"but got {fourcc!r}: `v4l2-ctl --set-fmt-video` sets another"
            )
        if field == _FIELD_INTERLACED:  # only NTSC sends the bottom field first
            field = _FIELD_BOTTOM_FIRST if height in (480, 486) else _FIELD_TOP_FIRST
        return cls(
            _INPUT_FORMATS[fourcc],
            _BY_ENCODING.get(encoding, BT601) if encoding else _BY_COLORSPACE.get(colorspace, BT601),
            _RANGES.get(quantization, ColorRange.JPEG if colorspace == _COLORSPACE_JPEG else ColorRange.UNSPECIFIED),
            {_FIELD_TOP_FIRST: "tff", _FIELD_BOTTOM_FIRST: "bff"}.get(field),
        )

    def tagged(self, frame: av.VideoFrame) -> av.VideoFrame:
        """What a compressed frame says of itself goes first."""
        if frame.colorspace == UNSPECIFIED:
            frame.colorspace = self.colorspace
        frame.color_range = frame.color_range or self.color_range
        return frame


def _ask_format(path: str) -> bytes:
    import fcntl  # Windows has neither this nor V4L2.

    device = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    try:
        return fcntl.ioctl(device, _VIDIOC_G_FMT, struct.pack("I", _VIDEO_CAPTURE).ljust(V4L2_FORMAT.size, b"\0"))
    finally:
        os.close(device)
