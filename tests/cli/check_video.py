"""The tests of video that compile many shaders, open a window or run the benchmark: `make check-video`."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from OpenGL import GL
from PIL import Image
from tqdm import tqdm

import glinfer
from glinfer.cli import terminal
from support.commands import ROOT, call, glinfer_command, refusal_of, result_of, save
from support.detectors import classifier, people_and_cars
from support.models import ModelBuilder
from support.operands import f
from support.videos import LOSSLESS, QUARTERS, echo, frames_of, giving, make_video, quarters, redness, samples_of


def result_frames(model, video, *options):
    result_of("run", model, video, "-o", "out.mkv", "--codec", "ffv1", *options)
    return frames_of("out.mkv")


def corners(frame):
    pixels = frame.to_ndarray(format="rgb24")
    return pixels[[1, -2]][:, [1, -2]]


MODELS = {
    "mask": redness,
    "blur": redness,
    "picture": echo,
    "none": echo,
    "boxes": lambda: save(Path("yolo.tflite"), people_and_cars()),
    "tracks": lambda: save(Path("yolo.tflite"), people_and_cars()),
    "points": lambda: giving(np.random.default_rng(0).random((1, 1, 17, 3))),
    "label": lambda: save(Path("classifier.tflite"), classifier()),
}


@pytest.mark.parametrize("view", MODELS)
@pytest.mark.parametrize(
    "kind",
    [{"size": (33, 47), "codec": "ffv1"}, {"pix_fmt": "yuv420p10le", "turn": (270, True), "color_range": 2}],
    ids=["odd", "deep and turned"],
)
def test_the_gpu_draws_what_numpy_does(view, kind):
    arguments = MODELS[view](), make_video("in.mov" if "turn" in kind else "in.mkv", **kind), "--draw", view
    on_gpu, in_numpy = result_frames(*arguments), result_frames(*arguments, "--cpu")
    for ours, theirs in zip(samples_of(on_gpu[2]), samples_of(in_numpy[2]), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1)


def test_a_model_with_ops_on_the_cpu():
    status, _, err = glinfer_command("run", echo(16, 16, "HalveOnHost"), make_video("in.mp4"), "-o", "a.mp4", *LOSSLESS)
    assert status == 0 and "run on the CPU" in err
    np.testing.assert_allclose(corners(frames_of("a.mp4")[2]), QUARTERS / 2, atol=4)


def test_other_inputs_keep_their_values():
    m = ModelBuilder()
    model = save(Path("gain.tflite"), m.build(m.op("MUL", m.add(f(3), "gain"), m.add(f(1, 1, 1, 3), "image", (1, 2)))))
    np.save("gain.npy", [1, 0.5, 0.5])
    result_of("run", model, "gain.npy", make_video("in.mp4"), "-o", "out.mp4", *LOSSLESS)
    frame = frames_of("out.mp4")[2]
    assert (frame.height, frame.width) == (32, 48)
    np.testing.assert_allclose(corners(frame), QUARTERS * [1, 0.5, 0.5], atol=4)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--picture rgba8",
        "--picture rgba8,20x20 --output-def rgba8",
        "--input-def rgba16f --output-def float16,bhwc4",
    ],
)
def test_the_plan_of_a_model(options):
    result_of("compile", echo(16, 16), "-o", "plan", *options.split())
    np.testing.assert_allclose(corners(result_frames("plan", make_video("in.mp4"))[2]), QUARTERS, atol=4)
    Image.fromarray(quarters()).save("in.png")
    result_of("run", "plan", "in.png", "-o", "out.png")
    np.testing.assert_allclose(np.asarray(Image.open("out.png"))[::15, ::15], QUARTERS, atol=1)


def texture(format, width, height):
    name = GL.glGenTextures(1)
    GL.glBindTexture(GL.GL_TEXTURE_2D, name)
    GL.glTexStorage2D(GL.GL_TEXTURE_2D, 1, format, width, height)
    return glinfer.OpenGlTexture(name)


@pytest.mark.parametrize("planes", [[GL.GL_RGBA8], [GL.GL_R8, GL.GL_RG8], [GL.GL_R8] * 3], ids=["rgba", "nv12", "i420"])
def test_the_plan_of_a_pipeline_keeps_its_state(planes):
    count = glinfer.State(np.zeros(()))

    def negative(frame):
        count.value = count.value + 1
        return {"picture": 1 - glinfer.image_to_tensor(frame, (16, 16))[0], "count": count.value}

    with glinfer.Context.headless() as context, glinfer.pipeline(negative, context=context) as pipeline:
        frame = tuple(texture(format, *(8, 8) if i else (16, 16)) for i, format in enumerate(planes))
        pipeline.save("plan", frame if frame[1:] else frame[0], out=texture(GL.GL_RGBA8, 16, 16))
    frames = result_frames("plan", make_video("in.mp4"), "--jsonl", "out.jsonl")
    np.testing.assert_allclose(corners(frames[2]), 255 - QUARTERS, atol=5)
    lines = [json.loads(line)["outputs"] for line in Path("out.jsonl").read_text().splitlines()]
    assert lines == [[{"name": "count", "values": number}] for number in (1, 2, 3)]


def test_plans_that_cannot_run():
    video = make_video("in.mp4")
    result_of("compile", echo(), "-o", "plan", "--picture", "external")
    assert "--picture rgba8" in refusal_of("run", "plan", video)
    result_of("compile", "echo.tflite", "-o", "plan", "--picture", "rgba8")
    assert "normalises pixels itself" in refusal_of("run", "plan", video, "--value-range", -1, 1)
    assert "compiled already" in refusal_of("run", "plan", video, "--cpu")


#: Runs the command, keeps what the window last showed, and presses a key.
WATCHER = """
import sys, glfw, numpy as np
from OpenGL import GL
from glinfer.cli.main import main

