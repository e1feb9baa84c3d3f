"""Frames from a file, a camera or a folder, with the packets of sound and subtitles that lie between them."""

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from ..converters.video_frames import Orientation
from ..core.errors import ArgumentError
from ..media.images import as_rgb_bytes, read_picture
from ..media.notes import note
from ..media.paths import is_camera, list_folder
from .camera import Camera
from .clock import Clock, as_fraction
from .fields import FIELD_ORDERS, deinterlaced, field_order_of
from .formats import FrameFormat
from .tracks import SoundFormat, sound_formats

_USUAL_RATE = Fraction(25)
#: A whole file may end this many seconds before the duration that it states.
_MOST_SHORTFALL = 1


class Item(NamedTuple):
    frame: av.VideoFrame
    #: Those of other streams that were read since the frame before.
    packets: list[Any]
    field_order: str | None
    #: The best source of its RGB pixels, which need not go through 4:2:0, and that frame's orientation.
    original: tuple[av.VideoFrame, Orientation]


class Decoder:
    """Its frames all have one format, and timestamps that rise."""

    def __init__(self, path: str, fps: float | None, most: int | None) -> None:
        self.path, self.is_live, self.most = path, is_camera(path), most
        self.container: InputContainer | None = None
        self.stream: av.VideoStream | None = None
        #: The packets that follow the last frame, once that has been read.
        self.packets: list[Any] = []
        #: Whether it stopped before the end of the input.
        self.is_cut_short = True
        #: How many packets could not be decoded.
        self.damaged = 0
        #: For the `Clock` of each stream.
        self.shifts: dict[int, Fraction] = {}
        #: Of frames that do not say so themselves.
        self._field_order: str | None = None
        try:
            with self._reading():
                self._frames = self._open_folder(fps) if os.path.isdir(path) else self._open_stream()
                first = next(self._frames, None)
            if first is None:
                raise ArgumentError(f"expected frames in {path!r}, but none could be decoded")
            if first.interlaced_frame:  # so this codec marks its frames, and any that it does not are progressive
                self._field_order = None
            aspect = as_fraction((self.stream and self.stream.sample_aspect_ratio) or 1)
            with self._reading():
                self.format = FrameFormat.nearest_to(first, aspect, field_order_of(first) or self._field_order)
        except BaseException:
            self.close()
            raise
        self._first = [first]
        self.count = min(filter(None, [self._count, most]), default=None)

    @property
    def first(self) -> av.VideoFrame:
        """The first frame in `format`, until the iteration starts."""
        return self.format.conform(self._first[0], self.format.orientation)

    def __iter__(self) -> Iterator[Item]:
        clock, usual = Clock(self.time_base, self.shifts), max(1, round(1 / (self.rate * self.time_base)))
        # AVI stores only the times of decoding. Those, and a camera's, do not start at zero.
        is_avi = bool(self.container and self.container.format.name == "avi")
        start = (self._first[0].dts if is_avi else self._first[0].pts if self.is_live else 0) or 0
        orientation = self.format.orientation
        with self._reading(is_recording=self.is_live):
            for number, decoded in enumerate(itertools.chain([self._first.pop()], self._frames)):
                if number == self.most and not self.is_live:  # some of a camera's frames are dropped
                    return
                given, duration = decoded.dts if is_avi else decoded.pts, decoded.duration or usual
                stamp = None if given is None else given - start
                orientation = Orientation.of(decoded, orientation)  # H.264 says it only where it changes
                frame = self.format.conform(decoded, orientation)
                frame.pts, frame.duration, frame.time_base = clock.next(stamp, duration), duration, self.time_base
                packets, self.packets = self.packets, []
                has_size = orientation.turned((decoded.height, decoded.width)) == self.format.upright_size
                original = (decoded, orientation) if has_size else (frame, self.format.orientation)
                yield Item(frame, packets, field_order_of(decoded) or self._field_order, original)
        self.is_cut_short = False

    def progressive(self) -> Iterator[Item]:
        """Its items, with the interlaced frames deinterlaced."""
        for order, items in itertools.groupby(self, lambda item: item.field_order):
            with self._reading():
                yield from _deinterlace(items, order, self.format.orientation)

    def sound_formats(self) -> dict[int, set[SoundFormat]] | None:
        """For each stream of sound. It is None for a pipe, which cannot be read twice."""
        if not (self.container and self.container.streams.audio):
            return {}
        if not os.path.isfile(self.path):
            return None
        with self._reading(), self._open_file() as container:
            return sound_formats(container, None if self.most is None else float(self.most / self.rate))

    def close(self) -> None:
        if self.container:
            self.container.close()

    def _open_file(self) -> InputContainer:
        # With no protocol in front, FFmpeg would take the start of a name with a colon for one.
        return av.open(f"file:{self.path}", "r")

    def _open_camera(self) -> InputContainer:
        input_format = Camera.at(self.path).input_format
        options = {"input_format": input_format} if input_format else {}
        return av.open(self.path, "r", "v4l2", options=options)

    def _open_stream(self) -> Iterator[av.VideoFrame]:
        self.container = container = self._open_camera() if self.is_live else self._open_file()
        videos = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        if not videos:
            kinds = ", ".join(stream.type for stream in container.streams) or "nothing"
            raise ArgumentError(f"expected a video stream in {self.path!r}, but it has {kinds}")
        self.stream = stream = next((s for s in videos if s.disposition & Disposition.default), videos[0])
        if stream.codec_context is None:
            raise ArgumentError(f"expected a codec that PyAV can decode in {self.path!r}, but it has another")
        # Each thread that decodes whole frames delays them by one more.
        stream.codec_context.thread_type = "SLICE" if self.is_live else "AUTO"
        self.rate = as_fraction(stream.guessed_rate or stream.average_rate or _USUAL_RATE)
        self.time_base = as_fraction(stream.time_base or 1 / self.rate)
        self._count = stream.frames or round((container.duration or 0) / av.time_base * self.rate)
        self._field_order = FIELD_ORDERS.get(stream.codec_context.field_order)
        if not self.is_live:
            return self._decode(container, stream)
        camera = Camera.at(self.path)  # FFmpeg has set the format again, which may have changed the colours
        self._field_order = self._field_order or camera.field_order
        return map(camera.tagged, self._decode(container, stream))

    def _decode(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        reached = 0.0
        for packet in container.demux(stream, *container.streams.audio, *container.streams.subtitles):
            if packet.pts is not None and packet.time_base:
                reached = max(reached, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream is not stream:
                self.packets += [packet] * bool(packet.size)
                continue
            try:
                frames = stream.decode(packet)
            except av.InvalidDataError:
                self.damaged += 1
            else:
                self.damaged += packet.is_corrupt
                yield from frames
        if 0 < reached < (stated := (container.duration or 0) / av.time_base) - _MOST_SHORTFALL:
            note(f"{self.path!r} ends after {reached:.1f} of its {stated:.1f} seconds: it may have been cut short")

    def _open_folder(self, fps: float | None) -> Iterator[av.VideoFrame]:
        pictures, videos = list_folder(self.path)
        if videos:
            raise ArgumentError(f"expected only pictures to make a video from, but got {videos[0]!r}")
        self.rate = checked_rate(fps)
        self.time_base, self._count = 1 / self.rate, len(pictures)
        return _decode_pictures(pictures)

    @contextlib.contextmanager
    def _reading(self, *, is_recording: bool = False) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            if is_recording:  # what has been recorded cannot be had again
                note(f"the camera stopped: {error.strerror}")
                return
            if isinstance(error, OSError):
                raise ArgumentError(f"could not read {self.path!r}: {error.strerror}") from error
            raise ArgumentError(f"expected {self.path!r} to be a video, but FFmpeg says: {error.strerror}") from error


def checked_rate(fps: float | Fraction | None) -> Fraction:
    if fps is not None and not (isinstance(fps, int | float | Fraction) and 0.001 <= fps <= 1000):
        raise ArgumentError(f"expected fps to be from 0.001 to 1000, but got {fps!r}")
    return _USUAL_RATE if fps is None else Fraction(fps).limit_denominator(1001)


def _deinterlace(items: Iterator[Item], order: str | None, orientation: Orientation) -> Iterator[Item]:
    if order is None:
        yield from items
        return
    waiting: deque[Item] = deque()

    def frames() -> Iterator[av.VideoFrame]:
        for item in items:
            waiting.append(item)
            yield item.frame

    for frame in deinterlaced(frames(), order):
        given, packets, *_ = waiting.popleft()
        frame.pts, frame.duration, frame.time_base = given.pts, given.duration, given.time_base
        yield Item(frame, packets, None, (frame, orientation))


def _decode_pictures(paths: list[str]) -> Iterator[av.VideoFrame]:
    sizes: set[tuple[int, ...]] = set()
    for path in paths:
        pixels = as_rgb_bytes(read_picture(path))
        if len(sizes) < 2 and len(sizes := sizes | {pixels.shape}) == 2:
            note(f"{path!r} and any others of another size are stretched to that of the first picture")
        yield av.VideoFrame.from_ndarray(pixels, "rgb24")
