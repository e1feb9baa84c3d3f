"""Shape rules and NumPy kernels, one module for each family of ops."""

from . import (  # noqa: F401
    convolution,
    creation,
    detection,
    elementwise,
    filters,
    indexing,
    landmarks,
    matrices,
    padding,
    pictures,
    pooling,
    recurrent,
    reduction,
    reshaping,
    resize,
    slicing,
    spectra,
    user_kernels,
)
from .registry import DEFINITIONS, definition_of, evaluate, has_effects, infer_shapes

__all__ = ["DEFINITIONS", "definition_of", "evaluate", "has_effects", "infer_shapes"]
