"""`video.Reader`: upright frames, decoded on a thread of their own."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Self

import numpy as np

from ..converters.video_frames import upright_rgb
from ..core.arrays import Array
from ..core.errors import ArgumentError, StateError
from ..media.notes import note
from .decoding import Decoder, Item
from .threads import ahead


class Frame:
    """Tasks, pipelines and vision functions take it as upright RGB bytes (H, W, 3), as `np.asarray` gives them."""

    _internal = ("item",)

    #: Its timestamp, in seconds.
    time: float

    def __init__(self, _item: Item) -> None:
        self.item, self.time = _item, float(_item.frame.time or 0)
        self._pixels: Array | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self._pixels is None:
            self._pixels = upright_rgb(*self.item.original)
        return np.array(self._pixels, dtype, copy=bool(copy)) if copy else np.asarray(self._pixels, dtype)


class Reader:
    """Iterate over it for each `Frame` of a video file, a V4L2 camera such as "/dev/video0", or a folder of pictures.

    - frames: stops after so many.
    - fps: the rate of a folder, 25 by default.

    All frames have the size of the first. Of several video streams, the default one is read. Timestamps that are
    missing, or start again where recordings were joined, are mended. Packets that cannot be decoded are passed over.

    A frame is read by its own colour matrix and range. With no tag, HD is taken for BT.709 and anything smaller for
    BT.601. BT.2020, SMPTE 240M and FCC are read too. Any other matrix, and a turn that is no multiple of 90°, is
    refused. HDR is not tone-mapped, and alpha is dropped.

    A camera keeps the format that it is set to, such as MJPG or YUYV, with the colours that its driver states: BT.601
    by default, at any size. Its frames are dropped while the caller is slower.
    """

    _internal = ("decoder", "deinterlaces", "latest", "packets", "is_finished")

    #: The height and width of the upright frames.
    size: tuple[int, int]
    #: Frames per second. Where the rate varies, it is the usual one.
    fps: Fraction
    #: How many frames there are, as far as the file says. None for a camera with no `frames`.
    count: int | None
    #: Whether it is a camera.
    is_live: bool

    def __init__(self, path: str | os.PathLike[str], *, frames: int | None = None, fps: float | None = None) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ArgumentError(
                f"expected the path of a file, a folder or a camera, as '/dev/video0', but got {path!r}"
            )
        if frames is not None and not (isinstance(frames, int | np.integer) and frames > 0):
            raise ArgumentError(f"expected frames to be a whole number above 0, but got {frames!r}")
        if fps is not None and not os.path.isdir(path):
            raise ArgumentError("expected fps only for a folder: a video or a camera has its own timestamps")
        self._closing = contextlib.ExitStack()
        self.decoder = decoder = self._closing.enter_context(contextlib.closing(Decoder(os.fspath(path), fps, frames)))
        self.size, self.fps = decoder.format.upright_size, decoder.rate
        self.count, self.is_live = decoder.count, decoder.is_live
        #: A writer sets these two: whether it cannot keep fields, and a list for the packets of sound and subtitles.
        self.deinterlaces = False
        self.packets: list[Any] | None = None
        #: The frame that was given last, and whether no more follow.
        self.latest: Frame | None = None
        self.is_finished = False
        self._frames, self._is_closed = self._read(), False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frame:
        if self._is_closed:
            raise StateError("the reader is closed")
        return next(self._frames)

    def close(self) -> None:
        """Stops the decoding, and gives a camera up."""
        self._is_closed = True
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self) -> Iterator[Frame]:
        decoder = self.decoder
        items = self._closing.enter_context(
            ahead(decoder.progressive() if self.deinterlaces else decoder, drops=self.is_live)
        )
        for item in itertools.islice(items, decoder.most):
            if self.packets is not None:
                self.packets += item.packets
            self.latest = Frame(item)
            yield self.latest
        self.is_finished = True
        if decoder.damaged:
            note(f"{decoder.path!r} is damaged: {decoder.damaged} of its packets could not be decoded in full")
