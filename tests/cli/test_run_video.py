"""`glinfer run` on videos. What does not depend on the GPU is tested with `--cpu`, which compiles nothing."""

import json
import os
import signal
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from glinfer.cli.runner import Runner
from glinfer.video.clock import Clock
from support.commands import glinfer_command, refusal_of, result_of, save
from support.models import ModelBuilder
from support.operands import f
from support.videos import (
    LOSSLESS,
    QUARTERS,
    detections,
    echo,
    frames_of,
    make_video,
    redness,
    samples_of,
    seen_by_command,
    sounds_of,
)

UNDRAWN = "--cpu", "--draw", "none"
TAGS = "colorspace", "color_range", "color_primaries", "color_trc"


def corners_seen(video):
    """The colours that the model gets in the corners of the first frame."""
    return seen_by_command(video, "--frames", 1)[0][::7, ::7]


def test_boxes_on_the_gpu_leave_all_else_as_it_was():
    name = make_video("my clip: é %d.MOV", size=(96, 64), turn=(90,), times=(0, 30, 170), sounds=["aac", "aac"])
    result = result_of("run", detections(), name, "-o", "a: b.mp4", "--jsonl", "a.jsonl", *LOSSLESS)
    assert (result["videos"][0]["frames"], result["videos"][0]["drawn"]) == (3, "boxes")
    lines = [json.loads(line) for line in Path("a.jsonl").read_text().splitlines()]
    assert [(line["frame"], line["time"]) for line in lines] == [(0, 0), (1, 0.03), (2, 0.17)]
    assert [each["box"] for each in lines[2]["boxes"]] == [[24, 32, 72, 56]]
    before, after = frames_of(name), frames_of("a: b.mp4")
    assert [(f.time, f.rotation) for f in after] == [(f.time, 90) for f in before]
    for old, new, step in zip(samples_of(before[2]), samples_of(after[2]), (1, 2, 2), strict=True):
        is_changed = np.rot90(old != new).repeat(step, 0).repeat(step, 1)
        assert is_changed[55, 26:70].all() and is_changed[20:30, 24:40].any()
        assert not (is_changed[36:52, 28:68].any() or is_changed[:12].any() or is_changed[60:].any())
    assert sounds_of("a: b.mp4") == sounds_of(name) and len(sounds_of(name)) == 2
    with av.open("file:a: b.mp4") as file:
        assert file.metadata["title"] == "Été"


FORMATS = {
    "bt709": {"colorspace": 1, "color_range": 1, "color_primaries": 1, "color_trc": 1},
    "full range": {"color_range": 2},
    "HLG": {"pix_fmt": "yuv420p10le", "colorspace": 9, "color_range": 1, "color_primaries": 9, "color_trc": 18},
    "odd": {"size": (33, 47), "codec": "ffv1"},
}


@pytest.mark.parametrize("name", FORMATS)
def test_colours_are_read_rightly_and_kept(name):
    video = make_video("in.mkv", times=[0], **FORMATS[name])
    np.testing.assert_allclose(corners_seen(video), QUARTERS, atol=3)
    result_of(
        "run", "echo.tflite", video, *UNDRAWN, "-o", "out.mkv", *(("--codec", "ffv1") if name == "odd" else LOSSLESS)
    )
    (before,), (after,) = frames_of(video), frames_of("out.mkv")
    assert all((old == new).all() for old, new in zip(samples_of(before), samples_of(after), strict=True))
    assert [getattr(after, tag) for tag in TAGS] == [getattr(before, tag) for tag in TAGS]


@pytest.mark.parametrize(("pix_fmt", "size"), [("bgr0", (32, 48)), ("yuv444p", (33, 47))])
def test_other_pixel_formats_are_converted(pix_fmt, size):
    result_of(
        "run",
        echo(),
        make_video("in.avi", pix_fmt=pix_fmt, size=size, codec="ffv1"),
        *UNDRAWN,
        "-o",
        "out.mp4",
        *LOSSLESS,
    )
    pixels = frames_of("out.mp4")[0].to_ndarray(format="rgb24")
    assert pixels.shape[:2] == size
    np.testing.assert_allclose(pixels[4::20, 4::36], QUARTERS, atol=4)


