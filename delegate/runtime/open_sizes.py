"""Decides which of a model's input sizes are symbols, so that the driver need not compile it again for each size."""

import itertools
import math
from collections.abc import Sequence

from ...core.sizes import REACH, symbol
from ...interpreter.graph import Shape

#: The generic values of the symbols. Each stays odd through seven halvings that round up, as strided layers do.
_PRIMES = (1153, 1409, 2689, 3329, 3457, 4481, 4993, 6529)
#: Tilings are not chosen for shorter axes than this, which all take about the same time.
_LEAST_NOMINAL = 8

#: An input's position, and one of its axes.
_Axis = tuple[int, int]


class OpenSizes:
    """An axis is a symbol if the model leaves it open, or once it has had two sizes. A size of 1 is always a number.

    The first size with symbols is the nominal one, which gets the best tilings. Sizes beyond its `REACH` get other
    nominal sizes, at steps of REACH² from it, so the programs do not depend on the order of the later sizes.
    """

    def __init__(self, signatures: Sequence[Shape] = ()) -> None:
        self._declared = {
            (i, axis) for i, shape in enumerate(signatures) for axis, size in enumerate(shape) if size < 0
        }
        self.forget()

    def forget(self) -> None:
        """Makes the next size the first."""
        self._first: dict[_Axis, int] | None = None
        self._changed: set[_Axis] = set()
        #: By the axes that stand for the symbols.
        self._nominals: dict[tuple[_Axis, ...], list[int]] = {}

    def with_symbols(self, shapes: Sequence[Shape]) -> list[Shape]:
        sizes = {(i, axis): size for i, shape in enumerate(shapes) for axis, size in enumerate(shape)}
        first = self._first = self._first or sizes
        self._changed |= {axis for axis, size in sizes.items() if first.get(axis) != size}
        varying = self._declared if sizes == first else self._declared | self._changed
        # Inputs of one size, such as tokens and their mask, share a symbol. An input's own axes do not.
        leaders: dict[_Axis, _Axis] = {}
        for axis in sorted(axis for axis in varying if sizes.get(axis, 0) > 1):
            taken = {leader for other, leader in leaders.items() if other[0] == axis[0]}
            equal = (other for other in leaders.values() if sizes[other] == sizes[axis] and other not in taken)
            leaders[axis] = next(equal, axis)
        own = tuple(dict.fromkeys(leaders.values()))
        real = [sizes[axis] for axis in own]
        symbols = dict(zip(own, map(symbol, real, self._nominal(own, real), itertools.cycle(_PRIMES)), strict=False))
        sizes = sizes | {axis: symbols[leader] for axis, leader in leaders.items()}
        return [tuple(sizes[i, axis] for axis in range(len(shape))) for i, shape in enumerate(shapes)]

    def _nominal(self, axes: tuple[_Axis, ...], real: list[int]) -> list[int]:
        if not axes:
            return []
        first = self._nominals.setdefault(axes, [max(size, _LEAST_NOMINAL) for size in real])
        steps = math.ceil(math.log(math.prod(real) / math.prod(first) / REACH, REACH**2) - 1e-9)
        while min(scaled := [round(size * REACH ** (2 * steps / len(axes))) for size in first]) < _LEAST_NOMINAL:
            steps += 1
        return scaled if all(size <= REACH * near for size, near in zip(real, scaled, strict=True)) else real
