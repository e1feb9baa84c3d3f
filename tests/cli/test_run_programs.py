"""`glinfer run` with a pipeline from a `.py` file or a saved one, and the outputs that are no file."""

import io
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import glinfer
from support.commands import glinfer_command, refusal_of, result_of, save
from support.gl_objects import make_texture
from support.systems import not_on_windows
from support.videos import LOSSLESS, QUARTERS, echo, frames_of, giving, make_video, quarters, samples_of, yuv_of

SCRIPT = """
import numpy as np
import glinfer
from glinfer import vision

frames = glinfer.State(np.zeros(()))

@glinfer.pipeline
def mix(frame, backdrop, share=1.0):
    frames.value = frames.value + 1
    return {"picture": vision.blend(backdrop, frame, share), "frames": frames.value}

@glinfer.pipeline
def boxes(frame):
    return frame[0, :5, :4, 0]

if __name__ == "__main__":
    raise SystemExit("this is not for the command")
"""


@pytest.fixture(autouse=True)
def files(folder):
    Image.fromarray(quarters()).save("in.png")
    Image.new("RGB", (5, 5), (0, 100, 200)).save("backdrop.png")
    save(Path("my effect.py"), SCRIPT.encode("utf-8-sig"))


def test_a_script_takes_more_inputs_and_settings_and_starts_each_input_afresh():
    mixed = np.add(QUARTERS, [0, 100, 200]) / 2
    arguments = "backdrop.png", "--set", "share=0.5", "--jsonl", "out.jsonl"
    result_of("run", "my effect.py:mix", make_video("in.mp4"), *arguments, "-o", "out.mp4", *LOSSLESS)
    np.testing.assert_allclose(frames_of("out.mp4")[2].to_ndarray(format="rgb24")[4::20, 4::36], mixed, atol=4)
    lines = [json.loads(line)["outputs"] for line in Path("out.jsonl").read_text().splitlines()]
    assert lines == [[{"name": "frames", "values": number}] for number in (1, 2, 3)]
    os.mkdir("photos")
    for name in ("a.png", "b.png"):
        Image.fromarray(quarters()).save(f"photos/{name}")
    runs = result_of("run", "my effect.py:mix", "photos", *arguments, "-o", "results")["runs"]
    assert [run["outputs"][0]["values"] for run in runs] == [1, 1]
    np.testing.assert_allclose(np.asarray(Image.open("results/b.png"))[4::20, 4::36], mixed, atol=1)


def test_a_whole_number_for_a_float_is_a_float():
    script = b"""if True:
        import glinfer
        level = glinfer.kernel("vec4 compute(int y, int x) { return vec4(gain * 0.5); }")
        flat = glinfer.pipeline(lambda frame, gain=0.5: level(gain=gain, shape=(1,)))"""
    (run,) = result_of("run", save(Path("flat.py"), script), "in.png", "--set", "gain=3")["runs"]
    assert run["outputs"][0]["values"] == [1.5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["my effect.py", "in.png"], "one of mix, boxes to be named"),
        (["my effect.py:max", "in.png"], "but got 'max'"),
        (["missing.py", "in.png"], "No such file"),
        (["my effect.py:mix", "in.png"], "arguments (frame, backdrop, share)"),
        (["my effect.py:mix", "in.png", "in.png", "--set", "gain=1"], "gain"),
        (["my effect.py:mix", "in.png", "in.png", "--set", "share"], "NAME=VALUE"),
        (["my effect.py:mix", "in.png", "in.png", "--set", "share=half"], "share to be a number"),
        (["my effect.py:mix", "in.png", "--set", "backdrop=backdrop.png"], "but got the text 'backdrop.png'"),
        (["my effect.py:mix", "in.png", "in.png", "--cpu"], "expected no --cpu"),
        (["my effect.py:mix", "in.png", "backdrop.png", "-o", "backdrop.png"], "other than those that are read"),
        (["my effect.py:boxes", "in.png", "-o", "out.png"], "to be a picture, but got [5, 4]"),
    ],
)
def test_what_does_not_fit_a_script(arguments, message):
    assert message in refusal_of("run", *arguments)


