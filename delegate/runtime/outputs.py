"""Where a pipeline's outputs go: into the caller's objects, or into buffers that no live GpuTensor still shows."""

import functools
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...converters.formats import Format, make_format
from ...converters.object_def import DATA_TYPES, DataLayout, DataType, ObjectDef, ObjectType
from ...converters.texture_formats import TextureFormat
from ...core.errors import ArgumentError
from ...core.plan import aligned
from ...interpreter.graph import Tensor
from .gl.buffers import OwnedBuffer
from .gl.context import Context
from .locations import Location, array_location
from .tensor_formats import implied_def, scaling_for
from .tensors.handles import Allocation, OpenGlBuffer, OpenGlTexture
from .tensors.tensor import GpuTensor, are_alike, check_reach, check_writable, written_last
from .tensors.ties import Ties

#: Buffers that an output keeps for reuse. Any more are freed with their GpuTensors.
_KEPT = 4


class OutputPool:
    def __init__(self, context: Context, tensor: Tensor) -> None:
        self._context = context
        self._tensor = tensor
        data_type = DataType.UINT8 if tensor.dtype == bool else DATA_TYPES.get(tensor.dtype, DataType.INT32)
        self._def = ObjectDef(data_type, DataLayout.BHWC, ObjectType.OPENGL_SSBO)
        self.format = Format(tensor.shape, data_type)
        self.size = aligned(self.format.nbytes, 4)
        self.buffers: list[_Pooled] = []

    def take(self) -> GpuTensor:
        for pooled in self.buffers:
            if pooled.handle() is None:
                break
        else:
            pooled = self._new_buffer()
        # Copies of checked objects are made in a fraction of the time that their constructors take.
        handle, result = OpenGlBuffer.__new__(OpenGlBuffer), GpuTensor.__new__(GpuTensor)
        handle.__dict__, result.__dict__ = pooled.handle_fields.copy(), pooled.tensor_fields.copy()
        result.object, result.ties, pooled.handle = handle, Ties(), weakref.ref(handle)
        return result

    def _new_buffer(self) -> "_Pooled":
        owned = OwnedBuffer(self._context, self.size)
        handle = OpenGlBuffer(owned.id)
        handle.allocation = Allocation(self._context, owned, self.size)
        result = GpuTensor(handle, self._def, self._tensor.shape)
        result.holds_bools = self._tensor.dtype == bool
        pooled = _Pooled(vars(handle), vars(result), weakref.ref(handle))
        if len(self.buffers) < _KEPT:
            self.buffers.append(pooled)
        return pooled


@dataclass(slots=True)
class _Pooled:
    handle_fields: dict[str, Any]
    tensor_fields: dict[str, Any]
    #: The handle that was last given out. The buffer is free once that is gone.
    handle: weakref.ref[OpenGlBuffer]


def given_sink(context: Context, tensor: Tensor, target: Any, sources: Sequence[Location]) -> Location:
    """For an object that the caller gave as `out`. The caller holds the context."""
    name = f"`out` for {tensor.name}"
    if isinstance(target, np.ndarray):
        is_widened = target.dtype == np.int64 and tensor.dtype == np.int32
        if target.shape != tensor.shape or not (target.dtype == tensor.dtype or is_widened):
            raise ArgumentError(
                f"expected {name} to be {tensor.dtype} of shape {tensor.shape}, but got {target.dtype} {target.shape}"
            )
        check_writable(name, target)
        return array_location(tensor.name, target)
    if isinstance(target, OpenGlTexture):
        check_reach(context, name, target)
        obj, format = target, texture_sink(name, tensor, target.describe(context, name))
    elif isinstance(target, GpuTensor):
        if not are_alike(tensor.shape, target.shape):
            raise ArgumentError(f"expected {name} to have the shape {tensor.shape}, but got {target.shape}")
        obj, format = target.object, target.format_in(context, name)  # type: ignore[assignment]
    else:
        raise ArgumentError(f"expected {name} to be a texture, a GpuTensor or an array, but got {target!r}")
    check_writable(name, obj)
    return Location(written_last(format, obj, *(source.object for source in sources)), obj)


@functools.lru_cache(maxsize=16)
def texture_sink(name: str, tensor: Tensor, texture: TextureFormat) -> Format:
    shape = (1,) * (4 - len(tensor.shape)) + tensor.shape
    size, channels = (1, texture.height, texture.width), texture.texel.channels
    shape = (*size, 1) if tensor.shape == size[1:] else shape
    if shape[:-1] != size or (shape[-1], channels) not in ((channels, channels), (3, 4)) or tensor.dtype == bool:
        raise ArgumentError(
            f"expected a picture of numbers with the shape {(*size, channels)} for {texture}, but {tensor.name} is "
            f"{tensor.dtype} {tensor.shape}: resize it with image_to_tensor(), or give a GpuTensor as `out`"
        )
    object_def = implied_def(tensor, texture)
    scaling = scaling_for(tensor, object_def, texture)
    return make_format(name, (*size, channels), object_def.data_type, DataLayout.BHWC4, texture, scaling)
