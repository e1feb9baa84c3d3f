"""`glinfer inspect` on a plan, and `glinfer compile --all-signatures`."""

from importlib.metadata import version
from pathlib import Path

import pytest

from glinfer import Picture, pipeline
from glinfer.core.plan import Contents
from glinfer.core.plan_format import to_bytes
from support.commands import glinfer_command, refusal_of, result_of, save
from support.models import ModelBuilder
from support.operands import f
from support.plans import VERSION_1, every_field, mutants, sound_plan


def two_signatures(second_op="NEG"):
    m = ModelBuilder()
    other = m.subgraph()
    other.returns(other.op(second_op, other.add(f(2), "x")), signature="second")
    return save(Path("two.tflite"), m.build(m.op("ABS", m.add(f(3), "x")), signature="first"))


def test_inspect_agrees_with_compile():
    made = result_of("compile", "model.tflite", "-o", "plan", "--output-def", "rgba16f", "--precision", "float16")
    result = result_of("inspect", "plan")
    (signature,) = result["signatures"]
    assert signature == {"name": ""} | {key: made[key] for key in ("dispatches", "inputs", "outputs", "parameters")}
    assert (result["plan_format"], result["memory_bytes"] > 0) == (3, True)
    assert result["metadata"].pop("source model") and result["metadata"].pop("source checksums")
    assert result["metadata"] == {"glinfer version": version("glinfer"), "precision": "float16"}
    text = glinfer_command("inspect", "plan").out
    assert "float32 bhwc in an SSBO or host memory of 2,304 bytes" in text
    assert "bhwc4 in an rgba16f texture of 16x12" in text


def test_inspect_a_plan_of_any_size():
    pipeline(lambda frame: (1 - frame, frame[0, :, :, 0])).save("plan", Picture(), out=Picture())
    result, text = result_of("inspect", "plan"), glinfer_command("inspect", "plan").out
    assert result["memory_bytes"] is None and result["signatures"][0]["sides"] == [4, 8192]
    assert text.count("texture of any size") == 2 and "sides from 4 to 8192" in text


def test_inspect_a_plan_of_format_1():
    result = result_of("inspect", VERSION_1)
    (signature,) = result["signatures"]
    assert (result["plan_format"], result["metadata"]) == (1, {})
    assert [tensor["name"] for tensor in signature["inputs"]] == ["photo", "x"]
    assert [tensor["shape"] for tensor in signature["outputs"]] == [[1, 2, 3, 2], [1, 2, 3, 3]]
    text = glinfer_command("inspect", VERSION_1).out
    assert text.startswith("A plan of format 1\n") and "a picture in an rgba8 texture of any size" in text


def test_inspect_lists_signatures_planes_and_parameters():
    lines = glinfer_command("inspect", save(Path("plan"), to_bytes(*every_field()))).out.splitlines()
    rows = [" ".join(line.split()) for line in lines]
    assert [row.partition(":")[0] for row in rows if "dispatch" in row] == [
        "Signature first",
        "Signature zweite Signatür",
    ]
    assert "input 1 chroma [1, 2, 4, 3] a picture in an rg8 texture of any size" in rows
    assert "parameter box [2] int32" in rows


def test_inspect_escapes_the_texts_of_a_plan():
    plan = sound_plan()
    plan.name = plan.slots[0].name = "\x1b[2J"
    plan.metadata = {plan.name: plan.name}
    text = glinfer_command("inspect", save(Path("plan"), to_bytes(plan))).out
    assert "\x1b" not in text and text.count("[2J") == 4


@pytest.mark.parametrize("plan", [VERSION_1.read_bytes(), to_bytes(sound_plan())], ids=["format 1", "format 3"])
def test_inspect_says_how_a_plan_is_damaged(plan):
    for content, message in [
        (plan[:-4], "bytes after the plan's header"),
        (plan[:12], "expected a plan's header of 20 bytes, but got 12"),
        (plan[:-1] + bytes([plan[-1] ^ 1]), "its checksum is wrong"),
        (plan[:4] + b"\4" + plan[5:], "but got format 4"),
    ]:
        assert message in refusal_of("inspect", save(Path("damaged.glplan"), content))


def test_inspect_describes_or_refuses_a_plan_whose_checksum_hides_its_damage():
    plans = mutants(to_bytes(*every_field()), 100, 0)
    assert {glinfer_command("inspect", save(Path("plan"), plan)).status for plan in plans} == {0, 2}


@pytest.mark.parametrize("field", ["data_type", "layout"])
def test_inspect_refuses_a_slot_of_an_unknown_type_or_layout(field):
    plan = sound_plan()
    plan.slots[0].contents = Contents(**{"data_type": 1, field: 9})
    assert "slot 0 of the plan" in refusal_of("inspect", save(Path("plan"), to_bytes(plan)))


def test_all_signatures():
    assert result_of("compile", two_signatures(), "-o", "plan", "--all-signatures")["signatures"] == ["first", "second"]
    listed = result_of("inspect", "plan")["signatures"]
    assert [(each["name"], each["inputs"][0]["shape"]) for each in listed] == [("first", [3]), ("second", [2])]
    assert "the signature second" in glinfer_command("compile", "two.tflite", "-o", "plan", "--all-signatures").out


@pytest.mark.parametrize(
    "option", ["--signature first", "--shape 3", "--input-def bhwc4", "--output-def bhwc4", "--picture rgba8"]
)
def test_all_signatures_takes_no_option_that_is_for_one(option):
    assert "with --all-signatures" in refusal_of(
        "compile", two_signatures(), "-o", "plan", "--all-signatures", *option.split()
    )


def test_all_signatures_is_refused_if_one_needs_the_cpu():
    assert "1 HalveOnHost" in refusal_of("compile", two_signatures("HalveOnHost"), "-o", "plan", "--all-signatures")
    assert not Path("plan").exists()
