"""The objects that the application has bound to a model's inputs and outputs."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...converters.object_def import DATA_TYPES, DataLayout, ObjectDef, ObjectType
from ...core.errors import ArgumentError
from ...interpreter.graph import Graph, ModelFile, Tensor, printable
from .gl.buffers import check_buffer
from .gl.context import Context
from .locations import Location, host_location
from .tensor_formats import implied_def, is_real, name_of, scaling_for
from .tensors.allocation import allocate
from .tensors.handles import Object, OpenGlBuffer, OpenGlTexture, allocation_of, type_of
from .tensors.tensor import GpuTensor, are_alike, check_def, check_reach, check_writable

Key: TypeAlias = int | str | Mapping[str, Any]


class Address(NamedTuple):
    subgraph: int
    is_output: bool
    position: int

    def tensor_in(self, graph: Graph) -> Tensor:
        return (graph.outputs if self.is_output else graph.inputs)[self.position]


def find_address(model: ModelFile, key: Key, signature: str | None, *, is_output: bool) -> Address:
    side = "output" if is_output else "input"
    subgraph, names = model.subgraph_of(signature), model.positions(signature, is_output=is_output)
    tensors = model.subgraphs[subgraph].outputs if is_output else model.subgraphs[subgraph].inputs
    indices = [tensor.index for tensor in tensors]
    if isinstance(key, int | np.integer):
        listed = list(range(len(tensors)))
        if signature is not None:
            entry = model.signatures[signature]
            named = entry.outputs if is_output else entry.inputs
            if strays := [name for name, index in named.items() if index not in indices]:
                raise ArgumentError(f"expected a signature of {side}s only, but {strays[0]!r} is another tensor")
            listed = [names[name] for name in named]
        if not 0 <= key < len(listed):
            raise ArgumentError(
                f"expected a position in get_{side}_details(), from 0 to {len(listed) - 1}, but got {key}: "
                "a key is not a tensor index"
            )
        return Address(subgraph, is_output, listed[key])
    if isinstance(key, str) and key in names:
        return Address(subgraph, is_output, names[key])
    if isinstance(key, Mapping) and key.get("index") in indices:
        position = indices.index(key["index"])
        if key.get("name") == tensors[position].name:
            return Address(subgraph, is_output, position)
    got = f"the details of {key.get('name')!r}" if isinstance(key, Mapping) else repr(key)
    raise ArgumentError(
        f"expected an {side}'s position, details or name ({', '.join(map(printable, names))}), but got {got}"
    )


class Binding:
    """What `set_input_object` or `set_output_object` was given. It outlives resizes, and is fitted to each."""

    def __init__(self, given: Object | GpuTensor | None, object_def: ObjectDef | None, *, is_output: bool) -> None:
        if object_def is not None and not isinstance(object_def, ObjectDef):
            raise ArgumentError(f"expected an ObjectDef, but got {object_def!r}")
        if isinstance(given, GpuTensor):
            if object_def not in (None, given.object_def):
                raise ArgumentError(f"expected no def or the GpuTensor's own, {given.object_def}, but got {object_def}")
        elif object_def and object_def.user_provided == (given is None):
            raise ArgumentError(
                "expected an object with user_provided=True, or None with user_provided=False, "
                f"but got {type(given).__name__} with {object_def}"
            )
        elif given is not None:
            type_of(given)  # raises for anything but an object
        self.given = given
        self._def = object_def
        self._is_output = is_output
        #: The object that the delegate allocated.
        self.owned: GpuTensor | None = None
        #: Where the tensor is, once `fit` has been called.
        self.location: Location | None = None

    def check(self, context: Context, tensor: Tensor) -> None:
        """All that can be checked while the tensor's shape may yet change. The context is entered."""
        if self.given is None and self._def:
            scaling_for(tensor, self._def)
        elif not self._is_plain_array(tensor):
            obj = self.view(context, tensor).object
            if isinstance(obj, OpenGlBuffer):
                check_buffer(context, name_of(tensor), 0, obj.id, obj.offset, obj.size)

    def fit(self, context: Context, tensor: Tensor) -> None:
        """Checks the object against the allocated tensor. The context is entered."""
        name = name_of(tensor)
        if tensor.is_dynamic:
            raise ArgumentError(f"expected a tensor of a fixed shape, but that of {name} depends on data")
        if self._is_plain_array(tensor):
            assert isinstance(self.given, np.ndarray)
            self._check_shape(tensor, self.given.shape)
            location = host_location(tensor, self.given)
        else:
            view = self.view(context, tensor)
            self._check_shape(tensor, view.shape)
            location = Location(view.format_in(context, name), view.object)
        format, obj, staging = location
        if isinstance(obj, OpenGlBuffer):
            check_buffer(context, name, format.nbytes, obj.id, obj.offset, obj.size)
        if self._is_output:
            check_writable(name, staging.stored if staging else obj)
        self.location = location

    def view(self, context: Context, tensor: Tensor) -> GpuTensor:
        """The object, with what it means to the tensor. The context is entered."""
        name = name_of(tensor)
        given = self._allocated(context, tensor) if self.given is None else self.given
        obj, home = (given.object, given.home) if isinstance(given, GpuTensor) else (given, None)
        check_reach(context, name, obj, home)
        if self._def:
            check_def(obj, self._def)
        texture = obj.describe(context, name) if isinstance(obj, OpenGlTexture) else None
        if isinstance(given, GpuTensor):
            object_def, shape, scaling = given.object_def, given.shape, given.quantization
        else:
            implied = _array_def(name, obj) if isinstance(obj, np.ndarray) and not self._def else None
            object_def, shape, scaling = self._def or implied or implied_def(tensor, texture), tensor.shape, None
        if scaling and scaling[0] != 1 and not is_real(tensor):
            raise ArgumentError(f"{name} holds plain {tensor.dtype}, but got a GpuTensor with quantization {scaling}")
        view = GpuTensor(obj, object_def, shape, quantization=scaling or scaling_for(tensor, object_def, texture))
        view.home = view.home or context
        if isinstance(given, GpuTensor):
            view.ties = given.ties
        return view

    def _allocated(self, context: Context, tensor: Tensor) -> GpuTensor:
        assert self._def
        if self.owned is None or self.owned.shape != tensor.shape:
            if self.owned is not None and (allocation := allocation_of(self.owned.object)):
                allocation.close()
            self.owned = GpuTensor(allocate(context, tensor.shape, self._def), self._def, tensor.shape)
        return self.owned

    def _is_plain_array(self, tensor: Tensor) -> bool:
        """Whether it is what `set_tensor` takes, which may be of a type that no def can name."""
        is_bare = isinstance(self.given, np.ndarray) and not self._def and self.given.dtype == tensor.dtype
        return is_bare and tensor.dtype.kind in "fiub"

    def _check_shape(self, tensor: Tensor, shape: tuple[int, ...]) -> None:
        if not are_alike(shape, tensor.shape):
            raise ArgumentError(f"{name_of(tensor)} needs the shape {tensor.shape}, but got {shape}")


def _array_def(name: str, array: np.ndarray[Any, Any]) -> ObjectDef:
    if array.dtype not in DATA_TYPES:
        raise ArgumentError(f"{name} needs an array of {', '.join(map(str, DATA_TYPES))}, but got {array.dtype}")
    return ObjectDef(DATA_TYPES[array.dtype], DataLayout.BHWC, ObjectType.CPU_MEMORY)
