"""Times a loaded model at one new input size after another, with `dynamic_sizes` on and off.

    python -m benchmarks.resizing [MODEL...]

Each time is from `resize_tensor_input` to the first result, in a process that began with no caches. The models take one
image. The last column is the time of a streamed run, as a geometric mean over the new sizes.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from .engines import bound, through
from .models import denoiser, mobilenet_v2
from .startup import first_result, in_new_process, open_image_shape
from .timing import STREAM, median_milliseconds

#: These leave their height and width open.
OPEN = {"denoiser_720p": denoiser, "mobilenet_v2": mobilenet_v2}
#: Of the first height and width.
SCALES = (0.75, 0.75), (1.2, 0.9), (0.9, 1.15), (0.6, 0.85), (1.1, 1.3), (0.85, 0.6), (1.3, 1.05), (0.7, 1.25)
#: A U-Net needs a multiple of this.
_STEP = 16


def resize_often(path: Path, disabled: str, seconds: float) -> tuple[list[float], list[float]]:
    """For each new size, the seconds to its first result and the milliseconds of a streamed run."""
    os.environ["GLINFER_DISABLE"] = disabled
    _, net = bound(path)
    first_result(net, open_image_shape(net) if 1 in net.get_input_details()[0]["shape"][1:3] else None)
    batch, *sides, channels = net.get_input_details()[0]["shape"].tolist()
    waits, runs = [], []
    for scales in SCALES:
        scaled = (round(side * scale / _STEP) * _STEP for side, scale in zip(sides, scales, strict=True))
        shape, began = [batch, *scaled, channels], time.perf_counter()
        first_result(net, shape)
        waits.append(time.perf_counter() - began)
        run, inputs = through(net), [np.zeros(shape, np.float32)]
        runs.append(median_milliseconds(lambda: run(inputs, STREAM), seconds) / STREAM)  # noqa: B023 (called at once)
    return waits, runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=OPEN, help="files; by default two of the ten")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each streamed figure")
    arguments = parser.parse_args()
    print("| Model | `dynamic_sizes` | Each new size, s | Streamed, ms |\n|---|---|---|--:|")
    for model in arguments.models:
        for disabled in ("", "dynamic_sizes"):
            with tempfile.TemporaryDirectory() as caches:
                path = Path(caches, model) if model in OPEN else Path(model)
                if model in OPEN:
                    path.write_bytes(OPEN[model](any_size=True))
                waits, runs = in_new_process(caches, resize_often, path, disabled, arguments.seconds)
            each, streamed = ", ".join(f"{wait:.2f}" for wait in waits), statistics.geometric_mean(runs)
            print(f"| {path.stem} | {'off' if disabled else 'on'} | {each} | {streamed:.3f} |", flush=True)


if __name__ == "__main__":
    main()
