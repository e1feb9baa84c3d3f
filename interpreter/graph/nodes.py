"""A model in memory: plain tensors and ops, with nothing of the flatbuffer left."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Array
from ...core.errors import ArgumentError
from ...core.quantization import Quantization
from ...core.sizes import has_symbols, variants
from .limits import ModelLimits

Shape = tuple[int, ...]

ACTIVATIONS = ("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT")
CLAMPS = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def printable(name: str) -> str:
    """A name from a model, made short and harmless to a terminal."""
    return repr(name[:100])[1:-1] + "..." * (len(name) > 100)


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
    #: How the file packed a sparse constant, in the form that LiteRT reports. `data` is dense all the same.
    sparsity: dict[str, Any] | None = None
    #: For a small constant that was computed from symbols: `data`, and then its nominal and its generic values.
    variants: tuple[Array, ...] = ()
    #: Its elements, flat, if it was made of symbols themselves. Unlike `variants` they keep their formulas.
    symbols: Shape = ()

    @property
    def follows_sizes(self) -> bool:
        return bool(self.variants) and self.variants[0] is self.data

    def hold_sizes(self, sizes: ArrayLike) -> "Tensor":
        """Makes it a constant of these integers, and keeps the symbols among them."""
        items = np.array(sizes, object)
        self.data, self.shape = np.array(sizes, self.dtype), items.shape
        if has_symbols(items.flat):
            _, *others = np.array([*map(variants, items.flat)]).T.astype(self.dtype).reshape(3, *items.shape)
            self.variants, self.symbols = (self.data, *map(np.asarray, others)), tuple(items.flat)
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def extent(self) -> int:
        """Its size in bytes, with an empty axis counted as 1 so that it cannot hide a huge one from a limit."""
        return (self.size or math.prod(size or 1 for size in self.shape)) * self.dtype.itemsize

    def copy(self) -> "Tensor":
        return Tensor(*_tensor_fields(self))  # several times quicker than dataclasses.replace

    def real_values(self, stored: Array) -> Array:
        """Dequantised, if the tensor is quantised."""
        return self.quantization.to_real(stored) if self.quantization else stored

    def real_data(self) -> Array | None:
        """A constant's real values."""
        return None if self.data is None else self.real_values(self.data)

    def __str__(self) -> str:
        return f"tensor {self.index} ({printable(self.name)})"


_tensor_fields = operator.attrgetter(*Tensor.__dataclass_fields__)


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
    #: The position in the file's list of ops, or -1 for an op that a pipeline's function made.
    index: int = -1
    #: What a control-flow op calls, in the order of its options.
    subgraphs: list["Graph"] = field(default_factory=list)
    #: The quantisation parameters of the values inside an integer LSTM: its four gates, and its hidden state.
    intermediates: tuple[Quantization | None, ...] = ()
    #: Why a pass could not rewrite it for a delegate. The report shows this if the op stays on the CPU.
    obstacle: str = ""
    #: In a pipeline, the user's line that made it, such as "effect.py:12".
    origin: str = ""

    def rewired(self, inputs: list[Tensor | None], outputs: list[Tensor]) -> "Op":
        """The same op on other tensors."""
        return Op(
            self.kind,
            inputs,
            outputs,
            self.options,
            self.custom_options,
            self.index,
            self.subgraphs,
            self.intermediates,
            self.obstacle,
            self.origin,
        )

    @property
    def activation(self) -> str:
        return ACTIVATIONS[int(self.options.get("fused_activation_function", 0))]

    @property
    def given_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    def __str__(self) -> str:
        """Only a model's ops have numbers."""
        return printable(self.kind) if self.index < 0 else f"op {self.index} ({printable(self.kind)})"


@dataclass(eq=False)
class Variable:
    """A resource variable, shared by all subgraphs. A handle to it is a constant whose one element it is."""

    name: str
    value: Array | None = None


@dataclass(eq=False)
class CarriedState:
    """A variable made explicit: what `after` holds at the end of a run, `before` holds at the start of the next."""

    key: str
    before: Tensor
    after: Tensor
    #: The resource variable that it stands for. None for a recurrent op's state, which belongs to its subgraph.
    variable: Variable | None = None


