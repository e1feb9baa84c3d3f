"""A Plan as bytes: a `.glplan` file. native/plan.c reads what this writes."""

import struct
import zlib
from collections.abc import Sequence

from .plan import Plan, Slot, Step, Word

MAGIC = b"GLPL"
VERSION = 1


class _Writer:
    """Little-endian fields, each a multiple of four bytes long."""

    def __init__(self) -> None:
        self.parts: list[bytes | memoryview] = []

    def fields(self, layout: str, *values: float) -> None:
        self.parts.append(struct.pack("<" + layout, *values))

    def blob(self, data: bytes | memoryview) -> None:
        self.fields("Q", len(data))
        self.parts += [data, bytes(-len(data) % 4)]

    def text(self, text: str) -> None:
        self.blob(text.encode() + b"\0")

    def words(self, words: Sequence[Word]) -> None:
        self.fields("I" + "iII" * len(words), len(words), *(part for word in words for part in word))


def to_bytes(plan: Plan, *, outline: bool = False) -> bytes:
    """An outline leaves out shader sources and constants, for a caller that makes programs and buffers itself."""
    programs, buffers, textures = plan.programs, plan.buffers, plan.textures
    tables: list[Sequence[object]] = [programs, buffers, textures, plan.slots]
    numbers = {item: number for table in tables for number, item in enumerate(table)}
    out = _Writer()
    out.fields("7I", *map(len, tables), len(plan.parameters), len(plan.steps), plan.loop_budget)
    for program in programs:
        out.text("" if outline else program.source)
        out.text(program.vertex)
    for buffer in buffers:
        out.fields("Q", buffer.size)
        out.blob(b"" if outline or buffer.data is None else buffer.data.data.cast("B"))
    for texture in textures:
        out.fields("3I", texture.format, texture.width, texture.height)
    for slot in plan.slots:
        _write_slot(out, slot)
    out.fields(f"{len(plan.parameters)}i", *plan.parameters)
    for step in plan.steps:
        _write_step(out, step, numbers)
    body = b"".join(out.parts)
    return struct.pack("<4sIQI", MAGIC, VERSION, len(body), zlib.crc32(body)) + body


def _write_slot(out: _Writer, slot: Slot) -> None:
    held = slot.contents
    out.text(slot.name)
    out.fields("2IQ", slot.kind, slot.is_output, slot.size)
    out.fields("5Ii", slot.target, slot.format, slot.width, slot.height, slot.layers, slot.transform)
    out.fields("3Ifi", held.object_type, held.data_type, held.layout, held.scale, held.zero_point)
    out.fields(f"I{len(held.shape)}I", len(held.shape), *held.shape)


def _write_step(out: _Writer, step: Step, numbers: dict[object, int]) -> None:
    out.text(step.label)
    out.fields("3I", step.kind, step.barrier, numbers.get(step.program, 0))
    out.fields("I", len(step.ranges))
    for part in step.ranges:
        out.fields("2I2Q", isinstance(part.owner, Slot), numbers[part.owner], part.offset, part.size)
    out.fields("I", len(step.textures))
    for use in step.textures:
        out.fields("3I", isinstance(use.owner, Slot), numbers[use.owner], use.access)
    out.words(step.arguments)
    out.words(step.uniforms)
