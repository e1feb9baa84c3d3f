"""Where frames come from: a still image, a video file or a webcam."""

import itertools
from collections.abc import Generator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from .errors import AppError
from .graphics import Pixels

if TYPE_CHECKING:
    import av

Frames = Generator[Pixels, None, None]

_USUAL_RATE = Fraction(30)


class Source:
    """Frames of one size. A subclass gives them in `_open`."""

    rate = _USUAL_RATE
    #: How many frames there are, if that is known.
    length: int | None = None
    #: Whether frames come at their own pace.
    is_live = False

    def __init__(self) -> None:
        self._frames = self._open()
        self._ahead = next(self._frames, None)
        if self._ahead is None:
            raise AppError("expected a source with at least one frame, but got an empty one")
        self.size = self._ahead.shape[1], self._ahead.shape[0]
        self._count = 0
        self._limit: int | None = None
        self._loops = False

    def play(self, *, loop: bool, limit: int | None) -> None:
        """Sets whether it starts again at its end, and after how many frames it stops all the same."""
        self._loops, self._limit = loop, limit
        self.length = limit if loop else min(filter(None, (self.length, limit)), default=None)

    def read(self) -> Pixels | None:
        """The next frame, or None at the end."""
        if self._count == self._limit:
            return None
        self._count += 1
        pixels, self._ahead = next(self._frames, None) if self._ahead is None else self._ahead, None
        if pixels is None and (self._loops or self.is_live):
            self._frames = self._open()
            pixels = next(self._frames, None)
        return pixels

    def pause(self) -> None:
        """A device is given up until the next `read`, and a file keeps its place."""
        if self.is_live:
            self.close()

    def close(self) -> None:
        self._frames.close()

    def _open(self) -> Frames:
        raise NotImplementedError


class Still(Source):
    length = 1

    def __init__(self, path: Path) -> None:
        self._pixels = np.array(read_image(path))
        super().__init__()

    def _open(self) -> Frames:
        yield self._pixels


class Video(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        super().__init__()

    def _open(self) -> Frames:
        import av  # a still image needs no FFmpeg

        try:
            with self._container() as container:
                if not container.streams.video:
                    raise AppError(f"expected {self._path} to have a video stream, but it has none")
                stream = container.streams.video[0]
                self.rate, self.length = stream.average_rate or _USUAL_RATE, self.length or stream.frames or None
                frames = container.decode(stream)
                for first in itertools.islice(frames, 1):
                    for frame in itertools.chain([first], frames):
                        pixels = frame.to_ndarray(format="rgba", width=first.width, height=first.height)
                        yield np.rot90(pixels, round(first.rotation / 90))  # phones store their films sideways
        except av.FFmpegError as error:
            raise AppError(f"expected a picture, video or webcam at {self._path}, but got: {error.strerror}") from None

    def _container(self) -> "av.container.InputContainer":
        import av

        return av.open(str(self._path.absolute()))  # or FFmpeg would take what is before a colon for a protocol


class Webcam(Video):
    """A Video4Linux device, in the size and format that it is set to."""

    is_live = True

    def _container(self) -> "av.container.InputContainer":
        import av

        return av.open(str(self._path), format="v4l2")


def open_source(path: Path) -> Source:
    if path.is_char_device():
        return Webcam(path)
    try:
        with Image.open(path) as image:
            is_still = not (image.format == "MPEG" or (image.format != "MPO" and getattr(image, "is_animated", False)))
    except UnidentifiedImageError:
        is_still = False
    return Still(path) if is_still else Video(path)


def read_image(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image).convert("RGBA")
