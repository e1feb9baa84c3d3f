"""Makes the buffer, texture or array that a def describes."""

import numpy as np

from ....converters.formats import Format, Shape, fitting_texture
from ....converters.object_def import DTYPES, DataLayout, ObjectDef, ObjectType
from ....converters.texture_formats import TextureFormat
from ....core.plan import aligned
from ..gl.buffers import OwnedBuffer
from ..gl.context import Context
from ..gl.textures import OwnedTexture
from .handles import Allocation, Object, OpenGlBuffer, OpenGlTexture


def new_object(context: Context, shape: Shape, object_def: ObjectDef) -> Object:
    """A buffer or an array is filled with zeros. GL leaves the contents of a new texture undefined."""
    data_type, layout = object_def.data_type, object_def.data_layout
    format = Format(shape, data_type, layout)
    if object_def.object_type == ObjectType.CPU_MEMORY:
        return np.zeros(shape if layout == DataLayout.BHWC else format.stored_size, DTYPES[data_type])
    if object_def.object_type == ObjectType.OPENGL_SSBO:
        size = aligned(format.nbytes, 4)
        owned_buffer = OwnedBuffer(context, size, np.zeros(size, np.uint8))
        buffer = OpenGlBuffer(owned_buffer.id)
        buffer.allocation = Allocation(context, owned_buffer, size)
        return buffer

    return new_texture(context, fitting_texture(shape, data_type, layout))


def new_texture(context: Context, wanted: TextureFormat) -> OpenGlTexture:
    owned = OwnedTexture(context, wanted.target, wanted.texel.internal_format, wanted[1:4])
    texture = OpenGlTexture(owned.id, target=wanted.target, size=wanted[1:3])
    texture.allocation = Allocation(context, owned, Format((), wanted.texel.data_type, texture=wanted).nbytes)
    return texture
