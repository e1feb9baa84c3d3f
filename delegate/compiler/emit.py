"""The last stage: a shader for each fusion group, the blocks of constants, and the plan that holds them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from blake3 import blake3

from ...core.arrays import Array
from ...core.limits import DeviceLimits
from ...core.plan import CONSTANTS, TRANSFORM_SIZE, Buffer, Plan, Range, Slot, Step, StepKind
from .codegen.access import pack_constant
from .codegen.dispatches import Dispatch, KernelWriter
from .codegen.printer import Printed, print_program, print_programs
from .ir.constants import Constant
from .ir.expressions import X, Y
from .ir.maps import Map
from .ir.module import FusionGroup, Guard, Module
from .ir.storage import Storage, StorageType
from .kernels import pointwise, stages
from .kernels.table import KERNELS
from .options import CompileOptions, Unsupported, first_tiling
from .passes.fusion_rules import FUSION_RULES


class UnsupportedGroups(Unsupported):
    def __init__(self, reasons: dict[FusionGroup, str]) -> None:
        super().__init__(next(iter(reasons.values())))
        self.reasons = reasons


def emit(module: Module, options: CompileOptions) -> Plan:
    """Raises `UnsupportedGroups` with all the groups that the device cannot run."""
    dispatches, reasons = [], {}
    for group in module.groups:
        try:
            is_retried = options.rejected and not all(map(module.may_optimise, group.members))
            own_options = _plainest(options) if is_retried else options
            dispatches.append(Dispatch(group, _kernel_for(group), module.storage, own_options))
        except Unsupported as reason:
            reasons[group] = str(reason)
    if reasons:
        raise UnsupportedGroups(reasons)

    slots = [*module.inputs, *module.outputs]
    strides: dict[Buffer | Slot, int] = {
        storage.owner: value.channels
        for value, storage in module.storage.items()
        if storage.type is StorageType.STRIDED
    }
    plan = Plan(slots, [strides.get(slot, 0) for slot in slots] + [0] * module.parameter_count)
    for slot, texture in module.textures.items():
        if texture.is_external:
            slot.transform = len(plan.parameters)
            plan.parameters += [0] * TRANSFORM_SIZE
    for target, source in module.copies.items():
        ranges = Range(source, 0, source.size), Range(target, 0, target.size, written=True)
        plan.steps.append(Step(StepKind.COPY, "copy a tensor to update it", ranges=ranges))
    dispatches, indirect = _with_guards(dispatches, module, options)
    constants = dict.fromkeys(constant for dispatch in dispatches for constant in dispatch.shader.shared_constants)
    buffers: dict[str, Buffer] = {}
    shared = {constant: _block([pack_constant(constant)], buffers) for constant in constants}
    for dispatch, printed in zip(dispatches, _printed(dispatches, options), strict=True):
        own = [_block(dispatch.shader.private_constants, buffers)] if dispatch.shader.private_bytes else []
        for step in dispatch.steps(printed, [*map(shared.__getitem__, dispatch.shader.shared_constants), *own], slots):
            step.indirect = next(indirect[dispatch.group.guard]) if dispatch.group.guard else None
            plan.steps.append(step)
    return plan


def _printed(dispatches: list[Dispatch], options: CompileOptions) -> list[Printed]:
    """A shader that the driver rejects is found again by its source, so after that each has only literals."""
    records = [(dispatch.record, dispatch.placeholders) for dispatch in dispatches]
    if options.rejected:
        return [print_program(*each) for each in records]
    return print_programs(records, may_share="shared_programs" not in options.disabled)


def _plainest(options: CompileOptions) -> CompileOptions:
    """For the smallest work groups and the fewest registers."""
    threads = min(options.limits.max_invocations, DeviceLimits().max_invocations)
    limits = replace(options.limits, family="portable", registers=1, max_invocations=threads)
    return replace(options, limits=limits, disabled=options.disabled | {"mediump"}, choose_tiling=first_tiling)


def _with_guards(
    dispatches: list[Dispatch], module: Module, options: CompileOptions
) -> tuple[list[Dispatch], dict[Guard, Iterator[Range]]]:
    """Before the first dispatch of each guard, adds one that writes the work groups of them all, or zeros.

    Also gives the places of those numbers, for the guard's steps in their order.
    """
    ordered: list[Dispatch] = []
    places: dict[Guard, Iterator[Range]] = {}
    for dispatch in dispatches:
        if (guard := dispatch.group.guard) and guard not in places:
            counts = [
                (count, 1, 1, 0) for other in dispatches if other.group.guard == guard for count in other.group_counts
            ]
            groups = Map((X ^ int(not guard.truth)) * Y, guard.flag, Constant(np.array(counts, np.int32)))
            buffer = Buffer(16 * len(counts))
            module.storage[groups] = Storage(groups, StorageType.VECTORS, buffer)
            group = FusionGroup([groups], [groups], reads={guard.flag}, label="work groups of a branch")
            ordered.append(Dispatch(group, pointwise.write, module.storage, options))
            places[guard] = iter([Range(buffer, offset, 12) for offset in range(0, buffer.size, 16)])
        ordered.append(dispatch)
    return ordered, places


def _kernel_for(group: FusionGroup) -> KernelWriter:
    if not group.main:
        return stages.write if group.stages else pointwise.write
    by_rule = next((rule.kernel for rule in FUSION_RULES if rule.name == group.rule), None)
    return by_rule or KERNELS.get(type(group.main), pointwise.write)


def _block(parts: list[Array], buffers: dict[str, Buffer]) -> Range:
    """Its name is a digest of its bytes, so every dispatch and plan that reads them can use one copy.

    It empties `parts`, so that the host never holds all the weights twice.
    """
    data = parts[0] if len(parts) == 1 else np.concatenate(parts)
    parts.clear()
    name = CONSTANTS + blake3(data.data).hexdigest()
    return Range(buffers.setdefault(name, Buffer(data.size, data, name)), 0, data.size)
