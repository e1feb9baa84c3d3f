"""Resize in all its modes. The graph's own resizes serve where they sample the same places, and gathers elsewhere."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .....core.arrays import Array
from .....core.sizes import lifted
from ....graph import Shape, Tensor
from ....graph.ops.rules import ShapeMismatch, axis_of, expect
from ..builder import Builder
from ..registry import Node, filled, translates
from .sampling import cubic_weights

_TRANSFORMS = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"),
    *("tf_half_pixel_for_nn", "tf_crop_and_resize"),
)
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_NATIVE_OPTIONS: list[dict[str, Any]] = [
    {"align_corners": a, "half_pixel_centers": h} for a, h in ((0, 1), (0, 0), (1, 0))
]


class _Axis(NamedTuple):
    length: int
    resized: int
    scale: float
    #: For each position of the result, its place in the input.
    places: Array


@translates("Upsample", "Resize")
def _resize(b: Builder, node: Node, x: Tensor, *settings: Tensor | None) -> Tensor:
    if node.kind == "Upsample" or node.opset < 11:
        scales = b.known(filled(settings, 1)[0] or b.constant(node["scales"]), "the scales")
        older = {
            "coordinate_transformation_mode": "asymmetric",
            "nearest_mode": "floor" if scales.min() >= 1 else "ceil",
        }
        node, settings = replace(node, attributes=node.attributes | older), (None, b.constant(scales))
    mode, axes = node.choice("mode", "nearest", "linear", "cubic"), _axes(b, node, x.shape, *settings)
    if mode == "nearest":
        rounded = _ROUNDINGS[node.choice("nearest_mode", *_ROUNDINGS)]
        sampled = {number: axis._replace(places=rounded(axis.places)) for number, axis in axes.items()}
    else:
        sampled = axes
    if not (y := _native(b, node, x, sampled)):
        y = x if mode == "nearest" else b.cast(x, np.float32)
        for number, axis in sampled.items():
            picks = axis.places.clip(0, axis.length - 1)
            y = b.gather(y, picks, number) if mode == "nearest" else _interpolated(b, node, y, number, axis)
    for number, (length, *_, places) in axes.items():
        if node["coordinate_transformation_mode"] == "tf_crop_and_resize":
            is_inside = b.constant((places >= 0) & (places <= length - 1))
            y = b.where(b.along(is_inside, number, len(x.shape)), y, node["extrapolation_value"])
    return b.cast(y, x.dtype)


def _axes(
    b: Builder,
    node: Node,
    shape: Shape,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
) -> dict[int, _Axis]:
    """Those that change. The arithmetic is float32, as ONNX Runtime's is, so that the same pixels are chosen."""
    numbers = [axis_of(axis, len(shape)) for axis in node.get("axes", range(len(shape)))]
    lengths = np.array([shape[n] for n in numbers], np.float32)
    transform = node.choice("coordinate_transformation_mode", *_TRANSFORMS)
    if counts := b.ints(sizes, "the sizes"):
        factors = np.array(counts, np.float32) / lengths
        if (policy := node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")) != "stretch":
            factors[:] = factors.min() if policy == "not_larger" else factors.max()
            counts = np.floor(factors * lengths + 0.5).astype(int).tolist()
    else:
        factors = b.known(scales or b.constant([]), "the scales")
        expect(factors.size == len(numbers), f"{len(numbers)} scales or sizes", factors.size)
        counts = [_scaled(shape[number], factor) for number, factor in zip(numbers, factors, strict=True)]
    if min(counts) < 1:
        raise ShapeMismatch(f"expected a result with pixels, but got the sizes {counts}")
    ends = b.known(roi, "the roi").reshape(2, -1) if roi and transform == "tf_crop_and_resize" else [[0], [1]]
    axes, ends = {}, np.broadcast_to(ends, (2, len(numbers))).astype(np.float32)
    for number, count, scale, start, end in zip(numbers, counts, factors, *ends, strict=True):
        b.reserve(count, 4 / min(scale, 1))
        if (count, scale, start, end) != (shape[number], 1, 0, 1):
            axes[number] = _Axis(
                shape[number], count, float(scale), _places(transform, shape[number], count, scale, start, end)
            )
    return axes


def _scaled(length: int, factor: float) -> int:
    return lifted(lambda size: int(np.float32(size) * factor), length)


def _places(transform: str, length: int, count: int, scale: float, start: float, end: float) -> Any:
    at = np.arange(count, dtype=np.float32)
    match transform:
        case "asymmetric":
            return at / scale
        case "tf_half_pixel_for_nn":
            return (at + 0.5) / scale
        case "half_pixel_symmetric":
            return length / 2 * (1 - count / (scale * length)) + (at + 0.5) / scale - 0.5
        case "align_corners" | "pytorch_half_pixel" if count == 1:
            return at
        case "tf_crop_and_resize" if count == 1:
            return at + (start + end) / 2 * (length - 1)
        case "align_corners" | "tf_crop_and_resize":
            return start * (length - 1) + at * (end - start) * (length - 1) / (count - 1)
    return (at + 0.5) / scale - 0.5


def _native(b: Builder, node: Node, x: Tensor, axes: dict[int, _Axis]) -> Tensor | None:
    """Resizing a ramp shows which places one of the graph's ops samples."""
    is_filtered = node["mode"] == "cubic" or (node.get("antialias") and any(axis.scale < 1 for axis in axes.values()))
    is_first = axes.keys() <= {2, 3}
    if is_filtered or x.dtype.kind != "f" or len(x.shape) != 4 or not (is_first or axes.keys() <= {1, 2}):
        return None
    kind = "RESIZE_NEAREST_NEIGHBOR" if node["mode"] == "nearest" else "RESIZE_BILINEAR"

    def samples_alike(axis: _Axis, options: dict[str, Any]) -> bool:
        ramp = b.reshape(b.arange(axis.length, np.float32), (1, 1, -1, 1))
        sampled = b.known(b.op(kind, ramp, [1, len(axis.places)], **options), "a ramp").ravel()
        return np.allclose(sampled, axis.places.clip(0, axis.length - 1), rtol=1e-6, atol=1e-6)

    for options in _NATIVE_OPTIONS:
        if all(samples_alike(axis, options) for axis in axes.values()):
            sizes = [axes[n].resized if n in axes else x.shape[n] for n in ((2, 3) if is_first else (1, 2))]
            y = b.op(kind, b.channels_last(x) if is_first else x, sizes, **options)
            return b.channels_first(y) if is_first else y
    return None


def _interpolated(b: Builder, node: Node, x: Tensor, number: int, axis: _Axis) -> Tensor:
    """Antialiasing widens the filter by as much as the axis shrinks."""
    is_cubic, stretch = node["mode"] == "cubic", min(axis.scale, 1) if node.get("antialias") else 1
    reach = math.ceil((1 + is_cubic) / stretch)
    taps = np.floor(axis.places) + np.arange(1 - reach, reach + 1)[:, None]
    distances = np.abs(taps - axis.places) * stretch
    weights = (1 - distances).clip(0)
    if is_cubic:
        weights = b.known(cubic_weights(b, b.constant(distances), node["cubic_coeff_a"]), "the weights")
    if node.get("exclude_outside"):
        weights = weights * ((taps >= 0) & (taps < axis.length))
    weights = np.nan_to_num(weights / weights.sum(axis=0))
    terms = (
        b.mul(b.gather(x, picks, number), b.along(b.constant(own), number, len(x.shape)))
        for picks, own in zip(taps.clip(0, axis.length - 1), weights, strict=True)
    )
    return functools.reduce(b.add, terms)
