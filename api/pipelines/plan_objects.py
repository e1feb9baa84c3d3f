"""Python's arrays, textures and GpuTensors as the inputs and outputs of a plan, whose formats are fixed."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..converters.formats import Format
from ..converters.object_def import DTYPES, FLOATS, DataLayout, DataType, ObjectDef, ObjectType
from ..converters.texture_formats import TEXELS_BY_FORMAT, TEXTURE_EXTERNAL_OES, TextureFormat
from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..core.quantization import Quantization
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.gl.plan_file import PlanFile, Port
from ..delegate.runtime.outputs import OutputPool
from ..delegate.runtime.tensors.handles import Object, OpenGlBuffer, OpenGlTexture
from ..delegate.runtime.tensors.new_objects import new_object, new_texture
from ..delegate.runtime.tensors.running import convert_object
from ..delegate.runtime.tensors.tensor import GpuTensor, are_alike, check_reach, check_writable
from ..delegate.runtime.tensors.ties import QuantisedInput
from ..interpreter.graph import Tensor, printable
from .arguments import Arguments, as_array, is_input, is_on_host


def format_of(port: Port) -> Format:
    """As it is now. A picture has the shape of its texels, in which 0 stands for any size."""
    tensor, texture = port.tensor, None
    if tensor.texture_target:
        texel = TEXELS_BY_FORMAT.get(tensor.texture_format)
        if texel is None:
            raise ArgumentError(f"{printable(port.name)} has no stated format, so it needs a texture of yours")
        extent = tensor.texture_width, tensor.texture_height, tensor.texture_layers or 1
        texture = TextureFormat(texel, *extent, tensor.texture_target)
    if texture and not tensor.layout:
        texel = texture.texel
        shape, scale = (1, texture.height, texture.width, texel.channels), 1 / 255 if texel.is_normalised else 1
        return Format(shape, texel.data_type, DataLayout.BHWC4, texture, scale)
    shape, kind = tuple(tensor.shape[0 : tensor.rank]), (DataType(tensor.data_type), DataLayout(tensor.layout))
    return Format(shape, *kind, texture, tensor.scale or 1.0, tensor.zero_point)


def is_picture(port: Port) -> bool:
    """Whether the plan samples it, so that it holds pixels and not the elements of a tensor."""
    return not port.tensor.layout


def new_tensor(context: Context, format: Format, obj: Object | None = None) -> GpuTensor:
    """In `obj`, or else in a new object."""
    kind = ObjectType.OPENGL_TEXTURE if format.texture else ObjectType.OPENGL_SSBO
    object_def = ObjectDef(format.data_type, format.layout, kind)
    if obj is None:
        obj = new_texture(context, format.texture) if format.texture else new_object(context, format.shape, object_def)
    scaling = (format.scale, format.zero_point) if _is_scaled(format) else None
    return GpuTensor(obj, object_def, format.shape, quantization=scaling)


class PlanObject:
    """Binds what a call gives for one input or output. The context is entered, and the signature is selected."""

    def __init__(self, context: Context, file: PlanFile, port: Port) -> None:
        self._context, self._file, self._port, self._name = context, file, port, printable(port.name)
        # Each keeps its objects for as long as the format stays the same.
        self._own = functools.lru_cache(1)(functools.partial(new_tensor, context))
        self._pool = functools.lru_cache(1)(functools.partial(_new_pool, context))

    def bind_input(self, value: Any) -> object:
        """Gives what has to be kept until after the run."""
        if not is_input(value):
            raise ArgumentError(
                f"expected {self._name} to be an array, a GpuTensor or a texture, but got {type(value).__name__}"
            )
        if isinstance(value, OpenGlTexture):
            return self._bind_texture(value)
        if is_picture(self._port):
            return self._bind_picture(value)
        wanted = format_of(self._port)
        if _is_scaled(wanted) and not wanted.texture and is_on_host(value):
            self._check_real_values(wanted, as_array(value))
        arguments = Arguments(self._context, [(self._name, value)])
        given, obj, staging = arguments.locations[0]
        if staging:
            staging.before_run()
        given = self._as_meant(given, wanted)
        if not _lie_alike(given, wanted):
            own = self._own(wanted)
            convert_object(self._context, given, obj, own.format_in(self._context, self._name), own.object)
            obj = own.object
        self._bind(obj)
        return arguments

    def bind_output(self, target: Any, holds_bools: bool) -> Callable[[], Any]:
        """Gives a function for after the run, which gives the result. `target` is the caller's object, or None."""
        if isinstance(target, OpenGlTexture):
            self._bind_texture(target)
            return lambda: target
        format, name = format_of(self._port), f"`out` for {self._name}"
        if target is None:
            pooled = None if format.texture else self._pool(format).take().object
            result = new_tensor(self._context, format, pooled)
            result.holds_bools = holds_bools
            self._bind(result.object)
            return lambda: result
        if not isinstance(target, np.ndarray | GpuTensor):
            raise ArgumentError(f"expected {name} to be a texture, a GpuTensor or an array, but got {target!r}")
        if not are_alike(target.shape, format.shape):
            raise ArgumentError(f"expected {name} to have the shape {format.shape}, but got {target.shape}")
        obj = target.object if isinstance(target, GpuTensor) else target
        check_writable(name, obj)
        if isinstance(target, GpuTensor):
            given = target.format_in(self._context, name)
        else:
            given = _array_format(name, target, format, holds_bools)
        is_usable = isinstance(target, GpuTensor) or (target.flags.c_contiguous and target.dtype != np.int64)
        if is_usable and _lie_alike(given, format):
            self._bind(obj)
            return lambda: target
        own = self._own(format)
        self._bind(own.object)

        def copy() -> Any:
            into = obj if is_usable else np.empty(target.shape, DTYPES[given.data_type])
            convert_object(self._context, format, own.object, given._replace(shape=format.shape), into)
            if into is not obj:
                np.copyto(np.asarray(target), np.asarray(into), casting="unsafe")
            return target

        return copy

    def _bind(self, obj: Object) -> None:
        if isinstance(obj, np.ndarray):
            self._file.bind_host(self._port, obj)
        elif isinstance(obj, OpenGlBuffer):
            self._file.bind_buffer(self._port, obj.id, obj.offset, obj.size)
        else:
            self._file.bind_texture(self._port, obj.id)

    def _bind_texture(self, texture: OpenGlTexture) -> OpenGlTexture:
        check_reach(self._context, self._name, texture)
        self._bind(texture)
        tensor = self._port.tensor
        if tensor.texture_target == TEXTURE_EXTERNAL_OES:
            size = tensor.texture_width, tensor.texture_height
            if all(size) and texture.size != size:  # which C cannot check, since GL does not tell it
                raise ArgumentError(f"{self._name} needs a texture of the size {size}, but got {texture.size}")
            self._file.set_transform(self._port, texture.packed_transform)
        return texture

    def _bind_picture(self, value: Any) -> object:
        if isinstance(value, GpuTensor) and isinstance(value.object, OpenGlTexture):
            return self._bind_texture(value.object)
        texture = format_of(self._port).texture
        assert texture
        texel, dtype = texture.texel, DTYPES[texture.texel.data_type]
        if not (is_on_host(value) and self._port.tensor.texel_size == texel.channels * dtype.itemsize):
            kind = "an external texture" if texture.is_external else f"a texture of {texel.name}"
            raise ArgumentError(f"expected {self._name} to be {kind}, but got {type(value).__name__}")
        array = as_array(value)
        pixels = array[0] if array.ndim == 4 and len(array) == 1 else array[..., None] if array.ndim == 2 else array
        if pixels.shape[2:] == (3,) and texel.name in ("RGBA8", "SRGB8_ALPHA8") and pixels.dtype == dtype:
            pixels = np.pad(pixels, [(0, 0), (0, 0), (0, 1)], constant_values=255)
        if pixels.shape[2:] != (texel.channels,) or pixels.dtype != dtype:
            raise ArgumentError(
                f"expected {self._name} to be a texture of {texel.name}, or {dtype} of the shape "
                f"(height, width, {texel.channels}), but got {array.dtype} {array.shape}"
            )
        pixels = np.ascontiguousarray(pixels)
        self._file.bind_host_picture(self._port, pixels, pixels.shape[1], pixels.shape[0])
        return pixels

    def _check_real_values(self, wanted: Format, values: Array) -> None:
        if values.dtype.kind == "f":
            quantization = Quantization((wanted.scale,), (wanted.zero_point,))
            QuantisedInput(self._name, quantization, DTYPES[wanted.data_type]).check_values(values)

    def _as_meant(self, given: Format, wanted: Format) -> Format:
        """Integers of the plan's own type are its stored values. Any others could be on any scale, and are refused."""
        is_stored = given.data_type == wanted.data_type and not _is_real(given)
        if not are_alike(given.shape, wanted.shape) or not (is_stored or (_is_real(given) and _is_real(wanted))):
            kinds = ["floats"] * _is_real(wanted) + [DTYPES[wanted.data_type].name] * (not wanted.is_float)
            raise ArgumentError(
                f"expected {self._name} to be {' or '.join(kinds)} of the shape {wanted.shape}, "
                f"but got {DTYPES[given.data_type]} {given.shape}"
            )
        if given.layout == DataLayout.BHWC:
            given = given._replace(shape=wanted.shape)
        return given._replace(scale=wanted.scale, zero_point=wanted.zero_point) if is_stored else given


