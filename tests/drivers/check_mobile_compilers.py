"""The small form of `python -m benchmarks.mobile`. `make test-drivers` runs it, as it fetches Mesa and qemu."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.mobile import compilers, cycles
from benchmarks.mobile.plans import limits_of, plan_of, shaders_of
from benchmarks.models import Layers
from glinfer import DeviceLimits
from tests.support.operands import f

HEAD = "layout(local_size_x = 64) in;\nlayout(std430, binding = 0) buffer Data { vec4 data[]; };\n"


def holding(count):
    """A shader whose loop keeps `count` vectors alive."""
    loads = "".join(f"vec4 v{i} = data[at + {i}u];\n" for i in range(count))
    steps = "".join(f"v{i} += v{(i + 1) % count} * data[i];\n" for i in range(count))
    stores = "".join(f"data[at + {i}u] = v{i};\n" for i in range(count))
    loop = f"for (uint i = 0u; i < at; i++) {{\n{steps}}}\n"
    return f"{HEAD}void main() {{\nuint at = gl_LocalInvocationID.x;\n{loads}{loop}{stores}}}"


@pytest.fixture(scope="module", autouse=True)
def installed():
    compilers.install()


@pytest.mark.parametrize("gpu", compilers.GPUS)
def test_spills_and_rejections_are_seen(gpu):
    too_many = 52 if gpu.startswith("adreno") else 17  # many more would take Mali's compiler minutes
    sources = [holding(2), HEAD + "void main() { nothing(); }", holding(too_many)]
    small, rejected, large = compilers.statistics(gpu, sources)
    assert (small.spills, small.fills, small.failed) == (0, 0, False)
    assert rejected.failed and "nothing" in rejected.text
    assert large.spills > 0 and large.fills > 0
    assert 0 < small.registers < large.registers
    assert 0 < small.instructions < large.instructions


@pytest.mark.parametrize("flags", [["--portable"], ["--targeted", "--precision", "float16"]], ids=" ".join)
def test_a_small_network_compiles_for_every_gpu(flags, tmp_path):
    m = Layers()
    x = m.conv(m.add(f(1, 32, 32, 3)), 16, 3, 2, "RELU6")
    (tmp_path / "small.tflite").write_bytes(m.classifier(m.conv(m.depthwise(m.conv(x, 48), 1), 16)))
    command = [sys.executable, "-m", "benchmarks.mobile", tmp_path / "small.tflite", *flags]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True, check=True)
    rows = [line.split() for line in printed.stdout.splitlines()[2:]]
    assert [row[1] for row in rows] == list(compilers.GPUS)
    for _, gpu, shaders, spilling, failed, *_, modelled in rows:
        assert int(shaders) > 1 and spilling == failed == "0", gpu
        assert (modelled != "-") == (gpu in cycles.MACHINES)


@pytest.mark.parametrize("gpu", compilers.GPUS)
def test_layers_with_many_loads_do_not_spill(gpu):
    m = Layers()
    x = m.depthwise(m.conv(m.add(f(1, 64, 64, 16)), 96), 2, 5)
    enlarged = m.op("RESIZE_BILINEAR", m.conv(m.add(f(1, 16, 16, 16)), 48), [32, 32], half_pixel_centers=True)
    wide = m.conv(m.conv(m.op("ADD", m.conv(x, 48), enlarged), 256), 256)
    strided = m.conv(m.conv(m.conv(m.add(f(1, 28, 28, 4)), 256), 256, 3, 2), 4)
    model = m.build(wide, strided, m.conv(m.depthwise(m.conv(m.add(f(1, 65, 65, 4)), 72), 2), 4))
    for limits in limits_of(gpu), DeviceLimits():
        shaders = shaders_of(plan_of(model, limits, "float32"))
        results = compilers.statistics(gpu, list(shaders))
        assert not [label for label, each in zip(shaders.values(), results, strict=True) if each.spills or each.failed]


def summing(trips, test="true"):
    loop = f"for (uint i = at; i < {trips}u * gl_NumWorkGroups.y + at; i++) sum += data[i];"
    start = "uint at = gl_LocalInvocationID.x; vec4 sum = vec4(0.0);"
    return f"{HEAD}void main() {{ {start} if ({test}) {loop} data[at] = sum; }}"


@pytest.mark.parametrize("gpu", cycles.MACHINES)
def test_cycles_follow_the_threads_and_their_trips(gpu):
    sources = [summing(500), summing(1000), summing(1000, "gl_WorkGroupID.x < 4200u")]
    short, long, some = compilers.statistics(gpu, sources)
    machine, whole = cycles.MACHINES[gpu], cycles.cycles_of(gpu, long, 7 * 4200, 0)
    assert whole.loads == pytest.approx(7 * 4200 * 64 * 1000 / machine.cores / machine.pipes["loads"], rel=0.01)
    assert cycles.cycles_of(gpu, short, 7 * 4200, 0).total == pytest.approx(whole.total / 2, rel=0.01)
    assert cycles.cycles_of(gpu, some, 7 * 4200, 0).loads == pytest.approx(whole.loads / 7, rel=0.02)


@pytest.mark.parametrize("gpu", cycles.MACHINES)
def test_too_few_threads_cost_more_for_the_same_work(gpu):
    short, long = compilers.statistics(gpu, [summing(500), summing(48_000)])
    assert cycles.cycles_of(gpu, long, 1, 0).total > 4 * cycles.cycles_of(gpu, short, 96, 0).total


def large_convolution(precision, size):
    m = Layers()
    model = m.build(m.conv(m.conv(m.conv(m.add(f(1, 70, 70, 4)), 128), 128, size), 4))
    source = plan_of(model, limits_of("mali-g57"), precision).steps[1].program.source
    (shader,) = compilers.statistics("mali-g57", [source])
    return source, shader


def test_the_instructions_that_are_read_add_up_to_the_compilers_summary():
    _, shader = large_convolution("float32", 3)
    loops = cycles.counts_by_loop("mali-g57", shader)
    for pipe, word, rate in ("fma", "fma", 64), ("cvt", "cvt", 64), ("sfu", "sfu", 16), ("loads", "ls", 1):
        assert sum(loop[pipe] for loop in loops) == float(re.search(rf"([\d.]+) {word},", shader.text)[1]) * rate


@pytest.mark.parametrize(
    ("precision", "size", "most"),
    [("float32", 1, 0.1), ("float32", 3, 0.1), ("float16", 1, 0.053), ("float16", 3, 0.063)],
)
def test_the_loads_for_each_multiply_add_on_mali(precision, size, most):
    source, shader = large_convolution(precision, size)
    products = 4 * len(re.findall(r"w\d_\d_\d \* a", source))
    assert cycles.counts_by_loop("mali-g57", shader)[-1]["loads"] / products <= most
    assert shader.spills == 0
