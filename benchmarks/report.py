"""Turns the results of compare.py into tables and the chart for docs/performance.md. The chart needs Matplotlib.

python -m benchmarks.report results.json [--chart docs/images/speed.png]
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

import numpy as np

Models = dict[str, dict[str, dict[str, float]]]

#: What OpenGL reaches on an H100 or H200: an empty dispatch in a stream, memory, and a loop of multiply-adds.
DISPATCH_SECONDS, BYTES_A_SECOND, FLOPS_A_SECOND = 2.7e-6, 3.1e12, 43e12


def table(head: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    head = list(head)
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def ratios(models: Models, ours: str, theirs: str, measure: str) -> list[float]:
    return [times[theirs][measure] / times[ours][measure] for times in models.values()]


def comparison(models: Models, measure: str, pairs: list[tuple[str, str]]) -> str:
    """For each pair of engines: their milliseconds, and how many times as fast the first is."""
    columns: list[list[str]] = [["Model", *models, "Geometric mean"]]
    for ours, theirs in pairs:
        for engine in (ours, theirs):
            if engine not in (column[0] for column in columns):
                columns.append([engine, *(f"{times[engine][measure]:.3g}" for times in models.values()), ""])
        factors = ratios(models, ours, theirs, measure)
        columns.append(["Ratio", *(f"{factor:.2f}" for factor in factors), f"**{geometric_mean(factors):.2f}**"])
    head, *rows = zip(*columns, strict=True)
    return table(head, rows)


def floors(models: Models) -> str:
    rows = []
    for name, times in models.items():
        sizes = times["sizes"]
        seconds = (
            sizes["dispatches"] * DISPATCH_SECONDS,
            sizes["bytes"] / BYTES_A_SECOND,
            sizes["flops"] / FLOPS_A_SECOND,
        )
        distance = times["glinfer float32"]["streamed"] / (1e3 * max(seconds))
        memory = f"{sizes['memory'] / 1e6:.1f}", f"{sizes['memory'] / sizes['alive']:.2f}"
        rows.append([name, sizes["dispatches"], *(f"{1e3 * part:.3f}" for part in seconds), f"{distance:.2f}", *memory])
    return table(["Model", "Dispatches", "Launches", "Bytes", "Arithmetic", "Time ÷ floor", "MB", "÷ alive"], rows)


def chart(models: Models, renderer: str, path: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(8, 4.2), layout="constrained")
    places = np.arange(len(models))
    for shift, measure, colour in ((-0.2, "streamed", "#1f6fb2"), (0.2, "latency", "#f0a030")):
        factors = ratios(models, "glinfer float32", "LiteRT GPU float32", measure)
        axes.bar_label(
            axes.barh(places + shift, factors, 0.4, label=measure, color=colour), fmt="%.1f", padding=2, size=8
        )
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(places, list(models))
    axes.invert_yaxis()
    axes.set_xlabel(f"times as fast as LiteRT's GPU accelerator, float32, {renderer.split('/')[0]}")
    axes.legend(loc="lower right", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text())
    timed = set().union(*results["models"].values())
    # A model on which a peer failed has no ratio.
    models = {name: times for name, times in results["models"].items() if times.keys() == timed}
    pairs = [(f"glinfer {precision}", f"LiteRT GPU {precision}") for precision in ("float32", "float16")]
    held, on_cpu = ("glinfer in its context", pairs[0][1]), (pairs[0][0], "XNNPACK")
    print(results["renderer"], results["driver"], end="\n\n")
    for measure, wanted in (("streamed", [pairs[0], held, pairs[1]]), ("latency", [pairs[0], held, on_cpu])):
        print(comparison(models, measure, [pair for pair in wanted if timed >= set(pair)]))
    if others := [(pairs[0][0], name) for name in ("glinfer Model", "glinfer in LiteRT") if name in timed]:
        print(comparison(models, "latency", others))
    print(floors(models))
    if arguments.chart:
        chart(models, results["renderer"], arguments.chart)


if __name__ == "__main__":
    main()
