"""Times many tilings of each dispatch, inside its model, for fit_costs.py.

python -m benchmarks.sweep [MODEL...] > timings.jsonl

The models "cnns", "chains" and "transformers" stand for blocks of random sizes, new ones at each visit. A third of
those are large, and half of the large ones are compiled in float16 mode. Of a file's signatures the last is taken.
"""

import argparse
import contextlib
import dataclasses
import json
import multiprocessing.connection
import os
import time
from collections.abc import Callable, Hashable, Iterator
from multiprocessing.synchronize import Barrier, Lock

import numpy as np

import glinfer
from glinfer.core.plan import Step
from glinfer.delegate.compiler.devices import costs
from glinfer.delegate.compiler.devices.families import family_of
from glinfer.delegate.compiler.kernels import attention_tiling, chain_tiling, conv_tiling, dense_tiling, winograd_tiling
from glinfer.delegate.compiler.options import RankedTilings
from glinfer.delegate.runtime.tuning import hollow, time_steps
from glinfer.interpreter.entry import Entry

from .generated import GENERATORS
from .models import path_of

KERNELS = {
    "conv": conv_tiling,
    "chain": chain_tiling,
    "winograd": winograd_tiling,
    "dense": dense_tiling,
    "attention": attention_tiling,
}


class Explored(Exception):
    """Ends the loading of a model, which itself is not wanted."""


class Explorer:
    """A tuner that tries tilings at random, the promising ones most often, and collects those versions of models."""

    def __init__(self, context: glinfer.Context, kernels: list[str], best: int) -> None:
        self.context, self.kernels, self.best, self.rng = context, kernels, best, np.random.default_rng()
        self.trying: dict[str, dict[str, object]] = {}
        self.ranked: dict[Hashable, np.ndarray] = {}
        self.versions: list[tuple[list[Step], dict[str, dict[str, object]]]] = []
        #: It compiles a model again and again until it has tried this many tilings in all.
        self.quota = 0

    def choose(self, problem: Hashable, label: str, ranked: RankedTilings) -> tuple[int, ...]:
        name, kernel = next((name, kernel) for name, kernel in KERNELS.items() if isinstance(problem, kernel.Problem))
        if name not in self.kernels:
            return ranked()[0]
        if problem not in self.ranked:
            limits = self.context.limits
            table = kernel.candidates(problem, limits)
            order = np.argsort(costs.nanoseconds(kernel.work(problem, table), family_of(limits).rates[name], limits))
            self.ranked[problem] = table.T[order]
        tilings = self.ranked[problem]
        tiling = tuple(tilings[int(min(len(tilings), self.best) ** self.rng.random() / 2)].tolist())
        self.trying[label] = {"kernel": name, "problem": problem, "tiling": tiling}
        return tiling

    def train(self, compile_steps: Callable[[], list[Step]]) -> None:
        while sum(len(trying) or len(steps) for steps, trying in self.versions) < self.quota:
            self.trying = {}
            self.versions.append((hollow(compile_steps()), self.trying))
        raise Explored


@contextlib.contextmanager
def alone(all_compiled: Barrier, lock: Lock) -> Iterator[None]:
    """Another job's compiling would disturb the timings as much as its running would."""
    all_compiled.wait()
    with lock:
        yield
    all_compiled.wait()


def explore(arguments: argparse.Namespace, job: int, all_compiled: Barrier, lock: Lock) -> None:
    deadline = time.monotonic() + arguments.seconds
    with glinfer.Context.headless() as context:
        explorer = Explorer(context, arguments.kernels, arguments.best)
        for number in range(job * arguments.visits, (job + 1) * arguments.visits):
            model = arguments.models[number % len(arguments.models)]
            is_large = model in GENERATORS and explorer.rng.random() < 1 / 3
            content = GENERATORS[model](explorer.rng, is_large) if model in GENERATORS else path_of(model).read_bytes()
            precision = "float16" if is_large and explorer.rng.random() < 1 / 2 else "float32"
            explorer.quota += arguments.tilings
            with (
                glinfer.GpuDelegate(context, precision=precision, cache_dir=None) as gpu,
                contextlib.suppress(Explored),
            ):
                gpu.environment.settings = dataclasses.replace(gpu.environment.settings, tuner=explorer)
                signatures = [*Entry(content).model.signatures] or [None]
                Entry(content, signature=signatures[-1]).open(gpu)
        versions = [steps for steps, _ in explorer.versions]
        all_times = time_steps(context, versions, alone(all_compiled, lock), deadline)
        device = {"renderer": context.renderer, "compute_units": context.limits.compute_units}
    with lock:
        for (steps, trying), times in zip(explorer.versions, all_times, strict=False):
            for step, microseconds in zip(steps, times, strict=True):
                if step.label in trying:
                    print(json.dumps({**trying[step.label], "microseconds": microseconds, **device}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["cnns", "cnns", "cnns", "chains", "transformers"])
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=[*KERNELS])
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes that compile side by side")
    parser.add_argument("--visits", type=int, default=16, help="how many of the models each job takes, in turn")
    parser.add_argument("--tilings", type=int, default=80, help="to try in each visit")
    parser.add_argument("--best", type=int, default=1 << 30, help="try only among this many, by the present rates")
    parser.add_argument("--seconds", type=float, default=600, help="after which no more is compiled")
    arguments, processes = parser.parse_args(), multiprocessing.get_context("spawn")
    for model in set(arguments.models) - GENERATORS.keys():
        path_of(model)  # which makes it, before several jobs would
    turns = processes.Barrier(arguments.jobs), processes.Lock()
    jobs = [processes.Process(target=explore, args=(arguments, job, *turns)) for job in range(arguments.jobs)]
    for job in jobs:
        job.start()
    while running := [job.sentinel for job in jobs if job.is_alive()]:
        multiprocessing.connection.wait(running)
        if any(job.exitcode for job in jobs):
            turns[0].abort()  # or the others would wait for ever


if __name__ == "__main__":
    main()
