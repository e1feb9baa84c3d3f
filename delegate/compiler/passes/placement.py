"""Gives the inputs and outputs their storage, in the caller's buffers."""

import math
from dataclasses import replace

from ....core.plan import Slot
from ..codegen.dispatches import room_for_tensor
from ..ir.constants import Constant
from ..ir.maps import copy
from ..ir.module import Module, users_of
from ..ir.repeats import is_tiled
from ..ir.storage import Storage, StorageType
from ..ir.value import Parameter, Value
from ..ir.views import Concat, Reshape
from ..options import CompileOptions


def place_ends(module: Module, options: CompileOptions) -> None:
    if module.places:
        _place_in_loop(module)
        return
    users = users_of(module.values())
    for slot, source in module.inputs.items():
        texture, is_copied = module.textures.get(slot), slot in module.copies.values()
        type = StorageType.TEXELS if texture else StorageType.SCALARS if is_copied else _storage_type(source, options)
        module.storage[source] = Storage(source, type, slot, 0, texture)
    for slot in module.copies:
        _place(module, slot, [module.outputs[slot]], StorageType.SCALARS)
    for slot, value in module.outputs.items():
        if slot in module.copies:
            continue
        if texture := module.textures.get(slot):
            # A texture rounds what it is given and cannot be read back, so others that need the value get their own.
            is_own = is_tiled(value) and not users[value] and [*module.outputs.values()].count(value) == 1
            module.outputs[slot] = value = value if is_own else copy(value)
            module.storage[value] = Storage(value, StorageType.TEXELS, slot, 0, texture)
            continue
        pieces = [value] if "placement" in options.disabled else _pieces(value)
        is_whole = len(pieces) == 1 and pieces[0].channels == value.channels
        _place(module, slot, pieces, _storage_type(value, options) if is_whole else StorageType.SCALARS)


def _place_in_loop(module: Module) -> None:
    for slot, value in (module.inputs | module.outputs).items():
        if slot in module.outputs and (value in module.storage or not value.inputs):
            module.outputs[slot] = value = copy(value)
        value.byte_encoding = module.places[slot].value.byte_encoding
        module.storage[value] = replace(module.places[slot], value=value)


def _storage_type(value: Value, options: CompileOptions) -> StorageType:
    """Only a tensor that is bound whole can have a stride that is not known here."""
    fits_padded = 16 * value.pixels * value.slices <= room_for_tensor(options.limits)
    return StorageType.STRIDED if fits_padded and not value.has_whole_slices else StorageType.SCALARS


def _pieces(output: Value) -> list[Value]:
    """The values that lie end to end in an output. In BHWC a reshape moves nothing, and nor may a concatenation."""
    pending, pieces, opened = [output], [], set()
    while pending:
        value = pending.pop()
        is_end_to_end = isinstance(value, Concat) and math.prod(value.shape[: value.axis]) == 1
        # Each is opened once: a tensor that is joined to itself again and again would double the pieces each time.
        if (is_end_to_end or isinstance(value, Reshape)) and value not in opened:
            opened.add(value)
            pending += reversed(value.inputs)
        else:
            pieces.append(value)
    return pieces


def _place(module: Module, slot: Slot, pieces: list[Value], type: StorageType) -> None:
    """Each piece is written straight into its part of the slot."""
    offset = 0
    for number, piece in enumerate(pieces):
        if piece in module.storage or isinstance(piece, Constant | Parameter):
            pieces[number] = piece = copy(piece)
        module.storage[piece] = Storage(piece, type, slot, offset)
        offset += 4 * piece.size
    if len(pieces) == 1:
        module.outputs[slot] = pieces[0]
