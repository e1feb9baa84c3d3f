"""The commands other than `run`, and what all have in common."""

import dataclasses
import errno
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import termios
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import glinfer
from glinfer.interpreter.graph.ops import DEFINITIONS
from support.commands import ROOT, glinfer_command, refusal_of, result_of, save
from support.gl_models import doubler, segmenter
from support.metadata import with_metadata
from support.models import VALID, ModelBuilder
from support.operands import Q8, f, of, w


def partly_on_the_host():
    m = ModelBuilder()
    half = m.op("HalveOnHost", m.op("ABS", m.add(f(2, 3), "x")))
    return save(Path("mixed.tflite"), m.build(m.op("NEG", half), signature="main"))


def test_the_samples_in_the_docs():
    Image.open("photo.png").save("photo.jpg")
    save(Path("model.tflite"), with_metadata(Path("model.tflite").read_bytes(), [0], [255]))
    (sample,) = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/command-line.md").read_text())
    for line in sample.splitlines():
        status, out, err = glinfer_command(*shlex.split(line)[1:])
        assert status == 0 and out, err
    assert Path("model.glplan").read_bytes().startswith(b"GLPL")


def test_devices():
    listed = result_of("devices")["devices"]
    assert listed == [dataclasses.asdict(device) for device in glinfer.list_devices()]
    assert result_of("inspect", "model.tflite", "--device", listed[0]["index"])["renderer"] == listed[0]["renderer"]
    assert "but got 99" in refusal_of("inspect", "model.tflite", "--device", 99)


def test_inspect_says_what_runs_where():
    result = result_of("inspect", partly_on_the_host())
    assert [op["name"] for op in result["gpu_ops"]] == ["ABS", "NEG"]
    ((name, position, reason),) = (op.values() for op in result["cpu_ops"])
    assert (name, position) == ("HalveOnHost", 1)
    assert (result["inputs"][0]["shape"], result["signatures"], result["dispatches"]) == ([2, 3], ["main"], 2)
    assert f"HalveOnHost  {reason}" in glinfer_command("inspect", "mixed.tflite").out


def test_open_sizes():
    m = ModelBuilder()
    y = m.op("CONV_2D", m.add(f(1, 1, 1, 3), "x", (1, 2)), w(2, 3, 3, 3), w(2), padding=VALID)
    model = save(Path("open.tflite"), m.build(m.op("RESHAPE", y, [2, 4])))
    assert "open as [1, -1, -1, 3]" in glinfer_command("inspect", model).out
    assert "Give them with --shape" in refusal_of("bench", model)
    assert result_of("inspect", model, "--shape", "x=1,4,4,3")["outputs"][0]["shape"] == [2, 4]
    assert "position or name (0, x), but got 'y'" in refusal_of("inspect", model, "--shape", "y=1")
    assert "sizes such as" in refusal_of("inspect", model, "--shape", "1,-1")
    assert "max_memory_bytes" in refusal_of("bench", model, "--shape", "1,999999,999999,3")


def test_signatures():
    m = ModelBuilder()
    other = m.subgraph()
    other.returns(other.op("NEG", other.add(f(2), "x")), signature="negate")
    model = save(Path("two.tflite"), m.build(m.op("ABS", m.add(f(3))), signature="fold"))
    np.save("a.npy", [1.0, 2.0])
    assert result_of("run", model, "a.npy", "--signature", "negate")["runs"][0]["outputs"][0]["values"] == [-1, -2]
    assert result_of("compile", model, "-o", "plan", "--signature", "negate")["inputs"][0]["bytes"] == 8
    assert result_of("bench", model, "--runs", 1, "--signature", "negate")["gpu_ops"] == 1
    assert "['fold', 'negate']" in refusal_of("inspect", model, "--signature", "other")


def test_bundles():
    with zipfile.ZipFile("tasks.task", "w") as bundle:
        bundle.writestr("mask.tflite", segmenter())
        bundle.writestr("twice.tflite", doubler(7))
    assert re.search(r"--member .*mask.tflite, twice.tflite", refusal_of("inspect", "tasks.task"))
    assert result_of("inspect", "tasks.task", "--member", "twice.tflite")["inputs"][0]["shape"] == [7]


def test_compare_agrees_on_mixed_and_quantised_models():
    result = result_of("compare", partly_on_the_host())
    assert [tensor["op"] for tensor in result["tensors"]] == ["ABS", "NEG"]
    assert (result["diverges"], result["first_divergence"]) == (False, None)
    m = ModelBuilder()
    x = m.add(of(Q8, 40))
    (tensor,) = result_of("compare", save(Path("q.tflite"), m.build(m.op("MUL", x, x))))["tensors"]
    assert (tensor["unit"], tensor["tolerance"]) == ("steps", 1)


