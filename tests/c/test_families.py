"""A plan file with a version for each family of GPU."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glinfer
from glinfer import DeviceLimits
from glinfer.core.plan_families import GpuFamily, families_to_bytes
from glinfer.core.plan_format import to_bytes
from glinfer.delegate.runtime.export import export_plan
from glinfer.delegate.runtime.plan_files import joined, plan_file
from glinfer.delegate.runtime.settings import Settings
from glinfer.interpreter.entry import Entry
from glinfer.native.plans import read_plans
from support.gl_processes import run_script
from support.models import SAME, ModelBuilder
from support.operands import f, given, w
from support.systems import is_angle, not_on_windows

DESKTOP = DeviceLimits(family="desktop", compute_units=1)


def layers():
    """Winograd's, the dense and the convolution kernel each take one on a desktop."""
    m = ModelBuilder()
    x = m.op("CONV_2D", f(1, 48, 48, 18), w(66, 3, 3, 18), w(66), padding=SAME)
    x = m.op(
        "MAX_POOL_2D", m.op("CONV_2D", x, w(130, 3, 3, 66), w(130), stride=4), filter_width=4, filter_height=4, stride=4
    )
    return m.build(m.op("FULLY_CONNECTED", m.op("RESHAPE", x, [9, 130]), w(700, 130), w(700)))


def version(content, limits, half=False):
    settings = Settings(limits, half, keeps_packings=True)
    return joined([export_plan(Entry(content), settings, {}, {})], settings)


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize(
    "limits",
    [DeviceLimits(), DeviceLimits.of("intel-iris-xe"), replace(DESKTOP, float16_arithmetic=True)],
    ids=["phone", "integrated", "desktop"],
)
def test_the_loader_packs_the_weights_as_the_compiler_does(limits, half):
    content = layers()
    others = [(GpuFamily(each, ("none",)), version(content, each)) for each in (DESKTOP, DeviceLimits())]
    (plan,) = version(content, limits, half)
    (read,), (plain,) = read_plans(families_to_bytes(others, [plan])), read_plans(to_bytes(plan))
    assert read.programs == plain.programs
    for got, expected in zip(read.buffers, plain.buffers, strict=True):
        if expected.is_constant:  # a sum of Winograd's may be rounded the other way
            assert (got.data != expected.data).mean() < 0.01
        else:
            assert_array_equal(got.data, expected.data)


def test_the_loader_widens_float16_weights_for_adreno():
    m, filters = ModelBuilder(), np.random.default_rng(0).normal(size=(64, 3, 3, 40)).astype(np.float16)
    content = m.build(m.op("CONV_2D", f(1, 9, 9, 40), m.op("DEQUANTIZE", given(filters).const), w(64)))
    (adreno,), portable = version(content, DeviceLimits.of("adreno-660")), version(content, DeviceLimits())
    file = families_to_bytes([(GpuFamily(DeviceLimits(), ("none",)), portable)], [adreno])
    (read,), (plain,) = read_plans(file), read_plans(to_bytes(adreno))
    assert len(file) < 1.5 * filters.nbytes < max(buffer.size for buffer in read.buffers)
    for got, expected in zip(read.buffers, plain.buffers, strict=True):
        assert_array_equal(got.data, expected.data)


def test_the_file_holds_the_weights_once():
    content = layers()
    file = plan_file(lambda own: [export_plan(Entry(content), own, {}, {})], Settings(DeviceLimits()), for_any_gpu=True)
    assert len(content) < len(file) < len(content) + 100_000


@pytest.mark.parametrize(
    ("change", "is_chosen"),
    [
        ({}, True),
        ({"renderers": ("another GPU",)}, False),
        ({"extensions": ("GL_NO_such_extension",)}, False),
        ({"limits": replace(DESKTOP, max_shared_bytes=1 << 30)}, False),
    ],
)
def test_a_device_gets_the_version_that_suits_it(context, tmp_path, change, is_chosen):
    content, x = layers(), np.random.default_rng(0).normal(size=(1, 48, 48, 18)).astype(np.float32)
    own, portable = version(content, DESKTOP), version(content, DeviceLimits())
    own[0].name, portable[0].name = "own", "portable"
    family = GpuFamily(DESKTOP, ("another GPU", context.renderer[:6]))._replace(**change)
    (tmp_path / "plan").write_bytes(families_to_bytes([(family, own)], portable))
    with (
        glinfer.load_plan(tmp_path / "plan", context=context) as plan,
        glinfer.Model(content, context=context) as model,
    ):
        assert [*plan.signatures] == ["own" if is_chosen else "portable"]
        expected = model(x)
        assert_allclose(np.asarray(plan(x)), expected, atol=1e-4 * np.abs(expected).max())


@not_on_windows("Mesa does not see the variables of a Windows process")
@pytest.mark.parametrize(
    ("renderer", "family", "registers"),
    [
        ("Adreno (TM) 610", "portable", 52),
        ("FD612", "portable", 52),
        ("ANGLE (Qualcomm, Vulkan 1.1.128 (Adreno (TM) 613 (0x06010300)))", "portable", 52),
        ("Adreno (TM) 618", "adreno", 120),
        ("FD660", "adreno", 120),
    ],
)
def test_an_adreno_with_few_registers_gets_the_portable_version(context, tmp_path, renderer, family, registers):
    def compile_for(settings):
        m = ModelBuilder()
        plan = export_plan(Entry(m.build(m.op("ABS", f(3)))), settings, {}, {})
        plan.name = settings.limits.family
        return [plan]

    if "Mesa" not in context.driver.version or is_angle(context):
        pytest.skip("only Mesa can be told to pass for another driver")
    (tmp_path / "plan").write_bytes(plan_file(compile_for, Settings(DeviceLimits()), for_any_gpu=True))
    script = """
        with glinfer.Context.headless() as context, glinfer.load_plan(sys.argv[1], context=context) as plan:
            assert np.asarray(plan(np.float32([-1, 2, -3]))).tolist() == [1, 2, 3]
            print(*plan.signatures, context.driver.limits.registers)
    """
    assert run_script(script, tmp_path / "plan", force_gl_renderer=renderer).split() == [family, str(registers)]
