"""What the kernels share."""

from pathlib import Path
from typing import Any

from ....core.limits import DeviceLimits
from ....core.shaders import render
from ..codegen.shader import Shader


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def even_part(total: Any, most: int) -> Any:
    """The size of each part when `total` is cut evenly into the fewest parts of at most `most`: 7 for 20 and 8."""
    return -(-total // -(-total // most))


def largest_power_of_two_group(limits: DeviceLimits) -> int:
    """The most threads that can combine their results by halving. Some devices allow 384."""
    return 1 << (limits.max_invocations.bit_length() - 1)


def render_kernel(name: str, /, **parameters: object) -> str:
    return render(Path(__file__).with_name(name + ".glsl"), **parameters)


def most_loads(shader: Shader) -> int:
    """How many slices a thread should have in flight, in a loop that does little else."""
    return 2 if shader.saves_registers else 8
