"""A picture in textures to a model's input, in one dispatch."""

import functools
from collections.abc import Sequence

import numpy as np

from ....converters.endpoints import Endpoint, add_slot
from ....converters.formats import Format
from ....converters.image_plan import Affine, Framing, Preprocessing, Sampling, add_image_steps, framed
from ....converters.object_def import FLOATS
from ....converters.options import Numbers, natural_range, numbers
from ....core.arrays import Array
from ....core.errors import ArgumentError
from ....core.limits import DeviceLimits
from ....core.plan import Plan
from ..gl.context import Context, context_for
from .handles import OpenGlTexture
from .running import loaded, run_with
from .tensor import GpuTensor, check_reach, check_writable, written_last
from .ties import count_traffic

_framed = functools.lru_cache(maxsize=64)(framed)


def sample_textures(
    planes: tuple[OpenGlTexture, ...],
    into: GpuTensor,
    region: Sequence[float] | None,
    *,
    letterbox: bool,
    flip: bool,
    mirror: bool,
    border: Numbers,
    channels: str | None,
    channels_first: bool,
    value_range: Sequence[float] | None,
    mean: Numbers | None,
    std: Numbers | None,
    color_space: str,
    full_range: bool,
    swap_chroma: bool,
) -> Array | None:
    """`image_to_tensor` for one region that the host knows. Does nothing and gives None for integer textures."""
    check_writable("into", into.object)
    framing = Framing(
        None if region is None else numbers("region", region, 4, 5),
        bool(letterbox),
        bool(flip),
        bool(mirror),
        None if value_range is None else numbers("value_range", value_range, 2),
        None if mean is None else numbers("mean", mean, 1, 2, 3, 4),
        None if std is None else numbers("std", std, 1, 2, 3, 4),
        numbers("border", border, 1, 3, 4),
    )
    sampling = Sampling((), channels, bool(channels_first), str(color_space), bool(full_range), bool(swap_chroma))
    affine = context_for(into.home, may_switch=False).within(_sample, planes, into, sampling, framing)
    return affine and np.array((*affine, (0, 0, 1)))


def _sample(
    context: Context, planes: tuple[OpenGlTexture, ...], into: GpuTensor, sampling: Sampling, framing: Framing
) -> Affine | None:
    for plane in planes:
        check_reach(context, "image", plane)
    luma, *chroma = formats = tuple([plane.describe(context, "image") for plane in planes])
    if luma.texel.is_integer:
        return None
    half = (luma.width + 1) // 2, (luma.height + 1) // 2
    for format in chroma:
        if (format.width, format.height) != half:
            raise ArgumentError(f"expected chroma planes of {half[0]} × {half[1]} beside {luma}, but got {format}")
    sampling = Sampling(formats, *sampling[1:])
    target = written_last(into.format_in(context, "into"), into.object, *planes)
    runner, ends = loaded(context, _plan, sampling, target)
    if into.ties.input and not (framing.value_range or framing.mean or framing.std):
        framing = framing._replace(value_range=default_range(into, target))
    parameters, matrix = _framed(target, Preprocessing(sampling, framing))
    runner.set_parameters(0, parameters)
    run_with(runner, zip(ends, (into.object, *planes), strict=True))
    count_traffic(into.ties, downloaded=into.host_bytes(target))
    return matrix


def default_range(into: GpuTensor, target: Format) -> tuple[float, float]:
    """What black and white become. Floats that fill a model's quantised input get its real range."""
    ends, input = natural_range(target), into.ties.input
    return input.picture_range(*ends) if input and target.data_type in FLOATS else ends


def _plan(limits: DeviceLimits, sampling: Sampling, target: Format) -> tuple[Plan, list[Endpoint]]:
    plan = Plan()
    into = add_slot(plan, "into", target, is_output=True)
    return plan, [into, *add_image_steps(plan, "image", Preprocessing(sampling), into, limits)]
