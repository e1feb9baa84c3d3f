"""Where the steps of a model meet those of the converters."""

from typing import NamedTuple

from .plan import Buffer, Slot


class Port(NamedTuple):
    """A whole tensor, from the first byte of its owner, in the form that a model's kernels use in place.

    A float or quantised tensor is float32 real values. Any other is int32, with 0 and 1 for a bool.
    """

    owner: Buffer | Slot
    #: BHWC4 rather than BHWC.
    padded: bool = False
