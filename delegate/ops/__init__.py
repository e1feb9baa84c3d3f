"""How each op is lowered to values, one module for each family."""

from . import convolutions, elementwise, movement, reductions
from .registry import LOWERINGS

__all__ = ["LOWERINGS", "convolutions", "elementwise", "movement", "reductions"]
