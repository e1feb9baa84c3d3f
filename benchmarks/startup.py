"""Times a new process from the model file to its first result, beside LiteRT's GPU accelerator.

    python -m benchmarks.startup [MODEL...]

Cold is with no cache, not even the driver's, and counts the making of the context, as LiteRT's counts the set-up of
its device. Warm is with the caches that the cold start left, and with the context already made. Imports are
left out. The bytecode of the shader templates stays in `__pycache__`, as Python's does, unless
PYTHONDONTWRITEBYTECODE is set.
"""

import argparse
import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator, Options

from glinfer import Context, GpuDelegate, Interpreter
from glinfer.delegate.runtime.gl.programs import program_cache

from .models import TEN, path_of

#: What a model whose height and width are open is started at.
OPEN_SIZE = 256
CACHE_VARIABLES = "GLINFER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR"


class Row(NamedTuple):
    megabytes: float
    programs: float
    cold: float
    warm: float
    warm_limit: float
    peer_cold: float | None


HEADINGS = "MB", "Programs", "Cold, s", "Warm, s", "Warm limit, s", "LiteRT GPU cold, s"
DECIMALS = 1, 0, 2, 3, 3, 2


def open_image_shape(net: Interpreter) -> list[int] | None:
    """The shape to start at, if the one input is an image whose height and width the file leaves open."""
    first, *others = net.get_input_details()
    declared = first["shape_signature"][1:].tolist()
    if others or len(declared) != 3 or declared.count(-1) != 2:
        return None
    return [int(first["shape"][0]), *(OPEN_SIZE if size == -1 else size for size in declared)]


def first_result(net: Interpreter, shape: list[int] | None) -> None:
    if shape:
        net.resize_tensor_input(net.get_input_details()[0]["index"], shape)
    net.allocate_tensors()
    for entry in net.get_input_details():
        net.set_tensor(entry["index"], np.zeros(entry["shape"], entry["dtype"]))
    net.invoke()
    for entry in net.get_output_details():
        net.get_tensor(entry["index"])


def start(path: Path) -> tuple[float, float, int]:
    """The seconds to make the context and from there to the first result, and how many programs were compiled."""
    began = time.perf_counter()
    context = Context.headless()
    has_context = time.perf_counter()
    net = Interpreter(path, experimental_delegates=[GpuDelegate(context)])
    first_result(net, open_image_shape(net))
    return has_context - began, time.perf_counter() - has_context, program_cache(context).compilations


def peer_start(path: Path) -> float:
    """In float32, with the CPU for the ops that the accelerator refuses."""
    began = time.perf_counter()
    options = Options(HardwareAccelerator.GPU | HardwareAccelerator.CPU)
    options.gpu_options.enforce_f32 = True
    model = CompiledModel.from_file(str(path), options=options)
    sources, sinks = model.create_input_buffers(0), model.create_output_buffers(0)
    for source in sources:
        details = source.get_tensor_details()
        source.write(np.zeros(details["shape"], details["dtype"]))
    model.run_by_index(0, sources, sinks)
    for sink in sinks:
        details = sink.get_tensor_details()
        sink.read(math.prod(details["shape"]), np.dtype(details["dtype"]).type)
    return time.perf_counter() - began


def use_caches(folder: str) -> None:
    os.environ.update(dict.fromkeys(CACHE_VARIABLES, folder))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a peer's chatter must stay out of the table


def in_new_process(caches: str, work: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), use_caches, (caches,)) as pool:
        return pool.submit(work, *arguments).result()


def measure(path: Path, with_peer: bool) -> Row:
    shape, peer_cold = open_image_shape(Interpreter(path)), None
    with tempfile.TemporaryDirectory() as caches:
        context_seconds, cold, programs = in_new_process(caches, start, path)
        _, warm, _ = in_new_process(caches, start, path)
    with tempfile.TemporaryDirectory() as caches:
        try:
            # LiteRT's CompiledModel may crash on a model that was resized.
            peer_cold = in_new_process(caches, peer_start, path) if with_peer and not shape else None
        except Exception as error:  # a crash too, which breaks the pool
            print(f"LiteRT failed on {path.name}: {error}", file=sys.stderr)
    megabytes = path.stat().st_size / 1e6
    return Row(megabytes, programs, context_seconds + cold, warm, 0.06 + megabytes / 1e3, peer_cold)


def summary(of_column: Callable[[list[float]], float], rows: Iterable[Row]) -> Row:
    columns = ([cell for cell in column if cell is not None] for column in zip(*rows, strict=True))
    return Row(*(of_column(column) if column else None for column in columns))


def print_row(name: str, row: Row) -> None:
    cells = ("" if cell is None else f"{cell:.{decimals}f}" for cell, decimals in zip(row, DECIMALS, strict=True))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=TEN, help="names of the ten, or files")
    parser.add_argument("--starts", type=int, default=3, help="of each kind, to take the median of")
    parser.add_argument("--jobs", type=int, default=1, help="models to time side by side, which slows each")
    parser.add_argument("--no-peer", action="store_true", help="leave LiteRT out")
    arguments = parser.parse_args()
    paths = [path_of(model) for model in arguments.models]

    def median_row(path: Path) -> Row:
        return summary(statistics.median, [measure(path, not arguments.no_peer) for _ in range(arguments.starts)])

    print(f"{Context.headless().renderer}. Cold starts count the making of the context, and warm starts do not.\n")
    print(f"| Model | {' | '.join(HEADINGS)} |\n|---|{'--:|' * len(HEADINGS)}")
    rows = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for path, row in zip(paths, pool.map(median_row, paths), strict=True):
            print_row(path.stem, row)
            rows.append(row)
    print_row("Mean", summary(statistics.mean, rows))
    if 0 < len(shared := [row for row in rows if row.peer_cold is not None]) < len(rows):
        print_row("Mean where LiteRT ran", summary(statistics.mean, shared))


if __name__ == "__main__":
    main()
