"""The mapping between a quantised tensor's stored integers and the real values they stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Quantization:
    """real = scale × (stored - zero_point), for the whole tensor or for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1

    def broadcastable(self, rank: int) -> tuple[Array, Array]:
        """Scales and zero points, as float32 arrays that broadcast against a tensor of this rank."""
        shape = [-1 if axis == self.axis else 1 for axis in range(rank)] if self.per_channel else []
        return np.float32(self.scales).reshape(shape), np.float32(self.zero_points).reshape(shape)  # type: ignore[arg-type]

    def to_real(self, stored: Array) -> Array:
        scale, zero_point = self.broadcastable(stored.ndim)
        return np.asarray((stored.astype(np.float32) - zero_point) * scale)

    def to_stored(self, real: Array, dtype: np.dtype[Any]) -> Array:
        scale, zero_point = self.broadcastable(real.ndim)
        steps = np.nan_to_num(real / scale).astype(np.float64)
        rounded = np.trunc(steps + np.copysign(0.5, steps))  # halves go away from zero, as in TFLite
        bounds = np.iinfo(dtype)
        return np.asarray(np.clip(rounded + zero_point, bounds.min, bounds.max)).astype(dtype)
