"""Some drivers refuse a shader with any other character, even in a comment."""

import ast

import numpy as np

import glinfer
from glinfer.native.plans import read_plans
from support.commands import ROOT
from support.models import ModelBuilder
from support.operands import f

FOLDERS = "api", "converters", "core", "delegate", "examples"


def files(*patterns):
    return [path for folder in FOLDERS for pattern in patterns for path in (ROOT / folder).rglob(pattern)]


def test_templates_are_ascii():
    paths = files("*.glsl", "*.frag", "*.vert")
    assert len(paths) > 30
    assert [path.name for path in paths if not path.read_bytes().isascii()] == []


def test_glsl_comments_in_python_strings_are_ascii():
    nodes = [node for path in files("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    assert [text for text in texts if ("//" in text or "/*" in text) and not text.isascii()] == []


def test_no_name_reaches_a_shader(context, tmp_path):
    m = ModelBuilder()
    y = m.op("SOFTMAX", m.op("ADD", m.add(f(1, 4), "größe × 2"), m.add(f(4).const, "偏置")))
    y.name = "résultat"
    model = glinfer.Model(m.build(y, signature="clé"), context=context)

    @glinfer.pipeline(context=context)
    def größe(données, échelle):
        return {"résultat": model(données) * échelle}

    größe.save(tmp_path / "plan", np.ones((1, 4), np.float32), 2.0)
    (plan,) = read_plans((tmp_path / "plan").read_bytes())
    sources = [step.program.source for step in plan.steps if step.program]
    assert sources and all(map(str.isascii, sources))
