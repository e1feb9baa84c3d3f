"""Run `.tflite` and `.onnx` models on OpenGL compute shaders, inside your own graphics pipeline."""

import importlib
from typing import TYPE_CHECKING

from .core.errors import ArgumentError, DeviceError, ExportError, GlinferError, ModelError, OpError, StateError
from .core.limits import DeviceLimits
from .delegate.litert.loading import load_delegate
from .interpreter.custom import custom_op
from .interpreter.graph.limits import ModelLimits
from .interpreter.interpreter import Interpreter

if TYPE_CHECKING:
    from . import tasks, vision
    from .converters.object_def import DataLayout, DataType, ObjectDef, ObjectType
    from .delegate.runtime.gl.context import Context
    from .delegate.runtime.gl.devices import list_devices
    from .delegate.runtime.gl.fences import Fence
    from .delegate.runtime.gpu_delegate import GpuDelegate
    from .delegate.runtime.tensors.drawing import draw
    from .delegate.runtime.tensors.handles import OpenGlBuffer, OpenGlTexture
    from .delegate.runtime.tensors.tensor import GpuTensor, convert
    from .pipelines.control import cond
    from .pipelines.kernels import kernel
    from .pipelines.loaded_plan import load_plan
    from .pipelines.loops import map, scan
    from .pipelines.model import Model
    from .pipelines.pictures import Picture
    from .pipelines.pipeline import pipeline
    from .pipelines.state import State
    from .vision.sampling import image_to_tensor

    __version__: str

# Loaded on first use, so that the interpreter works on a machine with no GL.
_GL_NAMES = {
    "Context": ".delegate.runtime.gl.context",
    "DataLayout": ".converters.object_def",
    "DataType": ".converters.object_def",
    "Fence": ".delegate.runtime.gl.fences",
    "GpuDelegate": ".delegate.runtime.gpu_delegate",
    "GpuTensor": ".delegate.runtime.tensors.tensor",
    "ObjectDef": ".converters.object_def",
    "ObjectType": ".converters.object_def",
    "OpenGlBuffer": ".delegate.runtime.tensors.handles",
    "OpenGlTexture": ".delegate.runtime.tensors.handles",
    "convert": ".delegate.runtime.tensors.tensor",
    "draw": ".delegate.runtime.tensors.drawing",
    "image_to_tensor": ".vision.sampling",
    "Model": ".pipelines.model",
    "Picture": ".pipelines.pictures",
    "State": ".pipelines.state",
    "cond": ".pipelines.control",
    "kernel": ".pipelines.kernels",
    "load_plan": ".pipelines.loaded_plan",
    "map": ".pipelines.loops",
    "scan": ".pipelines.loops",
    "pipeline": ".pipelines.pipeline",
    "list_devices": ".delegate.runtime.gl.devices",
}

__all__ = [
    "ArgumentError",
    "Context",
    "DataLayout",
    "DataType",
    "DeviceError",
    "DeviceLimits",
    "ExportError",
    "Fence",
    "GlinferError",
    "GpuDelegate",
    "GpuTensor",
    "Interpreter",
    "Model",
    "ModelError",
    "ModelLimits",
    "ObjectDef",
    "ObjectType",
    "OpError",
    "OpenGlBuffer",
    "OpenGlTexture",
    "Picture",
    "State",
    "StateError",
    "cond",
    "convert",
    "custom_op",
    "draw",
    "image_to_tensor",
    "kernel",
    "list_devices",
    "load_delegate",
    "load_plan",
    "map",
    "pipeline",
    "scan",
    "tasks",
    "vision",
]


def __getattr__(name: str) -> object:
    if name in ("tasks", "video", "vision"):
        return importlib.import_module(f".{name}", __name__)
    if name == "__version__":  # importlib.metadata is slow to import
        return importlib.import_module("importlib.metadata").version("glinfer")
    if name not in _GL_NAMES:
        raise AttributeError(f"module 'glinfer' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_GL_NAMES[name], __name__), name)
    return value
