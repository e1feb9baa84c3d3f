"""Softmax along the channels in one dispatch. A reduction group passes over its row three times."""

from ....core.sizes import nominal
from ..codegen.shader import Kernel, Shader
from ..ir.index import Index, unflatten, variable
from ..ir.module import FusionGroup
from ..ir.reductions import Softmax
from ..options import CompileOptions
from .kernel import ceil_div, largest_power_of_two_group, render_kernel


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, Softmax)
    threads = min(largest_power_of_two_group(options.limits), 256 if nominal(value.slices) > 256 else 128)
    split = min(1 << (ceil_div(nominal(value.slices), 2) - 1).bit_length(), threads)  # the threads that share a row
    rows = threads // split
    read = shader.vector(value.source, [*value.position, "s"])
    shader.declare("float peak, total;\n")
    shader.provide(value, f"{read} - peak - safe_log(vec4(total))" if value.is_log else f"exp({read} - peak) / total")
    shader.define_finish(value)
    at: list[Index | str] = [*unflatten(variable("row", value.pixels), value.shape[:-1]), "s"]
    main = render_kernel("softmax", value=value, split=split, rows=rows, at=at, read=shader.vector(value.source, at))
    groups = ceil_div(value.pixels, rows)
    return Kernel(main, threads, groups, lambda first, last: value.box_of_pixels(first * rows, (last + 1) * rows - 1))
