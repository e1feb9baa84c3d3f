"""The last stage: a shader for each fusion group, the blocks of constants, and the plan that holds them."""

import itertools
from collections import ChainMap

import numpy as np
from blake3 import blake3

from ...core.arrays import Array
from ...core.packing import Packing
from ...core.plan import CONSTANTS, TRANSFORM_SIZE, Buffer, Plan, Range, Step, StepKind
from .codegen.access import pack_constant
from .codegen.dispatches import Dispatch
from .codegen.printer import Printed, print_program, print_programs
from .ir.module import FusionGroup, Module
from .ir.storage import StorageType
from .options import CompileOptions, Unsupported
from .work import Planner, dispatches_in, steps_of


class UnsupportedGroups(Unsupported):
    def __init__(self, reasons: dict[FusionGroup, str]) -> None:
        super().__init__(next(iter(reasons.values())))
        self.reasons = reasons


def emit(module: Module, options: CompileOptions) -> Plan:
    """Raises `UnsupportedGroups` with all the groups that the device cannot run."""
    reasons: dict[FusionGroup, str] = {}
    work = Planner(module, ChainMap(module.storage), options, reasons).work(module.groups)
    if reasons:
        raise UnsupportedGroups(reasons)
    slots = [*module.inputs, *module.outputs]
    strides: dict[object, int] = {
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
    dispatches = [*dispatches_in(work)]
    constants = dict.fromkeys(constant for dispatch in dispatches for constant in dispatch.shader.shared_constants)
    buffers: dict[str, Buffer] = {}
    packings = ((constant, pack_constant(constant)) for constant in constants)
    shared = {
        constant: _block([(each.packed(), each if options.keeps_packings else None)], buffers)
        for constant, each in packings
    }
    steps = {}
    for dispatch, printed in zip(dispatches, _printed(dispatches, options), strict=True):
        own = [_block(dispatch.shader.private_constants, buffers)] if dispatch.shader.private_bytes else []
        blocks = [*map(shared.__getitem__, dispatch.shader.shared_constants), *own]
        steps[dispatch] = [*dispatch.steps(printed, blocks, slots)]
    plan.steps += steps_of(work, steps)
    return plan


def _printed(dispatches: list[Dispatch], options: CompileOptions) -> list[Printed]:
    """A shader that the driver rejects is found again by its source, so after that each has only literals."""
    records = [(dispatch.record, dispatch.placeholders) for dispatch in dispatches]
    if options.rejected:
        return [print_program(*each) for each in records]
    return print_programs(records, may_share="shared_programs" not in options.disabled)


def _block(parts: list[tuple[Array, Packing | None]], buffers: dict[str, Buffer]) -> Range:
    """Its name is a digest of its bytes, so every dispatch and plan that reads them can use one copy.

    It empties `parts`, so that the host never holds all the weights twice.
    """
    data = parts[0][0] if len(parts) == 1 else np.concatenate([part for part, _ in parts])
    offsets = itertools.accumulate((part.size for part, _ in parts), initial=0)
    packings = tuple((offset, packing) for (_, packing), offset in zip(parts, offsets, strict=False) if packing)
    parts.clear()
    name = CONSTANTS + blake3(data.data).hexdigest()
    return Range(buffers.setdefault(name, Buffer(data.size, data, name, packings=packings)), 0, data.size)
