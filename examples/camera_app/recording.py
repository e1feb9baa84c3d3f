"""A surface with no window, whose frames go into a video or PNGs: on Android, a MediaCodec's input surface."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np
from OpenGL import GL
from PIL import Image
from tqdm import tqdm

import glinfer

from . import AppError
from .camera import new_picture
from .sources import Size


class Recorder:
    def __init__(self, path: Path, size: Size, rate: Fraction) -> None:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise AppError(f"expected the output to be a new file or an empty folder, but {path} is there already")
        if path.suffix not in ("", ".png", ".mp4", ".mkv", ".mov"):
            raise AppError(f"expected the output to be a folder, .png, .mp4, .mkv or .mov, but got {path}")
        (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
        self.size, self._path, self._video, self._progress = size, path, None, tqdm(unit="frame")
        if path.suffix not in ("", ".png"):
            self._video = glinfer.video.Writer(path, fps=rate, codec="libx264,crf=18")

    @contextmanager
    def current(self) -> Iterator[None]:
        with closing(glinfer.Context.headless()) as context, context:
            self._screen, target = new_picture(self.size), GL.GL_FRAMEBUFFER
            GL.glBindFramebuffer(target, GL.glGenFramebuffers(1))
            GL.glFramebufferTexture2D(target, GL.GL_COLOR_ATTACHMENT0, GL.GL_TEXTURE_2D, self._screen.object.id, 0)
            yield

    def swap(self) -> None:
        pixels = np.ascontiguousarray(self._screen.numpy()[0, ::-1, :, :3])
        if self._video:
            # H.264 as players expect it has one chroma sample for four pixels, so its sides are even.
            self._video.write(np.pad(pixels, [(0, self.size[1] % 2), (0, self.size[0] % 2), (0, 0)], "edge"))
        else:
            path = self._path if self._path.suffix else self._path / f"{self._progress.n:06}.png"
            Image.fromarray(pixels).save(path, compress_level=1)
        self._progress.update()

    def show_status(self, status: str) -> None:
        self._progress.set_postfix_str(status, refresh=False)

    def wait_for_events(self) -> list[str]:
        time.sleep(0.1)
        return []

    def close(self) -> None:
        self._progress.close()
        if self._video and self._progress.n:
            self._video.close()  # also after Ctrl-C, which so leaves a whole file
