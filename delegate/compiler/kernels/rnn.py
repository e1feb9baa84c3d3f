"""The part of a plain RNN or a GRU that has to follow the sequence in order. One work group takes one sequence."""

from ....core.limits import DeviceLimits
from ..codegen.shader import Kernel, Shader
from ..ir.index import whole
from ..ir.module import FusionGroup
from ..ir.recurrence import GruRecurrence, RnnRecurrence
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel


def _threads(slices: int, limits: DeviceLimits) -> int:
    return min(limits.max_invocations, 32 * ceil_div(slices, 32))


def longest_sequence(slices: int, limits: DeviceLimits) -> int:
    """How long a sequence one dispatch can take within the limit on loops. Zero if the state does not fit at all."""
    if 2 * 16 * slices > limits.max_shared_bytes:
        return 0
    # The test that ends a loop counts as an iteration, and the inner loop is entered once more with no active threads.
    iterations = 4 + ceil_div(slices, _threads(slices, limits)) * (slices + 2)
    return max(limits.max_loop_iterations // iterations - 1, 0)


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, RnnRecurrence | GruRecurrence)
    threads = _threads(value.slices, options.limits)
    inputs, start, recurrent, *bias = map(shader.function, value.inputs)
    shader.declare("vec4 state;\n")
    shader.provide(value, "state")
    shader.define_finish(value)
    main = render_kernel(
        "rnn",
        activated=value.activation.on(value.type, "sum0") if isinstance(value, RnnRecurrence) else None,
        bias=bias,
        slices=value.slices,
        threads=threads,
        length=value.shape[1],
        inputs=inputs,
        start=start,
        recurrent=recurrent,
    )
    return Kernel(main, threads, value.shape[0], lambda first, last: ((first, last), *whole(value.shape[1:])))
