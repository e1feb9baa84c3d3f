"""The method that the benchmarks share."""

import statistics
import time
from collections.abc import Callable

import numpy as np

#: The runs between one upload and one download.
STREAM = 100
#: An idle GPU lowers its clock, and takes up to this long to raise it.
WARM_UP_SECONDS = 0.4
#: The relative error allowed against the same model on the CPU.
TOLERANCES = {"float16": 6e-2, "float32": 1e-3}


def median_milliseconds(work: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < WARM_UP_SECONDS + seconds or len(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    warm = np.searchsorted(np.cumsum(times), WARM_UP_SECONDS) + 1
    return 1e3 * statistics.median(times[min(warm, len(times) - 2) :])
