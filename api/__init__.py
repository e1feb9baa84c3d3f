"""Run `.tflite` models on OpenGL compute shaders, inside your own graphics pipeline."""

import importlib
from typing import TYPE_CHECKING

from .core.errors import GlinferError
from .core.limits import DeviceLimits
from .interpreter.interpreter import Interpreter
from .interpreter.model_limits import ModelLimits
from .interpreter.ops.custom import custom_op

if TYPE_CHECKING:
    from .gl.context import Context

# Loaded on first use, so that the interpreter works on a machine with no GL.
_GL_NAMES = {
    "Context": ".gl.context",
}

__all__ = [
    "Context",
    "DeviceLimits",
    "GlinferError",
    "Interpreter",
    "ModelLimits",
    "custom_op",
]


def __getattr__(name: str) -> object:
    if name not in _GL_NAMES:
        raise AttributeError(f"module 'glinfer' has no attribute {name!r}")
    return getattr(importlib.import_module(_GL_NAMES[name], __name__), name)
