"""`video.Writer`: pictures into a file, standard output or a virtual webcam, encoded on a thread of their own."""

import contextlib
import os
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, Self

import av
import numpy as np

from ..converters.video_frames import BT601, Orientation
from ..core.errors import ArgumentError, StateError
from ..core.files import check_outputs, replacing
from ..media.images import as_rgb_bytes
from ..media.paths import MUXERS, STANDARD_OUTPUT, is_camera, is_video_output, muxer_for
from .decoding import checked_rate
from .encoding import Encoder, Parcel
from .formats import FrameFormat
from .loopback import Loopback
from .reader import Reader
from .threads import behind


class Writer:
    """Writes a `.mp4`, `.m4v`, `.mov` or `.mkv` file in H.264, or a `.webm` file in VP9.

    The path "-" is Matroska on standard output. "/dev/videoN" is a V4L2 loopback device, which other programs see as a
    webcam. A file appears when the writer is closed, all at once. If a `with` block raises, the file that was there
    stays, except that Ctrl-C completes a camera's recording.

    - source: a `Reader`, from which no frame has been taken yet. Each picture then stands for the frame that it gave
      last, and has that frame's time.
    - fps: the rate, if there is no source. It is 25 by default.
    - size: (H, W) of the pictures. By default the source's, or else that of the first picture.
    - codec: an encoder of FFmpeg and its options, as in "libx264,crf=18,preset=fast".

    The result keeps these of its source:

    - Sound: every stream is copied. One that the container cannot hold, that changes its channels or its rate, or that
      comes through a pipe becomes AAC, or Opus in WebM, with the most channels that it has. To find those, the sound is
      decoded once beforehand. Matroska has no negative time, so there all streams start later by the encoder's delay.
    - Tags, chapters and subtitles, where the container can hold them. Data streams such as a timecode are left out.
    - The colour tags, chroma siting and pixel aspect of the first frame. WebM cannot state a pixel aspect. A turned
      frame whose siting has no name is marked as centred.
    - 10 bits, if the encoder takes them. Pixels are 4:2:0, but H.264 and HEVC take an odd size only as 4:4:4.
    - The display matrix, in MP4 and MOV. Elsewhere the frames are turned.
    - Interlacing, with libx264, MPEG-2, MPEG-4, FFV1 and ProRes. The source deinterlaces, at the same rate, for any
      other encoder, for frames that are turned or get another size, for a height that is no multiple of 4, and if the
      video starts progressive.
    """

    _internal = ("format", "write_stored")

    def __init__(
        self,
        path: str | os.PathLike[str],
        source: Reader | None = None,
        *,
        fps: float | Fraction | None = None,
        size: Sequence[int] | None = None,
        codec: str | None = None,
    ) -> None:
        self._path, self._source, self._codec = os.fspath(path), source, codec
        _check_source(source, fps)
        if not is_video_output(self._path):
            raise ArgumentError(
                f"expected a file that ends in one of {', '.join(MUXERS)}, - or /dev/videoN, but got {self._path!r}"
            )
        if self._path != STANDARD_OUTPUT:
            check_outputs([path], [source.decoder.path] if source else [], "the path")
        self._rate = source.fps if source else checked_rate(fps)
        self._closing, self._count, self._is_closed = contextlib.ExitStack(), 0, False
        self._submit: Callable[[Parcel], None] | None = None
        self._last_time: int | None = None
        if size is not None or source:
            self._open(_checked_size(source.size if source and size is None else size))

    def write(self, picture: Any) -> None:
        """Takes an upright picture: grey, RGB or RGBA, as bytes or floats from 0 to 1. A GpuTensor is downloaded."""
        pixels = as_rgb_bytes(picture)
        if not (self._submit or self._is_closed):
            self._open((pixels.shape[0], pixels.shape[1]))
        if self._submit and pixels.shape[:2] != self._size:
            raise ArgumentError(
                f"expected a picture of the size {self._size}, but got {pixels.shape[:2]}: give the Writer that `size`"
            )
        self._check_open()
        self.write_stored(self.format.conform(av.VideoFrame.from_ndarray(pixels, "rgb24"), Orientation()))

    def write_stored(self, frame: av.VideoFrame) -> None:
        """Takes a frame that is in `format` already."""
        self._check_open()
        assert self._submit
        source = self._source
        if source is None:
            frame.pts, frame.duration, frame.time_base = self._count, 1, 1 / self._rate
            parcel = Parcel(frame, [], None)
        elif source.latest is None or source.latest.item.frame.pts == self._last_time:
            raise StateError("expected one picture at most for each frame of the source: take its next frame first")
        else:
            given = source.latest.item
            frame.pts, frame.duration, frame.time_base = given.frame.pts, given.frame.duration, given.frame.time_base
            parcel, source.packets = Parcel(frame, source.packets or [], given.field_order), []
        self._count, self._last_time = self._count + 1, frame.pts
        self._submit(parcel)

    def close(self) -> None:
        """Completes the file. If the source has more frames, its sound is cut after the last picture."""
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        is_recording = kind is KeyboardInterrupt and self._source and self._source.is_live and self._count
        was_open, self._is_closed = not self._is_closed, True
        if kind and not is_recording:
            self._closing.__exit__(kind, error, traceback)
            return
        with self._closing:
            if was_open and not self._count:
                raise ArgumentError(f"expected a picture for {self._path!r} before it is closed, but got none")

    def _check_open(self) -> None:
        if self._is_closed:
            raise StateError("the writer is closed")

    def _open(self, size: tuple[int, int]) -> None:
        source, path, self._size = self._source, self._path, size
        format = format_for(path, source.decoder.format if source else FrameFormat.usual(size), size)
        with contextlib.ExitStack() as stack:
            sink: Loopback | Encoder
            if is_camera(path):
                if self._codec is not None:
                    raise ArgumentError(f"expected no codec for {path!r}, which takes raw frames")
                sink = stack.enter_context(contextlib.closing(Loopback(path, format, bool(source and source.is_live))))
            else:
                file = None if path == STANDARD_OUTPUT else stack.enter_context(replacing(path))
                sink = encoder = Encoder(
                    path, file, source.decoder if source else None, self._rate, format, self._codec
                )
                stack.callback(encoder.close)
                stack.push(lambda kind, *_: None if kind else self._finish(encoder))
            self.format, self._submit = sink.format, stack.enter_context(behind(sink.write))
            self._closing = stack.pop_all()
        if source:
            source.deinterlaces, source.packets = self.format.field_order is None, []

    def _finish(self, encoder: Encoder) -> None:
        source = self._source
        is_whole = source and source.is_finished and not source.decoder.is_cut_short
        rest = [*(source.packets or []), *source.decoder.packets] if source else []
        encoder.finish(rest, is_whole=bool(is_whole))


