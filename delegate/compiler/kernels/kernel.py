"""What the kernels share."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from ....core.limits import DeviceLimits
from ....core.shaders import render
from ....core.sizes import Symbol, nominal
from ..codegen.shader import Shader
from ..devices.costs import Ranking
from ..options import CompileOptions

Problem = TypeVar("Problem", bound=Hashable)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def even_part(total: Any, most: int) -> Any:
    """The size of each part when `total` is cut evenly into the fewest parts of at most `most`: 7 for 20 and 8."""
    return -(-total // -(-total // most))


def largest_power_of_two_group(limits: DeviceLimits) -> int:
    """The most threads that can combine their results by halving. Some devices allow 384."""
    return 1 << (limits.max_invocations.bit_length() - 1)


def choose_tiling(
    problem: Problem,
    label: str,
    options: CompileOptions,
    ranked: Callable[[Problem], Ranking],
    fits: Callable[[tuple[int, ...]], bool] | None = None,
) -> tuple[int, ...]:
    """Sizes that are symbols all get the tiling of their nominal size, and so one program, as long as that `fits`."""
    typical, real = (with_sizes(problem, size) for size in (nominal, int))
    tiling = options.choose_tiling(typical, label, lambda: ranked(typical))
    if typical == real or not fits or fits(tiling):
        return tiling
    return options.choose_tiling(real, label, lambda: ranked(real))


def with_sizes(fields: Any, size: Callable[[int], int]) -> Any:
    """A problem with a plain number in place of each symbol."""
    if isinstance(fields, tuple):
        return tuple.__new__(type(fields), (with_sizes(field, size) for field in fields))
    return size(fields) if isinstance(fields, Symbol) else fields


def render_kernel(name: str, /, **parameters: object) -> str:
    return render(Path(__file__).with_name(name + ".glsl"), **parameters)


def most_loads(shader: Shader) -> int:
    """How many slices a thread should have in flight, in a loop that does little else."""
    return 2 if shader.saves_registers else 8
