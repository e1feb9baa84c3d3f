"""The guided filter of He, Sun and Tang, which gives a mask or a depth map the edges of a picture."""

from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply, traced
from .filters import checked_radius
from .operands import as_floats, as_plane, floats, in_form_of
from .resampling import resized

#: With less, the rounding of float32 sums would outweigh it.
_LEAST_EPSILON = 1e-6


@anywhere
def guided_filter(
    picture: Any, guide: Any, radius: int = 4, epsilon: Any = 1e-3, *, full_guide: Any = None
) -> TracedArray:
    """Smooths `picture`, and keeps or adds the edges of `guide`, which is a grey or colour picture of the same size.

    In each square that reaches `radius` pixels to each side, it fits the picture with a linear function of the guide,
    which goes from 0 to 1. Contrast in the guide below about the root of `epsilon` is no edge.

    `full_guide` is the same guide at another size, such as the frame that it was shrunk from. The result then has that
    size and its fine edges, and takes only one pass over it.
    """
    values, colours = traced(as_plane("picture", picture), np.float32), _channels_of("guide", guide)
    if values.shape[1:3] != colours[0].shape[1:3]:
        raise ArgumentError(
            f"expected a guide of the picture's size {values.shape[1:3]}, but got {colours[0].shape[1:3]}: "
            "shrink it, and pass the large one as full_guide"
        )
    full = colours if full_guide is None else _channels_of("full_guide", full_guide)
    if len(full) != len(colours):
        raise ArgumentError("expected guide and full_guide to be both grey or both in colour, but got one of each")
    side, floor = 2 * checked_radius(radius) + 1, floats("epsilon", epsilon)
    if floor.size != 1 or ((known := floor.tensor.data) is not None and not known.item() >= _LEAST_EPSILON * 0.99):
        raise ArgumentError(f"expected epsilon to be one number of {_LEAST_EPSILON} or more, but got {epsilon}")

    def means(batch: TracedArray) -> TracedArray:
        return apply("SeparableFilter", batch, taps=(1 / side,) * side)

    # Each channel of the picture becomes one item of a batch. A grey guide's green and blue stay zero.
    values = xp.permute_dims(values, (3, 1, 2, 0))
    parts = [*colours, *[traced(np.zeros((1, 1, 1, 1), np.float32))] * (3 - len(colours)), values]
    x = xp.concat([xp.broadcast_to(part, values.shape) for part in parts], axis=-1)
    turned = xp.concat([x[..., i : i + 1] for i in (1, 2, 0, 3)], axis=-1)
    moments = xp.concat([x, x * x[..., 3:], x * x + xp.maximum(floor, _LEAST_EPSILON), x * turned], axis=-1)
    fits = means(apply("FitToGuide", means(moments)))
    # The four are enlarged one by one. Together they would have four readers, and so be stored at the full size.
    size = full[0].shape[1:3]
    result = sum(
        (resized(fits[..., i : i + 1], size) * colour for i, colour in enumerate(full)), resized(fits[..., 3:], size)
    )
    return in_form_of(xp.permute_dims(result, (3, 1, 2, 0)), picture)


def _channels_of(name: str, guide: Any) -> list[TracedArray]:
    """Grey, or red, green and blue."""
    plane = as_plane(name, guide)
    if plane.shape[3] == 2:
        raise ArgumentError(f"expected {name} to be grey, RGB or RGBA, but got 2 channels")
    return [as_floats(name, plane[..., i : i + 1]) for i in range(min(plane.shape[3], 3))]
