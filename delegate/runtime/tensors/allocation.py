"""Tensors in objects of glinfer's own."""

import numpy as np

from ....converters.formats import Shape
from ....converters.object_def import DTYPES, DataLayout, ObjectDef, ObjectType
from ..gl.context import Context
from .handles import Object, OpenGlTexture
from .new_objects import new_object
from .tensor import GpuTensor, convert


def allocate(context: Context, shape: Shape, object_def: ObjectDef) -> Object:
    """An object whose stored values are zero."""
    made, data_type = new_object(context, shape, object_def), object_def.data_type
    if isinstance(made, OpenGlTexture):
        host_def = ObjectDef(data_type, DataLayout.BHWC, ObjectType.CPU_MEMORY)
        convert(GpuTensor(np.zeros(shape, DTYPES[data_type]), host_def, shape), GpuTensor(made, object_def, shape))
    return made
