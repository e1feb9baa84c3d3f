"""Each fault of native/faults.c is forced on. Its workaround must reach the driver, and leave the results right."""

import contextlib
import re
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_uint

import numpy as np
import pytest

from glinfer import Context, GlinferError
from glinfer.delegate.runtime.gl.programs import program_cache
from glinfer.native import ffi, lib
from support.cases import CASES
from support.commands import ROOT
from support.gl_models import doubler, get_output, load, segmenter, set_input
from support.gl_stand_ins import standing_in, table_of
from support.gpu import check_on_gpu
from support.models import single_op
from support.operands import F16, f
from support.oracle import assert_agree, oracle, run

BITS = {ffi.string(name).decode(): 1 << i for i in range(32) if (name := lib.gi_fault_name(1 << i))}
MALI = "readonly_buffers vector_bits"
RENDERERS = {
    f"clip_query {MALI}": ["Mali-G51", "Mali-G72 MP3", "Mali-G76"],
    f"timers {MALI}": ["Mali-T880", "Mali-G31"],
    MALI: ["Mali-G7", "Mali-G720", "Mali-G510", "Mali-G715-Immortalis MC11", "Immortalis-G925"],
    "vector_bits": ["ANGLE (ARM, Vulkan 1.3.0 (Mali-G76), Mali-G76)"],
    "timers barrier_flush": ["Adreno (TM) 418", "Adreno (TM) 540"],
    "timers": ["Adreno (TM) 505", "SVGA3D; LLVM;", "NVIDIA Tegra"],
    "program_binaries": ["PowerVR Rogue GE8320"],
    "half_rounding": ["AMD Radeon Graphics (radeonsi, renoir, ACO)", "Radeon RX 580 Series (POLARIS10)"],
    "external_yuv": ["ANGLE (Intel, Mesa Intel(R) UHD Graphics 620 (KBL GT2), OpenGL ES 3.2)"],
    "": ["", "Mali-G72 (Panfrost)", "FD540", "Adreno (TM) 630", "PowerVR B-Series BXM-8-256", "NVIDIA H200/PCIe/SSE2"],
}
#: Their shaders have bitwise ops on vectors.
WITH_BITS = ["BITWISE_XOR", "RIGHT_SHIFT", "FLOOR_MOD", "GATHER", "MEAN-int32", "TOPK_V2-int32"]


@contextlib.contextmanager
def forcing(names, api=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLINFER_FAULTS", names)
        context = Context.headless(api=api) if api else Context.headless()
    with contextlib.closing(context):
        yield context


@contextlib.contextmanager
def editing_shaders(context, edit):
    """The driver compiles what `edit` makes of each shader's whole text."""
    real = CFUNCTYPE(None, c_uint, c_int, POINTER(c_char_p), POINTER(c_int))(table_of(context).ShaderSource)

    def shader_source(shader, count, parts, lengths):
        text = b"".join(parts[i] if lengths[i] < 0 else parts[i][: lengths[i]] for i in range(count))
        real(shader, 1, (c_char_p * 1)(edit(text.decode()).encode()), None)

    with standing_in(context, ShaderSource=type(real)(shader_source)):
        yield


def check_doubler(context, cache_dir=None):
    """Gives the number of programs that the context has compiled."""
    gpu, net = load(doubler(3), context, cache_dir=cache_dir)
    with gpu:
        set_input(net, np.float32([1, 2, 3]))
        net.invoke()
        assert get_output(net).tolist() == [3, 5, 7]
    return program_cache(context).compilations


def cast_to_halves(x, context):
    gpu, net = load(single_op("CAST", f(*x.shape), out=F16), context, cache_dir=None)
    with gpu:
        assert not gpu.report().cpu_ops
        return run(net, [x])[0]


@pytest.fixture(scope="module", params=["gles", "gl"])
def faulty(request):
    with forcing(",".join(BITS), request.param) as context:
        yield context


@pytest.fixture
def sound(context):
    """For a test that shows what happens with no workaround."""
    if lib.gi_faults_of(context.driver.renderer.encode()):
        pytest.skip("this driver has faults of its own")


@pytest.mark.parametrize(("names", "renderers"), RENDERERS.items(), ids=RENDERERS)
def test_faults_are_known_by_the_renderer(names, renderers):
    expected = sum(BITS[name] for name in names.split())
    assert [name for name in renderers if lib.gi_faults_of(name.encode()) != expected] == []


def test_the_manual_has_a_row_for_each_fault():
    assert re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs" / "driver-faults.md").read_text("utf-8")) == list(BITS)


@pytest.mark.parametrize("wrong", ["timer", "timers2"])
def test_an_unknown_name_is_refused(wrong):
    message = f'expected GLINFER_FAULTS to name some of clip_query, .*external_yuv, but got "{wrong}"'
    with pytest.raises(GlinferError, match=message), forcing(f" clip_query, {wrong},timers"):
        pass


@pytest.mark.parametrize(("name", "unused"), [("clip_query", "ClipControl"), ("timers", "QueryCounter")])
def test_a_broken_extension_is_not_used(sound, name, unused):
    with forcing(name, "gl") as context:
        assert [each for each in ("ClipControl", "QueryCounter") if not getattr(table_of(context), each)] == [unused]


def test_a_driver_that_rejects_readonly_buffers_gets_none(sound):
    def rejecting(text):
        return text.replace(" readonly buffer", " readonly buffer\n#ifndef readonly\n#error no readonly\n#endif\n")

    with forcing("") as context, editing_shaders(context, rejecting), pytest.raises(GlinferError, match="no readonly"):
        check_doubler(context)
    with forcing("readonly_buffers") as context, editing_shaders(context, rejecting):
        check_doubler(context)


def test_a_driver_that_miscompiles_vector_and_gets_none(sound):
    """As on Mali, an AND of vectors gives one of its operands."""

    def miscompiling(text):
        return text.replace("((a) & (b))", "(b)")

    case = next(case for case in CASES if case.name.startswith("LOGICAL_AND"))
    with forcing("") as context, editing_shaders(context, miscompiling), pytest.raises(AssertionError):
        check_on_gpu(case, context)
    with forcing("vector_bits") as context, editing_shaders(context, miscompiling):
        check_on_gpu(case, context)


def test_halves_round_to_nearest_even_where_the_driver_truncates(sound):
    def truncating(text):
        cut = "uint cut(vec2 v) { return packHalf2x16(uintBitsToFloat(floatBitsToUint(v) & 0xFFFFE000u)); }\n"
        cut += "" if "#define packHalf2x16" in text else "#define packHalf2x16 cut\n"
        return text.replace("precision highp int;\n", "precision highp int;\n" + cut, 1)

    # Every finite half, the ties between them and the floats beside those, and what lies beyond them.
    halves = np.append(np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32), np.float32(65536))
    ties = (halves[:-1] + halves[1:]) / 2
    beyond = np.float32([1e-30, 1e30, np.inf, np.nan])
    x = np.concatenate([halves, ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, np.float32(1e9)), beyond])
    x = np.stack([x, -x])
    with np.errstate(over="ignore"):
        expected = x.astype(np.float16)

    def rounded(names):
        with forcing(names) as context, editing_shaders(context, truncating):
            return cast_to_halves(x, context)

    assert not np.array_equal(rounded(""), expected, equal_nan=True)
    result = rounded("half_rounding")
    np.testing.assert_array_equal(result, expected)
    assert (np.signbit(result) == np.signbit(expected))[~np.isnan(x)].all()


