"""Imports run one way, and the interpreter needs no GL."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import numpy as np
import pytest

from support.commands import ROOT, call, save
from support.models import single_op
from support.operands import f

MAY_IMPORT = {
    "api": {"litert", "vision", "pipelines", "delegate", "native", "converters", "gl", "interpreter", "core"},
    "litert": {"delegate", "native", "interpreter", "core"},
    "vision": {"pipelines", "converters", "gl", "interpreter", "core"},
    "pipelines": {"delegate", "converters", "gl", "interpreter", "core"},
    "delegate": {"converters", "gl", "native", "interpreter", "core"},
    "converters": {"gl", "native", "core"},
    "gl": {"native", "core"},
    "native": {"core"},
    "interpreter": {"core"},
    "core": set(),
}


def imports_of(path):
    """As absolute names, with those inside functions."""
    folder, *inner = path.relative_to(ROOT).parent.parts
    package = ".".join(["glinfer", *[folder] * (folder != "api"), *inner])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_directions(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths
    for path in paths:
        for name in imports_of(path):
            top, part, *_ = (*name.split("."), "")
            assert top not in ("ai_edge_litert", "tensorflow", "OpenGL"), path
            if top == "glinfer":
                assert (part if part in MAY_IMPORT else "api") in MAY_IMPORT[folder] | {folder}, f"{path}: {name}"


def module_name(path):
    folder, *inner = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(["glinfer", *[folder] * (folder != "api"), *inner]).removesuffix(".__init__")


def test_no_module_imports_itself_through_others():
    modules = {module_name(path): path for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py")}
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports_of(path)} - {module}
        for module, path in modules.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) > len(modules)  # it raises for a cycle


#: Each of the compiler's folders may import those before it.
COMPILER = ["devices", "options", "ir", "codegen", "kernels", "lowering", "passes", "layers", "emit", "compile"]
IMPURE = re.compile(r"(os|sys|threading|concurrent|time|glinfer\.core\.(debug|disk_cache|hashing|switches))\b")


@pytest.mark.parametrize("position", range(len(COMPILER)), ids=COMPILER)
def test_the_compiler_is_a_pure_function(position):
    part = ROOT / "delegate" / "compiler" / COMPILER[position]
    allowed = (
        "glinfer.core.",
        "glinfer.interpreter.",
        *(f"glinfer.delegate.compiler.{p}." for p in COMPILER[: position + 1]),
    )
    for path in part.rglob("*.py") if part.is_dir() else [part.with_suffix(".py")]:
        for name in imports_of(path):
            assert not IMPURE.match(name) and (name.startswith(allowed) or "glinfer" not in name), f"{path}: {name}"


def test_the_interpreter_and_the_compiler_work_with_no_gl(tmp_path):
    save(tmp_path / "model.tflite", single_op("NEG", f(2)))
    np.save(tmp_path / "in.npy", [1.0, 2.0])
    script = """
import sys
sys.modules["OpenGL"] = sys.modules["glinfer.gl"] = sys.modules["glinfer.native"] = None  # importing them raises
import glinfer
from glinfer._cli.main import main
glinfer.Interpreter("model.tflite").allocate_tensors()
assert not main("run model.tflite in.npy --cpu -o out.npy".split())
del sys.modules["glinfer.native"]  # which takes the fingerprints that a plan holds
sys.exit(main("compile model.tflite -o plan".split()))
"""
    call(sys.executable, "-c", script, cwd=tmp_path)
    assert np.load(tmp_path / "out.npy").tolist() == [-1, -2]
    assert (tmp_path / "plan").read_bytes().startswith(b"GLPL")
