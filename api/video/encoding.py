"""Encodes frames, and carries over the sound, the subtitles and the tags of the input."""

import contextlib
import warnings
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.codec.context import Flags
from av.error import UnusedOptionWarning

from ..core.errors import ArgumentError
from ..media.notes import note
from ..media.paths import muxer_for, suffix_of
from .decoding import Decoder
from .fields import FIELD_ORDERS, marked
from .formats import CHROMA_LOCATIONS, FrameFormat
from .tracks import EncodedSound, Track

#: These say how the input was made, which no longer holds.
_STALE_TAGS = ("encoder", "major_brand", "minor_version", "compatible_brands", "duration", "bps", "number_of", "_stat")
_DEFAULT_OPTIONS = {
    "libvpx-vp9": {"crf": "31", "row-mt": "1", "cpu-used": "4"},
    "libx265": {"x265-params": "log-level=error"},
}
#: These say in the stream that its frames are interlaced.
_FIELD_ENCODERS = ("libx264", "mpeg2video", "mpeg4", "ffv1", "prores", "prores_aw", "prores_ks")


class Parcel(NamedTuple):
    frame: av.VideoFrame
    #: Those of the source's other streams that have been read so far.
    packets: list[Any]
    field_order: str | None


class Encoder:
    def __init__(
        self,
        path: str,
        file: Path | None,
        source: Decoder | None,
        rate: Fraction,
        format: FrameFormat,
        codec: str | None,
    ) -> None:
        """`file` is written, and will become `path`. With none, the video goes to standard output."""
        self._path, self._source, self._rate = path, source, rate
        self._time_base = source.time_base if source else 1 / rate
        self._waiting: deque[Any] = deque()
        self._durations: dict[int | None, int] = {}
        self._end = Fraction(0)
        #: It has no field order if the result is progressive. Interlaced frames then have to be deinterlaced for it.
        self.format = format._replace(field_order=None)
        # Whoever reads a camera through a pipe wants each frame at once.
        self._is_live = file is None and bool(source and source.is_live)
        muxer, options = muxer_for(path), {"flush_packets": "1", "cluster_time_limit": "0"} if self._is_live else {}
        with self._writing():
            self._container = av.open(f"file:{file}" if file else "pipe:1", "w", muxer, container_options=options)
            try:
                self._video = self._add_video(format, codec or ("libvpx-vp9" if muxer == "webm" else "libx264"))
                self._tracks = self._add_others(source) if source else {}
                self._container.start_encoding()
            except BaseException:
                self.close()
                raise

    def write(self, parcel: Parcel) -> None:
        frame, order = parcel.frame, self.format.field_order
        self._durations[frame.pts] = frame.duration
        self._end = ((frame.pts or 0) + frame.duration) * self._time_base
        with self._writing():
            self._encode(marked(frame, parcel.field_order or order) if order else frame)
            self._carry(parcel.packets, self._end)

    def finish(self, packets: list[Any], *, is_whole: bool) -> None:
        """Sound that goes on after the last frame is kept, unless the video was cut short."""
        with self._writing():
            self._encode(None)
            self._carry(packets, None if is_whole else self._end)
            for track in self._tracks.values():
                track.finish()
            self._container.close()

    def close(self) -> None:
        with contextlib.suppress(av.FFmpegError):  # the file is finished already, or else it is thrown away
            self._container.close()

    def _add_video(self, format: FrameFormat, codec: str) -> av.VideoStream:
        name, *settings = codec.split(",")
        encoder = _encoder(name)
        if encoder is None or encoder.type != "video" or not all("=" in setting for setting in settings):
            raise ArgumentError(
                f"expected the codec to be a video encoder and its options, as in libx264,crf=18, but got {codec!r}"
            )
        if encoder.name not in self._container.supported_codecs:
            raise ArgumentError(f"expected a codec that {suffix_of(self._path) or 'Matroska'} can hold, but got {name}")
        given = dict(setting.split("=", 1) for setting in settings)
        defaults = _DEFAULT_OPTIONS.get(encoder.name, {})
        if self._is_live and encoder.name in ("libx264", "libx265"):
            defaults = defaults | {"tune": "zerolatency"}
        siting = {"chroma_sample_location": CHROMA_LOCATIONS.get(format.chroma_offset, "center")}
        stream = self._container.add_stream(name, self._rate, defaults | siting | given, time_base=self._time_base)
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        context.height, context.width = format.size
        context.pix_fmt = _pixel_format(encoder, format)
        context.thread_type = "SLICE" if self._is_live else "AUTO"
        context.sample_aspect_ratio = format.pixel_aspect
        if format.pixel_aspect != 1 and self._container.format.name == "webm":
            note("the pixels are not square, which PyAV cannot say in WebM: .mp4 keeps the picture's proportions")
        format.tag(context)
        # Each field needs whole rows of chroma.
        if format.field_order and encoder.name in _FIELD_ENCODERS and format.size[0] % 4 == 0:
            self.format = format
            context.field_order = next(number for number, order in FIELD_ORDERS.items() if order == format.field_order)
            context.flags |= Flags.interlaced_dct | Flags.interlaced_me
            if encoder.name == "libx264":  # it would learn the order from the first frame only after marking that
                context.options = {"x264opts": f"{format.field_order}=1"} | context.options
        if any(format.orientation):
            stream.set_display_matrix(format.orientation.matrix)
        if self._source and self._source.stream:
            stream.metadata.update(_tags(self._source.stream.metadata))
        try:
            with warnings.catch_warnings(action="ignore", category=UnusedOptionWarning):  # it is an error below
                context.open()
        except av.FFmpegError as error:
            frames = f"{context.width}x{context.height} {context.pix_fmt}"
            raise ArgumentError(f"could not start the encoder {codec!r} for {frames}: {error.strerror}") from error
        if unknown := sorted(context.options.keys() & given.keys()):
            raise ArgumentError(f"expected options of {encoder.name} in the codec, but got {', '.join(unknown)}")
        return stream

    def _add_others(self, decoder: Decoder) -> dict[int, Track]:
        source, shifts = decoder.container, decoder.shifts
        if not source:
            return {}
        self._container.metadata.update(_tags(source.metadata))
        if decoder.most is None:
            self._container.set_chapters(source.chapters())
        sounds = decoder.sound_formats()
        tracks: dict[int, Track] = {}
        for stream in source.streams:
            context = stream.codec_context if stream.type in ("audio", "subtitle") else None
            formats, obstacle = (sounds or {}).get(stream.index, set()), None
            if context is not None and context.name not in self._container.supported_codecs:
                obstacle = f"the container cannot hold {context.name}"
            elif stream.type == "audio" and (sounds is None or len(formats) > 1):
                obstacle = f"the sound {'may change' if sounds is None else 'changes'} its channels or its rate"
            if context is None or (obstacle and stream.type != "audio"):
                if stream is not decoder.stream and stream.type != "data":
                    note(f"stream {stream.index} of the input ({stream.type}) is left out")
                continue
            if obstacle:
                track: Track = EncodedSound(self._container, stream, formats, shifts)
                note(f"{obstacle}, so stream {stream.index} becomes {track.stream.codec_context.name}")
            else:
                track = Track(self._container, stream, self._container.add_stream_from_template(stream), shifts)
            track.stream.metadata.update(_tags(stream.metadata))
            track.stream.disposition = stream.disposition
            tracks[stream.index] = track
        return tracks

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._durations.pop(packet.pts, packet.duration)  # encoders do not pass it on
            self._container.mux(packet)

    def _carry(self, packets: list[Any], until: Fraction | None) -> None:
        """The demuxer is ahead of the decoder, so packets wait for the video to reach their time."""
        self._waiting += (packet for packet in packets if packet.stream.index in self._tracks)
        while self._waiting and (until is None or (self._waiting[0].pts or 0) * self._waiting[0].time_base < until):
            packet = self._waiting.popleft()
            self._tracks[packet.stream.index].write(packet)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except av.FFmpegError as error:
            raise ArgumentError(f"could not write {self._path!r}: {error.strerror}") from error


def _encoder(name: str) -> av.Codec | None:
    try:
        return av.Codec(name, "w")
    except ValueError:
        return None


def _pixel_format(encoder: av.Codec, format: FrameFormat) -> str:
    """PyAV converts the frames if this is not their own."""
    known = [each.name for each in encoder.video_formats or []]
    wanted = [format.name, *["p010le"] * (format.bits > 8), "yuv420p"]
    if (format.size[0] % 2 or format.size[1] % 2) and encoder.canonical_name in ("h264", "hevc"):
        note(f"{encoder.name} takes {format.size[1]}x{format.size[0]} only as 4:4:4, which not all players show")
        wanted = [format.name.replace("420", "444"), "yuv444p"]
    name = next((name for name in wanted if name in known), known[0] if known else format.name)
    if av.VideoFormat(name).components[0].bits < format.bits:
        note(f"{encoder.name} does not take {format.bits} bits, so the result has 8")
    return name


def _tags(metadata: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in metadata.items() if not key.lower().startswith(_STALE_TAGS)}
