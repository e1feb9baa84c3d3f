"""Ops that rank or search."""

import math

import numpy as np

from ..ir.constants import constant, counting
from ..ir.expressions import X, Y, Z, fn
from ..ir.index import Index
from ..ir.maps import Map
from ..ir.sorting import SearchSorted, lowest_keys, sort_keys
from ..ir.value import Interval, Value
from ..ir.views import Lookup, narrow, reshape, view
from .reductions import running_sum
from .registry import Call, lowers


def top_k(call: Call, value: Value, count: int) -> tuple[Value, Value]:
    """The largest values of each row, and their indices."""
    _, indices = lowest_keys(sort_keys(value, descending=True), count, call.compile_options.limits)
    indices.interval = Interval(0, value.channels - 1)

    def where(at: list[Index], index: Lookup) -> list[Index]:
        return [*at[:-1], index(at, value.channels)]

    return view(value, indices.shape, where, tables=[indices]), indices


@lowers("TOPK_V2")
def _top_k(call: Call, value: Value, _: Value) -> list[Value]:
    return [*top_k(call, value, call.shape[-1])]


@lowers("OrderKey")
def _order_key(call: Call, value: Value) -> Value:
    return Map(fn.pick(fn.is_nan(X), call.options["nan"], fn.sort_key(X)), value)


@lowers("SearchSorted")
def _search_sorted(call: Call, vector: Value, queries: Value) -> Value:
    return SearchSorted(vector, queries, right=bool(call.options["right"]))


@lowers("PaddedWhere")
def _padded_where(call: Call, value: Value) -> list[Value]:
    """Row i is the first element at which the running count of hits passes i."""
    size, shape = value.size, value.shape
    hits = Map(fn.notEqual(X, 0), reshape(value, [size]))
    counts = running_sum(call, hits, 0)
    flat = reshape(SearchSorted(counts, counting(size), right=True), (size, 1))
    strides = constant(np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))]))
    # Past the last hit the search gives `size`, whose coordinates wrap around to zero.
    places = Map(
        fn.ivec4(fn.uvec4(X) / fn.uvec4(fn.max(Y, 1)) % fn.uvec4(fn.max(Z, 1))),
        flat,
        strides,
        constant(np.array(shape)),
    )
    return [places, narrow(counts, 0, range(size - 1, size))]
