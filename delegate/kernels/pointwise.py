"""One thread for each slice of the value: the kernel of everything that needs no teamwork."""

from ..shader import Shader
from ..values.index import unflatten, variable
from ..values.value import Value
from .kernel import Kernel, ceil_div, render_kernel

THREADS = 128


def pointwise(value: Value, shader: Shader) -> Kernel:
    count = value.pixels * value.slices
    shader.define_finish(value)
    at = unflatten(variable("element", count), (*value.shape[:-1], value.slices))
    return Kernel(
        render_kernel("pointwise", threads=THREADS, count=count, at=at),
        THREADS,
        ceil_div(count, THREADS),
        lambda first, last: value.box_of_slices(first * THREADS, (last + 1) * THREADS - 1),
    )
