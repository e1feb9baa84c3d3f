"""The library as it is built and installed, and the C programs of the examples and the docs."""

import re
import shlex

import numpy as np
import pytest
from PIL import Image

import glinfer
from support.c_library import HEADER
from support.commands import ROOT, call, make, save
from support.gl_layouts import define
from support.gl_models import load, segmenter
from support.gl_objects import make_buffer, make_texture
from support.models import ModelBuilder
from support.operands import U8, f, of
from support.oracle import assert_agree, oracle, run
from support.systems import not_on_windows

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
WHOLE_SAMPLE, *FUNCTION_SAMPLES = re.findall(r"(?s)```c\n(.*?)```", (ROOT / "docs/c-api.md").read_text())


@pytest.mark.parametrize("options", [(), ("--for-this-device",), ("--precision", "float16")])
def test_run_plan_agrees_with_python(build, compiled, context, tmp_path, options):
    m = ModelBuilder()
    stored, x = m.add(of(U8, 7)), m.add(f(1, 9, 5, 3))
    content = m.build(
        m.op("MAXIMUM", stored, m.add(of(U8, 7).const)), m.op("CONV_2D", x, f(6, 3, 3, 3).const, f(6).const)
    )
    inputs = m.draw_inputs()
    source = save(tmp_path / "in", b"".join(array.tobytes() for array in inputs))
    assert call(build / "run_plan", compiled(content, *options), source, tmp_path / "out") == ""

    limits = None if "--for-this-device" in options else glinfer.DeviceLimits()
    gpu, net = load(content, context, limits=limits, precision="float16" if "float16" in options else "float32")
    with gpu:
        assert (tmp_path / "out").read_bytes() == b"".join(array.tobytes() for array in run(net, inputs))


def test_run_plan_leaves_the_output_alone_after_a_failure(build, compiled, tmp_path):
    plan, output = compiled(segmenter()), save(tmp_path / "out", b"earlier")
    for size in (2303, 2305):
        message = call(build / "run_plan", plan, save(tmp_path / "in", bytes(size)), output, status=1)
        assert re.match(f"expected 2304 bytes in .*, but got (at least )?{size}", message)
    assert "GLPL" in call(build / "run_plan", tmp_path / "in", tmp_path / "in", output, status=1)
    assert output.read_bytes() == b"earlier"


def check_whole_sample(folder, compiled, *flags, **variables):
    compiled(segmenter()).rename(folder / "model.glplan")
    call("cc", "-std=c99", *STRICT, save(folder / "sample.c", WHOLE_SAMPLE.encode()), *flags, "-o", folder / "sample")
    (mask,) = run(oracle(segmenter()), [np.zeros((1, 12, 16, 3), np.float32)])
    assert_agree(np.float32([call(folder / "sample", cwd=folder, **variables)]), mask.reshape(-1)[:1])


@not_on_windows("it needs the compiler's tools")
def test_the_sample_in_the_docs(build, compiled, tmp_path):
    check_whole_sample(tmp_path, compiled, f"-I{HEADER.parent}", build / "libglinfer.a", "-ldl", "-lpthread")


@pytest.mark.toolchain
def test_installs_for_pkg_config(build, compiled, tmp_path):
    prefix = tmp_path / "a prefix"
    make(build, "install", f"PREFIX={prefix}")
    flags = call("pkg-config", "--cflags", "--libs", "glinfer", PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    check_whole_sample(tmp_path, compiled, *shlex.split(flags), LD_LIBRARY_PATH=prefix / "lib")
    assert "libglinfer.so.1" in call("readelf", "-d", tmp_path / "sample")
    assert (prefix / "lib/libglinfer.a").is_file()


@pytest.mark.toolchain
def test_links_from_cpp(build, tmp_path):
    main = "int main() { return infer(nullptr, nullptr, new GLsync, nullptr) != GLINFER_BAD_ARGUMENT; }"
    source = save(tmp_path / "sample.cpp", ("".join(FUNCTION_SAMPLES) + main).encode())
    libraries = build / "libglinfer.a", "-ldl", "-lpthread"
    call("g++", "-std=c++11", *STRICT, f"-I{HEADER.parent}", source, *libraries, "-o", tmp_path / "sample")
    assert call(tmp_path / "sample") == ""


@not_on_windows("it needs the compiler's tools")
def test_exports_only_its_header(build):
    declared = set(re.findall(r"GLINFER_API [^(]*\b(glinfer_\w+)\(", HEADER.read_text()))
    for table, name in (("--dynamic", "libglinfer.so"), ("--extern-only", "libglinfer.a")):
        assert set(re.findall(r"(?m)^\w+ \w (\S+)$", call("nm", table, "--defined-only", build / name))) == declared


@not_on_windows("it needs the compiler's tools")
def test_has_no_global_state_and_neither_prints_nor_aborts(build):
    writable = re.findall(
        r"(?m)^\.(?:data|bss|tdata|tbss)(?!\.rel\.ro)\S*\s+(\d+)", call("size", "-A", build / "libglinfer.a")
    )
    assert set(writable) == {"0"}
    used = call("nm", "--undefined-only", build / "libglinfer.a")
    assert "dlopen" in used
    assert not re.findall(r"\b_*(abort|exit|assert_fail|v?f?printf|f?puts|perror|stdout|stderr)(_chk)?\b", used)


@pytest.mark.toolchain
def test_cross_compiles_for_aarch64(tmp_path):
    make(tmp_path, "lib", "CC=aarch64-linux-gnu-gcc", "CFLAGS=-O1 -Werror")
    for name in ("libglinfer.so", "libglinfer.a", "run_plan"):
        assert "AArch64" in call("readelf", "-h", tmp_path / name)


@pytest.mark.toolchain
def test_render_and_run_agrees_with_python(build, compiled, es, tmp_path):
    make(build, build / "render_and_run", "CFLAGS=-O2 -Werror")
    content = segmenter(240, 320)
    call(build / "render_and_run", compiled(content, "--picture", "rgba8", "--output-def", "rgba8"), tmp_path / "a.ppm")
    scene, mask, tinted = np.split(np.asarray(Image.open(tmp_path / "a.ppm")), 3, axis=1)
    assert scene[0, 0, 2] > 200 > scene[-1, 160, 2], "the sky is at the top"

    tensor = glinfer.GpuTensor(make_buffer(4 * scene.size), define(), (1, *scene.shape))
    glinfer.image_to_tensor(make_texture("RGB8", scene), tensor)
    ((share,),) = run(oracle(content), [tensor.numpy()])
    assert np.ptp(share) > 0.05
    np.testing.assert_allclose(mask[..., :1], 255 * share, rtol=0, atol=1)
    np.testing.assert_allclose(tinted, share * scene + (1 - share) * [25.5, 153, 76.5], rtol=0, atol=1.5)
