"""Convolution and matrix products on a phone's GPU: register tiles, with no staging in shared memory."""

import math

from ....core.sizes import at_most, has_symbols, same
from ....interpreter.graph.windows import Window
from ..codegen.shader import Kernel, Shader
from ..ir.constants import Constant
from ..ir.index import Box, between, box_of, unflatten, variable
from ..ir.module import FusionGroup
from ..ir.products import Product
from ..ir.windows import window_loads
from ..options import CompileOptions
from .direct_tiling import Layout, Problem, Tiling, ranked_tilings
from .halves import may_multiply_in_float16
from .kernel import choose_tiling, render_kernel
from .weights import define_weights_of

#: A guess for an input that is computed as it is loaded.
_COMPUTED_LOADS = 2


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    conv = group.main
    assert isinstance(conv, Product)
    shape = [conv.shape[0] // conv.sets, *conv.shape[1:3]]
    #: Strips lie along the last axis that is longer than 1. The rows of a matrix product are its batch.
    axis = max((each for each in range(3) if not same(shape[each], 1)), default=0)
    weights = conv.weights if isinstance(conv.weights, Constant) and not conv.weights.is_shared else None
    has_halves = weights is not None and weights.storage_type == "float16"
    # Where widening is slow, float32 mode does it once, as the weights are packed.
    is_widened = has_halves and not options.half and options.family.widening > 1
    has_halves, bits = has_halves and not is_widened, weights.bits if weights and not is_widened else 32
    storage = shader.storage_behind(conv.source)
    words = shader.define_word_load(conv.source) if has_halves else None
    in_float16 = has_halves and may_multiply_in_float16(conv, group, options)
    problem = Problem(
        sets=conv.sets,
        lines=math.prod(shape[:axis]),
        length=shape[axis],
        slices=conv.slices,
        extent=(conv.rows.size, conv.columns.size, conv.source.slices // (2 if words else 1)),
        input_loads=_COMPUTED_LOADS if not storage else conv.source.lanes if storage.has_scalars else 1,
        weight_loads=-(-(8 if words else conv.source.lanes) * bits // 32),
        finish_loads=sum(map(window_loads, group.members)),
        in_words=bool(words),
        in_float16=in_float16,
        has_narrow_registers=in_float16 and options.limits.float16_arithmetic,
        is_plain=weights is not None and bits >= 16 and storage is not None,
        has_narrow_weights=bits < 32,
        has_batch=axis > 0 and not same(conv.shape[0], 1),
        is_resizable=has_symbols([shape[axis]]),
        is_strided=conv.rows.stride * conv.columns.stride > 1,
    )
    may_split = "split_sums" not in options.disabled
    chosen = choose_tiling(
        problem,
        group.label,
        options,
        lambda each: ranked_tilings(each, options.limits, may_split),
        lambda tiling: Layout(problem, Tiling(*tiling)).fits(options.limits),
    )
    layout = Layout(problem, tiling := Tiling(*chosen))

    shader.declare(f"shared vec4 scratch[{layout.scratch}];\nvec4 sum;\n" if layout.scratch else "vec4 sum;\n")
    source = words or shader.function(conv.source)
    define_weights_of(shader, conv, conv.taps * conv.source.slices, layout.padded_slices, is_widened=is_widened)
    shader.provide(conv, "sum")
    shader.define_finish(conv)

    grid = [*shape[:axis], layout.strips_a_line, *shape[axis + 1 :]]
    windows = {1: conv.rows, 2: conv.columns}
    along = windows.pop(axis) if axis and tiling.thread_pixels > 1 else None
    main = render_kernel(
        "direct",
        conv=conv,
        problem=problem,
        layout=layout,
        source=source,
        axis=axis,
        stride=along.stride if along else 1,
        strip_at=unflatten(variable("strip", layout.strips), grid),
        overhanging=_overhanging(along, conv.source.shape[axis], tiling.thread_pixels) if along else [],
        tested_axes=[each for each, window in windows.items() if _overhanging(window, conv.source.shape[each], 1)],
        bound=shader.loop_bound,
    )

    def region(first: int, last: int) -> Box:
        (first_set, low), (last_set, high) = (divmod(int(end // layout.blocks), layout.tiles) for end in (first, last))
        low, high = (low, high) if first_set == last_set else (0, layout.tiles - 1)
        strips = between(low * tiling.pixel_threads, min((high + 1) * tiling.pixel_threads, layout.strips) - 1)
        box, strip = list(box_of(unflatten(strips, grid))), tiling.thread_pixels
        box[axis] = (
            max(min(box[axis][0] * strip, shape[axis] - strip), 0),
            min((box[axis][1] + 1) * strip, shape[axis]) - 1,
        )
        return (first_set * shape[0] + box[0][0], last_set * shape[0] + box[0][1]), *box[1:], (0, conv.channels - 1)

    return Kernel(main, layout.threads, layout.groups, region)


def _overhanging(window: Window, size: int, strip: int) -> list[int]:
    """The pixels of a strip that have a tap outside the image, in the first or the last strip of a line."""
    if strip > 1 and has_symbols([window.positions]):  # any of them may be the line's last
        return [*range(strip)] if _overhanging(window, size, 1) else []
    last = (window.positions - strip) * window.stride - window.pad + window.span
    starts = (pixel * window.stride for pixel in range(strip))
    return [pixel for pixel, at in enumerate(starts) if not (at_most(window.pad, at) and at_most(last + at, size))]
