"""Fourier transforms, as products with constant matrices. The last axis of a complex tensor holds its two parts."""

import numpy as np

from ....graph import Tensor
from ....graph.ops.rules import axis_of
from ..builder import Builder
from ..registry import Node, translates
from .matrices import matmul


def _transformed(b: Builder, x: Tensor, length: int, *, is_inverse: bool, is_onesided: bool) -> Tensor:
    """Of [..., samples, parts], cropped or padded with zeros to `length`."""
    x = b.slice(x, {-2: range(min(x.shape[-2], length // 2 + 1 if is_inverse and is_onesided else length))})
    samples, parts = x.shape[-2:]
    b.reserve(4, samples, length)
    # The transform is linear, so the rows of its matrix are the transforms of each real and each imaginary unit.
    units = (np.eye(samples)[:, None] * np.array([[1], [1j]])[:parts]).reshape(-1, samples)
    if is_inverse and is_onesided:
        matrix = np.fft.irfft(units, length)[..., None]
    else:
        spectra = (np.fft.ifft if is_inverse else np.fft.fft)(units, length)[
            :, : length // 2 + 1 if is_onesided else None
        ]
        matrix = np.stack([spectra.real, spectra.imag], axis=-1)
    y = matmul(b, b.reshape(x, (-1, samples * parts)), b.constant(matrix.reshape(len(units), -1), np.float32))
    return b.reshape(y, x.shape[:-2] + matrix.shape[1:])


@translates("DFT")
def _dft(b: Builder, node: Node, x: Tensor, length: Tensor | None = None, axis: Tensor | None = None) -> Tensor:
    along = axis_of(b.ints(axis, "the axis")[0] if axis else node.get("axis", -2), len(x.shape))
    is_inverse, is_onesided = bool(node["inverse"]), bool(node["onesided"])
    (count,) = b.ints(length, "the length") or [
        2 * x.shape[along] - 2 if is_inverse and is_onesided else x.shape[along]
    ]
    y = _transformed(b, b.move_axis(x, along, -2), count, is_inverse=is_inverse, is_onesided=is_onesided)
    return b.move_axis(y, -2, along)


@translates("STFT")
def _stft(
    b: Builder, node: Node, x: Tensor, step: Tensor, window: Tensor | None = None, length: Tensor | None = None
) -> Tensor:
    x, (stride,) = b.reshape(x, (*x.shape[:2], -1)), b.ints(step, "the frame step")
    (count,) = b.ints(length, "the frame length") or [window.size if window else x.shape[1]]
    b.reserve(x.shape[1] // stride, count)
    frames = b.gather(x, np.arange(0, x.shape[1] - count + 1, stride)[:, None] + np.arange(count), 1)
    frames = b.mul(frames, window and b.along(window, 2, 4))
    return _transformed(b, frames, count, is_inverse=False, is_onesided=bool(node["onesided"]))
