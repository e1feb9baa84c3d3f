"""The two ends of a conversion: where its data lies in a plan, and how a step reaches it."""

import struct
from pathlib import Path
from typing import NamedTuple

from ..core.limits import DeviceLimits
from ..core.plan import (
    ALIGNMENT,
    Access,
    Buffer,
    Contents,
    Origin,
    Plan,
    Range,
    Slot,
    SlotKind,
    TextureUse,
    Uniform,
    aligned,
)
from .formats import Format, bhwc
from .object_def import ObjectType
from .texture_formats import TextureFormat

SHADERS = Path(__file__).parent / "shaders"
#: The two rows of an external texture's transform, each padded to a vec4.
NO_TRANSFORM = struct.pack("8f", 1, 0, 0, 0, 0, 1, 0, 0)
_MAX_RANK = 8


class Endpoint(NamedTuple):
    format: Format
    owner: Buffer | Slot
    #: The parameters that hold an external texture's transform.
    transform: tuple[Uniform, ...] = ()


class Reading(NamedTuple):
    """What a step binds so that its shader can see a source, and the uniforms that follow the first four."""

    ranges: tuple[Range, ...] = ()
    textures: tuple[TextureUse, ...] = ()
    uniforms: tuple[Uniform, ...] = ()


def add_parameters(plan: Plan, values: bytes) -> tuple[Uniform, ...]:
    first = len(plan.parameters)
    plan.parameters += memoryview(values).cast("i")
    return tuple(Uniform(0, Origin.PARAMETER, index) for index in range(first, len(plan.parameters)))


def add_slot(plan: Plan, name: str, format: Format, *, is_output: bool) -> Endpoint:
    texture = format.texture
    contents = Contents(
        ObjectType.OPENGL_TEXTURE if texture else ObjectType.OPENGL_SSBO,
        format.data_type,
        format.layout,
        format.shape if len(format.shape) <= _MAX_RANK else bhwc(format.shape),
        format.scale,
        format.zero_point,
    )
    slot = texture_slot(name, texture, is_output) if texture else Slot(name, SlotKind.MEMORY, is_output, format.nbytes)
    slot.contents = contents
    plan.slots.append(slot)
    if not (texture and texture.is_external):
        return Endpoint(format, slot)
    slot.transform = len(plan.parameters)
    return Endpoint(format, slot, add_parameters(plan, NO_TRANSFORM))


def texture_slot(name: str, texture: TextureFormat, is_output: bool) -> Slot:
    extent = texture.width, texture.height, texture.layers
    return Slot(name, SlotKind.TEXTURE, is_output, 0, texture.target, texture.texel.internal_format, *extent)


def block_room(limits: DeviceLimits) -> int:
    """The most bytes that a range may have. A slot's block may have to begin a little before its range."""
    return max(limits.max_block_bytes // ALIGNMENT - 1, 1) * ALIGNMENT


def readings(source: Endpoint, first: int, end: int, limits: DeviceLimits) -> list[Reading]:
    """Views for reader.glsl that between them show the indices from `first` to `end`. Nearly always one."""
    format, owner = source.format, source.owner
    if format.texture:
        assert isinstance(owner, Slot)
        return [Reading((), (TextureUse(owner, Access.NEAREST),), (Uniform(),) * 4 + source.transform)]
    low, high = format.order().offsets(first, min(end, format.size))
    low, high, room = low * format.item_bytes, aligned(high * format.item_bytes, 4), block_room(limits)
    parts = [Range(owner, start, min(room, high - start)) for start in range(low - low % ALIGNMENT, high, room)]
    shift = Uniform(0, Origin.SHIFT, 0)
    return [
        Reading((part,), (), (Uniform(part.offset // 4), Uniform(part.size // 4), shift, Uniform())) for part in parts
    ]
