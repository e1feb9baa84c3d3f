"""The value that stands for a tensor."""

import math

import numpy as np

from ....interpreter.graph import Shape, Tensor
from ..ir.constants import Constant
from ..ir.expressions import FLOAT, INT, ElementType
from ..ir.value import Input, Value, slices_of

_INT32 = np.iinfo(np.int32)


class Values(dict[Tensor, Value]):
    """Of the tensors that are computed so far. A constant is converted when it is first asked for."""

    def __missing__(self, tensor: Tensor) -> Value:
        data = tensor.real_data()
        assert data is not None, f"{tensor} is read before it is computed"
        if data.dtype == np.int64:
            # Clipping can change only an index: the support check refuses any other int64 constant beyond 32 bits.
            data = np.asarray(data.clip(_INT32.min, _INT32.max))
        self[tensor] = value = Constant(data)
        value.shape, value.is_size = tensor.shape or (1,), tensor.follows_sizes
        value.symbol = tensor.symbols[0] if tensor.follows_sizes and len(tensor.symbols) == 1 else None
        return value


def type_of(tensor: Tensor) -> ElementType:
    return FLOAT if tensor.dtype.kind == "f" or tensor.quantization else INT


def input_for(tensor: Tensor) -> Input:
    return Input(tensor.shape, type_of(tensor))


def padded_size(shape: Shape) -> int:
    """The elements of a tensor whose channels are padded to whole slices."""
    return math.prod(shape[:-1]) * 4 * slices_of(shape[-1] if shape else 1)
