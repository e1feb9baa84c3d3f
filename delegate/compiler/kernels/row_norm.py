"""Layer and RMS normalisation: a kernel of its own, and the prologue with which the dense kernel computes it."""

from ..codegen.shader import Kernel, Shader
from ..ir.index import flatten, unflatten, variable
from ..ir.module import FusionGroup
from ..ir.norms import RowNorm
from ..options import CompileOptions
from .kernel import ceil_div, most_loads, render_kernel

_THREADS = 128
#: One thread merges the results of all that share a row, so they are few.
MOST_SPLIT = 32


def write(group: FusionGroup, shader: Shader, options: CompileOptions) -> Kernel:
    norm = group.main
    assert isinstance(norm, RowNorm)
    split = min(1 << (ceil_div(int(norm.slices), 3) - 1).bit_length(), MOST_SPLIT)
    rows = _THREADS // split
    shader.declare(f"shared vec4 scratch[{_THREADS}];\nint first_row;\n")
    prologue = define_row_norm(shader, norm, "statistics", rows, split, _THREADS)
    shader.define_finish(norm)
    main = render_kernel(
        "row_norm",
        norm=norm,
        result=group.result,
        rows=rows,
        split=split,
        together=min(ceil_div(norm.slices, split), most_loads(shader) // 2),
        prologue=prologue,
        at="".join(f"{index}, " for index in unflatten(variable("row", norm.pixels), norm.shape[:-1])),
    )
    groups = ceil_div(norm.pixels, rows)
    return Kernel(main, _THREADS, groups, lambda first, last: norm.box_of_pixels(first * rows, (last + 1) * rows - 1))


def define_row_norm(shader: Shader, norm: RowNorm, name: str, rows: int, split: int, threads: int) -> str:
    """Provides the norm for `rows` rows from `first_row`. Gives the statements that all threads must run before that.

    `split` threads share a row, and the statements use `rows * split` elements of `shared vec4 scratch[]`.
    """
    shader.declare(f"shared vec2 {name}[{rows}];\n")
    row = f"{name}[{flatten(norm.position, norm.shape[:-1])} - first_row]"
    x = shader.vector(norm.source, [*norm.position, "s"])
    shader.provide(norm, f"({x} - {row}.x) * {row}.y" if norm.is_centred else f"{x} * {row}.y")
    read = shader.vector(norm.source, [*unflatten(variable("row", norm.pixels), norm.shape[:-1]), "s"])
    sizes = {"rows": rows, "split": split, "threads": threads, "most_loads": most_loads(shader)}
    return render_kernel("row_statistics", norm=norm, name=name, read=read, bound=shader.loop_bound, **sizes)
