"""Shape rules and NumPy kernels, one module for each family of ops."""

from . import convolution, elementwise, matrices, padding, pooling, reduction, reshaping, resize, slicing  # noqa: F401
from .registry import DEFINITIONS, definition_of, evaluate, has_effects, infer_shapes

__all__ = ["DEFINITIONS", "definition_of", "evaluate", "has_effects", "infer_shapes"]