def _new_pool(context: Context, format: Format) -> OutputPool:
    return OutputPool(context, Tensor(0, "", (format.nbytes,), np.dtype(np.uint8)))


def _array_format(name: str, array: Array, stored: Format, holds_bools: bool) -> Format:
    """An array takes the stored values in their own type, or real ones as float32."""
    own = np.dtype(bool) if holds_bools else DTYPES[stored.data_type]
    if array.dtype == own or (array.dtype == np.int64 and own == np.int32):
        return stored._replace(layout=DataLayout.BHWC, texture=None)
    if array.dtype == np.float32 and _is_real(stored):
        return Format(stored.shape)
    raise ArgumentError(f"expected {name} to be an array of {own}, but got {array.dtype}")


def _is_scaled(format: Format) -> bool:
    return (format.scale, format.zero_point) != (1, 0)


def _is_real(format: Format) -> bool:
    return format.data_type in FLOATS or _is_scaled(format)


def _lie_alike(given: Format, wanted: Format) -> bool:
    """Whether an object of one format serves as it is for the other. A plan has its scales as float32."""

    def essence(format: Format) -> object:
        texture = format.texture and format.texture._replace(is_storable=False)
        return format.data_type, format.order(), texture, np.float32(format.scale), format.zero_point

    return essence(given) == essence(wanted)
