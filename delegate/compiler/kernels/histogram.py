"""A work group counts its run of pixels with atomics in shared memory, so no buffer has to be cleared first."""

from ..codegen.shader import Kernel, Shader
from ..ir.filters import PartialHistograms
from ..ir.index import unflatten, variable, whole
from ..ir.module import FusionGroup
from ..options import CompileOptions
from .kernel import largest_power_of_two_group, render_kernel

_MOST_THREADS = 512
#: A thread loads so many pixels before it counts any, so that the loads overlap.
_LOADS = 4


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, PartialHistograms)
    picture, threads = value.source, min(largest_power_of_two_group(options.limits), _MOST_THREADS)
    pixel = shader.vector(picture, [*unflatten(variable("number", picture.pixels), picture.shape[:-1]), "0"])
    shader.declare("ivec4 counted;\n")
    shader.provide(value, "counted")
    shader.define_finish(value)
    main = render_kernel("histogram", value=value, pixel=pixel, threads=threads, loads=_LOADS)
    return Kernel(main, threads, value.shape[0], lambda first, last: ((first, last), *whole(value.shape[1:])))
