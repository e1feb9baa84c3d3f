"""Matrix products, and Einsum as a chain of them."""

import math
import re
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .....core.quantization import BlockQuantization, Quantization
from ....graph import Tensor, printable
from ....graph.ops.rules import broadcast, expect, with_size
from ..builder import Builder
from ..registry import Node, translates
from .elementwise import activation, is_nan, tested_for_nan

#: Only FULLY_CONNECTED cuts its weights into parts, which those of more than a storage block need.
_MOST_UNCUT_BYTES = 1 << 27


@translates("MatMul")
def _matmul(b: Builder, node: Node, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind != "f":
        return integer_result(b, matmul(b, b.cast(x, np.float32), b.cast(y, np.float32)), x.dtype)
    match b.made_by("SELECT_V2", x):
        # PyTorch zeroes the NaNs of a softmax whose row is wholly masked. The compiler finds attention only if that
        # is done after the product, whose rows are NaN in just the same cases.
        case [mask, fill, weights] if tested_for_nan(b, mask) is weights and b.made_by("SOFTMAX", weights):
            if fill.data is not None and fill.size == 1 and not fill.data.any():
                return _without_nan(b, matmul(b, weights, y))
    if len(x.shape) > 2 and len(y.shape) > 2:
        # PyTorch scales both queries and keys. Scaling the scores instead leaves those as plain views.
        (x, x_scale), (y, y_scale) = _unscaled(b, x), _unscaled(b, y)
        return b.mul(matmul(b, x, y), x_scale * y_scale)
    return matmul(b, x, y)


def _unscaled(b: Builder, x: Tensor) -> tuple[Tensor, float]:
    match b.made_by("MUL", x):
        case [source, factor] if factor.data is not None and factor.size == 1 and source.shape == x.shape:
            return source, factor.data.item()
    return x, 1


def _without_nan(b: Builder, x: Tensor) -> Tensor:
    return b.where(is_nan(b, x), 0, x)


def integer_result(b: Builder, sums: Tensor, dtype: np.dtype[Any]) -> Tensor:
    """Sums of products of integers are computed in float32, which is exact up to 2²⁴."""
    return b.cast(b.op("ROUND", sums), dtype)


def matmul(b: Builder, x: Tensor, y: Tensor, *, transposed: bool = False) -> Tensor:
    """As NumPy's. With `transposed`, the last two axes of `y` are swapped first."""
    if len(y.shape) == 1:
        product = matmul(b, x, b.reshape(y, (y.size, 1)))
        return b.reshape(product, product.shape[:-1])
    if len(x.shape) == 1:
        product = matmul(b, b.reshape(x, (1, x.size)), y, transposed=transposed)
        return b.reshape(product, with_size(product.shape, len(product.shape) - 2))
    if y in b.transposes:
        return matmul(b, x, b.transposes[y], transposed=not transposed)
    stored = b.stored.get(y, y)
    if stored.data is not None and len(y.shape) == 2 and y.size:
        if (quantization := stored.quantization) and (offsets := _offsets(b, quantization, 0 if transposed else 1)):
            # The compiler keeps weights packed only if they have no zero point, so that part is subtracted afterwards.
            symmetric = b.packed(stored.data, _without_zero_points(quantization))
            sums = b.reduce("SUM", b.reshape(x, (*x.shape[:-1], offsets.shape[1], -1)), [-1], keep=False)
            shift = b.mul(sums, b.reshape(offsets, [-1])) if offsets.shape[1] == 1 else linear(b, sums, offsets)
            return b.sub(matmul(b, x, symmetric, transposed=transposed), shift)
        if transposed or stored.data.nbytes > _MOST_UNCUT_BYTES:
            weights = y if transposed else b.transpose(y, (1, 0))
            return b.op("FULLY_CONNECTED", x, weights, None, weights_format=0, keep_num_dims=True)
    return b.op("BATCH_MATMUL", x, y, adj_x=False, adj_y=transposed)


def linear(b: Builder, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """`weights` is [outputs, inputs]."""
    return b.add(matmul(b, x, weights, transposed=True), bias)


def _offsets(b: Builder, quantization: Quantization, output_axis: int) -> Tensor | None:
    """[outputs or 1, blocks]: the real value of each zero point. None if all are zero, or differ along the inputs."""
    if isinstance(quantization, BlockQuantization):
        if output_axis or quantization.block_zero_points is None:
            return None
        return b.mul(b.cast(b.constant(quantization.block_zero_points), np.float32), quantization.block_scales)
    if not any(quantization.zero_points) or (quantization.per_channel and quantization.axis != output_axis):
        return None
    return b.constant(np.multiply(quantization.scales, quantization.zero_points)[:, None])


def _without_zero_points(quantization: Quantization) -> Quantization:
    if isinstance(quantization, BlockQuantization):
        return replace(quantization, block_zero_points=None, digest=f"{quantization.digest} symmetric")
    return replace(quantization, zero_points=(0,) * len(quantization.scales))


@translates("Gemm", "com.microsoft.FusedGemm", "com.microsoft.FusedMatMul")
def gemm(b: Builder, node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    x = b.move_axis(x, 0, -2) if node.get("transBatchA") else x
    weights = b.move_axis(weights, 0, -2) if node.get("transBatchB") else weights
    x = b.move_axis(x, -1, -2) if node.get("transA") and len(x.shape) > 1 else x
    y = b.mul(matmul(b, x, weights, transposed=bool(node.get("transB"))), node.get("alpha", 1))
    y = b.add(y, b.mul(bias, node.get("beta", 1))) if bias and node.get("beta", 1) else y
    if not node.get("activation"):
        return y
    return activation(b, node["activation"], y, node.get("activation_alpha"), node.get("activation_beta"))


class _Term(NamedTuple):
    tensor: Tensor
    #: A letter for each axis. Those under an ellipsis get digits, which count from its end.
    labels: str


@translates("Einsum")
def _einsum(b: Builder, node: Node, *inputs: Tensor) -> Tensor:
    equation = node["equation"].replace(" ", "")
    is_valid = re.fullmatch(r"([a-zA-Z,]|\.\.\.)*(->([a-zA-Z]|\.\.\.)*)?", equation)
    expect(is_valid, "an equation such as 'ij,jk->ik'", f"'{printable(equation)}'")
    left, arrow, result = equation.partition("->")
    terms = []
    for x, labels in zip(inputs, left.split(","), strict=True):
        labels = labels.replace("...", "9876543210"[10 - (len(x.shape) - len(labels) + 3) :])
        expect(len(labels) == len(x.shape), f"a tensor of rank {len(labels)}", x.shape)
        terms.append(_Term(b.cast(x, np.float32), labels))
    counts = Counter("".join(term.labels for term in terms))
    result = result if arrow else "..." + "".join(sorted(c for c in counts if c.isalpha() and counts[c] == 1))
    result = result.replace("...", "".join(sorted(filter(str.isdigit, counts), reverse=True)))
    sizes = {
        label: broadcast(
            [(size,) for x, labels in terms for c, size in zip(labels, x.shape, strict=True) if c == label]
        )[0]
        for label in counts
    }
    term, *others = (_simplified(b, each) for each in terms)
    while others:
        other, *others = others
        term = _contracted(b, term, other, result + "".join(each.labels for each in others))
    term = _summed(b, term, result)
    y = _arranged(b, term, *(label * (label in term.labels) for label in result))
    y = b.reshape(y, [sizes[label] for label in result])
    return y if inputs[0].dtype.kind == "f" else integer_result(b, y, inputs[0].dtype)


def _simplified(b: Builder, term: _Term) -> _Term:
    """With each label once, and with no axes of size 1, which broadcast."""
    x, labels = term
    while label := next((each for each in labels if labels.count(each) > 1), None):
        pair = [labels.index(label), labels.rindex(label)]
        rest, size = [axis for axis in range(len(labels)) if axis not in pair], x.shape[pair[0]]
        expect(x.shape[pair[1]] == size, f"one size for the label {label}", x.shape)
        flat = b.reshape(b.transpose(x, rest + pair), [*(x.shape[axis] for axis in rest), size * size])
        x, labels = b.slice(flat, {-1: range(0, size * size, size + 1)}), "".join(labels[i] for i in rest) + label
    kept = {label: size for label, size in zip(labels, x.shape, strict=True) if size != 1}
    return _Term(b.reshape(x, [*kept.values()]), "".join(kept))


def _summed(b: Builder, term: _Term, needed: str) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    kept = "".join(label for label in term.labels if label in needed)
    return _Term(b.reduce("SUM", term.tensor, axes, keep=False), kept) if axes else term


def _arranged(b: Builder, term: _Term, *groups: str) -> Tensor:
    """With one axis for each group of labels."""
    x, labels = term
    sizes = [math.prod(x.shape[labels.index(label)] for label in group) for group in groups]
    return b.reshape(b.transpose(x, [labels.index(label) for label in "".join(groups)]), sizes)


def _contracted(b: Builder, left: _Term, right: _Term, needed: str) -> _Term:
    left, right = _summed(b, left, needed + right.labels), _summed(b, right, needed + left.labels)
    rows, columns = ("".join(c for c in a.labels if c not in z.labels) for a, z in ((left, right), (right, left)))
    shared = [label for label in left.labels if label in right.labels]
    batch, inner = "".join(c for c in shared if c in needed), "".join(c for c in shared if c not in needed)
    x, y = _arranged(b, left, *batch, rows, inner), _arranged(b, right, *batch, inner, columns)
    sizes = dict(zip(left.labels + right.labels, left.tensor.shape + right.tensor.shape, strict=True))
    labels = batch + rows + columns
    return _Term(b.reshape(matmul(b, x, y) if inner else b.mul(x, y), [sizes[label] for label in labels]), labels)
