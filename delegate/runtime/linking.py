"""Joins compiled ops to the formats of the caller's objects: conversions in, the compiler's steps, conversions out.

Ops are compiled once, and linked again for each new combination of formats. Neither needs a context.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...converters.conversion import conversion_dispatches, conversion_steps
from ...converters.endpoints import Endpoint, add_parameters, add_slot
from ...converters.formats import Format
from ...converters.object_def import ObjectType
from ...core.errors import DeviceError
from ...core.limits import DeviceLimits
from ...core.plan import Buffer, Contents, Origin, Plan, Range, Step, StepKind, Uniform, aligned
from ...core.sizes import Symbol
from ...interpreter.delegation import Partition
from ...interpreter.graph import CarriedState, Tensor
from ..compiler.compile import Ends
from ..compiler.ir.storage import TextureType
from ..compiler.options import Unsupported
from .cache import compiled_plan
from .parameters import add_parameter_steps
from .settings import Settings
from .tensor_formats import kernel_format, name_of

#: A driver may hand a larger copy to another engine of the GPU, and the switch takes longer than a dispatch does.
_MOST_COPIED_BYTES = 1 << 16


class DirectAccess(NamedTuple):
    """The inputs and outputs of a pipeline that need no buffer of the caller's, and no conversion."""

    #: Pictures that the kernels read from a texture, or write to one.
    textures: Mapping[Tensor, TextureType] = {}
    #: Inputs that are the linked plan's first parameters, and that shaders read from uniforms. They have no slot.
    uniforms: Sequence[Tensor] = ()
    #: In place of those, if they would be too many: one int32 input that is filled from the parameters.
    parameters: Tensor | None = None


@dataclass(frozen=True)
class Compiled:
    """The slots of `plan` are the inputs, the states before a run, the outputs, and the states after it."""

    plan: Plan
    inputs: Sequence[Tensor] = ()
    outputs: Sequence[Tensor] = ()
    states: Sequence[CarriedState] = ()
    direct: DirectAccess = field(default_factory=DirectAccess)


class Linked(NamedTuple):
    plan: Plan
    #: One for each of the plan's slots: the inputs, and then the outputs.
    endpoints: list[Endpoint]


def compile_for_linking(part: Partition, settings: Settings, direct: DirectAccess | None = None) -> Compiled:
    """Of the inputs and outputs it keeps those that the ops read and make. Linking passes the others through."""
    ops, states, direct = part.ops, part.states, direct or DirectAccess()
    read = {tensor for op in ops for tensor in op.given_inputs}
    outputs = [tensor for tensor in dict.fromkeys(part.outputs) if tensor not in part.inputs]
    inputs = [tensor for tensor in part.inputs if tensor in read]
    sources, results = [*inputs, *(state.before for state in states)], [*outputs, *(state.after for state in states)]
    if not results:
        return Compiled(Plan())
    try:
        plan = compiled_plan(ops, Ends(sources, results, direct.textures, direct.uniforms), settings)
    except Unsupported as reason:
        raise DeviceError(f"the model does not fit this device: {reason}") from None
    return Compiled(plan, inputs, outputs, states, direct)


def state_name(state: CarriedState) -> str:
    """The name of the buffer that holds the state between runs."""
    return f"state {state.key}"


