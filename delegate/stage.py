"""One run of the executor: some ops, and the conversions around them."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

from ..converters.ends import End
from ..converters.running import Recent, bind
from ..core.errors import StateError
from ..core.plan import Buffer, Slot, Step
from ..gl.buffers import OwnedBuffer
from ..gl.context import Context
from ..gl.runner import Runner
from ..interpreter.graph import Op, State, Tensor
from .assembly import Assembly, assemble
from .places import Place, Twin
from .settings import Settings

#: A stage stays loaded for this many combinations of formats.
_KEPT = 8


@dataclass
class Site:
    """Where a delegate's work is done, and the host traffic that no open runner accounts for."""

    context: Context
    settings: Settings
    uploaded: int = 0
    downloaded: int = 0

    def unload(self, loaded: "Loaded") -> None:
        with contextlib.suppress(StateError):  # the context was closed first
            uploaded, downloaded, _ = loaded.runner.traffic
            self.uploaded += uploaded
            self.downloaded += downloaded
        loaded.runner.close()


class Loaded(NamedTuple):
    runner: Runner
    ends: list[End]
    #: The plan's steps, without the bytes of its constants.
    steps: list[Step]


class Stage:
    def __init__(self, site: Site, ops: Sequence[Op] = (), states: Sequence[State] = ()) -> None:
        self._site = site
        self._ops = list(ops)
        self._states = states
        #: Constants, working memory and states, which the plans for different formats share.
        self.buffers: WeakValueDictionary[str, OwnedBuffer] = WeakValueDictionary()
        self._variants: Recent[Loaded] = Recent(_KEPT, site.unload)
        #: What the last `connect` chose.
        self.current: Loaded | None = None

    def connect(self, inputs: Mapping[Tensor, Place], outputs: Sequence[tuple[Tensor, Place]]) -> Callable[[], None]:
        """A function that runs the stage on these places, until the next `connect`."""
        if not (self._ops or outputs):
            self.current = None
            return _nothing
        sources = tuple((tensor, place.format) for tensor, place in inputs.items())
        sinks = tuple((tensor, place.format) for tensor, place in outputs)
        self.current = runner, ends, _ = self._variants.get(
            (sources, sinks),
            lambda: self._load(assemble(self._ops, dict(sources), sinks, self._site.settings, self._states)),
        )
        read, written = list(inputs.values()), [place for _, place in outputs]
        for end, place in zip(ends, read + written, strict=True):
            bind(runner, end, place.object)
        before, after = ([place.twin for place in places if place.twin] for places in (read, written))
        return (lambda: _run_with_twins(runner, before, after)) if before or after else runner.run

    @property
    def runners(self) -> list[Runner]:
        return [loaded.runner for loaded in self._variants.values.values()]

    def close(self) -> None:
        self.current = None
        while self._variants.values:
            self._site.unload(self._variants.values.popitem()[1])

    def _load(self, assembly: Assembly) -> Loaded:
        site, plan = self._site, assembly.plan
        runner = Runner(
            site.context,
            plan,
            cache_dir=site.settings.cache_dir,
            named_buffers=self.buffers,
            persistent_mapping=site.settings.limits.persistent_mapping,
        )
        hollow: dict[Buffer | Slot, Buffer] = {buffer: Buffer(buffer.size, name=buffer.name) for buffer in plan.buffers}
        return Loaded(runner, assembly.ends, [step.moved_to(hollow) for step in plan.steps])


def _nothing() -> None:
    pass


def _run_with_twins(runner: Runner, before: list[Twin], after: list[Twin]) -> None:
    for twin in before:
        twin.before_run()
    runner.run()
    for twin in after:
        twin.after_run()
