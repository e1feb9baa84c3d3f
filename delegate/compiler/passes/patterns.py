"""Replaces a value, and perhaps some of those behind it, by a faster way to compute the same.

A pattern is one entry of PATTERNS. Its fallback is the values that it matched: if the device cannot run a replacement,
the compiler starts again with no patterns for that op.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....core.sizes import nominal
from ....interpreter.graph.windows import Window
from ..ir.constants import Constant
from ..ir.expressions import X, Y
from ..ir.maps import Gather, Map
from ..ir.module import Module
from ..ir.pictures import DrawMarks
from ..ir.products import Conv, MatMul, WinogradConv, convolve, convolve_transposed
from ..ir.value import Value
from ..ir.views import Concat, GatherNd, Pad, Reshape, Upsample, concat, pad, reshape, view
from ..options import CompileOptions
from .attention import attention
from .linear import multiply_weights, product_before_resize
from .thin_products import thin_product


class Pattern(NamedTuple):
    #: Also the name of its switch.
    name: str
    #: Gives a value of the same shape and type, or None if the pattern does not match. It changes nothing.
    rewrite: Callable[[Value, CompileOptions], Value | None]


def _skip_zero_channels(product: Value, options: CompileOptions) -> Value | None:
    """Channels that a PAD fills with zeros add nothing to a product, so both they and their weights are left out.

    A short-time Fourier transform pads each frame to a power of two: from 400 samples to 512, for example.
    """
    if not (isinstance(product, Conv | MatMul) and isinstance(product.weights, Constant)):
        return None
    source = product.source
    padded = source.source if isinstance(source, Reshape) else source
    if not (isinstance(padded, Pad) and not padded.fill and padded.channels == source.channels):
        return None
    *others, (before, after) = padded.amounts
    if any(map(any, others)) or min(before, after) < 0:
        return None
    source = reshape(padded.source, (*source.shape[:-1], -1))
    weights = product.weights.with_data(product.weights.data[..., before : before + source.channels, :])
    result = (
        Conv(source, weights, product.rows, product.columns)
        if isinstance(product, Conv)
        else MatMul(source, reshape(weights, (product.sets, source.channels, -1)))
    )
    result.is_exact = product.is_exact  # leaving out zeros adds no rounding, so an exact product stays exact
    return result


#: The least size of the doubled image times the output channels, which is the number of multiplications for each tap.
#: Below it, folding the upsampling saves less time than its extra dispatch takes.
_LEAST_FOLDED = 1 << 24


def _fold_upsampling(conv: Value, options: CompileOptions) -> Value | None:
    """A 3×3 window on a doubled image sees only 2×2 different pixels: it is a transposed convolution of the original.

    A U-Net joins other channels to the doubled ones. They get a convolution of their own.
    """
    if not (isinstance(conv, Conv) and isinstance(conv.weights, Constant) and conv.sets == 1 and not conv.is_exact):
        return None
    source, weights = conv.source, conv.weights.data
    doubled, *others = source.inputs if isinstance(source, Concat) and source.axis == 3 else (source,)
    is_plain = all((w.size, w.span, w.stride, w.pad) == (3, 3, 1, 1) for w in (conv.rows, conv.columns))
    if not (isinstance(doubled, Upsample) and doubled.is_doubling and is_plain and conv.shape[:3] == source.shape[:3]):
        return None
    if doubled.nominal_size * conv.channels < _LEAST_FOLDED:
        return None
    spread = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)
    folded = np.einsum("yr,xc,rcio->oyxi", spread, spread, weights[0, :, :, : doubled.channels], optimize=True)
    windows = [Window(4, 2, 1, 1, size) for size in doubled.source.shape[1:3]]
    result = convolve_transposed(doubled.source, Constant(folded), conv.shape, *windows)
    if not others:
        return result
    rest = concat(others, 3, options.limits.max_storage_blocks - 2)
    others_weights = conv.weights.with_data(weights[:, :, :, doubled.channels :])
    return Map(X + Y, result, convolve(rest, others_weights, conv.rows, conv.columns))


#: Winograd's method does not pay on fewer pixels. There is too little work to keep the GPU busy, and reading the
#: transformed weights, which are larger than the originals, takes most of the time.
_LEAST_WINOGRAD_PIXELS = 2048


def _winograd(conv: Value, options: CompileOptions) -> Value | None:
    if not (isinstance(conv, Conv) and isinstance(conv.weights, Constant) and not conv.is_exact):
        return None
    rows, columns = conv.rows, conv.columns
    is_plain = rows.stride == columns.stride == rows.dilation == columns.dilation == conv.sets == 1
    is_large = (
        nominal(conv.pixels) >= _LEAST_WINOGRAD_PIXELS and nominal(conv.shape[1]) >= 4 and nominal(conv.shape[2]) >= 12
    )
    has_taps = rows.size <= 5 and 2 <= columns.size <= 5 and 16 <= conv.source.channels <= 4096
    if not (is_plain and is_large and has_taps and options.family.has_fast_shared_memory):
        return None
    # The new constant drops `is_shared`, because the kernel reads its own transformed copy of the weights.
    return WinogradConv(conv.source, Constant(conv.weights.data, conv.type), rows, columns)


#: With fewer columns of taps or more outputs, multiplying by the zeros takes longer than the loads that are saved.
_LEAST_WIDE_TAPS, _MOST_THIN_CHANNELS, _COLUMNS_TOGETHER = 5, 8, 4
#: The loads for one result, and for all, that pay for a dispatch which puts the results in their places.
_LEAST_LOADS_A_RESULT, _LEAST_LOADS = 64, 1 << 23


def _columns_as_channels(conv: Value, options: CompileOptions) -> Value | None:
    """A wide window with few outputs is bound by its loads, which neighbouring results could share.

    So several of those become the channels of one result. Each has the weights at its own offset in a wider window.
    """
    if not (type(conv) is Conv and isinstance(conv.weights, Constant) and conv.sets == 1 and not conv.is_exact):
        return None
    columns, count = conv.columns, _COLUMNS_TOGETHER
    is_wide = columns.size >= _LEAST_WIDE_TAPS and columns.stride == columns.dilation == 1
    is_thin = conv.channels <= _MOST_THIN_CHANNELS and nominal(columns.positions) >= 4 * count
    loads = conv.taps * nominal(conv.source.slices)
    is_large = loads >= _LEAST_LOADS_A_RESULT and loads * nominal(conv.pixels) >= _LEAST_LOADS
    if not (is_wide and is_thin and is_large) or options.family.is_mobile:
        return None
    shifted = [np.pad(conv.weights.data, [(0, 0), (0, 0), (i, count - 1 - i), (0, 0), (0, 0)]) for i in range(count)]
    weights = conv.weights.with_data(np.concatenate(shifted, -1))
    wider = Window(columns.size + count - 1, count, 1, columns.pad, -(-columns.positions // count))
    together, channels = Conv(conv.source, weights, conv.rows, wider), conv.channels
    return view(together, conv.shape, lambda at: (*at[:2], at[2] // count, at[2] % count * channels + at[3]))


def _gather_elements(value: Value, options: CompileOptions) -> Value | None:
    """Makes a GATHER_ND of single elements read each coordinate directly, and not from the tensor that stacks them.

    The coordinates can then be computed in the gather's own dispatch. PyTorch's grid_sample is four such gathers, with
    a hundred maps around them.
    """
    if not (isinstance(value, GatherNd) and isinstance(indices := value.inputs[1], Concat)):
        return None
    coordinates = _stacked(indices) if indices.channels == len(value.source.shape) else []
    if len(coordinates) != indices.channels:
        return None
    return Gather(value.source, [reshape(coordinate, value.shape) for coordinate in coordinates])


def _stacked(value: Value) -> list[Value]:
    """What was joined along the channels to make this value."""
    is_joined = isinstance(value, Concat) and value.axis == len(value.shape) - 1
    return [part for source in value.inputs for part in _stacked(source)] if is_joined else [value]


def _draw_together(draw: Value, options: CompileOptions) -> Value | None:
    """Boxes, points, lines and texts that are drawn one after another take one pass over the picture."""
    if not (isinstance(draw, DrawMarks) and isinstance(draw.source, DrawMarks)):
        return None
    runs, tables = draw.source.runs + draw.runs, (draw.source.inputs[1], draw.inputs[1])
    width = max(table.channels for table in tables)
    marks = Concat([pad(table, [(0, 0), (0, width - table.channels)]) for table in tables], 0)
    return DrawMarks(draw.source.source, marks, runs) if DrawMarks.can_draw(runs) else None


#: The order matters: each pattern visits every value before the next starts, so it sees what earlier ones made.
PATTERNS = (
    Pattern("attention", attention),
    Pattern("zero_channels", _skip_zero_channels),
    Pattern("resize_last", product_before_resize),
    Pattern("linear_chains", multiply_weights),
    Pattern("thin_products", thin_product),
    Pattern("upsampling", _fold_upsampling),
    Pattern("winograd", _winograd),
    Pattern("wide_windows", _columns_as_channels),
    Pattern("gathers", _gather_elements),
    Pattern("drawing", _draw_together),
)


def apply_patterns(module: Module, options: CompileOptions) -> None:
    for name, rewrite in PATTERNS:
        if name not in options.disabled:
            module.rewrite(lambda value: rewrite(value, options))  # noqa: B023 (it is called at once)
