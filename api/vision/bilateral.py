"""The joint bilateral filter, which smooths a picture without crossing the edges of a guide."""

from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines.anywhere import on_the_gpu
from ..pipelines.array import TracedArray
from ..pipelines.kernels import kernel
from .operands import as_floats, floats, like
from .resampling import resized

_MOST_RADIUS = 32
_BILATERAL = kernel("""
vec4 compute(int y, int x) {
    vec3 centre = guide(y, x).rgb;
    vec4 total = vec4(0.0);
    float weights = 0.0;
    for (int down = -radius; down <= radius; down++) {
        for (int across = -radius; across <= radius; across++) {
            int away = down * down + across * across;
            if (away > radius * radius) continue;
            float unlike = dot(abs(guide(y + down, x + across).rgb - centre), vec3(1.0));
            float weight = exp2(unlike * unlike * by_color + float(away) * by_space);
            total += picture(y + down, x + across) * weight;
            weights += weight;
        }
    }
    return total / weights;
}""")


@on_the_gpu
def bilateral(
    picture: Any, guide: Any = None, *, radius: int = 4, sigma_color: Any = 0.1, sigma_space: Any = 3.0
) -> Any:
    """The mean over a disc of `radius`, weighted by a Gaussian of the distance and one of the guide's difference.

    That difference is summed over the colour channels, which go from 0 to 1, as in OpenCV. With no `guide` the picture
    guides itself. A picture of another size, such as a model's mask, is first stretched to the guide's.
    """
    if not isinstance(radius, int | np.integer) or not 0 <= radius <= _MOST_RADIUS:
        raise ArgumentError(f"expected a whole radius from 0 to {_MOST_RADIUS}, but got {radius!r}")
    source = as_floats("picture", picture)
    edges = source if guide is None else as_floats("guide", guide)
    source = resized(source, edges.shape[1:3])
    factors = {"by_color": _factor("sigma_color", sigma_color), "by_space": _factor("sigma_space", sigma_space)}
    smooth = _BILATERAL(picture=source, guide=edges, radius=int(radius), shape=source.shape, **factors)
    return like(smooth, picture)


def _factor(name: str, given: Any) -> TracedArray:
    """For the square of a distance, in the exponent of 2. A sigma of 0 keeps only the pixel itself."""
    sigma = floats(name, given)
    if sigma.size != 1:
        raise ArgumentError(f"expected {name} to be one number, but got {sigma.shape}")
    factor: TracedArray = -0.5 / np.log(2) / (sigma * sigma + 1e-30)
    return factor
