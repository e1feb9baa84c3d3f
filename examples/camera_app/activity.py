"""Android's Activity and its GLSurfaceView: the main thread takes the keys, and starts and stops the render thread."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

from . import egl
from .effects import BACKGROUNDS
from .renderer import Renderer

KEYS = "Keys: Z zero copy or host copy, B background, F face boxes, P pause, X lose the context, Q quit"


class Activity:
    """It is resumed inside `with`. `surface` is a Window or a Recorder."""

    def __init__(self, surface: Any, renderer: Renderer) -> None:
        self._surface, self._renderer = surface, renderer
        self._is_dirty, self.is_paused = threading.Event(), True

    def __enter__(self) -> Self:
        self.on_resume()
        return self

    def __exit__(self, *_: object) -> None:
        self.on_pause()

    def on_resume(self) -> None:
        if self.is_paused:
            self.is_paused, self._thread = False, ThreadPoolExecutor(1, "render")
            self._outcome = self._thread.submit(self._render)

    def on_pause(self) -> None:
        """Returns when all three threads have ended and their objects are deleted. It raises what they raised."""
        if not self.is_paused:
            self.is_paused = True
            self._is_dirty.set()
            self._thread.shutdown()
            self._outcome.result()

    def step(self) -> bool:
        """One turn of the main loop. It says whether to go on."""
        self._surface.show_status("Paused: press P" if self.is_paused else self._renderer.status())
        events = self._surface.wait_for_events()
        for event in events:
            self.on_event(event)
        return "q" not in events and (self.is_paused or not self._outcome.done())

    def on_event(self, event: str) -> None:
        renderer, settings = self._renderer, self._renderer.settings
        if event == "z":
            renderer.settings = replace(settings, zero_copy=not settings.zero_copy)
        elif event == "f":
            renderer.settings = replace(settings, faces=not settings.faces)
        elif event == "b":
            following = (BACKGROUNDS.index(settings.background) + 1) % len(BACKGROUNDS)
            renderer.settings = replace(settings, background=BACKGROUNDS[following])
        elif event == "shown" or (event == "p" and self.is_paused):
            self.on_resume()
        elif event in ("hidden", "p"):
            self.on_pause()
        elif event == "x":
            self.on_pause()
            self._surface.recreate()
            self.on_resume()
        self._is_dirty.set()

    def _render(self) -> None:
        """Draws only when there is something new, as with RENDERMODE_WHEN_DIRTY."""
        with ExitStack() as scope:
            scope.callback(egl.release_thread)
            scope.enter_context(self._surface.current())
            self._renderer.on_surface_created(scope, self._is_dirty.set)
            while not (self.is_paused or self._renderer.is_finished):
                self._is_dirty.wait()
                self._is_dirty.clear()
                if self._renderer.on_draw_frame(self._surface.size):
                    self._surface.swap()
