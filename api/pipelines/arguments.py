"""The arguments of one call of a pipeline: which are inputs, which are parameters, and which decide the trace."""

import functools
import struct
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..converters.formats import Format
from ..converters.object_def import DTYPES, DataLayout
from ..converters.texture_formats import TextureFormat
from ..core.errors import ArgumentError
from ..core.rounding import SURELY_FINE, check_rounding
from ..delegate.compiler.ir.storage import TextureType
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.locations import Location, array_location
from ..delegate.runtime.open_sizes import OpenSizes
from ..delegate.runtime.tensors.handles import OpenGlBuffer, OpenGlTexture
from ..delegate.runtime.tensors.tensor import GpuTensor, check_reach, is_foreign, is_on_gpu
from ..interpreter.graph import Shape
from .dtypes import DType, narrowed, stored_type, to_gpu_type
from .pictures import Picture

_FLOAT32 = np.dtype(np.float32)
#: More would be slow to pass as uniforms.
MOST_PARAMETERS = 1024


class InputType(NamedTuple):
    shape: Shape
    dtype: DType
    texture: TextureType | None = None
    #: Of a texture's channels. Floats count as 8, whose video levels they are taken to have.
    bits: int | None = None


class ParameterType(NamedTuple):
    shape: Shape
    dtype: DType


class Static(NamedTuple):
    """The function sees the value itself. The type tells True from 1."""

    value: Hashable
    type: type


class Planes(NamedTuple):
    """A tuple of inputs, such as the planes of a picture."""

    types: tuple[InputType | Static, ...]
    #: A named tuple, such as the result of `nms`, keeps its fields. Some of those may be None.
    kind: type = tuple


ArgumentType = InputType | ParameterType | Static | Planes


