"""How a picture lies in a tensor, and which values its pixels become."""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import ArgumentError
from ...core.pixels import default_pixel_range
from ...core.quantization import round_half_away
from ..graph import Shape, Tensor
from .metadata import TensorMetadata

_CHANNEL_COUNTS = (1, 3, 4)


def picture_axes(shape: Shape) -> tuple[int, int, int | None] | None:
    """The axes of the rows, the columns and the channels, if a tensor of this shape can be one picture."""
    if len(shape) == 4 and shape[0] == 1:
        return (2, 3, 1) if shape[1] in _CHANNEL_COUNTS and shape[3] not in _CHANNEL_COUNTS else (1, 2, 3)
    if len(shape) == 3 and shape[0] == 1:
        return 1, 2, None
    return (0, 1, 2) if len(shape) == 3 and shape[2] in _CHANNEL_COUNTS else None


class Normalisation(NamedTuple):
    """Black and white become the ends of `value_range`, and then each value becomes (value - mean) / std."""

    value_range: tuple[float, ...]
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    #: "options", "metadata" or "default".
    origin: str = "default"

    def apply(self, pixels: Array) -> Array:
        """From 0..1, with the channels last, to real values."""
        for name, values in (("mean", self.mean), ("std", self.std)):
            if len(values) not in (1, pixels.shape[-1]):
                raise ArgumentError(
                    f"expected one {name} or one for each of {pixels.shape[-1]} channels, but got {values}"
                )
        low, high = self.value_range
        return np.asarray((pixels * (high - low) + low - np.array(self.mean)) / np.array(self.std))

    def ends(self) -> Array:
        """The real values of black and of white, as two rows."""
        return self.apply(np.repeat([[0.0], [1.0]], max(len(self.mean), len(self.std)), axis=1))


def choose_normalisation(
    tensor: Tensor,
    metadata: TensorMetadata,
    value_range: tuple[float, ...] | None,
    mean: tuple[float, ...] | None,
    std: tuple[float, ...] | None,
) -> Normalisation:
    """The user's options, or else the model's own, or else 0..1 for floats and a pixel's byte for a tensor of bytes."""
    if value_range or mean or std:
        return _checked(Normalisation(value_range or (0, 1), mean or (0,), std or (1,), "options"))
    stated = None
    if metadata.mean and metadata.std:
        stated = _checked(Normalisation((0, 255), metadata.mean, metadata.std, "metadata"))
    quantization = tensor.quantization
    if tensor.dtype.kind == "f" or (quantization and tensor.dtype.itemsize > 1):
        return stated or Normalisation(default_pixel_range(np.dtype(float)))
    is_scaled = quantization and not quantization.per_channel
    scaling = (quantization.scales[0], quantization.zero_points[0]) if quantization and is_scaled else (1.0, 0)
    low, high = default_pixel_range(tensor.dtype, *scaling)
    # Metadata that nearly matches the quantised range means the bytes as they are. So does metadata that is far
    # off: some models state how pixels become their bytes, and not their real values.
    if stated and 0.01 < np.abs(stated.ends() - [[low], [high]]).max() / (high - low) < 0.25:
        return stated
    return Normalisation((low, high))


def _checked(normalisation: Normalisation) -> Normalisation:
    value_range, mean, std, origin = normalisation
    if 0 in std or not all(map(math.isfinite, (*value_range, *mean, *std))):
        raise ArgumentError(
            f"expected finite numbers and a std other than 0 in the {origin}, but got {normalisation[:3]}"
        )
    return normalisation


def to_tensor(values: Array, tensor: Tensor) -> Array:
    """From real values of shape (H, W, C) to the stored values of a tensor that has `picture_axes`."""
    is_channels_first = picture_axes(tensor.shape) == (2, 3, 1)
    values = (values.transpose(2, 0, 1) if is_channels_first else values).astype(np.float32).reshape(tensor.shape)
    if tensor.quantization:
        return tensor.quantization.to_stored(values, tensor.dtype)
    if tensor.dtype.kind in "iu":
        values = np.clip(round_half_away(values), np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max)
    return values.astype(tensor.dtype)
