"""Shape rules and NumPy kernels, one module for each family of ops."""

from .registry import definition_of, evaluate

__all__ = ["definition_of", "evaluate"]
