"""A glfw window as a surface, with OpenGL ES through EGL as on a phone. It is made and closed on the main thread."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import glfw

import glinfer

from . import AppError
from .sources import Size


class Window:
    def __init__(self, size: Size) -> None:
        self._events: list[str] = []
        if not glfw.init():
            raise AppError("expected a display to open a window on (--headless needs none), but found none")
        glfw.window_hint(glfw.CLIENT_API, glfw.OPENGL_ES_API)
        glfw.window_hint(glfw.CONTEXT_CREATION_API, glfw.EGL_CONTEXT_API)
        glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
        glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 1)
        scale = min(1, 1280 / size[0], 720 / size[1])
        self._open((max(1, round(scale * size[0])), max(1, round(scale * size[1]))))

    @contextmanager
    def current(self) -> Iterator[None]:
        glfw.make_context_current(self.handle)
        try:
            with closing(glinfer.Context.current()):  # which frees what glinfer keeps in the context, and no more
                yield
        finally:
            glfw.make_context_current(None)

    def swap(self) -> None:
        glfw.swap_buffers(self.handle)

    def show_status(self, status: str) -> None:
        glfw.set_window_title(self.handle, status)

    def wait_for_events(self) -> list[str]:
        """Each is a key's letter, "hidden", "shown" or "redraw". Closing the window counts as Q."""
        glfw.wait_events_timeout(0.1)
        self.size = glfw.get_framebuffer_size(self.handle)
        events, self._events = self._events, []
        return events

    def recreate(self) -> None:
        """glfw ties a context to its window, so both are replaced."""
        size = glfw.get_window_size(self.handle)
        glfw.destroy_window(self.handle)
        self._open(size)

    def close(self) -> None:
        glfw.terminate()

    def _open(self, size: Size) -> None:
        if not (handle := glfw.create_window(*size, "glinfer", None, None)):
            raise AppError("expected a window with OpenGL ES 3.1, but the driver gave none")
        self.handle, self.size = handle, glfw.get_framebuffer_size(handle)
        glfw.set_key_callback(handle, self._on_key)
        glfw.set_window_refresh_callback(handle, lambda _: self._events.append("redraw"))
        glfw.set_window_close_callback(handle, lambda _: self._events.append("q"))
        glfw.set_window_iconify_callback(handle, lambda _, on: self._events.append("hidden" if on else "shown"))

    def _on_key(self, _: object, key: int, scancode: int, action: int, modifiers: int) -> None:
        if action == glfw.PRESS:
            self._events.append("q" if key == glfw.KEY_ESCAPE else glfw.get_key_name(key, scancode) or "")
