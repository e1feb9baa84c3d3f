import re
import tomllib

from packaging.requirements import Requirement

from support.commands import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
FOLDERS = "api", "converters", "core", "delegate", "interpreter", "native"
MODULES = {"pillow": "PIL", "PyOpenGL": "OpenGL"}


def test_the_library_imports_all_that_it_requires():
    source = "".join(path.read_text("utf-8") for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))
    imported = set(re.findall(r"(?m)^\s*(?:from|import) (\w+)", source))
    names = [Requirement(line).name for line in PROJECT["dependencies"]]
    assert [name for name in names if MODULES.get(name, name) not in imported] == []


def test_every_extra_allows_the_pyopengl_that_pyrender_pins():
    wanted = [Requirement(line) for lines in PROJECT["optional-dependencies"].values() for line in lines]
    assert {each.specifier.contains("3.1.0") for each in wanted if each.name == "PyOpenGL"} == {True}
