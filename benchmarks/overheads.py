"""Times starting up, and shows how time and memory grow with the work.

python -m benchmarks.overheads [MODEL...]
"""

import argparse
import contextlib
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import glinfer

from .compare import median_milliseconds
from .engines import bound, through
from .models import TEN, denoiser, mobilenet_v2, path_of

#: A model, and the same with ten times the work.
GROWTH = {
    "mobilenet_v2, batch 3 and 30": lambda: (mobilenet_v2(3), mobilenet_v2(30)),
    "denoiser, 256×320 and 640×1280": lambda: (denoiser(256, 320), denoiser(640, 1280)),
}


def seconds_to_first_result(path: Path) -> float:
    """From the file, in a new process whose context is already made."""
    context, make_delegate = glinfer.Context.headless(), glinfer.GpuDelegate
    start = time.perf_counter()
    net = glinfer.Interpreter(path, experimental_delegates=[make_delegate(context)])
    through(net)(np.zeros(net.get_input_details()[0]["shape"], np.float32), 1)
    return time.perf_counter() - start


def starts(path: Path) -> list[float]:
    """With empty caches, glinfer's and the driver's, and then with what that start left in them."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(GLINFER_CACHE_DIR=folder, __GL_SHADER_DISK_CACHE_PATH=folder, MESA_SHADER_CACHE_DIR=folder)
        for _ in range(2):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds.append(pool.submit(seconds_to_first_result, path).result())
    return seconds


def streamed(content: bytes) -> tuple[float, int]:
    """Milliseconds a run, and bytes of GPU memory."""
    with tempfile.NamedTemporaryFile(suffix=".tflite") as file:
        Path(file.name).write_bytes(content)
        gpu, net = bound(Path(file.name), cache_dir=None)

    def run() -> None:
        for _ in range(20):
            net.invoke()
        gpu.fence().wait()

    with contextlib.closing(gpu):
        return median_milliseconds(run, 0.1) / 20, gpu.report().memory_bytes


def invoke_microseconds(path: Path) -> float:
    """The time of `invoke()` in Python, with the call into the executor left out."""
    from glinfer.gl.runner import Runner

    really_run, Runner.run = Runner.run, lambda _: None
    gpu, net = bound(path, cache_dir=None)
    with contextlib.closing(gpu):
        milliseconds = median_milliseconds(lambda: [net.invoke() for _ in range(1000)], 0.1)
    Runner.run = really_run
    return milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=TEN)
    paths = [path_of(model) for model in parser.parse_args().models]
    with glinfer.Context.headless() as context:
        print(context.renderer)
        print(f"invoke() outside the executor: {invoke_microseconds(paths[0]):.1f} µs")
        for name, make in GROWTH.items():
            (small_time, small_memory), (time_taken, memory) = map(streamed, make())
            print(f"{name}: {time_taken / small_time:.1f} times the time, {memory / small_memory:.1f} times the memory")
    for path in paths:
        cold, warm = starts(path)
        print(f"{path.stem:<28} cold {cold:.2f} s, warm {warm:.3f} s")


if __name__ == "__main__":
    main()
