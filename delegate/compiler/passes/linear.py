"""Patterns that reorder linear maps, where that saves much arithmetic. They round differently from the file."""

import functools

import numpy as np

from ....interpreter.graph.windows import SAME, slide
from ..ir.constants import Constant
from ..ir.expressions import X, Y
from ..ir.maps import Map
from ..ir.products import Conv, Product
from ..ir.value import Value
from ..ir.views import Concat, concat, reshape, unreshaped
from ..ir.windows import Bilinear
from ..options import CompileOptions

#: So many multiplications take about as long as one more dispatch, on a desktop and on a phone.
_LEAST_SAVED, _LEAST_SAVED_ON_A_PHONE = 1 << 26, 1 << 20
#: Merging two products adds no dispatch, so it need save less.
_LEAST_MERGED = 1 << 22


def _matrix(product: Value) -> Constant | None:
    """The weights of a product that treats each pixel alone, and that need not be exact."""
    is_plain = isinstance(product, Product) and product.is_pointwise and not product.is_exact
    return product.inputs[1] if is_plain and isinstance(product.inputs[1], Constant) else None


def product_before_resize(conv: Value, options: CompileOptions) -> Value | None:
    """A 1×1 convolution of an enlarged image equals the enlarged convolution of the original, which has fewer pixels.

    Segmentation heads join several enlarged images. Each of those gets a convolution of its own.
    """
    if not (isinstance(conv, Conv) and (weights := _matrix(conv))):
        return None
    source = conv.source
    pieces = source.inputs if isinstance(source, Concat) and source.axis == 3 else (source,)
    channels = np.split(np.arange(source.channels), np.cumsum([piece.channels for piece in pieces[:-1]], dtype=int))

    def convolved(image: Value, own_channels: list[int]) -> Conv:
        rows, columns = (slide(size, 1, 1, 1, SAME) for size in image.shape[1:3])
        return Conv(image, weights.with_data(weights.data[:, :, :, own_channels]), rows, columns)

    least_saved = _LEAST_SAVED_ON_A_PHONE if options.family.is_mobile else _LEAST_SAVED
    terms: list[Value] = []
    others: list[int] = []
    for number, piece in enumerate(pieces):
        if (
            isinstance(piece, Bilinear)
            and (piece.nominal_size - piece.source.nominal_size) * conv.channels >= least_saved
        ):
            terms.append(
                Bilinear(convolved(piece.source, [*channels[number]]), conv.shape[1], conv.shape[2], piece.axes)
            )
        else:
            others.append(number)
    if terms and others:
        rest = concat([pieces[number] for number in others], 3, options.limits.max_storage_blocks - 2)
        terms.insert(0, convolved(rest, [channel for number in others for channel in channels[number]]))
    return functools.reduce(functools.partial(Map, X + Y), terms) if terms else None


def multiply_weights(second: Value, options: CompileOptions) -> Value | None:
    """Two products with only a bias between them are one, with the product of their weights.

    That pays if the first widens its input, as a projection to a common width does.
    """
    if not (isinstance(second, Product) and (outer := _matrix(second))):
        return None
    first, bias = unreshaped(second.source), np.zeros(1, np.float32)
    if type(first) is Map and first.formula == X + Y and isinstance(operand := first.inputs[1], Constant):
        first, bias = unreshaped(first.source) if operand.pixels == 1 else first, operand.data.reshape(-1)
    inner = _matrix(first)
    if not inner or inner.is_quantised or outer.is_quantised or first.channels != second.source.channels:
        return None
    fewer_inputs = first.channels - first.source.channels
    if first.size != second.source.size or bias.size not in (1, first.channels) or fewer_inputs <= 0:
        return None
    if second.nominal_size * fewer_inputs < _LEAST_MERGED:
        return None
    matrix = outer.data[0, 0, 0].astype(np.float64)
    source = reshape(first.source, (*second.shape[:3], -1))
    product = Conv(source, Constant(inner.data @ matrix), second.rows, second.columns)
    return Map(X + Y, product, Constant(np.broadcast_to(bias, first.channels) @ matrix))
