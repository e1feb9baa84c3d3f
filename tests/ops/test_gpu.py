import collections
import os
import re
import subprocess

import pytest

from glinfer.core.limits import DeviceLimits
from glinfer.delegate.compiler.lowering import LOWERINGS
from glinfer.delegate.compiler.lowering.registry import CUSTOM
from glinfer.interpreter.graph.ops.registry import DEFINITIONS
from glinfer.interpreter.readers.tflite.schema import OP_NAMES
from support.cases import CASES
from support.gpu import check_on_gpu, plans_for, share
from support.oracle import HALF_TOLERANCE
from support.random_graphs import random_case
from support.systems import IS_WINDOWS

RANDOM_GRAPHS = [random_case(seed) for seed in range(int(os.environ.get("GLINFER_RANDOM_GRAPHS", 200)))]
#: These read a small tensor backwards, from which NVIDIA's driver loaded zeros.
RANDOM_GRAPHS += [random_case(seed) for seed in (1552, 1592) if seed >= len(RANDOM_GRAPHS)]
#: LiteRT's build for Windows refuses the first, and sums the second's zero points otherwise than its build for Linux.
MISJUDGED_ON_WINDOWS = {"REDUCE_MAX-qint8[3x5]-[1]-out=qint8", "SCATTER_ND-int32[6x1]-qint8[6x5]-[3,5]"}
BITWISE_OPERATOR = re.compile(r"(?<!&)&(?!&)|(?<!\|)\|(?!\|)|[~^]|<<|>>")
JUDGED = [case for case in CASES if not (IS_WINDOWS and case.name in MISJUDGED_ON_WINDOWS)]


def slow_after_the_first(cases, count):
    """Marks a case as slow once each of its ops has had `count` cases, so that `make test` still meets every op."""
    seen = collections.Counter()
    for case in cases:
        kinds = {op.kind for op in case.builder.graph.ops}
        yield pytest.param(case, marks=[pytest.mark.slow] if all(seen[kind] >= count for kind in kinds) else [])
        seen.update(kinds)


@pytest.mark.parametrize("case", list(slow_after_the_first(JUDGED + share(RANDOM_GRAPHS, 16), 3)), ids=str)
def test_on_es(context, case):
    check_on_gpu(case, context)


@pytest.mark.slow
@pytest.mark.parametrize("case", JUDGED + share(RANDOM_GRAPHS, 16), ids=str)
def test_on_es_with_the_least_limits_and_in_float16(context, case, every_size_is_halved):
    """One test checks both, because they share many shaders, which the context then compiles only once."""
    check_on_gpu(case, context, limits=DeviceLimits())
    check_on_gpu(case, context, HALF_TOLERANCE, precision="float16")


@pytest.mark.slow
@pytest.mark.parametrize("case", share(JUDGED, 8) + share(RANDOM_GRAPHS, 96), ids=str)
def test_on_desktop_gl(desktop_context, case):
    check_on_gpu(case, desktop_context)


def test_every_lowering_has_a_case_that_must_stay_on_the_gpu():
    """tests/pipelines and tests/vision have the internal ops, and test_custom_ops.py has a custom op's GPU form."""
    in_files = {kind for kind in LOWERINGS.keys() - {CUSTOM} if not DEFINITIONS[kind].internal}
    assert in_files <= {op.kind for case in CASES if not case.cpu_only for op in case.builder.graph.ops}
    assert len(LOWERINGS.keys() & OP_NAMES.values()) >= 129


@pytest.mark.slow
@pytest.mark.toolchain
@pytest.mark.parametrize("version", ["310 es", "430"])
def test_baseline_shaders_are_valid_glsl(baseline_shaders, version, tmp_path):
    names = [f"{number}.comp" for number in range(len(baseline_shaders))]
    for name, source in zip(names, baseline_shaders, strict=True):
        (tmp_path / name).write_text(f"#version {version}\nprecision highp float;\nprecision highp int;\n{source}")
    result = subprocess.run(["glslangValidator", *names], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert not [line for line in result.stdout.splitlines() if not line.endswith(".comp")], result.stdout[-4000:]
    assert result.returncode == 0


@pytest.mark.slow
@pytest.mark.toolchain
def test_bitwise_ops_on_vectors_go_through_the_macros(baseline_shaders, tmp_path):
    """Or else the workaround for Mali would miss them. The syntax tree has the type of each operation."""
    macros = "".join(f"#define BIT_{name}(a, b) ((a) + (b))\n" for name in ("AND", "OR", "XOR", "SHL", "SHR"))
    preamble = f"#version 310 es\nprecision highp float;\nprecision highp int;\n{macros}#define BIT_NOT(a) (a)\n"
    seen, names = set(), []
    for source in sorted(baseline_shaders, key=len):
        lines = {re.sub(r"\d+", "0", line) for line in source.splitlines() if BITWISE_OPERATOR.search(line)}
        if lines - seen:
            seen |= lines
            names.append(f"{len(names)}.comp")
            (tmp_path / names[-1]).write_text(preamble + source)
    result = subprocess.run(
        ["glslangValidator", "-i", *names], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    operations = re.findall(
        r"(?im)^\S+ +(?:bitwise \w+|\w+-or|\w+[- ]shift|and second|or second|exclusive or).*", result.stdout
    )
    assert len(operations) > len(names) > 0
    assert [operation for operation in operations if "vector" in operation] == []


@pytest.fixture(scope="module")
def baseline_shaders():
    plans = [plan for case in CASES + share(RANDOM_GRAPHS, 4) for plan in plans_for(case.content)]
    sources = sorted({step.program.source for plan in plans for step in plan.steps if step.program})
    assert len(sources) > len(CASES) / 2
    assert all(map(str.isascii, sources))
    return sources
