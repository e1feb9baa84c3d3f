"""LiteRT's `Interpreter` interface."""

import enum
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from ..core.arrays import Array
from ..core.errors import ArgumentError
from .delegation import Delegate
from .details import op_details
from .graph.limits import ModelLimits
from .readers.container import Content, FilePath
from .readers.formats import load_whole, read_file
from .signatures import SignatureRunner
from .subgraph import Subgraph
from .variables import Variables


class OpResolverType(enum.Enum):
    """LiteRT's choice among its sets of kernels. glinfer has one set, so each gives the same."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Interpreter:
    """Runs a `.tflite` or `.onnx` model: on a delegate where it can, and with NumPy elsewhere.

    `member` names a model inside a `.task` bundle, and `limits` bounds the size of the model. The other arguments
    are LiteRT's. Those that only tune its own kernels and delegates are accepted, and have no effect.

    It also has the private methods that scripts widely call: `_get_ops_details`, `_get_tensor_details` and
    `_get_full_signature_list`. A model loads even if a signature names inner or removed tensors. Its runner gives the
    value of an inner output, and raises a `ModelError` for an inner input or a removed tensor. A tensor that no op uses
    is listed in the details, and `get_tensor` raises if its values cannot be read.
    """

    _internal = ("model", "subgraph")

    def __init__(
        self,
        model_path: FilePath | None = None,
        model_content: Content | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: object = None,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        member: str | None = None,
        limits: ModelLimits | None = None,
    ) -> None:
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise ArgumentError(f"expected `num_threads` to be an int of 1 or more, but got {num_threads!r}")
        delegates = list(experimental_delegates or ())
        if len(delegates) > 1 or not all(hasattr(delegate, "attach") for delegate in delegates):
            raise ArgumentError(f"expected at most one delegate, a glinfer.GpuDelegate, but got {delegates}")
        if not isinstance(limits, ModelLimits | None):
            raise ArgumentError(f"expected `limits` to be None or a glinfer.ModelLimits, but got {limits!r}")
        limits = limits or ModelLimits()
        self.model = read_file(load_whole(model_path, model_content, member, limits), limits)
        backend = delegates[0].attach(self.model) if delegates else None
        variables = Variables()
        self._subgraphs = [
            Subgraph(index, graph, backend, variables, experimental_preserve_all_tensors)
            for index, graph in enumerate(self.model.subgraphs)
        ]
        self._main = self._subgraphs[0]

    def allocate_tensors(self) -> None:
        """Checks the model, fits it to its input shapes and hands it to the delegate. Needed again after a resize."""
        self._main.allocate()

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False) -> None:
        """With `strict`, only the sizes that the model leaves open (-1 in `shape_signature`) may change.

        A recurrent state can be resized too. The shape of a tensor that an op makes is inferred again on allocation.
        """
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies `value`, which must have exactly the input's type and shape."""
        self._main.set(tensor_index, value)

    def invoke(self) -> None:
        """Runs the main subgraph. If it is wholly on the GPU and bound to GL objects, the work is only queued."""
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of the tensor's stored values."""
        return self.subgraph(subgraph_index).get(tensor_index)

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor's host memory itself. Let go of the array before a resize."""
        return lambda: self._main.view(tensor_index)

    def reset_all_variables(self) -> None:
        """Zeroes the states of recurrent ops. As in LiteRT, resource variables keep their values."""
        self._main.reset_variables()

    def get_input_details(self) -> list[dict[str, Any]]:
        """The `name`, `index`, `shape`, `shape_signature`, `dtype` and quantisation of each input, in order."""
        return [self._main.details(tensor.index) for tensor in self._main.graph.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        """As `get_input_details`, for the outputs."""
        return [self._main.details(tensor.index) for tensor in self._main.graph.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        """As `get_input_details`, for every tensor of a subgraph."""
        subgraph = self.subgraph(subgraph_index)
        return [subgraph.details(tensor.index) for tensor in subgraph.graph.tensors]

    def num_subgraphs(self) -> int:
        """How many subgraphs the model has, with the main one."""
        return len(self._subgraphs)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of the `inputs` and `outputs` of each signature, by its key."""
        return {
            key: {"inputs": list(signature.inputs), "outputs": list(signature.outputs)}
            for key, signature in self.model.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has exactly one signature."""
        signatures = self.model.signatures
        if signature_key is None and len(signatures) == 1:
            (signature_key,) = signatures
        if signature_key not in signatures:
            raise ArgumentError(f"expected one of the signatures {list(signatures)}, but got {signature_key!r}")
        return SignatureRunner(signatures[signature_key], self._subgraphs[signatures[signature_key].subgraph])

    def _get_ops_details(self) -> list[dict[str, Any]]:
        """Private in LiteRT too, but many scripts call it."""
        return [op_details(op) for op in self._main.graph.ops]

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> dict[str, Any]:
        """Private in LiteRT too. Its older releases have no `subgraph_index`."""
        return self.subgraph(int(subgraph_index)).details(int(tensor_index))

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        """Private in LiteRT too: `get_signature_list` with the tensor index of each name."""
        return {
            key: {"inputs": dict(signature.inputs), "outputs": dict(signature.outputs)}
            for key, signature in self.model.signatures.items()
        }

    def subgraph(self, index: int) -> Subgraph:
        if not 0 <= index < len(self._subgraphs):
            raise ArgumentError(f"expected a subgraph index from 0 to {len(self._subgraphs) - 1}, but got {index}")
        return self._subgraphs[index]
