"""Tells the picture among the results of a pipeline or a plan from its tables."""

import math
from typing import Any

from ...core.errors import ArgumentError
from ...interpreter.graph import Shape
from ...pipelines.structures import named
from .effect import MOST_VALUES, Found, Wanted


def split_result(result: Any, size: Shape, wanted: Wanted) -> tuple[Any, Found]:
    """The picture is the result of that name, or else the first. `size` is the frame's."""
    arrays = {name or "result": array for name, array in named(result)}
    key = "picture" if "picture" in arrays else next(iter(arrays), "")
    picture = arrays[key] if key and _is_picture(tuple(arrays[key].shape), size) else None
    if wanted.picture and picture is None:
        got = ", ".join(str(list(array.shape)) for array in arrays.values()) or "none"
        raise ArgumentError(
            f"expected the first result to be a picture, but got {got}: --jsonl writes the values. To draw what a "
            "model finds, run the model itself, or a task that was saved with `out`"
        )
    if wanted.arrays:
        return None, arrays
    found = {
        name: array for name, array in arrays.items() if array is not picture and math.prod(array.shape) <= MOST_VALUES
    }
    return picture if wanted.picture else None, found


def _is_picture(shape: Shape, size: Shape) -> bool:
    """Boxes and key points have two or three axes too, so such an array needs the frame's proportions."""
    if len(shape) == 4:
        return shape[0] == 1 and min(shape[1:3]) > 1 and shape[3] in (1, 3, 4)
    if len(shape) not in (2, 3) or shape[2:] not in ((), (1,), (3,), (4,)):
        return False
    return shape[:2] == size or (min(shape[:2]) > 8 and abs(shape[0] * size[1] - shape[1] * size[0]) <= max(size))
