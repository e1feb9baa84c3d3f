"""What the command asks of anything that it runs on frames."""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ..terminal import Result

#: Arrays by name.
Found = dict[str, Any]
#: The values of a larger output are left out of a line of JSON.
MOST_VALUES = 4096


class Wanted(NamedTuple):
    #: Whether a picture is shown or written.
    picture: bool
    #: Whether a mask is written itself, and not as a tint on the frame.
    bare_mask: bool = False
    #: Whether all outputs are written to a file of arrays.
    arrays: bool = False


class Effect:
    #: A value of `--draw`.
    name = "none"
    #: False if it is compiled already, and so cannot become a part of the command's pipeline.
    is_traceable = True
    #: The colours of the video that is being played, for a plan that takes planes.
    yuv: Any = None

    def __init__(self, wanted: Wanted, options: dict[str, Any] | None = None) -> None:
        """`options` are those of `GpuDelegate` that it asks for."""
        self.wanted, self.options = wanted, options or {}

    def __call__(self, frame: Any, seconds: Any) -> tuple[Any, Found]:
        """From RGB floats (1, H, W, 3) to a picture, or None if none is wanted, and the arrays for `describe`.

        `seconds` have passed since the last frame.
        """
        raise NotImplementedError

    def describe(self, found: dict[str, Array]) -> Result:
        """For a line of JSON."""
        listed = ((name, array) for name, array in found.items() if array.size <= MOST_VALUES)
        return {"outputs": [{"name": name, "values": array.tolist()} for name, array in listed]}

    def reset(self) -> None:
        """Forgets the frames that it was given outside a pipeline."""


def rounded(values: Any, digits: int) -> Any:
    """As Python's floats, which print no more than these digits."""
    return np.round(np.asarray(values, np.float64), digits).tolist()
