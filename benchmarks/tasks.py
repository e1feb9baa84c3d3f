"""Times a task from a 1080p texture to a drawn 1080p texture, waiting for each frame.

python benchmarks/tasks.py yolo26n.tflite street.jpg --task tracker --precision float16
python benchmarks/tasks.py pose_landmark_full.tflite --set detector=pose_detection.tflite
python benchmarks/tasks.py selfie_segmentation.tflite

The default photo is NASA's portrait of Eileen Collins. `--set` gives the task's class an argument, as a Python literal
or a path. The first row has the task alone, and the second also draws its result.
"""

# ruff: noqa: E402
import argparse
import ast
import sys
from pathlib import Path

import numpy as np
import OpenGL

OpenGL.ERROR_CHECKING = False  # or it puts the driver into synchronous debug output
sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

import assets
import stage
from OpenGL import GL
from PIL import Image, ImageOps
from timing import median_milliseconds

import glinfer

SIZE = 1920, 1080


def argument(text: str) -> tuple[str, object]:
    name, _, value = text.partition("=")
    try:
        return name, ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return name, value


def measure(name: str, pipeline, frame, screen, seconds: float) -> None:
    def run() -> object:
        result = pipeline(frame, out=screen)
        GL.glFinish()
        return result

    run()  # compiles, and uploads the states' initial values
    before = pipeline.report()
    milliseconds, after = median_milliseconds(run, seconds), pipeline.report()
    moved = after.bytes_uploaded - before.bytes_uploaded, after.bytes_downloaded - before.bytes_downloaded
    count = None if screen else getattr(run(), "count", None)
    found = f", {int(count)} found" if isinstance(count, glinfer.GpuTensor) else ""
    print(
        f"{name:<6}{milliseconds:8.3f} ms, {after.dispatches} dispatches, {moved[0]} bytes up, {moved[1]} down{found}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("photo", nargs="?", type=Path)
    parser.add_argument("--task", help="as for glinfer.tasks.load")
    parser.add_argument("--set", type=argument, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--precision", choices=("float32", "float16"), default="float32")
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("-o", "--output", type=Path, help="also write the drawn frame")
    options = parser.parse_args()
    photo = np.asarray(
        ImageOps.pad(Image.open(options.photo or assets.portrait()).convert("RGB"), SIZE).convert("RGBA")
    )
    with glinfer.Context.headless() as context:
        task = glinfer.tasks.load(options.model, options.task, **dict(options.set))
        print(f"{type(task).__name__} on {context.renderer}")
        frame, screen = stage.make_texture(photo), stage.make_texture(photo)
        rows = ("task", lambda frame: task(frame), None), ("drawn", lambda frame: task.draw(frame, task(frame)), screen)
        for name, function, out in rows:
            with glinfer.pipeline(function, precision=options.precision) as pipeline:
                measure(name, pipeline, frame, out, options.seconds)
        if options.output:
            Image.fromarray(stage.read_texture(screen)[..., :3]).save(options.output)


if __name__ == "__main__":
    main()
