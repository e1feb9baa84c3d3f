"""The few EGL and extension functions that the app calls, looked up as NDK code does."""

import ctypes
import functools
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import c_int, c_uint, c_void_p
from typing import Any

from .errors import AppError

_GL_TEXTURE_2D_KHR, _IMAGE_PRESERVED_KHR, _NONE = 0x30B1, 0x30D2, 0x3038


@functools.cache
def function(name: str, result: Any = None, *parameters: Any) -> Callable[..., Any]:
    library = ctypes.CDLL("libEGL.so.1")
    library.eglGetProcAddress.restype = c_void_p
    address = library.eglGetProcAddress(name.encode())
    if not address:
        raise AppError(f"expected the driver to have {name}, but it does not")
    return ctypes.CFUNCTYPE(result, *parameters)(address)


def make_image(scope: ExitStack, texture: int) -> int:
    """An EGLImage with the same memory as a 2D texture of the current context."""
    display, context = (function(name, c_void_p)() for name in ("eglGetCurrentDisplay", "eglGetCurrentContext"))
    create = function("eglCreateImageKHR", c_void_p, c_void_p, c_void_p, c_uint, c_void_p, c_void_p)
    image: int = create(display, context, _GL_TEXTURE_2D_KHR, texture, (c_int * 3)(_IMAGE_PRESERVED_KHR, 1, _NONE))
    if not image:
        error = function("eglGetError", c_int)()
        raise AppError(f"expected an EGLImage (EGL_KHR_gl_texture_2D_image), but got EGL error {error:#x}")
    scope.callback(function("eglDestroyImageKHR", c_uint, c_void_p, c_void_p), display, image)
    return image


def attach_image(target: int, image: int) -> None:
    """Makes the texture that is bound to `target` show the image."""
    function("glEGLImageTargetTexture2DOES", None, c_uint, c_void_p)(target, image)


def release_thread() -> None:
    """Frees what EGL keeps for this thread, which is about to end."""
    function("eglReleaseThread", c_uint)()
