"""The GLSL that loads from a storage block or a texture, and stores to it."""

from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.packing import Packing
from ....core.plan import Texture
from ....core.shaders import number_in_glsl
from ....core.sizes import at_most, has_symbols
from ..ir.constants import Constant
from ..ir.index import Index, as_index, flatten, unflatten, variable
from ..ir.storage import Storage, StorageType, TextureType
from ..ir.value import Parameter, Value
from .printer import uniform_at


class Block(NamedTuple):
    """A stored value as one shader sees it. The loads declare `v`, at the coordinates of the value's function."""

    storage: Storage
    #: The name of the GLSL array.
    array: str
    #: GLSL that adds the position of the value's first element in the array. Empty if that is zero.
    shift: str
    #: GLSL for the elements from one pixel to the next.
    stride: str
    #: Whether an element of the array is a word (a uvec4) that holds two slices of float16.
    has_words: bool = False

    @property
    def element_type(self) -> str:
        storage = self.storage
        if self.has_words:
            return "uvec4"
        if storage.has_scalars:
            return storage.value.scalar_type
        return {StorageType.HALVES: "uvec2", StorageType.BYTES: "uint"}.get(storage.type, storage.value.vector_type)

    def load_slice(self) -> str:
        value = self.storage.value
        if self.storage.has_scalars:
            return _gather_lanes(value, [self._element(channel) for channel in _channels_of_slice(value)])
        if self.has_words:
            word = self.word(value, variable("s", value.slices) // 2)
            return f"uvec4 word = {word};\nvec4 v = from_halves((s & 1) == 0 ? word.xy : word.zw);"
        element = self._element(variable("s", value.slices))
        return f"{value.vector_type} v = {self._decoded(element)};"

    def word(self, value: Value, within_pixel: Index) -> str:
        """At the coordinates of `value`, which has the stored value's pixels and channels, perhaps in another shape."""
        return f"{self.array}[{flatten(value.position, value.shape[:-1]) * (value.slices // 2) + within_pixel}]"

    def load_scalar(self) -> str | None:
        value = self.storage.value
        if self.storage.has_scalars:
            return f"{value.scalar_type} v = {self._element(variable('c', value.channels))};"
        return None

    def store_scalar(self) -> str:
        return f"{self._element(variable('c', self.storage.value.channels))} = v;"

    def store_slice(self) -> str:
        """Statements that store `v` as slice `s` of the flat pixel `pixel`."""
        storage, start = self.storage, f"pixel * {self.stride}{self.shift}"
        if not storage.has_scalars:
            return f"{self.array}[{start} + s] = {self._encoded('v')};"
        lines, value = [], storage.value
        for lane in range(4 if storage.type is StorageType.STRIDED else value.lanes):
            channel = variable("s", value.slices) * 4 + lane
            guard = f"if ({channel} < {self.stride}) " * (not at_most(channel.high + 1, value.channels))
            lines.append(f"{guard}{self.array}[{start} + {channel}] = v[{lane}];")
        return "\n".join(lines)

    def _decoded(self, element: str) -> str:
        if self.storage.type is StorageType.BYTES and (encoding := self.storage.value.byte_encoding):
            return f"(widen_int8({element}) + {_parameter(encoding.offset)}) * {_parameter(encoding.scale)}"
        return f"from_halves({element})" if self.storage.type is StorageType.HALVES else element

    def _encoded(self, v: str) -> str:
        if self.storage.type is StorageType.BYTES and (encoding := self.storage.value.byte_encoding):
            return f"to_int8({v} / {_parameter(encoding.scale)} - {_parameter(encoding.offset)})"
        return f"to_halves({v})" if self.storage.type is StorageType.HALVES else v

    def _element(self, within_pixel: Index) -> str:
        value = self.storage.value
        pixel = flatten(value.position, value.shape[:-1])
        if self.storage.type is StorageType.STRIDED:
            return f"{self.array}[{pixel} * {self.stride} + {within_pixel}{self.shift}]"
        return f"{self.array}[{pixel * self.storage.pixel_elements + within_pixel}{self.shift}]"


def _parameter(number: float) -> str:
    return number_in_glsl(float(number), is_parameter=True)


class TextureUnit(NamedTuple):
    """A picture in a texture as one shader sees it: a sampler for an input, or an image for a result."""

    storage: Storage
    type: TextureType
    number: int
    is_result: bool
    #: GLSL for the numbers of an external texture's transform.
    transform: list[str]

    @property
    def declaration(self) -> str:
        if self.is_result:
            layout = f"layout({self.type.glsl}, binding = {self.number})"
            return f"{layout} writeonly uniform highp image2D texture{self.number};"
        return f"layout(binding = {self.number}) uniform highp {self.type.glsl} texture{self.number};"

    @property
    def size(self) -> str:
        """GL does not tell that of an external texture."""
        _, height, width, _ = map(as_index, self.storage.value.shape)
        return f"ivec2({width}, {height})" if self.type.is_external else f"textureSize(texture{self.number}, 0)"

    def filtered(self, point: str) -> str:
        rows = (f"intBitsToFloat(ivec3({', '.join(self.transform[first : first + 3])}))" for first in (0, 4))
        return f"texture(texture{self.number}, vec3({point}, 1.0) * mat2x3({', '.join(rows)}))"

    def load_slice(self) -> str:
        texel = f"texelFetch(texture{self.number}, ivec2(i2, i1), 0)"
        if self.type.is_external:
            texel = self.filtered(f"(vec2(i2, i1) + 0.5) / vec2({self.size})")
        vector_type = self.storage.value.vector_type
        return f"{vector_type} v = {vector_type}({f'srgb_bytes({texel})' if self.type.is_srgb else texel});"

    def store_slice(self) -> str:
        """Drivers round to bytes and to float16 in different ways, so that is done here."""
        width = as_index(self.storage.value.shape[2])
        rounded = {"rgba8": "floor(clamp(v, 0.0, 1.0) * 255.0 + 0.5) / 255.0", "rgba16f": "nearest_half(v)"}
        texel = rounded.get(self.type.glsl, "v")
        if self.type.is_opaque:
            texel = f"vec4(({texel}).rgb, 1.0)"
        return f"imageStore(texture{self.number}, ivec2(rem(pixel, {width}), quot(pixel, {width})), {texel});"


class LayersUnit(TextureUnit):
    """A tensor whose slices fill the rows of a texture array."""

    @property
    def declaration(self) -> str:
        prefix = "i" * self.storage.value.is_int
        if self.is_result:
            layout = f"layout({self.type.glsl}, binding = {self.number})"
            return f"{layout} writeonly uniform highp {prefix}image2DArray texture{self.number};"
        return f"layout(binding = {self.number}) uniform highp {prefix}sampler2DArray texture{self.number};"

    def load_slice(self) -> str:
        value = self.storage.value
        texel = self._texel(flatten(value.position, value.shape[:-1]))
        return f"{value.vector_type} v = texelFetch(texture{self.number}, {texel}, 0);"

    def store_slice(self) -> str:
        return f"imageStore(texture{self.number}, {self._texel(variable('pixel', self.storage.value.pixels))}, v);"

    def _texel(self, pixel: Index) -> str:
        value, texture = self.storage.value, self.storage.owner
        assert isinstance(texture, Texture)
        at = pixel * value.slices + variable("s", value.slices)
        layer, row, column = unflatten(at, (texture.layers, texture.height, texture.width))
        return f"ivec3({column}, {row}, {layer})"


def load_parameter(parameter: Parameter, first: int) -> str:
    """Declares `v` as a slice of a parameter whose elements are the shader's uniforms from `first` on."""
    start = flatten(parameter.position, parameter.shape[:-1]) * parameter.channels + first
    words = [uniform_at(start + channel) for channel in _channels_of_slice(parameter)]
    return _gather_lanes(parameter, words if parameter.is_int else [f"intBitsToFloat({word})" for word in words])


def pack_constant(constant: Constant) -> Packing:
    """In its own storage type, as whole uvec4s."""
    data, spare = constant.data.reshape(1, 1, constant.pixels, -1), -constant.channels % 4 * (not _is_dense(constant))

    def arrange(source: Array) -> Array:
        return in_whole_words(np.pad(source, [(0, 0)] * 3 + [(0, spare)]) if spare else source, data.dtype)

    packing = Packing(data, data.dtype, arrange)
    return Packing.of_bytes(two_a_byte(packing.packed())) if constant.is_int4 else packing


def in_whole_words(elements: Array, dtype: np.dtype[Any]) -> Array:
    """Flat, and padded to what fills uvec4s in this type."""
    flat, spare = elements.reshape(-1), -elements.size % (16 // dtype.itemsize)
    return np.pad(flat, (0, spare)) if spare else flat


def two_a_byte(int4s: Array) -> Array:
    """Of two, the first takes the low bits of their byte."""
    pairs = int4s[1::2] << 4
    pairs |= int4s[::2] & 15
    return in_whole_words(pairs, pairs.dtype)


def load_constant(constant: Constant, array: str, first: int) -> str:
    """Declares `v` as a slice of what `pack_constant` gave, which begins at element `first` of a `uvec4 array[]`."""
    pixel = flatten(constant.position, constant.shape[:-1])
    if _is_dense(constant):
        words = [pixel * constant.channels + channel for channel in _channels_of_slice(constant)]
        lanes = [f"{array}[{word // 4 + first}][{word % 4}]" for word in words]
        bits = widen(constant, f"uvec4({', '.join([*lanes, '0', '0', '0'][:4])})", as_index(0))
        return f"{constant.vector_type} v = trim({bits}, {constant.channels} - s * 4);"
    at, slices = pixel * constant.slices + variable("s", constant.slices), slices_a_word(constant)
    word = f"{array}[{at // slices + first}]"
    if slices == 1:
        return f"{constant.vector_type} v = {widen(constant, word, as_index(0))};"
    # A load inside a selection would become a branch, and then could not overlap with other loads.
    return f"uvec4 word = {word};\n{constant.vector_type} v = {widen(constant, 'word', at % slices)};"


def load_half(constant: Constant, array: str, first: int) -> str:
    """As `load_constant`, for the one channel `c` of a float16 constant."""
    at = flatten(constant.position, constant.shape[:-1]) * (4 * constant.slices) + variable("c", constant.channels)
    return f"float v = unpackHalf2x16(lane_of({array}[{at // 8 + first}], {at // 2 % 4}) >> {at % 2 * 16}).x;"


def slices_a_word(constant: Constant) -> int:
    """How many of its slices a uvec4 holds."""
    return 32 // constant.bits


def widen(constant: Constant, word: str, part: Index) -> str:
    """GLSL for one of the slices in a uvec4 of this constant's storage type."""
    if constant.bits == 32:
        return f"{'ivec4' if constant.is_int else 'uintBitsToFloat'}({word})"
    if constant.bits == 16:
        return f"from_halves({part} == 0 ? {word}.xy : {word}.zw)"
    if constant.is_int4:
        return f"widen_int4(lane_of({word}, {part // 2}) >> {part % 2 * 16})"
    return f"{'from' if constant.is_int else 'widen'}_{constant.storage_type}(lane_of({word}, {part}))"


def _is_dense(constant: Constant) -> bool:
    """A long constant with few channels is stored with no padding, which could make it four times as large."""
    is_long = constant.data.itemsize == 4 and constant.size > 256 and not has_symbols(constant.shape)
    return is_long and 4 * constant.slices > 1.25 * constant.channels


def _channels_of_slice(value: Value) -> list[Index]:
    first = variable("s", value.slices) * 4
    return [(first + lane).clamp(0, value.channels - 1) for lane in range(value.lanes)]


def _gather_lanes(value: Value, lanes: list[str]) -> str:
    return f"{value.vector_type} v = {value.vector_type}({', '.join([*lanes, '0', '0', '0'][:4])});"
