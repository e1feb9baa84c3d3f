"""LiteRT's `SignatureRunner`."""

from collections import UserDict
from collections.abc import MutableMapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array
from ..core.errors import ArgumentError, ModelError
from .graph import Graph, Signature, printable
from .subgraph import Subgraph


class _LazyResults(UserDict[str, Any]):
    """Some of its values are functions that download an array, which are called on first use."""

    def __getitem__(self, name: str) -> Any:
        if callable(value := self.data[name]):
            self.data[name] = value()
        return self.data[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def inner_outputs(signature: Signature, graph: Graph) -> list[int]:
    """The results of ops that a signature names, and that are no outputs of its subgraph.

    It refuses a signature that cannot run, for which LiteRT gives an error or whatever its memory holds.
    """
    inputs, outputs = ({tensor.index for tensor in end} for end in (graph.inputs, graph.outputs))
    states = {tensor.index for tensor in graph.tensors if tensor.is_variable}
    made = {tensor.index for op in graph.ops for tensor in op.outputs}
    constants = {tensor.index for tensor in graph.tensors if tensor.data is not None}
    for side, named, allowed, expected in (
        ("input", signature.inputs, inputs | states, f"one of the subgraph's inputs, {sorted(inputs)}"),
        ("output", signature.outputs, inputs | outputs | states | made | constants, "a tensor that has a value"),
    ):
        for name, index in named.items():
            if index not in allowed:
                got = graph.tensors[index] if index in range(len(graph.tensors)) else f"the removed tensor {index}"
                raise ModelError(
                    f"expected the signature's {side} '{printable(name)}' to be {expected}, but it is {got}: "
                    "run the model without its signature, as with set_tensor() and invoke()"
                )
    return sorted(set(signature.outputs.values()) & made - outputs)


class SignatureRunner:
    """Runs one of a model's signatures: `runner(x=...)["y"]`. It resizes and allocates as the inputs require."""

    def __init__(self, signature: Signature, subgraph: Subgraph) -> None:
        self._signature = signature
        self._subgraph = subgraph
        self._is_ready = False

    def __call__(self, /, **inputs: ArrayLike) -> MutableMapping[str, Array]:
        """An input that is bound to an object may be left out. The result then has only the unbound outputs.

        An output that is bound to a GL object is downloaded only if it is read from the result.
        """
        indices, subgraph = self._signature.inputs, self._subgraph
        if not self._is_ready:
            subgraph.keep(inner_outputs(self._signature, subgraph.graph))
            self._is_ready = True
        left_out = indices.keys() - inputs.keys()
        if inputs.keys() - indices.keys() or not all(subgraph.is_bound(indices[name]) for name in left_out):
            needed = [name for name, index in indices.items() if not subgraph.is_bound(index)]
            bound = f" and perhaps the bound {[name for name in indices if name not in needed]}" * (
                needed != [*indices]
            )
            raise ArgumentError(f"expected the inputs {needed}{bound}, but got {list(inputs)}")
        arrays = {indices[name]: np.asarray(value) for name, value in inputs.items()}
        for index, array in arrays.items():
            subgraph.resize(index, array.shape, strict=False)
        subgraph.allocate()
        for index, array in arrays.items():
            subgraph.set(index, array)
        subgraph.invoke()
        outputs = self._signature.outputs.items()
        if left_out:
            return {name: subgraph.get(i) for name, i in outputs if not subgraph.is_bound(i, is_output=True)}
        results = {name: subgraph.get_later(index) or subgraph.get(index) for name, index in outputs}
        return _LazyResults(results) if any(map(callable, results.values())) else cast("dict[str, Array]", results)

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        """The details of each input, as `Interpreter.get_input_details` has them, by its name in the signature."""
        return {name: self._subgraph.details(index) for name, index in self._signature.inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        """The same for each output."""
        return {name: self._subgraph.details(index) for name, index in self._signature.outputs.items()}
