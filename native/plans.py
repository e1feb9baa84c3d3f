"""Reads a `.glplan` with the C library's parser, which checks it. No context is needed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.plan import (
    TEXTURE_2D,
    Access,
    Buffer,
    Contents,
    NamedParameter,
    OpenPicture,
    Origin,
    Plan,
    Program,
    Range,
    Slot,
    SlotKind,
    Step,
    StepKind,
    Texture,
    TextureUse,
    Uniform,
)
from . import create, ffi, lib


def parse(content: bytes) -> Any:
    """The `gi_plan` of the first signature. It points into `content`."""
    return ffi.gc(create("gi_plan *", lib.gi_plan_parse, content, len(content)), lib.gi_plan_free)


def read_plans(content: bytes) -> list[Plan]:
    """One for each signature of the portable version. Raises a ModelError if the file is damaged."""
    first = parse(content)
    programs = [Program(_text(p.source), _text(p.vertex)) for p in _items(first, "program")]
    buffers = [_buffer(buffer) for buffer in _items(first, "buffer")]
    textures = [
        Texture(t.format, t.width, t.height, t.layers * (t.target != TEXTURE_2D)) for t in _items(first, "texture")
    ]
    metadata = {_text(note.key): _text(note.value) for note in _items(first, "note")}
    plans, parsed = [], first
    while parsed:
        slots = [_slot(slot) for slot in _items(parsed, "slot")]
        steps = [_step(step, programs, buffers, textures, slots) for step in _items(parsed, "step")]
        names = [
            NamedParameter(_text(p.name), p.first, p.count, bool(p.is_int)) for p in _items(parsed, "named_parameter")
        ]
        parameters = list(_items(parsed, "parameter"))
        pictures = [OpenPicture(slots[each.slot], each.least, each.most) for each in _items(parsed, "picture")]
        plans.append(Plan(slots, parameters, steps, parsed.loop_budget, _text(parsed.name), names, metadata, pictures))
        parsed = parsed.next
    return plans


def _items(record: Any, name: str) -> Iterator[Any]:
    """Those of an array whose length is in the field beside it."""
    array = getattr(record, f"{name}s")
    return (array[i] for i in range(getattr(record, f"{name}_count")))


def _text(pointer: Any) -> str:
    return str(ffi.string(pointer), errors="replace")


def _buffer(buffer: Any) -> Buffer:
    data = np.frombuffer(ffi.buffer(buffer.data, buffer.data_size), np.uint8).copy() if buffer.data_size else None
    if buffer.piece_count and not lib.gi_buffer_fill(
        ffi.addressof(buffer), ffi.from_buffer(data := np.zeros(buffer.size, np.uint8))
    ):
        raise MemoryError
    messages = tuple(_text(buffer.messages).split("\n")) if buffer.messages else ()
    return Buffer(buffer.size, data, _text(buffer.name), bool(buffer.is_state), messages)


def _slot(slot: Any) -> Slot:
    """Sizes that follow those of the plan's pictures are zero."""
    shape, texture, is_fixed = tuple(slot.shape[0 : slot.rank]), slot.texture, not slot.is_resized
    return Slot(
        _text(slot.name),
        SlotKind(slot.kind),
        bool(slot.is_output),
        slot.size * is_fixed,
        *(texture.target, texture.format, texture.width * is_fixed, texture.height * is_fixed, texture.layers),
        Contents(slot.object_type, slot.data_type, slot.layout, shape, slot.scale, slot.zero_point),
        slot.transform,
        slot.plane,
    )


def _step(
    step: Any, programs: list[Program], buffers: list[Buffer], textures: list[Texture], slots: list[Slot]
) -> Step:
    def range_of(part: Any, written: int = 0) -> Range:
        return Range(slots[part.index] if part.is_slot else buffers[part.index], part.offset, part.size, bool(written))

    def uniforms(name: str) -> tuple[Uniform, ...]:
        return tuple(Uniform(each.value, Origin(each.origin), each.index) for each in _items(step, name))

    kind = StepKind(step.kind)
    return Step(
        kind,
        _text(step.label),
        programs[step.program] if kind in (StepKind.DISPATCH, StepKind.DRAW) else None,
        uniforms("argument"),
        tuple(range_of(part, step.written >> i & 1) for i, part in enumerate(_items(step, "range"))),
        tuple(
            TextureUse(slots[t.index] if t.is_slot else textures[t.index], Access(t.access))
            for t in _items(step, "texture")
        ),
        uniforms("uniform"),
        bool(step.barrier),
        range_of(step.indirect) if step.indirect.size else None,
    )
