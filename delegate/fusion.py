"""Decides which values reach memory. Each that does is one dispatch, and the rest are computed where they are read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from ..core.limits import DeviceLimits
from ..core.switches import disabled
from .kernels import excite, winograd
from .kernels.conv import Conv
from .kernels.kernel import Anchor, Job, Stage
from .values.maps import Map
from .values.value import Constant, Input, Value
from .values.views import View
from .values.windows import Bilinear, Sliding

#: A value that would be computed more often than this is stored.
_MOST_REPEATS = 4
#: Bounds the size of one shader, which keeps the driver's compiler quick.
_MOST_MEMBERS = 48


@dataclass(eq=False)
class Site:
    """A place in a job's shader where a value is called for. Maps that feed each other share one."""

    job: Job
    #: It is called for at the coordinates of `head`, or of the job's result if there is no head.
    aligned: bool = True
    #: A value that the job means to keep in shared memory.
    head: Value | None = None
    repeats: float = 1
    #: The nearest anchor or window on the way to the result.
    reader: Value | None = None


def _in_order(results: Iterable[Value]) -> list[Value]:
    """All that `results` follow from, sorted by the length of the longest chain of anchors and windows behind each."""
    depths: dict[Value, tuple[int, int]] = {}
    pending = list(results)
    while pending:
        value = pending[-1]
        if missing := [source for source in value.inputs if source not in depths]:
            pending += missing
            continue
        heavy, light = max((depths[source] for source in value.inputs), default=(0, 0))
        depths[pending.pop()] = (heavy, light + 1) if isinstance(value, Map | View) else (heavy + bool(value.inputs), 0)
    return sorted(depths, key=depths.__getitem__)


def make_jobs(results: Collection[Value], limits: DeviceLimits) -> list[Job]:
    """In an order in which they can run."""
    return _Fusion(results, limits).jobs


