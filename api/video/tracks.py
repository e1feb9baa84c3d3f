"""The sound and the subtitles of a result."""

import contextlib
from collections import defaultdict
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.container import InputContainer, OutputContainer

from ..media.notes import note
from .clock import Clock, as_fraction

_HIGHEST_RATE = 48000
#: The demuxer runs ahead of the video's decoder, and a file's streams lie apart, by fewer seconds than this.
_MOST_LEAD = 10


class SoundFormat(NamedTuple):
    rate: int
    channels: int


def sound_formats(source: InputContainer, seconds: float | None) -> dict[int, set[SoundFormat]]:
    """All that each stream of sound goes through, in the first `seconds`. It uses the container up.

    A result's header names one format for a stream, and a broadcast changes its own with each programme.
    """
    found: dict[int, set[SoundFormat]] = defaultdict(set)
    start = (source.start_time or 0) / av.time_base
    with contextlib.suppress(av.FFmpegError):  # the reader will say what is wrong with the file
        for packet in source.demux(*(stream for stream in source.streams.audio if stream.codec_context)):
            if seconds is not None and (packet.pts or 0) * packet.time_base - start > seconds + _MOST_LEAD:
                break
            with contextlib.suppress(av.FFmpegError):
                for frame in packet.decode():
                    assert isinstance(frame, av.AudioFrame)
                    found[packet.stream_index].add(SoundFormat(frame.sample_rate, frame.layout.nb_channels))
    return found


class Track:
    """A stream that is copied."""

    def __init__(self, container: OutputContainer, source: Any, stream: Any, shifts: dict[int, Fraction]) -> None:
        self._container, self._source, self.stream = container, source, stream
        self._clock = Clock(as_fraction(source.time_base), shifts)

    def write(self, packet: Any) -> None:
        if packet.stream.type == "audio":
            packet.pts = packet.dts = self._clock.next(packet.pts, packet.duration or 1)
        packet.stream = self.stream
        self._container.mux(packet)

    def finish(self) -> None:
        """A copy holds nothing back."""


class EncodedSound(Track):
    """Sound that is encoded again, in a format that holds each of `formats`."""

    def __init__(
        self, container: OutputContainer, source: Any, formats: set[SoundFormat], shifts: dict[int, Fraction]
    ) -> None:
        stated = SoundFormat(source.codec_context.rate, source.codec_context.channels)
        rate, channels = map(max, zip(*formats or [stated], strict=True))
        is_webm = container.format.name == "webm"
        codec, rate = ("libopus", _HIGHEST_RATE) if is_webm else ("aac", min(rate, _HIGHEST_RATE))
        layout = "mono" if channels == 1 else "stereo" if channels <= 2 else "5.1" if channels <= 6 else "7.1"
        super().__init__(container, source, container.add_stream(codec, rate, layout=layout), shifts)
        self._encoder = self.stream.codec_context
        self._resampler, self._resampled = av.AudioResampler(), ("", "", 0)
        #: Where the last packet ended, by the input's account, and the last samples, by the result's.
        self._packet_end: int | None = None
        self._sample_end: int | None = None
        self._damaged = 0

    def write(self, packet: Any) -> None:
        try:
            frames = self._source.decode(packet)
        except av.FFmpegError:
            self._damaged += 1
            return
        for frame in frames:
            duration = round(Fraction(frame.samples, frame.sample_rate) / self._source.time_base)
            # A demuxer works out missing times from the first sample rate, which may no longer hold.
            is_guessed = packet and packet.pts == self._packet_end and abs((packet.duration or 0) - duration) > 2
            frame.pts = self._clock.next(None if is_guessed else frame.pts, duration)
            frame.time_base = self._source.time_base
            if (given := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._resampled:
                self._encode(None)
                self._resampler = av.AudioResampler(self._encoder.format, self._encoder.layout, self._encoder.rate)
                self._resampled = given
            self._encode(frame)
        if packet and packet.pts is not None:
            self._packet_end = packet.pts + (packet.duration or 0)

    def finish(self) -> None:
        self.write(None)
        self._encode(None)
        self._container.mux(self.stream.encode(None))
        if self._damaged:
            note(f"stream {self._source.index} is damaged: {self._damaged} of its packets could not be decoded")

    def _encode(self, frame: av.AudioFrame | None) -> None:
        """None empties the resampler."""
        for samples in self._resampler.resample(frame):
            start = round(samples.time * self._encoder.rate)
            samples.pts = start if self._sample_end is None else max(start, self._sample_end)
            samples.time_base, self._sample_end = Fraction(1, self._encoder.rate), samples.pts + samples.samples
            self._container.mux(self.stream.encode(samples))