@pytest.mark.parametrize("names", ["", "barrier_flush"])
def test_a_flush_follows_each_barrier_only_where_it_must(sound, names):
    image, calls = np.random.default_rng(0).random((1, 12, 16, 3), np.float32), []

    def noting(context, name, letter, *types):
        real = CFUNCTYPE(None, *types)(getattr(table_of(context), name))
        return {name: type(real)(lambda *arguments: (calls.append(letter), real(*arguments))[1])}

    with forcing(names) as context:
        gpu, net = load(segmenter(), context)
        with (
            gpu,
            standing_in(
                context,
                **noting(context, "MemoryBarrier", "B", c_uint),
                **noting(context, "Flush", "F"),
                **noting(context, "DispatchCompute", "D", c_uint, c_uint, c_uint),
            ),
        ):
            assert_agree(run(net, [image])[0], run(oracle(segmenter()), [image])[0])
    assert {"B", "D"} <= set(calls)
    assert bool(re.search("B(?!F)", "".join(calls))) == (not names)


@pytest.fixture
def compilations(sound, tmp_path):
    """The number of programs that a new context compiles, with one cache for all."""

    def compilations(names):
        with forcing(names) as context:
            return check_doubler(context, tmp_path)

    if not compilations("") or compilations(""):
        pytest.skip("this driver has no program binaries")
    return compilations


def test_program_binaries_are_neither_read_nor_written(compilations, tmp_path):
    before = {path: path.stat().st_ino for path in tmp_path.glob("*.glcache")}
    assert compilations("program_binaries") > 0
    assert {path: path.stat().st_ino for path in tmp_path.glob("*.glcache")} == before


def test_the_cache_keeps_programs_with_a_workaround_apart(compilations):
    assert compilations("readonly_buffers") > 0
    assert compilations("readonly_buffers") == compilations("") == 0
    assert compilations("half_rounding,timers") == 0, "neither changes this shader"


@pytest.mark.parametrize(
    "case", [next(case for case in CASES if case.name.startswith(op)) for op in WITH_BITS], ids=str
)
def test_ops_are_right_with_every_fault_forced_on(faulty, case):
    check_on_gpu(case, faulty)


def test_halves_are_right_with_every_fault_forced_on(faulty):
    x = np.float32([1 + 3 / 2048, -1e-6, 65519])
    assert cast_to_halves(x, faulty).tolist() == x.astype(np.float16).tolist()
