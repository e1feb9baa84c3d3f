"""What an object's stored values mean to a model's tensor."""

import numpy as np

from ...converters.formats import Format, Scaling, implied_layout, make_format
from ...converters.object_def import DATA_TYPES, DTYPES, FLOATS, DataLayout, DataType, ObjectDef, ObjectType
from ...converters.texture_formats import TextureFormat, check_holds_tensors
from ...core.errors import ArgumentError
from ...interpreter.graph import Tensor, printable
from .tensors.ties import QuantisedInput

_FLOAT_BUFFER = ObjectDef(DataType.FLOAT32, DataLayout.BHWC, ObjectType.OPENGL_SSBO)
_INT_BUFFER = ObjectDef(DataType.INT32, DataLayout.BHWC, ObjectType.OPENGL_SSBO)


def name_of(tensor: Tensor) -> str:
    return printable(tensor.name) or f"tensor {tensor.index}"


def is_real(tensor: Tensor) -> bool:
    return tensor.dtype.kind == "f" or tensor.quantization is not None


def quantised_input(tensor: Tensor) -> QuantisedInput | None:
    return QuantisedInput(name_of(tensor), tensor.quantization, tensor.dtype) if tensor.quantization else None


def kernel_format(tensor: Tensor, *, padded: bool = False) -> Format:
    """The format in which kernels read and write it: real values as float32, and any others as int32."""
    data_type = DataType.FLOAT32 if is_real(tensor) else DataType.INT32
    return Format(tensor.shape, data_type, DataLayout.BHWC4 if padded else DataLayout.BHWC)


def stored_format(tensor: Tensor) -> Format | None:
    """That of the array which `get_tensor` gives. None if the GPU cannot read or write such an array."""
    data_type = DataType.UINT8 if tensor.dtype == np.bool_ else DATA_TYPES.get(tensor.dtype)
    if data_type is None or (tensor.quantization and tensor.quantization.per_channel):
        return None
    return format_for(tensor, ObjectDef(data_type, DataLayout.BHWC, ObjectType.CPU_MEMORY))


def format_for(tensor: Tensor, object_def: ObjectDef, texture: TextureFormat | None = None) -> Format:
    """The format of an object that is bound to `tensor`. Raises if that makes no sense."""
    scaling = scaling_for(tensor, object_def, texture)
    return make_format(name_of(tensor), tensor.shape, object_def.data_type, object_def.data_layout, texture, scaling)


def implied_def(tensor: Tensor, texture: TextureFormat | None) -> ObjectDef:
    """For a buffer or a texture that comes without a def."""
    if texture is None:
        return _FLOAT_BUFFER if is_real(tensor) else _INT_BUFFER
    data_type = texture.texel.data_type
    if texture.texel.is_normalised:
        stored = stored_format(tensor)
        if stored and stored.item_bytes == 1:
            data_type = stored.data_type
        elif is_real(tensor):
            data_type = DataType.FLOAT32
    return ObjectDef(data_type, implied_layout(tensor.shape, texture), ObjectType.OPENGL_TEXTURE)


def scaling_for(tensor: Tensor, object_def: ObjectDef, texture: TextureFormat | None = None) -> Scaling | None:
    """How the def's integers stand for the tensor's values. Raises if they, or its floats, cannot.

    A texture that is not given is one that the delegate is yet to allocate, and its bytes will be normalised.
    """
    if texture:
        check_holds_tensors(name_of(tensor), texture.texel)
    dtype, quantization, data_type = tensor.dtype, tensor.quantization, object_def.data_type
    is_normalised = texture.texel.is_normalised if texture else object_def.object_type == ObjectType.OPENGL_TEXTURE
    if dtype.kind not in "fiub":
        raise ArgumentError(f"expected a tensor of real numbers or bools, but {name_of(tensor)} holds {dtype}")
    is_bytes = is_normalised and DTYPES[data_type].itemsize == 1
    # A normalised texture's bytes mean the same to a tensor, whether the def sees them as signed or not.
    shift = 128 * ((dtype == np.int8) - (data_type == DataType.INT8)) if is_bytes else 0
    if data_type in FLOATS:
        if is_real(tensor):
            return None
        advice = f"DataType.{DATA_TYPES.get(dtype, DataType.INT32).name}"
    elif dtype.kind == "f":
        if is_bytes:
            return 1 / 255, shift
        advice = "DataType.FLOAT32 or FLOAT16, or a GpuTensor whose quantization says what its integers mean"
    elif quantization is None:
        return (1.0, shift) if shift else None
    elif quantization.per_channel or dtype not in DATA_TYPES:
        advice = "DataType.FLOAT32, for its real values"
    elif dtype == DTYPES[data_type] or (is_bytes and dtype.itemsize == 1):
        return quantization.scales[0], quantization.zero_points[0] + shift
    else:
        advice = f"DataType.{DATA_TYPES[dtype].name} for its stored values, or DataType.FLOAT32 for its real ones"
    kind = f"quantised {dtype}" if quantization else dtype
    raise ArgumentError(f"{name_of(tensor)} holds {kind}, which needs {advice}, but got DataType.{data_type.name}")
