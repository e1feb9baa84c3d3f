"""A glfw window as a surface, with OpenGL ES through EGL as on a phone."""

import contextlib
import warnings
from collections.abc import Iterator
from ctypes import c_uint
from typing import Any

import glfw
from OpenGL import GL

import glinfer

from . import egl
from .errors import AppError
from .graphics import Size

_GL_CONTEXT_LOST = 0x0507


class Window:
    """Made and closed on the main thread."""

    def __init__(self, size: Size) -> None:
        self._events: list[str] = []
        with _glfw_errors("a display to open a window on (--headless needs none)"):
            glfw.init()
        try:
            self._open(size)
        except AppError:
            glfw.terminate()
            raise

    def events(self, seconds: float) -> list[str]:
        """Waits for some: a key's letter, "hidden", "shown" or "redraw". Closing the window counts as Q."""
        glfw.wait_events_timeout(seconds)
        events, self._events = self._events, []
        return events

    def set_title(self, title: str) -> None:
        glfw.set_window_title(self.handle, title)

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        glfw.make_context_current(self.handle)
        try:
            glfw.swap_interval(1)
            self._tells_of_resets = glfw.extension_supported("GL_EXT_robustness")
            with contextlib.closing(glinfer.Context.current()):  # frees what glinfer keeps in it, and no more
                yield
        finally:
            glfw.make_context_current(None)

    def bind(self) -> None:
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, 0)

    def swap(self) -> None:
        glfw.swap_buffers(self.handle)

    def is_lost(self) -> bool:
        """The status may be told only once, and to glinfer. From then on every command fails."""
        if self._tells_of_resets and egl.function("glGetGraphicsResetStatusEXT", c_uint)():
            return True
        egl.function("glFlush")()
        return bool(egl.function("glGetError", c_uint)() == _GL_CONTEXT_LOST)

    def recreate(self) -> None:
        """glfw ties a context to its window, so both are replaced."""
        size = glfw.get_window_size(self.handle)
        glfw.destroy_window(self.handle)
        self._open(size)

    def close(self) -> None:
        glfw.terminate()

    def _open(self, size: Size) -> None:
        glfw.window_hint(glfw.CLIENT_API, glfw.OPENGL_ES_API)
        glfw.window_hint(glfw.CONTEXT_CREATION_API, glfw.EGL_CONTEXT_API)
        glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
        glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 1)
        try:
            self.handle = _create_window(size, glfw.LOSE_CONTEXT_ON_RESET)
        except AppError:  # not every driver tells of resets, and Mesa 22 refuses the way in which glfw asks
            self.handle = _create_window(size, glfw.NO_ROBUSTNESS)
        self.size: Size = glfw.get_framebuffer_size(self.handle)
        glfw.set_key_callback(self.handle, self._on_key)
        glfw.set_framebuffer_size_callback(self.handle, self._on_resize)
        glfw.set_window_refresh_callback(self.handle, lambda _: self._events.append("redraw"))
        glfw.set_window_close_callback(self.handle, lambda _: self._events.append("q"))
        glfw.set_window_iconify_callback(self.handle, lambda _, on: self._events.append("hidden" if on else "shown"))

    def _on_key(self, _: object, key: int, scancode: int, action: int, modifiers: int) -> None:
        if action == glfw.PRESS:
            self._events.append("q" if key == glfw.KEY_ESCAPE else glfw.get_key_name(key, scancode) or "")

    def _on_resize(self, _: object, width: int, height: int) -> None:
        self.size = width, height
        self._events.append("redraw")


def _create_window(size: Size, robustness: int) -> Any:
    glfw.window_hint(glfw.CONTEXT_ROBUSTNESS, robustness)
    with _glfw_errors("a window with OpenGL ES 3.1"):
        return glfw.create_window(*size, "glinfer", None, None)


@contextlib.contextmanager
def _glfw_errors(expected: str) -> Iterator[None]:
    """glfw's binding reports errors as warnings."""
    try:
        with warnings.catch_warnings(action="error", category=glfw.GLFWError):
            yield
    except glfw.GLFWError as error:
        raise AppError(f"expected {expected}, but got: {error}") from None
