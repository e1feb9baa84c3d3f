"""Android's Activity: the main thread, which turns keys and window events into settings and lifecycle calls."""

from dataclasses import replace

from .renderer import Renderer
from .surface_view import Surface, SurfaceView

KEYS = """keys:
  Z  zero copy, or through host memory    B  background: blur, replace, keep
  F  face boxes                           L  live picture, with a mask that lags
  O  overlay                              P  pause and resume
  X  lose the context                     Q  quit"""

_SWITCHES = {"z": "zero_copy", "f": "faces", "l": "live", "o": "overlay"}


class Activity:
    """Resumed inside `with`."""

    def __init__(self, surface: Surface, renderer: Renderer) -> None:
        self.view = SurfaceView(surface, renderer)
        self._renderer = renderer
        self._has_quit = False

    def __enter__(self) -> "Activity":
        self.view.on_resume()
        return self

    def __exit__(self, *_: object) -> None:
        self.view.on_pause()

    def is_running(self, seconds: float = 0) -> bool:
        """Waits that long for the app to end, and raises what any of its threads raised."""
        return not self._has_quit and self.view.watch(seconds)

    def on_event(self, event: str) -> None:
        settings = self._renderer.settings
        if name := _SWITCHES.get(event):
            self._renderer.settings = replace(settings, **{name: not getattr(settings, name)})
        elif event == "b":
            self._renderer.settings = replace(settings, background=settings.background.next)
        elif event == "shown" or (event == "p" and self.view.is_paused):
            self.view.on_resume()
        elif event in ("hidden", "p"):
            self.view.on_pause()
        elif event == "x":
            self.view.on_context_lost()
        elif event == "q":
            self._has_quit = True
        self.view.request_render()