def format_for(path: str | None, source: FrameFormat, size: tuple[int, int]) -> FrameFormat:
    """Of the frames that a writer takes for upright pictures of this size. With no path they are only shown."""
    if path and is_camera(path):  # browsers assume these colours of a webcam, whatever it states
        webcam = FrameFormat.usual(size)._replace(colorspace=BT601)
        return webcam._replace(chroma_offset=source.chroma_offset if size == source.size else (0, 0))
    # Players heed the display matrix only in these.
    return source.for_result(size, keeps_orientation=bool(path and muxer_for(path) in ("mp4", "mov")))


def _check_source(source: Reader | None, fps: object) -> None:
    if source is None:
        return
    if not isinstance(source, Reader):
        raise ArgumentError(f"expected the source to be a video.Reader, but got {type(source).__name__}")
    if fps is not None:
        raise ArgumentError("expected either a source or fps, since a source has its own timestamps, but got both")
    if source.latest or source.packets is not None:
        raise StateError("expected a source that has given no frame and has no other Writer: pass fps=source.fps")


def _checked_size(size: Any) -> tuple[int, int]:
    is_pair = isinstance(size, list | tuple) and len(size) == 2
    if not (is_pair and all(isinstance(side, int | np.integer) and side > 0 for side in size)):
        raise ArgumentError(f"expected size to be a height and a width above 0, but got {size!r}")
    return int(size[0]), int(size[1])
