"""Normalisations, as plain arithmetic. The compiler finds them in that, and gives them their kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....graph import Tensor
from ....graph.ops.rules import axis_of, expect
from ..builder import Builder
from ..registry import Node, filled, translates
from .indexing import look_up


def _normalised(b: Builder, x: Tensor, axes: Sequence[int], epsilon: float, *, centred: bool = True) -> list[Any]:
    """The result, the mean if it is centred, and the reciprocal of the standard deviation."""
    mean = b.reduce("MEAN", x, axes) if centred else None
    x = b.sub(x, mean) if mean else x
    factor = b.op("RSQRT", b.add(b.reduce("MEAN", b.mul(x, x), axes), epsilon))
    return [b.mul(x, factor), mean, factor]


def _per_channel(b: Builder, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return b.add(b.mul(x, b.along(scale, 1, len(x.shape))), b.along(bias, 1, len(x.shape)))


@translates("BatchNormalization")
def _batch_norm(
    b: Builder, node: Node, x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
) -> Tensor:
    expect(not (node.get("training_mode") or node.wants(1)), "a model for inference", "training_mode")
    factor = b.div(scale, b.op("SQRT", b.add(variance, node["epsilon"])))
    offset = b.sub(bias, b.mul(mean, factor))
    return _per_channel(b, x, factor, offset) if len(scale.shape) == 1 else b.add(b.mul(x, factor), offset)


@translates("InstanceNormalization")
def _instance_norm(b: Builder, node: Node, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    match b.made_by("RESHAPE", x):
        # PyTorch's group norm makes each group one channel for this op. Undoing that keeps the channels last.
        case [image, _] if len(image.shape) > 3 == len(x.shape) and image.shape[0] == x.shape[0]:
            if image.shape[1] % x.shape[1] == 0 and not image.is_dynamic:
                y = _group_norm(b, b.channels_last(image), x.shape[1], node["epsilon"], scale, bias)
                return b.reshape(b.channels_first(y), x.shape)
    return _per_channel(b, _normalised(b, x, range(2, len(x.shape)), node["epsilon"])[0], scale, bias)


def _group_norm(b: Builder, x: Tensor, groups: int, epsilon: float, scale: Tensor, bias: Tensor) -> Tensor:
    """`x` has its channels last. Before opset 21 there is a scale and a bias for each group, not for each channel."""
    grouped = b.reshape(x, (x.shape[0], -1, groups, x.shape[-1] // groups))
    y = _normalised(b, grouped, (1, 3), epsilon)[0]
    return b.reshape(b.add(b.mul(y, b.reshape(scale, (groups, -1))), b.reshape(bias, (groups, -1))), x.shape)


@translates("GroupNormalization")
def _group_normalization(b: Builder, node: Node, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return b.channels_first(_group_norm(b, b.channels_last(x), node["num_groups"], node["epsilon"], scale, bias))


@translates("com.microsoft.GroupNorm")
def _fused_group_norm(b: Builder, node: Node, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    is_last = node.get("channels_last", 1)
    y = _group_norm(b, x if is_last else b.channels_last(x), node["groups"], node.get("epsilon", 1e-5), scale, bias)
    y = b.mul(y, b.op("LOGISTIC", y)) if node["activation"] else y
    return y if is_last else b.channels_first(y)


@translates("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def _layer_norm(b: Builder, node: Node, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> list[Tensor]:
    """ONNX Runtime's optimiser also writes these into files whose opset lacks them, so the defaults are here."""
    axes, is_centred = range(axis_of(node.get("axis", -1), len(x.shape)), len(x.shape)), node.kind.startswith("Layer")
    y, *statistics = _normalised(b, x, axes, node.get("epsilon", 1e-5), centred=is_centred)
    return [b.add(b.mul(y, scale), bias), *filter(None, statistics)]


@translates("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")
def _skip_layer_norm(b: Builder, node: Node, x: Tensor, skip: Tensor, scale: Tensor, *biases: Tensor) -> list[Any]:
    is_centred = node.kind == "SkipLayerNormalization"
    after, before = (*[None] * (not is_centred), *biases, None, None)[:2]
    total = b.add(b.add(x, before), skip)
    y, *statistics = _normalised(b, total, [-1], node.get("epsilon", 1e-12), centred=is_centred)
    return [b.add(b.mul(y, scale), after), *statistics, total]


@translates("com.microsoft.EmbedLayerNormalization")
def _embed_layer_norm(b: Builder, node: Node, ids: Tensor, *rest: Any) -> list[Tensor]:
    segment_ids, words, positions, segments, scale, bias, mask, position_ids = filled(rest, 8)
    total = b.add(look_up(b, words, ids), look_up(b, positions, position_ids or b.arange(ids.shape[1])))
    total = b.add(total, segment_ids and look_up(b, segments, segment_ids))
    y = _normalised(b, total, [-1], node.get("epsilon", 1e-12))[0]
    lengths = b.reduce("SUM", mask, [1], keep=False) if mask else b.constant(np.zeros(ids.shape[0], np.int32))
    return [b.add(b.mul(y, scale), bias), lengths, total]


@translates("LpNormalization")
def _lp_normalization(b: Builder, node: Node, x: Tensor) -> Tensor:
    expect(node["p"] in (1, 2), "p to be 1 or 2", node["p"])
    norm = b.reduce("SUM", b.op("ABS", x) if node["p"] == 1 else b.mul(x, x), [node["axis"]])
    return b.div(x, b.where(b.op("EQUAL", norm, 0), 1, norm if node["p"] == 1 else b.op("SQRT", norm)))


@translates("LRN")
def _local_response_norm(b: Builder, node: Node, x: Tensor) -> Tensor:
    size, image = node["size"], b.channels_last(x)
    expect(size % 2, "an odd size", size)
    options = {"radius": size // 2, "alpha": node["alpha"] / size, "beta": node["beta"], "bias": node["bias"]}
    y = b.op("LOCAL_RESPONSE_NORMALIZATION", b.reshape(image, (-1, 1, *image.shape[-2:])), **options)
    return b.channels_first(b.reshape(y, image.shape))
