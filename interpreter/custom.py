"""The public way to add an op."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError
from .graph.nodes import Graph, Op, Shape, Tensor
from .graph.ops.operands import Operands
from .graph.ops.registry import DEFINITIONS, Definition, Kernel, kind_in_files
from .graph.ops.rules import expect
from .readers.tflite.schema import OP_NAMES

_registered: set[str] = set()


@runtime_checkable
class GpuForm(Protocol):
    def as_graph(self, inputs: Mapping[str, Tensor], shape: Shape, like: Tensor) -> Graph:
        """Ops from the real values of these inputs to those of a result of this shape, and of the type of `like`."""


def custom_op(
    name: str, *, shapes: Callable[..., Sequence[Sequence[int]]] | None = None, gpu: GpuForm | None = None
) -> Callable[[Kernel], Kernel]:
    """A decorator that makes a function the CPU kernel of the custom op `name`, for all interpreters.

    It is called in each run as `function(*inputs, options=...)`, with read-only arrays (dequantised, and None for
    an input that is left out) and the op's option bytes. It returns an array, or a list or tuple of them.
    `shapes(*input_shapes, options=...)` lists the outputs' shapes. Without it they are known only after the op
    has run, so the ops that follow stay on the CPU too.

    `gpu` is a `glinfer.kernel` that computes the same, with `shapes`. Its arguments are named as the function's inputs.
    """
    if gpu is not None and not (isinstance(gpu, GpuForm) and shapes):
        got = type(gpu).__name__ if shapes else "no shapes"
        raise ArgumentError(f"expected `gpu` to be a glinfer.kernel, and `shapes` beside it, but got {got}")
    kind = kind_in_files(name)
    if name in OP_NAMES.values() or (kind in DEFINITIONS and kind not in _registered):
        raise ArgumentError(f"expected the name of a new custom op, but {name} is built in")

    def register(function: Kernel) -> Kernel:
        def rule(op: Op, *inputs: Tensor | None) -> list[Shape] | None:
            if shapes is None:
                return None
            listed = shapes(*(tensor and tensor.shape for tensor in inputs), options=op.custom_options)
            results = [tuple(map(int, shape)) for shape in listed]
            if gpu:
                expect(
                    len(results) == len(op.outputs) == 1, "one output, which is what a kernel gives", len(op.outputs)
                )
                named = {key: t for key, t in zip(inspect.signature(function).parameters, inputs, strict=False) if t}
                expect(len(named) == len(op.given_inputs), "a function with a name for each input", "one with fewer")
                op.subgraphs = [gpu.as_graph(named, results[0], op.outputs[0])]
            return results

        def kernel(op: Op, *inputs: Array | None) -> list[Array]:
            result = function(*map(_read_only, inputs), options=op.custom_options)
            outputs = [np.array(part) for part in (result if isinstance(result, list | tuple) else [result])]
            expect(len(outputs) == len(op.outputs), f"{len(op.outputs)} outputs", len(outputs))
            for tensor, array in zip(op.outputs, outputs, strict=True):
                expect(tensor.is_dynamic or array.shape == tensor.shape, f"shape {list(tensor.shape)}", array.shape)
            return outputs

        DEFINITIONS[kind] = Definition(Operands("plain?* -> plain*"), rule, kernel, has_effects=not gpu, folds=False)
        _registered.add(kind)
        return function

    return register


def _read_only(array: Array | None) -> Any:
    return None if array is None else np.broadcast_to(array, array.shape)
