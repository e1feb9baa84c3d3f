"""Phones get their own tilings, narrow storage and bounded dispatches. tests/drivers counts their registers."""

import re
from dataclasses import replace

import numpy as np
import pytest

import glinfer
from glinfer import DeviceLimits
from glinfer.core.errors import ArgumentError, DeviceError
from glinfer.core.limits import traits_of
from glinfer.delegate.compiler.kernels.direct_tiling import Tiling
from glinfer.delegate.runtime.gl import programs
from support.cases import Case, check, transformers
from support.gpu import check_on_gpu, plans_for
from support.networks import NETWORKS, conv, depthwise
from support.operands import f, given
from support.oracle import HALF_TOLERANCE

TARGETS = ["mali-g57", "adreno-610", "adreno-630", "videocore-6", "intel-uhd", "radeon-780m"]


@pytest.mark.parametrize(
    ("renderer", "family", "lanes"),
    [
        ("Mali-G57 MC2", "mali", 16),
        ("Mali-G52 r1 (Panfrost)", "mali", 8),
        ("Mali-T880", "mali", 4),
        ("ANGLE (ARM, Vulkan 1.3.231 (Mali-G715 (0xB8A20000)), Mali-G715-44.0.0)", "mali", 16),
        ("Adreno (TM) 630", "adreno", 64),
        ("FD660", "adreno", 64),
        ("V3D 4.2.14.0", "videocore", 16),
        ("Mesa Intel(R) UHD Graphics 620 (KBL GT2)", "integrated", 16),
        ("Intel(R) Iris(R) Xe Graphics", "integrated", 16),
        ("Mesa Intel(R) Arc(tm) Graphics (MTL)", "integrated", 16),
        ("Intel(R) Arc(TM) 140V GPU (16GB)", "integrated", 16),
        ("AMD Radeon Graphics (radeonsi, renoir, LLVM 15.0.6, DRM 3.49)", "integrated", 64),
        ("AMD Radeon(TM) RX Vega 10 Graphics", "integrated", 64),
        ("AMD Radeon 780M (radeonsi, gfx1103_r1, LLVM 17.0.6)", "integrated", 64),
        ("Mesa Intel(R) Arc(tm) A770 Graphics (DG2)", None, None),
        ("Intel(R) Arc(TM) B580 Graphics", None, None),
        ("AMD Radeon Graphics (radeonsi, navi33, LLVM 17.0.6)", None, None),
        ("Radeon RX Vega 56", None, None),
        ("AMD Radeon RX 6800M", None, None),
        ("PowerVR Rogue GE8320", None, None),
        ("NVIDIA H200/PCIe/SSE2", None, None),
    ],
)
def test_a_family_is_known_by_its_renderer(renderer, family, lanes):
    traits = traits_of(renderer)
    assert (traits.get("family"), traits.get("subgroup_size")) == (family, lanes)


@pytest.mark.parametrize(("model", "registers"), [(610, 52), (612, 52), (615, 120), (702, 52), (730, 120)])
def test_the_small_adrenos_get_fewer_registers(model, registers):
    assert DeviceLimits.of(f"adreno-{model}").registers == registers


def test_unknown_targets_and_families_are_named():
    with pytest.raises(ArgumentError, match=r"such as mali-g57.*but got 'mali'"):
        DeviceLimits.of("mali")
    with pytest.raises(ArgumentError, match=r"one of portable.*but got 'phone'"):
        DeviceLimits(family="phone")


@pytest.mark.parametrize("name", ["inverted_residual", "large_3x3", "packed_decoder"])
@pytest.mark.parametrize("target", TARGETS)
def test_each_target_computes_the_same(context, target, name):
    check_on_gpu(NETWORKS[name], context, limits=DeviceLimits.of(target))


@pytest.mark.parametrize(("target", "is_widened"), [("mali-g57", False), ("adreno-660", True)])
def test_float16_weights_in_float32_mode(context, target, is_widened):
    def make(m):
        filters = given(m.rng.normal(0, 0.1, (24, 3, 3, 10)).astype(np.float16)).const
        return m.op("CONV_2D", f(1, 9, 9, 10), m.op("DEQUANTIZE", filters), given(np.zeros(24, np.float32)).const)

    case, limits = Case("", make), DeviceLimits.of(target)
    check_on_gpu(case, context, limits=limits)
    assert ["from_halves" in source for source in sources_of(case, limits)] == [not is_widened]


def sources_of(case, limits, half=False):
    return [program.source for program in plans_for(case.content, limits, half)[0].programs]


@pytest.mark.parametrize(("target", "is_staged"), [("mali-g57", False), ("adreno-630", False), ("intel-iris-xe", True)])
def test_no_phone_stages_a_convolution_in_shared_memory(target, is_staged):
    case = Case("", lambda m: conv(m, m.add(f(1, 14, 14, 96)), 48, 3))
    (source,) = sources_of(case, DeviceLimits.of(target))
    assert bool(re.search(r"scratch\[own_(input|weight)", source)) == is_staged


