"""`glinfer doctor`: its checks are today's kernels, they pass, and a driver that is wrong fails them."""

import re
import sys
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_uint, c_void_p, string_at

import pytest
from doctor.checks import make_checks
from doctor.generate import TARGET, heading

from glinfer.native import create, ffi, lib
from support.commands import call, glinfer_command, refusal_of
from support.gl_stand_ins import standing_in, table_of
from support.gl_state import busy_application, count_objects, snapshot


def diagnose(context):
    """The report's line for each check that failed."""
    text = ffi.new("char[]", 16384)
    count = create("int", lib.gi_doctor, context.native, text, len(text))
    failed = dict(re.findall(r"(?m)^  (.*?) +FAILED +(.*)", ffi.string(text).decode()))
    assert len(failed) == count
    return failed


def miscompiling(context, changes):
    """The driver compiles each shader with these replacements in its text."""
    kind = CFUNCTYPE(None, c_uint, c_int, POINTER(c_void_p), POINTER(c_int))
    real = CFUNCTYPE(None, c_uint, c_int, POINTER(c_char_p), c_void_p)(table_of(context).ShaderSource)

    def shader_source(shader, count, parts, lengths):
        text = b"".join(string_at(parts[i], lengths[i] if lengths else -1) for i in range(count)).decode()
        for pattern, replacement in changes.items():
            text = re.sub(pattern, replacement, text)
        real(shader, 1, c_char_p(text.encode()), None)

    return standing_in(context, ShaderSource=kind(shader_source))


def test_the_built_in_checks_are_what_the_compiler_makes_now():
    checks = make_checks()
    assert TARGET.read_text("ascii").startswith(heading(checks)), "they are stale: run `make doctor-checks`"


def test_the_command_reports_the_driver_and_passes(context):
    status, out, _ = glinfer_command("doctor")
    assert status == 0, out
    assert context.renderer in out and context.driver.version in out
    assert re.search(rf"shared memory +{context.limits.max_shared_bytes}\n", out)
    assert out.count(" ok ") == 11 and out.endswith("All 11 checks passed\n")
    assert "99" in refusal_of("doctor", "--device", 99)


def test_an_application_notices_nothing(es):
    with busy_application():
        before = snapshot(), count_objects()
        assert diagnose(es) == {}
        assert (snapshot(), count_objects()) == before


def test_each_wrong_kernel_fails_its_own_check(context):
    changes = {
        r"\b5\.25\b": "5.24",  # a coefficient of Winograd's transform
        r"\b1000\b": "1001",  # a modulus
        r"\bpackHalf2x16\(": "0xFFC0FFC0u & packHalf2x16(",
        r"\binversesqrt\(": "uintBitsToFloat(0x7FC00000u) * inversesqrt(",
        r"vec4 peak_of": "unknown peak_of",
    }
    with miscompiling(context, changes):
        failed = diagnose(context)
    in_float16 = {"float16 storage", "float16 arithmetic"}
    assert set(failed) == {"Winograd convolution", "integer and bit ops", "layer norm", "attention", *in_float16}
    assert "nan" in failed["layer norm"]
    assert "rejected a shader" in failed["attention"]


def test_a_driver_that_computes_nothing_fails_every_check(context):
    if "Mesa" not in context.driver.version:
        pytest.skip("only Mesa can be told to compute nothing")
    out = call(sys.executable, "-m", "glinfer", "doctor", status=1, GALLIUM_NOOP=1, force_gl_renderer="Mali-G76")
    assert "11 of 11 checks FAILED" in out
    assert re.search(r"known faults .*clip_query", out)
