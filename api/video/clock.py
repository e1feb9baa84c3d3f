"""Timestamps that a muxer accepts."""

from fractions import Fraction

from av.rational import AVRational

#: After a longer step back, in seconds, the time is taken to have started again, as where recordings are joined.
_MOST_JITTER = Fraction(1, 4)


class Clock:
    """Leaves the timestamps of one stream as they are, provided that they exist and rise."""

    def __init__(self, time_base: Fraction, shifts: dict[int, Fraction]) -> None:
        """`shifts` has the seconds that are added after each new start. Streams share it, and so stay in step."""
        self._time_base, self._shifts = time_base, shifts
        self._given: int | None = None
        self._last: int | None = None
        self._end = self._shift = self._starts = 0

    def next(self, given: int | None, duration: int) -> int:
        if given is not None:
            if self._given is not None and (self._given - given) * self._time_base > _MOST_JITTER:
                self._starts += 1
                seconds = self._shifts.setdefault(self._starts, (self._end - given) * self._time_base)
                self._shift = round(seconds / self._time_base)
            self._given = given
        stamp = self._end if given is None else given + self._shift
        self._last = stamp if self._last is None else max(stamp, self._last + 1)
        self._end = self._last + duration
        return self._last


def as_fraction(ratio: AVRational | Fraction | int) -> Fraction:
    """FFmpeg's ratios have 32 bits, so products of them are rounded, and users expect the standard type."""
    return Fraction(ratio.numerator, ratio.denominator)
