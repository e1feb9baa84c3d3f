"""MediaPipe's custom ops for attention: crop a feature map around some landmarks, and map finer landmarks back.

These are version 2 of the ops. A transform is a 4×4 matrix, of which only the affine part in x and y is used: rows 0
and 1, columns 0, 1 and 3. It maps a point of the crop to the feature map, with pixel corners at whole numbers.
"""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import Array
from ..nodes import Op, Shape, Tensor
from .flex_options import read_flex_options
from .registry import define
from .rules import expect


@dataclass(frozen=True)
class CropSize:
    """The options of TransformTensorBilinear, under their names in its flexbuffer."""

    output_height: int
    output_width: int


@dataclass(frozen=True)
class RegionOptions(CropSize):
    """The options of Landmarks2TransformMatrix, under their names in its flexbuffer."""

    #: The landmarks that the region encloses.
    subset_idxs: tuple[int, ...]
    #: In the crop, the line from the left landmark to the right one has the target angle.
    left_rotation_idx: int
    right_rotation_idx: int
    #: How much larger the region is than the bounding box of the subset.
    scale_x: float
    scale_y: float
    target_rotation_radians: float = 0.0


def crop_size(op: Op) -> CropSize:
    return read_flex_options(CropSize, op.custom_options)


def region_options(op: Op) -> RegionOptions:
    return read_flex_options(RegionOptions, op.custom_options)


def _checked_size(options: CropSize) -> Shape:
    size = options.output_height, options.output_width
    expect(min(size) > 0, "a positive output height and width", size)
    return size


def _expect_matrix(matrix: Tensor) -> None:
    expect(matrix.size == 16 and matrix.shape[-2:] == (4, 4), "one 4×4 matrix", matrix.shape)


def _matrix_shape(op: Op, landmarks: Tensor) -> Shape:
    options, (batch, count, depth) = region_options(op), landmarks.shape
    _checked_size(options)
    expect((batch, depth) == (1, 3), "landmarks of shape [1, n, 3]", landmarks.shape)
    expect(options.scale_x > 0 and options.scale_y > 0, "positive scales", (options.scale_x, options.scale_y))
    expect(options.subset_idxs, "at least one landmark in subset_idxs", "none")
    for index in (options.left_rotation_idx, options.right_rotation_idx, *options.subset_idxs):
        expect(0 <= index < count, f"landmark indices from 0 to {count - 1}", index)
    return (1, 4, 4)


@define("Landmarks2TransformMatrix", "real:3 -> real", _matrix_shape)
def landmarks_to_matrix(op: Op, landmarks: Array) -> Array:
    options, points = region_options(op), landmarks[0, :, :2].astype(np.float64)
    across, down = points[options.right_rotation_idx] - points[options.left_rotation_idx]
    angle = np.arctan2(down, across) - options.target_rotation_radians
    # Its columns are the directions of the crop's x and y axes in the feature map.
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    upright = points[list(options.subset_idxs)] @ axes
    low, high = upright.min(axis=0), upright.max(axis=0)
    extent = (high - low) * (options.scale_x, options.scale_y)
    matrix = np.eye(4)
    matrix[:2, :2] = axes * extent / (options.output_width, options.output_height)
    matrix[:2, 3] = axes @ (low + high - extent) / 2
    return matrix[None]


def _transformed(matrix: Array, x: Array, y: Array) -> list[Array]:
    return [row[0] * x + row[1] * y + row[3] for row in matrix.reshape(4, 4)[:2]]


def _crop_shape(op: Op, x: Tensor, matrix: Tensor) -> Shape:
    _expect_matrix(matrix)
    expect(x.shape[0] == 1 and x.size, "one feature map that is not empty", x.shape)
    return (1, *_checked_size(crop_size(op)), x.shape[3])


@define("TransformTensorBilinear", "real:4 real -> real", _crop_shape)
def transform_tensor(op: Op, features: Array, matrix: Array) -> Array:
    """A sample is zero unless it lies between the centres of the outermost pixels. It does not fade at the border."""
    _, height, width, _ = features.shape
    rows, columns = np.indices(op.outputs[0].shape[1:3], np.float32) + 0.5
    x, y = (coordinate - 0.5 for coordinate in _transformed(matrix, columns, rows))
    is_inside = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
    (across, left), (down, top) = (np.modf(np.where(is_inside, coordinate, 0)) for coordinate in (x, y))
    left, top, across, down = left.astype(np.intp), top.astype(np.intp), across[..., None], down[..., None]
    right, bottom = np.minimum(left + 1, width - 1), np.minimum(top + 1, height - 1)
    upper, lower = ((1 - across) * features[0, row, left] + across * features[0, row, right] for row in (top, bottom))
    return np.where(is_inside[..., None], (1 - down) * upper + down * lower, 0)[None]


def _landmarks_shape(op: Op, landmarks: Tensor, matrix: Tensor) -> Shape:
    _expect_matrix(matrix)
    fits = landmarks.shape[0] == 1 and landmarks.shape[2] in (2, 3)
    expect(fits, "landmarks of shape [1, n, 2] or [1, n, 3]", landmarks.shape)
    return landmarks.shape


@define("TransformLandmarks", "real:3 real -> real", _landmarks_shape)
def transform_landmarks(op: Op, landmarks: Array, matrix: Array) -> Array:
    """A third coordinate passes through unchanged."""
    moved = landmarks.copy()
    moved[..., 0], moved[..., 1] = _transformed(matrix, landmarks[..., 0], landmarks[..., 1])
    return moved
