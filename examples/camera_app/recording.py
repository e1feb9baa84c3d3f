"""Where frames go without a window: a video, one PNG, or a folder of PNGs. No file is ever overwritten."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from .errors import AppError
from .graphics import Pixels, Size

Sink = Callable[[Pixels], None]

VIDEO_SUFFIXES = ".mp4", ".mkv", ".mov"
#: FFmpeg's AVCOL_SPC_SMPTE170M, which its conversion from RGB uses. Players take an untagged HD video for BT.709.
_BT601 = 6


def recording(path: Path, size: Size, rate: Fraction) -> contextlib.AbstractContextManager[Sink]:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise AppError(f"expected the output to be a new file or an empty folder, but {path} is there already")
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix not in ("", ".png", *VIDEO_SUFFIXES):
        raise AppError(f"expected the output to be a folder, .png or {', '.join(VIDEO_SUFFIXES)}, but got {path}")
    (path.parent if suffix else path).mkdir(parents=True, exist_ok=True)
    if suffix in VIDEO_SUFFIXES:
        return _video(path, size, rate)
    return _last_frame(path) if suffix else _folder(path)


@contextlib.contextmanager
def _folder(path: Path) -> Iterator[Sink]:
    numbers = itertools.count()
    yield lambda pixels: Image.fromarray(pixels[..., :3]).save(path / f"{next(numbers):06}.png", compress_level=1)


@contextlib.contextmanager
def _last_frame(path: Path) -> Iterator[Sink]:
    last: list[Pixels] = []

    def keep(pixels: Pixels) -> None:
        last[:] = [pixels]

    try:
        yield keep
    finally:
        if last:
            Image.fromarray(last[0][..., :3]).save(path)


@contextlib.contextmanager
def _video(path: Path, size: Size, rate: Fraction) -> Iterator[Sink]:
    import av  # PNGs need no FFmpeg

    # H.264 as players expect it has one chroma sample for four pixels, so an odd side gains a row or column.
    padding = (0, size[1] % 2), (0, size[0] % 2), (0, 0)
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream("h264", rate, options={"crf": "18"})
        stream.width, stream.height, stream.pix_fmt = size[0] + size[0] % 2, size[1] + size[1] % 2, "yuv420p"
        stream.codec_context.colorspace = _BT601

        def write(pixels: Pixels) -> None:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.pad(pixels, padding, "edge"), format="rgba")))

        try:
            yield write
        finally:
            if stream.codec_context.is_open:
                container.mux(stream.encode())  # what the encoder still holds, so that Ctrl-C leaves a whole file
