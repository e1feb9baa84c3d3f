"""Numbers that describe a whole picture."""

from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply
from .operands import as_floats, as_plane, rows

#: The counts of four channels then fill the shared memory that any device has.
_MOST_BINS = 1024


@anywhere
def histogram(picture: Any, bins: int = 256, value_range: Any = (0.0, 1.0)) -> TracedArray:
    """How many of each channel's values lie in each of `bins` equal parts of `value_range`, as int32 (bins, C).

    uint8 and uint16 go from 0 to 1, so 256 bins count each byte. A value beyond the range counts in the nearest bin,
    and NaN in none.

    There are up to 1,024 bins.
    """
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= _MOST_BINS:
        raise ArgumentError(f"expected a whole number of bins from 1 to {_MOST_BINS:,}, but got {bins!r}")
    ends = rows("value_range", value_range, 2)
    known = ends.tensor.data
    if ends.ndim > 1 or (known is not None and not 0 < known[1] - known[0] < np.inf):
        raise ArgumentError(f"expected value_range to be a finite low and a higher high, but got {value_range}")
    if known is not None and known[1] > 2 and (dtype := as_plane("picture", picture).dtype).kind == "u":
        raise ArgumentError(f"expected a value_range on the scale of 0 to 1 for {dtype}, but got {value_range}")
    low, high = ends
    places = (as_floats("picture", picture) - low) * (int(bins) / (high - low))
    return apply("Histogram", places, dtype=np.int32, bins=int(bins))
