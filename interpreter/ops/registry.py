"""The table of ops: for each, how its shapes follow and how NumPy computes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ...core.errors import OpError
from ...core.quantization import Array
from ..graph import Op, Shape

#: `rule(op, *input_tensors)` gives the output's shape, a list for several outputs, or None if data decides.
ShapeRule = Callable[..., Shape | list[Shape] | None]
#: `kernel(op, *input_arrays)` gives the output, or a list of them.
Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_CLAMPS = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


@dataclass(frozen=True)
class Definition:
    shape: ShapeRule
    kernel: Callable[..., Any]


DEFINITIONS: dict[str, Definition] = {}


def define(*kinds: str, shape: ShapeRule) -> Callable[[Kernel], Kernel]:
    """Registers a NumPy kernel. It sees real values: `evaluate` deals with quantisation and fused activations."""

    def register(kernel: Kernel) -> Kernel:
        DEFINITIONS.update(dict.fromkeys(kinds, Definition(shape, kernel)))
        return kernel

    return register


def definition_of(op: Op) -> Definition:
    if op.kind not in DEFINITIONS:
        raise OpError(f"{op} is not supported")
    return DEFINITIONS[op.kind]


def evaluate(op: Op, stored: Sequence[Array | None]) -> list[Array]:
    """Runs one op, from its inputs' stored values to its outputs'."""
    inputs = [
        tensor.quantization.to_real(array) if tensor and tensor.quantization and array is not None else array
        for tensor, array in zip(op.inputs, stored, strict=True)
    ]
    with np.errstate(all="ignore"):
        result = definition_of(op).kernel(op, *inputs)
        outputs = [np.asarray(array) for array in (result if isinstance(result, list) else [result])]
        if op.activation in _CLAMPS:
            outputs[0] = np.asarray(np.clip(outputs[0], *_CLAMPS[op.activation]))
        return [
            tensor.quantization.to_stored(array, tensor.dtype) if tensor.quantization else np.asarray(array, tensor.dtype)
            for tensor, array in zip(op.outputs, outputs, strict=True)
        ]
