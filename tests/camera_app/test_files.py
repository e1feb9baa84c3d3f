"""The command line, and what it reads and writes."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from camera_app.rig import BACKDROP, HEIGHT, WIDTH, number_of, scene, square
from PIL import Image

from examples.camera_app.__main__ import main
from examples.camera_app.recording import Recorder
from examples.camera_app.sources import Source
from support.gl_models import doubler


@pytest.fixture
def av():
    return pytest.importorskip("av")


@pytest.fixture
def arguments(settings, tmp_path, monkeypatch):
    """Moves into a folder with still.png in it, and completes a command line."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(scene(3)).save("still.png")
    Image.new("RGB", (4, 4), BACKDROP).save("backdrop.png")
    common = f"--backdrop {tmp_path}/backdrop.png --no-faces"
    return lambda line: f"--segmenter {settings.segmenter} --detector {settings.detector} {common} {line}".split()


def write_film(av, path, count, rotation=0):
    """Lossless."""
    with av.open(str(Path(path).absolute()), "w") as container:
        stream = container.add_stream("png", 24, width=WIDTH, height=HEIGHT, pix_fmt="rgba")
        if rotation:
            stream.set_display_rotation(rotation)
        for n in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene(n), format="rgba")))
        container.mux(stream.encode())


def numbers_in(folder):
    return [number_of(np.array(Image.open(path))) for path in sorted(Path(folder).iterdir())]


def test_the_module_runs_with_no_display_and_shows_its_progress(arguments, tmp_path):
    line = [sys.executable, "-m", "examples.camera_app"]
    line += arguments(f"{tmp_path}/still.png --frames 3 --headless {tmp_path}/out")
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    done = subprocess.run(line, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "frame/s" in done.stderr and "3 of 3 frames" in done.stdout
    assert numbers_in("out") == [3, 3, 3]


def test_a_still_makes_one_picture(arguments):
    main(arguments("still.png --headless new/out.png --host-copy"))
    assert numbers_in("new") == [3]


@pytest.mark.parametrize(("limit", "count"), [("", 6), ("--frames 4", 4), ("--frames 9", 6)])
def test_a_video_makes_pictures(av, arguments, limit, count):
    write_film(av, "10:30.mov", 6)
    main(arguments(f"10:30.mov --headless out {limit}"))
    assert numbers_in("out") == list(range(count))


def test_a_video_makes_a_video_of_the_same_length_and_rate(av, arguments):
    write_film(av, "in.mov", 6)
    main(arguments("in.mov --headless out.mp4"))
    with av.open("out.mp4") as container:
        assert container.streams.video[0].average_rate == 24
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(frames) == 6
    for n, frame in enumerate(frames):  # the codec is lossy
        np.testing.assert_allclose(np.median(frame[square(n)], (0, 1)), (255, n, 0), atol=12)
        np.testing.assert_allclose(np.median(frame, (0, 1)), BACKDROP, atol=4)


def test_a_video_of_an_odd_size_is_whole_once_it_is_closed(av, tmp_path):
    with contextlib.closing(Recorder(tmp_path / "out.mkv", (33, 17), 30)) as recorder, recorder.current():
        for _ in range(5):
            recorder.swap()
    with av.open(tmp_path / "out.mkv") as container:
        assert [(frame.width, frame.height) for frame in container.decode(video=0)] == [(34, 18)] * 5


def test_a_sideways_video_is_turned_upright_and_can_loop(av, tmp_path):
    write_film(av, tmp_path / "in.mov", 2, rotation=90)
    source = Source(tmp_path / "in.mov", loops=True, limit=5)
    assert source.size == (HEIGHT, WIDTH)
    for n in 0, 1, 0, 1, 0:
        np.testing.assert_array_equal(source.read(), np.rot90(scene(n)))
        source.pause()
    assert source.read() is None


def test_a_webcam_is_given_up_in_a_pause_and_opened_again(av, tmp_path, monkeypatch):
    from glinfer.video.camera import Camera  # it imports PyAV

    write_film(av, tmp_path / "in.mov", 9)
    open_file, asked = av.open, []
    monkeypatch.setattr("glinfer.video.camera.Camera.at", lambda path: Camera("mjpeg"))
    monkeypatch.setattr("glinfer.video.decoding.is_camera", lambda path: True)
    monkeypatch.setattr(
        "glinfer.video.reader.ahead", lambda items, drops: contextlib.nullcontext(items)
    )  # it drops none
    monkeypatch.setattr(av, "open", lambda *_, options, **__: asked.append(options) or open_file(tmp_path / "in.mov"))
    webcam = Source(Path(os.devnull), loops=False, limit=None)
    assert [webcam.read()[0, 0, 1] for _ in range(3)] == [0, 1, 2]
    webcam.pause()
    assert webcam.read()[0, 0, 1] == 0
    assert asked == [{"input_format": "mjpeg"}] * 3


@pytest.mark.parametrize("output", ["still.png", "./still.png", "link.png", "backdrop.png", "."])
def test_nothing_is_overwritten(arguments, output):
    Path("link.png").symlink_to("still.png")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match="expected the output to be a new file or an empty folder"):
        main(arguments(f"still.png --headless {output}"))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("missing.png --headless out.png", "No such file.*missing.png"),
        ("still.png --headless out.txt", r"expected the output to be a folder, \.png, .* but got out.txt"),
        ("still.png --headless out.png --segmenter rgb.tflite", r"rgb.tflite to have outputs with \[1\] channels"),
        ("still.png --headless out.png --detector rgb.tflite", r"\[16, 1\] channels, but .* \[\[1, 8, 8, 3\]\]"),
        ("still.png --headless out.png --segmenter flat.tflite", r"flat.tflite to have outputs with \[1\] channels"),
        ("still.png --headless out.png --frames 0", "expected --frames to be 1 or more"),
    ],
)
def test_mistakes_are_named_and_leave_no_output(arguments, line, message):
    Path("rgb.tflite").write_bytes(doubler(1, 8, 8, 3))
    Path("flat.tflite").write_bytes(doubler(5))
    with pytest.raises(SystemExit, match=message):
        main(arguments(line))
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("notes", "expected a picture, video or webcam at notes"),
        (os.devnull, f"expected a picture, video or webcam at {os.devnull}"),
        ("still.png --segmenter missing.tflite", "missing.tflite"),
    ],
)
def test_mistakes_leave_no_video(av, arguments, line, message):
    Path("notes").write_text("not a film")
    with pytest.raises(SystemExit, match=message):
        main(arguments(f"{line} --headless out.mp4"))
    assert not Path("out.mp4").exists()
