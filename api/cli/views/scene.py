"""An upright frame, as a model reads it and as marks are drawn on it."""

from typing import Any, NamedTuple

import numpy as np

from ...converters.yuv import yuv_to_rgb
from ...core.arrays import Array
from ...core.errors import ArgumentError
from ...interpreter.graph import Shape
from ...interpreter.readers.input_pictures import Normalisation, picture_axes
from ...pipelines import xp
from ...pipelines.array import TracedArray, traced
from ...vision.resampling import resized
from ...vision.sampling import image_to_tensor

Size = tuple[int, int]


class Overlay(NamedTuple):
    """All of an RGB picture, or the luma or the chroma of a video frame.

    Marks, blurs and blends are linear, so they can be made in YUV. A pixel that none touches then keeps its bits.
    """

    #: Takes (r, g, b, 1) to the layer's channels, all from 0 to 1.
    matrix: Array
    #: How many pixels of the frame lie along one of the layer's.
    step: int = 1

    def size_for(self, frame: Size) -> Size:
        return -(-frame[0] // self.step), -(-frame[1] // self.step)

    def from_rgb(self, colours: Any) -> TracedArray:
        rgb, (red, green, blue, offset) = traced(colours, np.float32), self.matrix.T
        return traced(rgb[..., :1] * red + rgb[..., 1:2] * green + rgb[..., 2:3] * blue + offset)

    def ink(self, colours: Any) -> TracedArray:
        """With three channels, as the drawing functions take a colour. A picture with fewer uses the first."""
        return xp.clip(self.from_rgb(colours), 0, 1)[..., np.arange(3) % len(self.matrix)]

    def of_picture(self, rgb: TracedArray) -> TracedArray:
        """From (1, H, W, 3)."""
        return self.from_rgb(resized(rgb, self.size_for((rgb.shape[1], rgb.shape[2]))))


RGB = Overlay(np.eye(3, 4))


class Yuv(NamedTuple):
    """How the planes of a 4:2:0 frame stand for colours."""

    color_space: str = "bt601"
    full_range: bool = False
    bits: int = 8
    chroma_offset: tuple[float, float] = (0, 0)

    @property
    def white(self) -> int:
        return (1 << self.bits) - 1

    @property
    def layers(self) -> list[Overlay]:
        from_rgb = np.linalg.inv([*np.reshape(yuv_to_rgb(*self[:3]), (3, 4)), (0, 0, 0, 1)])
        return [Overlay(from_rgb[:1]), Overlay(from_rgb[1:3], 2)]


class Scene(NamedTuple):
    #: RGB, or with `yuv` the integers of the luma and of the chroma. Each is (1, H, W, C).
    planes: tuple[Any, ...]
    yuv: Yuv | None = None

    @property
    def size(self) -> Size:
        return self.planes[0].shape[1], self.planes[0].shape[2]

    def resized(self, size: Size, **options: Any) -> TracedArray:
        """As RGB, unless the options of `image_to_tensor` say otherwise."""
        options |= self.yuv._asdict() if self.yuv else {}
        return traced(image_to_tensor(self.planes, size, antialias=True, border="replicate", **options)[0])

    def as_input(self, shape: Shape, normalisation: Normalisation, bgr: bool) -> TracedArray:
        """The real values of a tensor that holds one picture, stretched as a picture from a file is."""
        axes = picture_axes(shape)
        channels = 1 if not axes or axes[2] is None else shape[axes[2]]
        if not axes or channels not in (1, 3, 4):
            raise ArgumentError(f"expected an input shaped like one picture, but got {list(shape)}")
        letters = "l" if channels == 1 else ("bgra" if bgr else "rgba")[:channels]
        value_range, mean, std, _ = normalisation
        size = shape[axes[0]], shape[axes[1]]
        values = self.resized(size, channels=letters, value_range=value_range, mean=mean, std=std)
        return xp.reshape(xp.moveaxis(values, 3, 1) if axes[2] == 1 else values, shape)
