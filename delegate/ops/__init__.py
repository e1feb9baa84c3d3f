"""How each op is lowered to values, one module for each family."""

from . import convolutions, elementwise, indexing, movement, recurrent, reductions, windows
from .registry import LOWERINGS

__all__ = ["LOWERINGS", "convolutions", "elementwise", "indexing", "movement", "recurrent", "reductions", "windows"]