def link(
    compiled: Compiled,
    inputs: Mapping[Tensor, Format],
    outputs: Sequence[tuple[Tensor, Format]],
    limits: DeviceLimits,
) -> Linked:
    """An output is made by the ops or is one of the inputs, and may be listed more than once. States start at zero."""
    plan, slots = Plan(), compiled.plan.slots
    first_output = len(compiled.inputs) + len(compiled.states)
    numbers = dict(zip(compiled.inputs, range(len(slots)), strict=False))
    numbers |= dict(zip(compiled.outputs, range(first_output, len(slots)), strict=False))
    strided = {tensor for tensor, number in numbers.items() if compiled.plan.parameters[number]}
    # With no ops, inputs are converted straight into the outputs. A texture may be both, so it is read first.
    is_direct = not slots and not any(format.texture for _, format in outputs)
    endpoints: list[Endpoint] = []
    # Where each tensor lies while the ops run. All inputs get there before any output is written.
    inner: dict[Tensor, Endpoint] = {}

    textures, uniforms, parameters = compiled.direct
    words = add_parameters(plan, bytes(4 * sum(tensor.size for tensor in uniforms)))
    if parameters:
        inner[parameters] = _scratch(parameters, is_strided=False)
        add_parameter_steps(plan, inner[parameters])
    for tensor, format in inputs.items():
        endpoints.append(source := add_slot(plan, name_of(tensor), format, is_output=False))
        inner[tensor] = source
        if tensor in textures:
            plan.slots[-1].contents = Contents(ObjectType.OPENGL_TEXTURE, shape=format.shape, scale=1.0)
        elif not (is_direct or _is_usable_in_place(tensor, format, tensor in strided)):
            inner[tensor] = _scratch(tensor, tensor in strided)
            plan.steps += conversion_steps(f"read {name_of(tensor)}", source, inner[tensor], limits)

    sinks = [(tensor, add_slot(plan, name_of(tensor), format, is_output=True)) for tensor, format in outputs]
    for tensor in compiled.outputs:
        own = (sink for t, sink in sinks if t is tensor)
        usable = (
            sink for sink in own if tensor in textures or _is_usable_in_place(tensor, sink.format, tensor in strided)
        )
        inner[tensor] = next(usable, None) or _scratch(tensor, tensor in strided)

    copied = {
        (step.ranges[0].owner, step.ranges[1].owner) for step in compiled.plan.steps if step.kind == StepKind.COPY
    }
    pairs = zip(slots[len(compiled.inputs) : first_output], slots[first_output + len(compiled.outputs) :], strict=True)
    states = [_state_buffers(state, pair in copied) for state, pair in zip(compiled.states, pairs, strict=True)]
    around = [*map(inner.__getitem__, compiled.inputs), *(before for before, _ in states)]
    plan.steps += relocated(
        compiled.plan, [*around, *map(inner.__getitem__, compiled.outputs), *(a for _, a in states)], words
    )
    for tensor, sink in sinks:
        if sink is not inner[tensor]:
            plan.steps += conversion_steps(f"write {name_of(tensor)}", inner[tensor], sink, limits)
    for state, (before, after) in zip(compiled.states, states, strict=True):
        if after is not before:
            plan.steps += _keeping_steps(f"keep {name_of(state.before)}", after, before, limits)
    plan.drop_needless_barriers()
    return Linked(plan, endpoints + [sink for _, sink in sinks])


def relocated(compiled: Plan, endpoints: Sequence[Endpoint], words: Sequence[Uniform] = ()) -> list[Step]:
    """The compiler's steps, with each slot moved to an endpoint, and its stride or transform filled in.

    `words` stand for the elements of the inputs that are read from uniforms.
    """
    owners: dict[Any, Any] = {}
    parameters = dict(enumerate(words, len(compiled.slots)))
    padded_sizes = {}
    for number, (slot, (format, owner, transform)) in enumerate(zip(compiled.slots, endpoints, strict=True)):
        owners[slot] = owner
        is_padded, channels = format.stored_size != format.size, compiled.parameters[number]
        parameters[number] = Uniform(aligned(channels, 4) if is_padded else channels)
        parameters.update(enumerate(transform, slot.transform))
        if is_padded:
            padded_sizes[owner] = format.nbytes

    steps = [step.moved_to(owners) for step in compiled.steps]
    for step in steps:
        step.ranges = tuple(part._replace(size=padded_sizes.get(part.owner, part.size)) for part in step.ranges)
        step.textures = tuple(use._replace(owner=owners.get(use.owner, use.owner)) for use in step.textures)
        step.uniforms = tuple(parameters[u.index] if u.origin == Origin.PARAMETER else u for u in step.uniforms)
    return [step for step in steps if step.kind != StepKind.COPY or step.ranges[0].owner is not step.ranges[1].owner]


def _is_usable_in_place(tensor: Tensor, format: Format, is_strided: bool) -> bool:
    plain, padded = kernel_format(tensor), kernel_format(tensor, padded=is_strided)
    is_unscaled = (format.data_type, format.scale, format.zero_point) == (plain.data_type, 1, 0)
    return is_unscaled and not format.texture and format.order() in (plain.order(), padded.order())


def _scratch(tensor: Tensor, is_strided: bool) -> Endpoint:
    """An RGB image is padded, so that a thread of a conversion handles one pixel."""
    format = kernel_format(tensor, padded=is_strided and len(tensor.shape) == 4 and tensor.shape[-1] % 4 == 3)
    return Endpoint(format, Buffer(format.nbytes, name=f"scratch {tensor.index}:{format.nbytes}"))


def _keeping_steps(label: str, after: Endpoint, before: Endpoint, limits: DeviceLimits) -> list[Step]:
    size = before.format.nbytes
    if not isinstance(size, Symbol) and size > _MOST_COPIED_BYTES:
        return conversion_dispatches(label, after, before, limits)
    ranges = Range(after.owner, 0, size), Range(before.owner, 0, size, written=True)
    return [Step(StepKind.COPY, label, ranges=ranges)] if size else []


def _state_buffers(state: CarriedState, is_updated_in_place: bool) -> tuple[Endpoint, Endpoint]:
    format = kernel_format(state.before)
    buffer = Buffer(format.nbytes, np.zeros(format.nbytes, np.uint8), state_name(state), is_state=True)
    before = Endpoint(format, buffer)
    if is_updated_in_place:
        return before, before
    return before, Endpoint(format, Buffer(format.nbytes, name=f"next {buffer.name}:{buffer.size}"))
