"""The bytecode of shader templates is kept from one process to the next."""

import sys

import jinja2
import pytest

from glinfer.core import shaders


@pytest.fixture
def template(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)
    (tmp_path / "sum.glsl").write_text("{{ x + 1 }}")
    return tmp_path / "sum.glsl"


def render_anew(template):
    shaders._environment.cache_clear()
    return shaders.render(template, x=1)


def test_a_template_is_compiled_once(template, monkeypatch):
    assert render_anew(template) == "2"
    monkeypatch.delattr(jinja2.Environment, "compile")
    assert render_anew(template) == "2"


def test_an_edited_template_and_damaged_bytecode_are_compiled_again(template):
    render_anew(template)
    template.write_text("{{ x + 2 }}")
    assert render_anew(template) == "3"
    (entry,) = template.with_name("__pycache__").iterdir()
    entry.write_bytes(entry.read_bytes()[:30])
    assert render_anew(template) == "3"


def test_bytecode_that_cannot_be_written(template):
    template.with_name("__pycache__").touch()
    assert render_anew(template) == "2"


def test_nothing_is_written_if_python_writes_no_bytecode(template, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert render_anew(template) == "2"
    assert list(template.parent.iterdir()) == [template]
