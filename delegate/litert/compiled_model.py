"""LiteRT 2's `CompiledModel`, over an `Interpreter`."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...core.errors import ArgumentError, DeviceError, StateError
from ...interpreter.graph import Signature, Tensor
from ...interpreter.interpreter import Interpreter
from ...interpreter.readers.container import Content, FilePath
from ...interpreter.signatures import inner_outputs
from ...interpreter.subgraph import Subgraph
from .loading import load_delegate
from .options import HardwareAccelerator, Options
from .tensor_buffer import Refused, TensorBuffer

if TYPE_CHECKING:
    from ..runtime.gpu_delegate import GpuDelegate

#: LiteRT's key for the main subgraph of a model that has no signatures.
_PLACEHOLDER = "<placeholder signature>"
#: LiteRT's number for a buffer in host memory.
_HOST_MEMORY = 1


class CompiledModel:
    """A model that runs from and into `TensorBuffer`s. Make one with `from_file` or `from_buffer`."""

    _internal = ("subgraph",)

    def __init__(self, net: Interpreter, gpu: "GpuDelegate | None") -> None:
        self._net: Interpreter | None = net
        self._gpu = gpu
        self._signatures = _signatures_of(net)
        #: Those whose tensors have been checked, and will be kept by a run.
        self._ready: list[Signature] = []

    @classmethod
    def from_file(
        cls,
        model_path: FilePath,
        hardware_accel: HardwareAccelerator | None = None,
        environment: object = None,
        options: Options | None = None,
    ) -> Self:
        """It runs on the GPU if the accelerators include that, and else with NumPy. `environment` has no effect."""
        gpu = _gpu_for(hardware_accel, options)
        return cls(Interpreter(model_path, None, [gpu] if gpu else None), gpu)

    @classmethod
    def from_buffer(
        cls,
        model_data: Content,
        hardware_accel: HardwareAccelerator | None = None,
        environment: object = None,
        options: Options | None = None,
    ) -> Self:
        """As `from_file`, from the model's bytes."""
        gpu = _gpu_for(hardware_accel, options)
        return cls(Interpreter(None, model_data, [gpu] if gpu else None), gpu)

    def close(self) -> None:
        """Frees the model and its GL objects. Its buffers stay readable."""
        self._net = None
        if self._gpu:
            self._gpu.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs, in the order of their buffers."""
        return {key: {"inputs": list(s.inputs), "outputs": list(s.outputs)} for key, s in self._signatures.items()}

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        """Its key, and the names of its inputs and outputs."""
        key = _key_at(self._signatures, index, "a signature")
        return {"key": key, **self.get_signature_list()[key]}

    def get_num_signatures(self) -> int:
        """A model with none counts as having one."""
        return len(self._signatures)

    def get_signature_index(self, key: str) -> int:
        """-1 if there is no such signature."""
        return list(self._signatures).index(key) if key in self._signatures else -1

    def get_input_tensor_details(self, signature_key: str) -> dict[str, dict[str, Any]]:
        """The tensor's name, index, type and shape, for each input."""
        signature = self._named(signature_key)
        return {name: _details(self.subgraph(signature), index) for name, index in signature.inputs.items()}

    def get_output_tensor_details(self, signature_key: str) -> dict[str, dict[str, Any]]:
        """The same for each output, at the present shapes of the inputs."""
        signature = self._named(signature_key)
        return {name: _details(self._allocated(signature), index) for name, index in signature.outputs.items()}

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> dict[str, Any]:
        """The size in bytes, and the kinds of buffer that will do."""
        details = self.get_input_tensor_details(self._key(signature_index))
        return _requirements(details[_key_at(details, input_index, "an input")])

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> dict[str, Any]:
        """The same for an output."""
        details = self.get_output_tensor_details(self._key(signature_index))
        return _requirements(details[_key_at(details, output_index, "an output")])

    def is_fully_accelerated(self) -> bool:
        """Whether every op of every signature runs on the GPU."""
        if self._gpu is None:
            return False
        are_ready = all(self._allocated(signature).execution for signature in self._signatures.values())
        return are_ready and not self._gpu.report().cpu_ops

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        """A buffer of zeros, with the input's type and present shape."""
        details = self.get_input_tensor_details(signature_key)
        return _buffer(details[_known(details, input_name, "inputs")])

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        """The same for an output."""
        details = self.get_output_tensor_details(signature_key)
        return _buffer(details[_known(details, output_name, "outputs")])

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        """One for each input."""
        return list(map(_buffer, self.get_input_tensor_details(self._key(signature_index)).values()))

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        """One for each output."""
        return list(map(_buffer, self.get_output_tensor_details(self._key(signature_index)).values()))

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        """With `strict`, only the sizes that the model leaves open may change. Make new buffers afterwards."""
        key = self._key(signature_index)
        self.resize_input_tensor_by_name(key, _key_at(self._named(key).inputs, input_index, "an input"), dims, strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        """As `resize_input_tensor`."""
        signature = self._named(signature_key)
        self.subgraph(signature).resize(signature.inputs[_known(signature.inputs, input_name, "inputs")], dims, strict)

    def run_by_name(
        self, signature_key: str, input_map: Mapping[str, TensorBuffer], output_map: Mapping[str, TensorBuffer]
    ) -> None:
        """Runs a signature, with a buffer for each input and each output. A tensor lies at the start of its buffer."""
        signature = self._named(signature_key)
        for side, given, wanted in ("inputs", input_map, signature.inputs), ("outputs", output_map, signature.outputs):
            if given.keys() != wanted.keys():
                raise Refused(f"expected buffers for the {side} {list(wanted)}, but got {list(given)}")
            if strays := [type(each).__name__ for each in given.values() if not isinstance(each, TensorBuffer)]:
                raise ArgumentError(f"expected a TensorBuffer for each of the {side}, but got {strays[0]}")
        subgraph = self._allocated(signature)
        for name, index in signature.inputs.items():
            details = subgraph.details(index)
            data = input_map[name].holding(name, math.prod(details["shape"].tolist()), np.dtype(details["dtype"]))
            subgraph.set(index, data.reshape(details["shape"]))
        subgraph.invoke()
        for name, index in signature.outputs.items():
            result = subgraph.get(index)
            output_map[name].holding(name, result.size, result.dtype)[...] = result.reshape(-1)

    def run_by_index(
        self, signature_index: int, input_buffers: Sequence[TensorBuffer], output_buffers: Sequence[TensorBuffer]
    ) -> None:
        """As `run_by_name`, with the buffers in the signature's order."""
        key = self._key(signature_index)
        inputs, outputs = self._signatures[key].inputs, self._signatures[key].outputs
        if (len(input_buffers), len(output_buffers)) != (len(inputs), len(outputs)):
            raise Refused(
                f"expected {len(inputs)} input and {len(outputs)} output buffers, "
                f"but got {len(input_buffers)} and {len(output_buffers)}"
            )
        self.run_by_name(
            key, dict(zip(inputs, input_buffers, strict=True)), dict(zip(outputs, output_buffers, strict=True))
        )

    def _key(self, index: int) -> str:
        return _key_at(self._signatures, index, "a signature")

    def _named(self, key: str) -> Signature:
        return self._signatures[_known(self._signatures, key, "signatures")]

    def subgraph(self, signature: Signature) -> Subgraph:
        if self._net is None:
            raise StateError("the CompiledModel is closed")
        return self._net.subgraph(signature.subgraph)

    def _allocated(self, signature: Signature) -> Subgraph:
        subgraph = self.subgraph(signature)
        if signature not in self._ready:
            subgraph.keep(inner_outputs(signature, subgraph.graph))
            self._ready.append(signature)
        subgraph.allocate()
        return subgraph


def _gpu_for(accelerators: HardwareAccelerator | None, options: Options | None) -> "GpuDelegate | None":
    if options is not None and accelerators is not None:
        raise ArgumentError("expected either `options` or `hardware_accel`, but got both")
    if accelerators is None:
        accelerators = options.hardware_accelerators if options else HardwareAccelerator.CPU
    if not (isinstance(accelerators, int) and accelerators & (HardwareAccelerator.CPU | HardwareAccelerator.GPU)):
        raise Refused(f"expected HardwareAccelerator.CPU or GPU among the accelerators, but got {accelerators!r}")
    try:
        return load_delegate() if accelerators & HardwareAccelerator.GPU else None
    except DeviceError:
        if accelerators & HardwareAccelerator.CPU:
            return None
        raise


def _signatures_of(net: Interpreter) -> dict[str, Signature]:
    """LiteRT 2 lists a signature's tensors in the order of its subgraph, and not by name as the interpreter does."""
    model, signatures = net.model, {}
    for key, signature in model.signatures.items():
        graph, ends = model.subgraphs[signature.subgraph], []
        for names, tensors in ((signature.inputs, graph.inputs), (signature.outputs, graph.outputs)):
            listed = {name: t.index for t in tensors for name, index in names.items() if index == t.index}
            ends.append(listed | names)
        signatures[key] = Signature(signature.subgraph, *ends)
    main = model.subgraphs[0]
    return signatures or {_PLACEHOLDER: Signature(0, _by_name(main.inputs), _by_name(main.outputs))}


def _by_name(tensors: list[Tensor]) -> dict[str, int]:
    """A name that is taken already gets the tensor's position after it, so that each still has a buffer."""
    indices: dict[str, int] = {}
    for position, tensor in enumerate(tensors):
        indices[f"{tensor.name} {position}" if tensor.name in indices else tensor.name] = tensor.index
    return indices


def _key_at(items: Mapping[str, object], position: int, what: str) -> str:
    if position not in range(len(items)):
        raise Refused(f"expected the index of {what}, from 0 to {len(items) - 1}, but got {position!r}")
    return list(items)[position]


def _known(items: Mapping[str, object], key: str, what: str) -> str:
    if key not in items:
        raise Refused(f"expected one of the {what} {list(items)}, but got {key!r}")
    return key


def _details(subgraph: Subgraph, index: int) -> dict[str, Any]:
    details = subgraph.details(index)
    dtype, shape = np.dtype(details["dtype"]).name, details["shape"].tolist()
    return {"name": details["name"], "index": index, "dtype": dtype, "shape": shape}


def _requirements(details: dict[str, Any]) -> dict[str, Any]:
    size = math.prod(details["shape"]) * np.dtype(details["dtype"]).itemsize
    return {"buffer_size": size, "supported_types": [_HOST_MEMORY]}


def _buffer(details: dict[str, Any]) -> TensorBuffer:
    return TensorBuffer(np.zeros(details["shape"], details["dtype"]))
