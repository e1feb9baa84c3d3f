"""Gives matrix products with constant weights to the dense kernel, and joins those that read the same input.

So the queries, keys and values of attention come from one dispatch. Each matrix stays a constant of its own, which
other plans can share even if they join it to other matrices or to none.
"""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.sizes import nominal
from ..ir.constants import Constant
from ..ir.dense import FEW_ROWS, Dense, matrix
from ..ir.expressions import Expression, X, Y
from ..ir.maps import Map
from ..ir.module import Module, users_of
from ..ir.products import MatMul, Product
from ..ir.value import Value
from ..ir.views import Reshape, narrow, reshape, unreshaped
from ..kernels import excite
from ..options import CompileOptions
from .dataflow import norm_behind
from .precision import in_pairs_if_faster

#: With shorter sums than this, the convolution kernel wastes less on padding.
_LEAST_INPUTS = 16
#: A convolution with this many channels on both sides, and this many multiplications, is bound by its arithmetic.
_WIDE, _LARGE = 128, 1 << 29
#: So is a narrower one whose tensors stay in the cache, where storing them costs less than fusing a window would.
_LEAST_CACHED_CHANNELS, _LARGE_A_UNIT, _CACHED_BYTES_A_UNIT = 24, 1 << 20, 256 << 10
#: Folding copies the weights on the host, and only a small product gains enough from it.
_MOST_FOLDED = 1 << 19
#: A matrix of this size may also be a table of embeddings, which keeps the file's layout.
_LARGE_MATRIX = 1 << 22
#: The kernel has a branch for each matrix.
_MOST_JOINED = 3
_SCALE, _BIAS = X * Y, X + Y


def use_dense_kernel(module: Module, options: CompileOptions) -> None:
    module.rewrite(lambda value: _as_dense(value, options))
    if "joined_products" not in options.disabled:
        _join_siblings(module, options)


def _as_dense(product: Value, options: CompileOptions) -> Value | None:
    if not (isinstance(product, Product) and isinstance(weights := product.weights, Constant)):
        return None
    # Where shared memory is slow, the convolution kernel does better on many rows, though it repacks the weights.
    needs_layout = weights.is_shared or weights.size >= _LARGE_MATRIX
    is_suited = options.family.has_fast_shared_memory or nominal(product.pixels) <= FEW_ROWS or needs_layout
    if not _gains(product, weights, options):
        return None
    source, data = product.source, weights.data[0, 0, 0].T
    may_fold = weights.bits == 32 and weights.size <= _MOST_FOLDED and not weights.is_shared
    if not (may_fold and nominal(product.pixels) > FEW_ROWS and norm_behind(source)):
        return (
            reshape(
                Dense(source, [matrix(in_pairs_if_faster(product, weights.with_data(data), options))]), product.shape
            )
            if is_suited
            else None
        )
    # The norm's scale and shift go into the weights. Products that only some of them apply to can then be joined.
    # That is done for either kernel, so that the plans for all GPUs have the same weights.
    source, shift = _operand_of(_BIAS, source)
    source, scale = _operand_of(_SCALE, source)
    folded = weights.with_data(data if scale is None else data * scale)
    dense: Value
    if is_suited:
        dense = Dense(source, [matrix(in_pairs_if_faster(product, folded, options))])
    else:
        dense = MatMul(source, folded.with_data(folded.data.T[None]))
        dense.is_exact = product.is_exact
    return reshape(dense if shift is None else Map(_BIAS, dense, Constant(data @ shift)), product.shape)


def _gains(product: Product, weights: Constant, options: CompileOptions) -> bool:
    """A 1×1 convolution is left to its own kernel, which can fuse windows, unless it is large or follows a norm."""
    inputs = product.source.channels
    if not product.is_pointwise or inputs < _LEAST_INPUTS:
        return False
    is_large = min(inputs, product.channels) >= _WIDE and product.nominal_size * inputs >= _LARGE
    # The kernels lay weights out differently, so all that share a matrix have to take the same one.
    may_be_excite = nominal(product.pixels) <= FEW_ROWS and excite.is_dense(product) and not weights.is_shared
    return (
        is_large
        or _is_large_and_cached(product, options)
        or bool(norm_behind(product.source))
        or (isinstance(product, MatMul) and not may_be_excite)
    )


def _is_large_and_cached(product: Product, options: CompileOptions) -> bool:
    narrow_side, wide_side = sorted((product.source.channels, product.channels))
    units, size = options.limits.compute_units, nominal(product.pixels) * wide_side * (2 if options.half else 4)
    is_large = narrow_side >= _LEAST_CACHED_CHANNELS and nominal(product.products) >= _LARGE_A_UNIT * units
    return is_large and size <= _CACHED_BYTES_A_UNIT * units and not options.family.is_mobile


