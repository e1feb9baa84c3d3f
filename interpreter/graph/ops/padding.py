"""Pads, and the moves between space and batch, which pad and crop."""

import math

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .registry import define
from .rules import expect, expect_shape, ints

_MIRROR_MODES = ("reflect", "symmetric")


def margins(tensor: Tensor, rank: int) -> list[tuple[int, int]]:
    """A constant's amounts before and after each of `rank` axes."""
    expect_shape(tensor, rank, 2)
    expect(min(amounts := ints(tensor), default=0) >= 0, "margins of 0 or more", amounts)
    return list(zip(amounts[::2], amounts[1::2], strict=True))


def _padded_shape(op: Op, x: Tensor, amounts: Tensor, value: Tensor | None = None) -> Shape:
    if value:
        expect(value.size == 1, "one value to pad with", value.shape)
    return tuple(size + sum(margin) for size, margin in zip(x.shape, margins(amounts, len(x.shape)), strict=True))


@define("PAD PADV2", "any index any? -> any", _padded_shape)
def pad(op: Op, x: Array, amounts: Array, value: Array | None) -> Array:
    y = np.full(op.outputs[0].shape, 0 if value is None else value.item(), x.dtype)
    y[tuple(slice(start, start + size) for start, size in zip(amounts[:, 0].tolist(), x.shape, strict=True))] = x
    return y


def _mirrored_shape(op: Op, x: Tensor, amounts: Tensor) -> Shape:
    expect((mode := op.options["mode"]) in (0, 1), "mode 0 (REFLECT) or 1 (SYMMETRIC)", mode)
    for size, margin in zip(x.shape, margins(amounts, len(x.shape)), strict=True):
        expect(max(margin) <= max(size - 1 + mode, 0), f"margins that one mirror image of {size} values fills", margin)
    return _padded_shape(op, x, amounts)


@define("MIRROR_PAD", "any index -> any", _mirrored_shape, stored=True)
def mirror_pad(op: Op, x: Array, amounts: Array) -> Array:
    return np.pad(x, amounts.tolist(), _MIRROR_MODES[op.options["mode"]]) if x.ndim else x  # type: ignore[call-overload]


def _blocks(x: Tensor, block: Tensor, amounts: Tensor) -> list[tuple[int, int, int]]:
    """For each spatial axis: its size, its block and its two margins together."""
    rank = len(x.shape) - 2
    expect(min(blocks := ints(block, rank)) > 0, "positive block sizes", blocks)
    return list(zip(x.shape[1:-1], blocks, map(sum, margins(amounts, rank)), strict=True))


def _space_to_batch_shape(op: Op, x: Tensor, block: Tensor, amounts: Tensor) -> Shape:
    axes = _blocks(x, block, amounts)
    for size, step, margin in axes:
        expect((size + margin) % step == 0, f"a padded size that is a multiple of {step}", size + margin)
    sizes = ((size + margin) // step for size, step, margin in axes)
    return (x.shape[0] * math.prod(ints(block)), *sizes, x.shape[-1])


@define("SPACE_TO_BATCH_ND", "any:3,4 index:1 index:2 -> any", _space_to_batch_shape)
def space_to_batch(op: Op, x: Array, block: Array, amounts: Array) -> Array:
    shape = op.outputs[0].shape
    padded = np.pad(x, [(0, 0), *amounts.tolist(), (0, 0)])
    split = padded.reshape(len(x), *np.stack([shape[1:-1], block], axis=1).flat, x.shape[-1])
    return np.moveaxis(split, range(2, split.ndim - 1, 2), range(block.size)).reshape(shape)


def _batch_to_space_shape(op: Op, x: Tensor, block: Tensor, crops: Tensor) -> Shape:
    axes, count = _blocks(x, block, crops), math.prod(ints(block))
    expect(x.shape[0] % count == 0, f"a batch that is a multiple of {count}", x.shape[0])
    return (x.shape[0] // count, *(size * step - margin for size, step, margin in axes), x.shape[-1])


@define("BATCH_TO_SPACE_ND", "any:3,4 index:1 index:2 -> any", _batch_to_space_shape, stored=True)
def batch_to_space(op: Op, x: Array, block: Array, crops: Array) -> Array:
    shape = op.outputs[0].shape
    split = x.reshape(*block, shape[0], *x.shape[1:])
    woven = np.moveaxis(split, range(block.size), range(2, split.ndim - 1, 2))
    whole = woven.reshape(shape[0], *(block * x.shape[1:-1]), shape[-1])
    kept = (slice(start, start + size) for start, size in zip(crops[:, 0].tolist(), shape[1:-1], strict=True))
    return whole[:, *kept]
