"""Times ONNX files from host arrays to host arrays, in `glinfer.Model` and in ONNX Runtime's WebGPU provider.

    python -m benchmarks.onnx_files FILE...

The inputs of `x.onnx` are the arrays of `x.npz` beside it, by their names. glinfer's outputs are first checked against
ONNX Runtime on the CPU. The peer needs `pip install onnxruntime-ep-webgpu`. Times are medians in milliseconds.
"""

import argparse
import functools
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime as ort

import glinfer

from .timing import TOLERANCES, median_milliseconds


def feeds_of(path: Path) -> dict[str, np.ndarray]:
    return dict(np.load(path.with_suffix(".npz")))


def with_glinfer(path: Path, seconds: float) -> tuple[float, int]:
    """The time and the number of dispatches."""
    plain = ort.SessionOptions()
    plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    feeds, judge = feeds_of(path), ort.InferenceSession(path, plain, providers=["CPUExecutionProvider"])
    model, inputs = glinfer.Model(path), [feeds[entry.name] for entry in judge.get_inputs()]
    outputs = model(*inputs)
    optimised = ort.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, feeds)
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    for got, want, also in zip(outputs, judge.run(None, feeds), optimised, strict=True):
        # In a score that is nearly zero everywhere, ONNX Runtime's own two paths differ by more than the tolerance.
        allowed = max(TOLERANCES["float32"] * np.linalg.norm(want), 3 * np.linalg.norm(also - want))
        if min(np.linalg.norm(got - want), np.linalg.norm(got - also)) > allowed:
            raise SystemExit(f"glinfer's results for {path.name} are wrong")
    del judge  # its threads would go on spinning
    figures = median_milliseconds(lambda: model(*inputs), seconds), model.report().dispatches
    model.close()
    return figures


@functools.cache
def webgpu_device() -> object:
    import onnxruntime_ep_webgpu as provider

    ort.register_execution_provider_library("webgpu", provider.get_library_path())
    return next(device for device in ort.get_ep_devices() if device.ep_name == provider.get_ep_name())


def with_webgpu(path: Path, seconds: float) -> float:
    options, feeds = ort.SessionOptions(), feeds_of(path)
    options.add_provider_for_devices([webgpu_device()], {})
    session = ort.InferenceSession(path, options)
    session.run(None, feeds)
    return median_milliseconds(lambda: session.run(None, feeds), seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each figure")
    arguments = parser.parse_args()
    print("| Model | Dispatches | glinfer | ONNX Runtime WebGPU | Ratio |\n|---|--:|--:|--:|--:|")
    ratios = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as peer:
        for path in arguments.files:
            ours, dispatches = with_glinfer(path, arguments.seconds)
            theirs = peer.submit(with_webgpu, path, arguments.seconds).result()
            ratios.append(theirs / ours)
            print(f"| {path.stem} | {dispatches} | {ours:.3f} | {theirs:.2f} | {ratios[-1]:.1f} |", flush=True)
    print(f"| Geometric mean | | | | **{statistics.geometric_mean(ratios):.1f}** |")


if __name__ == "__main__":
    main()
