"""LiteRT's `Interpreter` interface."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.errors import ArgumentError, StateError
from ..core.quantization import Array
from .delegation import Delegate
from .details import tensor_details
from .execution import Execution
from .graph import Graph, Shape
from .reader import read_model
from .specialise import specialise


class Interpreter:
    """Runs a `.tflite` model: on a delegate where it can, and with NumPy elsewhere."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
    ) -> None:
        if (model_path is None) == (model_content is None):
            raise ArgumentError("expected exactly one of `model_path` and `model_content`")
        self._model = read_model(Path(model_path).read_bytes() if model_path else model_content or b"")
        self._backend = experimental_delegates[0]._attach(self._model) if experimental_delegates else None
        self._execution: Execution | None = None
        self._shapes: dict[int, Shape] = {}

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int]) -> None:
        self._shapes[input_index] = tuple(map(int, tensor_size))
        if self._execution:
            self._execution.close()
        self._execution = None

    def allocate_tensors(self) -> None:
        if self._execution is None:
            self._execution = Execution(0, specialise(self._model.subgraphs[0], self._shapes), self._backend)

    def get_input_details(self) -> list[dict[str, Any]]:
        return [tensor_details(tensor, tensor.shape) for tensor in self._graph.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [tensor_details(tensor, tensor.shape) for tensor in self._graph.outputs]

    def set_tensor(self, tensor_index: int, value: Array) -> None:
        self._allocated.write(self._graph.tensors[tensor_index], value)

    def invoke(self) -> None:
        self._allocated.run()

    def get_tensor(self, tensor_index: int) -> Array:
        return self._allocated.read(self._graph.tensors[tensor_index])

    @property
    def _graph(self) -> Graph:
        return self._execution.graph if self._execution else self._model.subgraphs[0]

    @property
    def _allocated(self) -> Execution:
        if self._execution is None:
            raise StateError("tensors are not allocated: call allocate_tensors() first")
        return self._execution
