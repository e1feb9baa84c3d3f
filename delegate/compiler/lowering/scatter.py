"""Scatters and segment ops. Even after a failed assertion, none writes outside its result.

No two threads ever write to one place, so a result is the same in every run. The updates are sorted by their place,
combined by a segmented scan, and gathered: each place takes the last entry of its run. So the time grows with the
number of updates, and not with updates times places. Constant places are sorted at compile time. With only a few
updates there is no sort: each place searches them all.
"""

import math

import numpy as np

from ..ir.constants import Constant, constant, counting
from ..ir.expressions import X, Y, fn
from ..ir.loops import Scatter
from ..ir.maps import Map, select
from ..ir.reductions import COMBINERS, reduce
from ..ir.sorting import SearchSorted, lowest_keys
from ..ir.value import Value
from ..ir.views import reshape, shifted, view
from ..options import Unsupported
from .elementwise import apply
from .indexing import take
from .registry import Call, lowers

#: Within both of these limits, one dispatch in which each place searches all the updates is quicker than sorting them.
_FEW_UPDATES, _FEW_COMPARISONS = 64, 1 << 24


def _scatter(call: Call, places: Value, updates: Value, depth: int, kind: str = "sum", start: float = 0) -> Value:
    """Combines the updates for each place of the op's output, in the way that `kind` names in `COMBINERS`.

    For each update, `places` holds a coordinate on each of the output's first `depth` axes. An element that gets no
    update is `start`. The result has the output's size, but not always its shape.
    """
    sizes, places = call.shape[:depth], reshape(places, (-1, depth))
    count, total = places.shape[0], math.prod(sizes)
    updates = reshape(updates, (count, -1, call.shape[-1] if depth < len(call.shape) else 1))
    if isinstance(places, Constant):
        is_inside = ((places.data >= 0) & (places.data < sizes)).all(axis=1)
        flat = np.where(is_inside, np.ravel_multi_index(tuple(places.data.T), sizes, "clip"), total)
        order = np.argsort(flat, kind="stable")
        ends, lengths = (
            np.searchsorted(flat[order], np.arange(total), "right"),
            np.bincount(flat, minlength=total)[:total],
        )
        if lengths.max() <= 1:
            return take(updates, Constant(np.where(lengths, order[ends - 1], -1)), 0, start)
        combined = _scan(kind, Constant(flat[order]), take(updates, Constant(order), 0), int(lengths.max()))
        return take(combined, Constant(np.where(lengths, ends - 1, -1)), 0, start)
    if count <= _FEW_UPDATES and updates.size * total <= _FEW_COMPARISONS:
        return Scatter(COMBINERS[kind].formula, start, sizes, places, updates)

    keys, indices = lowest_keys(_flat_places(places, sizes), count, call.compile_options.limits)
    combined = _scan(kind, keys, take(updates, indices, 0), count)
    last = Map(X - 1, SearchSorted(keys, counting(total), right=True))
    is_own = apply("EQUAL", take(keys, last, 0, -1), counting(total))
    return take(combined, select(is_own, last, constant(-1)), 0, start)


def _flat_places(places: Value, sizes: tuple[int, ...]) -> Value:
    """A place outside the result becomes -1."""
    strides = constant(np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]))
    is_inside = reduce("min", Map(fn.uvec4(X) < fn.uvec4(Y), places, constant(np.array(sizes))), [1])
    return reshape(select(is_inside, reduce("sum", Map(X * Y, places, strides), [1]), constant(-1)), [-1])


def _scan(kind: str, keys: Value, rows: Value, longest_run: int) -> Value:
    """Combines each row with those before it that have its key. Each pass reaches four times as far back."""
    combiner, keys, reach = COMBINERS[kind], reshape(keys, (-1, 1, 1)), 1
    identity = constant(np.array(combiner.identity(rows), np.int32 if rows.is_int else np.float32))
    while reach < longest_run:
        combined = rows
        for distance in range(reach, min(4 * reach, longest_run), reach):
            earlier = shifted([distance, 0, 0])
            is_same_run = apply("EQUAL", view(keys, keys.shape, earlier, -2), keys)
            combined = Map(combiner.formula, select(is_same_run, view(rows, rows.shape, earlier), identity), combined)
        rows, reach = combined, 4 * reach
        rows.keeps_float32 = True
    return rows


@lowers("SCATTER_ND")
def _scatter_nd(call: Call, indices: Value, updates: Value, _: Value) -> Value:
    result = _scatter(call, indices, updates, indices.channels)
    return Map(fn.min(X, 1), result) if call.op.outputs[0].dtype.kind == "b" else result


@lowers("SPARSE_TO_DENSE", moves_data=True)
def _sparse_to_dense(call: Call, indices: Value, _: Value, values: Value, default: Value) -> Value:
    """Of the values for one place, the last one counts, as on the CPU. So each place finds the highest position."""
    if not indices.size:
        raise Unsupported("expected at least one index, but got none")
    rank = len(call.shape)
    positions = reshape(_scatter(call, indices, counting(indices.size // rank), rank, "max", -1), call.shape)
    found = reshape(values, [1]) if values.size == 1 else take(values, positions, 0)
    return select(apply("GREATER_EQUAL", positions, constant(0)), found, reshape(default, [1]))


@lowers("SEGMENT_SUM", "UNSORTED_SEGMENT_SUM", "UNSORTED_SEGMENT_PROD")
def _segment_total(call: Call, value: Value, ids: Value, *_: Value) -> Value:
    is_product = call.op.kind.endswith("PROD")
    return _scatter(call, ids, value, 1, "product" if is_product else "sum", int(is_product))


@lowers("UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN")
def _segment_extreme(call: Call, value: Value, ids: Value, _: Value) -> Value:
    """A segment with no values gives the far end of the type."""
    dtype, kind = call.op.outputs[0].dtype, call.op.kind[-3:].lower()
    if dtype == np.int64:
        raise Unsupported("expected a type whose ends fit 32 bits, but got int64")
    bounds = np.iinfo(dtype) if value.is_int else np.finfo(np.float32)
    return _scatter(call, ids, value, 1, kind, float(bounds.min if kind == "max" else bounds.max))
