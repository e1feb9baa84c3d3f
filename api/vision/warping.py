"""Pictures whose pixels are moved by a perspective matrix, or by a flow."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply, traced
from .operands import as_batch, border_colour, floats, in_form_of, whole_numbers


@anywhere
def warp_perspective(picture: Any, matrix: Any, size: Sequence[int] | None = None, *, border: Any = 0) -> TracedArray:
    """Bilinear samples at the places to which a 3×3 `matrix` takes the result's pixels, (x, y, 1).

    As with the matrix of `image_to_tensor`, pixel 0 spans 0 to 1. A batch takes one matrix, or one for each picture.
    `size` is the result's (H, W), and by default the picture's. `border` is `"replicate"`, or a colour as for `pad`.
    """
    batch, maps = as_batch("picture", picture), floats("matrix", matrix)
    count, height, width, _ = batch.shape
    if maps.shape not in ((3, 3), (1, 3, 3), (count, 3, 3)):
        raise ArgumentError(f"expected a 3×3 matrix, or one for each of {count} pictures, but got {maps.shape}")
    size = (height, width) if size is None else whole_numbers("size", size, 2, least=1)
    return in_form_of(_warped(batch, xp.broadcast_to(maps, (count, 3, 3)), size, border), picture)


@anywhere
def remap(picture: Any, flow: Any, *, border: Any = "replicate") -> TracedArray:
    """Each pixel is a bilinear sample of the picture, at its own place plus `flow` (H, W, 2): (x, y) in pixels.

    The result has the flow's size. A batch takes one flow, or one for each picture. `border` is `"replicate"`, or a
    colour as for `pad`.
    """
    batch, steps = as_batch("picture", picture), floats("flow", flow)
    count = batch.shape[0]
    if steps.ndim < 3 or steps.shape[:-3] not in ((), (1,), (count,)) or steps.shape[-1] != 2 or not steps.size:
        raise ArgumentError(f"expected a flow (H, W, 2), or one for each of {count} pictures, but got {steps.shape}")
    size = steps.shape[-3:-1]
    return in_form_of(_warped(batch, xp.broadcast_to(steps, (count, *size, 2)), size, border), picture)


def _warped(batch: TracedArray, field: TracedArray, size: Sequence[int], border: Any) -> TracedArray:
    if isinstance(border, str) and border != "replicate":
        raise ArgumentError(f"expected the border to be a colour or 'replicate', but got {border!r}")
    colour = [] if isinstance(border, str) else [border_colour(border, batch)]
    return apply("WarpPicture", traced(batch, np.float32), field, *colour, size=tuple(size))
