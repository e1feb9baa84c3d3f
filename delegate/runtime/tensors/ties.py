"""What a GpuTensor knows of the delegates that gave it out or have it bound."""

from dataclasses import dataclass
from typing import Protocol
from weakref import ref

import numpy as np

from ....core.arrays import Array
from ....core.errors import ArgumentError
from ....core.quantization import Quantization

#: Calibration seldom sees pure black and pure white, so the ends of a real range may be off by this share of it.
_SLACK = 0.1
#: An input may pass its real range by this many times that range's width. Bytes given for 0 to 1 go much further.
_MOST_EXCESS = 8


class Traffic(Protocol):
    """A delegate's totals, in bytes."""

    uploaded: int
    downloaded: int


@dataclass
class QuantisedInput:
    name: str
    quantization: Quantization
    dtype: np.dtype[np.integer]

    def __post_init__(self) -> None:
        bounds, (scale, zero_point) = np.iinfo(self.dtype), self.quantization.broadcastable(self.quantization.axis + 1)
        self.low = float((scale * (bounds.min - zero_point)).min())
        self.high = float((scale * (bounds.max - zero_point)).max())

    def suits(self, black: float, white: float) -> bool:
        """Whether the model can have been calibrated on pictures with these ends."""
        slack = _SLACK * (self.high - self.low)
        # Types wider than a byte are quantised symmetrically, so their low end says nothing about black.
        return abs(self.high - white) <= slack and (self.dtype.itemsize > 1 or abs(self.low - black) <= slack)

    def picture_range(self, black: float, white: float) -> tuple[float, float]:
        """What black and white become by default in an object for this input, where they would else become these."""
        if self.suits(black, white):
            return black, white
        if self.dtype.itemsize > 1 or self.quantization.per_channel:
            raise ArgumentError(f"expected value_range, or mean and std, since {self}, but got none of them")
        return self.low, self.high

    def check_values(self, values: Array) -> None:
        """Raises for real values that would not merely saturate at times, but are on another scale."""
        if values.size:
            low, high = (float(extreme.reduce(values, axis=None)) for extreme in (np.fmin, np.fmax))
            if not self.is_near(low, high):
                raise ArgumentError(
                    f"{self}, but got values from {low:.4g} to {high:.4g}: scale or clip them, "
                    f"or pass the stored {self.dtype}"
                )

    def is_near(self, low: float, high: float) -> bool:
        reach = _MOST_EXCESS * (self.high - self.low)
        return not (low < self.low - reach or high > self.high + reach)

    def __str__(self) -> str:
        return f"{self.name} is quantised {self.dtype} with the real range {self.low:.4g} to {self.high:.4g}"


class Ties:
    """All views of a tensor share one."""

    def __init__(self) -> None:
        self.traffic: set[ref[Traffic]] = set()  # a WeakSet takes longer to make than a small call to run
        #: The model input that the tensor last served as, if that is quantised.
        self.input: QuantisedInput | None = None

    def count_for(self, traffic: Traffic) -> None:
        """From now on the tensor's copies to and from the host are added to these totals."""
        if (new := ref(traffic)) not in self.traffic:
            self.traffic = {new, *(each for each in self.traffic if each())} if self.traffic else {new}


def count_traffic(*ties: Ties, uploaded: int = 0, downloaded: int = 0) -> None:
    if uploaded or downloaded:
        for traffic in filter(None, {each() for tie in ties for each in tie.traffic}):
            traffic.uploaded += uploaded
            traffic.downloaded += downloaded
