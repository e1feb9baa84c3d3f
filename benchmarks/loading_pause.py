"""The longest call on the drawing thread while the face tracker's plan loads cold.

    python -m benchmarks.loading_pause [PLAN]

Each load is in a new process, with no cache, not even the driver's. The thread fills a 720p texture, waits for that
and polls the plan, 60 times a second. "Call" is the longest of `load_plan` and its polls, which are the C library's
calls. "Own drawing" is the longest of the fills, which a lock in the driver may hold up. Some drivers finish
compiling only at the first run, so that is given too, with its wait for the GPU.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

import glinfer
from glinfer import Context, DataLayout, Fence, GpuTensor, ObjectType, load_plan
from glinfer.cli.plan_network import new_input

from .startup import in_new_process

T = TypeVar("T")

EXAMPLES = Path(__file__).parents[1] / "examples"
FRAME_SECONDS = 1 / 60


class Row(NamedTuple):
    load: float
    call: float
    own_drawing: float
    first_run: float
    later_run: float


def timed(times: list[float], work: Callable[[], T]) -> T:
    start = time.perf_counter()
    result = work()
    times.append(1e3 * (time.perf_counter() - start))
    return result


def measure(path: Path, background: bool) -> Row:
    calls, drawings, runs = [], [], []
    with Context.headless() as context:
        colours = GpuTensor.from_numpy(np.zeros((1, 720, 1280, 4), np.uint8), layout=DataLayout.BHWC4)
        screen = GpuTensor.empty(
            colours.shape, np.uint8, layout=DataLayout.BHWC4, object_type=ObjectType.OPENGL_TEXTURE
        )

        def draw() -> None:
            glinfer.convert(colours, screen)
            Fence().wait()

        draw()
        start = time.perf_counter()
        plan = timed(calls, lambda: load_plan(path, background=background))
        while timed(calls, plan.poll) < 1:
            timed(drawings, draw)
            time.sleep(FRAME_SECONDS - (time.perf_counter() - start) % FRAME_SECONDS)
        load = 1e3 * (time.perf_counter() - start)
        signature = next(iter(plan.signatures.values()))
        inputs = [new_input(context, port, (720, 1280)) for port in signature.inputs]
        for _ in range(2):
            timed(runs, lambda: (signature.run(inputs, [None] * len(signature.outputs), {}), Fence().wait()))
    return Row(load, max(calls), max(drawings, default=0), *runs)


def cold(path: Path, background: bool) -> Row:
    with tempfile.TemporaryDirectory() as caches:
        return in_new_process(caches, measure, path, background)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plan", nargs="?", type=Path, help="another plan, in place of the face tracker")
    parser.add_argument("--starts", type=int, default=3, help="of each kind, to take the median of")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.plan or Path(folder) / "face.glplan"
        if not arguments.plan:
            save = [sys.executable, EXAMPLES / "landmarks.py", "face", "--save", path]
            subprocess.run(save, check=True, stdout=subprocess.DEVNULL)
        print(f"{Context.headless().renderer}. Milliseconds, as the median of {arguments.starts} cold starts.\n")
        print("| Loading | Whole load | Call | Own drawing | First run | Second run |\n|---|--:|--:|--:|--:|--:|")
        for name, background in (("Blocking", False), ("In the background", True)):
            rows = [cold(path, background) for _ in range(arguments.starts)]
            cells = (f"{statistics.median(column):.1f}" for column in zip(*rows, strict=True))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
