"""A large depthwise convolution or max pool with a dispatch of its own.

With a thread for each result it is bound by its loads, of which a 3×3 convolution has eighteen. So a thread takes a
strip of results, one below another, which share the weights and most of the taps.
"""

from collections.abc import Iterable

from ....core.sizes import at_most, nominal
from ..codegen.shader import Kernel, Shader
from ..devices.families import most_loads_beside, register_budget
from ..ir.index import Box, between, box_of, unflatten, variable, whole
from ..ir.module import FusionGroup
from ..ir.windows import Sliding, window_loads
from ..options import CompileOptions
from . import pointwise
from .conv_tiling import MOST_EPILOGUE_LOADS
from .kernel import ceil_div, even_part, render_kernel

_THREADS = 128
#: Strips are no longer than leaves each compute unit this many threads.
_LEAST_THREADS_A_UNIT = 256
#: These bound a thread's registers and code.
_LONGEST_STRIP, _MOST_ROWS = 8, 7
_OTHER_REGISTERS = 24


def strip_length(window: Sliding, options: CompileOptions) -> int:
    """1 if strips would gain nothing."""
    shares_loads = window.kind == "weighted" or (window.kind == "max" and window.rows.size > window.rows.stride)
    if not shares_loads or window.rows.size > _MOST_ROWS or "strips" in options.disabled:
        return 1
    spare = window.nominal_slices // (_LEAST_THREADS_A_UNIT * options.limits.compute_units)
    longest = _LONGEST_STRIP
    if options.family.is_mobile:  # a thread keeps the strip's sums and a column of weights
        free = register_budget(options.limits) - _OTHER_REGISTERS - options.family.reserved_registers
        longest = min(longest, free // 4 - window.rows.size)
        while longest > 1:
            most_rows = min(most_loads_beside(longest) - window.rows.size, options.family.most_strip_rows)
            if len(_readers(window, longest)) <= most_rows:
                break
            longest -= 1
    return int(even_part(nominal(window.shape[1]), max(min(spare, longest), 1)))


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    window = group.main
    assert isinstance(window, Sliding)
    length = strip_length(window, options)
    epilogue_loads = sum(window_loads(value) for value in group.members if value is not window)
    if length == 1 or length * epilogue_loads > MOST_EPILOGUE_LOADS:
        return pointwise.write(group, shader, options)

    batch, height, width, _ = window.shape
    grid = batch, ceil_div(height, length), width, window.slices
    count = batch * grid[1] * width * window.slices
    readers = _readers(window, length)
    source, weights = shader.function(window.source), window.weights and shader.function(window.weights)
    shader.declare("vec4 sum;\n")
    shader.provide(window, "sum")
    shader.define_finish(window)
    main = render_kernel(
        "window",
        window=window,
        result=group.result,
        threads=_THREADS,
        count=count,
        length=length,
        at=unflatten(variable("element", count), grid),
        readers=sorted(readers.items()),
        source=source,
        weights=weights,
        bound=shader.loop_bound,
        inside=_rows_inside(window, length, readers) if shader.saves_registers else (),
        is_lean=shader.saves_registers,
    )

    def region(first: int, last: int) -> Box:
        elements = between(first * _THREADS, min((last + 1) * _THREADS, count) - 1)
        images, (top, bottom), *_ = box_of(unflatten(elements, grid))
        return images, (top * length, min((bottom + 1) * length, height) - 1), *whole(window.shape[2:])

    return Kernel(main, _THREADS, ceil_div(count, _THREADS), region)


def _readers(window: Sliding, length: int) -> dict[int, list[tuple[int, int]]]:
    """For each row that a strip reads, the results and the taps that need it."""
    readers: dict[int, list[tuple[int, int]]] = {}
    for result in range(length):
        for tap in range(window.rows.size):
            readers.setdefault(result * window.rows.stride + tap * window.rows.dilation, []).append((result, tap))
    return readers


def _rows_inside(window: Sliding, length: int, offsets: Iterable[int]) -> set[int]:
    """Those of a strip's rows that lie inside the image for every strip, and so need no test."""
    rows = window.rows
    last = (ceil_div(window.shape[1], length) - 1) * length * rows.stride - rows.pad
    return {each for each in offsets if at_most(rows.pad, each) and at_most(last + each + 1, window.source.shape[1])}
