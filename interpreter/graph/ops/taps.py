"""Sliding windows as slices: a convolution or pool is one array operation for each tap of its window."""

import itertools
from collections.abc import Iterator, Sequence

from ..nodes import Shape
from ..windows import Window

Slices = tuple[slice, ...]


def taps(windows: Sequence[Window], lengths: Shape) -> Iterator[tuple[Shape, Slices, Slices]]:
    """Each tap that falls inside the image: its place in the window, where it does so, and the pixels it meets.

    The slices start with the batch axis. Nothing is padded, so a huge window costs no more than the image.
    """
    for parts in itertools.product(*map(_along, windows, lengths)):
        tap, positions, pixels = zip(*parts, strict=True)
        yield tap, (slice(None), *positions), (slice(None), *pixels)


def _along(window: Window, length: int) -> Iterator[tuple[int, slice, slice]]:
    stride, dilation = window.stride, window.dilation
    lowest = max(0, (window.pad - (window.positions - 1) * stride) // dilation)
    for tap in range(lowest, min(window.size, (window.pad + length - 1) // dilation + 1)):
        offset = tap * dilation - window.pad
        first, last = max(0, -(offset // stride)), min(window.positions - 1, (length - 1 - offset) // stride)
        if first <= last:
            yield tap, slice(first, last + 1), slice(first * stride + offset, last * stride + offset + 1, stride)
