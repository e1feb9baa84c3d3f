"""Short videos, and models whose results on them are easy to work out."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from .commands import result_of, save
from .metadata import with_metadata
from .models import ModelBuilder
from .operands import f

#: Of the four quarters of each frame, row by row.
QUARTERS = np.uint8([[[200, 40, 40], [40, 200, 40]], [[40, 40, 200], [180, 180, 180]]])
LOSSLESS = "--codec", "libx264,qp=0,preset=ultrafast"


def quarters(height=32, width=48):
    return QUARTERS[np.arange(height) * 2 // height][:, np.arange(width) * 2 // width]


#: The shares of red and of blue in luma, and FFmpeg's number, from ITU-T H.273.
MATRICES = {
    "bt601": (0.299, 0.114, 6),
    "bt709": (0.2126, 0.0722, 1),
    "bt2020": (0.2627, 0.0593, 9),
    "smpte240m": (0.212, 0.087, 7),
    "fcc": (0.3, 0.11, 4),
}


def yuv_of(rgb, matrix="bt601", full_range=False):
    """Bytes from bytes, with the channels last."""
    red, blue, _ = MATRICES[matrix]
    y = rgb @ [red, 1 - red - blue, blue]
    yuv = np.stack([y, (rgb[..., 2] - y) / (2 - 2 * blue), (rgb[..., 0] - y) / (2 - 2 * red)], axis=-1)
    levels = np.add(yuv, (0, 128, 128)) if full_range else yuv * (219, 224, 224) / 255 + (16, 128, 128)
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def make_video(
    path, *, times=(0, 40, 80), size=(32, 48), pix_fmt="yuv420p", codec="libx264", sounds=(), turn=None, **colours
):
    """`times` are in milliseconds, and `turn` holds the arguments of `set_display_rotation`."""
    with av.open(f"file:{path}", "w") as file:
        file.metadata["title"] = "Été"
        options = {"qp": "0", "preset": "ultrafast"} if codec == "libx264" else {}
        video = file.add_stream(codec, 25, options, time_base=Fraction(1, 1000), pix_fmt=pix_fmt, **colours)
        video.codec_context.height, video.codec_context.width = size
        if turn:
            video.set_display_rotation(*turn)
        tracks = [file.add_stream(name, 48000, layout="mono") for name in sounds]
        space = {1: "ITU709", 9: "BT2020"}.get(colours.get("colorspace"), "ITU601")
        for time in times:
            frame = av.VideoFrame.from_ndarray(quarters(*size), "rgb24")
            frame = frame.reformat(format=pix_fmt, dst_colorspace=space, dst_color_range=colours.get("color_range", 1))
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
        for number, track in enumerate(tracks):
            wave = np.sin(np.arange(24000) / (10 + number), dtype=np.float32)[None] / 2
            sound = av.AudioFrame.from_ndarray(wave, "fltp", "mono")
            sound.pts, sound.sample_rate = 0, 48000
            file.mux([*track.encode(sound), *track.encode(None)])
    return path


def frames_of(path):
    with av.open(f"file:{path}") as file:
        return list(file.decode(video=0))


def samples_of(frame):
    """The planes, without their padding."""
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [np.frombuffer(p, dtype).reshape(p.height, -1)[:, : p.width].astype(int) for p in frame.planes]


def sounds_of(path):
    with av.open(f"file:{path}") as file:
        packets = [packet for packet in file.demux(*file.streams.audio) if packet.size]
        return [[(p.pts * p.time_base, bytes(p)) for p in packets if p.stream is s] for s in file.streams.audio]


def echo(height=8, width=8, op="ABS"):
    """Gives its picture back."""
    m = ModelBuilder()
    return save(Path("echo.tflite"), m.build(m.op(op, m.add(f(1, height, width, 3), "image"))))


def seen_by_command(video, *options, size=8):
    """What the model gets of each frame, from 0 to 255."""
    result_of("run", echo(size, size), video, "--cpu", "--draw", "none", "--jsonl", "seen.jsonl", *options)
    lines = map(json.loads, Path("seen.jsonl").read_text().splitlines())
    return [255 * np.array(line["outputs"][0]["values"])[0] for line in lines]


def redness(size=8):
    """A mask that is 1 in the red quarter, and 0 in the others."""
    m = ModelBuilder()
    weights = np.float32([40, -20, -20]).reshape(1, 1, 1, 3)
    logits = m.op("CONV_2D", m.add(f(1, size, size, 3), "image"), weights, np.float32([-10]))
    return save(Path("red.tflite"), with_metadata(m.build(m.op("LOGISTIC", logits)), [0], [255]))


def giving(*arrays, size=32):
    """A model that gives these arrays for any picture."""
    m = ModelBuilder()
    zero = m.op("MUL", m.op("REDUCE_MAX", m.add(f(1, size, size, 3), "image"), [0, 1, 2, 3]), 0.0)
    return save(Path("giving.tflite"), m.build(*(m.op("ADD", zero, np.float32(array)) for array in arrays)))


def detections(order=(0, 1, 2, 3)):
    """As from TFLite's post-processing: a good box, a weak one, and one beyond the count."""
    boxes = [[[0.5, 0.25, 0.875, 0.75], [0, 0, 0.25, 0.25], [0, 0, 1, 1]]]
    arrays = boxes, [[1, 0, 0]], [[0.75, 0.25, 0.875]], [2]
    return giving(*(arrays[i] for i in order))
