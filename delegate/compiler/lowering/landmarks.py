"""MediaPipe's attention ops. interpreter/graph/ops/landmarks.py says what each computes.

A point, a direction and a row of a matrix are each one slice, so that the functions of geometry.glsl can name
their components.
"""

import math

import numpy as np

from ....interpreter.graph.ops.landmarks import RegionOptions, region_options
from ..ir.constants import constant
from ..ir.expressions import X, Y, Z, fn
from ..ir.maps import Map, SliceMap
from ..ir.reductions import reduce
from ..ir.value import Value
from ..ir.views import narrow, pad, reshape
from ..ir.warps import AffineWarp
from .indexing import take
from .registry import Call, lowers, require_floats


def _points(landmarks: Value) -> Value:
    """As [n, 4]."""
    return pad(reshape(landmarks, landmarks.shape[1:]), [(0, 0), (0, 4 - landmarks.channels)])


def _row(value: Value, number: int) -> Value:
    return narrow(value, 0, range(number, number + 1))


def _crop_axes(points: Value, options: RegionOptions) -> Value:
    """The directions of the crop's x axis, in `xy`, and of its y axis, in `zw`."""
    line = Map(X - Y, _row(points, options.right_rotation_idx), _row(points, options.left_rotation_idx))
    unit = SliceMap(fn.direction(X), line)
    cos, sin = math.cos(options.target_rotation_radians), math.sin(options.target_rotation_radians)
    return SliceMap(fn.combination(X, Y, Z), unit, constant([cos, -sin, sin, cos]), constant([sin, cos, -cos, sin]))


@lowers("Landmarks2TransformMatrix")
def _landmarks_to_matrix(call: Call, landmarks: Value) -> Value:
    require_floats(landmarks)
    options, points = region_options(call.op), _points(landmarks)
    axes = _crop_axes(points, options)
    # One maximum over (x, y, -x, -y), in the crop's axes, finds all four sides of the bounding box.
    subset = take(points, constant(np.array(options.subset_idxs)), 0)
    sides = reduce("max", SliceMap(fn.reaches(X, Y), subset, axes), [0])
    extent = SliceMap(fn.extent(X) * Y, sides, constant([float(options.scale_x), options.scale_y] * 2))
    size = constant([float(options.output_width), options.output_height] * 2)
    crop = SliceMap(fn.crop_placement(X, Y, Z), sides, extent, size)
    # Row 0 takes the x of both axes and row 1 their y. Rows 2 and 3 are those of the identity matrix.
    factors = SliceMap(fn.turned(Y, X), axes, constant(np.eye(4)))
    return SliceMap(fn.crop_row(X, Y), factors, crop)


@lowers("TransformTensorBilinear")
def _transform_tensor(call: Call, features: Value, matrix: Value) -> Value:
    require_floats(features, matrix)
    return AffineWarp(features, reshape(matrix, (4, 4)), *call.shape[1:3])


@lowers("TransformLandmarks")
def _transform_landmarks(call: Call, landmarks: Value, matrix: Value) -> Value:
    require_floats(landmarks, matrix)
    matrix = reshape(matrix, (4, 4))
    formula = fn.transformed_point(X, Y, Z)
    return narrow(SliceMap(formula, _points(landmarks), _row(matrix, 0), _row(matrix, 1)), 1, range(landmarks.channels))
