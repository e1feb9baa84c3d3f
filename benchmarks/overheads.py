"""Times the host's part of a run, and shows how time and memory grow with the work.

python -m benchmarks.overheads [MODEL...]
"""

import argparse
import contextlib
import ctypes
import functools
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import glinfer
from glinfer import vision
from glinfer.native import ffi

from .engines import bound
from .models import FOLDER, TEN, denoiser, mobilenet_v2, path_of
from .own_steps import texture
from .timing import median_milliseconds

#: A model, and the same with ten times the work.
GROWTH = {
    "mobilenet_v2, batch 3 and 30": lambda: (mobilenet_v2(3), mobilenet_v2(30)),
    "denoiser, 256×320 and 640×1280": lambda: (denoiser(256, 320), denoiser(640, 1280)),
}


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
        # The GPU has lowered its clock during the compilation, and takes up to half a second to raise it.
        return median_milliseconds(run, 2) / 20, gpu.report().memory_bytes


@functools.cache
def muted_driver() -> ctypes.CDLL:
    source, library = Path(__file__).with_name("muted_driver.c"), FOLDER.parent / "muted_driver.so"
    library.parent.mkdir(exist_ok=True)
    subprocess.run(["cc", "-O2", "-Wall", "-Wextra", "-shared", "-fPIC", source, "-o", library], check=True)
    return ctypes.CDLL(library)


def mute(context: glinfer.Context) -> None:
    muted_driver().mute(ctypes.c_void_p(int(ffi.cast("uintptr_t", context.native))))


def microseconds(call: Callable[[], object]) -> float:
    return median_milliseconds(lambda: [call() is None for _ in range(1000)], 0.1)


def invoke_microseconds(path: Path) -> float:
    """The host time of `invoke()`, in Python and in C, with a driver that answers questions and ignores commands."""
    with contextlib.closing(glinfer.Context.headless()) as context, context:
        _, net = bound(path)
        mute(context)
        return microseconds(net.invoke)


def call_microseconds() -> dict[str, float]:
    """The same for calls of pipelines and of a `Model`."""
    with contextlib.closing(glinfer.Context.headless()) as context, context:
        model, add = glinfer.Model(path_of("face_landmark")), glinfer.pipeline(lambda x: x + 1)
        dim = glinfer.pipeline(lambda frame, gain: vision.as_picture(frame) * gain)
        x = glinfer.GpuTensor.from_numpy(np.zeros((1, 192, 192, 3), np.float32))
        frame, screen = texture(context, (64, 64)), texture(context, (64, 64))
        calls = {
            "a pipeline on a GpuTensor": lambda: add(x),
            "a pipeline from a texture and a number to a texture": lambda: dim(frame, 0.5, out=screen),
            "a Model with two results": lambda: model(x),
        }
        for call in calls.values():
            call()
        mute(context)
        return {name: microseconds(call) for name, call in calls.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=TEN)
    arguments = parser.parse_args()
    paths = [path_of(model) for model in arguments.models]
    with glinfer.Context.headless() as context:
        print(context.renderer)
        for name, make in GROWTH.items():
            (small_time, small_memory), (time_taken, memory) = map(streamed, make())
            print(f"{name}: {time_taken / small_time:.1f} times the time, {memory / small_memory:.1f} times the memory")
    for name, time_taken in call_microseconds().items():
        print(f"A call of {name}: {time_taken:.1f} µs")
    for path in paths:
        print(f"{path.stem:<28} invoke() {invoke_microseconds(path):.1f} µs")


if __name__ == "__main__":
    main()
