"""Where frames come from: a still picture, a video file or a Video4Linux webcam."""

from collections.abc import Generator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

import glinfer

from . import AppError

#: Width and height.
Size = tuple[int, int]


def read_image(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image).convert("RGBA")


class Source:
    """With `loops` it starts again at its end, and so does a still picture until it has given `limit` frames."""

    def __init__(self, path: Path, *, loops: bool, limit: int | None) -> None:
        if limit is not None and limit < 1:
            raise AppError(f"expected --frames to be 1 or more, but got {limit}")
        self._path, self._limit, self._still = path, limit, None
        self.is_live, self.rate, self.count = path.is_char_device(), Fraction(30), 0
        if not self.is_live:
            with suppress(UnidentifiedImageError), Image.open(path) as image:
                is_film = image.format == "MPEG" or (image.format != "MPO" and getattr(image, "is_animated", False))
                self._still = None if is_film else np.array(read_image(path))
        self._loops = loops or self.is_live or (self._still is not None and limit is not None)
        if (first := next(self._decode(), None)) is None:
            raise AppError(f"expected a frame in {path}, but it has none")
        self.size: Size = first.shape[1], first.shape[0]
        self._frames = self._decode()

    def read(self) -> NDArray[np.uint8] | None:
        """The next frame in RGBA, or None at the end."""
        if self.count == self._limit:
            return None
        if (pixels := next(self._frames, None)) is None and self._loops:
            self._frames = self._decode()
            pixels = next(self._frames, None)
        self.count += pixels is not None
        return pixels

    def pause(self) -> None:
        """A webcam is given up until the next `read`, and a file keeps its place."""
        if self.is_live:
            self._frames.close()

    def _decode(self) -> Generator[NDArray[np.uint8], None, None]:
        if self._still is not None:
            yield self._still
            return
        try:
            with glinfer.video.Reader(self._path) as frames:
                self.rate = frames.fps
                for frame in frames:
                    yield np.pad(frame, [(0, 0), (0, 0), (0, 1)], constant_values=255)
        except glinfer.ArgumentError as error:
            raise AppError(f"expected a picture, video or webcam at {self._path}, but: {error}") from None
