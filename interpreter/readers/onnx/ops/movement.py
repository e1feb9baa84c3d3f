"""Ops that move elements to places that are known in advance."""

import math
from typing import Any

import numpy as np

from ....graph import Tensor
from ....graph.ops.rules import axis_of, broadcast, expect
from ....graph.ops.slicing import Span
from ..builder import Builder
from ..registry import Node, filled, translates

_INT32 = np.iinfo(np.int32)


@translates("Reshape", dynamic=True)
def _reshape(b: Builder, node: Node, x: Tensor, shape: Tensor) -> Tensor:
    """A size of 0 stands for the input's size on that axis."""
    copies_zeros = not node.get("allowzero")
    if shape.data is not None and not (x.is_dynamic and copies_zeros and 0 in shape.data):
        sizes = b.ints(shape, "the shape")
        return b.reshape(x, [x.shape[i] if copies_zeros and not size else size for i, size in enumerate(sizes)])
    if shape.data is not None:  # in a computed shape, a 0 is rather the count of what was found
        own = b.gather(b.op("SHAPE", x, dtype=np.int64), np.arange(shape.size).clip(0, len(x.shape) - 1), 0)
        shape = b.where(b.op("EQUAL", shape, 0), own, shape)
    return b.op("RESHAPE", x, shape)


@translates("Flatten")
def _flatten(b: Builder, node: Node, x: Tensor) -> Tensor:
    return b.reshape(x, (math.prod(x.shape[: node["axis"]]), math.prod(x.shape[node["axis"] :])))


