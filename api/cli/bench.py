"""Time a model or a plan, from host memory to host memory and from SSBO to SSBO."""

import argparse
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError
from .inputs import InputReader
from .options import add_model_options, add_picture_options, describe_device, gpu_for, load, read_entry
from .plans import is_plan
from .terminal import Result, busy, progress, renderer_line, table

if TYPE_CHECKING:
    from ..delegate.runtime.tensors.tensor import GpuTensor

_MOST_PROFILES = 50


def add_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser, ", or a plan")
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="as for `glinfer run` (default: random values)")
    parser.add_argument("--runs", type=int, metavar="N", help="of each kind (default: what fits in about 1.5 s)")
    parser.add_argument("--profile", action="store_true", help="also time each dispatch")
    parser.add_argument("--tune", action="store_true", help="time several ways to run each kernel, and use the best")
    parser.add_argument("--size", metavar="WxH", help="of a plan's pictures that may have any (default: 1280x720)")
    add_picture_options(parser)


def execute(options: argparse.Namespace) -> Result:
    from ..delegate.runtime.timing import keep_on_gpu, profile_once, step_times

    if options.runs is not None and options.runs < 1:
        raise ArgumentError(f"expected --runs to be 1 or more, but got {options.runs}")
    if is_plan(options.model):
        return _time_plan(options)
    if options.size:
        raise ArgumentError("expected --size only with a plan: resize a model with --shape")
    entry = read_entry(options)
    inputs = InputReader(entry, options).read_or_draw(options.inputs)
    with gpu_for(options, tune=options.tune) as gpu:
        start = time.perf_counter()
        model = load(entry, gpu)
        with busy("The first run"):
            model.run(inputs)
        result: Result = describe_device(gpu) | {
            "precision": options.precision,
            "start_ms": 1e3 * (time.perf_counter() - start),
        }
        report = gpu.report()
        result |= {"gpu_ops": len(report.gpu_ops), "cpu_ops": len(report.cpu_ops), "dispatches": report.dispatches}
        result["host_to_host"] = _measure(lambda: model.run(inputs), options.runs, "Host to host")
        result["ssbo_to_ssbo"] = _measure(keep_on_gpu(gpu, entry, model, inputs), options.runs, "SSBO to SSBO")
        if options.profile:
            rounds = range(min(result["ssbo_to_ssbo"]["runs"], _MOST_PROFILES))
            profiles = [profile_once(gpu) for _ in progress(rounds, "Profiling")]
            result["profile"] = [step._asdict() for step in step_times(gpu, profiles)]
    return result


def _time_plan(options: argparse.Namespace) -> Result:
    from ..delegate.runtime.gl.fences import Fence
    from ..delegate.runtime.tensors.tensor import GpuTensor, convert
    from .plan_network import check_options, new_input, open_plan

    check_options(options)
    if any(
        (options.inputs, options.profile, options.tune, options.value_range, options.mean, options.std, options.bgr)
    ):
        raise ArgumentError(
            "expected no INPUT, --profile, --tune or picture options with a plan: give the model instead"
        )
    if not (size := re.fullmatch(r"([1-9][0-9]{0,4})x([1-9][0-9]{0,4})", options.size or "1280x720")):
        raise ArgumentError(f"expected --size to be a width and a height, such as 1280x720, but got {options.size!r}")
    with gpu_for(options) as gpu, gpu.context as context:
        start = time.perf_counter()
        _, signature = open_plan(options, context)
        inputs = [new_input(context, port, (int(size[2]), int(size[1]))) for port in signature.inputs]
        arrays = [_random_like(tensor) for tensor in inputs]
        for array, tensor in zip(arrays, inputs, strict=True):
            convert(GpuTensor.from_numpy(array, quantization=tensor.quantization), tensor)
        with busy("The first run"):
            outputs = signature.run(inputs, [None] * len(signature.outputs), {})
            results = [tensor.numpy() for tensor in outputs]
        result: Result = describe_device(gpu) | {"start_ms": 1e3 * (time.perf_counter() - start)}

        def on_gpu() -> None:
            signature.run(inputs, outputs, {})
            Fence(context).wait()

        result["host_to_host"] = _measure(lambda: signature.run(arrays, results, {}), options.runs, "Host to host")
        result["ssbo_to_ssbo"] = _measure(on_gpu, options.runs, "SSBO to SSBO")
    return result


def _random_like(tensor: "GpuTensor") -> Array:
    """Wider integers may be indices, which are in range only at zero."""
    random, dtype = np.random.default_rng(0), tensor.dtype
    if dtype.kind == "f":
        return random.random(tensor.shape).astype(dtype)
    return random.integers(0, 256 if dtype.itemsize == 1 else 1, tensor.shape).astype(dtype)


def _measure(work: Callable[[], object], runs: int | None, description: str) -> Result:
    from ..delegate.runtime.timing import milliseconds, warm_up

    with busy("Warming up"):
        fitting = warm_up(work)
    times = list(progress(milliseconds(work, runs or fitting), description, runs or fitting))
    least, median, slow = np.percentile(times, [0, 50, 90]).tolist()
    return {"runs": len(times), "median_ms": median, "min_ms": least, "p90_ms": slow}


def show(result: Result) -> list[str]:
    rows = [
        (name, *(f"{result[key][figure]:.3f}" for figure in ("median_ms", "min_ms", "p90_ms")), result[key]["runs"])
        for name, key in (("Host to host", "host_to_host"), ("SSBO to SSBO", "ssbo_to_ssbo"))
    ]
    summary = f"Loading and the first run took {result['start_ms']:.0f} ms."
    if "gpu_ops" in result:
        summary = (
            f"{result['gpu_ops']} ops in {result['dispatches']} dispatches of {result['precision']}, "
            f"and {result['cpu_ops']} ops on the CPU. {summary}"
        )
    lines = [
        renderer_line(result),
        summary,
        *table([("Milliseconds", "median", "least", "90%", "runs"), *rows]),
    ]
    if "profile" in result:
        total = sum(step["microseconds"] for step in result["profile"])
        lines.append(f"Each step by itself, with the cost of its timer ({total:.1f} us in all):")
        for step in result["profile"]:
            share = step["microseconds"] / (total or 1)
            lines += table([(f"{step['microseconds']:9.1f} us", f"{share:6.1%}", step["label"])])
    return lines
