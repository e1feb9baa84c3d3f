"""Sums, products, maxima and minima over any axes. The threads of a reduction group share one result."""

from typing import Any

from ....core.sizes import nominal
from ..codegen.shader import Kernel, Shader
from ..ir.index import unflatten, variable
from ..ir.module import FusionGroup
from ..ir.reductions import COMBINERS, AlongAxes, LowestKey, Reduce
from ..options import CompileOptions
from .kernel import ceil_div, largest_power_of_two_group, render_kernel

#: About so many threads keep one compute unit busy.
_THREADS_A_UNIT = 1024
#: A thread combines at most this many terms, which also keeps a float sum accurate.
_MOST_TERMS_A_THREAD = 64
#: A thread has the loads of several terms in flight, unless the copies of the code before them would have more members.
_MOST_TOGETHER, _MOST_COPIED_MEMBERS = 4, 48
#: The slices of a cache line.
_LINE = 8


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, Reduce)
    shader.declare(f"{value.vector_type} total;\n")
    shader.provide(value, "total")
    shader.define_finish(value)
    return _kernel("reduce", group, shader, options, combiner=COMBINERS[value.kind])


def write_lowest_key(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, LowestKey)
    for name, output in zip(("store_places", "store_keys"), value.outputs, strict=False):
        shader.define_store(name, output)
    return _kernel("lowest_key", group, shader, options)


def _kernel(name: str, group: FusionGroup, shader: Shader, options: CompileOptions, **parameters: Any) -> Kernel:
    value = group.main
    assert isinstance(value, AlongAxes)
    count, across_channels = value.pixels * value.slices, len(value.shape) - 1 in value.axes
    # Whether a result's terms lie side by side in memory, as the pixels of an RGB picture's row do.
    is_in_a_row = all(nominal(size) == 1 for size in (*value.shape[:-1], value.slices)[value.axes[-1] + 1 :])
    threads, split = _threads_and_split(value, is_in_a_row, options)
    results = threads // split
    own = unflatten(variable("result", count), (*value.shape[:-1], value.slices))
    moving = dict(zip(value.axes, unflatten(variable("term", value.terms), value.extent), strict=True))
    at = [moving.get(axis, index) for axis, index in enumerate(own)]
    copies = max(_MOST_COPIED_MEMBERS // len(group.members_behind(value)), 1)
    main = render_kernel(
        name,
        value=value,
        count=count,
        split=split,
        results=results,
        together=min(_MOST_TOGETHER, copies, ceil_div(nominal(value.terms), split)),
        across_channels=across_channels,
        is_in_a_row=is_in_a_row,
        reads=[shader.vector(source, at) for source in value.inputs],
        read_slice=at[-1],
        own=own,
        **parameters,
    )
    groups = ceil_div(count, results)
    return Kernel(
        main, threads, groups, lambda first, last: value.box_of_slices(first * results, (last + 1) * results - 1)
    )


def _threads_and_split(value: AlongAxes, is_in_a_row: bool, options: CompileOptions) -> tuple[int, int]:
    """The threads of a work group, and how many of them share a result."""
    limits, count, terms = options.limits, nominal(value.pixels * value.slices), nominal(value.terms)
    most_threads = min(largest_power_of_two_group(limits), 1 << (limits.max_shared_bytes // 32).bit_length() - 1)
    threads = min(most_threads, 512 if terms > 1024 else 256 if terms > 256 else 128)
    # As many threads share a result as it takes to fill the device, each with two terms or more.
    wanted = max(ceil_div(limits.compute_units * _THREADS_A_UNIT, count), ceil_div(terms, _MOST_TERMS_A_THREAD))
    side_by_side = 1
    if is_in_a_row:
        wanted = max(wanted, 1 if options.family.is_mobile else min(nominal(value.extent[-1]), _LINE))
    elif nominal(value.slices) > 1:
        side_by_side = 2  # they fill a 32-byte memory sector
        # Long columns are read in whole cache lines, if that leaves a work group for most compute units.
        if terms > 256 and not options.family.is_mobile and 4 * count >= 3 * _LINE * limits.compute_units:
            threads, side_by_side = min(most_threads, 2 * threads), _LINE
    return threads, min(1 << (max(1, min(wanted, terms // 2)) - 1).bit_length(), threads // side_by_side)
