"""Where the sliding window of a convolution or pool falls. The CPU and GPU kernels both start from here."""

import struct
from dataclasses import dataclass

from ...core.errors import OpError
from ...core.sizes import Symbol, divides, lifted, symbol
from .nodes import Op, Shape

SAME, VALID = 0, 1
_LONGEST = 1 << 24  # keeps every coordinate well inside 32 bits


@dataclass(frozen=True)
class Window:
    """Along one axis, tap `k` of position `i` lies at `i × stride + k × dilation - pad`."""

    size: int
    stride: int
    dilation: int
    pad: int
    positions: int

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1


def slide(length: int, size: int, stride: int, dilation: int, padding: int) -> Window:
    if min(size, stride, dilation) < 1:
        raise OpError(f"expected a positive window, stride and dilation, but got {size}, {stride} and {dilation}")
    if padding not in (SAME, VALID):
        raise OpError(f"expected padding {SAME} (SAME) or {VALID} (VALID), but got {padding}")
    span = (size - 1) * dilation + 1
    if max(span, stride, dilation) > _LONGEST:
        raise OpError(f"expected a window and stride of at most {_LONGEST:,}, but got {span:,} and {stride:,}")
    positions = lifted(max, 0, -(-(length if padding == SAME else length - span + 1) // stride))
    pad = lifted(max, 0, (positions - 1) * stride + span - length) // 2
    if isinstance(length, Symbol) and padding == SAME and span > 2 and not divides(stride, length):
        pad = symbol(int(pad), int(pad), length.generic)  # it depends on the remainder, which may agree by chance
    return Window(size, stride, dilation, pad, positions)


def windows_of(op: Op, lengths: Shape, sizes: Shape) -> list[Window]:
    """One window for each spatial axis ([depth,] height, width) of a builtin convolution or pool.

    For a transposed convolution, pass the output's lengths: its positions are then the input's pixels.
    """
    options = op.options
    return [
        slide(length, size, options[f"stride_{axis}"], options.get(f"dilation_{axis}_factor", 1), options["padding"])
        for axis, length, size in zip("dhw"[-len(lengths) :], lengths, sizes, strict=True)
    ]


def mediapipe_options(op: Op, count: int) -> tuple[int, ...]:
    """The leading int32s of a MediaPipe custom op's options. The first, the padding, comes as SAME or VALID."""
    if len(op.custom_options) < 4 * count:
        raise OpError(f"expected {4 * count} bytes of options, but got {len(op.custom_options)}")
    padding, *rest = struct.unpack_from(f"<{count}i", op.custom_options)
    if padding not in (1, 2):
        raise OpError(f"expected padding 1 (SAME) or 2 (VALID), but got {padding}")
    return (padding - 1, *rest)
