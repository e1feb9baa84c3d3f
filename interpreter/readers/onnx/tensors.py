"""ONNX's tensors and their types."""

import math
from typing import Any

import numpy as np
import onnx

from ....core.arrays import Array
from ....core.errors import ModelError
from ...graph import Tensor, printable
from ...graph.limits import ModelLimits
from .wire import Parsed

_T = onnx.TensorProto
#: The types that NumPy lacks, and those that stand in for them.
_STAND_INS = {"bfloat16": np.float32, "int4": np.int8, "uint4": np.uint8}
_ORDINARY = {
    *(_T.FLOAT, _T.FLOAT16, _T.DOUBLE, _T.BOOL),
    *(_T.INT8, _T.INT16, _T.INT32, _T.INT64, _T.UINT8, _T.UINT16, _T.UINT32, _T.UINT64),
}
_SUPPORTED = {*_ORDINARY, _T.BFLOAT16, _T.INT4, _T.UINT4}


class Weights:
    """Gives the values of the file's tensors. Each is decoded once, and most are views of the file's bytes."""

    def __init__(self, file: Parsed, limits: ModelLimits) -> None:
        self._attachments, self._limits = file.attachments, limits
        # A message cannot be hashed. It keeps its id for as long as it is held here.
        self._values: dict[int, tuple[onnx.TensorProto, Array]] = {
            id(tensor): (tensor, self._decode(tensor, raw))
            for tensor, raw in zip(file.model.graph.initializer, file.raw_data, strict=True)
        }

    def __getitem__(self, tensor: onnx.TensorProto) -> Array:
        if id(tensor) not in self._values:
            self._values[id(tensor)] = tensor, self._decode(tensor, None)
        return self._values[id(tensor)][1]

    def _decode(self, tensor: onnx.TensorProto, raw: memoryview | None) -> Array:
        dtype, name, shape = dtype_of(tensor.data_type), printable(text(tensor.name)), list(tensor.dims)
        self._limits.check("max_rank", len(shape))
        self._limits.check("max_memory_bytes", math.prod(abs(size) or 1 for size in shape) * dtype.itemsize)
        try:
            if min(shape, default=0) < 0:
                raise ValueError("a size is negative")
            if (entries := external_entries(tensor)) is not None:
                raw = self._external(name, entries)
                raw = raw if "length" in entries else raw[: math.prod(shape) * dtype.itemsize]
            if raw is not None and tensor.data_type in _ORDINARY:
                return np.frombuffer(raw, dtype).reshape(shape)
            if raw is not None:
                tensor = _T(data_type=tensor.data_type, dims=shape, raw_data=bytes(raw))
            return onnx.numpy_helper.to_array(tensor)
        except ModelError:
            raise
        except (ValueError, TypeError) as error:
            raise ModelError(f"the model is damaged: '{name}' does not hold {shape} values of {dtype}") from error

    def _external(self, name: str, entries: dict[str, str]) -> memoryview:
        if (data := self._attachments.get(location := entries.get("location", ""))) is None:
            raise ModelError(
                f"the values of '{name}' are in the file '{printable(location)}': pass the model's path, not its bytes"
            )
        offset, length = int(entries.get("offset", 0)), int(entries.get("length", len(data)))
        if min(offset, length) < 0:
            raise ValueError("a place is negative")
        return data[offset:][:length]


def external_entries(tensor: onnx.TensorProto) -> dict[str, str] | None:
    """Where the values lie, if they are in another file."""
    is_external = tensor.data_location == _T.EXTERNAL
    return {text(entry.key): text(entry.value) for entry in tensor.external_data} if is_external else None


def text(field: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def dtype_of(element_type: int) -> np.dtype[Any]:
    if element_type not in _SUPPORTED:
        name = _T.DataType.Name(element_type) if element_type in _T.DataType.values() else f"number {element_type}"
        raise ModelError(f"expected tensors of bools, integers, or floats of 16 bits or more, but got the type {name}")
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element_type))


def working_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Between a model's inputs and outputs all floats are float32. The compiler decides where float16 is enough."""
    return np.dtype(np.float32 if dtype.kind == "f" else _STAND_INS.get(dtype.name, dtype))


def declared_tensor(entry: onnx.ValueInfoProto) -> Tensor:
    """An input or output as the file declares it. Open sizes are 1 until they are given, as in a `.tflite` file.

    One whose rank is left open is dynamic, and stands as a vector.
    """
    declared, name = entry.type.tensor_type, text(entry.name)
    if declared.elem_type not in _ORDINARY:
        kind = entry.type.WhichOneof("value")
        got = dtype_of(declared.elem_type) if kind == "tensor_type" else kind
        raise ModelError(f"expected '{printable(name)}' to be a tensor of a type that NumPy has, but got {got}")
    has_rank = declared.HasField("shape")
    signature = (
        tuple(size.dim_value if size.dim_value > 0 else -1 for size in declared.shape.dim) if has_rank else (-1,)
    )
    shape = tuple(map(abs, signature))
    return Tensor(0, name, shape, dtype_of(declared.elem_type), shape_signature=signature, is_dynamic=not has_rank)


def type_proto(tensor: Tensor | None) -> onnx.TypeProto:
    if not isinstance(tensor, Tensor):
        return onnx.TypeProto()
    shape = [None if size < 0 else size for size in tensor.shape_signature] if tensor.is_dynamic else tensor.shape
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(tensor.dtype), shape)
