"""Fourier transforms."""

from collections.abc import Callable

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .registry import define
from .rules import expect, ints

#: The ops that make a real tensor of a complex one.
PARTS: dict[str, Callable[[Array], Array]] = {"COMPLEX_ABS": np.abs, "IMAG": np.imag, "REAL": np.real}


def _rfft_shape(op: Op, x: Tensor, lengths: Tensor) -> Shape:
    expect(len(x.shape) >= 2, "a tensor of rank 2 or more", x.shape)
    height, width = ints(lengths, 2)
    expect(min(height, width) > 0, "positive lengths", (height, width))
    return (*x.shape[:-2], height, width // 2 + 1)


@define("RFFT2D", "real index:1 -> complex", _rfft_shape)
def rfft_2d(op: Op, x: Array, lengths: Array) -> Array:
    """The input is cropped, or padded with zeros, to the lengths."""
    return np.fft.rfft2(x.astype(np.float64), lengths.tolist())


@define("RealSpectrum", "real index:1 -> real", _rfft_shape, internal=True)
def real_spectrum(op: Op, x: Array, lengths: Array) -> Array:
    """RFFT2D, and then the op of `PARTS` that the option `part` names."""
    return PARTS[op.options["part"]](rfft_2d(op, x, lengths))
