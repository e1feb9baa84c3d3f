"""What the compiler and a kernel know of each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...core.shaders import render
from ..settings import Settings
from ..shader import Shader
from ..values.index import Box, Index, box_of, unflatten
from ..values.value import Value


class Kernel(NamedTuple):
    main: str
    threads: int
    groups: int
    #: A box that holds all that the groups from `first` to `last` work on, in the coordinates of `finish`.
    #: It is how a tensor that is larger than a storage block gets bound in parts.
    region: Callable[[int, int], Box]


class Stage(NamedTuple):
    """Work whose result, `head`, stays in shared memory for the rest of the kernel."""

    anchor: Value
    head: Value


@dataclass(eq=False)
class Job:
    """The values that one dispatch computes. Only `result` reaches memory."""

    result: Value
    #: In the order in which they follow from each other.
    members: list[Value] = field(default_factory=list)
    #: The value in whose coordinates the result is finished, if threads have to work together on one.
    anchor: Value | None = None
    stages: list[Stage] = field(default_factory=list)
    #: The values in memory that it reads.
    reads: set[Value] = field(default_factory=set)
    label: str = ""


class Anchor(Value):
    """A value that needs a kernel of its own. Elementwise values that follow it are finished in the same dispatch."""

    def kernel(self, job: Job, shader: Shader, settings: Settings) -> Kernel:
        raise NotImplementedError


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def pixel_region(value: Value, first_pixel: int, last_pixel: int) -> Box:
    last = value.pixels - 1
    pixels = Index("_", min(first_pixel, last), min(last_pixel, last))
    return (*box_of(unflatten(pixels, value.shape[:-1])), (0, value.channels - 1))


def render_kernel(name: str, **parameters: object) -> str:
    return render(Path(__file__).with_name(name + ".glsl"), **parameters)