@dataclass(eq=False)
class Graph:
    #: Each at the position of its index.
    tensors: list[Tensor]
    #: In an order in which they can run.
    ops: list[Op]
    inputs: list[Tensor]
    outputs: list[Tensor]
    states: list[CarriedState] = field(default_factory=list)
    #: Those that it was read under. They also bound what it may be resized to.
    limits: ModelLimits = field(default_factory=ModelLimits)
    #: Why the values of some tensors could not be read, by index. Only a file's own graph has these two.
    unreadable: dict[int, str] = field(default_factory=dict)
    #: Why it cannot run, if it or a subgraph that it calls uses what is not supported.
    unsupported_reason: str = ""
    #: For each output that is padded to an upper bound: the axis, and the int32 scalar that says how many entries on
    #: it are valid. The others are zero. The counts are outputs too, after those of the file.
    counts: dict[Tensor, tuple[int, Tensor]] = field(default_factory=dict)
    #: The positions in the file of the WHILE and IF ops that were replaced by copies of their subgraphs.
    inlined: frozenset[int] = frozenset()
    #: Where the ops follow from the inputs' shapes, as in an ONNX file, this graph has none. The function takes those
    #: shapes by index, and gives a graph with ops, in which these tensors have the same indices.
    translate: Callable[[Mapping[int, Shape]], "Graph"] | None = None

    def add_tensor(self, like: Tensor, **changes: Any) -> Tensor:
        """Appends a copy of `like` under a new index."""
        self.tensors.append(replace(like, index=len(self.tensors), **changes))
        return self.tensors[-1]

    def add_constant(self, name: str, data: Array) -> Tensor:
        self.tensors.append(Tensor(len(self.tensors), name, data.shape, data.dtype, data=data))
        return self.tensors[-1]

    def copy(self) -> "Graph":
        """A graph with its own ops and tensors. Only the arrays of constants are shared."""
        tensors = [tensor.copy() for tensor in self.tensors]
        return Graph(
            tensors,
            [
                op.rewired([t and tensors[t.index] for t in op.inputs], [tensors[t.index] for t in op.outputs])
                for op in self.ops
            ],
            [tensors[tensor.index] for tensor in self.inputs],
            [tensors[tensor.index] for tensor in self.outputs],
            [CarriedState(s.key, tensors[s.before.index], tensors[s.after.index], s.variable) for s in self.states],
            self.limits,
            counts={tensors[t.index]: (axis, tensors[count.index]) for t, (axis, count) in self.counts.items()},
            inlined=self.inlined,
        )

    @property
    def results(self) -> list[Tensor]:
        """All that a run has to make."""
        return self.outputs + [state.after for state in self.states]


def reachable_ops(*roots: Graph) -> Iterator[Op]:
    """The ops of these graphs and of all that they call."""
    graphs, seen = list(roots), set(roots)
    for current in graphs:
        for op in current.ops:
            yield op
            graphs += [callee for callee in op.subgraphs if callee not in seen]
            seen.update(op.subgraphs)


@dataclass
class Signature:
    """Converters that quantise a model's ends have left signatures naming tensors that are now inner ones, or gone.

    LiteRT loads such a file, so an index here is checked only when it is used.
    """

    subgraph: int
    #: Tensor indices by name.
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(eq=False)
class ModelFile:
    subgraphs: list[Graph]
    signatures: dict[str, Signature]
    metadata: dict[str, bytes]

    def subgraph_of(self, signature: str | None) -> int:
        """With no signature, the first."""
        if signature is not None and not (isinstance(signature, str) and signature in self.signatures):
            raise ArgumentError(f"expected one of the signatures {list(self.signatures)}, but got {signature!r}")
        return 0 if signature is None else self.signatures[signature].subgraph

    def positions(self, signature: str | None, *, is_output: bool) -> dict[str, int]:
        """The position of each input or output, by its tensor's name and by its names in signatures.

        Where two have one name, it is the signature's if that is given, and else the tensor's.
        """
        subgraph = self.subgraph_of(signature)
        tensors = self.subgraphs[subgraph].outputs if is_output else self.subgraphs[subgraph].inputs
        indices = [tensor.index for tensor in tensors]
        own = {tensor.name: tensor.index for tensor in tensors}
        aliases: dict[str, int] = {}
        for key, entry in self.signatures.items():
            if entry.subgraph == subgraph and signature in (None, key):
                aliases |= entry.outputs if is_output else entry.inputs
        names = aliases | own if signature is None else own | aliases
        return {name: indices.index(index) for name, index in names.items() if index in indices}