def look(window):
    width, height = glfw.get_framebuffer_size(window)
    pixels = GL.glReadPixels(0, 0, width, height, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)
    np.save("shown.npy", np.frombuffer(pixels, np.uint8).reshape(height, width, 4)[::-1, :, :3])
    swap(window)
    on_key[0](window, getattr(glfw, sys.argv[1]), 0, glfw.PRESS, 0)

swap, glfw.swap_buffers, on_key = glfw.swap_buffers, look, []
glfw.set_key_callback = lambda window, callback: on_key.append(callback)
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.parametrize("name", ["in.mp4", "in.png"])
def test_the_window_shows_the_result_upright(name):
    make_video("in.mp4", turn=(90,), times=range(0, 400, 40))
    Image.fromarray(np.rot90(quarters())).save("in.png")
    call("xvfb-run", "-a", sys.executable, "-c", WATCHER, "KEY_SPACE", "run", echo(), name, "--draw", "none", "--show")
    shown = np.load("shown.npy")
    assert shown.shape == (240, 160, 3)
    np.testing.assert_allclose(shown[20::200, 20::120], np.rot90(QUARTERS), atol=4)


def test_closing_the_window_is_an_interrupt():
    arguments = "run", echo(), make_video("in.mp4"), "--show", "-o", "out.mp4"
    call("xvfb-run", "-a", sys.executable, "-c", WATCHER, "KEY_Q", *arguments, status=130)
    assert not Path("out.mp4").exists()
    no_display = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "XDG_RUNTIME_DIR": ""}
    assert "could not open a window" in call(sys.executable, "-m", "glinfer", *arguments, status=3, **no_display)


def test_a_terminal_shows_the_progress(monkeypatch):
    monkeypatch.setattr(terminal, "_PATIENCE_SECONDS", 0.0)
    monkeypatch.setattr(terminal, "tqdm", lambda *args, **options: tqdm(*args, **options | {"disable": False}))
    monkeypatch.setattr(terminal.tqdm, "write", tqdm.write, raising=False)
    assert "0/3 [" in glinfer_command("run", echo(), make_video("in.mp4"), "--cpu").err


def test_the_benchmark():
    printed = call(sys.executable, ROOT / "benchmarks/video.py", redness(), "--frames", 60, "--size", "128x72")
    assert "times as long" in printed and "Resident memory" in printed