@pytest.mark.parametrize(("degrees", "mirrors"), [(90, False), (180, False), (270, False), (0, True), (90, True)])
def test_the_model_and_the_viewer_see_the_frame_upright(degrees, mirrors):
    video = make_video("in.mp4", times=[0], turn=(degrees, mirrors))
    upright = np.rot90(QUARTERS, degrees // 90)[:, :: -1 if mirrors else 1]
    np.testing.assert_allclose(corners_seen(video), upright, atol=3)
    for output in ("kept.mp4", "turned.mkv"):
        result_of("run", "echo.tflite", video, *UNDRAWN, "-o", output, *LOSSLESS)
        np.testing.assert_allclose(corners_seen(output), upright, atol=3)


def test_an_upscaler_makes_a_larger_video():
    m = ModelBuilder()
    model = save(Path("up.tflite"), m.build(m.op("RESIZE_NEAREST_NEIGHBOR", m.add(f(1, 16, 16, 3)), [32, 32])))
    result_of(
        "run", model, make_video("in.mp4", colorspace=1), "--cpu", "--value-range", 0, 1, "-o", "a.mp4", *LOSSLESS
    )
    pixels = frames_of("a.mp4")[0].to_ndarray(format="rgb24")
    assert pixels.shape == (64, 96, 3)
    np.testing.assert_allclose(pixels[4::50, 4::80], QUARTERS, atol=4)


def test_sound_is_cut_with_the_video_and_encoded_again_where_it_must_be():
    video = make_video("in.mp4", sounds=["aac"])
    result_of("run", echo(), video, *UNDRAWN, "-o", "short.mp4", "--frames", 2)
    assert len(frames_of("short.mp4")) == 2
    assert sounds_of("short.mp4") == [[(time, data) for time, data in sounds_of(video)[0] if time < 0.08]]
    assert "becomes libopus" in glinfer_command("run", "echo.tflite", video, *UNDRAWN, "-o", "out.webm").err
    with av.open("out.webm") as file:
        wave = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert abs(len(wave) - 24000) < 2048 and wave.std() == pytest.approx(0.35, abs=0.03)


def test_timestamps_are_mended_and_streams_stay_in_step():
    shifts = {}
    video, sound = Clock(Fraction(1, 10), shifts), Clock(Fraction(1, 100), shifts)
    assert [video.next(stamp, 2) for stamp in (4, None, 8, 8, 14, 4, 6)] == [4, 6, 8, 9, 14, 16, 18]
    assert [sound.next(stamp, 10) for stamp in (40, 120, 45)] == [40, 120, 165]


def test_a_folder_of_pictures_becomes_a_video_and_one_of_videos_a_folder():
    os.mkdir("frames")
    for number in (1, 2, 10):
        Image.new("L", (16, 16), 20 * number).save(f"frames/frame {number}.png")
    os.mkdir("clips")
    result_of("run", echo(), "frames", *UNDRAWN, "-o", "clips/a.mp4", "--fps", 10, *LOSSLESS)
    make_video("clips/b.avi", codec="ffv1")
    result_of("run", "echo.tflite", "clips", *UNDRAWN, "-o", "results", *LOSSLESS)
    assert sorted(os.listdir("results")) == ["a.mp4", "b.avi.mp4"]
    frames = frames_of("results/a.mp4")
    assert [frame.time for frame in frames] == [0, 0.1, 0.2]
    np.testing.assert_allclose([frame.to_ndarray(format="rgb24").mean() for frame in frames], [20, 40, 200], atol=2)


def test_a_file_that_ends_early_is_used_as_far_as_it_goes():
    content = Path(make_video("in.mkv", times=range(0, 8000, 1000), codec="ffv1")).read_bytes()
    status, out, err = glinfer_command("run", echo(), save(Path("cut.mkv"), content[: len(content) * 2 // 3]), "--cpu")
    assert status == 0 and 0 < len(out.splitlines()) < 7 and "may have been cut short" in err


def at_frame(monkeypatch, number, action):
    process, seen = Runner.run, []

    def counted(*arguments, **keywords):
        seen.append(None)
        if len(seen) == number + 1:  # the first frame is run twice
            action()
        return process(*arguments, **keywords)

    monkeypatch.setattr(Runner, "run", counted)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_folder_as_it_was(monkeypatch, number):
    arguments = echo(), make_video("in.mp4", times=range(0, 1000, 40)), "-o", save(Path("out.mp4"), b"earlier")
    files = sorted(os.listdir())
    at_frame(monkeypatch, 3, lambda: signal.raise_signal(number))
    assert glinfer_command("run", *arguments, *UNDRAWN, "--jsonl", "out.jsonl").status == 130
    assert (sorted(os.listdir()), Path("out.mp4").read_bytes()) == (files, b"earlier")


def test_a_camera_records_until_ctrl_c(monkeypatch):
    real_open, opened = av.open, []

    def open_test_pattern(name, mode="r", format=None, **options):
        """It never ends, and its clock has run for a while, as a camera's has."""
        if name != "/dev/video9":
            return real_open(name, mode, format, **options)
        opened.append(format)
        return real_open("testsrc=size=48x32:rate=100,format=yuyv422,realtime,setpts=PTS+5000/TB", format="lavfi")

    monkeypatch.setattr(av, "open", open_test_pattern)
    at_frame(monkeypatch, 4, lambda: signal.raise_signal(signal.SIGINT))
    assert result_of("run", echo(), "/dev/video9", *UNDRAWN, "-o", "out.mp4")["videos"][0]["frames"] == 3
    times = [frame.time for frame in frames_of("out.mp4")]
    assert opened == ["v4l2"] and len(set(times)) == 3 and max(times) < 1000


def test_what_cannot_be_read_or_written(monkeypatch):
    model, video = redness(), make_video("in.mp4")
    save(Path("cut.mp4"), Path(video).read_bytes()[:200])
    files = sorted(os.listdir())
    for arguments, message in [
        (["cut.mp4"], "expected 'cut.mp4' to be a video"),
        (["missing.mp4"], "could not read 'missing.mp4': No such file"),
        ([video, "-o", video], "other than those that are read"),
        ([video, "-o", "out.png"], "to end in one of .mp4"),
        ([video, "-o", "out.mp4", "--codec", "aac"], "to be a video encoder"),
        ([video, "-o", "out.mp4", "--codec", "libx264,colour=1"], "but got colour"),
        ([video, "-o", "out.webm", "--codec", "libx264"], "a codec that .webm can hold"),
        ([video, "--fps", 30], "keeps its own timestamps"),
    ]:
        assert message in refusal_of("run", model, *arguments, "--cpu")
    monkeypatch.setitem(sys.modules, "av", None)
    assert "pip install 'glinfer[video]'" in refusal_of("run", model, video)
    assert sorted(os.listdir()) == files


@pytest.mark.parametrize("where", [[], ["--cpu"]], ids=["gpu", "cpu"])
def test_an_output_whose_size_depends_on_data_is_listed_without_padding(where):
    m = ModelBuilder()
    brightness = m.op("MEAN", m.add(f(1, 8, 8, 3), "image"), [0, 1, 2])
    model = save(Path("where.tflite"), m.build(m.op("WHERE", m.op("GREATER", brightness, np.float32([2, 0, 2])))))
    result_of("run", model, make_video("in.mp4"), "--draw", "none", "--frames", 1, "--jsonl", "out.jsonl", *where)
    line = json.loads(Path("out.jsonl").read_text())
    assert [output["values"] for output in line["outputs"]] == [[[1]]]
