"""Plans that are damaged, or that contradict themselves, are refused before any GL call."""

import dataclasses
import re
import struct

import pytest

from glinfer.converters.texture_formats import TEXELS, TEXTURE_EXTERNAL_OES
from glinfer.core.plan import (
    Contents,
    Origin,
    Uniform,
)
from glinfer.core.plan_format import to_bytes
from support.c_library import CModel, Refusal
from support.commands import ROOT, call, make, save
from support.gl_models import doubler, segmenter
from support.plans import HEADER_SIZE, VERSION_1, VERSION_3, every_field, mutants, sound_plan
from support.systems import IS_WINDOWS


def change(item, **fields):
    vars(item).update(fields)


def change_contents(slot, **fields):
    slot.contents = dataclasses.replace(slot.contents, **fields)


def change_range(step, position, **fields):
    step.ranges = tuple(part._replace(**fields) if i == position else part for i, part in enumerate(step.ranges))


FAULTS = [
    ("pixels that do not fit", lambda p: change_range(p.steps[1], 0, size=92)),
    ("pixels that do not fit", lambda p: change(p.steps[1], arguments=(Uniform(0x1908), Uniform(0x1401)))),
    (
        "pixels that do not fit",
        lambda p: change(p.steps[1], arguments=(Uniform(0x1908, Origin.PARAMETER), Uniform(0x1406))),
    ),
    ("range outside", lambda p: change_range(p.steps[1], 0, offset=420)),
    ("copies over an input", lambda p: change(p.steps[0], ranges=p.steps[0].ranges[::-1])),
    ("over its own source", lambda p: change(p.steps[0], ranges=p.steps[1].ranges * 2)),
    ("no fixed number", lambda p: change(p.steps[2], arguments=(Uniform(1, Origin.PARAMETER),) * 3)),
    ("does not exist", lambda p: change(p.steps[2], uniforms=(Uniform(0, Origin.PARAMETER, 8),))),
    ("does not exist", lambda p: change(p.slots[0], transform=1)),
    ("does not fit its shape", lambda p: change(p.slots[0], size=100)),
    ("does not fit its shape", lambda p: change_contents(p.slots[0], shape=(1 << 30, 1 << 30, 1 << 30, 2, 3, 4))),
    ("does not fit its shape", lambda p: change_contents(p.slots[0], data_type=2)),
    ("does not fit its shape", lambda p: change_contents(p.slots[1], shape=(1, 3, 2, 4))),
    ("does not fit its shape", lambda p: change_contents(p.slots[1], shape=(25,), layout=1)),
    ("unknown data type", lambda p: change_contents(p.slots[0], data_type=6)),
    ("wrong object type", lambda p: change_contents(p.slots[0], object_type=2)),
    ("unknown texture format", lambda p: change(p.slots[1], format=1)),
    ("writes to an external", lambda p: change(p.slots[1], target=TEXTURE_EXTERNAL_OES)),
    ("not a model's input or output", lambda p: change(p.slots[0], contents=Contents())),
    ("not a model's input or output", lambda p: p.slots.reverse()),
]


@pytest.mark.parametrize(("message", "spoil"), FAULTS)
def test_contradictions(lib, message, spoil):
    plan = sound_plan()
    spoil(plan)
    with pytest.raises(Refusal, match="BAD_PLAN: .*" + message):
        CModel(lib, to_bytes(plan))


def test_knows_every_texture_format_that_python_does(lib):
    for texel in TEXELS.values():
        plan = sound_plan(texel)
        if not texel.holds_tensors:
            with pytest.raises(Refusal, match="BAD_PLAN: slot 1"):
                CModel(lib, to_bytes(plan))
            plan.slots[1].contents = Contents(2)
        with pytest.raises(Refusal, match="no GL context is current"):  # the first thing wrong after the plan
            CModel(lib, to_bytes(plan))


def test_files_that_are_no_whole_plan(lib, tmp_path):
    plan = to_bytes(sound_plan())
    for content, message in [
        (b"", 'begins with "GLPL"'),
        (doubler(2), 'begins with "GLPL"'),
        (plan[:-4], f"expected {len(plan) - HEADER_SIZE} bytes"),
        (plan[:-1] + b"\1", "checksum"),
        (plan[:4] + b"\4" + plan[5:], "format 1 to 3, but got format 4"),
    ]:
        with pytest.raises(Refusal, match="BAD_PLAN: .*" + message):
            CModel(lib, save(tmp_path / "plan", content))
    for path, message in [
        (tmp_path / "missing", "No such file"),
        (tmp_path, "denied" if IS_WINDOWS else "Is a directory"),
    ]:
        with pytest.raises(Refusal, match="BAD_PLAN: could not read .*" + message):
            CModel(lib, path)


def test_software_refuses_a_plan_with_longer_loops(lib, es):
    plan = sound_plan()
    plan.loop_budget = 1 << 24
    try:
        with CModel(lib, to_bytes(plan)):
            message = ""
    except Refusal as refusal:
        message = str(refusal)
    assert ("compile it for any device" in message) if es.is_software else not message


@pytest.mark.slow
@pytest.mark.toolchain
def test_mutations_under_sanitizers(tmp_path, compiled):
    flags = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    make(tmp_path, tmp_path / "libglinfer.a", "CFLAGS=" + " ".join(flags))
    program = tmp_path / "load_plans"
    sources = ROOT / "tests/c/load_plans.c", tmp_path / "libglinfer.a"
    call("cc", *flags, f"-I{ROOT}/native", *sources, "-ldl", "-lpthread", "-o", program)

    def outcomes(mode, plans, options):
        stream = save(tmp_path / "plans", b"".join(struct.pack("=Q", len(plan)) + plan for plan in plans))
        return re.findall(r"(?m)^(refused|accepted|ran)$", call(program, mode, stream, ASAN_OPTIONS=options))

    in_memory = compiled(doubler(1, 2, 3, 3), "--output-def", "float16,bhwc4").read_bytes()
    textured = compiled(segmenter(), "--picture", "external", "--output-def", "r8").read_bytes()
    plans = [*mutants(in_memory, 1500, 1), *mutants(textured, 1500, 2), *mutants(to_bytes(sound_plan()), 2000, 3)]
    plans += [*mutants(VERSION_1.read_bytes(), 1000, 4), *mutants(to_bytes(*every_field()), 1000, 5)]
    plans += mutants(VERSION_3.read_bytes(), 1000, 6)
    parsed = outcomes("parse", plans, "detect_leaks=1")
    assert len(parsed) == 8000
    assert 800 < parsed.count("accepted") < 7200

    # What the loader accepts has to be safe to run. Drivers keep memory until the process ends.
    accepted = [plan for plan, outcome in zip(plans, parsed, strict=True) if outcome == "accepted"][:40]
    assert outcomes("run", accepted, "detect_leaks=0:allocator_may_return_null=1").count("ran") > 10
