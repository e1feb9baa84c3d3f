"""Lists scores from the best down, and sorts only as many as the caller goes on to ask for.

A detector has up to ten million scores, and suppression usually ends within the best few hundred.
"""

import math
from collections.abc import Iterator

import numpy as np

from ....core.arrays import Array

_SAMPLES = 1 << 13
_FIRST_BAND = 1 << 10
_FIRST_BATCH, _LARGEST_BATCH = 1 << 8, 1 << 14


def ranked(scores: Array, least: float) -> Iterator[tuple[Array, Array]]:
    """The rows and the columns of the scores that are at least `least`, in batches that grow. NaN never is.

    Of equal scores the lower column comes first, and then the lower row.
    """
    size = _FIRST_BATCH
    for rows, columns in _bands(scores, least):
        while len(rows):
            yield rows[:size], columns[:size]
            rows, columns, size = rows[size:], columns[size:], min(2 * size, _LARGEST_BATCH)


def _bands(scores: Array, least: float) -> Iterator[tuple[Array, Array]]:
    """Each band takes one pass over the scores. A sample tells where to cut so that it has about the wanted size."""
    width = scores.shape[1]
    stride = scores.size // _SAMPLES + 1
    while math.gcd(stride, width) > 1:  # or else the sample would miss some columns
        stride += 1
    sample = scores[np.divmod(np.arange(0, scores.size, stride), width)]
    sample = np.sort(sample[sample > least])[::-1]
    wanted, ceiling = _FIRST_BAND, None
    while True:
        rank = wanted // stride + 3
        floor = sample[rank] if rank < len(sample) else least
        inside = scores >= floor
        if ceiling is not None:
            inside &= scores < ceiling
        if np.count_nonzero(inside) <= 8 * rank * stride:
            yield _sorted(scores, inside)
        else:  # most of them equal the floor, as quantised scores do, and those need no sorting
            tied = scores == floor
            yield _sorted(scores, inside ^ tied)
            for column in np.flatnonzero(tied.any(axis=0)):
                rows = np.flatnonzero(tied[:, column])
                yield rows, np.full(len(rows), column)
        if rank >= len(sample):
            return
        wanted, ceiling, sample = 16 * wanted, floor, sample[sample < floor]


def _sorted(scores: Array, inside: Array) -> tuple[Array, Array]:
    rows, columns = np.divmod(np.flatnonzero(inside), scores.shape[1])
    order = np.lexsort((columns, -scores[rows, columns].astype(np.float64)))
    return rows[order], columns[order]
