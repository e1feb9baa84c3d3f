"""Writes an update into a tensor, with one thread for each of the update's slices."""

from ..codegen.shader import Kernel, Shader
from ..ir.index import as_index, unflatten, variable, whole
from ..ir.module import FusionGroup
from ..ir.updates import UpdateInPlace
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel
from .pointwise import THREADS


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.result
    assert isinstance(value, UpdateInPlace)
    update, starts = value.inputs
    count = update.pixels * update.slices
    at = unflatten(variable("element", count), (*update.shape[:-1], update.slices))
    offsets = [
        variable(shader.scalar(starts, [as_index(axis)]), size - part + 1) if size > part else as_index(0)
        for axis, (size, part) in enumerate(zip(value.shape, update.shape, strict=True))
    ]
    place = [index + offset for index, offset in zip([*at[:-1], at[-1] * 4], offsets, strict=True)]
    read = shader.vector(update, at)
    shader.define_element_store("store", value)
    main = render_kernel("update", update=update, threads=THREADS, count=count, read=read, slice=at[-1], place=place)
    return Kernel(main, THREADS, ceil_div(count, THREADS), lambda first, last: whole(value.shape))
