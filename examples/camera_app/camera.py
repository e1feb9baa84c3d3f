"""A camera and its SurfaceTexture: a thread fills EGLImages, and the render thread sees one as an external texture."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import c_uint, c_void_p

import numpy as np
from OpenGL import GL

import glinfer

from . import egl
from .sources import Size, Source

_EXTERNAL = 0x8D65  # GL_TEXTURE_EXTERNAL_OES


def new_picture(size: Size) -> glinfer.GpuTensor:
    """An RGBA8 texture, with its top in row 0. It is deleted with its context."""
    layout, kind = glinfer.DataLayout.BHWC4, glinfer.ObjectType.OPENGL_TEXTURE
    return glinfer.GpuTensor.empty((1, size[1], size[0], 4), np.uint8, layout=layout, object_type=kind)


class _Buffer:
    def __init__(self, scope: ExitStack, size: Size) -> None:
        self.picture = new_picture(size)
        self.image = egl.make_image(scope, self.picture.object.id)
        #: It has passed when the render thread's context has finished with the buffer.
        self.released = glinfer.Fence()


class Camera:
    """Runs until `scope` closes. With `every_frame` it keeps to the render thread's pace, and else to the source's."""

    def __init__(self, scope: ExitStack, source: Source, on_frame: Callable[[], None], *, every_frame: bool) -> None:
        # The render thread holds one buffer, one waits for it, and the camera fills the third.
        self._latched, *self._free = (_Buffer(scope, source.size) for _ in range(3))
        self._waiting: _Buffer | None = None
        self._changed, self._is_stopped = threading.Condition(), False
        self.texture = glinfer.OpenGlTexture(GL.glGenTextures(1), target=_EXTERNAL, size=source.size)
        scope.callback(GL.glDeleteTextures, 1, [self.texture.id])
        scope.callback(source.pause)
        self._capture = egl.start_thread(scope, "camera").submit(self._run, source, on_frame, every_frame)
        self._capture.add_done_callback(lambda _: on_frame())
        scope.callback(self._stop)

    def has_ended(self) -> bool:
        """Whether the source's last frame has been taken. It raises what the camera's thread raised."""
        return self._capture.done() and self._capture.result() is None and not self._waiting

    def update_tex_image(self) -> bool:
        """Makes `texture` show the newest frame, and says whether there was a new one. It never waits for one."""
        with self._changed:
            if not self._waiting:
                return False
            self._latched.released = glinfer.Fence()
            self._free.append(self._latched)
            self._latched, self._waiting = self._waiting, None
            self._changed.notify()
        GL.glBindTexture(_EXTERNAL, self.texture.id)
        egl.function("glEGLImageTargetTexture2DOES", None, c_uint, c_void_p)(_EXTERNAL, self._latched.image)
        return True

    def _stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify()

    def _run(self, source: Source, on_frame: Callable[[], None], every_frame: bool) -> None:
        due = time.monotonic()
        while not self._is_stopped and (pixels := source.read()) is not None:
            with self._changed:
                if every_frame:
                    self._changed.wait_for(lambda: self._is_stopped or not self._waiting)
                elif not source.is_live:
                    self._changed.wait_for(lambda: self._is_stopped, due - time.monotonic())
                    due = max(due + 1 / source.rate, time.monotonic())
                buffer = self._free.pop(0)
            # Both waits are on the host: GL promises no order between an EGLImage's users until the work is complete.
            buffer.released.wait()
            glinfer.convert(glinfer.GpuTensor.from_numpy(pixels[None]), buffer.picture)
            glinfer.Fence().wait()
            with self._changed:
                if self._waiting:  # it is dropped, since the models have been busy
                    self._free.append(self._waiting)
                self._waiting = buffer
            on_frame()
