"""Group and instance normalisation, and the moments that a large one starts from. They share one template."""

from ....core.sizes import nominal
from ..codegen.shader import Kernel, Shader
from ..ir.index import whole
from ..ir.module import FusionGroup
from ..ir.norms import ChannelMoments, GroupNorm
from ..options import CompileOptions, Unsupported
from .kernel import ceil_div, largest_power_of_two_group, most_loads, render_kernel

#: Their shared memory fits any device.
_MOST_THREADS = 256
#: If the pixels are cut into parts, a work group takes at least this many slices of each, which fill a cache line.
_LINE = 8


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value, limits = group.main, options.limits
    assert isinstance(value, GroupNorm | ChannelMoments)
    source, norm = value.source, value if isinstance(value, GroupNorm) else None
    batch, pixels, channels = source.shape
    parts = ceil_div(pixels, value.part_pixels)
    threads = min(largest_power_of_two_group(limits), _MOST_THREADS)
    slices = GroupNorm.slices_for(int(norm.group_size) if norm else 1, channels)
    if nominal(parts) > 1:
        slices = min(slices * ceil_div(_LINE, slices), int(source.slices))
    # The threads of a column share the pixels of one slice.
    column = min(1 << (threads // slices).bit_length() - 1, 1 << (nominal(value.part_pixels) - 1).bit_length())
    if value.part_pixels // column // 2 + 16 * slices + parts > limits.max_loop_iterations:
        raise Unsupported(f"expected a norm that this device can loop over, but got one of {pixels:,} pixels")

    shader.declare("vec4 mean, spread;\n")
    read = shader.function(source)
    shader.provide(value, f"({read}(i0, i1, s) - mean) * spread" if norm else "i2 == 0 ? mean : spread")
    shader.define_finish(value)
    blocks = ceil_div(source.slices, slices)
    main = render_kernel(
        "group_norm",
        value=value,
        norm=norm,
        result=group.result,
        read=read,
        read_moments=shader.function(value.inputs[1]) if len(value.inputs) > 1 else None,
        most_loads=most_loads(shader),
        parts=parts,
        blocks=blocks,
        slices=slices,
        column=column,
    )
    each = parts * blocks
    return Kernel(
        main,
        slices * column,
        batch * each,
        lambda first, last: ((first // each, last // each), *whole(value.shape[1:])),
    )
