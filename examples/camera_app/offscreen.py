"""A surface with no window, whose frames go to a sink: on Android, a MediaCodec's input surface."""

import contextlib
from collections.abc import Callable, Iterator

import glinfer

from .graphics import Framebuffer, Size, Texture, read_pixels
from .recording import Sink


class Offscreen:
    def __init__(
        self, size: Size, sink: Sink, make_context: Callable[[], glinfer.Context] = glinfer.Context.headless
    ) -> None:
        self.size = size
        self.context = make_context()
        self._sink, self._make_context = sink, make_context

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        with self.context, contextlib.ExitStack() as scope:
            self._texture, self._framebuffer = Texture(scope, self.size), Framebuffer(scope)
            yield

    def bind(self) -> None:
        self._framebuffer.aim_at(self._texture)

    def swap(self) -> None:
        self._sink(read_pixels(self.size)[::-1])

    def is_lost(self) -> bool:
        """A loss ends a recording with glinfer's error: going on would leave frames out."""
        return False

    def recreate(self) -> None:
        self.close()
        self.context = self._make_context()

    def close(self) -> None:
        self.context.close()
