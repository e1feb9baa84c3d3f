"""Chooses each dispatch's tiling by timing the most promising ones, inside the whole model."""

import itertools
import json
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext

import numpy as np

from ...core.disk_cache import DiskCache
from ...core.plan import Buffer, Plan, Slot, Step
from ..compiler.options import RankedTilings
from .gl.buffers import OwnedBuffer
from .gl.context import Context
from .gl.runner import Runner

Tiling = tuple[int, ...]

#: Versions of the model that are timed. Layers that are alike each try another tiling in the same version.
ROUNDS = 24
_PASSES = 5
#: An idle GPU lowers its clock several times over, and takes about this long to raise it again.
_WARM_UP_SECONDS = 0.3


class TimingTuner:
    def __init__(self, context: Context, cache: DiskCache) -> None:
        self._context = context
        self._cache = cache
        self._chosen: dict[Hashable, Tiling] = {}
        self._tried: Counter[Hashable] = Counter()
        #: What each step of the version being compiled is trying, by its label.
        self._trying: dict[str, tuple[Hashable, Tiling]] = {}

    def choose(self, problem: Hashable, label: str, ranked: RankedTilings) -> Tiling:
        if problem not in self._chosen and (known := self._cache.get(repr(problem))):
            self._chosen[problem] = tuple(json.loads(bytes(known)))
        if problem in self._chosen:
            return self._chosen[problem]
        tilings = ranked()
        self._trying[label] = problem, tilings[self._tried[problem] % len(tilings)]
        self._tried[problem] += 1
        return self._trying[label][1]

    def train(self, compile_steps: Callable[[], list[Step]]) -> None:
        """Afterwards `choose` gives the fastest tiling for every problem that `compile_steps` poses."""
        self._trying = {}
        versions = [(hollow(compile_steps()), self._trying)]
        if not self._trying:
            return
        for _ in range(ROUNDS - 1):
            self._trying = {}
            versions.append((hollow(compile_steps()), self._trying))

        times: dict[Hashable, dict[Tiling, list[float]]] = defaultdict(lambda: defaultdict(list))
        for (steps, trying), microseconds in zip(
            versions, time_steps(self._context, [v[0] for v in versions]), strict=True
        ):
            totals: dict[str, float] = defaultdict(float)
            for step, spent in zip(steps, microseconds, strict=True):
                totals[step.label] += spent
            for label, (problem, tiling) in trying.items():
                times[problem][tiling].append(totals[label])
        best = {problem: min(each, key=lambda tiling: np.mean(each[tiling])) for problem, each in times.items()}
        self._chosen.update(best)
        self._cache.put({repr(problem): [json.dumps(tiling).encode()] for problem, tiling in best.items()})


def time_steps(
    context: Context,
    versions: Sequence[list[Step]],
    turn: AbstractContextManager[object] | None = None,
    deadline: float = math.inf,
) -> list[list[float]]:
    """The microseconds of each step of each version. They run on scratch memory: the values make no difference.

    `turn` is entered once they are compiled, so that several processes can take turns on a GPU. The versions that are
    not compiled when `time.monotonic()` reaches `deadline` are left out.
    """
    from tqdm import tqdm  # only now, as it is slow to import

    plans = [Plan(steps=steps) for steps in versions]
    sizes: dict[str, int] = defaultdict(int)
    for buffer in (buffer for plan in plans for buffer in plan.buffers):
        sizes[buffer.name] = max(sizes[buffer.name], buffer.size)
    with context, ExitStack() as stack:
        scratch = {name: OwnedBuffer(context, size, np.zeros(size, np.uint8)) for name, size in sizes.items()}
        for owned in scratch.values():
            stack.callback(owned.close)
        runners = []
        for plan in tqdm(plans, "tuning", leave=False, disable=None):
            if time.monotonic() < deadline:
                runners.append(stack.enter_context(closing(Runner(context, plan, named_buffers=scratch))))
                runners[-1].run()  # some drivers finish compiling only now
        stack.enter_context(turn or nullcontext())
        warm = time.monotonic() + _WARM_UP_SECONDS
        for runner in itertools.takewhile(lambda _: time.monotonic() < warm, itertools.cycle(runners)):
            runner.run()
        return [np.median([runner.profile() for _ in range(_PASSES)], axis=0).tolist() for runner in runners]


def hollow(steps: list[Step]) -> list[Step]:
    """The same steps on empty buffers, which all the versions of a model can share."""
    owners = dict.fromkeys(part.owner for step in steps for part in step.ranges)
    scratch: dict[Buffer | Slot, Buffer | Slot] = {
        owner: Buffer(owner.size, name=str(number)) for number, owner in enumerate(owners)
    }
    return [step.moved_to(scratch) for step in steps]
