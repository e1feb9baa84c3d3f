"""How each op is lowered to values, with one module for each family. lower.py has what all ops share."""

from . import (  # noqa: F401 (each registers its lowerings)
    control,
    convolutions,
    detection,
    elementwise,
    filters,
    indexing,
    landmarks,
    movement,
    pictures,
    recurrent,
    reductions,
    scatter,
    sorting,
    spectra,
    user_kernels,
    windows,
)
from .lower import Lowerer
from .registry import LOWERINGS

__all__ = ["LOWERINGS", "Lowerer"]
