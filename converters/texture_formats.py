"""The kinds of texture that can hold a tensor."""

from typing import NamedTuple

from .object_def import DataType

TEXTURE_2D = 0x0DE1
TEXTURE_2D_ARRAY = 0x8C1A
TEXTURE_EXTERNAL_OES = 0x8D65


class Texel(NamedTuple):
    name: str
    internal_format: int
    channels: int
    data_type: DataType
    #: Bytes that a shader sees as 0..1.
    is_normalised: bool
    #: How glTexSubImage is told about tightly packed texels.
    pixel_format: int
    pixel_type: int

    @property
    def is_integer(self) -> bool:
        return self.name.endswith("I")

    @property
    def is_srgb(self) -> bool:
        """GL decodes its colours for a shader. They are encoded again there, so that it reads like any 8-bit one."""
        return self.name.startswith("SRGB")


def _family(suffix: str, data_type: DataType, pixel_type: int, *internal_formats: int) -> list[Texel]:
    pixel_formats = (0x8D94, 0x8228, 0x8D98, 0x8D99) if suffix.endswith("I") else (0x1903, 0x8227, 0x1907, 0x1908)
    return [
        Texel("RGBA"[: i + 1] + suffix, internal_format, i + 1, data_type, suffix == "8", pixel_formats[i], pixel_type)
        for i, internal_format in enumerate(internal_formats)
    ]


TEXELS = {
    texel.name: texel
    for texel in (
        *_family("8", DataType.UINT8, 0x1401, 0x8229, 0x822B, 0x8051, 0x8058),
        *_family("16F", DataType.FLOAT16, 0x140B, 0x822D, 0x822F, 0x881B, 0x881A),
        *_family("32F", DataType.FLOAT32, 0x1406, 0x822E, 0x8230, 0x8815, 0x8814),
        *_family("8UI", DataType.UINT8, 0x1401, 0x8232, 0x8238, 0x8D7D, 0x8D7C),
        *_family("8I", DataType.INT8, 0x1400, 0x8231, 0x8237, 0x8D8F, 0x8D8E),
        *_family("32I", DataType.INT32, 0x1404, 0x8235, 0x823B, 0x8D83, 0x8D82),
        Texel("SRGB8", 0x8C41, 3, DataType.UINT8, True, 0x1907, 0x1401),
        Texel("SRGB8_ALPHA8", 0x8C43, 4, DataType.UINT8, True, 0x1908, 0x1401),
    )
}
TEXELS_BY_FORMAT = {texel.internal_format: texel for texel in TEXELS.values()}


class TextureFormat(NamedTuple):
    """An external texture counts as RGBA8."""

    texel: Texel
    width: int
    height: int
    layers: int = 1
    target: int = TEXTURE_2D
    #: A compute shader may write to it. Any other texture is filled from a buffer, which costs a step.
    is_storable: bool = False

    @property
    def is_array(self) -> bool:
        return self.target == TEXTURE_2D_ARRAY

    @property
    def is_external(self) -> bool:
        return self.target == TEXTURE_EXTERNAL_OES

    @property
    def sampler(self) -> str:
        """Its type in GLSL."""
        if self.is_external:
            return "samplerExternalOES"
        prefix = "u" if self.texel.name.endswith("UI") else "i" * self.texel.is_integer
        return f"{prefix}sampler2D{'Array' * self.is_array}"

    def __str__(self) -> str:
        return f"{self.width} × {self.height} {self.texel.name}" + f" in {self.layers} layers" * self.is_array


def can_store(texel: Texel, *, filters_floats: bool) -> bool:
    """Whether ES 3.1 lets a compute shader write to an immutable texture, whatever filters its owner has set.

    Stores to an incomplete texture are dropped, and a format that cannot be filtered is incomplete by default.
    """
    return texel.name in ("RGBA8", "RGBA16F") or (filters_floats and texel.name in ("R32F", "RGBA32F"))
