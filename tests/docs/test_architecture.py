"""What docs/architecture.md prints for its MobileNet block is what the compiler prints."""

import re

import pytest

from glinfer import DeviceLimits
from glinfer.core import debug
from glinfer.delegate.compiler.passes import PASSES
from support.cases import Case
from support.commands import ROOT
from support.gpu import plans_for
from support.networks import conv, depthwise
from support.operands import f

PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")


def inverted_residual(m):
    x = m.add(f(1, 56, 56, 24))
    wide = depthwise(m, conv(m, x, 144, activation="RELU6"), activation="RELU6")
    return m.op("ADD", conv(m, wide, 24), x)


@pytest.fixture
def plan(monkeypatch, capsys):
    monkeypatch.setenv("GLINFER_DEBUG", "lowering,fusion,memory,1")
    (plan,) = plans_for(Case("", inverted_residual).content, DeviceLimits.of("intel-iris-xe"))
    debug.show(plan)
    return plan


def test_the_ir_and_the_steps_are_as_printed(plan, capsys):
    assert "".join(re.findall(r"(?s)```text\n(glinfer: .*?)```", PAGE)) == capsys.readouterr().err


def test_the_accessors_are_those_of_the_second_shader(plan):
    (sample,) = re.findall(r"(?s)```glsl\n(.*?)```", PAGE)
    assert [text for text in sample.split("\n\n") if text not in plan.steps[1].program.source] == []
    assert len(plan.steps[1].ranges) == 4


def test_the_passes_are_listed_in_their_order():
    table = PAGE.partition("| Pass | Does |")[2].partition("\n\n")[0]
    assert re.findall(r"(?m)^\| `(\w+)` \|", table) == [entry.name for entry in PASSES]
