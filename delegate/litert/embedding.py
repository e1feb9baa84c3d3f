"""Puts a plan into its model's metadata, where the plugin library finds it."""

import struct

import flatbuffers

from ...core.errors import ArgumentError, ModelError
from ...interpreter.readers.tflite.flatbuffer import Source, Table

#: `native/plugin/plugin.c` asks LiteRT for this name.
PLAN_NAME = "glinfer plan"

# Slots of schema.fbs. Every field of the root table but its version is a reference.
_ROOT_SLOTS, _VERSION, _SUBGRAPHS, _BUFFERS, _METADATA = 10, 0, 2, 4, 6
_OPERATORS, _CUSTOM_OFFSET = 3, 9
_DATA, _OFFSET = 0, 1
_NAME, _BUFFER = 0, 1
_MOST_SLOTS = 16
#: The model moves by a multiple of this, so that its weights stay aligned.
_ALIGNMENT = 64


def embed_plan(model: bytes, plan: bytes) -> bytes:
    """Writes a new root table and the plan in front of the model's own bytes.

    Those are not rebuilt, so fields that are newer than our schema survive, and so does a zip of labels at the end.
    A builder counts offsets back from its own end, which makes the model's byte n its offset -n.
    """
    root = Table(Source(model), 0)
    if any(root.has(slot) for slot in range(_ROOT_SLOTS, _MOST_SLOTS)):
        raise ModelError(f"expected at most {_ROOT_SLOTS} fields in the model's root table, but it has later ones")
    if (size := len(model) + len(plan)) >= (1 << 31) - (1 << 20):
        raise ArgumentError(f"expected a model and a plan of under 2 GiB together, but got {size:,} bytes")
    builder = flatbuffers.Builder(len(plan) + 1024)
    builder.Prep(_ALIGNMENT, 0)
    buffers = [-table.position for table in root.tables(_BUFFERS)] or [_buffer(builder, b"")]  # buffer 0 means none
    entries = [-table.position for table in root.tables(_METADATA) if table.text(_NAME) != PLAN_NAME]
    entries.append(_entry(builder, len(buffers)))
    buffers.append(_buffer(builder, plan))

    fields = {slot: -_target(root, slot) for slot in range(1, _ROOT_SLOTS) if root.has(slot)}
    fields |= {_BUFFERS: _vector(builder, buffers), _METADATA: _vector(builder, entries)}
    builder.StartObject(_ROOT_SLOTS)
    builder.PrependUint32Slot(_VERSION, root.number(_VERSION), 0)
    for slot, offset in fields.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    builder.Finish(builder.EndObject(), b"TFL3")
    front = builder.Output()
    return bytes(front + _moved(model, root, len(front)))


def _buffer(builder: flatbuffers.Builder, content: bytes) -> int:
    builder.Prep(16, len(content))
    data = builder.CreateByteVector(content)
    builder.StartObject(1)
    builder.PrependUOffsetTRelativeSlot(_DATA, data, 0)
    return int(builder.EndObject())


def _entry(builder: flatbuffers.Builder, buffer: int) -> int:
    name = builder.CreateString(PLAN_NAME)
    builder.StartObject(2)
    builder.PrependUOffsetTRelativeSlot(_NAME, name, 0)
    builder.PrependUint32Slot(_BUFFER, buffer, 0)
    return int(builder.EndObject())


def _vector(builder: flatbuffers.Builder, tables: list[int]) -> int:
    builder.StartVector(4, len(tables), 4)
    for table in reversed(tables):
        builder.PrependUOffsetTRelative(table)
    return int(builder.EndVector())


def _field(table: Table, slot: int) -> int:
    """Where a field lies in the file."""
    return int(table.position + table.offsets[slot])


def _target(table: Table, slot: int) -> int:
    """Where a field that is a reference leads."""
    return _field(table, slot) + table.number(slot, "I")


def _moved(model: bytes, root: Table, distance: int) -> bytearray:
    """Weights and custom options that follow the flatbuffer are found by their distance from the file's start."""
    fields = [(buffer, _OFFSET) for buffer in root.tables(_BUFFERS)]
    fields += [(op, _CUSTOM_OFFSET) for subgraph in root.tables(_SUBGRAPHS) for op in subgraph.tables(_OPERATORS)]
    moved = bytearray(model)
    for table, slot in fields:
        if (offset := table.number(slot, "Q")) > 1:  # 1 is a placeholder
            struct.pack_into("<Q", moved, _field(table, slot), offset + distance)
    return moved
