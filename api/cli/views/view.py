"""What all ways of showing outputs have in common."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...converters.colours import PALETTES
from ...core.arrays import Array
from ...interpreter.graph import Shape
from ...pipelines.array import TracedArray
from ..terminal import Result
from .scene import Overlay, Size

#: What a view makes of the outputs, by name.
Found = dict[str, Any]

#: The colour of each class, which repeats. The palette's first entry is clear, and is left out.
COLOURS = np.array(PALETTES["distinct"], np.float32)[1:, :3]
#: What a view remembers before the first frame: a least and a greatest value that any other replaces.
NO_MEMORY = np.array([1e30, -1e30], np.float32)
#: The values of a larger output are left out of a line of JSON.
_MOST_VALUES = 4096


class OutputInfo(NamedTuple):
    name: str
    shape: Shape
    is_float: bool
    #: The axis along which it is padded to an upper bound, if it is. The counts follow the outputs, in their order.
    counted_axis: int | None = None


class Subject(NamedTuple):
    """What is known about a model before it runs, and the options that bear on showing it."""

    outputs: Sequence[OutputInfo]
    input_size: Size
    #: The real values of black and white in the input.
    input_range: tuple[float, float]
    #: The user's label file, or else the model's.
    labels: bytes | None
    min_score: float | None
    top: int


class Caption(NamedTuple):
    text: str
    #: Its lower left corner, in the frame's pixels.
    x: float
    y: float
    colour: Array


class OutputView:
    """This one leaves the frame as it is, and reports the values of the smaller outputs."""

    name = "none"
    has_captions = False

    def __init__(self, subject: Subject) -> None:
        self.subject = subject

    def size_for(self, frame: Size) -> Size:
        """Of the result."""
        return frame

    def decode(self, outputs: list[TracedArray], frame: Size, memory: Any) -> Found:
        """Entries whose names start with an underscore serve only `draw`, and stay on the GPU.

        `memory` is the entry of that name from the frame before.
        """
        return {str(i): array for i, array in enumerate(outputs) if 0 < array.size <= _MOST_VALUES}

    def draw(self, pixels: TracedArray, layer: Overlay, found: Found, frame: Size) -> TracedArray:
        """`pixels` is (1, H, W, C), from 0 to 1."""
        return pixels

    def describe(self, found: Mapping[str, Array]) -> Result:
        listed = [(i, output) for i, output in enumerate(self.subject.outputs) if str(i) in found]
        return {"outputs": [{"name": output.name, "values": _valid(found, i, output).tolist()} for i, output in listed]}

    def captions(self, described: Result) -> list[Caption]:
        return []


def _valid(found: Mapping[str, Array], position: int, output: OutputInfo) -> Array:
    values = found[str(position)]
    return (
        values if output.counted_axis is None else values.take(range(found[f"count {position}"]), output.counted_axis)
    )


def line_width(frame: Size) -> float:
    return max(2.0, math.sqrt(frame[0] * frame[1]) / 360)


def rounded(values: Array, digits: int) -> Any:
    """As Python's floats, which print no more than these digits."""
    return np.round(values.astype(np.float64), digits).tolist()


def reported(found: Found) -> Found:
    """The entries that the host needs."""
    return {key: array for key, array in found.items() if not key.startswith("_")}
