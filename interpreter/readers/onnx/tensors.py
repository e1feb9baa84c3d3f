"""ONNX's tensors and their types."""

from typing import Any

import numpy as np
import onnx

from ....core.arrays import Array
from ....core.errors import ModelError
from ...graph import Tensor, printable


class Weights:
    """Gives the values of the file's tensors."""

    def __getitem__(self, tensor: onnx.TensorProto) -> Array:
        if onnx.external_data_helper.uses_external_data(tensor):
            raise ModelError(f"the values of '{printable(tensor.name)}' are in another file")
        return onnx.numpy_helper.to_array(tensor)


def dtype_of(element_type: int) -> np.dtype[Any]:
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element_type))


def declared_tensor(entry: onnx.ValueInfoProto) -> Tensor:
    """An input or output as the file declares it. Open sizes are 1 until they are given, as in a `.tflite` file."""
    declared = entry.type.tensor_type
    signature = tuple(size.dim_value if size.dim_value > 0 else -1 for size in declared.shape.dim)
    return Tensor(0, entry.name, tuple(map(abs, signature)), dtype_of(declared.elem_type), shape_signature=signature)


def type_proto(tensor: Tensor | None) -> onnx.TypeProto:
    if tensor is None:
        return onnx.TypeProto()
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape)
