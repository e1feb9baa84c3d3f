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

#: Each part may import those after it. A module belongs to the longest of these paths that it lies in.
PARTS = (
    "api/cli",
    "api",
    "delegate/litert",
    "api/video",
    "api/media",
    "api/tasks",
    "api/vision",
    "api/pipelines",
    "delegate/runtime",
    "delegate/runtime/tensors",
    "delegate/runtime/gl",
    "native",
    "converters",
    "delegate/compiler",
    "interpreter",
    "interpreter/graph",
    "core",
)
SOURCES = [
    path
    for top in {part.split("/")[0] for part in PARTS}
    for path in (ROOT / top).rglob("*.py")
    if path.with_name("__init__.py").exists() and path.name != "__main__.py"
]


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


def module_name(path):
    folder, *inner = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(["glinfer", *[folder] * (folder != "api"), *inner]).removesuffix(".__init__")


def part_of(name):
    return max((part for part in PARTS if f"{name}.".startswith(f"{module_name(ROOT / part)}.")), key=len)


@pytest.mark.parametrize("part", PARTS)
def test_directions(part):
    paths = [path for path in SOURCES if part_of(module_name(path)) == part]
    assert paths
    for path in paths:
        for name in imports_of(path):
            assert name.split(".")[0] not in ("ai_edge_litert", "onnxruntime", "tensorflow", "OpenGL"), path
            assert not name.startswith("glinfer") or part_of(name) in PARTS[PARTS.index(part) :], f"{path}: {name}"


def test_no_module_imports_itself_through_others():
    modules = {module_name(path): path for path in SOURCES}
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports_of(path)} - {module}
        for module, path in modules.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) > len(modules)  # it raises for a cycle


def test_no_module_reaches_into_the_private_attributes_of_another():
    for path in SOURCES:
        nodes = [*ast.walk(ast.parse(path.read_text()))]
        attributes = [node for node in nodes if isinstance(node, ast.Attribute) and re.match(r"_[a-z]", node.attr)]
        own = {node.attr for node in attributes if ast.unparse(node.value) in ("self", "cls")}
        own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)} | {"_replace", "_asdict", "_fields"}
        assert {node.attr for node in attributes} <= own, path


#: Each of the compiler's folders may import those before it.
COMPILER = ["devices", "options", "ir", "codegen", "kernels", "lowering", "passes", "work", "emit", "compile"]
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
sys.modules.update(dict.fromkeys(["OpenGL", "glinfer.delegate.runtime.gl", "glinfer.native"]))  # these now raise
import glinfer
from glinfer.cli.main import main
glinfer.Interpreter("model.tflite").allocate_tensors()
assert not main("run model.tflite in.npy --cpu -o out.npy".split())
del sys.modules["glinfer.native"]  # which takes the fingerprints that a plan holds
sys.exit(main("compile model.tflite -o plan".split()))
"""
    call(sys.executable, "-c", script, cwd=tmp_path)
    assert np.load(tmp_path / "out.npy").tolist() == [-1, -2]
    assert (tmp_path / "plan").read_bytes().startswith(b"GLPL")
