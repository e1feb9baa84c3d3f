"""Fits the rates that rank the kernels' tilings, and rewrites delegate/compiler/devices/rates.py. Needs SciPy.

python -m benchmarks.fit_costs TIMINGS.jsonl...     (sweep.py writes those)

A kernel with no timings keeps its rates. With --check it fits nothing, and says how well the present rates choose.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any, get_args, get_origin

import numpy as np
from scipy.optimize import minimize

from glinfer import DeviceLimits
from glinfer.core.arrays import Array
from glinfer.delegate.compiler.devices import costs, rates
from glinfer.delegate.compiler.passes import chains

from .sweep import KERNELS

#: For each problem, its tilings' work and their times in nanoseconds.
Samples = list[tuple[costs.Work, Array, DeviceLimits]]

#: The nanoseconds by which a step takes longer when it is timed than it does in a stream.
TIMER = 3400

HEADER = '''"""Written by benchmarks/fit_costs.py. The latest timings were from {renderer}.

costs.py says what the rates mean.
"""

RATES: dict[str, dict[str, tuple[float, ...]]] = {{
'''


def restored(kind: Any, fields: Any) -> Any:
    """JSON has made lists of a problem's tuples, named or not."""
    if not isinstance(fields, list):
        return fields
    if get_origin(kind) is tuple:
        return tuple(restored(get_args(kind)[0], field) for field in fields)
    named, *_ = get_args(kind) or [kind]
    return named(*map(restored, named.__annotations__.values(), fields))


def load(rows: list[dict], kernel: str) -> Samples:
    timings = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["kernel"] == kernel:
            key = json.dumps(row["problem"]), row["compute_units"], row["renderer"]
            timings[key][tuple(row["tiling"])].append(row["microseconds"])
    samples = []
    for (problem, units, _), times in timings.items():
        work = KERNELS[kernel].work(restored(KERNELS[kernel].Problem, json.loads(problem)), np.array(list(times)).T)
        samples.append(
            (work, 1e3 * np.array([np.median(each) for each in times.values()]), DeviceLimits(compute_units=units))
        )
    return samples


def fit(samples: Samples, overhead: float, forgiven: float) -> costs.Rates:
    """Minimises the error in the logarithm, less the `forgiven` share of each problem's mean error."""
    names = list(samples[0][0].counts)
    counts = np.hstack([np.broadcast_arrays(*work.counts.values()) for work, _, _ in samples]).astype(float)
    factors = np.hstack([costs.factors(work, limits) for work, _, limits in samples])
    measured = np.log(np.concatenate([times for _, times, _ in samples]))
    problem = np.concatenate([np.full(len(times), number) for number, (_, times, _) in enumerate(samples)])
    # The fast tilings are the ones to tell apart.
    weight = np.concatenate([(times.min() / times) ** 3 * (times.min() / len(times)) ** 0.5 for _, times, _ in samples])
    weight /= weight.sum()  # a first step as large as the sum could end at all zeros, where the gradient is zero too
    scale = np.exp(measured).mean() / 20 / (counts[:, None] * factors).mean(axis=2).clip(1e-9)
    scale[~counts.any(axis=1)] = 0

    def loss(flat: Array) -> tuple[float, Array]:
        parts = factors * ((flat.reshape(scale.shape) * scale).T @ counts)
        total = np.linalg.norm(parts, costs.NORM, axis=0) + 1e-9
        error = np.log(total + overhead) - measured
        error -= forgiven * (np.bincount(problem, weight * error) / np.bincount(problem, weight))[problem]
        softened = np.sqrt(error**2 + 0.05**2)
        slope = weight * error / softened
        slope -= forgiven * weight * (np.bincount(problem, slope) / np.bincount(problem, weight))[problem]
        gradient = counts @ (slope / (total + overhead) * (parts / total) ** (costs.NORM - 1) * factors).T * scale
        return float(weight @ softened), gradient.reshape(-1)

    starts = np.random.default_rng(0).random((4, scale.size)) * 0.5
    bounds, options = [(0, None)] * scale.size, {"maxiter": 600}
    fits = [minimize(loss, each, jac=True, bounds=bounds, tol=1e-9, options=options) for each in starts]
    best = min(fits, key=lambda result: result.fun).x.reshape(scale.shape) * scale
    return {
        name: tuple(float(f"{rate:.3g}") for rate in row) for name, row in zip(names, best, strict=True) if row.any()
    }


def regret(samples: Samples, fitted: costs.Rates) -> float:
    """How much slower the tiling that the rates rank first is than the fastest measured, as a geometric mean."""
    picks = [times[costs.nanoseconds(work, fitted, limits).argmin()] / times.min() for work, times, limits in samples]
    return float(np.exp(np.mean(np.log(picks))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("timings", nargs="+", type=Path)
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    rows = [json.loads(line) for path in arguments.timings for line in path.read_text().splitlines()]
    # The launch and the timer take longer on some machines, so all timings are shifted to the quickest one's.
    renderers = sorted({row["renderer"] for row in rows})
    floors = {name: min(row["microseconds"] for row in rows if row["renderer"] == name) for name in renderers}
    for row in rows:
        row["microseconds"] -= floors[row["renderer"]] - min(floors.values())
    overhead = 0.85e3 * min(floors.values())
    text = HEADER.format(renderer=" and ".join(name.split("/")[0] for name in renderers))
    for kernel in rates.RATES:
        fitted = rates.RATES[kernel]
        if samples := load(rows, kernel):
            # Only the order within a problem matters, but for chains, whose times also decide where they end.
            how = (TIMER + chains.GAP, 0.3) if kernel == "chain" else (overhead, 0.8)
            fitted = fitted if arguments.check else fit(samples, *how)
            ratio = regret(samples, fitted)
            print(f"{kernel}: {len(samples)} problems; the first choice takes {ratio:.3f} of the best time")
        lines = "".join(f'        "{name}": {row},\n' for name, row in fitted.items())
        text += f'    "{kernel}": {{\n{lines}    }},\n'
    if not arguments.check:
        Path(rates.__file__).write_text(text + "}\n")


if __name__ == "__main__":
    main()
