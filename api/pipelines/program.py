"""A function traced for one set of argument types."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..converters.formats import Format
from ..converters.object_def import DataLayout
from ..core.errors import ArgumentError
from ..core.plan import MOST_UNIFORMS, NamedParameter
from ..delegate.compiler.ir.storage import TextureType
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.linking import DirectAccess
from ..delegate.runtime.settings import Settings
from ..interpreter.delegation import Partition
from ..interpreter.graph import CarriedState, Op, Tensor
from ..interpreter.graph.specialise import needed_ops
from . import xp
from .arguments import ArgumentType, InputType, ParameterType, Planes
from .array import TracedArray, apply, ints, traced
from .captures import Snapshot
from .dtypes import stored_type
from .pixel_scale import unscaled_white
from .structures import named
from .trace import Trace

#: The only ops that work on a texture whatever its size.
_FOR_ANY_SIZE = ("PictureSize", "SamplePicture")
#: Up to this many parameters are read straight from uniforms, which leaves a shader as many for its sizes and offsets.
_MOST_IN_UNIFORMS = MOST_UNIFORMS // 2


class TracedFunction:
    def __init__(
        self,
        function: Callable[..., Any],
        types: Sequence[tuple[str, ArgumentType]],
        keywords: Sequence[str],
        settings: Settings,
        checker: Callable[[], Context | None] = lambda: None,
    ) -> None:
        """The last of the arguments are passed by the names in `keywords`."""
        self.function, self.types = function, types
        self._captured = Snapshot(function)
        self._trace = Trace(settings, checker)
        self._textures: dict[Tensor, TextureType] = {}
        self._given: dict[Tensor, TracedArray] = {}
        #: For each input, its place in a tuple of planes.
        self.planes: list[int] = []
        self.named_parameters: list[NamedParameter] = []
        words = sum(math.prod(each.shape) for _, each in types if isinstance(each, ParameterType))
        self._uniforms: list[Tensor] = []
        self._parameters = None
        if words > _MOST_IN_UNIFORMS:
            self._parameters = self._trace.new_input("parameters", (words,), np.dtype(np.int32))
        with self._trace.active():
            values, count = [self._argument(name, each) for name, each in types], len(types) - len(keywords)
            #: With traced arrays where a call's result has GpuTensors.
            self.result = function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))
            outputs = [(name, traced(array)) for name, array in named(self.result)]
            self.outputs = [self._end(f"output {n}".strip() if n[:1].isdigit() or not n else n, a) for n, a in outputs]
            changed = [(i, t, array) for i, (t, array) in enumerate(self._given.items()) if array.tensor is not t]
            #: The positions of the inputs that the function changes in place. Their new values are the last outputs.
            self.changed_inputs = [position for position, _, _ in changed]
            self.outputs += [self._end(f"{tensor.name} afterwards", array) for _, tensor, array in changed]
            befores = self._trace.states_before
            self.changed_states = [*self._trace.states]
            #: By the `glinfer.State` that each stands for.
            self.states = {
                owner: CarriedState(str(number), before, self._end("state", owner.value))
                for number, (owner, before) in enumerate(befores.items())
            }
        self.state_buffers = {state: owner.buffer for owner, state in self.states.items()}
        self.inputs = [*self._given]
        self._captured.forget_own_changes()

    def is_current(self) -> bool:
        """Whether tracing the function again would give the same."""
        return self._captured.is_current() and not (self._trace.resets and self.missed_states)

    @property
    def missed_states(self) -> bool:
        """Whether the function has reset a model or a pipeline that has since gained states."""
        return any(len(states) > count for states, count in self._trace.resets)

    def partition(self, sinks: Sequence[Format]) -> tuple[Partition, DirectAccess]:
        """The ops that make the outputs for objects of these formats."""
        textures, outputs = dict(self._textures), []
        for tensor, format in zip(self.outputs, sinks, strict=True):
            outputs.append(tensor)
            if (texture := format.texture) and _is_picture(format):
                # A store to a normalised texture takes 0 to 1. Any other meaning of its bytes needs a conversion.
                meaning = (1 / 255 if texture.texel.is_normalised else 1), 0
                is_direct = tensor.dtype.kind == "f" and (format.scale, format.zero_point) == meaning
                if is_direct and texture.texel.is_normalised:
                    self._check_scale(tensor)
                is_stored = is_direct and texture.is_storable and not texture.texel.is_integer
                with self._trace.active():
                    outputs[-1] = self._end(tensor.name, _as_texels(TracedArray(tensor), format, is_stored))
                if is_stored:
                    is_opaque = outputs[-1].shape != format.shape
                    textures[outputs[-1]] = TextureType(texture.texel.name.lower(), is_opaque=is_opaque)
        states = [*self.states.values()]
        ops = needed_ops(self._trace.ops, [*outputs, *(state.after for state in states)])
        inputs = [*self.inputs, *filter(None, [self._parameters])]
        return Partition(True, ops, inputs, outputs, states), DirectAccess(textures, self._uniforms, self._parameters)

    def takes_any_size(self, picture: Tensor) -> bool:
        """Whether the plan is right for a texture of another size than the one that was traced."""
        readers = (op.kind for op in self._trace.ops if picture in op.inputs)
        is_open = picture in self._textures and not self._textures[picture].is_external
        return is_open and picture not in self._trace.measured and all(kind in _FOR_ANY_SIZE for kind in readers)

    def _check_scale(self, picture: Tensor) -> None:
        if white := unscaled_white(self._trace.ops, picture):
            raise ArgumentError(
                f"expected floats from 0 to 1 for a texture, but {picture.name} is computed from an array of bytes, "
                f"and may reach {white:.3g}: divide that array by 255, or convert the result with astype(np.uint8)"
            )

    def _argument(self, name: str, given: ArgumentType, plane: int = 0) -> Any:
        if isinstance(given, Planes):
            arrays = tuple(self._argument(name, each, number) for number, each in enumerate(given.types))
            return arrays if given.kind is tuple else given.kind(*arrays)
        if isinstance(given, ParameterType):
            return self._parameter(name, given)
        if not isinstance(given, InputType):
            return given.value
        tensor = self._trace.new_input(f"{name} plane {plane}" if plane else name, given.shape, given.dtype)
        if given.texture:
            self._textures[tensor] = given.texture
        self.planes.append(plane)
        self._given[tensor] = array = TracedArray(tensor)
        array.is_mutable = True
        if given.bits:
            self._trace.texel_bits[tensor] = given.bits
        return array

    def _parameter(self, name: str, given: ParameterType) -> TracedArray:
        first, size = sum(each.size for each in self.named_parameters), math.prod(given.shape)
        self.named_parameters.append(NamedParameter(name, first, size, given.dtype.kind == "i"))
        dtype = stored_type(given.dtype)
        if self._parameters:
            numbers = apply("BITCAST", TracedArray(self._parameters)[first : first + size], dtype=dtype)
        else:
            self._uniforms.append(self._trace.new_input(name, given.shape, dtype))
            numbers = TracedArray(self._uniforms[-1])
        return xp.reshape(numbers.astype(given.dtype), given.shape, copy=True)

    def _end(self, name: str, array: TracedArray) -> Tensor:
        """A tensor that an op makes for this purpose alone, though the array may be an input or a constant."""
        if not array.size:
            raise ArgumentError(f"expected {name} to have elements, but got the shape {array.shape}")
        array = array.astype(stored_type(array.dtype))
        end = Tensor(0, name, array.shape, array.dtype)
        self._trace.add(op := Op("RESHAPE", [array.tensor, ints(array.shape).tensor], [end]))
        op.origin = ""
        return end


def trace_program(*arguments: Any) -> TracedFunction:
    """A model makes its states when it is first called, so a function that resets it before that is traced twice."""
    program = TracedFunction(*arguments)
    return TracedFunction(*arguments) if program.missed_states else program


def _is_picture(format: Format) -> bool:
    """Whether the texture has a texel for each pixel."""
    assert format.texture
    is_dense = format.layout == DataLayout.BHWC and format.shape[-1:] != (4,)
    has_size = format.shape[:3] == (1, format.texture.height, format.texture.width)
    return has_size and not (is_dense or format.texture.is_array)


def _as_texels(picture: TracedArray, format: Format, is_stored: bool) -> TracedArray:
    """An RGB result is opaque in an RGBA texture. A shader that stores it there adds the alpha itself."""
    picture = xp.reshape(picture, (*format.shape[:3], -1))
    if is_stored or picture.shape == format.shape:
        return picture
    opaque = 1 if picture.dtype.kind == "f" else np.iinfo(picture.dtype).max
    return xp.concat([picture, xp.full_like(picture[..., :1], opaque)], axis=-1)
