"""glinfer_doctor. tests/doctor has the tests of its checks."""

import sys

import pytest

from support.c_library import Refusal, checked, ffi
from support.commands import call
from support.systems import not_on_windows


def test_the_report_is_cut_to_its_room(lib, es):
    whole, short = ffi.new("char[]", 16384), ffi.new("char[]", b"?" * 40)
    checked(lib.glinfer_doctor, lib.GLINFER_CURRENT_CONTEXT, whole, len(whole))
    assert es.renderer.encode() in ffi.string(whole) and ffi.string(whole).endswith(b"checks passed\n")
    checked(lib.glinfer_doctor, lib.GLINFER_HEADLESS_CONTEXT, short, 30)
    assert ffi.unpack(short, 40) == ffi.string(whole)[:29] + b"\0" + b"?" * 10


def test_refusals(lib):
    report = ffi.new("char[]", b"left over")
    with pytest.raises(Refusal, match=r"BAD_ARGUMENT.*`report`"):
        checked(lib.glinfer_doctor, lib.GLINFER_HEADLESS_CONTEXT, ffi.NULL, 1)
    with pytest.raises(Refusal, match=r"BAD_STATE.*current"):
        checked(lib.glinfer_doctor, lib.GLINFER_CURRENT_CONTEXT, report, len(report))
    assert ffi.string(report) == b""


@not_on_windows("Mesa does not see the variables of a Windows process")
def test_wrong_results_are_a_device_fault(lib, build, context):
    if "Mesa" not in context.driver.version:
        pytest.skip("only Mesa can be told to compute nothing")
    script = (
        "import ctypes, sys; error = ctypes.create_string_buffer(1024);"
        "print(ctypes.CDLL(sys.argv[1]).glinfer_doctor(2, None, ctypes.c_size_t(0), error), error.value.decode())"
    )
    printed = call(sys.executable, "-c", script, build / "libglinfer.so", GALLIUM_NOOP=1)
    assert printed.startswith(f"{lib.GLINFER_DEVICE_FAULT} expected every check to pass, but 11 failed")
