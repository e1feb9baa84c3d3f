"""The window of `--show`."""

import time
import warnings
from typing import Any

import numpy as np

from ..converters.object_def import DataLayout, DataType, ObjectDef, ObjectType
from ..core.arrays import Array
from ..core.errors import ArgumentError, DeviceError
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.tensors.drawing import draw
from ..delegate.runtime.tensors.tensor import GpuTensor

#: The window opens at the picture's size, or within this share of the screen.
_SHARE_OF_SCREEN = 0.8
_BYTES = ObjectDef(DataType.UINT8, DataLayout.BHWC, ObjectType.CPU_MEMORY)


class Preview:
    """It has a context of its own, so that `--device` and `--cpu` mean what they do without it.

    Closing it, or pressing Escape or Q, is as Ctrl-C is.
    """

    def __init__(self) -> None:
        try:
            import glfw
        except ImportError as error:
            raise ArgumentError(f"--show needs glfw, from pip install 'glinfer[video]': {error}") from error
        self._glfw = glfw
        with warnings.catch_warnings(record=True, action="always") as problems:  # which is how glfw reports
            self._window = glfw.init() and self._create()
        if not self._window:
            glfw.terminate()
            raise DeviceError(f"could not open a window: {problems[0].message if problems else 'glfw gave no reason'}")
        glfw.make_context_current(self._window)
        glfw.swap_interval(0)
        glfw.set_key_callback(self._window, self._on_key)
        self._context = Context.current()
        self._pixels = np.zeros((0, 0, 3), np.uint8)
        self._aspect, self._has_key = 0.0, False

    def show(self, pixels: Array, pixel_aspect: float = 1.0) -> None:
        """`pixels` are RGB bytes."""
        glfw, aspect = self._glfw, pixel_aspect * pixels.shape[1] / pixels.shape[0]
        if aspect != self._aspect:
            screen = glfw.get_video_mode(glfw.get_primary_monitor()).size
            height = min(max(len(pixels), 240), _SHARE_OF_SCREEN * min(screen.height, screen.width / aspect))
            glfw.set_window_size(self._window, max(1, round(height * aspect)), max(1, round(height)))
            glfw.show_window(self._window)
        self._pixels, self._aspect = np.ascontiguousarray(pixels), aspect
        self._refresh()

    def wait_for_key(self) -> None:
        self._has_key = False
        while not self._has_key:
            time.sleep(0.03)
            self._refresh()

    def close(self) -> None:
        self._context.close()
        self._glfw.terminate()

    def _create(self) -> Any:
        glfw = self._glfw
        glfw.window_hint(glfw.VISIBLE, False)
        glfw.window_hint(glfw.CLIENT_API, glfw.OPENGL_ES_API)
        glfw.window_hint(glfw.CONTEXT_CREATION_API, glfw.EGL_CONTEXT_API)
        glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
        glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 1)
        return glfw.create_window(320, 240, "glinfer", None, None)

    def _refresh(self) -> None:
        glfw = self._glfw
        glfw.poll_events()
        if glfw.window_should_close(self._window):
            raise KeyboardInterrupt
        across, down = glfw.get_framebuffer_size(self._window)
        height = min(down, round(across / self._aspect))
        width = min(across, round(height * self._aspect))
        if width and height:
            with self._context:
                black = GpuTensor(np.zeros((1, 1, 1, 3), np.uint8), _BYTES, (1, 1, 1, 3))
                draw(black, viewport=(0, 0, across, down))
                picture = GpuTensor(self._pixels, _BYTES, (1, *self._pixels.shape))
                viewport = (across - width) // 2, (down - height) // 2, width, height
                draw(picture, viewport=viewport, flip=True, smooth=True)
                glfw.swap_buffers(self._window)

    def _on_key(self, window: Any, key: int, code: int, action: int, modifiers: int) -> None:
        if action == self._glfw.PRESS:
            self._has_key = True
            if key in (self._glfw.KEY_ESCAPE, self._glfw.KEY_Q):
                self._glfw.set_window_should_close(window, True)
