"""A function as a plan file."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ..converters.formats import Format
from ..converters.object_def import DataType
from ..core.errors import ArgumentError, DeviceError
from ..core.plan import OpenPicture, Plan, Slot
from ..core.sizes import has_symbols
from ..delegate.runtime.export import standalone_plan
from ..delegate.runtime.gl.context import Context, default_context
from ..delegate.runtime.outputs import OutputPool, given_sink, texture_sink
from ..delegate.runtime.plan_files import plan_file
from ..delegate.runtime.settings import Settings
from ..interpreter.graph import Tensor
from .any_size import AnySize, Sizes
from .arguments import Arguments
from .loaded import targets_of
from .pictures import Picture, planes_of
from .plan_calls import call_metadata
from .program import trace_program


@dataclass
class Saving:
    """A call to save. The context is entered, or None if no example is a GL object. It serves to describe those."""

    function: Callable[..., Any]
    #: Each argument's name and example. The last are passed by the names in `keywords`.
    examples: Sequence[tuple[str, Any]]
    keywords: Sequence[str]
    out: Any
    context: Context | None

    def to_file(self, settings: Settings, *, for_any_gpu: bool) -> bytes:
        given = (item for _, each in self.examples for item in (each if isinstance(each, list | tuple) else [each]))
        count = sum(isinstance(item, Picture) and item.size is None for item in given)
        compile_for = AnySize(self._traced, count, settings).compile_for if count else self._traced([], settings)
        return plan_file(lambda own: [compile_for(own)], settings, for_any_gpu=for_any_gpu)

    def _traced(self, sizes: Sizes, settings: Settings) -> Callable[[Settings], Plan]:
        """Gives a function that compiles the trace. `sizes` are those of the pictures that have none of their own."""
        context, left = cast(Context, self.context), iter(sizes)
        arguments = Arguments(context, [(name, _with_formats(each, left)) for name, each in self.examples])
        program = trace_program(self.function, arguments.types, self.keywords, settings, self._checker)
        targets = targets_of(program, self.out) + [None] * len(program.changed_inputs)
        sinks = [self._sink(*pair, arguments) for pair in zip(program.outputs, targets, strict=True)]
        part, direct = program.partition(sinks)
        sources = {tensor: each.format for tensor, each in zip(program.inputs, arguments.locations, strict=True)}
        initial = {state: buffer.initial for state, buffer in program.state_buffers.items()}
        is_open = [program.takes_any_size(t) and not has_symbols(t.shape) for t in program.inputs]
        leaders = [*dict.fromkeys(sizes)]

        def compile_for(own: Settings) -> Plan:
            plan, ends = standalone_plan(part, initial, sources, [*zip(part.outputs, sinks, strict=True)], own, direct)
            plan.named_parameters = program.named_parameters
            plan.parameters[: len(arguments.parameters) // 4] = np.frombuffer(arguments.parameters, np.int32).tolist()
            for number, (plane, (format, slot, _)) in enumerate(zip(program.planes, ends, strict=False)):
                assert isinstance(slot, Slot)
                is_chroma = format.texture and _is_chroma(ends[number - plane].format.shape, format.shape)
                slot.plane = plane if is_chroma else 0
                if is_open[number] and is_open[number - plane]:
                    slot.width = slot.height = slot.layers = 0
                if (slot.height, slot.width) in leaders[len(plan.pictures) :][:1] and has_symbols(format.shape):
                    plan.pictures.append(OpenPicture(slot, 0, 0))
                    slot.width = slot.height = 0
            plan.metadata |= call_metadata(program, sinks)
            return plan

        return compile_for

    def _checker(self) -> Context | None:
        """For the GLSL of the user's kernels, where this machine has GL."""
        with contextlib.suppress(DeviceError):
            return self.context or default_context()
        return None

    def _sink(self, tensor: Tensor, target: Any, arguments: Arguments) -> Format:
        context = cast(Context, self.context)
        if isinstance(target, Picture):
            is_plane = len(tensor.shape) == 2
            height, width = target.size or (tensor.shape if is_plane else (1, 1, 1, *tensor.shape)[-3:-1])
            texture, *chroma = planes_of(target, height, width)
            if chroma or texture.is_external or (has_symbols(tensor.shape) and not texture.is_storable):
                raise ArgumentError(f"expected `out` to be 'rgba8' or 'rgba16f', but got {target.format!r}")
            return texture_sink(f"`out` for {tensor.name}", tensor, texture)
        if target is not None:
            return given_sink(context, tensor, target, arguments.locations).format
        format = OutputPool(context, tensor).format
        is_narrow = has_symbols(tensor.shape) and format.item_bytes < 4  # a conversion has a fixed size
        return (
            format._replace(data_type=DataType.FLOAT32 if format.is_float else DataType.INT32) if is_narrow else format
        )


def _with_formats(example: Any, sizes: Any) -> Any:
    if isinstance(example, Picture):
        first, *chroma = planes_of(example, *(example.size or next(sizes)))
        return (first, *chroma) if chroma else first
    if isinstance(example, list | tuple) and any(isinstance(item, Picture) for item in example):
        return tuple(_with_formats(item, sizes) for item in example)
    return example


def _is_chroma(luma: tuple[int, ...], plane: tuple[int, ...]) -> bool:
    return plane[1:3] == tuple((size + 1) // 2 for size in luma[1:3])
