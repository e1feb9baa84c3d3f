"""Saving a model or a pipeline as a plan file, for libglinfer. It needs no context."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...converters.formats import Format, fitting_texture
from ...converters.object_def import DTYPES, DataLayout, DataType, ObjectDef, ObjectType
from ...converters.texture_formats import Texel, can_store
from ...core.arrays import Array
from ...core.errors import ArgumentError, OpError
from ...core.plan import Plan
from ...interpreter.delegation import Partition, Schedule
from ...interpreter.entry import Entry
from ...interpreter.graph import CarriedState, Graph, Op, Tensor, printable
from ...interpreter.graph.passes.building import int_constant
from ...interpreter.partition import make_schedule
from ..compiler.ir.storage import TextureType
from .cache import unsupported_reasons
from .linking import DirectAccess, Linked, compile_for_linking, link, state_name
from .settings import Settings
from .tensor_formats import format_for, implied_def, kernel_format, name_of, stored_format


class TensorSpec(NamedTuple):
    """How the caller will hold a tensor. The default is memory with the tensor's own type, in BHWC."""

    data_type: DataType | None = None
    layout: DataLayout | None = None
    #: The format of a texture.
    texel: Texel | None = None
    #: The texture may come from glTexImage, so it has to be filled from a buffer.
    is_mutable: bool = False


class PictureSpec(NamedTuple):
    """An input that the plan samples from the caller's texture."""

    #: Its texture has a size of zero if any will do.
    format: Format
    type: TextureType
    #: Gives the ops that make the model's input, and the tensor that stands for the texture in them.
    trace: Callable[[Tensor, Settings], tuple[list[Op], Tensor]]


@dataclass
class CompilerCheck:
    """Asks the compiler about ops, with no delegate."""

    settings: Settings

    def unsupported_reasons(self, ops: list[Op]) -> list[str | None]:
        return unsupported_reasons(ops, self.settings)


def export_plan(
    entry: Entry,
    settings: Settings,
    inputs: Mapping[int, TensorSpec | PictureSpec],
    outputs: Mapping[int, TensorSpec],
) -> Plan:
    """`inputs` and `outputs` go by position.

    After the model's outputs comes one for each that is padded to a bound: its count.
    """
    graph = entry.graph_for_delegate()
    make_states_resident(graph)
    check_whole(make_schedule(entry.subgraph, graph, CompilerCheck(settings)))
    sources: dict[Tensor, Format] = {}
    textures: dict[Tensor, TextureType] = {}
    sampling: list[Op] = []
    for position, tensor in enumerate(graph.inputs):
        if isinstance(spec := inputs.get(position, TensorSpec()), PictureSpec):
            ops, picture = spec.trace(tensor, settings)
            sources[picture], textures[picture] = spec.format, spec.type
            sampling += ops
        else:
            sources[tensor] = _format(tensor, spec)
    results = graph.outputs[: len(entry.graph.outputs)]
    padded = [tensor for tensor in results if tensor in graph.counts]
    sinks = [(tensor, _format(tensor, outputs.get(i, TensorSpec()))) for i, tensor in enumerate(results)]
    sinks += [(graph.counts[t][1], _format(graph.counts[t][1], TensorSpec())) for t in padded]
    # A recurrent state starts at zero, but a resource variable at what the model's initialiser gave it.
    given = ((state, state.variable.value) for state in graph.states if state.variable)
    initial = {state: state.before.real_values(value) for state, value in given if value is not None}
    whole = Partition(True, [*sampling, *graph.ops], [*sources], graph.outputs, graph.states)
    plan, _ = standalone_plan(whole, initial, sources, sinks, settings, DirectAccess(textures))
    plan.name = entry.signature or ""
    for tensor, slot in zip(padded, plan.slots[len(plan.slots) - len(padded) :], strict=True):
        slot.name = f"count of {name_of(tensor)} on axis {graph.counts[tensor][0]}"
    for tensor, source, slot in zip(graph.inputs, sources, plan.slots, strict=False):
        if source in textures:
            slot.contents = replace(slot.contents, shape=tensor.shape)
    for buffer in plan.buffers:  # a variable belongs to the model, but a recurrent state to its signature
        if any(buffer.name == state_name(state) and not state.variable for state in graph.states):
            buffer.name += f" of subgraph {entry.subgraph}"
    return plan


def standalone_plan(
    part: Partition,
    initial: Mapping[CarriedState, Array],
    sources: Mapping[Tensor, Format],
    sinks: Sequence[tuple[Tensor, Format]],
    settings: Settings,
    direct: DirectAccess | None = None,
) -> Linked:
    """What an `Executable` would load, with the initial values of these states in it."""
    linked = link(compile_for_linking(part, settings, direct), sources, sinks, settings.limits)
    buffers = {buffer.name: buffer for buffer in linked.plan.buffers}
    for state, values in initial.items():
        if buffer := buffers.get(state_name(state)):
            buffer.data = (
                np.ascontiguousarray(values, DTYPES[kernel_format(state.before).data_type]).reshape(-1).view(np.uint8)
            )
    return linked


def make_states_resident(graph: Graph) -> None:
    """Adds identity ops, so that an op makes each state's next value, and no output is a state's current one.

    A variable that is only read or only overwritten has no such op. An interpreter keeps it on the host instead.
    """

    def copy_of(tensor: Tensor) -> Tensor:
        copy = graph.add_tensor(tensor, data=None, is_variable=False)
        graph.ops.append(Op("RESHAPE", [tensor, int_constant(graph, tensor.shape)], [copy]))
        return copy

    made, befores = {tensor for op in graph.ops for tensor in op.outputs}, {state.before for state in graph.states}
    graph.outputs = [copy_of(tensor) if tensor in befores else tensor for tensor in graph.outputs]
    for state in graph.states:
        if state.after not in made:
            state.after = copy_of(state.after)


def check_whole(schedule: Schedule) -> None:
    graph = schedule.graph
    if schedule.reasons:
        kinds = Counter((printable(op.kind), reason) for op, reason in schedule.reasons.items())
        listed = "".join(f"\n  {count} {kind}: {reason}" for (kind, reason), count in kinds.items())
        raise OpError(f"a plan runs only on the GPU, but these ops need the CPU:{listed}")
    for tensor in graph.outputs:
        if tensor.data is not None and not graph.ops:
            raise OpError(f"expected a model that computes its outputs, but {name_of(tensor)} is a constant")


def _format(tensor: Tensor, spec: TensorSpec) -> Format:
    if spec.texel is None:
        data_type = spec.data_type or (stored_format(tensor) or kernel_format(tensor)).data_type
        return format_for(tensor, ObjectDef(data_type, spec.layout or DataLayout.BHWC, ObjectType.OPENGL_SSBO))
    layout = spec.layout or DataLayout.BHWC4
    is_storable = not spec.is_mutable and can_store(spec.texel, filters_floats=False)
    texture = fitting_texture(tensor.shape, spec.texel.data_type, layout)
    texture = texture._replace(texel=spec.texel, is_storable=is_storable)
    if max(texture.width, texture.height, texture.layers) > 1 << 16:
        raise ArgumentError(f"{name_of(tensor)} would need a texture of {texture}, which no device has: use a buffer")
    data_type = spec.data_type or implied_def(tensor, texture).data_type
    return format_for(tensor, ObjectDef(data_type, layout, ObjectType.OPENGL_TEXTURE), texture)
