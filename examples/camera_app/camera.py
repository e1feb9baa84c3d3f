"""The camera thread, which feeds a SurfaceTexture as a capture session does."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

from .gl_thread import GlThread
from .sources import Source
from .surface_texture import SurfaceTexture


class Camera:
    """Runs until `scope` closes. With `every_frame` it keeps to the consumer's pace, and else to the source's."""

    def __init__(
        self, scope: ExitStack, source: Source, target: SurfaceTexture, on_end: Callable[[], None], *, every_frame: bool
    ) -> None:
        self._source, self._target, self._every_frame = source, target, every_frame
        self._stop = threading.Event()
        scope.callback(source.pause)
        thread = GlThread(scope, "camera", on_end)
        scope.callback(target.abandon)
        scope.callback(self._stop.set)
        self._capture = thread.post(self._run)

    def has_ended(self) -> bool:
        """Raises what the thread raised."""
        if has_ended := self._capture.done():
            self._capture.result()
        return has_ended

    def _run(self) -> None:
        due = time.monotonic()
        while not self._stop.is_set() and (pixels := self._source.read()) is not None:
            if self._every_frame:
                self._target.wait_until_taken()
            elif not self._source.is_live:
                self._stop.wait(due - time.monotonic())
                due = max(due + 1 / self._source.rate, time.monotonic())
            self._target.queue(pixels)
