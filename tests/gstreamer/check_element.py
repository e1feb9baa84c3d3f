"""The GStreamer element under gst-launch-1.0. It needs GStreamer, so `make test` leaves out files named check_*.py."""

import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import glinfer
from support.commands import ROOT, call, make, result_of, save
from support.gl_models import doubler
from support.gl_objects import make_texture, read_texture

GLES = {"GST_GL_PLATFORM": "egl", "GST_GL_API": "gles2"}
#: No context can share with one of GLX, so there the plan loads in GStreamer's own.
GLX = {"GST_GL_PLATFORM": "glx", "GST_GL_API": "opengl3"}
ON_EACH_PLATFORM = pytest.mark.parametrize("platform", [GLES, GLX], ids=["gles", "glx"])


@pytest.fixture(scope="module")
def with_element(tmp_path_factory):
    """Runs a program on a screen of its own, where GStreamer finds the element that `make` has installed."""
    folder = tmp_path_factory.mktemp("gstreamer")
    make(folder / "build", "install-gstreamer", "CFLAGS=-O1 -Werror", f"XDG_DATA_HOME={folder}")
    variables = {"XDG_DATA_HOME": folder, "GST_REGISTRY": folder / "registry", "G_DEBUG": "fatal-warnings"}
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-noreset"], stdout=subprocess.PIPE, text=True) as screen:
        variables |= {"DISPLAY": f":{screen.stdout.readline().strip()}", "WAYLAND_DISPLAY": "", "LC_ALL": "C.UTF-8"}
        yield lambda *command, **options: call(*command, **variables, **options)
        screen.terminate()


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pictures(count, height, width):
    return np.random.default_rng(height).integers(0, 256, (count, height, width, 4), np.uint8)


def description(clips, element):
    """A pipeline that plays the clips in turn through the element, into the file `out`."""
    sources = ""
    for number, clip in enumerate(clips):
        clip.tofile(f"in{number}")
        _, height, width, _ = clip.shape
        sources += f" filesrc location=in{number} ! rawvideoparse format=rgba width={width} height={height} ! all."
    return f"concat name=all ! glupload ! glcolorconvert ! {element} ! gldownload ! filesink location=out{sources}"


@pytest.fixture
def play(with_element):
    def play(clips, properties="", platform=GLES, status=0):
        pipeline = description(clips, f"glinfer plan=plan {properties}")
        return with_element("gst-launch-1.0", "-m", *pipeline.split(), status=status, **platform)

    return play


def frames_of(*shape):
    return np.fromfile("out", np.uint8).reshape(-1, *shape, 4)


def save_plan(function, *examples, **keywords):
    with glinfer.pipeline(function) as pipeline:
        pipeline.save("plan", *examples, **keywords)


@ON_EACH_PLATFORM
def test_every_frame_has_pythons_pixels_with_state_and_parameters(play, es, platform):
    last, clip = glinfer.State(np.zeros((1, 6, 8, 4))), pictures(3, 6, 8)

    def trail(frame, gains, shift):
        last.value = (last.value + frame * gains) / 2
        return last.value + shift

    target, wanted = make_texture("RGBA8", (6, 8)), []
    with glinfer.pipeline(trail) as pipeline:
        pipeline.save("plan", make_texture("RGBA8", clip[0]), [1.0] * 4, 0.125, out=target)
        for frame in clip:
            pipeline(make_texture("RGBA8", frame), [0.5, 1.0, 0.25, 1.0], 0.125, out=target)
            wanted.append(read_texture(target, "RGBA8"))
    printed = play([clip], "parameters=p,gains=<0.5,1.0,0.25,1.0>", platform)
    assert_allclose(frames_of(6, 8), wanted, atol=1)
    assert re.findall(r"Loading the plan: (\d+)%", printed)[-1] == "100" and "(element)" not in printed


def test_the_size_of_the_frames_may_change_and_the_caps_follow_the_plan(play, es):
    def shrink(frame):
        return glinfer.image_to_tensor(frame, (4, 6), channels="rgba")[0]

    clips = pictures(2, 6, 8), pictures(1, 16, 12), pictures(1, 6, 8)
    save_plan(shrink, make_texture("RGBA8", (2, 2)), out=make_texture("RGBA8", (4, 6)))
    play(clips)
    wanted = [255 * shrink(frame)[0] for clip in clips for frame in clip]
    assert_allclose(frames_of(4, 6), wanted, atol=1)


