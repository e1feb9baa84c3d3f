"""Nearest-neighbour resizing by whole factors, which a convolution can see through."""

from collections.abc import Sequence

from .value import Value
from .views import View


class Enlarged(View):
    def __init__(self, source: Value, shape: Sequence[int], down: int, across: int) -> None:
        self.source = source
        self.is_doubled = down == across == 2 and tuple(shape[1:3]) == (2 * source.shape[1], 2 * source.shape[2])
        super().__init__(shape, [(source, lambda at: (at[0], at[1] // down, at[2] // across, at[3]))])
