"""Image resizes. Coordinates are worked out in float32, as TFLite's are, so that the same pixels are chosen."""

import numpy as np

from ....core.arrays import Array
from ....core.quantization import round_half_away
from ..nodes import Op, Shape, Tensor
from .registry import define
from .rules import expect, ints


def _resized_shape(op: Op, x: Tensor, size: Tensor) -> Shape:
    if op.kind == "RESIZE_BILINEAR":
        both = op.options["align_corners"] and op.options["half_pixel_centers"]
        expect(not both, "at most one of align_corners and half_pixel_centers", "both")
    expect(min(x.shape[1:3]) > 0, "an image with pixels", x.shape)
    expect(min(sizes := ints(size, 2)) > 0, "a positive size", sizes)
    return (x.shape[0], *sizes, x.shape[3])


def _coordinates(op: Op, length: int, count: int) -> Array:
    ends = int(op.options["align_corners"] and count > 1)
    centres = np.arange(count, dtype=np.float32) + np.float32(0.5 * op.options["half_pixel_centers"])
    return centres * (np.float32(length - ends) / np.float32(count - ends))


@define("RESIZE_NEAREST_NEIGHBOR", "any:4 index:1 -> any", _resized_shape, stored=True)
def resize_nearest(op: Op, x: Array, size: Array) -> Array:
    for axis in (1, 2):
        at = _coordinates(op, x.shape[axis], op.outputs[0].shape[axis])
        x = x.take((round_half_away(at) if op.options["align_corners"] else at).astype(int), axis, mode="clip")
    return x


def fixed_point_steps(op: Op, length: int, count: int) -> tuple[int, int, int]:
    """TFLite's int16 kernel samples pixel i at (i × step + offset) / 1024. Gives those three numbers."""
    ends = int(op.options["align_corners"] and count > 1)
    step = (1024 * (length - ends) + (count - ends) // 2) // (count - ends)
    return step, step // 2 - 512 if op.options["half_pixel_centers"] else 0, 1024


def _bilinear_coordinates(op: Op, length: int, count: int) -> Array:
    if op.outputs[0].dtype == np.int16:
        step, offset, divisor = fixed_point_steps(op, length, count)
        return np.asarray((np.arange(count) * step + offset) / divisor, np.float32)
    return np.asarray(_coordinates(op, length, count) - 0.5 * op.options["half_pixel_centers"])


@define("RESIZE_BILINEAR", "number:4 index:1 -> number", _resized_shape)
def resize_bilinear(op: Op, x: Array, size: Array) -> Array:
    for axis in (2, 1):
        at = _bilinear_coordinates(op, x.shape[axis], op.outputs[0].shape[axis])
        weight = (at - np.floor(at)).reshape(-1, *[1] * (3 - axis))
        before, after = (x.take(rounded.astype(int), axis, mode="clip") for rounded in (np.floor(at), np.ceil(at)))
        x = before * (1 - weight) + after * weight
    return x
