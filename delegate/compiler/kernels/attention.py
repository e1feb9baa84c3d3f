"""Attention in one dispatch, with an online softmax, after FlashAttention (Dao and others, 2022)."""

from ..codegen.shader import Kernel, Shader
from ..ir.attention import Attention
from ..ir.index import Box, between, box_of, unflatten, variable
from ..ir.module import FusionGroup
from ..options import CompileOptions
from .attention_tiling import Layout, Problem, Tiling, ranked_tilings
from .halves import define_pairs, gains_from_pairs, may_multiply_in_float16
from .kernel import ceil_div, choose_tiling, render_kernel

#: Queries are divided by this before they are multiplied in float16, so that a score may reach four million.
_SCORE_HEADROOM = 64


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    value = group.main
    assert isinstance(value, Attention)
    queries, keys, values, *operands = value.inputs
    sets, rows, _ = value.shape
    in_pairs = _multiplies_pairs(value, group, options)
    own_keys, depth = ceil_div(keys.shape[1], value.splits), ceil_div(int(keys.slices), 1 + in_pairs)
    problem = Problem(sets, rows, own_keys, depth, int(values.slices), len(operands), in_pairs)
    tiling = choose_tiling(
        problem,
        group.label,
        options,
        lambda each: ranked_tilings(each, options.limits),
        lambda tiling: Layout(problem, Tiling(*tiling)).fits(options.limits),
    )
    layout = Layout(problem, Tiling(*tiling))

    # A vec4 of scores is four queries against one key. Queries past the last stand for the last.
    first_query = variable("quad", ceil_div(rows, 4)) * 4
    four = [(first_query + lane).clamp(0, rows - 1) for lane in range(4)]
    own_set, key = variable("set", keys.shape[0]), variable("key", keys.shape[1])
    reads = [(v.vector_type, [shader.scalar(v, [own_set, query, key]) for query in four]) for v in operands]
    read_queries, read_keys, read_values = map(shader.function, (queries, keys, values))
    if in_pairs:
        read_queries = define_pairs(shader, queries, "paired_queries", 1 / _SCORE_HEADROOM)
        read_keys = define_pairs(shader, keys, "paired_keys")
    shader.declare("vec4 sum;\n")
    shader.provide(value, "sum")
    shader.define_finish(value)
    main = render_kernel(
        "attention",
        value=value,
        problem=problem,
        layout=layout,
        all_keys=keys.shape[1],
        prefetches=not shader.saves_registers,
        bound=shader.loop_bound,
        four=four,
        operands=reads,
        read_queries=read_queries,
        read_keys=read_keys,
        read_values=read_values,
        score_headroom=_SCORE_HEADROOM,
    )

    def region(first: int, last: int) -> Box:
        own_sets, (top, bottom) = box_of(unflatten(between(first, last), (sets, layout.tiles)))
        return own_sets, (top * layout.queries, min((bottom + 1) * layout.queries, rows) - 1), (0, value.channels - 1)

    return Kernel(main, layout.threads, layout.groups, region)


def _multiplies_pairs(value: Attention, group: FusionGroup, options: CompileOptions) -> bool:
    """Masks and the softmax stay float32, so they play no part in this."""
    is_safe = all(may_multiply_in_float16(source, group, options) for source in value.inputs[:3])
    return gains_from_pairs(value, options) and is_safe and not value.keeps_float32
