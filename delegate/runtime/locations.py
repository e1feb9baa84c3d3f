"""Where a run finds a tensor or leaves it."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ...converters.formats import Format
from ...converters.object_def import DTYPES
from ...core.arrays import Array
from ...core.errors import OpError
from ...interpreter.graph import Tensor
from .tensor_formats import kernel_format, stored_format
from .tensors.handles import Object


class StagingArray(NamedTuple):
    """An array of a type that the GPU lacks, and the float32 or int32 array through which it is copied."""

    tensor: Tensor
    stored: Array
    on_gpu: Array

    @property
    def only_widens(self) -> bool:
        """Whether `after_run` is a plain cast that cannot fail, as from int32 to the int64 of an ARG_MAX."""
        return not self.tensor.quantization and np.can_cast(self.on_gpu.dtype, self.stored.dtype)

    def before_run(self) -> None:
        self._cast(self.tensor.real_values(self.stored), self.on_gpu)

    def after_run(self) -> None:
        quantization = self.tensor.quantization
        values = quantization.to_stored(self.on_gpu, self.stored.dtype) if quantization else self.on_gpu
        self._cast(values, self.stored)

    def _cast(self, values: Array, into: Array) -> None:
        if into.dtype.kind in "iu" and values.size and not np.can_cast(values.dtype, into.dtype):
            self._check_range(int(values.min()), int(values.max()), into.dtype)
        with np.errstate(over="ignore"):
            np.copyto(into, values, casting="unsafe")

    def _check_range(self, low: int, high: int, dtype: np.dtype[Any]) -> None:
        bounds = np.iinfo(dtype)
        if low < bounds.min or high > bounds.max:
            raise OpError(
                f"{self.tensor} is {self.tensor.dtype} on the host and int32 on the GPU, so its values must fit "
                f"{dtype}, but they go from {low} to {high}"
            )


class Location(NamedTuple):
    format: Format
    object: Object
    staging: StagingArray | None = None


def kernel_zeros(tensor: Tensor) -> Array:
    return np.zeros(tensor.shape, DTYPES[kernel_format(tensor).data_type])


def staging_for(tensor: Tensor, array: Array) -> StagingArray:
    return StagingArray(tensor, array, kernel_zeros(tensor).reshape(array.shape))


def host_location(tensor: Tensor, array: Array) -> Location:
    """`array` holds the tensor's stored values."""
    format = stored_format(tensor)
    if format and array.flags.c_contiguous:
        return Location(format, array)
    staging = staging_for(tensor, array)
    return Location(kernel_format(tensor), staging.on_gpu, staging)


def array_location(name: str, array: Array) -> Location:
    """For an array of real values. It is found for each call of a pipeline, so its format is kept."""
    format = _array_format(array.shape, array.dtype)
    if format and array.flags.c_contiguous:
        return Location(format, array)
    return host_location(Tensor(0, name, array.shape, array.dtype), array)


@functools.lru_cache(maxsize=256)
def _array_format(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Format | None:
    return stored_format(Tensor(0, "", shape, dtype))
