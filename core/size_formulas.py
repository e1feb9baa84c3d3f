"""How a size follows from the widths and heights of a saved plan's pictures. The executor computes it for each frame.

A formula is known by its values at many sample sizes. So those that are written differently but agree are one, and
`h + 7 >= h` can be seen to hold at every size.
"""

import enum
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from .arrays import Array

#: The shortest and the longest side that any plan may be saved for.
LEAST_SIDE, MOST_SIDE = 4, 8192
_SAMPLES = 2048
#: The first samples have only sides from 256 to 2048, which every plan takes.
USUAL_SAMPLES = slice(512)


class Operator(enum.IntEnum):
    NUMBER = 0
    #: These two are of a picture, by its number.
    WIDTH = 1
    HEIGHT = 2
    ADD = 3
    SUB = 4
    MUL = 5
    FLOORDIV = 6
    MOD = 7
    MIN = 8
    MAX = 9


_FUNCTIONS = dict(
    zip(
        [*Operator][Operator.ADD :],
        (np.add, np.subtract, np.multiply, np.floor_divide, np.mod, np.minimum, np.maximum),
        strict=True,
    )
)


@dataclass(eq=False)
class Formula:
    operator: Operator
    operands: tuple["Formula", ...]
    #: Of a NUMBER, WIDTH or HEIGHT.
    number: int
    samples: Array

    @property
    def is_constant(self) -> bool:
        return bool((self.samples == self.samples[0]).all())


_known: WeakValueDictionary[bytes, Formula] = WeakValueDictionary()


def _formula(operator: Operator, operands: tuple[Formula, ...], number: int, samples: Array) -> Formula:
    return _known.setdefault(samples.tobytes(), Formula(operator, operands, number, samples))


def number(value: int) -> Formula:
    return Formula(Operator.NUMBER, (), value, np.full(_SAMPLES, value, np.int64))


def side(operator: Operator, picture: int) -> Formula:
    random = np.random.default_rng([operator, picture])
    samples = np.geomspace(LEAST_SIDE, MOST_SIDE, _SAMPLES).round().astype(np.int64)
    random.shuffle(samples)
    samples[USUAL_SAMPLES] = random.integers(256, 2049, USUAL_SAMPLES.stop)
    samples[-4:] = [(LEAST_SIDE, MOST_SIDE)[corner >> (operator == Operator.WIDTH) & 1] for corner in range(4)]
    return _formula(operator, (), picture, samples)


def applied(operator: Operator, first: Formula, second: Formula) -> Formula:
    with np.errstate(all="ignore"):
        return _formula(operator, (first, second), 0, _FUNCTIONS[operator](first.samples, second.samples))
