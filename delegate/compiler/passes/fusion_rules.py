"""When two primitives or windows may share a dispatch. Maps and views need no rule.

A rule is one entry of FUSION_RULES. Its fallback is a dispatch for each: if the kernel raises `Unsupported` for the
fused group, the compiler starts again with no rules for those ops.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..codegen.dispatches import KernelWriter
from ..ir.products import Product, WinogradConv
from ..ir.value import Value
from ..ir.windows import Bilinear, Sliding
from ..kernels import conv, excite, winograd
from .dataflow import Dataflow


class FusionRule(NamedTuple):
    #: Also the name of its switch.
    name: str
    #: `allows(producer, consumer, dataflow)`. Only maps and views lie between the two.
    allows: Callable[[Value, Value, Dataflow], bool]
    #: A kernel that runs the producer first, and keeps its result in shared memory for the consumer. With None, the
    #: producer is computed inline wherever the consumer's own kernel loads it.
    kernel: KernelWriter | None = None


#: A larger window in an epilogue needs so wide a halo that too much of the convolution is done twice.
_WIDEST_EPILOGUE_WINDOW = 5
#: A convolution with so few products for each result is cheaper to do twice than to store.
_CHEAP_PRODUCTS = 64


def _expands(product: Product) -> bool:
    """Whether its result is much larger than its input, and so the better one to keep out of memory."""
    return product.taps == 1 and product.channels >= 2 * product.source.channels


def _window_after_product(product: Value, window: Value, dataflow: Dataflow) -> bool:
    """A depthwise convolution or max pool runs in the epilogue of the convolution that feeds it.

    The halos of neighbouring tiles overlap, so part of the convolution is done twice. That pays only where it is cheap.
    """
    if not (isinstance(window, Sliding) and window.kind != "mean" and len(dataflow.users[window.source]) == 1):
        return False
    if not isinstance(product, Product) or isinstance(product, WinogradConv) or product.sets > 1:
        return False
    rows, columns = window.rows, window.columns
    skips_no_pixels = window.taps >= rows.stride * columns.stride
    is_cheap = window.kind == "max" or _expands(product) or product.taps * product.source.channels <= _CHEAP_PRODUCTS
    return max(rows.span, columns.span) <= _WIDEST_EPILOGUE_WINDOW and skips_no_pixels and is_cheap


def _pool_after_winograd(product: Value, pool: Value, dataflow: Dataflow) -> bool:
    is_pair = isinstance(product, WinogradConv) and isinstance(pool, Sliding) and winograd.can_pool(product, pool)
    return is_pair and len(dataflow.users[pool.source]) == 1


def _window_before_product(window: Value, product: Value, dataflow: Dataflow) -> bool:
    """A depthwise convolution, pool or resize is computed by the 1×1 convolution that reads it.

    In an inverted residual block it is better left to the expansion before it.
    """
    if not (isinstance(window, Sliding | Bilinear) and isinstance(product, Product) and product.taps == 1):
        return False
    feeder = None if "windows_after" in dataflow.disabled else dataflow.epilogue_of.get(window.source)
    return not (isinstance(feeder, Product) and _expands(feeder) and _window_after_product(feeder, window, dataflow))


def _squeeze_and_excite(producer: Value, consumer: Value, dataflow: Dataflow) -> bool:
    """A global pool and the small dense layers after it are too little work for a dispatch each."""
    return excite.is_dense(consumer) and (excite.is_dense(producer) or excite.is_pool(producer))


FUSION_RULES = (
    FusionRule("windows_before", _window_before_product),
    FusionRule("windows_after", _window_after_product, conv.write),
    FusionRule("winograd_pools", _pool_after_winograd, winograd.write),
    FusionRule("excite", _squeeze_and_excite, excite.write),
)
