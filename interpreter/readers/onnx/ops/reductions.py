"""Ops that work along axes: reductions, running sums, softmaxes and rankings."""

import math
from collections.abc import Sequence

import numpy as np

from ....graph import Tensor
from ....graph.ops.rules import axis_of, with_size
from ..builder import Builder
from ..registry import Node, translates
from .elementwise import inverted

_KINDS = {"Max": "REDUCE_MAX", "Mean": "MEAN", "Min": "REDUCE_MIN", "Prod": "REDUCE_PROD", "Sum": "SUM"}
_OF_BOOLS = {"Max": "REDUCE_ANY", "Min": "REDUCE_ALL"}


@translates(*(f"Reduce{kind}" for kind in (*_KINDS, "L1", "L2", "LogSum", "LogSumExp", "SumSquare")), dynamic=True)
def _reduce(b: Builder, node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed = b.ints(axes or node.get("axes"), "the axes")
    listed = listed or ([] if node.get("noop_with_empty_axes") else list(range(len(x.shape))))
    return _reduced(b, node.kind.removeprefix("Reduce"), x, listed, bool(node["keepdims"]))


def _reduced(b: Builder, kind: str, x: Tensor, axes: Sequence[int], keep: bool = True) -> Tensor:
    def total(terms: Tensor) -> Tensor:
        return _reduced(b, "Sum", terms, axes, keep)

    match kind:
        case "L1":
            return total(b.op("ABS", x))
        case "SumSquare":
            return total(b.mul(x, x))
        case "L2":
            return b.cast(b.op("SQRT", b.cast(total(b.mul(x, x)), np.float32)), x.dtype)
        case "LogSum":
            return b.op("LOG", total(x))
        case "LogSumExp":
            widest = float(np.finfo(np.float32).max)
            peak = b.clip(_reduced(b, "Max", x, axes), -widest, widest)  # infinity less itself would be NaN
            return b.add(b.op("LOG", total(b.op("EXP", b.sub(x, peak)))), _reduced(b, "Max", peak, axes, keep))
    y = b.reduce((_OF_BOOLS if x.dtype.kind == "b" else _KINDS)[kind], x, axes, keep) if axes else x
    if not x.size and x.dtype.kind == "f" and kind in ("Max", "Min"):
        return b.expand(b.constant(-math.inf if kind == "Max" else math.inf), y.shape)
    return y


@translates("GlobalAveragePool", "GlobalMaxPool")
def global_pool(b: Builder, node: Node, x: Tensor) -> Tensor:
    return _reduced(b, "Max" if "Max" in node.kind else "Mean", x, range(2, len(x.shape)))


@translates("GlobalLpPool")
def _global_lp_pool(b: Builder, node: Node, x: Tensor) -> Tensor:
    powers = b.op("POW", b.op("ABS", x), node["p"])
    return b.op("POW", b.reduce("SUM", powers, range(2, len(x.shape))), 1 / node["p"])


@translates("ArgMax", "ArgMin")
def _arg_extreme(b: Builder, node: Node, x: Tensor) -> Tensor:
    axis, from_the_end = axis_of(node["axis"], len(x.shape)), node.get("select_last_index")
    searched = b.op("REVERSE_V2", x, [axis]) if from_the_end else x
    places = b.op(f"ARG_{node.kind[3:].upper()}", searched, [axis], dtype=np.int64)
    places = b.sub(x.shape[axis] - 1, places) if from_the_end else places
    return b.reshape(places, with_size(x.shape, axis, 1)) if node["keepdims"] else places


@translates("Softmax", "LogSoftmax", "Hardmax")
def softmax(b: Builder, node: Node, x: Tensor) -> Tensor:
    """Before opset 13, all axes from the given one on count as one."""
    axis = axis_of(node["axis"], len(x.shape))
    is_flattened = node.opset < 13 and math.prod(x.shape[axis + 1 :]) > 1
    rows = b.reshape(x, (*x.shape[:axis], -1)) if is_flattened else b.move_axis(x, axis, -1)
    if node.kind == "Hardmax":
        best = b.op("ARG_MAX", rows, [-1], dtype=np.int32)
        y = b.cast(b.op("EQUAL", b.reshape(best, (*best.shape, 1)), b.arange(rows.shape[-1])), x.dtype)
    else:
        y = b.op("LOG_SOFTMAX" if node.kind == "LogSoftmax" else "SOFTMAX", rows, beta=1.0)
    return b.reshape(y, x.shape) if is_flattened else b.move_axis(y, -1, axis)


@translates("CumSum", dynamic=True)
def _cumsum(b: Builder, node: Node, x: Tensor, axis: Tensor) -> Tensor:
    return b.op("CUMSUM", x, b.ints(axis, "the axis"), exclusive=node["exclusive"], reverse=node["reverse"])


@translates("CumProd")
def _cumprod(b: Builder, node: Node, x: Tensor, axis: Tensor) -> Tensor:
    """Each step makes the products reach twice as far back."""
    along = axis_of(b.ints(axis, "the axis")[0], len(x.shape))

    def earlier(y: Tensor, distance: int) -> Tensor:
        shift = -distance if node["reverse"] else distance
        return b.pad(y, with_size([(0, 0)] * len(x.shape), along, (shift, -shift)), 1)

    y = earlier(x, node["exclusive"])
    for step in range((x.shape[along] - 1).bit_length()):
        y = b.mul(y, earlier(y, 1 << step))
    return y


@translates("TopK", dynamic=True)
def _top_k(b: Builder, node: Node, x: Tensor, count: Tensor | None = None) -> list[Tensor]:
    axis, is_largest = axis_of(node["axis"], len(x.shape)), node.get("largest", 1)
    order = [*with_size(range(len(x.shape)), axis), axis]
    rows = b.transpose(x, order)
    ranked = rows if is_largest else inverted(b, rows)
    values, places = b.ops("TOPK_V2", ranked, count or [node["k"]], dtypes=[x.dtype, np.int32])
    results = [values if is_largest else inverted(b, values), b.cast(places, np.int64)]
    return results if order == sorted(order) else [b.transpose(y, np.argsort(order).tolist()) for y in results]
