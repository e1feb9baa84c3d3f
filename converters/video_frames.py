"""What the tags of an `av.VideoFrame` mean. Pipelines and the command both read frames by these rules.

It needs PyAV, so it is imported only where there is a frame.
"""

import math
from typing import Any, NamedTuple

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import ColorRange, Colorspace, Interpolation

from ..core.arrays import Array
from ..core.errors import ArgumentError

Size = tuple[int, int]

# Values of FFmpeg's AVColorSpace, which are those of H.273.
BT709, UNSPECIFIED, BT601, SMPTE240M, BT2020, BT2020_CONSTANT = 1, 2, 6, 7, 9, 10
#: The name that `image_to_tensor` has for each matrix, and the one that PyAV has.
MATRICES = {
    BT709: ("bt709", Colorspace.ITU709),
    4: ("fcc", Colorspace.FCC),
    5: ("bt601", Colorspace.ITU601),
    BT601: ("bt601", Colorspace.ITU601),
    SMPTE240M: ("smpte240m", Colorspace.SMPTE240M),
    BT2020: ("bt2020", Colorspace.BT2020),
}
#: RGB's own tag and a reserved one say as little about YUV as no tag does.
_NO_MATRIX = (0, UNSPECIFIED, 3)
_OTHER_MATRICES = {8: "YCgCo", BT2020_CONSTANT: "BT.2020 with constant luminance", 14: "ICtCp"}
#: Without the last two, FFmpeg repeats each chroma sample, wherever the frame says that it lies.
_INTERPOLATION = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND
#: In the fixed point of a display matrix.
_ONE = 1 << 16


class Orientation(NamedTuple):
    """What makes a stored frame upright: its axes are swapped, and then reversed."""

    swaps: bool = False
    reverses_rows: bool = False
    reverses_columns: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame, default: "Orientation | None" = None) -> "Orientation":
        """By its display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
        matrix = frame.side_data.get(SideData.DISPLAYMATRIX)
        if matrix is None:
            return default or cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        degrees = math.degrees(math.atan2(-b, a))
        if abs(math.remainder(degrees, 90)) > 1:
            raise ArgumentError(
                f"expected a display matrix that turns the video by a multiple of 90 degrees, but got {degrees:.0f}"
            )
        return cls(True, b < 0, c < 0) if abs(b) > abs(a) else cls(False, d < 0, a < 0)

    @property
    def matrix(self) -> list[int]:
        down, across = (-_ONE if reverses else _ONE for reverses in self[1:])
        return [*((0, down, 0, across, 0) if self.swaps else (across, 0, 0, 0, down)), 0, 0, 0, 1 << 30]

    def turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self.swaps else size

    def upright(self, plane: Any) -> Any:
        """Of (H, W, C). A NumPy array gives a view."""
        return self._reversed(self._swapped(plane))

    def stored(self, plane: Any) -> Any:
        return self._swapped(self._reversed(plane))

    def _swapped(self, plane: Any) -> Any:
        namespace = np if isinstance(plane, np.ndarray) else plane.__array_namespace__()
        return namespace.moveaxis(plane, 0, 1) if self.swaps else plane

    def _reversed(self, plane: Any) -> Any:
        return plane[:: -1 if self.reverses_rows else 1, :: -1 if self.reverses_columns else 1]


def is_rgb(frame: av.VideoFrame) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def is_full_range(frame: av.VideoFrame) -> bool:
    return frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")


def assumed_matrix(colorspace: int, size: Size) -> int:
    """A key of `MATRICES`. With no tag, players take BT.709 for HD and BT.601 for anything smaller."""
    if colorspace in _NO_MATRIX:
        return BT709 if size[1] >= 1280 or size[0] > 576 else BT601
    if colorspace not in MATRICES:
        raise ArgumentError(
            "expected video whose colour matrix is BT.601, BT.709, BT.2020, SMPTE 240M or FCC, "
            f"but got {_OTHER_MATRICES.get(colorspace, f'number {colorspace} of H.273')}"
        )
    return colorspace


def matrix_of(frame: av.VideoFrame) -> int:
    return assumed_matrix(UNSPECIFIED if is_rgb(frame) else frame.colorspace, (frame.height, frame.width))


def converted(frame: av.VideoFrame, format: str, **target: Any) -> av.VideoFrame:
    """`target` holds any other arguments of `reformat` that describe the result."""
    source = MATRICES[matrix_of(frame)][1]
    return frame.reformat(format=format, src_colorspace=source, interpolation=_INTERPOLATION, **target)


def upright_rgb(frame: object, orientation: Orientation | None = None) -> Array:
    """The bytes that a player shows. `orientation` is for a frame that has no display matrix."""
    if not isinstance(frame, av.VideoFrame):
        raise ArgumentError(f"expected an array or an av.VideoFrame, but got {type(frame).__name__}")
    pixels = converted(frame, "rgb24").to_ndarray()
    return np.asarray(Orientation.of(frame, orientation).upright(pixels))
