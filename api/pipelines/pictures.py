"""`glinfer.Picture`: stands for a texture when a pipeline is saved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..converters.texture_formats import TEXELS, TEXTURE_2D, TEXTURE_EXTERNAL_OES, TextureFormat, can_store
from ..core.errors import ArgumentError

#: The formats of the planes of video frames.
_PLANES = {"NV12": ("R8", "RG8"), "I420": ("R8", "R8", "R8")}


@dataclass(frozen=True)
class Picture:
    """A texture of this format, as an argument or as `out` of `save`. The plan takes any size, unless (H, W) is given.

    `format` is such as "rgba8", "r8" or "rgba16f"; "nv12" or "i420" for a texture for each plane; or "external", which
    needs a size. As `out` it is a texture that was made with glTexStorage, of the size of the result.
    """

    format: str = "rgba8"
    size: Sequence[int] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.format, str) or self.format.upper() not in (*TEXELS, *_PLANES, "EXTERNAL"):
            raise ArgumentError(
                f"expected a texture format such as 'rgba8' or 'rgba16f', or 'nv12', 'i420' or 'external', "
                f"but got {self.format!r}"
            )
        sides = self.size if isinstance(self.size, list | tuple) else ()
        is_size = len(sides) == 2 and all(isinstance(n, int | np.integer) and 0 < n <= 1 << 16 for n in sides)
        if not is_size and (self.size is not None or self.format.upper() == "EXTERNAL"):
            raise ArgumentError(
                f"expected a size (H, W), which an external texture does not tell, but got {self.size!r}"
            )


def planes_of(picture: Picture, height: int, width: int) -> list[TextureFormat]:
    name = picture.format.upper()
    if name == "EXTERNAL":
        return [TextureFormat(TEXELS["RGBA8"], width, height, target=TEXTURE_EXTERNAL_OES)]
    luma, *chroma = (TEXELS[each] for each in _PLANES.get(name, (name,)))
    first = TextureFormat(luma, width, height, 1, TEXTURE_2D, can_store(luma, filters_floats=False))
    return [first, *(TextureFormat(texel, (width + 1) // 2, (height + 1) // 2) for texel in chroma)]
