"""Which float64 values may be rounded to float32, the widest type that the GPU has."""

import numpy as np

from .arrays import Array
from .errors import ArgumentError

#: Below this, float32 is never more than a thousandth off.
SURELY_FINE = 2.0**15
_MOST_ERROR = 2.0**-10
#: No clock or counter goes higher, even in nanoseconds.
_LARGEST_READING = 2.0**63
#: Numbers with so few decimal digits, such as 1e15, are limits and scales, and not readings.
_ROUND_DIGITS = 4


def check_rounding(values: Array) -> None:
    """Raises for large float64 values whose differences float32 would lose, as it does those of Unix times."""
    if values.dtype.kind != "f" or values.dtype.itemsize <= 4:
        return
    sizes = np.abs(values)
    large = values[(sizes >= SURELY_FINE) & (sizes < _LARGEST_READING)]
    if not large.size or np.ptp(large) > np.abs(large).max() / 16:  # they differ in their leading digits
        return
    leading = large / 10.0 ** (np.floor(np.log10(np.abs(large))) + 1 - _ROUND_DIGITS)
    is_round = np.isclose(leading, np.rint(leading), rtol=1e-15, atol=0)
    if (lost := large[(np.abs(large - large.astype(np.float32)) > _MOST_ERROR) & ~is_round]).size:
        raise ArgumentError(
            f"expected numbers that float32 holds to a thousandth, but {lost[0].item()!r} would become "
            f"{np.float32(lost[0]).item()!r}: subtract a starting value on the host, or pass float32 to accept that"
        )
