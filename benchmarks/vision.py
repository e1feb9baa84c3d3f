"""Times each vision function from an RGBA8 texture, and the segmenter's effects, with their dispatches.

python benchmarks/vision.py [--size 1920x1080] [--only blur]

A picture of the frame's size goes to a texture. Each time is a median: with a wait after each call, and in a stream.
"""

# ruff: noqa: E402
import argparse
import sys
from pathlib import Path

import numpy as np
import OpenGL

OpenGL.ERROR_CHECKING = False  # or it puts the driver into synchronous debug output
sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

import assets
import stage
from OpenGL import GL
from PIL import Image
from timing import median_milliseconds

import glinfer
from glinfer import vision
from glinfer.tasks import Segmenter

STREAM = 20
LABELS = [f"class {number}" for number in range(80)]
TILT = np.array([[1.1, 0.1, -40], [0.05, 1.0, -20], [2e-5, 1e-5, 1]])


def cases(height, width):
    """By name: a function of the frame, whether its result is of the frame's size, and its further arguments."""
    random = np.random.default_rng(0)
    corners = random.uniform(0, 0.9, (100, 2)) * (width, height)
    found = np.hstack([corners, corners + height / 10]), random.integers(0, 80, 100), random.uniform(0, 1, 100)
    found = [
        glinfer.GpuTensor.from_numpy(each.astype(np.float32 if each.dtype.kind == "f" else np.int32)) for each in found
    ]
    mask = glinfer.GpuTensor.from_numpy(random.uniform(0, 1, (256, 256)).astype(np.float32))
    flow = glinfer.GpuTensor.from_numpy(random.uniform(-4, 4, (height, width, 2)).astype(np.float32))
    backdrop = stage.make_texture(random.integers(0, 256, (720, 1280, 4), np.uint8))
    segmenter = Segmenter(assets.model("selfie_segmentation"))

    def labelled(frame, boxes, classes, scores):
        return vision.draw_text(vision.draw_boxes(frame, boxes), boxes, "{:s} {:.0%}", classes, scores, labels=LABELS)

    def refined(frame, mask):
        return vision.guided_filter(mask, vision.resize(frame, (256, 256), method="area"), full_guide=frame)

    def effect(background):
        return lambda frame, other=background: segmenter.draw(frame, segmenter(frame), background=other)

    return {
        "as_picture": (lambda x: vision.as_picture(x), False),
        "image_to_tensor 256, antialiased": (lambda x: vision.image_to_tensor(x, (256, 256), antialias=True)[0], False),
        "resize to half": (lambda x: vision.resize(x, (height // 2, width // 2)), False),
        "pad": (lambda x: vision.pad(x, 16, "reflect"), False),
        "blur, sigma 3": (lambda x: vision.blur(x, 3), True),
        "blur, sigma 3, to a tensor": (lambda x: vision.blur(x, 3), False),
        "blur, sigma 20": (lambda x: vision.blur(x, 20), True),
        "filter2d 5x5": (lambda x: vision.filter2d(x, np.full((5, 5), 0.04)), True),
        "dilate, radius 2": (lambda x: vision.dilate(x, 2), True),
        "blend over a smaller texture": (lambda x, other, mask: vision.blend(other, x, mask), True, backdrop, mask),
        "bilateral, radius 4": (lambda x: vision.bilateral(x), True),
        "warp_perspective": (lambda x: vision.warp_perspective(x, TILT), True),
        "remap": (lambda x, flow: vision.remap(x, flow), True, flow),
        "guided_filter, a mask of 256": (refined, False, mask),
        "histogram": (lambda x: vision.histogram(x), False),
        "100 boxes": (lambda x, boxes: vision.draw_boxes(x, boxes), True, found[0]),
        "100 labelled boxes": (labelled, True, *found),
        "Segmenter: up to its classes": (lambda x: segmenter(x).classes, False),
        "Segmenter: blur": (effect("blur"), True),
        "Segmenter: a new background": (effect(None), True, backdrop),
    }


def measure(pipeline, arguments, out, seconds):
    def calls(count):
        for _ in range(count):
            pipeline(*arguments, out=out)
        GL.glFinish()

    calls(1)
    waiting = median_milliseconds(lambda: calls(1), seconds)
    streamed = median_milliseconds(lambda: calls(STREAM), seconds) / STREAM
    return f"{waiting:8.3f} ms waiting {streamed:8.3f} ms streamed {pipeline.report().dispatches:4} dispatches"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", action="append", help="WxH (default: 1920x1080 and 3840x2160)")
    parser.add_argument("--only", default="", help="a part of the names to run")
    parser.add_argument("--seconds", type=float, default=0.2)
    options = parser.parse_args()
    with glinfer.Context.headless() as context:
        print(context.renderer)
        for size in options.size or ("1920x1080", "3840x2160"):
            width, height = map(int, size.split("x"))
            photo = np.asarray(Image.open(assets.portrait()).convert("RGBA").resize((width, height)))
            frame, screen = stage.make_texture(photo), stage.make_texture(photo)
            for name, (function, fills_screen, *others) in cases(height, width).items():
                if options.only in name:
                    with glinfer.pipeline(function) as pipeline:
                        figures = measure(pipeline, (frame, *others), screen if fills_screen else None, options.seconds)
                    print(f"{size:<10}{name:<34}{figures}", flush=True)


if __name__ == "__main__":
    main()
