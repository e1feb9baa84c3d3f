"""What a video says of its colours, turns, fields and sound, and what becomes of it when that changes midway."""

import io
import os
import struct
import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

import glinfer
from glinfer.video.fields import field_order_of, marked
from support.commands import glinfer_command, refusal_of, result_of, save
from support.systems import not_on_windows
from support.videos import (
    LOSSLESS,
    MATRICES,
    QUARTERS,
    echo,
    frames_of,
    make_video,
    quarters,
    samples_of,
    seen_by_command,
    yuv_of,
)

UNDRAWN = "--cpu", "--draw", "none"


def seen_by_library(frame, size=(8, 8)):
    return glinfer.image_to_tensor(frame, size, value_range=(0, 255), antialias=True, border="replicate")[0][0]


def corners(picture):
    return np.asarray(picture)[[0, -1]][:, [0, -1]]


def frame_of(yuv):
    """From (H, W, 3). It takes the chroma of each top left pixel."""
    planes = yuv[..., 0], yuv[::2, ::2, 1], yuv[::2, ::2, 2]
    return av.VideoFrame.from_ndarray(np.concatenate(planes, axis=None).reshape(-1, yuv.shape[1]), "yuv420p")


def encoded(frames, muxer="h264", codec="libx264", options=None, **tags):
    """The bytes of a video, which for a raw stream or MPEG-TS may be joined to others."""
    with av.open(content := io.BytesIO(), "w", muxer) as file:
        lossless = {"qp": "0", "preset": "ultrafast"} if codec == "libx264" else {}
        stream = file.add_stream(codec, 25, lossless | (options or {}), width=frames[0].width, height=frames[0].height)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        for frame in frames:
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return content.getvalue()


def test_each_frame_is_read_by_its_own_matrix_and_range():
    kinds = [(matrix, is_full) for matrix in MATRICES for is_full in (False, True)]
    parts = [
        encoded([frame_of(yuv_of(quarters(), *kind))], colorspace=MATRICES[kind[0]][2], color_range=1 + kind[1])
        for kind in kinds
    ]
    for first in range(0, len(parts), 3):
        video = save(Path("in.h264"), b"".join(parts[first:] + parts[:first]))
        seen = seen_by_command(video, "-o", "out.mkv", *LOSSLESS)
        seen += map(seen_by_library, frames_of(video) + frames_of("out.mkv"))
        np.testing.assert_allclose([*map(corners, seen)], [QUARTERS] * 3 * len(kinds), atol=3)


@pytest.mark.parametrize(("size", "matrix"), [((720, 1280), "bt709"), ((480, 640), "bt601")])
def test_a_frame_with_no_tag_goes_by_its_size(size, matrix):
    video = save(Path("in.h264"), encoded([frame_of(yuv_of(quarters(*size), matrix))]))
    pixels = glinfer.image_to_tensor(frames_of(video)[0], (8, 8), value_range=(0, 255))[0][0]
    np.testing.assert_allclose(corners(pixels), QUARTERS, atol=2)


def test_what_cannot_be_read_rightly_is_refused():
    ycgco = save(Path("in.h264"), encoded([frame_of(yuv_of(quarters()))], colorspace=8))
    for video, message in [(ycgco, "but got YCgCo"), (make_video("in.mp4", turn=(30,)), "90 degrees, but got 30")]:
        assert message in refusal_of("run", echo(), video, *UNDRAWN)
        with pytest.raises(glinfer.GlinferError, match=message):
            seen_by_library(frames_of(video)[0])


