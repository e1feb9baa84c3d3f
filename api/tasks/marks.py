"""What the drawings of all tasks have in common."""

from typing import Any

import numpy as np

from .. import vision
from ..converters.colours import PALETTES
from ..pipelines import xp

#: The RGBA of each class or id, which repeats. The palette's first entry is clear, and is left out.
COLOURS = np.array(PALETTES["distinct"], np.float32)[1:]
#: The drawing functions leave out a mark that lies this far away.
HIDDEN = 1e10


def line_thickness(frame: Any, given: Any, least: float) -> Any:
    """In pixels. By default it grows with the frame."""
    if given is not None:
        return given
    size = vision.size_of(frame)
    return xp.maximum((size[0] + size[1]) / 800, least)