def _operand_of(formula: Expression, value: Value) -> tuple[Value, Array | None]:
    """If the value is this formula of another and of a constant for each channel, those two. Else itself, and None."""
    inner = unreshaped(value)
    if type(inner) is Map and inner.formula == formula and inner.channels == value.channels:
        source, operand = inner.inputs
        if isinstance(operand, Constant) and operand.pixels == 1 and source.shape == inner.shape:
            return source, np.broadcast_to(operand.data.reshape(-1), value.channels)
    return value, None


class _ScaledProduct(NamedTuple):
    """A product with the scale and the bias that follow it, one of each for each output."""

    dense: Dense
    end: Value
    scale: Array
    bias: Array


def _join_siblings(module: Module, options: CompileOptions) -> None:
    values = module.values()
    users: dict[Value, list[Value]] = users_of(values)
    for result in (*module.outputs.values(), *module.pinned):
        users[result].append(result)  # it is read from outside
    siblings: dict[object, list[_ScaledProduct]] = defaultdict(list)
    for dense in values:
        if isinstance(dense, Dense) and dense.channels % 4 == 0 and module.may_optimise(dense):
            layer = _layer(dense, users)
            if nominal(dense.pixels) <= FEW_ROWS or not _has_epilogue(layer.end, users):
                siblings[unreshaped(dense.source), dense.pixels, dense.matrices[0].format].append(layer)
    runs = {layer.end: run for layers in siblings.values() for run in _runs(layers, options) for layer in run}
    replacements: dict[Value, Value] = {}

    def replacement(value: Value) -> Value | None:
        if value in runs and value not in replacements:
            own = next(layer for layer in runs[value] if layer.end is value)
            replacements.update(_joined(own.dense.source, runs[value]))
        return replacements.get(value)

    module.rewrite(replacement)


def _layer(dense: Dense, users: Mapping[Value, list[Value]]) -> _ScaledProduct:
    layer = _ScaledProduct(dense, dense, np.ones(dense.channels, np.float32), np.zeros(dense.channels, np.float32))
    value: Value = dense
    while len(users[value]) == 1 and (user := users[value][0]) is not value and user.channels == dense.channels:
        if (scale := _operand_of(_SCALE, user)[1]) is not None and isinstance(user, Map):
            layer = _ScaledProduct(dense, user, layer.scale * scale, layer.bias * scale)
        elif (bias := _operand_of(_BIAS, user)[1]) is not None and isinstance(user, Map):
            layer = _ScaledProduct(dense, user, layer.scale, layer.bias + bias)
        elif not isinstance(user, Reshape):
            break
        value = user
    return layer


def _has_epilogue(value: Value, users: Mapping[Value, list[Value]]) -> bool:
    """Whether a map reads the value. After a join it would read a view, and need a dispatch of its own."""
    readers = [user for user in users[value] if user is not value and user.channels == value.channels]
    return any(isinstance(v, Map) or (isinstance(v, Reshape) and _has_epilogue(v, users)) for v in readers)


def _runs(layers: Sequence[_ScaledProduct], options: CompileOptions) -> list[Sequence[_ScaledProduct]]:
    """The layers that are joined. Besides its weights, a dispatch binds its input, its result and other constants."""
    runs: list[list[_ScaledProduct]] = [[]]
    for layer in layers:
        constants = [value for each in (*runs[-1], layer) for value in each.dense.inputs[1:]]
        blocks = 3 + sum(isinstance(value, Constant) and value.is_shared for value in constants)
        size = sum(value.size * value.bits // 8 for value in constants if isinstance(value, Constant))
        fits = blocks <= options.limits.max_storage_blocks and size <= options.limits.max_block_bytes // 2
        if not fits or len(runs[-1]) == _MOST_JOINED:
            runs.append([])
        runs[-1].append(layer)
    return [run for run in runs if len(run) > 1]


def _joined(source: Value, layers: Sequence[_ScaledProduct]) -> dict[Value, Value]:
    """The replacement for the end of each layer."""
    joined: Value = Dense(source, [each for layer in layers for each in layer.dense.matrices])
    joined.keeps_float32 = any(layer.dense.keeps_float32 for layer in layers)
    scale, bias = (np.concatenate(parts) for parts in zip(*(layer[2:] for layer in layers), strict=True))
    joined = Map(_SCALE, joined, Constant(scale)) if (scale != 1).any() else joined
    joined = Map(_BIAS, joined, Constant(bias)) if bias.any() else joined
    joined.keeps_float32 |= any(layer.end.keeps_float32 for layer in layers)
    ends = itertools.pairwise([0, *itertools.accumulate(layer.dense.channels for layer in layers)])
    return {
        layer.end: reshape(narrow(joined, 1, range(*pair)), layer.end.shape)
        for layer, pair in zip(layers, ends, strict=True)
    }
