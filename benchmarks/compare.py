"""Times glinfer beside LiteRT's GPU accelerator and XNNPACK, after checking each one's outputs.

    python -m benchmarks.compare [MODEL...] > results.json

Latency is from a host array to host arrays. Streamed is one upload, 100 runs and one download, divided by 100.
Both are medians. Each engine has a process of its own, and only one runs at a time.
"""

import argparse
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from ai_edge_litert import interpreter as litert
from PIL import Image
from tqdm import tqdm

import glinfer
from examples import assets

from .engines import ENGINES, through
from .floors import describe
from .models import TEN, path_of
from .timing import STREAM, TOLERANCES, median_milliseconds

Arrays = list[np.ndarray]


def error_of(outputs: Arrays, wanted: Arrays) -> float:
    """Engines may order their outputs differently, so each is held against the nearest of its size."""
    return max(
        min(float(np.linalg.norm(got.ravel() - want.ravel())) for got in outputs if got.size == want.size)
        / max(float(np.linalg.norm(want)), 0.1)
        for want in wanted
    )


def frame_of(shape: np.ndarray) -> np.ndarray:
    """A photo where it fits. On noise a detector or a mask gives next to nothing, which would check nothing."""
    if len(shape) != 4 or shape[3] != 3:
        return np.random.default_rng(0).random(shape, np.float32)
    photo = Image.open(assets.portrait()).convert("RGB").resize((shape[2], shape[1]))
    return np.repeat(np.asarray(photo, np.float32)[None] / 255, shape[0], axis=0)


def prepare(path: Path, engines: list[str]) -> tuple[Arrays, Arrays, dict[str, float]]:
    """The inputs, the right outputs and the model's sizes. This also fills glinfer's cache."""
    oracle = litert.Interpreter(str(path))
    inputs = [frame_of(entry["shape"]) for entry in oracle.get_input_details()]
    for name in {"glinfer float32", "glinfer float16"} & set(engines):
        with ENGINES[name](path):
            pass
    wanted = through(oracle)(inputs, 1)
    return inputs, wanted, describe(path) | {"copied": sum(array.nbytes for array in (*inputs, *wanted))}


def measure(name: str, path: Path, inputs: Arrays, wanted: Arrays, seconds: float) -> dict[str, float]:
    with ENGINES[name](path) as engine:
        error = max(error_of(run(inputs, 1), wanted) for run in engine if run)
        if name.startswith("glinfer") and not error <= TOLERANCES["float16" if name.endswith("16") else "float32"]:
            raise ValueError(f"{name} is wrong on {path.name}: its error is {error:.1e}")
        times = {"error": error, "latency": median_milliseconds(lambda: engine.waiting(inputs, 1), seconds)}
        if streaming := engine.streaming:
            times["streamed"] = median_milliseconds(lambda: streaming(inputs, STREAM), seconds) / STREAM
    return times


def measure_all(name: str, prepared: dict[Path, tuple], seconds: float) -> dict[Path, dict[str, float]]:
    """A peer that fails on a model is left out for that one. It may have crashed, so it then gets a new process."""
    times, waiting = {}, iter(tqdm(prepared.items(), name, disable=None))
    while True:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                for path, (inputs, wanted, _) in waiting:
                    times[path] = pool.submit(measure, name, path, inputs, wanted, seconds).result()
                return times
            except Exception as error:
                if name.startswith("glinfer"):
                    raise
                print(f"{name} failed on {path.name}: {error!r}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=TEN, help="names of the ten, or models with float inputs")
    parser.add_argument("--engine", action="append", choices=ENGINES, help="default: all but the tuned one")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each figure")
    arguments = parser.parse_args()
    engines = arguments.engine or [name for name in ENGINES if "tuned" not in name]
    paths, spawn = [path_of(model) for model in arguments.models], multiprocessing.get_context("spawn")

    with ProcessPoolExecutor(min(len(paths), multiprocessing.cpu_count()), spawn) as pool:
        prepared = list(tqdm(pool.map(prepare, paths, [engines] * len(paths)), "preparing", len(paths), disable=None))
    models = {path.stem: {"sizes": sizes} for path, (_, _, sizes) in zip(paths, prepared, strict=True)}
    for name in engines:
        for path, times in measure_all(name, dict(zip(paths, prepared, strict=True)), arguments.seconds).items():
            models[path.stem][name] = times
    context = glinfer.Context.headless()
    json.dump({"renderer": context.renderer, "driver": context.driver.version, "models": models}, sys.stdout, indent=1)


if __name__ == "__main__":
    main()
