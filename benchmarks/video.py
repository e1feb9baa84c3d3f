"""Time `glinfer run` on a video against decoding and encoding alone, and follow its resident memory.

    python benchmarks/video.py model.tflite --frames 10000 [options of glinfer run, such as --draw blur]

It makes its own clip. Each side is a process of its own, timed from its start to its exit. The baseline decodes on one
thread and encodes on another, as the command does, with the same encoder and settings. An encoder's time depends on the
pictures, so --result-too adds a second baseline, which takes the command's result in place of the clip.
"""

import argparse
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

RATE = 30
#: This many frames are encoded, and their packets are repeated for as long as the clip is to be.
DISTINCT_FRAMES = 120


def picture(height, width):
    """Planes with detail at several scales, which cost an encoder about what a photo does."""
    random = np.random.default_rng(0)
    total = np.zeros((height, width, 3))
    for cell, strength in ((256, 110), (64, 70), (16, 40), (4, 20)):
        noise = random.integers(0, 256, (height // cell + 2, width // cell + 2, 3), np.uint8)
        total += av.VideoFrame.from_ndarray(noise).to_ndarray(width=width, height=height, format="rgb24") * (
            strength / 255
        )
    return total.astype(np.uint8)


def make_clip(path, frames, width, height):
    """A pan over that picture, with a part that moves the other way. It has at least `frames` frames."""
    scene, loop = picture(height + 2 * DISTINCT_FRAMES, width + 4 * DISTINCT_FRAMES), path.with_name("loop.mp4")
    with av.open(str(loop), "w") as file:
        stream = file.add_stream("libx264", RATE, {"preset": "veryfast", "crf": "20"}, width=width, height=height)
        for number in range(min(frames, DISTINCT_FRAMES)):
            pixels = scene[2 * number :, 4 * number :][:height, :width].copy()
            pixels[: height // 2, : width // 3] = scene[::-1, ::-1][number:, 3 * number :][: height // 2, : width // 3]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(stream.encode(None))
    with av.open(str(path), "w") as file:
        for first in range(0, frames, DISTINCT_FRAMES):
            with av.open(str(loop)) as source:
                stream = stream if first else file.add_stream_from_template(source.streams.video[0])
                for packet in (packet for packet in source.demux(video=0) if packet.size):
                    shift = int(Fraction(first, RATE) / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    file.mux(packet)


def transcode(source, target, frames, codec):
    name, *settings = codec.split(",")
    decoded = queue.Queue(8)
    with av.open(source) as reading, av.open(target, "w") as writing:
        given = reading.streams.video[0]
        stream = writing.add_stream(name, RATE, dict(s.split("=", 1) for s in settings), time_base=given.time_base)
        encoder, decoder = stream.codec_context, given.codec_context
        encoder.width, encoder.height = decoder.width, decoder.height
        encoder.thread_type = decoder.thread_type = "AUTO"

        def decode():
            try:
                for _, frame in zip(range(int(frames)), reading.decode(given), strict=False):
                    frame.pict_type = 0  # or else the encoder would copy the input's choice of frame types
                    decoded.put(frame)
            finally:
                decoded.put(None)

        threading.Thread(target=decode, daemon=True).start()
        for frame in iter(decoded.get, None):
            writing.mux(stream.encode(frame))
        writing.mux(stream.encode(None))


def measure(*arguments):
    """The seconds that a Python process takes, its resident megabytes ten times a second, and what it prints."""
    start, memory = time.perf_counter(), []
    with tempfile.TemporaryFile() as out, subprocess.Popen([sys.executable, *map(str, arguments)], stdout=out) as child:
        while child.returncode is None:
            pages = int(Path(f"/proc/{child.pid}/statm").read_text().split()[1])
            memory.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
            try:
                child.wait(0.1)
            except subprocess.TimeoutExpired:
                continue
        seconds = time.perf_counter() - start
        if child.returncode:
            raise SystemExit(f"{' '.join(map(str, arguments))} ended with status {child.returncode}")
        out.seek(0)
        return seconds, memory, out.read()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("model", help="a model or a plan that takes a picture")
    parser.add_argument("--frames", type=int, default=10000)
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--codec", default="libx264", help="as for glinfer run, and for both sides")
    parser.add_argument("--result-too", action="store_true")
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        clip, result = Path(folder, "clip.mp4"), Path(folder, "result.mp4")
        make_clip(clip, options.frames, *map(int, options.size.split("x")))
        command = "-m", "glinfer", "run", options.model, clip, "-o", result, "--codec", options.codec, "--json", *others
        first, _, _ = measure(*command, "--frames", 1)
        start, _, _ = measure(*command, "--frames", 1)
        alone, _, _ = measure(__file__, "--transcode", clip, result, options.frames, options.codec)
        whole, memory, printed = measure(*command, "--frames", options.frames)
        baselines = {"clip": alone}
        if options.result_too:
            baselines["result"] = measure(__file__, "--transcode", result, clip, options.frames, options.codec)[0]
    report = json.loads(printed)
    (video,) = report["videos"]
    print(f"{report['renderer']}, {len(os.sched_getaffinity(0))} cores")
    print(f"{video['frames']:,} frames of {options.size}, with --draw {video['drawn']} and --codec {options.codec}")
    print(f"The command on one frame     {start:8.2f} s, and {first:.2f} s the first time")
    print(f"The whole command            {whole:8.2f} s, {options.frames / whole:.1f} frames a second")
    for name, seconds in baselines.items():
        print(f"Transcoding the {name:<12} {seconds:8.2f} s: the command takes {whole / seconds:.3f} times as long")
    peaks = [f"{part.max():.0f}" for part in np.array_split(np.array(memory), min(10, len(memory)))]
    print(f"Resident memory, at its most in each tenth of the run: {' '.join(peaks)} MB")


if __name__ == "__main__":
    transcode(*sys.argv[2:]) if sys.argv[1:2] == ["--transcode"] else main()