def test_a_plan_takes_more_inputs_and_parameters(es):
    with glinfer.pipeline(lambda frame, backdrop, share: frame * share + backdrop * (1 - share), context=es) as mix:
        mix.save("mix.glplan", make_texture("RGBA8", (32, 48)), make_texture("RGBA8", (32, 48)), 1.0)
    result_of("run", "mix.glplan", "in.png", "backdrop.png", "--set", "share=0.5", "-o", "out.png")
    mixed = np.add(QUARTERS, [0, 100, 200]) / 2
    np.testing.assert_allclose(np.asarray(Image.open("out.png"))[4::20, 4::36], mixed, atol=1)
    result_of("run", "mix.glplan", "in.png", "backdrop.png", "-o", "out.npy")
    np.testing.assert_allclose(np.load("out.npy")[0, ..., :3], quarters() / 255, atol=1e-6)
    assert "inputs (frame, backdrop), but got 1" in refusal_of("run", "mix.glplan", "in.png")
    assert "of the plan (share)" in refusal_of("run", "mix.glplan", "in.png", "in.png", "--set", "gain=1")


@pytest.mark.parametrize("kind", ["RGBA", "dark bytes"])
def test_the_picture_of_a_saved_pipeline_keeps_its_colours(es, kind):
    with glinfer.pipeline(lambda frame: frame // 8 if frame.dtype == np.uint8 else frame / 8, context=es) as darken:
        darken.save("dark.glplan", make_texture("RGBA8", (32, 48)) if kind == "RGBA" else quarters())
    result_of("run", "dark.glplan", "in.png", "-o", "out.png")
    assert np.abs(np.asarray(Image.open("out.png")) - quarters() / 8).max() <= 1
    assert len(result_of("run", "dark.glplan", "in.png", "backdrop.png")["runs"]) == 2


@pytest.mark.parametrize(
    ("output", "message"), [(np.zeros((1, 300, 6)), "to be a picture"), (np.full((1, 4, 4, 1), -9), "from 0 to 1")]
)
def test_a_plan_of_tables_or_logits_is_not_written_as_a_picture(output, message):
    result_of("compile", giving(output), "-o", "plan")
    assert message in refusal_of("run", "plan", "in.png", "-o", "out.png")


def test_standard_output():
    def printed(*arguments):
        command = sys.executable, "-m", "glinfer", "run", echo(), *arguments, "--cpu", "--draw", "none", "-o", "-"
        return io.BytesIO(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    assert (np.asarray(Image.open(printed("in.png"))) == quarters()).all()
    with av.open(printed(make_video("in.mp4", sounds=["aac"]), *LOSSLESS)) as file:
        assert len(file.streams.audio) == 1
        frames = list(file.decode(video=0))
    assert len(frames) == 3 and (samples_of(frames[2])[0] == samples_of(frames_of("in.mp4")[2])[0]).all()
    assert "only one of" in refusal_of("run", "echo.tflite", "in.mp4", "-o", "-", "--jsonl", "-")


@pytest.fixture
def loopback(monkeypatch):
    """/dev/video9 leads to the file "device". The function that this gives answers the request for a format."""
    import fcntl

    real_open, device = os.open, save(Path("device"), b"")
    monkeypatch.setattr(os, "open", lambda p, *rest, **k: real_open(device if p == "/dev/video9" else p, *rest, **k))
    return lambda answer: monkeypatch.setattr(fcntl, "ioctl", lambda _, request, given: answer(request, given))


@not_on_windows("it has no V4L2")
def test_a_virtual_webcam_gets_upright_bt601(loopback):
    asked = []
    loopback(lambda request, given: asked.append((request, given)) or given)
    video = make_video("in.mp4", colorspace=1, color_range=2, turn=(90,), times=(0, 10))
    result_of("run", echo(), video, "--cpu", "--draw", "none", "-o", "/dev/video9")
    ((request, given),) = asked
    assert (request, given[:4]) == (0xC0005605 | len(given) << 16, struct.pack("I", 2))
    assert struct.unpack_from("2I4s3I", given[-200:]) == (32, 48, b"YU12", 1, 32, 2304)
    _, last = np.fromfile("device", np.uint8).reshape(2, 2304)
    planes = last[:1536].reshape(48, 32)[::2, ::2], *last[1536:].reshape(2, 24, 16)
    np.testing.assert_allclose(np.dstack(planes)[2::19, 2::11], yuv_of(np.rot90(QUARTERS)), atol=2)


@not_on_windows("it has no V4L2")
def test_a_device_that_takes_no_frames_or_others_gets_none(loopback):
    command = "run", echo(), make_video("in.mp4"), "--cpu", "--draw", "none", "-o", "/dev/video9"
    assert "modprobe v4l2loopback" in refusal_of(*command)  # a plain file answers as a real camera does
    loopback(lambda _, given: given.replace(b"YU12", b"YUYV"))
    assert "stays at 48x32 'YUYV'" in glinfer_command(*command).err
    assert not Path("device").read_bytes()
