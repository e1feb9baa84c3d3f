"""Joins the many small products of one vector, so that they take one dispatch.

A network that is conditioned on a style or a time step projects that vector once or twice for each of its layers.
"""

from collections import defaultdict

import numpy as np

from ....core.sizes import same
from ..ir.constants import Constant
from ..ir.module import Module
from ..ir.products import Conv, MatMul, Product
from ..ir.value import Value
from ..ir.views import narrow, unreshaped
from ..options import CompileOptions
from .dataflow import TINY

#: The dense kernel takes up to three products itself, each with an epilogue of its own.
_FEWEST = 4


def join_siblings(module: Module, options: CompileOptions) -> None:
    families: dict[object, list[Product]] = defaultdict(list)
    for value in module.values():
        if isinstance(value, Conv | MatMul) and isinstance(value.weights, Constant) and module.may_optimise(value):
            is_tiny = value.is_pointwise and same(value.pixels, 1) and value.channels <= TINY
            if is_tiny and not value.is_exact and not value.weights.is_shared:
                families[unreshaped(value.source), value.weights.data.dtype, value.weights.bits].append(value)
    parts: dict[Value, Value] = {}
    for products in families.values():
        if len(products) >= _FEWEST:
            parts |= _parts_of_one_product(products)
    if parts:
        module.rewrite(parts.get)


def _parts_of_one_product(products: list[Product]) -> dict[Value, Value]:
    """Each part starts a slice."""
    first, weights = products[0], [each.weights for each in products if isinstance(each.weights, Constant)]
    padded = [np.pad(each.data, [(0, 0)] * 4 + [(0, -each.channels % 4)]) for each in weights]
    joined = Conv(first.source, weights[0].with_data(np.concatenate(padded, -1)), first.rows, first.columns)
    joined.keeps_float32 = any(each.keeps_float32 for each in products)
    starts = np.cumsum([0, *(each.shape[-1] for each in padded)]).tolist()
    return {
        product: narrow(joined, 3, range(start, start + product.channels))
        for product, start in zip(products, starts, strict=False)
    }
