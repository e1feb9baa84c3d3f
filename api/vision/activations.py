"""A model's logits as probabilities."""

from typing import Any

from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.anywhere import anywhere
from ..pipelines.array import TracedArray, apply
from .operands import floats


@anywhere
def sigmoid(logits: Any) -> TracedArray:
    """1 / (1 + exp(-logits)), as float32."""
    return apply("LOGISTIC", floats("logits", logits))


@anywhere
def softmax(logits: Any, axis: int = -1) -> TracedArray:
    """Probabilities that add up to 1 along `axis`, as float32."""
    values = floats("logits", logits)
    if not isinstance(axis, int) or not -values.ndim <= axis < values.ndim:
        raise ArgumentError(f"expected an axis of the shape {values.shape}, but got {axis!r}")
    return xp.moveaxis(apply("SOFTMAX", xp.moveaxis(values, axis, -1), beta=1.0), -1, axis)
