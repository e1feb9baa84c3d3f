"""A matrix product with constant weights, which stay in the layout and the type that the file has."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.sizes import nominal
from .constants import Constant
from .index import Box, whole
from .value import Primitive, Use, Value
from .views import reshape

#: The kernel loads weights a uvec4 at a time, and calls that a word.
WORD_BITS = 128
#: With no more rows than this, the time goes into reading the weights, and the input is cheap to compute again.
FEW_ROWS = 8
#: A typical tile, from which fusion estimates how often the input is read again.
_TILE_COLUMNS = 64


class Matrix(NamedTuple):
    #: [outputs, inputs], with each row padded to whole words.
    weights: Constant
    #: For blockwise quantisation: [outputs, blocks]. A block is `block_size` inputs, and a whole number of words.
    scales: Constant | None = None
    block_size: int = 0

    @property
    def format(self) -> tuple[str, int]:
        return self.weights.storage_type, self.block_size


def matrix(weights: Constant, scales: Constant | None = None, block_size: int = 0) -> Matrix:
    if spare := -weights.channels % (WORD_BITS // weights.bits):
        weights = weights.with_data(np.pad(weights.data, [(0, 0), (0, spare)]))
    return Matrix(weights, scales, block_size)


class Dense(Primitive):
    """[rows, inputs] times the transposes of matrices of one format, with their results side by side.

    All but the last matrix have a multiple of four outputs.
    """

    def __init__(self, source: Value, matrices: Sequence[Matrix]) -> None:
        self.block_size = matrices[0].block_size
        source, columns = reshape(source, (-1, source.channels)), sum(each.weights.shape[0] for each in matrices)
        repeats = 1 if nominal(source.pixels) <= FEW_ROWS else math.ceil(columns / _TILE_COLUMNS)
        constants = [Use(part) for weights, scales, _ in matrices for part in (weights, scales) if part]
        super().__init__((source.pixels, columns), uses=[Use(source, repeats=repeats), *constants])

    @property
    def matrices(self) -> list[Matrix]:
        constants = [value for value in self.inputs[1:] if isinstance(value, Constant)]
        if not self.block_size:
            return [Matrix(weights) for weights in constants]
        return [Matrix(*pair, self.block_size) for pair in zip(constants[::2], constants[1::2], strict=True)]

    @property
    def products(self) -> int:
        return self.size * self.source.channels

    def attributes(self) -> str:
        return f"blocks of {self.block_size}" * bool(self.block_size)

    def footprints(self, box: Box) -> list[Box | None]:
        return [(box[0], (0, self.source.channels - 1)), *(whole(value.shape) for value in self.inputs[1:])]
