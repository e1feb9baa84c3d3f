"""Weights in a kernel's layout, with the way there. A plan file keeps that way, and the weights only once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array


class Packing(NamedTuple):
    #: It has four axes.
    source: Array
    #: Of the packed elements.
    dtype: np.dtype[Any]
    #: Moves elements about and pads them with zeros, whatever their type.
    arrange: Callable[[Array], Array] = np.ravel
    #: A matrix that is applied along the second axis first, as Winograd's method needs.
    mixing: Array | None = None

    @classmethod
    def of_bytes(cls, data: Array) -> "Packing":
        return cls(np.ascontiguousarray(data).view(np.uint8).reshape(1, 1, 1, -1), np.dtype(np.uint8))

    def packed(self) -> Array:
        """As bytes. They are not copied if the source has them in that form."""
        mixed = (
            self.source if self.mixing is None else np.einsum("pc,rcio->rpio", self.mixing, self.source, optimize=True)
        )
        return np.ascontiguousarray(self.arrange(mixed.astype(self.dtype, copy=False))).reshape(-1).view(np.uint8)
