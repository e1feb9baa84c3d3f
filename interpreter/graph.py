"""A model in memory: plain tensors and ops, with nothing of the flatbuffer left."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.quantization import Array, Quantization

Shape = tuple[int, ...]

ACTIVATIONS = ("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT")


@dataclass(eq=False)
class Tensor:
    index: int
    name: str
    shape: Shape
    dtype: np.dtype[Any]
    quantization: Quantization | None = None
    #: The stored values of a constant.
    data: Array | None = None
    #: The shape as the file declares it, with -1 for sizes left open.
    shape_signature: Shape = ()
    #: Kept from one run to the next, as an LSTM's state is.
    is_variable: bool = False
    #: The shape depends on data, so `shape` is only the file's hint.
    is_dynamic: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def real_data(self) -> Array | None:
        """A constant's values, dequantised where they are quantised."""
        if self.data is None or self.quantization is None:
            return self.data
        return self.quantization.to_real(self.data)


class Options(dict[str, Any]):
    """An op's options under the schema's names in snake case. Enums are their numbers."""

    def __missing__(self, key: str) -> int:
        if self:
            raise KeyError(key)
        return 0  # a file may leave the whole table out, which TFLite reads as zeros


@dataclass(eq=False)
class Op:
    #: The builtin's name in the schema (`CONV_2D`), or a custom op's own.
    kind: str
    #: None stands for an optional input that was left out.
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: Options = field(default_factory=Options)
    custom_options: bytes = b""
    #: The position in the file's list of ops.
    index: int = -1

    @property
    def activation(self) -> str:
        return ACTIVATIONS[int(self.options.get("fused_activation_function", 0))]

    @property
    def given_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    def __str__(self) -> str:
        return f"op {self.index} ({self.kind})"


@dataclass(eq=False)
class State:
    """A variable made explicit: what `after` holds at the end of a run, `before` holds at the start of the next."""

    key: str
    before: Tensor
    after: Tensor


@dataclass(eq=False)
class Graph:
    tensors: list[Tensor]
    #: In an order in which they can run.
    ops: list[Op]
    inputs: list[Tensor]
    outputs: list[Tensor]
    states: list[State] = field(default_factory=list)


@dataclass
class Signature:
    subgraph: int
    #: Tensor indices by name.
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(eq=False)
class Model:
    subgraphs: list[Graph]
    signatures: dict[str, Signature]
    metadata: dict[str, bytes]
