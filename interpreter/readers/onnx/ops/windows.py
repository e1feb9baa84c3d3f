"""Where the windows of convolutions and pools fall. ONNX pads by any amounts, and the graph only as SAME or VALID."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .....core.arrays import Array
from ....graph import Shape, Tensor
from ....graph.ops.rules import ShapeMismatch, expect, with_size
from ....graph.windows import SAME, VALID, Window, slide
from ..builder import Builder, Input
from ..registry import Node


def per_axis(node: Node, name: str, rank: int, default: int) -> list[int]:
    values: list[int] = node.get(name) or [default] * rank
    expect(len(values) == rank and min(values) >= default, f"{rank} {name} of {default} or more", values)
    return values


def auto_pad(node: Node) -> str:
    return node.choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER") or "NOTSET"


def margins(node: Node, lengths: Shape, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """The padding before and after each spatial axis."""
    rank, mode = len(lengths), auto_pad(node)
    if not mode.startswith("SAME"):
        pads = per_axis(node, "pads", 2 * rank, 0) if mode == "NOTSET" else [0] * 2 * rank
        return list(zip(pads[:rank], pads[rank:], strict=True))
    axes = zip(lengths, sizes, per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1), strict=True)
    totals = [max(0, (-(-n // stride) - 1) * stride + (size - 1) * gap + 1 - n) for n, size, stride, gap in axes]
    return [(half := (total + (mode == "SAME_LOWER")) // 2, total - half) for total in totals]


def windows_of(node: Node, lengths: Shape, sizes: Sequence[int]) -> list[Window]:
    windows, rank = [], len(lengths)
    expect(rank and len(sizes) == rank and min(sizes) > 0, f"a window with {rank} axes", tuple(sizes))
    settings = per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1), margins(node, lengths, sizes)
    for length, size, stride, dilation, (before, after) in zip(lengths, sizes, *settings, strict=True):
        room = before + length + after - (size - 1) * dilation - 1
        positions = room // stride + 1
        if node.get("ceil_mode") and room % stride and positions * stride < before + length:
            positions += 1
        if positions < 1:
            raise ShapeMismatch(f"expected an input that a window of {list(sizes)} fits in, but got {list(lengths)}")
        windows.append(Window(size, stride, dilation, before, positions))
    return windows


def is_same(windows: Sequence[Window], lengths: Shape) -> bool:
    return all(w == slide(n, w.size, w.stride, w.dilation, SAME) for w, n in zip(windows, lengths, strict=True))


def padded(b: Builder, x: Tensor, windows: Sequence[Window], fill: float = 0) -> Tensor:
    """A channels-last tensor with the margins that make all the windows lie inside it."""
    ends = ((w.positions - 1) * w.stride + w.span - w.pad - n for w, n in zip(windows, x.shape[1:-1], strict=True))
    amounts = [(w.pad, end if end <= -w.stride else max(end, 0)) for w, end in zip(windows, ends, strict=True)]
    return b.pad(x, [*amounts, (0, 0)], fill)


def slid(b: Builder, kind: str, x: Tensor, windows: list[Window], *inputs: Input, fill: float = 0) -> Tensor:
    """A convolution or pool of a channels-last tensor. One with a single spatial axis runs on an image of one row."""
    if len(windows) == 1:
        y = slid(b, kind, b.reshape(x, with_size(x.shape, 0, x.shape[0], 1)), [POINT, *windows], *inputs, fill=fill)
        return b.reshape(y, with_size(y.shape, 1))
    padding = SAME if is_same(windows, x.shape[1:-1]) else VALID
    x = x if padding == SAME else padded(b, x, windows, fill)
    return b.op(kind, x, *inputs, **options_of(windows, padding))


#: The window along an axis of size 1.
POINT = Window(1, 1, 1, 0, 1)


def options_of(windows: Sequence[Window], padding: int) -> dict[str, Any]:
    options = {"padding": padding, "filter_height": windows[-2].size, "filter_width": windows[-1].size}
    for axis, window in zip("dhw"[-len(windows) :], windows, strict=True):
        options |= {f"stride_{axis}": window.stride, f"dilation_{axis}_factor": window.dilation}
    return options


def tap_places(b: Builder, window: Window) -> Array:
    """[positions, taps]: where each tap lies along the axis. Those in the padding lie outside it."""
    b.reserve(window.positions, window.size)
    return np.arange(window.positions)[:, None] * window.stride + np.arange(window.size) * window.dilation - window.pad
