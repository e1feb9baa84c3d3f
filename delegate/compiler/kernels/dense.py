"""A matrix product with constant weights, from one row to thousands. It also computes the norms of its rows."""

from ....core.sizes import nominal
from ..codegen.access import slices_a_word, widen
from ..codegen.shader import Kernel, Shader
from ..ir.dense import Dense
from ..ir.index import Box, as_index, variable
from ..ir.maps import Gather
from ..ir.module import FusionGroup
from ..ir.norms import RowNorm
from ..ir.value import Value, slices_of
from ..ir.windows import window_loads
from ..options import CompileOptions
from .dense_tiling import Layout, Problem, Tiling, ranked_tilings
from .halves import define_pairs, gains_from_pairs, may_multiply_in_float16
from .kernel import ceil_div, choose_tiling, render_kernel
from .row_norm import define_row_norm

#: A thread that finishes no more results than this loads their biases and residuals before the sum. The wait for
#: those loads would be a large part of a small product's time.
_MOST_EARLY = 2


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    dense = group.main
    assert isinstance(dense, Dense)
    norms = [value for value in group.members if isinstance(value, RowNorm)]
    matrices, first = dense.matrices, dense.matrices[0].weights
    is_paired = first.storage_type == "float16" and not dense.block_size and gains_from_pairs(dense, options)
    in_pairs = is_paired and may_multiply_in_float16(dense, group, options)
    problem = Problem(
        rows=dense.pixels,
        slices=tuple(slices_of(each.weights.shape[0]) for each in matrices),
        depth=ceil_div(int(dense.source.slices), 1 + in_pairs),
        word_slices=1 if in_pairs else slices_a_word(first),
        is_blockwise=bool(dense.block_size),
        norms=tuple(int(norm.slices) for norm in norms),
        finish_loads=sum(map(window_loads, group.members)),
        in_pairs=in_pairs,
    )
    may_split = "split_sums" not in options.disabled
    tiling = choose_tiling(
        problem,
        group.label,
        options,
        lambda each: ranked_tilings(each, options.limits, may_split),
        lambda tiling: Layout(problem, Tiling(*tiling)).fits(options.limits),
    )
    layout = Layout(problem, Tiling(*tiling))

    shader.declare(f"shared vec4 scratch[{layout.scratch}];\nvec4 sum;\nint first_row;\n")
    prologues = [
        define_row_norm(shader, norm, f"statistics{number}", layout.rows, int(layout.norm_split), layout.threads)
        for number, norm in enumerate(norms)
    ]
    source = define_pairs(shader, dense.source) if in_pairs else shader.function(dense.source)
    # With a split sum, these are the results that a thread finishes.
    places = range(0, layout.rows * layout.slices, layout.threads)
    is_short = layout.tiling.k_threads > 1 and len(places) <= _MOST_EARLY and not shader.saves_registers
    operands = [_provide_early(shader, *each) for each in enumerate(_epilogue_operands(group))] if is_short else []
    shader.provide(dense, "sum")
    shader.define_finish(dense)
    block = variable("word", layout.words) // max(dense.block_size // (4 * problem.word_slices), 1)
    main = render_kernel(
        "dense",
        dense=dense,
        problem=problem,
        layout=layout,
        result=group.result,
        source=source,
        prologues=prologues,
        places=places,
        bound=shader.loop_bound,
        # Unrolled code is faster only if a compute unit runs it often enough to pay for fetching it.
        stays_rolled=nominal(layout.chunks) > 1 and nominal(layout.groups) <= 2 * options.limits.compute_units,
        prefetches=not shader.saves_registers,
        operands=operands,
        is_normalised=any(norm in group.members_behind(dense) for norm in norms),
        matrices=[
            (
                weights.shape[0],
                *shader.place_of_constant(weights),
                scales and shader.scalar(scales, [variable("column", weights.shape[0]), block]),
            )
            for weights, scales, _ in matrices
        ],
        widened=lambda word, part: f"uintBitsToFloat({word})" if in_pairs else widen(first, word, as_index(part)),
    )

    def region(first: int, last: int) -> Box:
        return dense.box_of_pixels(first // layout.blocks * layout.rows, (last // layout.blocks + 1) * layout.rows - 1)

    return Kernel(main, layout.threads, layout.groups, region)


def _epilogue_operands(group: FusionGroup) -> list[Value]:
    """What the epilogue reads only for each result's own row and slice, or for its slice alone."""
    dense, epilogue = group.main, {group.main}
    assert dense
    for value in group.members:
        if not epilogue.isdisjoint(value.inputs):
            epilogue.add(value)
    readers = [value for value in group.members if value in epilogue and value is not dense]
    operands = dict.fromkeys(source for value in readers for source in value.inputs if source not in epilogue)
    behind = {source for value in operands for member in group.members_behind(value) for source in member.inputs}
    elsewhere = behind | {value.inputs[-1] for value in readers if isinstance(value, Gather)}
    are_aligned = (value for value in operands if value.channels == dense.channels > 1 and value not in elsewhere)
    return [value for value in are_aligned if value.pixels in (1, dense.pixels)]


def _provide_early(shader: Shader, number: int, operand: Value) -> tuple[str, str]:
    """From here on the operand is a variable, which the kernel sets. Gives its type and the function that loads it."""
    read = shader.vector(operand, [*shader.coordinates(operand, variable("row", operand.pixels)), "s"])
    type = operand.vector_type
    shader.declare(f"{type} operand{number};\n{type} load_operand{number}(int row, int s) {{ return {read}; }}\n")
    shader.provide(operand, f"operand{number}")
    return type, f"load_operand{number}"
