"""Which weights and tensors are stored in fewer bits than 32."""

import numpy as np

from ..ir.constants import Constant
from ..ir.module import Module, replace_inputs
from ..ir.products import Product, WinogradConv
from ..ir.storage import StorageType
from ..ir.value import Value
from ..kernels.halves import gains_from_pairs
from ..options import CompileOptions
from .dataflow import TINY
from .numerics import LARGEST_HALF

#: Elements for each compute unit. A smaller tensor is read no faster as float16, and would only lose accuracy.
LEAST_HALVED = 4096
#: Bytes take longer to pack and widen, which pays only for a tensor that would not stay in the cache.
_LEAST_BYTES = 32768


def storage_type(value: Value, options: CompileOptions) -> StorageType:
    """Of an intermediate tensor. Bytes hold the result of an 8-bit op exactly, so they serve in either mode."""
    if value.byte_encoding and _gains(value, _LEAST_BYTES, options) and "bytes" not in options.disabled:
        return StorageType.BYTES
    return StorageType.HALVES if is_halved(value, options) else StorageType.VECTORS


def is_halved(value: Value, options: CompileOptions) -> bool:
    may_round = options.half and not (value.is_int or value.keeps_float32 or "precision" in options.disabled)
    return may_round and _gains(value, LEAST_HALVED, options)


def _gains(value: Value, least_a_unit: int, options: CompileOptions) -> bool:
    """A phone is short of bandwidth, so there all but the tiniest tensors gain from a narrow type."""
    size = value.nominal_size
    return size >= least_a_unit * options.limits.compute_units or (options.family.is_mobile and size > TINY)


def halve_weights(module: Module, options: CompileOptions) -> None:
    """Winograd's transforms would magnify the rounding of their weights, so that kernel gets them as float32."""
    halved: dict[Value, Value] = {}
    for value in module.values():
        if not isinstance(value, Product) or isinstance(value, WinogradConv) or value.is_exact:
            continue
        weights = value.weights
        if weights not in halved and isinstance(weights, Constant) and is_halved(weights, options):
            if weights.bits < 32 or not _may_round(value, weights):
                continue
            halved[weights] = narrow = Constant(weights.data.astype(np.float16))
            narrow.is_shared = weights.is_shared
        replace_inputs(value, halved)


def in_pairs_if_faster(product: Product, weights: Constant, options: CompileOptions) -> Constant:
    """The dense kernel multiplies in float16 only if its weights have that type."""
    is_free = weights.bits == 32 and not (weights.is_shared or product.is_exact or product.keeps_float32)
    if is_free and gains_from_pairs(product, options):
        return Constant(weights.data.astype(np.float16)) if _may_round(product, weights) else weights
    return weights


def _may_round(product: Product, weights: Constant) -> bool:
    """A quantised op has to stay within an LSB, so it takes only weights that float16 holds exactly."""
    if max(weights.data.max(), -weights.data.min()) > LARGEST_HALF:
        return False
    is_quantised = product.op and product.op.outputs[0].quantization
    return not is_quantised or np.array_equal(weights.data, weights.data.astype(np.float16))