def test_one_saved_background_effect_has_pythons_pixels_at_each_size(play, es, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import assets
    import background_blur

    photo = Image.open(assets.portrait()).convert("RGBA")
    clips = [np.asarray(photo.resize(size))[None] for size in ((640, 480), (1920, 1080), (480, 854))]
    with background_blur.make_pipeline() as pipeline:
        pipeline.save("plan", glinfer.Picture("rgba8"), out=glinfer.Picture("rgba8"))
        play(clips)
        played = np.split(np.fromfile("out", np.uint8), np.cumsum([clip.size for clip in clips[:-1]]))
        for (frame,), got in zip(clips, played, strict=True):
            pipeline.reset()  # as the element does for each new stream
            target = pipeline(make_texture("RGBA8", frame), out=make_texture("RGBA8", frame.shape[:2]))["picture"]
            wanted = read_texture(target, "RGBA8").astype(int).ravel()
            assert np.abs(got - wanted).max() <= 1 < np.abs(frame.ravel() - wanted).mean()


def test_with_no_picture_the_frames_pass_and_small_outputs_are_posted(play, es):
    def describe(frame):
        red = glinfer.image_to_tensor(frame, (2, 2))[0][0, ..., 0] * 255
        return {
            "red levels": (red + 0.5).astype(np.int32),
            "half": red[0, :1].astype(np.float16),
            "big": frame * 0 + red[0, 0],
        }

    clip = pictures(2, 80, 80)
    clip[..., 0] = np.uint8([7, 200])[:, None, None]
    save_plan(describe, make_texture("RGBA8", clip[0]))
    printed = play([clip], "post-messages=true")
    assert_array_equal(frames_of(80, 80), clip)
    messages = re.findall(r"\(element\): glinfer, (.*);", printed)
    assert [re.sub(r"\(\w+\)| ", "", each) for each in messages] == [
        f"red_levels=<<{red},{red}>,<{red},{red}>>,half=<{red}>,stream-time={time},running-time={time}"
        for red, time in ((7, 0), (200, 40_000_000))
    ]


def test_metadata_a_parameter_that_changes_and_a_stop_or_a_seek_during_the_load(with_element, es):
    total = glinfer.State(0)

    def count(frame, step):
        total.value = total.value + step
        return {"total": total.value}

    save_plan(count, make_texture("RGBA8", (2, 2)), 1)
    flags = call("pkg-config", "--cflags", "--libs", "gstreamer-1.0").split()
    call("cc", "-Wall", "-Werror", ROOT / "tests/gstreamer/drive.c", *flags, "-o", "drive")
    pipeline = "videotestsrc num-buffers=3 ! glupload ! glinfer name=net plan=plan attach-meta=true ! fakesink"
    printed = with_element("./drive", pipeline, "p,step=10", **GLES)
    assert re.findall(r"total=\(int\)(\d+)", printed) == ["1", "11", "21", "10", "20", "30"]


def test_a_compiled_model_between_a_live_source_and_a_window(with_element, tmp_path):
    result_of("compile", save(tmp_path / "model", doubler(1, 1, 1, 3)), "-o", "plan", "--picture", "rgba8")
    source = "videotestsrc is-live=true pattern=red num-buffers=3 ! video/x-raw,format=I420 ! glupload ! glcolorconvert"
    # If the sink reported that frames are late, any filter before it could drop one.
    pipeline = f"{source} ! glinfer plan=plan post-messages=true ! glimagesink qos=false"
    found = re.findall(r"glinfer, y=(.*?), stream-time", with_element("gst-launch-1.0", "-m", *pipeline.split()))
    assert_allclose([[*map(float, re.findall(r"\d[\d.e-]*", each))] for each in found], [[3, 1, 1]] * 3, atol=0.02)


@pytest.mark.parametrize(
    ("example", "properties", "message"),
    [
        ((6, 8), "plan=missing", 'could not read "missing"'),
        ((6, 8), "plan=in0", "GLPL"),
        ((6, 8), "parameters=p,gian=2", 'parameters (gain), but got "gian"'),
        ((6, 8), "parameters=p,gain=high", "expected a number or an array"),
        ((6, 8), "parameters=p,gain=<1,2>", "expected 1 values for gain, but got 2"),
        (None, "", "expected a plan that takes an RGBA8 texture"),
    ],
)
def test_refusals_end_the_stream_with_no_frame(play, es, example, properties, message):
    save_plan(lambda frame, gain: frame * gain, make_texture("RGBA8", example) if example else np.zeros(3), 1.0)
    assert message in play([pictures(1, 6, 8)], properties, status=1)
    assert not frames_of(6, 8).size
