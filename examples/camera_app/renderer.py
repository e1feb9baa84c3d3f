"""Android's GLSurfaceView.Renderer, and the inference thread to which it hands the frames."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack

from OpenGL import GL

import glinfer

from . import egl
from .camera import Camera, new_picture
from .effects import Effects, Settings
from .sources import Size, Source


class Renderer:
    """With `every_frame`, for recording, no frame is dropped and each is drawn once."""

    def __init__(self, source: Source, settings: Settings, *, mirror: bool = False, every_frame: bool = False) -> None:
        self._source, self._mirror, self._every_frame = source, mirror, every_frame
        #: Any thread may replace it.
        self.settings = settings
        #: Whether the source has ended and its last frame has been drawn.
        self.is_finished = False
        self._results, self._latency, self.host_bytes = 0, 0.0, 0

    def status(self) -> str:
        frames = f"{self._results} of {self._source.count} frames"
        return f"{frames}; the last took {1e3 * self._latency:.1f} ms, with {self.host_bytes:,} bytes via the host"

    def on_surface_created(self, scope: ExitStack, request_render: Callable[[], None]) -> None:
        """Makes everything. When the app pauses or loses its context, `scope` undoes it all in reverse."""
        self._request_render = request_render
        # The inference thread reads `_frame` and writes `_back`, while this one draws from `_front`.
        self._frame, self._back, self._front = (new_picture(self._source.size) for _ in range(3))
        self._task: Future[int] | None = None
        self._has_picture = False
        self._inference = egl.start_thread(scope, "inference")
        self._effects = self._inference.submit(Effects, self.settings, self._source.size)
        self._camera = Camera(scope, self._source, request_render, every_frame=self._every_frame)

    def on_draw_frame(self, size: Size) -> bool:
        """Draws into the bound framebuffer, and says whether it did. It waits for neither the camera nor the models."""
        is_new = self._take_result()
        if not self._task and self._camera.update_tex_image():
            # The frame is copied, as a SurfaceTexture takes its buffer back at the next update.
            glinfer.image_to_tensor(self._camera.texture, self._frame, mirror=self._mirror)
            self._submitted = time.perf_counter()
            self._task = self._inference.submit(self._infer, self.settings, glinfer.Fence())
            self._task.add_done_callback(lambda _: self._request_render())
        self.is_finished = self._camera.has_ended() and not self._task
        if self._every_frame and not is_new:
            return False
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        if self._has_picture:  # until then it is black: a bare frame would give away what the user wants hidden
            scale = min(room / side for room, side in zip(size, self._source.size, strict=True))
            width, height = (max(1, round(scale * side)) for side in self._source.size)
            viewport = (size[0] - width) // 2, (size[1] - height) // 2, width, height
            glinfer.draw(self._front, viewport=viewport, flip=True, smooth=True)
        return True

    def _take_result(self) -> bool:
        """Says whether `_front` is new. It raises what the inference thread raised."""
        if not (self._task and self._task.done()):
            return False
        self.host_bytes, self._task = self._task.result(), None
        self._results, self._latency = self._results + 1, time.perf_counter() - self._submitted
        self._front, self._back, self._has_picture = self._back, self._front, True
        return True

    def _infer(self, settings: Settings, ready: glinfer.Fence) -> int:
        """Runs on the inference thread. The fence follows the copy into `_frame`, and the last draw from `_back`."""
        ready.wait_on_gpu()
        host_bytes = self._effects.result().apply(self._frame, settings, self._back)
        glinfer.Fence().wait()  # here, so that the render thread never has to
        return host_bytes
