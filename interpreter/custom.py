"""The public way to add an op."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError
from .graph.nodes import Op, Shape, Tensor
from .graph.ops.operands import Operands
from .graph.ops.registry import DEFINITIONS, Definition, Kernel, kind_in_files
from .graph.ops.rules import expect
from .readers.tflite.schema import OP_NAMES

_registered: set[str] = set()


def custom_op(name: str, *, shapes: Callable[..., Sequence[Sequence[int]]] | None = None) -> Callable[[Kernel], Kernel]:
    """A decorator that makes a function the CPU kernel of the custom op `name`, for all interpreters.

    It is called in each run as `function(*inputs, options=...)`, with read-only arrays (dequantised, and None for
    an input that is left out) and the op's option bytes. It returns an array, or a list or tuple of them.

    `shapes(*input_shapes, options=...)` lists the outputs' shapes. Without it they are known only after the op
    has run, so the ops that follow stay on the CPU too.
    """
    kind = kind_in_files(name)
    if name in OP_NAMES.values() or (kind in DEFINITIONS and kind not in _registered):
        raise ArgumentError(f"expected the name of a new custom op, but {name} is built in")

    def rule(op: Op, *inputs: Tensor | None) -> list[Shape] | None:
        if shapes is None:
            return None
        listed = shapes(*(tensor and tensor.shape for tensor in inputs), options=op.custom_options)
        return [tuple(map(int, shape)) for shape in listed]

    def register(function: Kernel) -> Kernel:
        def kernel(op: Op, *inputs: Array | None) -> list[Array]:
            result = function(*map(_read_only, inputs), options=op.custom_options)
            outputs = [np.array(part) for part in (result if isinstance(result, list | tuple) else [result])]
            expect(len(outputs) == len(op.outputs), f"{len(op.outputs)} outputs", len(outputs))
            for tensor, array in zip(op.outputs, outputs, strict=True):
                expect(tensor.is_dynamic or array.shape == tensor.shape, f"shape {list(tensor.shape)}", array.shape)
            return outputs

        DEFINITIONS[kind] = Definition(Operands("plain?* -> plain*"), rule, kernel, has_effects=True)
        _registered.add(kind)
        return function

    return register


def _read_only(array: Array | None) -> Any:
    return None if array is None else np.broadcast_to(array, array.shape)
