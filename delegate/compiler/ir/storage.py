"""Where a value that reaches memory lies, and in which type."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

from ....core.plan import Buffer, Slot, Texture
from .index import Box, flatten, spanning
from .value import Value


class StorageType(enum.Enum):
    #: BHWC4, loaded a slice at a time.
    VECTORS = "32-bit slices"
    HALVES = "16-bit slices"
    BYTES = "8-bit slices"
    #: BHWC, loaded a number at a time, because the offset of a caller's buffer need only be a multiple of four bytes.
    SCALARS = "32-bit scalars"
    #: The same, but a uniform gives the distance between pixels, so that one shader serves both BHWC and BHWC4.
    STRIDED = "32-bit scalars, strided"
    #: A picture with a texel for each pixel.
    TEXELS = "texels"
    #: Slices in the rows of a texture array, which no limit on storage blocks applies to.
    LAYERS = "32-bit slices in a texture"


class TextureType(NamedTuple):
    """How GLSL declares an input or output that lies in a texture."""

    #: A sampler type for an input, such as "sampler2D", and an image format for an output, such as "rgba8".
    glsl: str
    is_srgb: bool = False
    #: The output is RGB, and its texels get an alpha of 1. The spare lanes of any other are zeros.
    is_opaque: bool = False

    @property
    def is_external(self) -> bool:
        return self.glsl == "samplerExternalOES"


@dataclass(eq=False)
class Storage:
    value: Value
    type: StorageType
    #: A slot for an input or output, and the arena for any other value.
    owner: Buffer | Slot | Texture
    offset: int = 0
    texture: TextureType | None = None

    @property
    def has_scalars(self) -> bool:
        return self.type in (StorageType.SCALARS, StorageType.STRIDED)

    @property
    def element_bytes(self) -> int:
        """An element is what one load gives."""
        return 16 if self.texture else {StorageType.VECTORS: 16, StorageType.HALVES: 8}.get(self.type, 4)

    @property
    def pixel_elements(self) -> int:
        return self.value.channels if self.has_scalars else self.value.slices

    @property
    def size(self) -> int:
        return self.value.pixels * self.pixel_elements * self.element_bytes

    def span(self, box: Box) -> tuple[int, int]:
        """The bytes that hold the slices of `box`, counted from the start of the value."""
        if self.type is StorageType.STRIDED:
            return 0, self.size
        pixels = flatten(spanning(box[:-1]), self.value.shape[:-1])
        first, last = (channel // 4 for channel in box[-1])
        slice_elements = 4 if self.has_scalars else 1
        start = pixels.low * self.pixel_elements + first * slice_elements
        end = pixels.high * self.pixel_elements + min((last + 1) * slice_elements, self.pixel_elements)
        return start * self.element_bytes, end * self.element_bytes
