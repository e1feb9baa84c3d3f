"""The EGL functions that the app calls, looked up as NDK code does, and threads that have contexts of their own."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from ctypes import c_int, c_uint, c_void_p
from typing import Any

import glinfer

from . import AppError

_GL_TEXTURE_2D_KHR, _IMAGE_PRESERVED_KHR, _NONE = 0x30B1, 0x30D2, 0x3038
_LIBRARY = ctypes.CDLL("libEGL.so.1")
_LIBRARY.eglGetProcAddress.restype = c_void_p


def function(name: str, result: Any = None, *parameters: Any) -> Callable[..., Any]:
    if not (address := _LIBRARY.eglGetProcAddress(name.encode())):
        raise AppError(f"expected the driver to have {name}, but it does not")
    return ctypes.CFUNCTYPE(result, *parameters)(address)


def make_image(scope: ExitStack, texture: int) -> int:
    """An EGLImage with the same memory as a 2D texture of the current context."""
    display, context = (function(name, c_void_p)() for name in ("eglGetCurrentDisplay", "eglGetCurrentContext"))
    create = function("eglCreateImageKHR", c_void_p, c_void_p, c_void_p, c_uint, c_void_p, c_void_p)
    image: int = create(display, context, _GL_TEXTURE_2D_KHR, texture, (c_int * 3)(_IMAGE_PRESERVED_KHR, 1, _NONE))
    if not image:
        raise AppError(f"expected an EGLImage of a texture, but got EGL error {function('eglGetError', c_int)():#x}")
    scope.callback(function("eglDestroyImageKHR", c_uint, c_void_p, c_void_p), display, image)
    return image


def release_thread() -> None:
    """Frees what EGL keeps for this thread, which is about to end."""
    function("eglReleaseThread", c_uint)()


def start_thread(scope: ExitStack, name: str) -> ThreadPoolExecutor:
    """Android's HandlerThread, with a context that shares the current one's objects. It ends when `scope` closes."""
    context, on_thread = glinfer.Context.current().shared(), ExitStack()
    on_thread.callback(release_thread)
    on_thread.enter_context(closing(context))
    thread = scope.enter_context(ThreadPoolExecutor(1, name))
    scope.callback(lambda: thread.submit(on_thread.close).result())
    thread.submit(on_thread.enter_context, context).result()
    return thread
