"""`glinfer.video` from Python. The command's tests cover sound, colours, fields and cameras."""

import os
from pathlib import Path

import numpy as np
import pytest

import glinfer
from glinfer import video, vision
from support.videos import LOSSLESS, QUARTERS, frames_of, make_video, quarters, sounds_of

CODEC = LOSSLESS[1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def corners(picture):
    return np.asarray(picture)[[3, -4]][:, [3, -4]]


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv"])
def test_a_loop_sees_frames_upright_and_keeps_times_and_sound(name):
    make_video("in.mp4", times=(0, 30, 170), turn=(90,), colorspace=1, sounds=["aac"])
    with video.Reader(Path("in.mp4")) as frames, video.Writer(name, frames, codec=CODEC) as out:
        assert (frames.size, frames.count, frames.is_live) == ((48, 32), 3, False)
        for frame in frames:
            out.write(1 - vision.as_picture(frame))
    with video.Reader(name) as frames:
        results = list(frames)
    assert [frame.time - results[0].time for frame in results] == pytest.approx([0, 0.03, 0.17])
    np.testing.assert_allclose(corners(results[2]), 255 - np.rot90(QUARTERS), atol=4)
    assert [data for _, data in sounds_of(name)[0]] == [data for _, data in sounds_of("in.mp4")[0]]


def test_frames_may_be_left_out_and_the_sound_ends_with_a_loop_that_is_left():
    make_video("in.mp4", times=range(0, 400, 40), sounds=["aac"])
    with video.Reader("in.mp4") as frames, video.Writer("out.mp4", frames, size=(16, 24), codec=CODEC) as out:
        for number, frame in zip(range(5), frames, strict=False):
            if number % 2 == 0:
                out.write(np.asarray(frame)[::2, ::2])
    assert [(frame.time, frame.width) for frame in frames_of("out.mp4")] == [(0, 24), (0.08, 24), (0.16, 24)]
    assert sounds_of("out.mp4") == [[(time, data) for time, data in sounds_of("in.mp4")[0] if time < 0.2]]


def test_a_pipeline_takes_a_frame_and_a_writer_its_result(context):
    flip = glinfer.pipeline(lambda frame: frame[::-1], context=context)
    with flip, video.Reader(make_video("in.mp4")) as frames, video.Writer("out.mp4", fps=10, codec=CODEC) as out:
        for frame in frames:
            out.write(flip(frame))
    assert [frame.time for frame in frames_of("out.mp4")] == [0, 0.1, 0.2]
    with video.Reader("out.mp4", frames=1) as frames:
        np.testing.assert_allclose([*map(corners, frames)], [QUARTERS[::-1]], atol=4)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda frames, out: out.write(quarters()), "take its next frame first"),
        (lambda frames, out: [out.write(frame) for frame in [next(frames)] * 2], "one picture at most"),
        (lambda frames, out: out.write(np.asarray(next(frames))[1:]), "give the Writer that `size`"),
        (lambda frames, out: out.write(np.asarray(next(frames), float)), "from 0 to 1, but they reach"),
        (lambda frames, out: out.write(np.zeros((100, 4), np.int32)), "bytes or floats"),
        (lambda frames, out: video.Writer("b.mp4", frames), "no other Writer"),
        (lambda frames, out: video.Writer("b.avi"), "ends in one of"),
        (lambda frames, out: None, "before it is closed, but got none"),
    ],
)
def test_a_mistake_leaves_the_file_that_was_there(use, message):
    make_video("in.mp4")
    Path("out.mp4").write_bytes(b"earlier")
    with (
        pytest.raises(glinfer.GlinferError, match=message),
        video.Reader("in.mp4") as frames,
        video.Writer("out.mp4", frames) as out,
    ):
        use(frames, out)
    assert (sorted(os.listdir()), Path("out.mp4").read_bytes()) == (["in.mp4", "out.mp4"], b"earlier")


def test_a_camera_is_named_by_its_path():
    with pytest.raises(glinfer.ArgumentError, match="'/dev/video0', but got 0"):
        video.Reader(0)


def test_the_source_is_not_overwritten():
    with (
        video.Reader(make_video("in.mp4")) as frames,
        pytest.raises(glinfer.ArgumentError, match="those that are read"),
    ):
        video.Writer("./in.mp4", frames)
