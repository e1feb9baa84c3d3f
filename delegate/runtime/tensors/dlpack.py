"""DLPack between GL objects and CUDA memory, by copies on the GPU. NumPy deals with host memory."""

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from typing import Any, NamedTuple

import numpy as np

from ....converters.formats import Format, Shape
from ....converters.object_def import DataLayout
from ....core.errors import ArgumentError, DeviceError, ExportError
from ....core.plan import aligned
from ..gl.context import Context
from ..gl.cuda import DEFAULT_STREAM, CudaMemory, CudaStaging, staging_of
from .handles import Object, OpenGlBuffer
from .running import convert_object

#: Values of DLDeviceType.
CPU, CUDA, CUDA_MANAGED = 1, 2, 13
#: By DLDataTypeCode.
_TYPE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_TYPES = ("float32", "float16", "int32", "int8", "uint8", "bool")

_pointer_in = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class CudaArray(NamedTuple):
    """Another library's tensor, which is ready on the default stream."""

    address: int
    shape: Shape
    dtype: np.dtype[Any]
    #: Keeps the memory alive. It is never marked as used, so its own destructor releases the tensor.
    capsule: object


def is_on_cuda(value: object) -> bool:
    ask = getattr(value, "__dlpack_device__", None)
    return bool(ask and ask()[0] in (CUDA, CUDA_MANAGED))


def borrow(context: Context, name: str, value: Any) -> CudaArray:
    ordinal = staging_of(context).device.ordinal
    if (device := value.__dlpack_device__()[1]) != ordinal:
        raise ArgumentError(f"expected {name} on CUDA device {ordinal}, where the GL context is, but got {device}")
    capsule = value.__dlpack__(stream=DEFAULT_STREAM)
    tensor = _DLTensor.from_address(_pointer_in(capsule, b"dltensor"))
    shape = tuple(tensor.shape[axis] for axis in range(tensor.ndim))
    kind = _TYPE_NAMES.get(tensor.type_code, f"type {tensor.type_code} of ")
    if (type_name := kind if kind == "bool" else f"{kind}{tensor.bits}") not in _TYPES or tensor.lanes != 1:
        raise ArgumentError(f"expected {name} to be one of {', '.join(_TYPES)}, but got {type_name}: cast it first")
    strides = tuple(tensor.strides[axis] for axis in range(tensor.ndim if tensor.strides and all(shape) else 0))
    if any(shape[axis] > 1 and stride != math.prod(shape[axis + 1 :]) for axis, stride in enumerate(strides)):
        raise ArgumentError(
            f"expected {name} to be contiguous, but got the strides {strides} for the shape {shape}: "
            "call its contiguous() or ascontiguousarray() first"
        )
    return CudaArray(tensor.data + tensor.byte_offset, shape, np.dtype(type_name), capsule)


def copy_from_cuda(context: Context, source: CudaArray, format: Format, into: Object) -> None:
    staging = staging_of(context)
    dense, buffer = _staged(context, staging, format)
    staging.copy_in(source.address, dense.nbytes)
    convert_object(context, dense, buffer, format, into)


def copy_to_cuda(context: Context, format: Format, source: Object, dtype: np.dtype[Any], stream: int | None) -> object:
    """Gives a capsule. DLPack's stream -1 names no stream that could be made to wait, so then the host waits."""
    if not format.nbytes:
        raise ExportError(f"expected a tensor with elements, but got the shape {format.shape}")
    staging, is_unnamed = staging_for_export(context), stream == -1
    dense, buffer = _staged(context, staging, format)
    convert_object(context, format, source, dense, buffer)
    memory = staging.copy_out(dense.nbytes, stream if stream and not is_unnamed else DEFAULT_STREAM, waits=is_unnamed)
    return _capsule_of(memory, format.shape, dtype, staging.device.ordinal)


def staging_for_export(context: Context) -> CudaStaging:
    try:
        return staging_of(context)
    except DeviceError as error:
        raise ExportError(f"DLPack reaches a GL object only through CUDA: {error}. Its numpy() downloads it.") from None


def _staged(context: Context, staging: CudaStaging, format: Format) -> tuple[Format, OpenGlBuffer]:
    dense = format._replace(layout=DataLayout.BHWC, texture=None)
    return dense, OpenGlBuffer(staging.buffer(context, aligned(dense.nbytes, 4)))


class _Described:
    def __init__(self, memory: CudaMemory, shape: Shape, dtype: np.dtype[Any]) -> None:
        self.memory = memory
        self.__array_interface__ = {"version": 3, "data": (memory.address, False), "shape": shape, "typestr": dtype.str}


def _capsule_of(memory: CudaMemory, shape: Shape, dtype: np.dtype[Any], ordinal: int) -> object:
    """NumPy makes it, from an array that is never read, so that its deleter lets go of `memory` on any thread."""
    capsule = np.asarray(_Described(memory, shape, dtype)).__dlpack__()
    tensor = _DLTensor.from_address(_pointer_in(capsule, b"dltensor"))
    tensor.device_type, tensor.device_id = CUDA, ordinal
    return capsule
