"""Plans as bytes: a `.glplan` file. docs/c-api.md describes the format, and native/plan.c is its only reader."""

import functools
import struct
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import astuple
from typing import TypeVar

from .plan import Buffer, NamedParameter, Plan, Program, Range, Slot, Step, Uniform
from .size_formulas import Formula, Operator
from .sizes import PictureSymbol

Item = TypeVar("Item")

MAGIC = b"GLPL"
VERSION = 3


class Writer:
    """Little-endian fields, each a multiple of four bytes long."""

    def __init__(self) -> None:
        self.parts: list[bytes | memoryview] = []

    def fields(self, layout: str, *values: float) -> None:
        """A size that follows from pictures is written as zero. The section SIZE gives it."""
        self.parts.append(struct.pack("<" + layout, *(0 if type(each) is PictureSymbol else each for each in values)))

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


class Bulk:
    """Writes the programs and the data of the buffers. plan_families.py has another way."""

    def __init__(self, with_sources: bool = True, with_data: bool = True) -> None:
        self._with_sources, self._with_data = with_sources, with_data

    def write_programs(self, out: Writer, programs: Sequence[Program]) -> None:
        out.table(b"PROG", programs, lambda program: out.texts(program.source * self._with_sources, program.vertex))

    def write_buffers(self, out: Writer, buffers: Sequence[Buffer]) -> None:
        out.table(b"BUFF", buffers, lambda buffer: _write_buffer(out, buffer, self._with_data))


def to_bytes(*signatures: Plan, with_sources: bool = True, with_data: bool = True) -> bytes:
    """A caller that makes the programs or the buffers itself can leave out their sources or their data."""
    write_plans(out := Writer(), signatures, Bulk(with_sources, with_data))
    return with_header(out)


def with_header(out: Writer) -> bytes:
    checksum = functools.reduce(lambda so_far, part: zlib.crc32(part, so_far), out.parts, 0)
    return b"".join([struct.pack("<4sIQI", MAGIC, VERSION, sum(map(len, out.parts)), checksum), *out.parts])


def write_plans(out: Writer, signatures: Sequence[Plan], bulk: Bulk) -> None:
    whole = Plan(steps=[step for plan in signatures for step in plan.steps])
    programs, buffers, textures = whole.programs, whole.buffers, whole.textures
    tables: list[Sequence[object]] = [programs, buffers, textures, *(plan.slots for plan in signatures)]
    numbers = {item: number for table in tables for number, item in enumerate(table)}
    bulk.write_programs(out, programs)
    bulk.write_buffers(out, buffers)
    status_words = [buffer for buffer in buffers if buffer.messages]
    out.table(b"STAT", status_words, lambda word: _write_status_word(out, word, numbers[word]), is_required=False)
    out.table(b"TEXT", textures, lambda texture: out.fields("4I", *astuple(texture)))
    out.table(b"META", signatures[0].metadata.items(), lambda item: out.texts(*item), is_required=False)
    out.section(b"LOOP", lambda: out.fields("I", max(plan.loop_budget for plan in signatures)))
    for plan in signatures:
        _write_signature(out, plan, numbers)
        if plan.pictures:
            out.section(b"SIZE", functools.partial(_write_sizes, out, plan, numbers))


def _write_signature(out: Writer, plan: Plan, numbers: dict[object, int]) -> None:
    out.section(b"SIGN", lambda: out.texts(plan.name))
    out.table(b"SLOT", plan.slots, lambda slot: _write_slot(out, slot))
    out.table(b"PARM", plan.parameters, lambda value: out.fields("i", value))
    out.table(b"NAME", plan.named_parameters, lambda named: _write_name(out, named), is_required=False)
    out.table(b"STEP", plan.steps, lambda step: _write_step(out, step, numbers))


def _write_sizes(out: Writer, plan: Plan, numbers: dict[object, int]) -> None:
    """The pictures; the formulas, each after its operands; and the fields that they give."""
    rows: dict[object, tuple[int, int, int, int]] = {}

    def row_of(formula: Formula) -> int:
        key = formula.number if formula.operator == Operator.NUMBER else formula
        if key not in rows:
            first, second = map(row_of, formula.operands) if formula.operands else (formula.number, 0)
            rows[key] = len(rows), formula.operator, first, second
        return rows[key][0]

    fields = [
        (*place, row_of(size.formula)) for *place, size in _sizes_in(plan, numbers) if type(size) is PictureSymbol
    ]
    out.fields("I", len(plan.pictures))
    for slot, least, most in plan.pictures:
        out.fields("3I", numbers[slot], least, most)
    out.fields("I" + "IqI" * len(rows), len(rows), *(field for row in rows.values() for field in row[1:]))
    out.fields(f"{1 + 4 * len(fields)}I", len(fields), *(part for field in fields for part in field))


def _sizes_in(plan: Plan, numbers: dict[object, int]) -> Iterator[tuple[int, int, int, int]]:
    """The kind of field, as plan_types.h numbers them, the number of its record, that of its item, and its value."""
    yield from ((0, numbers[buffer], 0, buffer.size) for buffer in plan.buffers)
    for number, slot in enumerate(plan.slots):
        yield from ((kind, number, 0, size) for kind, size in enumerate((slot.size, slot.width, slot.height), 1))
        yield from ((4, number, axis, size) for axis, size in enumerate(slot.contents.shape))
    for number, step in enumerate(plan.steps):
        for item, part in enumerate(step.ranges):
            yield from ((5, number, item, part.offset), (6, number, item, part.size))
        for kind, listed in ((7, step.arguments), (8, step.uniforms)):
            yield from ((kind, number, item, each.value) for item, each in enumerate(listed))


def _write_buffer(out: Writer, buffer: Buffer, with_data: bool) -> None:
    out.fields("Q", buffer.size)
    out.blob(buffer.data.data.cast("B") if with_data and buffer.data is not None else b"")
    out.texts(buffer.name)
    out.fields("I", buffer.is_state)


def _write_status_word(out: Writer, word: Buffer, number: int) -> None:
    out.fields("I", number)
    out.texts("\n".join(word.messages))


def _write_name(out: Writer, parameter: NamedParameter) -> None:
    out.texts(parameter.name)
    out.fields("3I", parameter.first, parameter.size, parameter.is_int)


def _write_slot(out: Writer, slot: Slot) -> None:
    held = slot.contents
    out.texts(slot.name)
    out.fields("2IQ", slot.kind, slot.is_output, slot.size)
    out.fields("5Ii", slot.target, slot.format, slot.width, slot.height, slot.layers, slot.transform)
    out.fields("3Ifi", held.object_type, held.data_type, held.layout, held.scale, held.zero_point)
    out.fields(f"I{len(held.shape)}I", len(held.shape), *held.shape)
    out.fields("I", slot.plane)


def _write_step(out: Writer, step: Step, numbers: dict[object, int]) -> None:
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


def _write_ranges(out: Writer, ranges: Sequence[Range], numbers: dict[object, int]) -> None:
    out.fields("I", len(ranges))
    for part in ranges:
        out.fields("2I2Q", isinstance(part.owner, Slot), numbers[part.owner], part.offset, part.size)
