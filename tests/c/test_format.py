"""The sections of a plan, and reading a plan of any format back into Python."""

import dataclasses
import struct

import numpy as np
import pytest

from glinfer.core.errors import ModelError
from glinfer.core.limits import DeviceLimits
from glinfer.core.plan import SlotKind
from glinfer.core.plan_format import to_bytes
from glinfer.delegate.runtime.export import export_plan
from glinfer.delegate.runtime.plan_files import joined
from glinfer.delegate.runtime.settings import Settings
from glinfer.interpreter.entry import Entry
from glinfer.native.plans import read_plans
from support.c_library import CModel, Refusal
from support.gl_models import doubler, segmenter
from support.plans import HEADER_SIZE, VERSION_1, every_field, with_body


def plain(item):
    """As values that compare by their contents."""
    if dataclasses.is_dataclass(item):
        return {name: plain(value) for name, value in vars(item).items()}
    return [plain(part) for part in item] if isinstance(item, list | tuple | np.ndarray) else item


def sections_of(plan):
    sections, start = [], HEADER_SIZE
    while start < len(plan):
        end = start + 16 + struct.unpack_from("<Q", plan, start + 8)[0]
        sections.append(plan[start:end])
        start = end
    return sections


def section(tag, contents, *, is_required):
    return struct.pack("<4sIQ", tag, is_required, len(contents)) + contents + bytes(-len(contents) % 4)


def with_one_more(plan, extra):
    """The file with this section in each place where it could stand."""
    sections = sections_of(plan)
    return [with_body(plan, b"".join([*sections[:at], extra, *sections[at:]])) for at in range(len(sections) + 1)]


def test_every_field_is_read_back():
    written = every_field()
    first, second = read = read_plans(to_bytes(*written))
    assert plain(read) == plain(written)
    assert {buffer.name for buffer in first.buffers if buffer in second.buffers} == {"weights", "state"}


def test_a_plan_for_one_gpu_is_written_again_byte_for_byte(compiled):
    content = compiled(segmenter(), "--picture", "external", "--output-def", "r8", "--target", "mali-g57").read_bytes()
    assert to_bytes(*read_plans(content)) == content


def test_a_default_plan_is_read_as_its_portable_version(compiled):
    settings = Settings(DeviceLimits())
    portable = to_bytes(*joined([export_plan(Entry(segmenter()), settings, {}, {})], settings))
    content = compiled(segmenter()).read_bytes()
    assert [part[:4] for part in sections_of(content)].count(b"WHEN") >= 3
    (read,) = read_plans(content)
    del read.metadata["source model"], read.metadata["source checksums"]
    assert to_bytes(read) == portable


def test_format_1_is_read():
    (plan,) = read_plans(VERSION_1.read_bytes())
    assert [(slot.kind, slot.is_output, slot.contents.shape) for slot in plan.slots] == [
        (SlotKind.TEXTURE, False, (1, 2, 3, 3)),
        (SlotKind.MEMORY, False, (1, 2, 3, 3)),
        (SlotKind.MEMORY, True, (1, 2, 3, 2)),
        (SlotKind.TEXTURE, True, (1, 2, 3, 3)),
    ]
    assert (plan.name, plan.metadata, plan.named_parameters, plan.loop_budget) == ("", {}, [], 65535)
    assert plan.programs and all("void main()" in program.source for program in plan.programs)
    assert plain(read_plans(to_bytes(plan))) == plain([plan])


def test_only_metadata_and_the_names_of_parameters_are_optional():
    assert {part[:4] for part in sections_of(to_bytes(*every_field())) if not part[4]} == {b"META", b"NAME"}


@pytest.mark.parametrize("contents", [b"", b"SIGN", b"seven b"])
def test_an_unknown_optional_section_is_skipped(contents):
    plan = to_bytes(*every_field())
    for longer in with_one_more(plan, section(b"NEXT", contents, is_required=False)):
        assert to_bytes(*read_plans(longer)) == plan


def test_a_plan_with_an_unknown_optional_section_runs(lib, es, compiled):
    first, *_, last = with_one_more(compiled(doubler(2)).read_bytes(), section(b"NEXT", b"news", is_required=False))
    for plan in (first, last):
        with CModel(lib, plan) as model:
            model.run([np.float32([1, 2])], [result := np.zeros(2, np.float32)])
        assert result.tolist() == [3, 5]


def test_an_unknown_required_section_is_refused(lib):
    for plan in with_one_more(to_bytes(*every_field()), section(b"NEXT", b"news", is_required=True)):
        with pytest.raises(Refusal, match=r"BAD_PLAN: .*only a later release"):
            CModel(lib, plan)
        with pytest.raises(ModelError, match="only a later release"):
            read_plans(plan)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "no signature"),
        (section(b"LOOP", bytes(8), is_required=True), "longer than its contents"),
        (section(b"LOOP", b"", is_required=True), "runs past the end"),
        (section(b"NEXT", bytes(8), is_required=False)[:-4], "runs past the end"),
    ],
    ids=["empty", "too long", "too short", "cut off"],
)
def test_malformed_sections(body, message):
    with pytest.raises(ModelError, match=message):
        read_plans(with_body(to_bytes(*every_field()), body))
