"""Matrix products of two computed operands that would leave most of a convolution's tile empty."""

from ....core.sizes import has_symbols, nominal
from ..ir.constants import Constant
from ..ir.expressions import X, Y, Z
from ..ir.maps import Map
from ..ir.products import MatMul
from ..ir.reductions import in_stages, reduce
from ..ir.value import Value
from ..ir.views import narrow, reshape
from ..options import CompileOptions

#: With fewer rows, the dispatch takes longer than its work in any form.
_LEAST_ROWS = 1024
_MOST_SHORT_OUTPUTS = 16


def thin_product(product: Value, options: CompileOptions) -> Value | None:
    """A product with a vector is a reduction, and one with up to four terms in each sum is a few maps."""
    if not isinstance(product, MatMul) or isinstance(product.weights, Constant):
        return None
    sets, inner, outer = product.sets, product.source.channels, product.channels
    if nominal(product.pixels) < _LEAST_ROWS or has_symbols((inner, outer)):
        return None
    left = reshape(product.source, (sets, -1, inner))
    if outer == 1:
        terms = Map(X * Y, left, reshape(product.weights, (sets, 1, inner)))
        terms.keeps_float32 = True
        return reshape(in_stages(reduce("sum", terms, [2])), product.shape)
    if inner > 4 or outer > _MOST_SHORT_OUTPUTS:
        return None
    right = reshape(product.weights, (sets, inner, outer))
    first, *others = ((narrow(left, 2, range(k, k + 1)), narrow(right, 1, range(k, k + 1))) for k in range(inner))
    total = Map(X * Y, *first)
    for pair in others:
        total.keeps_float32 = True
        total = Map(X + Y * Z, total, *pair)
    return reshape(total, product.shape)
