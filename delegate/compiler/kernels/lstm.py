"""The part of an LSTM that has to follow the sequence in order. One work group takes one sequence, in shared memory."""

from ....core.limits import DeviceLimits
from ....interpreter.graph.ops.recurrent import Q3_12
from ..codegen.shader import Kernel, Shader
from ..ir.index import whole
from ..ir.module import FusionGroup
from ..ir.recurrence import LstmLayer, LstmRecurrence
from ..ir.value import slices_of
from ..options import CompileOptions
from .kernel import ceil_div, render_kernel


def _threads(layer: LstmLayer, limits: DeviceLimits) -> int:
    return min(limits.max_invocations, 32 * ceil_div(4 * slices_of(layer.cells), 32))


def longest_sequence(layer: LstmLayer, limits: DeviceLimits) -> int:
    """How long a sequence one dispatch can take within the limit on loops. Zero if the layer does not fit at all."""
    slices, output_slices, threads = slices_of(layer.cells), slices_of(layer.width), _threads(layer, limits)
    if 16 * (5 * slices + output_slices) > limits.max_shared_bytes:
        return 0

    def loop(count: int, inner: int) -> int:
        return 1 + ceil_div(count, threads) * (2 + inner)

    norms = 8 * (slices + 1) * (layer.parameters.norms[1] is not None)
    iterations = (
        loop(4 * slices, output_slices)
        + 2 * loop(slices, norms)
        + loop(output_slices, slices * (layer.parameters.projection is not None))
        + loop(slices + output_slices, 0)
    )
    return max(limits.max_loop_iterations // (iterations + 1) - 1, 0)


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, LstmRecurrence)
    layer, threads = value.layer, _threads(value.layer, options.limits)
    inputs, start = map(shader.function, value.inputs[:2])
    tables = {name: shader.function(table) for name, table in value.tables.items()}
    shader.declare(f"shared vec4 state[{value.slices}];\n")
    shader.provide(value, "state[s]")
    shader.define_finish(value)
    main = render_kernel(
        "lstm",
        layer=layer,
        activated=layer.activation.on(value.type, "x"),
        slices=slices_of(layer.cells),
        output_slices=slices_of(layer.width),
        threads=threads,
        length=value.shape[1],
        inputs=inputs,
        start=start,
        tables=tables,
        q3_12=Q3_12,
    )
    return Kernel(main, threads, value.shape[0], lambda first, last: ((first, last), *whole(value.shape[1:])))
