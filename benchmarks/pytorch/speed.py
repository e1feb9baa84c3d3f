"""Times models that were exported from PyTorch in glinfer, beside the same architectures in PyTorch.

    python -m benchmarks.pytorch.speed FOLDER_OR_FILE...

Times are streamed, in milliseconds: the median of one upload, 100 runs and one download, divided by 100. A ratio is a
peer's time over glinfer's. The error is relative to the same file in NumPy, and the command fails if it is too large.
The PyTorch peer needs CUDA, torch, timm and transformers, and has glinfer's precision whatever the file's weights are.
"""

import argparse
import importlib
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import glinfer

from ..timing import STREAM, TOLERANCES
from . import with_glinfer
from .with_glinfer import Figures
from .workload import Workload

PEERS = {"PyTorch": "with_torch", "LiteRT": "with_litert"}
#: The files that get a geometric mean of their own.
ENCODERS = {"deit_tiny", "convnext_atto", "minilm", "whisper_tiny_encoder", "segformer_b0"}


def name_of(workload: Workload) -> str:
    return workload.path.stem + f" {workload.signature!r}" * (workload.signature != "serving_default")


def measure_peer(peer: str, workload: Workload) -> float | None:
    """Runs in the peer's process, which alone imports it."""
    return importlib.import_module(f".{PEERS[peer]}", __package__).measure(workload)


def time_peer(peer: str, workloads: list[Workload]) -> dict[Workload, float]:
    """A peer that fails on a model may crash or spoil its device's state, so the next model gets a new process."""
    times, waiting = {}, list(workloads)
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                while waiting:
                    workload = waiting.pop(0)
                    if milliseconds := pool.submit(measure_peer, peer, workload).result():
                        times[workload] = milliseconds
            except Exception as error:
                print(f"{peer} failed on {name_of(workload)}: {error!r}", file=sys.stderr)
    return times


def print_table(figures: dict[Workload, Figures], peers: dict[str, dict[Workload, float]]) -> None:
    headings = ["glinfer", "Error", "Dispatches", "CPU ops", "File MB", "Weights MB", "Interm. MB"]
    rows = [["Model", *headings, *(heading for peer in peers for heading in (peer, "Ratio"))]]
    for workload, own in figures.items():
        sizes = workload.path.stat().st_size, own.weight_bytes, own.intermediate_bytes
        row = [name_of(workload), f"{own.milliseconds:.3f}", f"{own.error:.0e}", str(own.dispatches), str(own.cpu_ops)]
        row += [f"{size / 1e6:.1f}" for size in sizes]
        for times in peers.values():
            time = times.get(workload)
            row += [f"{time:.3f}", f"{time / own.milliseconds:.2f}"] if time else ["", ""]
        rows.append(row)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip())
    for peer, times in peers.items():
        encoders = [workload for workload in times if workload.path.stem in ENCODERS]
        for label, chosen in (("rows", times), ("encoders", encoders)):
            if ratios := [times[workload] / figures[workload].milliseconds for workload in chosen]:
                print(f"{peer}, geometric mean of {len(ratios)} {label}: {statistics.geometric_mean(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite files, or folders of them")
    parser.add_argument("--precision", choices=TOLERANCES, default="float32", help="glinfer's and PyTorch's")
    parser.add_argument("--litert", action="store_true", help="time LiteRT's GPU accelerator too")
    parser.add_argument("--no-torch", action="store_true", help="leave the PyTorch peer out")
    parser.add_argument("--runs", type=int, default=STREAM, help="between an upload and a download")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each figure")
    arguments = parser.parse_args()
    paths = [path for given in arguments.models for path in (sorted(given.glob("*.tflite")) or [given])]
    if missing := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"expected .tflite files or folders of them, but got {missing}")
    if arguments.runs < 1:
        parser.error(f"expected --runs to be at least 1, but got {arguments.runs}")

    figures, failures = {}, []
    for path in paths:
        print(f"Timing {path.name}", file=sys.stderr)
        try:
            signatures = glinfer.Interpreter(path).get_signature_list()
            workloads = [
                Workload(path, signature, arguments.precision, arguments.runs, arguments.seconds)
                for signature in signatures
            ]
            if workloads:
                figures.update(zip(workloads, with_glinfer.measure(workloads), strict=True))
            else:
                failures.append(f"{path.name}: expected a model with signatures, but it has none")
        except glinfer.GlinferError as error:
            failures.append(f"{path.name}: {error}")
    allowed = TOLERANCES[arguments.precision]
    failures += [
        f"{name_of(workload)}: expected an error of at most {allowed:.0e}, but got {own.error:.1e}"
        for workload, own in figures.items()
        if not own.error <= allowed
    ]

    is_wanted = {"PyTorch": not arguments.no_torch and find_spec("torch"), "LiteRT": arguments.litert}
    peers = {peer: time_peer(peer, list(figures)) for peer in PEERS if is_wanted[peer]}
    if not (arguments.no_torch or peers.get("PyTorch")):
        print("No times from PyTorch: it needs torch with CUDA, and files named as by export", file=sys.stderr)
    with glinfer.GpuDelegate() as gpu:
        print(gpu.context.renderer)
    print_table(figures, peers)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
