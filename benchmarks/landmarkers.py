"""Times a landmarker from a 1080p texture to a drawn 1080p texture, waiting for each frame.

python benchmarks/landmarkers.py pose person.jpg
python benchmarks/landmarkers.py hand two_hands.jpg

The photo is timed while tracking holds, and a grey frame, on which the detector runs each time.
"""

# ruff: noqa: E402
import argparse
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import OpenGL

OpenGL.ERROR_CHECKING = False  # or it puts the driver into synchronous debug output
sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

import landmarks
import stage
from OpenGL import GL
from PIL import Image, ImageOps

import glinfer

SIZE = 1920, 1080


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=landmarks.TASKS)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--frames", type=int, default=500)
    options = parser.parse_args()
    photo = np.asarray(ImageOps.pad(Image.open(options.photo).convert("RGB"), SIZE).convert("RGBA"))
    with glinfer.Context.headless() as context:
        print(context.renderer)
        pipeline, screen = landmarks.make_pipeline(options.subject), stage.make_texture(photo)
        for name, pixels in (("tracking", photo), ("detecting", np.full_like(photo, 128))):
            frame = stage.make_texture(pixels)
            times = [stage.frame_milliseconds(pipeline, frame, screen) for _ in range(2 * options.frames)]
            start = time.perf_counter()
            for _ in range(options.frames):
                *_, found = pipeline(frame, out=screen).values()
            GL.glFinish()
            streamed, report = 1e3 * (time.perf_counter() - start) / options.frames, pipeline.report()
            print(
                f"{name:<10} {statistics.median(times[options.frames :]):.3f} ms waiting, {streamed:.3f} ms streamed, "
                f"{report.dispatches} dispatches, {report.bytes_uploaded} bytes up, found: {np.asarray(found)}"
            )


if __name__ == "__main__":
    main()
