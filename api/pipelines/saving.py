"""A traced function as a plan file."""

from typing import Any

import numpy as np

from ..core.plan import Slot
from ..delegate.runtime.export import plan_file, standalone_plan
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.outputs import OutputPool, given_sink
from ..delegate.runtime.settings import Settings
from .arguments import Arguments
from .loaded import targets_of
from .plan_calls import call_metadata
from .program import TracedFunction


def saved_plan(context: Context, program: TracedFunction, arguments: Arguments, out: Any, settings: Settings) -> bytes:
    """The context is entered. It serves only to describe the example objects."""
    targets = targets_of(program, out) + [None] * len(program.changed_inputs)
    sinks = [
        (
            OutputPool(context, tensor) if target is None else given_sink(context, tensor, target, arguments.locations)
        ).format
        for tensor, target in zip(program.outputs, targets, strict=True)
    ]
    part, direct = program.partition(sinks)
    sources = {tensor: location.format for tensor, location in zip(program.inputs, arguments.locations, strict=True)}
    initial = {state: buffer.initial for state, buffer in program.state_buffers.items()}
    plan, ends = standalone_plan(part, initial, sources, [*zip(part.outputs, sinks, strict=True)], settings, direct)

    plan.named_parameters = program.named_parameters
    plan.parameters[: len(arguments.parameters) // 4] = np.frombuffer(arguments.parameters, np.int32).tolist()
    is_open = [program.takes_any_size(tensor) for tensor in program.inputs]
    for number, (plane, (format, slot, _)) in enumerate(zip(program.planes, ends, strict=False)):
        assert isinstance(slot, Slot)
        slot.plane = plane if format.texture and _is_chroma(ends[number - plane].format.shape, format.shape) else 0
        if is_open[number] and is_open[number - plane]:
            slot.width = slot.height = slot.layers = 0
    plan.metadata |= call_metadata(program)
    return plan_file([plan], settings)


def _is_chroma(luma: tuple[int, ...], plane: tuple[int, ...]) -> bool:
    return plane[1:3] == tuple((size + 1) // 2 for size in luma[1:3])
