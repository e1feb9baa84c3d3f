"""Counts, rates and times, which every thread adds to."""

import contextlib
import statistics
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator

#: Rates and medians are over this many of the latest samples.
_RECENT = 30
#: A rate forgets what is older than this, unless that leaves too little.
_SECONDS = 2


class Stats:
    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._moments: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_RECENT))
        self._samples: defaultdict[Hashable, deque[float]] = defaultdict(lambda: deque(maxlen=_RECENT))

    def count(self, event: str) -> None:
        with self._lock:
            self.totals[event] += 1
            self._moments[event].append(time.perf_counter())

    def rate(self, event: str) -> float:
        """Events a second. It falls when they stop coming."""
        with self._lock:
            moments, now = self._moments[event], time.perf_counter()
            while len(moments) > 2 and moments[0] < now - _SECONDS:
                moments.popleft()
            if len(moments) < 2:
                return 0.0
            return min((len(moments) - 1) / (moments[-1] - moments[0]), len(moments) / (now - moments[0]))

    def record(self, key: Hashable, value: float) -> None:
        with self._lock:
            self._samples[key].append(value)

    def median(self, key: Hashable) -> float | None:
        with self._lock:
            return statistics.median(self._samples[key]) if self._samples[key] else None

    @contextlib.contextmanager
    def timing(self, key: Hashable) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.record(key, time.perf_counter() - start)
