"""Values that runs hand on to each other: a model's variables and recurrent states, and each `glinfer.State`."""

import numpy as np

from ...core.arrays import Array
from ...core.errors import StateError
from .gl.buffers import OwnedBuffer, read_buffer, write_buffer
from .gl.context import Context


class StateBuffer:
    """It is on the host until an executable uses it, and holds its initial values again once that context is closed.

    The values are the kernels' own: float32 or int32.
    """

    def __init__(self, initial: Array) -> None:
        self.initial = self._on_host = _as_words(initial)
        self._on_gpu: tuple[Context, OwnedBuffer] | None = None

    def read(self) -> Array:
        if not (place := self._place()):
            return self._on_host.copy()
        read_buffer(place[0], place[1].id, 0, words := np.empty_like(self.initial))
        return words

    def write(self, values: Array) -> None:
        if place := self._place():
            write_buffer(place[0], place[1].id, 0, _as_words(values))
        else:
            self._on_host = _as_words(values)

    def buffer_in(self, context: Context) -> OwnedBuffer:
        """The context is entered."""
        words, self._on_host = self._on_host, self.initial
        self._on_gpu = home, buffer = self._place() or (context, OwnedBuffer(context, words.nbytes, words))
        if not context.sees(home):
            raise StateError("this State is used by a pipeline in a context that is not shared with this one")
        return buffer

    def close(self) -> None:
        if place := self._place():
            place[1].close()
        self._on_gpu = None

    def _place(self) -> tuple[Context, OwnedBuffer] | None:
        return self._on_gpu if self._on_gpu and self._on_gpu[0].is_open else None


def _as_words(values: Array) -> Array:
    return np.asarray(values, np.float32 if values.dtype.kind == "f" else np.int32, order="C")