@pytest.mark.parametrize("mirrors", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_pipeline_sees_the_frame_upright(context, degrees, mirrors):
    (frame,) = frames_of(make_video("in.mp4", times=[0], turn=(degrees, mirrors)))
    upright = np.rot90(quarters(), degrees // 90)[:, :: -1 if mirrors else 1]
    with glinfer.pipeline(lambda picture: picture + 0, context=context) as same:
        seen = same(frame).numpy()
    assert seen.shape == upright.shape
    np.testing.assert_allclose(corners(seen), corners(upright), atol=3)


def test_a_turn_may_change_midway():
    parts = []
    for degrees in (90, 180):
        with av.open(str(make_video("part.mkv", times=[0]))) as file:
            insert = f"h264_mp4toannexb,h264_metadata=display_orientation=insert:rotate={degrees}"
            filter = av.BitStreamFilterContext(insert, file.streams.video[0])
            parts += [bytes(each) for packet in file.demux() if packet.size for each in filter.filter(packet)]
    video = save(Path("in.h264"), b"".join(parts))
    want = [corners(seen_by_library(frame)) for frame in frames_of(video)]
    assert not np.allclose(*want, atol=3)
    np.testing.assert_allclose([*map(corners, seen_by_command(video))], want, atol=3)


@pytest.mark.parametrize(("location", "x", "y"), [("left", -0.5, 0), ("center", 0, 0), ("topleft", -0.5, -0.5)])
def test_chroma_is_read_where_it_lies_and_stays_there(location, x, y):
    def ramps(across, down):
        return np.stack([np.full_like(across, 128), 128 + 8 * (across - 8), 128 + 8 * (down - 8)], axis=-1)

    down, across = np.indices((16, 16)) + 0.5
    frame = frame_of(ramps(across + 0.5 + x, down + 0.5 + y).astype(np.uint8))
    content = encoded([frame], options={"chroma_sample_location": location}, color_range=2)
    video, (_, u, v) = save(Path("in.h264"), content), np.moveaxis(ramps(across, down) - 128, 2, 0)
    seen = seen_by_command(video, "-o", "out.mp4", *LOSSLESS, size=16)
    for picture in seen + [seen_by_library(each, (16, 16)) for each in frames_of(video) + frames_of("out.mp4")]:
        want = 128 + np.stack([1.402 * v, 1.772 * u], axis=-1)
        np.testing.assert_allclose(picture[2:-2, 2:-2, ::2], want[2:-2, 2:-2], atol=1.5)


@pytest.mark.parametrize("turn", [(90,), (180,), (270, True)])
def test_the_command_and_the_library_agree_on_turned_chroma(turn):
    video = make_video("in.mp4", times=[0], size=(16, 16), turn=turn)
    (seen,) = seen_by_command(video, size=16)
    np.testing.assert_allclose(seen, seen_by_library(frames_of(video)[0], (16, 16)), atol=2)


def combed(order, count=3, height=32):
    """A bright square jumps between the fields of each frame."""
    yuv = np.full((count, height, 48, 3), 128, np.uint8)
    for number, each in enumerate(yuv):
        each[0::2, 16 * number : 16 * number + 8, 0] = each[1::2, 16 * number + 8 : 16 * number + 16, 0] = 220
    frames = [frame_of(each) for each in yuv]
    for number, frame in enumerate(frames):
        frame.pts, frame.time_base = number, Fraction(1, 25)
    return encoded([marked(frame, order) for frame in frames], options={"flags": "+ildct+ilme"})


def combing(frame):
    return np.abs(np.diff(samples_of(frame)[0], axis=0)).mean()


@pytest.mark.parametrize("order", ["tff", "bff"])
@pytest.mark.parametrize(("name", "codec"), [("out.mp4", LOSSLESS[1]), ("out.mkv", "ffv1"), ("out.mov", "prores")])
def test_interlaced_video_keeps_its_fields(order, name, codec):
    video = save(Path("in.h264"), combed(order))
    result_of("run", echo(), video, *UNDRAWN, "-o", name, "--codec", codec)
    assert [field_order_of(frame) for frame in frames_of(video) + frames_of(name)] == [order] * 6
    assert [frame.time for frame in frames_of(name)] == [0, 0.04, 0.08]
    assert min(map(combing, frames_of(name))) > 25
    with av.open(name) as file:
        assert file.streams.video[0].codec_context.field_order in {"tff": (2, 4), "bff": (3, 5)}[order]


def test_a_result_that_cannot_have_fields_is_deinterlaced():
    progressive = encoded([frame_of(np.full((32, 48, 3), 128, np.uint8))])
    for content, name, count in [(combed("bff"), "a.webm", 3), (progressive + combed("tff") + progressive, "b.mp4", 5)]:
        result_of("run", echo(), save(Path("in.h264"), content), *UNDRAWN, "-o", name)
        frames = frames_of(name)
        assert [frame.time for frame in frames] == pytest.approx(np.arange(count) / 25)
        assert not any(frame.interlaced_frame for frame in frames) and max(map(combing, frames)) < 10


def programme(codec, layout, rate):
    """A second of MPEG-TS, with a tone in the left channel or, if there is one, in the centre."""
    with av.open(content := io.BytesIO(), "w", "mpegts") as file:
        video = file.add_stream("libx264", 5, {"preset": "ultrafast"}, width=48, height=32)
        track = file.add_stream(codec, rate, layout=layout)
        for _ in range(5):
            file.mux(video.encode(frame_of(yuv_of(quarters()))))
        wave = np.zeros((av.AudioLayout(layout).nb_channels, rate), np.float32)
        wave[2 if len(wave) > 2 else 0] = np.sin(2 * np.pi * 440 * np.arange(rate) / rate) / 2
        sound = av.AudioFrame.from_ndarray(wave, "fltp", layout)
        sound.pts, sound.sample_rate = 0, rate
        file.mux([*video.encode(None), *track.encode(sound), *track.encode(None)])
    return content.getvalue()


def check_tone(path, seconds, channels):
    with av.open(path) as file:
        frames = list(file.decode(audio=0))
    wave, rate = np.hstack([frame.to_ndarray() for frame in frames]), frames[0].sample_rate
    assert len(wave) == channels and wave.shape[1] / rate == pytest.approx(seconds, abs=0.07 * seconds)
    assert frames[-1].time - frames[0].time == pytest.approx(wave.shape[1] / rate, abs=0.05 * seconds)
    for second in range(seconds):
        part = wave[:, int((second + 0.3) * rate) :][:, : rate // 2].sum(axis=0)
        assert 2 * np.abs(np.fft.rfft(part)).argmax() == 440 and part.std() > 0.1


@pytest.mark.parametrize("name", ["out.mp4", "out.webm", "out.mkv"])
@pytest.mark.parametrize(
    ("codec", "formats", "channels"),
    [
        ("aac", [("stereo", 48000), ("5.1", 48000), ("mono", 48000)], 6),
        ("aac", [("stereo", 22050), ("stereo", 48000), ("stereo", 32000)], 2),
        ("ac3", [("5.1(side)", 48000), ("stereo", 44100)], 6),
    ],
)
def test_sound_that_changes_is_all_kept(name, codec, formats, channels):
    video = save(Path("in.ts"), b"".join(programme(codec, *each) for each in formats))
    status, _, err = glinfer_command("run", echo(), video, *UNDRAWN, "-o", name)
    assert status == 0, err
    check_tone(name, len(formats), channels)


@not_on_windows("it has no named pipes among its files")
def test_sound_that_changes_in_a_pipe_is_all_kept():
    os.mkfifo("in.ts")
    content = programme("aac", "stereo", 48000) + programme("aac", "stereo", 44100)
    threading.Thread(target=Path("in.ts").write_bytes, args=[content], daemon=True).start()
    result_of("run", echo(), "in.ts", *UNDRAWN, "-o", "out.mp4")
    check_tone("out.mp4", 2, 2)


@pytest.fixture
def camera(monkeypatch):
    """Sets up /dev/video9, whose frames have no tags, and gives the formats that FFmpeg is then asked for."""
    import fcntl

    real_open, real_os_open, asked = av.open, os.open, []

    def set_up(fourcc, yuv, colorspace=8, encoding=0, quantization=0):
        def ioctl(device, request, given):
            assert (request, given[:4]) == (0xC0005604 | len(given) << 16, struct.pack("I", 1))
            fields = 1280, 720, fourcc, 1, 0, 0, colorspace, 0xFEEDCAFE, 0, encoding, quantization, 0
            return given[:-200] + struct.pack("2I4s9I", *fields).ljust(200, b"\0")

        def open_device(name, mode="r", format=None, **keywords):
            if name != "/dev/video9":
                return real_open(name, mode, format, **keywords)
            asked.append(keywords["options"]["input_format"])
            return real_open(io.BytesIO(content))

        content = encoded([frame_of(yuv)])
        monkeypatch.setattr(fcntl, "ioctl", ioctl)
        monkeypatch.setattr(
            os, "open", lambda p, *rest, **k: real_os_open(os.devnull if p == "/dev/video9" else p, *rest, **k)
        )
        monkeypatch.setattr(av, "open", open_device)
        return asked

    return set_up


@not_on_windows("it has no V4L2")
@pytest.mark.parametrize(
    ("fourcc", "format", "stated", "colours"),
    [
        (b"YUYV", "yuyv422", {}, ("bt601", False)),
        (b"MJPG", "mjpeg", {"colorspace": 7}, ("bt601", True)),
        (b"NV12", "nv12", {"colorspace": 3}, ("bt709", False)),
        (b"UYVY", "uyvy422", {"encoding": 6, "quantization": 1}, ("bt2020", True)),
    ],
)
def test_a_camera_keeps_its_format_and_its_colours(camera, fourcc, format, stated, colours):
    asked = camera(fourcc, yuv_of(quarters(720, 1280), *colours), **stated)
    result_of("run", echo(), "/dev/video9", *UNDRAWN, "-o", "out.mp4", *LOSSLESS)
    assert asked == [format]
    np.testing.assert_allclose(corners(frames_of("out.mp4")[0].to_ndarray(format="rgb24")), QUARTERS, atol=3)


@not_on_windows("it has no V4L2")
def test_a_camera_in_a_format_that_cannot_be_captured_is_left_as_it_is(camera):
    asked = camera(b"pRAA", yuv_of(quarters()))
    assert "but got 'pRAA'" in refusal_of("run", echo(), "/dev/video9", *UNDRAWN) and not asked