@translates("Squeeze", dynamic=True)
def _squeeze(b: Builder, node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed = [axis_of(axis, len(x.shape)) for axis in b.ints(axes or node.get("axes"), "the axes")]
    if x.is_dynamic:
        return b.op("SQUEEZE", x, squeeze_dims=listed)
    expect(all(x.shape[axis] == 1 for axis in listed), f"size 1 on the axes {listed}", x.shape)
    return b.reshape(x, [size for axis, size in enumerate(x.shape) if size != 1 or (listed and axis not in listed)])


@translates("Unsqueeze", dynamic=True)
def _unsqueeze(b: Builder, node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed, shape = b.ints(axes or node.get("axes"), "the axes"), list(x.shape)
    for axis in sorted(axis_of(axis, len(x.shape) + len(listed)) for axis in listed):
        shape.insert(axis, 1)
        x = b.op("EXPAND_DIMS", x, [axis]) if x.is_dynamic else x
    return x if x.is_dynamic else b.reshape(x, shape)


@translates("Transpose", dynamic=True)
def _transpose(b: Builder, node: Node, x: Tensor) -> Tensor:
    return b.transpose(x, node.get("perm", range(len(x.shape))[::-1]))


@translates("Concat", dynamic=True)
def _concat(b: Builder, node: Node, *parts: Tensor) -> Tensor:
    return b.concat(parts, node["axis"])


@translates("Split", dynamic=True)
def _split(b: Builder, node: Node, x: Tensor, sizes: Tensor | None = None) -> list[Tensor]:
    axis, count = axis_of(node["axis"], len(x.shape)), len(node.wanted)
    listed = b.ints(sizes or node.get("split"), "the sizes")
    if x.is_dynamic and listed:
        return b.ops("SPLIT_V", x, listed, [axis], dtypes=[x.dtype] * count, num_splits=count)
    if x.is_dynamic:
        return b.ops("SPLIT", [axis], x, dtypes=[x.dtype] * count, num_splits=count)
    length, part = x.shape[axis], -(-x.shape[axis] // count)
    return b.split(x, axis, listed or [len(range(length)[i * part :][:part]) for i in range(count)])


@translates("Slice", dynamic=True)
def _slice(b: Builder, node: Node, x: Tensor, *settings: Tensor | None) -> Tensor:
    starts, ends, axes, steps = filled(settings, 4) if settings else map(node.get, ("starts", "ends", "axes", ""))
    count, rank = starts.size if isinstance(starts, Tensor) else len(starts or ()), len(x.shape)
    listed = [axis_of(axis, rank) for axis in b.ints(axes, "the axes") or range(count)]
    strides = b.ints(steps, "the steps") or [1] * count
    if not (x.is_dynamic or any(isinstance(bound, Tensor) and bound.data is None for bound in (starts, ends))):
        bounds = zip(listed, b.ints(starts, "the starts"), b.ints(ends, "the ends"), strides, strict=True)
        return b.slice(x, {axis: _taken(x.shape[axis], start, end, step) for axis, start, end, step in bounds})

    def for_all_axes(bound: Any, otherwise: int) -> Tensor:
        given = bound if isinstance(bound, Tensor) else b.constant(bound, np.int64)
        given = b.cast(given if given.data is None else b.clip(given, _INT32.min, _INT32.max), np.int32)
        parts = {axis: b.op("SLICE", given, [i], [1]) for i, axis in enumerate(listed)}
        return b.concat([parts.get(axis) or b.constant([otherwise], np.int32) for axis in range(rank)], 0)

    whole = sum(1 << axis for axis in range(rank) if axis not in listed)
    return b.strided_slice(x, for_all_axes(starts, 0), for_all_axes(ends, 0), for_all_axes(strides, 1), end_mask=whole)


def _taken(size: int, start: int, end: int, step: int) -> Span:
    """As in Python, except backwards: a start before the first element is clamped to that element.

    As in ONNX Runtime, the largest integer stands for the end of the axis in either direction.
    """
    return Span.of(size, max(start, -size), None if end in (_INT32.max, np.iinfo(np.int64).max) else end, step)


@translates("Expand", dynamic=True)
def _expand(b: Builder, node: Node, x: Tensor, shape: Tensor) -> Tensor:
    if shape.data is not None and not x.is_dynamic:
        return b.expand(x, broadcast([x.shape, tuple(b.ints(shape, "the shape"))]))
    return b.where(b.op("FILL", shape, b.constant(True), dtype=np.bool_), x, x)


@translates("Tile", dynamic=True)
def _tile(b: Builder, node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    return b.op("TILE", x, repeats)


@translates("Pad")
def _pad(
    b: Builder,
    node: Node,
    x: Tensor,
    pads: Tensor | None = None,
    fill: Tensor | None = None,
    axes: Tensor | None = None,
) -> Tensor:
    flat, rank = b.ints(pads or node.get("pads"), "the pads"), len(x.shape)
    listed = [axis_of(axis, rank) for axis in b.ints(axes, "the axes") or range(rank)]
    given = dict(zip(listed, zip(flat[: len(listed)], flat[len(listed) :], strict=True), strict=True))
    amounts = np.array([given.get(axis, (0, 0)) for axis in range(rank)]).reshape(rank, 2)
    if (mode := node.choice("mode", "constant", "reflect", "edge", "wrap")) == "constant":
        if fill and fill.data is not None:
            return b.pad(x, amounts.tolist(), fill.data.item() if fill.size else 0)
        return b.pad(x, amounts.tolist(), fill or node.get("value", 0))
    x, amounts = b.pad(x, amounts.clip(None, 0).tolist()), amounts.clip(0)
    if mode == "reflect" and (amounts.max(axis=1) < x.shape).all():
        return b.op("MIRROR_PAD", x, amounts.tolist(), mode=0)
    if mode == "edge" and amounts.max() == 1:
        return b.op("MIRROR_PAD", x, amounts.tolist(), mode=1)
    for axis in np.flatnonzero(amounts.any(axis=1)).tolist():
        b.reserve(amounts[axis].sum())
        x = b.gather(x, np.pad(np.arange(x.shape[axis]), amounts[axis], mode), axis)  # type: ignore[call-overload]
    return x


@translates("DepthToSpace")
def _depth_to_space(b: Builder, node: Node, x: Tensor) -> Tensor:
    block, (batch, _, height, width) = node["blocksize"], x.shape
    if node.choice("mode", "DCR", "CRD") == "DCR":
        return b.channels_first(b.op("DEPTH_TO_SPACE", b.channels_last(x), block_size=block))
    parted = b.reshape(b.channels_last(x), (batch, height, width, -1, block, block))
    woven = b.transpose(parted, (0, 1, 4, 2, 5, 3))
    return b.channels_first(b.reshape(woven, (batch, height * block, width * block, -1)))


@translates("SpaceToDepth")
def _space_to_depth(b: Builder, node: Node, x: Tensor) -> Tensor:
    y = b.op("SPACE_TO_DEPTH", b.channels_last(x), block_size=node["blocksize"])
    if node.choice("mode", "DCR", "CRD") == "CRD":
        y = b.reshape(b.move_axis(b.reshape(y, (*y.shape[:3], -1, x.shape[1])), 3, 4), y.shape)
    return b.channels_first(y)


@translates("Trilu")
def _trilu(b: Builder, node: Node, x: Tensor, diagonal: Tensor | None = None) -> Tensor:
    rows, columns = (b.arange(size, np.int64) for size in x.shape[-2:])
    ends = b.add(b.reshape(rows, (rows.size, 1)), diagonal and b.reshape(diagonal, ()))
    return b.where(b.op("GREATER_EQUAL" if node["upper"] else "LESS_EQUAL", columns, ends), x, 0)


@translates("ReverseSequence")
def _reverse_sequence(b: Builder, node: Node, x: Tensor, lengths: Tensor) -> Tensor:
    return b.op("REVERSE_SEQUENCE", x, lengths, batch_dim=node["batch_axis"], seq_dim=node["time_axis"])