class _Fusion:
    """Works back from the results, so that all the sites of a value are known when its turn comes."""

    def __init__(self, results: Collection[Value], limits: DeviceLimits) -> None:
        self._limits = limits
        self._off = disabled()
        self._sites: dict[Value, dict[Site, None]] = defaultdict(dict)
        #: The values that are computed at the coordinates of their job's result.
        self._in_line: set[Value] = set()
        values = [value for value in _in_order(results) if not isinstance(value, Input | Constant)]
        self._survey(values, results)
        self.jobs: list[Job] = []
        for value in self._turns(values):
            sites = list(self._sites.pop(value, ()))
            joined = None if value in results else self._join(value, sites)
            self._pass_on(value, joined or [self._new_job(value)])
        self.jobs.reverse()
        for job in self.jobs:
            job.members.reverse()

    def _survey(self, values: list[Value], results: Collection[Value]) -> None:
        """Finds each value's core: the anchor or window in whose dispatch it could be finished."""
        self._users: dict[Value, list[Value | None]] = defaultdict(list, {result: [None] for result in results})
        for value in values:
            for source in value.inputs:
                self._users[source].append(value)
        rank = {value: position for position, value in enumerate(values)}
        self._cores: dict[Value, Value] = {}
        #: How many calls a view unfolds into. Views of views of the same tensor multiply.
        self._calls: dict[Value, int] = {}
        for value in values:
            if not isinstance(value, Map | View):
                self._cores[value] = value
            elif cores := self._cores_behind(value):
                self._cores[value] = max(cores, key=lambda core: (isinstance(core, Anchor), rank[core]))
            if isinstance(value, View):
                calls = sum(self._calls.get(source, 0) + 1 for source in value.inputs)
                if calls <= _MOST_MEMBERS:
                    self._calls[value] = calls

    def _turns(self, values: list[Value]) -> Iterator[Value]:
        """Last to first, but a map or view with no core comes straight after its only user, and short branches first.

        Otherwise a long sum of small terms would use up a job's storage blocks before any term had its turn.
        """
        left = {value: position for position, value in enumerate(values)}
        while left:
            pending = [left.popitem()[0]]
            while pending:
                yield (value := pending.pop())
                own = [v for v in value.inputs if v in left and v not in self._cores and len(self._users[v]) == 1]
                pending += sorted(own, key=left.pop, reverse=True)

    def _cores_behind(self, value: Value) -> list[Value]:
        """The cores of the inputs that nothing needs but `value` and the maps that lead to it, as in x × sigmoid(x)."""
        sources = [use.value for use in value.uses if use.aligned and use.value in self._cores]
        leading: list[Value | None] = [value]
        if any(len(self._users[source]) > 1 for source in sources):
            for user in leading:
                if isinstance(user, Map) and len(leading) < _MOST_MEMBERS:
                    leading += [use.value for use in user.uses if use.aligned and isinstance(use.value, Map)]
        return [self._cores[source] for source in sources if all(user in leading for user in self._users[source])]

    def _new_job(self, result: Value) -> Site:
        self.jobs.append(Job(result, anchor=result if _needs_own_kernel(result) else None))
        return Site(self.jobs[-1])

    def _pass_on(self, value: Value, sites: list[Site]) -> None:
        for job in dict.fromkeys(site.job for site in sites):
            job.members.append(value)
            job.reads = _reads_with(job, value)
        for site in sites:
            if site.aligned and not site.head:
                self._in_line.add(value)
            reader = site.reader if isinstance(value, Map | View) else value
            for use in value.uses:
                if isinstance(value, Map) and use.aligned:
                    passed = site
                else:
                    passed = Site(site.job, site.aligned and use.aligned, site.head, site.repeats * use.repeats, reader)
                self._sites[use.value][passed] = None

    def _join(self, value: Value, sites: list[Site]) -> list[Site] | None:
        """The sites at which the value is computed, or None if it is to be stored."""
        if "fusion" in self._off or not all(self._has_room(site.job, value) for site in sites):
            return None
        if isinstance(value, View):
            return sites if self._view_fits(value, sites) else None
        if len(sites) > 1:
            return None
        site, core = sites[0], self._cores.get(value)
        if core and self._can_head_stage(value, core, site):
            site = replace(site, aligned=True, head=value, repeats=1, reader=None)
        if _needs_own_kernel(value):
            fits = site.aligned and self._take_anchor(value, site)
        elif core:
            fits = site.aligned or self._window_fits(core, site)
        else:
            fits = site.repeats <= _MOST_REPEATS
        return [site] if fits else None

    def _has_room(self, job: Job, value: Value) -> bool:
        blocks = len(_reads_with(job, value)) + 2  # the result and the constants
        return blocks <= self._limits.max_storage_blocks and len(job.members) < _MOST_MEMBERS

    def _view_fits(self, view: View, sites: list[Site]) -> bool:
        reads_whole_slices = view.keeps_slices or view.channels == 1
        is_cheap = reads_whole_slices or sum(site.repeats for site in sites) <= _MOST_REPEATS
        return is_cheap and view in self._calls and len(sites) <= _MOST_MEMBERS

    def _window_fits(self, window: Value, site: Site) -> bool:
        if not isinstance(window, Sliding | Bilinear) or window.iterations:
            return False
        if site.reader is None:
            return window.taps <= 9 and site.repeats <= _MOST_REPEATS
        if "windows_before" in self._off or site.head or not (isinstance(site.reader, Conv) and site.reader.taps == 1):
            return False
        feeder = self._feeder(window)
        return site.repeats <= 2 and not (feeder and _expands(feeder))

    def _feeder(self, window: Value) -> Conv | None:
        """The convolution that could take this window as its tail.

        Tiles overlap, so part of the convolution is done twice. That pays only where it is cheap.
        """
        if "windows_after" in self._off or not isinstance(window, Sliding) or window.kind == "mean":
            return None
        conv, rows, columns = self._cores.get(window.source), window.rows, window.columns
        if not isinstance(conv, Conv) or conv.sets > 1 or winograd.suits(conv) or len(self._users[window.source]) > 1:
            return None
        is_compact = max(rows.span, columns.span) <= 5 and window.taps >= rows.stride * columns.stride
        is_cheap = window.kind == "max" or _expands(conv) or conv.taps * conv.source.channels <= 64
        return conv if is_compact and is_cheap else None

    def _can_head_stage(self, value: Value, core: Value, site: Site) -> bool:
        job, reader = site.job, site.reader
        if reader is None or reader.inputs[0] is not value or value.shape != core.shape:
            return False
        if isinstance(reader, Sliding):
            return not job.anchor and reader in self._in_line and self._feeder(reader) is core
        is_next = reader is (job.stages[0].anchor if job.stages else job.anchor) and not isinstance(job.anchor, Sliding)
        is_small = excite.is_dense(reader) and (excite.is_dense(core) or excite.is_pool(core))
        return is_next and is_small and "excite" not in self._off

    def _take_anchor(self, value: Value, site: Site) -> bool:
        job = site.job
        if site.head is None:
            job.anchor = job.anchor or value
            return job.anchor is value
        reader = next(member for member in job.members if site.head in member.inputs)
        if self._cores[site.head] is not value or (isinstance(reader, Sliding) and job.anchor):
            return False
        job.anchor = job.anchor or reader
        job.stages.insert(0, Stage(value, site.head))
        return True


def _expands(conv: Conv) -> bool:
    """Its result is much larger than its input, and so the better one to keep out of memory."""
    return conv.taps == 1 and conv.channels >= 2 * conv.source.channels


def _needs_own_kernel(value: Value) -> bool:
    """A loop is kept out of other kernels' loops, so that its iterations stay within the device's limit."""
    return isinstance(value, Anchor) or value.iterations > 0


def _reads_with(job: Job, value: Value) -> set[Value]:
    return job.reads - {value} | {source for source in value.inputs if not isinstance(source, Constant)}