@pytest.mark.parametrize("fault", [0.01, np.nan])
def test_compare_names_only_the_op_at_fault(monkeypatch, fault):
    m = ModelBuilder()
    model = save(Path("m.tflite"), m.build(m.op("NEG", m.op("EXP", m.op("ABS", m.add(f(9)))))))
    wrong = dataclasses.replace(DEFINITIONS["EXP"], kernel=lambda op, x: np.exp(x) + fault)
    monkeypatch.setitem(DEFINITIONS, "EXP", wrong)
    status, out, _ = glinfer_command("compare", model, "--json")
    result = json.loads(out)
    assert status == 1
    assert [tensor["diverges"] for tensor in result["tensors"] + result["outputs"]] == [False, True, False, True]
    assert "The first op that diverges is op 1 (EXP)" in glinfer_command("compare", model).out
    assert glinfer_command("compare", model, "--tolerance", 0.1).status == np.isnan(fault)


def test_bench_times_each_dispatch():
    result = result_of("bench", "model.tflite", "photo.png", "--runs", 4, "--profile", "--tune")
    for kind in ("host_to_host", "ssbo_to_ssbo"):
        assert result[kind]["runs"] == 4
        assert 0 < result[kind]["min_ms"] <= result[kind]["median_ms"] <= result[kind]["p90_ms"]
    dispatches = [step for step in result["profile"] if step["kind"] == "dispatch"]
    assert len(dispatches) == result["dispatches"]
    assert "CONV_2D" in dispatches[0]["label"]


def test_compile_is_repeatable_and_can_tune():
    for name in ("first", "second"):
        assert result_of("compile", "model.tflite", "-o", name)["device"] is None
    assert Path("first").read_bytes() == Path("second").read_bytes()
    assert result_of("compile", "model.tflite", "-o", "tuned", "--for-this-device", "--tune")["device"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mixed.tflite", "need the CPU:\n  1 HalveOnHost: "),
        ("photo.png", "expected a .tflite or .onnx model"),
        ("plan", "other than those that are read"),
        ("model.tflite --tune", "expected --for-this-device"),
        ("model.tflite --bgr", "expected --picture"),
        ("model.tflite --input-def float64", "but got 'float64'"),
        ("model.tflite --input-def uint8", "image holds float32"),
        ("model.tflite --input-def r8", "at least 3 channels"),
        ("model.tflite --output-def r8 --output-def bhwc4", "one value for each tensor"),
        ("model.tflite --input-def bhwc4 --picture rgba8", "but got both"),
        ("model.tflite --picture rgba8,letterbox", "depends on the picture's size"),
        ("model.tflite --picture rgba8,sideways", "but got 'rgba8,sideways'"),
        ("model.tflite --picture rgba8ui", "expected a picture in 2D textures"),
    ],
)
def test_compile_refuses_and_keeps_the_earlier_plan(arguments, message):
    partly_on_the_host()
    plan = save(Path("plan"), b"earlier")
    assert message in refusal_of("compile", *arguments.split(), "-o", plan)
    assert plan.read_bytes() == b"earlier"


def test_a_full_disk_keeps_the_earlier_plan(monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    plan = save(Path("plan"), b"earlier")
    files = sorted(Path().iterdir())
    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert "could not write 'plan': No space left" in refusal_of("compile", "model.tflite", "-o", plan)
    assert (plan.read_bytes(), sorted(Path().iterdir())) == (b"earlier", files)


def test_errors_are_json_too():
    status, out, err = glinfer_command("inspect", "missing.tflite", "--json")
    assert (status, err) == (2, f"glinfer: {json.loads(out)['error']}\n")
    assert glinfer_command().status == glinfer_command("run", "--nonsense").status == 2


def test_no_driver():
    environment = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": "none.json"}
    command = [sys.executable, "-m", "glinfer", "inspect", "model.tflite"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 3
    assert "is a GL driver installed?" in done.stderr and "Traceback" not in done.stderr


def test_a_long_run_shows_progress_and_stops_at_ctrl_c():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    # A test runner in the background ignores the signal, and its children would too.
    start = "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    start += "runpy.run_module('glinfer', run_name='__main__')"
    command = [sys.executable, "-c", start, "bench", "model.tflite", "--runs", "100000000"]
    with open(screen, "rb", buffering=0) as shown, subprocess.Popen(command, stderr=terminal) as process:
        os.close(terminal)
        text = b""
        while b"/100000000" not in text:
            text += shown.read(1000)
        process.send_signal(signal.SIGINT)
        while b"interrupted" not in text:
            text += shown.read(1000)
    assert process.returncode == 130
    assert b"Traceback" not in text
