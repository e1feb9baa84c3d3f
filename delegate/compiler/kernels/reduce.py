"""Sums, products, maxima and minima over any axes. The threads of a reduction group share one result."""

from ....core.sizes import nominal
from ..codegen.shader import Kernel, Shader
from ..ir.index import unflatten, variable
from ..ir.module import FusionGroup
from ..ir.reductions import COMBINERS, Reduce
from ..options import CompileOptions
from .kernel import ceil_div, largest_power_of_two_group, render_kernel

#: About so many threads keep one compute unit busy.
_THREADS_A_UNIT = 1024
#: A thread combines at most this many terms, which also keeps a float sum accurate.
_MOST_TERMS_A_THREAD = 64


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value, limits = group.main, options.limits
    assert isinstance(value, Reduce)
    count, terms = value.pixels * value.slices, value.terms
    usual = nominal(terms)
    across_channels = len(value.shape) - 1 in value.axes
    threads = min(largest_power_of_two_group(limits), 512 if usual > 1024 else 256 if usual > 256 else 128)
    # As many threads share a result as it takes to fill the device, each with two terms or more.
    wanted = max(
        ceil_div(limits.compute_units * _THREADS_A_UNIT, nominal(count)), ceil_div(usual, _MOST_TERMS_A_THREAD)
    )
    split = min(1 << (max(1, min(wanted, usual // 2)) - 1).bit_length(), threads)
    if not across_channels and nominal(value.slices) > 1:
        split = min(split, threads // 2)  # two slices side by side fill a 32-byte memory sector
    results = threads // split

    own = unflatten(variable("result", count), (*value.shape[:-1], value.slices))
    moving = dict(zip(value.axes, unflatten(variable("term", terms), value.extent), strict=True))
    at = [moving.get(axis, index) for axis, index in enumerate(own)]
    read = shader.vector(value.source, at)
    shader.declare(f"{value.vector_type} total;\n")
    shader.provide(value, "total")
    shader.define_finish(value)
    main = render_kernel(
        "reduce",
        value=value,
        combiner=COMBINERS[value.kind],
        count=count,
        split=split,
        results=results,
        across_channels=across_channels,
        read=read,
        read_slice=at[-1],
        own=own,
    )
    groups = ceil_div(count, results)
    return Kernel(
        main, threads, groups, lambda first, last: value.box_of_slices(first * results, (last + 1) * results - 1)
    )
