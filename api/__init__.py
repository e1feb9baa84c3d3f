"""Run `.tflite` models on OpenGL compute shaders, inside your own graphics pipeline."""

import importlib
from typing import TYPE_CHECKING

from .core.errors import GlinferError
from .core.limits import DeviceLimits
from .interpreter.interpreter import Interpreter
from .interpreter.model_limits import ModelLimits
from .interpreter.ops.custom import custom_op
from .litert.loading import load_delegate

if TYPE_CHECKING:
    from . import vision
    from .converters.drawing import draw
    from .converters.object_def import DataLayout, DataType, ObjectDef, ObjectType
    from .converters.objects import OpenGlBuffer, OpenGlTexture
    from .converters.tensor import GpuTensor, convert
    from .delegate.runtime.gpu_delegate import GpuDelegate
    from .gl.context import Context
    from .gl.devices import list_devices
    from .gl.fences import Fence
    from .pipelines.control import cond
    from .pipelines.model import Model
    from .pipelines.pipeline import pipeline
    from .pipelines.state import State
    from .vision.sampling import image_to_tensor

    __version__: str

# Loaded on first use, so that the interpreter works on a machine with no GL.
_GL_NAMES = {
    "Context": ".gl.context",
    "DataLayout": ".converters.object_def",
    "DataType": ".converters.object_def",
    "Fence": ".gl.fences",
    "GpuDelegate": ".delegate.runtime.gpu_delegate",
    "GpuTensor": ".converters.tensor",
    "ObjectDef": ".converters.object_def",
    "ObjectType": ".converters.object_def",
    "OpenGlBuffer": ".converters.objects",
    "OpenGlTexture": ".converters.objects",
    "convert": ".converters.tensor",
    "draw": ".converters.drawing",
    "image_to_tensor": ".vision.sampling",
    "Model": ".pipelines.model",
    "State": ".pipelines.state",
    "cond": ".pipelines.control",
    "pipeline": ".pipelines.pipeline",
    "list_devices": ".gl.devices",
}

__all__ = [
    "Context",
    "DataLayout",
    "DataType",
    "DeviceLimits",
    "Fence",
    "GlinferError",
    "GpuDelegate",
    "GpuTensor",
    "Interpreter",
    "Model",
    "ModelLimits",
    "ObjectDef",
    "ObjectType",
    "OpenGlBuffer",
    "OpenGlTexture",
    "State",
    "cond",
    "convert",
    "custom_op",
    "draw",
    "image_to_tensor",
    "list_devices",
    "load_delegate",
    "pipeline",
    "vision",
]


def __getattr__(name: str) -> object:
    if name == "vision":
        return importlib.import_module(".vision", __name__)
    if name == "__version__":  # importlib.metadata is slow to import
        return importlib.import_module("importlib.metadata").version("glinfer")
    if name not in _GL_NAMES:
        raise AttributeError(f"module 'glinfer' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_GL_NAMES[name], __name__), name)
    return value