class Arguments:
    def __init__(self, context: Context, given: Iterable[tuple[str, Any]]) -> None:
        """The context is reserved."""
        self._context = context
        #: One for each input.
        self.locations: list[Location] = []
        #: The same inputs, as the caller gave them.
        self.inputs: list[Any] = []
        self.gpu_tensors: list[GpuTensor] = []
        #: The 32-bit words of all parameters.
        self.parameters = b""
        #: Calls with equal types share a trace.
        self.types = tuple([(name, self._add(name, value)) for name, value in given])
        if (count := len(self.parameters) // 4) > MOST_PARAMETERS:
            raise ArgumentError(f"expected at most {MOST_PARAMETERS} Python numbers, but got {count}: pass an array")

    def _add(self, name: str, value: Any) -> ArgumentType:
        if is_input(value):
            return self._add_input(name, value)
        if isinstance(value, Picture):
            raise ArgumentError(
                f"expected a texture or an array for {name}, but got a Picture, which is only for `save`"
            )
        if value is None or isinstance(value, Static | bool | str | np.bool_):
            return static_of(value)
        if isinstance(value, list | tuple) and value:
            kind = type(value) if hasattr(value, "_fields") else tuple
            if kind is not tuple and any(map(is_input, value)):  # as a task's result is with a new count
                value = [np.asarray(item) if isinstance(item, int | float | np.number) else item for item in value]
            if all(is_input(item) or (item is None and kind is not tuple) for item in value):
                types = [Static(None, type(None)) if item is None else self._add_input(name, item) for item in value]
                return Planes(tuple(types), kind)
        if isinstance(value, OpenGlBuffer):
            raise ArgumentError(f"{name} needs a shape and a type: pass GpuTensor(buffer, object_def, shape)")
        return self._add_parameter(name, value)

    def _add_parameter(self, name: str, value: Any) -> ParameterType:
        type, words = parameter_of(name, value)
        self.parameters += words
        return type

    def _add_input(self, name: str, value: Any) -> InputType:
        self.inputs.append(value)
        if isinstance(value, TextureFormat):
            self.locations.append(Location(format := picture_format(name, value), np.zeros(0)))
            return texture_type(format)
        if isinstance(value, OpenGlTexture):
            check_reach(self._context, name, value)
            format = picture_format(name, value.describe(self._context, name))
            self.locations.append(Location(format, value))
            return texture_type(format)
        if is_foreign(value):
            value = GpuTensor.from_cuda(self._context, name, value)
        if isinstance(value, GpuTensor):
            format = value.format_in(self._context, name)
            self.locations.append(Location(format, value.object))
            self.gpu_tensors.append(value)
            is_real = value.dtype.kind == "f" or value.quantization
            return InputType(_with_elements(name, value.shape), _FLOAT32 if is_real else value.dtype)
        array = as_array(value)
        dtype, stored = narrowed(array.dtype), stored_type(array.dtype)
        array = np.asarray(array, order="C") if array.dtype == stored else to_gpu_type(array).astype(stored, copy=False)
        self.locations.append(array_location(name, array))
        return InputType(_with_elements(name, array.shape), dtype)


def parameter_of(name: str, value: Any) -> tuple[ParameterType, bytes]:
    if type(value) is float and abs(value) < SURELY_FINE:  # the usual case, which NumPy would make slow
        return ParameterType((), _FLOAT32), struct.pack("f", value)
    try:
        numbers = np.asarray(value)
    except ValueError:
        numbers = np.zeros(0)
    is_image = numbers.ndim > 1 and hasattr(value, "__array_interface__")  # as Pillow's are
    if numbers.dtype.kind not in "fiu" or not numbers.size or is_image:
        raise ArgumentError(
            f"expected {name} to be a GpuTensor, a texture, an array, numbers, a bool, a str or None, "
            f"but got {type(value).__name__}"
        )
    check_rounding(numbers)
    dtype = _FLOAT32 if numbers.dtype.kind == "f" else np.int64 if numbers.itemsize > 4 else np.int32
    words = to_gpu_type(numbers.tolist(), dtype)
    return ParameterType(words.shape, words.dtype), words.astype(stored_type(dtype)).tobytes()


def static_of(value: Any) -> Static:
    return value if isinstance(value, Static) else Static(value, type(value))


def with_symbols(types: Sequence[tuple[str, ArgumentType]], sizes: OpenSizes) -> list[tuple[str, ArgumentType]]:
    """The same types, with symbols for the sizes that vary from call to call."""
    listed = (each for _, given in types for each in (given.types if isinstance(given, Planes) else [given]))
    shapes = iter(sizes.with_symbols([each.shape for each in listed if isinstance(each, InputType)]))

    def replaced(given: Any) -> Any:
        if isinstance(given, Planes):
            return given._replace(types=tuple(map(replaced, given.types)))
        return given._replace(shape=next(shapes)) if isinstance(given, InputType) else given

    return [(name, replaced(given)) for name, given in types]


def is_input(value: object) -> bool:
    """A format stands for a texture when a pipeline is saved."""
    return is_on_gpu(value) or is_on_host(value) or isinstance(value, TextureFormat)


def is_on_host(value: object) -> bool:
    """Whether it is an array or a video frame."""
    is_array = hasattr(value, "__array__") and not (isinstance(value, np.generic | GpuTensor) or is_foreign(value))
    return is_array or hasattr(value, "to_ndarray")


def as_array(value: Any) -> np.ndarray[Any, Any]:
    """An `av.VideoFrame` becomes upright RGB bytes."""
    if not hasattr(value, "to_ndarray"):
        return np.asarray(value)
    from ..converters.video_frames import upright_rgb  # PyAV is optional.

    return upright_rgb(value)


@functools.lru_cache(maxsize=16)
def picture_format(name: str, texture: TextureFormat) -> Format:
    if texture.is_array:
        raise ArgumentError(f"expected {name} to be a 2D texture, or else a GpuTensor, but got {texture}")
    shape = 1, texture.height, texture.width, texture.texel.channels
    return Format(shape, texture.texel.data_type, DataLayout.BHWC4, texture)


@functools.lru_cache(maxsize=16)
def texture_type(format: Format) -> InputType:
    assert format.texture
    texel, sampler = format.texture.texel, TextureType(format.texture.sampler, format.texture.texel.is_srgb)
    if texel.is_integer:
        return InputType(
            format.shape, DTYPES[texel.data_type] if texel.holds_tensors else np.dtype(np.uint16), sampler, texel.bits
        )
    return InputType(format.shape, _FLOAT32, sampler, 8 if texel.name.endswith("F") else texel.bits)


def _with_elements(name: str, shape: Shape) -> Shape:
    if 0 in shape:
        raise ArgumentError(f"expected {name} to have elements, but got the shape {shape}")
    return shape
