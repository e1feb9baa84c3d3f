"""Fourier transforms, as products with constant DFT matrices. A complex value is a pair of real ones."""

from collections.abc import Sequence

import numpy as np

from ..ir.constants import Constant
from ..ir.expressions import X, Y, fn
from ..ir.maps import Map
from ..ir.products import MatMul
from ..ir.value import Value, slices_of
from ..ir.views import narrow, reshape, transpose
from ..options import Unsupported
from .registry import Call, known, lowers, require_floats

#: A DFT matrix grows with the square of the length. This allows rows of 4,096 samples, and fits any storage block.
_MOST_MATRIX_BYTES = 96 << 20
_BOTH = ("REAL", "IMAG")


@lowers("RealSpectrum")
def _real_spectrum(call: Call, signal: Value, lengths: Value) -> Value:
    require_floats(signal)
    part, (height, width) = call.options["part"], known(lengths, "the lengths").tolist()
    signal = reshape(signal, (-1, *signal.shape[-2:]))
    signal = narrow(signal, 1, range(min(height, signal.shape[1])))
    if height == 1 and part in _BOTH:
        return _dft(call, signal, width, call.shape[-1], [part])[0]
    real, imaginary = _dft(call, signal, width, call.shape[-1])
    if height > 1:
        real, imaginary = _dft_of_columns(call, real, imaginary, height)
    return Map(fn.hypotenuse(X, Y), real, imaginary) if part == "COMPLEX_ABS" else real if part == "REAL" else imaginary


def _dft(call: Call, signal: Value, length: int, bins: int, parts: Sequence[str] = _BOTH) -> list[Value]:
    """The named parts of the first `bins` frequencies of each row, which is cropped or zero-padded to `length`."""
    samples, stride = min(length, signal.channels), 4 * slices_of(bins)  # each part starts on a whole slice
    size, most = 4 * samples * stride * len(parts), min(_MOST_MATRIX_BYTES, call.compile_options.limits.max_block_bytes)
    if size > most:
        raise Unsupported(f"expected a DFT matrix of at most {most:,} bytes, but a length of {length:,} needs {size:,}")
    powers = np.outer(np.arange(samples), np.arange(stride)) % length
    roots = np.exp(-2j * np.pi / length * np.arange(length)).round(15)  # rounding makes the zeros exact
    matrix = np.hstack([(roots.real if part == "REAL" else roots.imag).astype(np.float32)[powers] for part in parts])
    rows = narrow(signal, len(signal.shape) - 1, range(samples))
    sums = reshape(MatMul(rows, Constant(matrix[np.newaxis])), (*signal.shape[:-1], -1))
    return [narrow(sums, len(sums.shape) - 1, range(first, first + bins)) for first in range(0, sums.channels, stride)]


def _dft_of_columns(call: Call, real: Value, imaginary: Value, length: int) -> tuple[Value, Value]:
    """Transforms [batch, rows, bins] along the rows, by DFT(a + ib) = DFT(a) + i DFT(b) with one product for both."""
    batch = real.shape[0]
    columns = transpose(call.concat([real, imaginary], 0), (0, 2, 1))
    (a_real, b_real), (a_imaginary, b_imaginary) = (
        (narrow(part, 0, range(batch)), narrow(part, 0, range(batch, 2 * batch)))
        for part in _dft(call, columns, length, length)
    )
    real, imaginary = Map(X - Y, a_real, b_imaginary), Map(X + Y, a_imaginary, b_real)
    return transpose(real, (0, 2, 1)), transpose(imaginary, (0, 2, 1))