def test_a_thread_on_a_phone_has_few_loads_in_flight(context):
    def make(m):
        x = depthwise(m, conv(m, m.add(f(1, 64, 64, 16)), 96), 5, stride=2)
        enlarged = m.op("RESIZE_BILINEAR", conv(m, m.add(f(1, 16, 16, 16)), 48), [32, 32], half_pixel_centers=True)
        return m.op("ADD", conv(m, x, 48), enlarged)

    case, limits = Case("", make), replace(DeviceLimits.of("adreno-630"), compute_units=1)
    check_on_gpu(case, context, limits=limits)
    text = "".join(sources_of(case, limits))
    tilings = [Tiling(*map(int, re.findall(r"\d+", each))) for each in re.findall(r"Tiling\(.*", text)]
    assert len(tilings) == 3 and all(t.thread_pixels + 4 * t.thread_slices <= 16 for t in tilings)
    last = tilings[-1]  # each of its results loads four pixels of the smaller picture
    assert last.k_threads > 1 or last.thread_pixels * last.thread_slices <= 5
    assert 5 < text.count("        tap = ") <= 15


def test_a_stride_shortens_the_strips_where_registers_are_few(context):
    def make(m):
        return depthwise(m, conv(m, conv(m, m.add(f(1, 56, 56, 4)), 32), 128, 3, stride=2), stride=2)

    case, texts = Case("", make), []
    for limits in DeviceLimits.of("mali-g57"), DeviceLimits():
        check_on_gpu(case, context, limits=replace(limits, compute_units=1))
        texts.append(sources_of(case, replace(limits, compute_units=1)))
    (_, on_mali, _), (*_, portable) = texts
    assert int(re.search(r"STRIP = (\d)", on_mali)[1]) < 7
    assert 3 < portable.count("        tap = ") <= 8


def test_float16_mode_halves_all_that_a_phone_stores():
    single, half = (plans_for(NETWORKS["chain"].content, DeviceLimits.of("mali-g57"), h)[0] for h in (False, True))
    assert sum(buffer.size for buffer in half.buffers) < 0.55 * sum(buffer.size for buffer in single.buffers)


@pytest.fixture
def mediump_is_float16(monkeypatch):
    """llvmpipe ignores `mediump`, so this rounds each such variable, and each product and sum of a partial sum."""

    def rounded(match):
        first, *others = (f"half16({term})" for term in match[2].split(" + ")) if "part" in match[1] else [match[2]]
        for term in others:
            first = f"half16({first} + {term})"
        return f"vec4 {match[1]} = half16({first});"

    def texts(program):
        source = re.sub(r"mediump vec4 (\w+) = (.*);", rounded, program.source)
        pairs = "unpackHalf2x16(packHalf2x16(v.xy)), unpackHalf2x16(packHalf2x16(v.zw))"
        half16 = f"vec4 half16(vec4 v) {{ return vec4({pairs}); }}"
        return source.replace("void main", half16 + "\nvoid main").encode(), program.vertex.encode()

    monkeypatch.setattr(programs, "_texts", texts)


def test_a_long_sum_of_float16_products_neither_drifts_nor_overflows(mediump_is_float16):
    def make(m):
        wide = m.op("ABS", conv(m, m.add(f(1, 4, 4, 4).within(-200, 200)), 2048))
        filters = np.random.default_rng(0).uniform(0, 0.9, (4, 1, 1, 2048)).astype(np.float32)
        filters[..., 1024:] *= -1  # the sum passes 65,504 half way, and comes back
        return m.op("CONV_2D", wide, given(filters).const, given(np.zeros(4, np.float32)).const)

    case, limits = Case("", make), DeviceLimits.of("videocore-6")
    limits = replace(limits, float16_arithmetic=True)
    assert ["mediump" in source for source in sources_of(case, limits, half=True)] == [False, True]
    assert not any("mediump" in source for source in sources_of(case, limits))
    with glinfer.Context.headless() as context:
        check_on_gpu(case, context, HALF_TOLERANCE, limits=limits, precision="float16")
    context.close()


@pytest.mark.parametrize("case", [NETWORKS["large_3x3"], NETWORKS["tied_weights"], transformers.ATTENTION[1]], ids=str)
def test_the_work_of_a_dispatch_is_bounded(context, case):
    limits = DeviceLimits(compute_units=64)
    whole = check_on_gpu(case, context, limits=limits).dispatches
    assert check_on_gpu(case, context, limits=replace(limits, max_dispatch_products=1000)).dispatches > whole


def rejecting(monkeypatch, is_rejected):
    texts = programs._texts
    monkeypatch.setattr(programs, "_texts", lambda p: (b"#error no\n", b"") if is_rejected(p.source) else texts(p))


def test_a_rejected_shader_is_tried_again_in_its_plainest_form(monkeypatch):
    monkeypatch.setenv("GLINFER_DISABLE", "chains")
    rejecting(monkeypatch, lambda source: "halo_index" in source or "next_weight" in source)
    with glinfer.GpuDelegate(cache_dir=None) as gpu:
        check(NETWORKS["inverted_residual"], [gpu])
        assert gpu.report().dispatches > 2 and not gpu.report().cpu_ops


def test_a_shader_that_is_rejected_in_every_form_gives_the_drivers_words(monkeypatch):
    rejecting(monkeypatch, lambda source: "sum0" in source)
    with glinfer.GpuDelegate(cache_dir=None) as gpu, pytest.raises(DeviceError, match=r"rejected a shader.*no"):
        check(NETWORKS["stem"], [gpu])
