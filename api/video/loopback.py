"""A V4L2 loopback device, which other programs open as a webcam. FFmpeg's own output would not state the colours."""

import os
import time

from ..core.errors import ArgumentError
from ..core.files import writing
from .camera import V4L2_FORMAT
from .encoding import Parcel
from .formats import FrameFormat

_VIDIOC_S_FMT = 0xC0005605 | V4L2_FORMAT.size << 16
_VIDEO_OUTPUT, _FIELD_NONE, _COLORSPACE_SRGB = 2, 1, 8


class Loopback:
    """It takes YU12 in limited-range BT.601."""

    def __init__(self, path: str, format: FrameFormat, is_live: bool) -> None:
        """Unless the frames come from a camera, each is held back until its time."""
        height, width = format.size
        if height % 2 or width % 2:
            raise ArgumentError(f"expected an even width and height for {path!r}, but got {width}x{height}")
        self.format = format
        self._path, self._pace = path, None if is_live else Pace()
        with writing(path):
            self._device = os.open(path, os.O_WRONLY)
        try:
            self._set_format(width, height)
        except BaseException:
            self.close()
            raise

    def write(self, parcel: Parcel) -> None:
        content = b"".join(plane.tobytes() for plane in self.format.upright_planes(parcel.frame))
        if self._pace:
            self._pace.wait_until(parcel.frame.time or 0)
        with writing(self._path):
            os.write(self._device, content)  # the driver takes one whole frame in each call

    def close(self) -> None:
        os.close(self._device)

    def _set_format(self, width: int, height: int) -> None:
        import fcntl  # Windows has neither this nor V4L2.

        wanted = _VIDEO_OUTPUT, width, height, b"YU12"
        request = V4L2_FORMAT.pack(*wanted, _FIELD_NONE, width, width * height * 3 // 2, _COLORSPACE_SRGB, *[0] * 5)
        try:
            answer = V4L2_FORMAT.unpack(fcntl.ioctl(self._device, _VIDIOC_S_FMT, request))
        except OSError as error:
            raise ArgumentError(
                f"expected {self._path!r} to be a free loopback device, as `modprobe v4l2loopback` makes, "
                f"but it takes no frames: {error.strerror}"
            ) from error
        if answer[:4] != wanted:
            raise ArgumentError(
                f"expected {self._path!r} to take {width}x{height} YU12, but it stays at {answer[1]}x{answer[2]} "
                f"{answer[3].decode('latin-1')!r}: close the programs that are using it"
            )


class Pace:
    """Plays frames at the speed of their timestamps."""

    def __init__(self) -> None:
        self._zero: float | None = None

    def wait_until(self, timestamp: float) -> None:
        """A gap in the timestamps holds it up for a second at most."""
        if self._zero is None:
            self._zero = time.monotonic() - timestamp
        time.sleep(min(max(self._zero + timestamp - time.monotonic(), 0), 1))
