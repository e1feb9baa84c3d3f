"""The layout, the colours and the orientation of a video's frames."""

from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange

from ..converters.video_frames import (
    BT709,
    MATRICES,
    UNSPECIFIED,
    Orientation,
    assumed_matrix,
    converted,
    is_full_range,
    is_rgb,
    matrix_of,
)
from ..core.arrays import Array

Size = tuple[int, int]
Offset = tuple[float, float]
#: FFmpeg's name for each place of a chroma sample, as (x, y) from the centre of its four pixels.
CHROMA_LOCATIONS: dict[Offset, str] = {
    (-0.5, 0): "left",
    (0, 0): "center",
    (-0.5, -0.5): "topleft",
    (0, -0.5): "top",
    (-0.5, 0.5): "bottomleft",
    (0, 0.5): "bottom",
}


class Yuv(NamedTuple):
    """How the planes of a 4:2:0 frame stand for colours, as options of `image_to_tensor`."""

    color_space: str = "bt601"
    full_range: bool = False
    bits: int = 8
    chroma_offset: Offset = (0, 0)

    @property
    def white(self) -> int:
        return (1 << self.bits) - 1


class FrameFormat(NamedTuple):
    """Of planar 4:2:0 frames, as they are stored."""

    size: Size
    bits: int
    #: FFmpeg's numbers.
    colorspace: int
    color_range: int
    color_primaries: int
    color_trc: int
    orientation: Orientation
    pixel_aspect: Fraction
    chroma_offset: Offset
    #: See fields.py.
    field_order: str | None

    @classmethod
    def nearest_to(cls, frame: av.VideoFrame, pixel_aspect: Fraction, field_order: str | None) -> "FrameFormat":
        bits = 10 if max(component.bits for component in frame.format.components) > 8 else 8
        matrix_of(frame)  # raises for one that cannot be read
        colours = (
            (BT709, ColorRange.MPEG)
            if is_rgb(frame)
            else (frame.colorspace or UNSPECIFIED, ColorRange.JPEG if is_full_range(frame) else frame.color_range)
        )
        tags = *colours, frame.color_primaries, frame.color_trc
        layout = Orientation.of(frame), pixel_aspect, _chroma_offset(frame), field_order
        return cls((frame.height, frame.width), bits, *tags, *layout)

    @classmethod
    def usual(cls, size: Size) -> "FrameFormat":
        """For pictures that come from no video."""
        return cls(size, 8, BT709, ColorRange.MPEG, UNSPECIFIED, UNSPECIFIED, Orientation(), Fraction(1), (0, 0), None)

    @property
    def name(self) -> str:
        return "yuv420p" if self.bits == 8 else "yuv420p10le"

    @property
    def upright_size(self) -> Size:
        return self.orientation.turned(self.size)

    @property
    def upright_pixel_aspect(self) -> Fraction:
        return 1 / self.pixel_aspect if self.orientation.swaps else self.pixel_aspect

    @property
    def yuv(self) -> Yuv:
        return Yuv(
            MATRICES[self._matrix][0], self.color_range == ColorRange.JPEG, self.bits, self._upright_chroma_offset
        )

    def for_result(self, upright_size: Size, *, keeps_orientation: bool) -> "FrameFormat":
        orientation, aspect = self.orientation if keeps_orientation else Orientation(), self.upright_pixel_aspect
        is_in_place = orientation == self.orientation and upright_size == self.upright_size
        turned_offset = self._upright_chroma_offset if upright_size == self.upright_size else (0, 0)
        return self._replace(
            size=orientation.turned(upright_size),
            # A player would guess by the new size.
            colorspace=self.colorspace if orientation.turned(upright_size) == self.size else self._matrix,
            orientation=orientation,
            chroma_offset=self.chroma_offset if is_in_place else turned_offset,
            # Fields are the stored rows, so they do not outlast a turn or a new size.
            field_order=self.field_order if is_in_place else None,
            pixel_aspect=(1 / aspect if orientation.swaps else aspect).limit_denominator(1000),
        )

    def conform(self, frame: av.VideoFrame, orientation: Orientation) -> av.VideoFrame:
        """Most frames are in this format already. FFmpeg converts the others. `orientation` is the frame's own."""
        if orientation != self.orientation:
            own = self._replace(size=orientation.turned(self.upright_size), orientation=orientation)
            planes, result = own.upright_planes(own.conform(frame, orientation)), self.new_frame()
            for target, plane in zip(self.upright_planes(result), planes, strict=True):
                target[...] = plane
            return result
        color_space, full_range, *_ = self.yuv
        found = frame.format.name.replace("yuvj", "yuv"), MATRICES[matrix_of(frame)][0], is_full_range(frame)
        is_same = (frame.height, frame.width) == self.size and found == (self.name, color_space, full_range)
        if is_same and frame.planes[0].line_size > 0:
            return frame
        return converted(
            frame,
            self.name,
            height=self.size[0],
            width=self.size[1],
            dst_colorspace=MATRICES[self._matrix][1],
            dst_color_range=ColorRange.JPEG if full_range else ColorRange.MPEG,
        )

    def new_frame(self) -> av.VideoFrame:
        frame = av.VideoFrame(*self.size[::-1], self.name)
        self.tag(frame)
        return frame

    def tag(self, target: Any) -> None:
        """Gives a frame or an encoder the colours."""
        for name in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(target, name, getattr(self, name))

    def upright_planes(self, frame: av.VideoFrame) -> list[Array]:
        """Views of Y, U and V, as (H, W, 1)."""
        rows = [plane.view(np.uint8 if self.bits == 8 else "<u2") for plane in bytes_of(frame)]
        return [self.orientation.upright(row[:, : p.width, None]) for row, p in zip(rows, frame.planes, strict=True)]

    @property
    def _matrix(self) -> int:
        return assumed_matrix(self.colorspace, self.size)

    @property
    def _upright_chroma_offset(self) -> Offset:
        """A chroma plane reaches a pixel beyond an odd size, and that pixel comes first once it is reversed."""
        (height, width), (swaps, reverses_rows, reverses_columns) = self.upright_size, self.orientation
        x, y = self.chroma_offset[::-1] if swaps else self.chroma_offset
        return -x - width % 2 if reverses_columns else x, -y - height % 2 if reverses_rows else y


def bytes_of(frame: av.VideoFrame) -> tuple[Array, ...]:
    """Views of its planes, with the padding at the end of each row."""
    return tuple(np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in frame.planes)  # type: ignore[call-overload]


def _chroma_offset(frame: av.VideoFrame) -> Offset:
    """PyAV does not tell it. But a converted frame keeps it, and shows it in how a ramp of chroma is enlarged."""
    width = 18 if frame.width == 16 else 16  # or else the probe could be the frame itself
    probe = converted(frame, "yuv420p16le", height=16, width=width, dst_colorspace=MATRICES[matrix_of(frame)][1])
    _, across, down = (plane.view("<u2")[:, :8] for plane in bytes_of(probe))
    across[...], down[...] = 4096 * np.indices((8, 8))[::-1]
    _, *ramps = (plane.view("<u2")[7:9, 7:9] for plane in bytes_of(converted(probe, "yuv444p16le")))
    x, y = (round(4 * (3.5 - float(ramp.mean()) / 4096)) / 2 for ramp in ramps)
    return x, y
