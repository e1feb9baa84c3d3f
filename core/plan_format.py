"""Plans as bytes: a `.glplan` file. docs/c-api.md describes the format, and native/plan.c is its only reader."""

import functools
import struct
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import astuple
from typing import TypeVar

from .plan import Buffer, NamedParameter, Plan, Range, Slot, Step, Uniform

Item = TypeVar("Item")

MAGIC = b"GLPL"
VERSION = 3


class _Writer:
    """Little-endian fields, each a multiple of four bytes long."""

    def __init__(self) -> None:
        self.parts: list[bytes | memoryview] = []

    def fields(self, layout: str, *values: float) -> None:
        self.parts.append(struct.pack("<" + layout, *values))

    def blob(self, data: bytes | memoryview) -> None:
        self.fields("Q", len(data))
        self.parts += [data, bytes(-len(data) % 4)]

    def texts(self, *texts: str) -> None:
        for text in texts:
            self.blob(text.encode() + b"\0")

    def uniforms(self, uniforms: Sequence[Uniform]) -> None:
        self.fields("I" + "iII" * len(uniforms), len(uniforms), *(part for uniform in uniforms for part in uniform))

    def section(self, tag: bytes, write: Callable[[], object], *, is_required: bool = True) -> None:
        """A reader skips a section that it does not know, unless it is required."""
        start = len(self.parts)
        write()
        self.parts.insert(start, struct.pack("<4sIQ", tag, is_required, sum(map(len, self.parts[start:]))))

    def table(
        self, tag: bytes, items: Collection[Item], write: Callable[[Item], object], *, is_required: bool = True
    ) -> None:
        def write_all() -> None:
            self.fields("I", len(items))
            for item in items:
                write(item)

        if items:
            self.section(tag, write_all, is_required=is_required)


def to_bytes(*signatures: Plan, with_sources: bool = True, with_data: bool = True) -> bytes:
    """A caller that makes the programs or the buffers itself can leave out their sources or their data."""
    whole = Plan(steps=[step for plan in signatures for step in plan.steps])
    programs, buffers, textures = whole.programs, whole.buffers, whole.textures
    tables: list[Sequence[object]] = [programs, buffers, textures, *(plan.slots for plan in signatures)]
    numbers = {item: number for table in tables for number, item in enumerate(table)}
    out = _Writer()
    out.table(b"PROG", programs, lambda program: out.texts(program.source * with_sources, program.vertex))
    out.table(b"BUFF", buffers, lambda buffer: _write_buffer(out, buffer, with_data))
    status_words = [buffer for buffer in buffers if buffer.messages]
    out.table(b"STAT", status_words, lambda word: _write_status_word(out, word, numbers[word]), is_required=False)
    out.table(b"TEXT", textures, lambda texture: out.fields("4I", *astuple(texture)))
    out.table(b"META", signatures[0].metadata.items(), lambda item: out.texts(*item), is_required=False)
    out.section(b"LOOP", lambda: out.fields("I", max(plan.loop_budget for plan in signatures)))
    for plan in signatures:
        _write_signature(out, plan, numbers)
    checksum = functools.reduce(lambda so_far, part: zlib.crc32(part, so_far), out.parts, 0)
    return b"".join([struct.pack("<4sIQI", MAGIC, VERSION, sum(map(len, out.parts)), checksum), *out.parts])


def _write_signature(out: _Writer, plan: Plan, numbers: dict[object, int]) -> None:
    out.section(b"SIGN", lambda: out.texts(plan.name))
    out.table(b"SLOT", plan.slots, lambda slot: _write_slot(out, slot))
    out.table(b"PARM", plan.parameters, lambda value: out.fields("i", value))
    out.table(b"NAME", plan.named_parameters, lambda named: _write_name(out, named), is_required=False)
    out.table(b"STEP", plan.steps, lambda step: _write_step(out, step, numbers))


def _write_buffer(out: _Writer, buffer: Buffer, with_data: bool) -> None:
    out.fields("Q", buffer.size)
    out.blob(buffer.data.data.cast("B") if with_data and buffer.data is not None else b"")
    out.texts(buffer.name)
    out.fields("I", buffer.is_state)


def _write_status_word(out: _Writer, word: Buffer, number: int) -> None:
    out.fields("I", number)
    out.texts("\n".join(word.messages))


def _write_name(out: _Writer, parameter: NamedParameter) -> None:
    out.texts(parameter.name)
    out.fields("3I", parameter.first, parameter.size, parameter.is_int)


def _write_slot(out: _Writer, slot: Slot) -> None:
    held = slot.contents
    out.texts(slot.name)
    out.fields("2IQ", slot.kind, slot.is_output, slot.size)
    out.fields("5Ii", slot.target, slot.format, slot.width, slot.height, slot.layers, slot.transform)
    out.fields("3Ifi", held.object_type, held.data_type, held.layout, held.scale, held.zero_point)
    out.fields(f"I{len(held.shape)}I", len(held.shape), *held.shape)
    out.fields("I", slot.plane)


def _write_step(out: _Writer, step: Step, numbers: dict[object, int]) -> None:
    out.texts(step.label)
    out.fields("3I", step.kind, step.barrier, numbers.get(step.program, 0))
    _write_ranges(out, step.ranges, numbers)
    out.fields("I", len(step.textures))
    for use in step.textures:
        out.fields("3I", isinstance(use.owner, Slot), numbers[use.owner], use.access)
    out.uniforms(step.arguments)
    out.uniforms(step.uniforms)
    out.fields("I", sum(part.written << position for position, part in enumerate(step.ranges)))
    _write_ranges(out, step.touched[len(step.ranges) :], numbers)


def _write_ranges(out: _Writer, ranges: Sequence[Range], numbers: dict[object, int]) -> None:
    out.fields("I", len(ranges))
    for part in ranges:
        out.fields("2I2Q", isinstance(part.owner, Slot), numbers[part.owner], part.offset, part.size)
