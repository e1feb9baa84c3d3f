"""Moves a tensor into a texture if it is larger than a storage block, and cannot be bound a part at a time.

A map or a convolution reads only the rows near those that it writes. A transpose, a look-up or a sampler may read any.
"""

from ....core.plan import Texture
from ..codegen.dispatches import room_for_tensor
from ..ir.constants import Constant
from ..ir.maps import copy
from ..ir.module import Module, replace_inputs, users_of
from ..ir.repeats import is_tiled
from ..ir.storage import Storage, StorageType, TextureType
from ..ir.value import Input, Output, TextureInput, Value
from ..kernels.pointwise import THREADS
from ..options import CompileOptions

#: The longest side of a texture that every ES 3.1 device allows.
_SIDE = 2048
_RGBA32F, _RGBA32I = 0x8814, 0x8D82


def move_into_textures(module: Module, options: CompileOptions) -> None:
    room, values = room_for_tensor(options.limits), module.values()
    users = users_of(values)
    # A loop's body finds such a tensor in a texture already.
    in_textures = {value for slot, value in module.inputs.items() if slot in module.places}
    for value in values:
        storage = Storage(value, StorageType.SCALARS if type(value) is Input else StorageType.VECTORS, module.arena)
        if storage.size <= room or value in in_textures or isinstance(value, Constant | TextureInput):
            continue
        if is_tiled(value):
            slots = [slot for slot, output in module.outputs.items() if output is value]
            if users[value] or len(slots) > 1 or slots[0] not in module.textures:
                module.storage[value] = _in_texture(value)
        elif readers := [user for user in users[value] if _reach(user, storage) > room]:
            moved = copy(value)
            moved.op, module.storage[moved] = readers[0].op, _in_texture(moved)
            for reader in readers:
                replace_inputs(reader, {value: moved})


def _reach(user: Value, storage: Storage) -> int:
    """The bytes of a tensor between the first and the last that a work group reads, where it crosses a row."""
    if isinstance(user, Output):
        return 0
    row = user.slices * (user.shape[-2] if len(user.shape) > 2 and user.pixels > user.shape[-2] else 1)
    boxes = zip(user.inputs, user.footprints(user.box_of_slices(row - 1, row - 2 + THREADS)), strict=True)
    spans = [storage.span(box) for source, box in boxes if box and source is storage.value]
    return max((end - start for start, end in spans), default=0)


def _in_texture(value: Value) -> Storage:
    rows = -(-value.pixels * value.slices // _SIDE)
    layers = -(-rows // _SIDE)
    texture = Texture(_RGBA32I if value.is_int else _RGBA32F, _SIDE, -(-rows // layers), layers)
    return Storage(value, StorageType.LAYERS, texture, texture=TextureType("rgba32i" if value.is_int else "rgba32f"))
