"""A view of one picture, in NumPy. Nothing is compiled, so each picture may have another size."""

import functools

import numpy as np

from ...core.arrays import Array
from ...pipelines.array import traced
from ..terminal import Result
from .captions import write_captions
from .scene import RGB
from .view import NO_MEMORY, OutputView, reported


class Still:
    def __init__(self, view: OutputView, outputs: list[Array], rgb: Array) -> None:
        """`outputs` are real values, and `rgb` goes from 0 to 1."""
        self.view, self._rgb, self._size = view, rgb, (rgb.shape[0], rgb.shape[1])
        self._found = view.decode([traced(array) for array in outputs], self._size, NO_MEMORY)
        self.described: Result = view.describe({key: np.asarray(a) for key, a in reported(self._found).items()})

    @functools.cached_property
    def pixels(self) -> Array:
        """RGB bytes."""
        drawn = np.asarray(self.view.draw(traced(self._rgb[None]), RGB, self._found, self._size))[0]
        pixels: Array = np.round(255 * drawn.clip(0, 1)).astype(np.uint8)
        write_captions(self.view.captions(self.described), [(pixels, RGB)], 255)
        return pixels
