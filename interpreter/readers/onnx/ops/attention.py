"""Attention and rotary embeddings, of the standard and of ONNX Runtime's optimiser.

Attention is a product, maps, a softmax and a second product with nothing between them, which the compiler joins.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....graph import Tensor, printable
from ....graph.ops.rules import expect, with_size
from ..builder import Builder
from ..registry import Node, filled, translates
from .indexing import look_up, update_cache
from .matrices import matmul

#: ONNX Runtime's ops add this to the scores of padding.
_MASK_FILTER = -10000.0


def _split_heads(b: Builder, x: Tensor, heads: int) -> Tensor:
    """From [batch, tokens, channels] to [batch, heads, tokens, channels of a head]."""
    return b.transpose(b.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), (0, 2, 1, 3))


def _join_heads(b: Builder, x: Tensor) -> Tensor:
    return b.reshape(b.transpose(x, (0, 2, 1, 3)), (x.shape[0], x.shape[2], -1))


def _after(b: Builder, past: Tensor | None, x: Tensor) -> Tensor:
    return b.concat([past, x], 2) if past else x


def _attend(
    b: Builder, node: Node, query: Tensor, key: Tensor, value: Tensor, biases: Sequence[Tensor | None]
) -> tuple[Tensor, list[Tensor]]:
    """Also gives the scores: at first, after the soft cap, after the biases, and after the softmax."""
    batch, heads, tokens, depth = query.shape
    expect(heads % key.shape[1] == 0, f"a number of key heads that divides {heads}", key.shape[1])

    def product(x: Tensor, y: Tensor, transposed: bool) -> Tensor:
        """The queries that share a head of keys are rows of one matrix, so no key is repeated."""
        grouped = b.reshape(x, (batch, key.shape[1], -1, x.shape[3]))
        return b.reshape(matmul(b, grouped, y, transposed=transposed), (batch, heads, tokens, -1))

    scores = b.mul(product(query, key, True), node.get("scale") or depth**-0.5)
    capped = b.mul(b.op("TANH", b.div(scores, cap)), cap) if (cap := node.get("softcap")) else scores
    biased = functools.reduce(b.add, biases, capped)
    weights = b.op("SOFTMAX", biased, beta=1.0)
    return product(weights, value, False), [scores, capped, biased, weights]


def _as_bias(b: Builder, is_allowed: Tensor, fill: float = -math.inf) -> Tensor:
    return b.where(is_allowed, 0, fill)


def _band(b: Builder, tokens: int, keys: int, offset: Tensor | int, left: int, right: int) -> Tensor | None:
    """The bias that keeps each query to the keys from `left` before it to `right` after it. -1 sets no bound."""
    if max(left, right) < 0:
        return None
    distance = b.sub(b.arange(keys), b.add(b.reshape(b.arange(tokens), (tokens, 1)), offset))
    nearest = b.clip(distance, -left if left >= 0 else None, right if right >= 0 else None)
    return _as_bias(b, b.op("EQUAL", distance, nearest))


def _per_item(b: Builder, counts: Tensor) -> Tensor:
    return b.reshape(b.cast(counts, np.int32), (counts.size, 1, 1, 1))


@translates("Attention")
def _attention(b: Builder, node: Node, query: Tensor, key: Tensor, value: Tensor, *rest: Tensor | None) -> list[Tensor]:
    mask, past_key, past_value, lengths = filled(rest, 4)
    if is_joined := len(query.shape) == 3:
        query = _split_heads(b, query, node["q_num_heads"])
        key, value = (_split_heads(b, x, node["kv_num_heads"]) for x in (key, value))
    key, value = _after(b, past_key, key), _after(b, past_value, value)
    tokens, keys = query.shape[2], key.shape[2]
    if mask:
        mask = _as_bias(b, mask) if mask.dtype.kind == "b" else b.cast(mask, np.float32)
        mask = b.pad(mask, [(0, keys - mask.shape[-1])], -math.inf)
    offset = past_key.shape[2] if past_key else b.sub(_per_item(b, lengths), tokens) if lengths else 0
    right = 0 if node["is_causal"] else node.get("right_window_size", -1)
    padding = lengths and _as_bias(b, b.op("LESS", b.arange(keys), _per_item(b, lengths)))
    biases = [mask, _band(b, tokens, keys, offset, node.get("left_window_size", -1), right), padding]
    y, stages = _attend(b, node, query, key, value, biases)
    # A query with no key to attend gives zeros, where the softmax gives NaN.
    if given := [bias for bias in biases if bias]:
        has_key = b.op("GREATER", b.reduce("REDUCE_MAX", functools.reduce(b.add, given), [-1]), -math.inf)
        if has_key.data is None or not has_key.data.all():
            y, stages[3] = (b.where(has_key, each, 0) for each in (y, stages[3]))
    return [_join_heads(b, y) if is_joined else y, key, value, stages[node["qk_matmul_output_mode"]]]


def _expect_only(node: Node, unsupported: Sequence[Tensor | None], *known: str) -> None:
    """These ops gain inputs and attributes from one release of ONNX Runtime to the next, with no new opset."""
    others = [name for name, value in node.attributes.items() if name not in known and value not in (0, -1, "NONE")]
    expect(not others, f"no attributes but {', '.join(known)}", printable(", ".join(others)))
    expect(not any(unsupported), "none of its later optional inputs", "one")


def _fused_attention(
    b: Builder, node: Node, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, bias: Tensor | None
) -> Tensor:
    """`mask` has the number of valid keys of each item, or else a 0 for each key that is not."""
    (batch, _, tokens, _), keys = query.shape, key.shape[2]
    if mask:
        expect(mask.shape == (batch,) or len(mask.shape) in (2, 3), "a mask of lengths, or of rank 2 or 3", mask.shape)
        if len(mask.shape) == 1:
            is_valid = b.op("LESS", b.arange(keys), _per_item(b, mask))
        else:
            is_valid = b.op("GREATER", b.reshape(mask, (batch, 1, -1, keys)), 0)
        mask = _as_bias(b, is_valid, node.get("mask_filter_value", _MASK_FILTER))
    causal = _band(b, tokens, keys, keys - tokens, -1, 0) if node.get("unidirectional") else None
    return _join_heads(b, _attend(b, node, query, key, value, [mask, bias, causal])[0])


_FUSED_ATTRIBUTES = ("num_heads", "scale", "unidirectional", "mask_filter_value")


@translates("com.microsoft.Attention")
def _projected_attention(b: Builder, node: Node, x: Tensor, weights: Tensor, *rest: Tensor | None) -> list[Tensor]:
    bias, mask, past, attention_bias = filled(rest, 4)
    _expect_only(node, rest[4:], *_FUSED_ATTRIBUTES, "qkv_hidden_sizes")
    parts = b.split(b.add(matmul(b, x, weights), bias), 2, node.get("qkv_hidden_sizes", [weights.shape[1] // 3] * 3))
    query, *pair = (_split_heads(b, part, node["num_heads"]) for part in parts)
    key, value = (_after(b, past and b.item(past, 0, i), part) for i, part in enumerate(pair))
    y = _fused_attention(b, node, query, key, value, mask, attention_bias)
    return [y, b.stack([key, value], 0)] if node.wants(1) else [y]


@translates("com.microsoft.MultiHeadAttention")
def _multi_head_attention(b: Builder, node: Node, *inputs: Any) -> list[Tensor]:
    *parts, bias, mask, attention_bias, past_key, past_value = filled(inputs, 8)
    _expect_only(node, inputs[8:], *_FUSED_ATTRIBUTES)
    expect(all(parts), "separate queries, keys and values", "packed ones")
    widths = [math.prod(part.shape[1::2]) if len(part.shape) == 4 else part.shape[2] for part in parts]
    query, key, value = (
        part if len(part.shape) == 4 else _split_heads(b, b.add(part, own), node["num_heads"])
        for part, own in zip(parts, b.split(bias, 0, widths) if bias else [None] * 3, strict=True)
    )
    key, value = _after(b, past_key, key), _after(b, past_value, value)
    return [_fused_attention(b, node, query, key, value, mask, attention_bias), key, value]


@translates("com.microsoft.GroupQueryAttention")
def _group_query_attention(b: Builder, node: Node, query: Tensor, *rest: Any) -> list[Tensor]:
    key, value, past_key, past_value, last, total, cos, sin, positions, bias = filled(rest, 10)
    rotary = ("do_rotary", "rotary_interleaved")
    _expect_only(node, rest[10:], "num_heads", "kv_num_heads", "scale", "softcap", "local_window_size", *rotary)
    heads, tokens = [node["num_heads"], node["kv_num_heads"], node["kv_num_heads"]], query.shape[1]
    parts = [query, key, value] if key else b.split(query, 2, [n * query.shape[2] // sum(heads) for n in heads])
    query, key, value = map(functools.partial(_split_heads, b), parts, heads)
    (length,), ends = b.ints(total, "total_sequence_length"), b.add(_per_item(b, last), 1)
    offset = b.constant([0], np.int32) if length == tokens else b.sub(ends, tokens)
    if node.get("do_rotary"):
        positions = positions or b.add(b.reshape(offset, (-1, 1)), b.arange(tokens))
        cos, sin = (look_up(b, table, positions) for table in (cos, sin))
        query, key = (_rotated(b, x, 1, cos, sin, bool(node.get("rotary_interleaved"))) for x in (query, key))

    def present(past: Tensor | None, new: Tensor) -> Tensor:
        cache = b.pad(past or new, [(0, max(length - (past or new).shape[2], 0)), (0, 0)])
        return update_cache(b, cache, new, 2, b.reshape(offset, [-1]))

    key, value, window = present(past_key, key), present(past_value, value), node.get("local_window_size", -1)
    band = _band(b, tokens, key.shape[2], offset, window - 1 if window > 0 else -1, 0)
    bias = bias and b.pad(bias, [(0, key.shape[2] - bias.shape[-1])])
    return [_join_heads(b, _attend(b, node, query, key, value, [band, bias])[0]), key, value]


def _rotated(b: Builder, x: Tensor, head_axis: int, cos: Tensor, sin: Tensor, is_interleaved: bool) -> Tensor:
    """`cos` and `sin` are [batch, tokens, pairs]. The channels after those pairs stay as they are."""
    pairs = cos.shape[-1]
    turned, kept = b.split(x, 3, [2 * pairs, x.shape[3] - 2 * pairs])
    paired = b.reshape(turned, (*x.shape[:3], pairs, 2)) if is_interleaved else turned
    shape = (*with_size(cos.shape[:2], head_axis, 1, *cos.shape[head_axis:2]), pairs, *[1] * is_interleaved)
    cos, sin = b.reshape(cos, shape), b.reshape(sin, shape)
    swapped = b.concat(b.chunks(paired, -1, 2)[::-1], -1)
    y = b.add(b.mul(paired, b.concat([cos, cos], -1)), b.mul(swapped, b.concat([b.op("NEG", sin), sin], -1)))
    return b.concat([b.reshape(y, turned.shape), kept], 3)


@translates("RotaryEmbedding")
def _rotary(b: Builder, node: Node, x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None = None) -> Tensor:
    count = node.get("num_heads") or x.shape[-1] // (2 * cos.shape[-1])
    heads = x if len(x.shape) == 4 else b.reshape(x, (*x.shape[:2], count, -1))
    pairs = (node.get("rotary_embedding_dim") or heads.shape[3]) // 2
    cos, sin = (b.slice(look_up(b, t, positions) if positions else t, {-1: range(pairs)}) for t in (cos, sin))
    return b.reshape(_rotated(b, heads, 1 if heads is x else 2, cos, sin, bool(node.get("interleaved"))), x.shape)


@translates("com.microsoft.RotaryEmbedding")
def _fused_rotary(b: Builder, node: Node, x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """A single position is that of the first token."""
    expect(node.get("scale", 1) == 1 and not node.get("is_packed_batching"), "no scale and no packed batch", "one")
    if positions.size == 1:
        positions = b.add(b.reshape(positions, (1, 1)), b.arange(x.shape[-2], positions.dtype))
    return _rotary(b, node, x, cos, sin, positions)
