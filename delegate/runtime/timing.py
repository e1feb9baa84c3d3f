"""How long a model takes, and each of its steps."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...interpreter.entry import Entry, Opened
from .gpu_delegate import GpuDelegate
from .tensor_formats import implied_def

_WARM_UP_SECONDS = 0.2
_MEASURING_SECONDS = 1.5
_FEWEST_RUNS, _MOST_RUNS = 3, 10_000


class StepTime(NamedTuple):
    label: str
    kind: str
    microseconds: float


def warm_up(work: Callable[[], object]) -> int:
    """Lets the driver finish compiling and the clocks rise. Gives a number of runs that is worth measuring."""
    work()
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < _WARM_UP_SECONDS:
        work()
        count += 1
    return min(max(round(_MEASURING_SECONDS * count / elapsed), _FEWEST_RUNS), _MOST_RUNS)


def milliseconds(work: Callable[[], object], runs: int) -> Iterator[float]:
    for _ in range(runs):
        start = time.perf_counter()
        work()
        yield 1e3 * (time.perf_counter() - start)


def keep_on_gpu(gpu: GpuDelegate, entry: Entry, model: Opened, inputs: list[Array]) -> Callable[[], None]:
    """Moves the inputs and outputs into SSBOs, and gives a function that runs the model and waits for it."""
    for bind, tensors in ((gpu.set_input_object, model.inputs), (gpu.set_output_object, model.outputs)):
        for tensor in tensors:
            if tensor.dtype.kind in "fiub" and not tensor.is_dynamic:
                owned = dataclasses.replace(implied_def(tensor, None), user_provided=False)
                bind({"index": tensor.index, "name": tensor.name}, None, owned, signature=entry.signature)
    model.set(inputs)

    def run() -> None:
        model.invoke()
        gpu.fence().wait()

    return run


def profile_once(gpu: GpuDelegate) -> Array:
    """The microseconds of each step, with the steps kept from overlapping. The model has been run."""
    return np.concatenate([np.zeros(0), *(loaded.runner.profile() for loaded in gpu.loaded())])


def step_times(gpu: GpuDelegate, profiles: list[Array]) -> list[StepTime]:
    steps = [step for loaded in gpu.loaded() for step in loaded.steps]
    medians = np.median(profiles, axis=0).tolist()
    return [StepTime(step.label, step.kind.name.lower(), median) for step, median in zip(steps, medians, strict=True)]
