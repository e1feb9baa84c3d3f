"""Writes only the changed part of an output that is an input with a slice replaced, as a decoder's cache is.

The plan copies the input to the output first. If the caller binds one buffer to both, the executor skips that copy.
"""

from ....core.plan import Slot
from ..codegen.dispatches import room_for_tensor
from ..ir.module import Module, users_of
from ..ir.updates import SliceUpdate, UpdateInPlace
from ..ir.value import Value
from ..options import CompileOptions


def update_in_place(module: Module, options: CompileOptions) -> None:
    if module.places:  # a loop's carries swap their buffers
        return
    users, outputs = users_of(module.values()), [*module.outputs.values()]
    inputs: dict[Value, Slot] = {value: slot for slot, value in module.inputs.items() if slot not in module.textures}
    for slot in [slot for slot in module.outputs if slot not in module.textures]:
        value = module.outputs[slot]
        if not (isinstance(value, SliceUpdate) and module.may_optimise(value)):
            continue
        update, tensor, starts = value.inputs
        is_only_read_here = tensor in inputs and len(users[tensor]) == 1 and tensor not in outputs
        if is_only_read_here and 4 * value.size <= room_for_tensor(options.limits):
            in_place = UpdateInPlace(value.shape, update, starts)
            in_place.op = value.op
            module.replace({value: in_place})
            module.copies[slot] = inputs[tensor]
