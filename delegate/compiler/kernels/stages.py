"""Several small groups in one work group. What a later stage reads waits in shared memory."""

from ....core.sizes import capacity
from ..codegen.shader import Kernel, Shader
from ..ir.index import flatten, unflatten, variable, whole
from ..ir.module import FusionGroup
from ..ir.value import Value
from ..options import CompileOptions
from .kernel import largest_power_of_two_group, render_kernel

_LEAST_THREADS, _MOST_THREADS = 32, 512


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    longest = max(stage.result.nominal_slices for stage in group.stages)
    wanted = max(1 << (longest - 1).bit_length(), _LEAST_THREADS)
    threads = min(wanted, _MOST_THREADS, largest_power_of_two_group(options.limits))
    stages, since_barrier = [], set[Value]()
    for number, stage in enumerate(group.stages):
        value = stage.result
        count, extent = value.pixels * value.slices, (*value.shape[:-1], value.slices)
        at = unflatten(variable("element", count), extent)
        computed, waits = shader.vector(value, at), not since_barrier.isdisjoint(stage.reads)
        since_barrier = {value} if waits else since_barrier | {value}
        if is_stored := value in group.results:
            shader.define_store(f"store{number}", value)
        if is_kept := any(value in other.reads for other in group.stages):
            shader.declare(f"shared {value.vector_type} kept{number}[{capacity(count)}];\n")
            shader.provide(value, f"kept{number}[{flatten([*value.position, variable('s', value.slices)], extent)}]")
        stages.append((value.vector_type, count, computed, at, waits, is_stored, is_kept))
    main = render_kernel("stages", stages=stages, threads=threads)
    return Kernel(main, threads, 1, lambda first, last: whole(group.result.shape))
