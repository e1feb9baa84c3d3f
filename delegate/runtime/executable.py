"""Some ops, their states and the conversions around them: what one call of the executor runs.

`Interpreter`, `Model` and pipelines all run through this.
"""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast
from weakref import WeakValueDictionary

from ...converters.endpoints import Endpoint
from ...converters.formats import Format
from ...core.errors import DeviceError
from ...core.plan import Plan, Step
from ...interpreter.delegation import Partition
from ...interpreter.graph import CarriedState, Tensor
from .environment import Environment
from .gl.buffers import OwnedBuffer
from .gl.context import Context
from .gl.programs import ShadersRejected
from .gl.runner import Runner
from .linking import Compiled, DirectAccess, compile_for_linking, link, state_name
from .locations import Location, StagingArray
from .settings import Settings
from .state import StateBuffer
from .tensors.running import Recent, bind

#: An executable stays loaded for this many combinations of formats.
_KEPT = 8


class Loaded(NamedTuple):
    runner: Runner
    endpoints: list[Endpoint]
    #: The plan's steps, without the bytes of its constants.
    steps: list[Step]


class Executable:
    def __init__(
        self,
        environment: Environment,
        partition: Partition | None = None,
        states: Mapping[CarriedState, StateBuffer] | None = None,
        direct: DirectAccess | None = None,
    ) -> None:
        """With no partition it only converts tensors."""
        self._environment = environment
        self.partition = partition
        self._states = states or {}
        self._direct = direct or DirectAccess()
        self._compiled = None if partition else Compiled(Plan())
        #: Working memory and states, which the plans for different formats share.
        self._buffers: WeakValueDictionary[str, OwnedBuffer] = WeakValueDictionary()
        self._variants: Recent[Loaded] = Recent(_KEPT, lambda loaded: environment.unload(loaded.runner))
        #: What the last `connect` chose.
        self.current: Loaded | None = None

    def connect(
        self,
        inputs: Mapping[Tensor, Location],
        outputs: Sequence[tuple[Tensor, Location]],
        may_stage: Collection[Tensor] = (),
    ) -> Callable[[], None]:
        """A function that runs the ops on tensors in these locations, until the next `connect`.

        From the first run on, the host arrays of `may_stage` may be reached only through the runner's `staged`.
        """
        if not (self.partition or outputs):
            self.current = None
            return _nothing
        sources = tuple((tensor, location.format) for tensor, location in inputs.items())
        sinks = tuple((tensor, location.format) for tensor, location in outputs)
        self.current = runner, endpoints, _ = self._variants.get(
            (sources, sinks), lambda: self._environment.context.within(self._load, dict(sources), sinks)
        )
        read, written = list(inputs.values()), [location for _, location in outputs]
        for endpoint, location in zip(endpoints, read + written, strict=True):
            bind(runner, endpoint, location.object)
        before, after = ([each.staging for each in locations if each.staging] for locations in (read, written))
        run = (lambda: _run_with_staging(runner, before, after)) if before or after else runner.run
        if not may_stage:  # as for a pipeline, which connects at each run
            return run
        # An output that is only widened can wait for that until it is read.
        unstaged = [
            (end.owner, tensor, location)
            for end, (tensor, location) in zip(endpoints, [*inputs.items(), *outputs], strict=True)
            if tensor in may_stage and (not location.staging or (tensor not in inputs and location.staging.only_widens))
        ]
        return functools.partial(_run_and_stage, run, runner, unstaged, after) if unstaged else run

    @property
    def runners(self) -> list[Runner]:
        return [loaded.runner for loaded in self._variants.values.values()]

    def close(self) -> None:
        self.current = None
        self._variants.clear()

    def _load(self, _: Context, inputs: Mapping[Tensor, Format], outputs: Sequence[tuple[Tensor, Format]]) -> Loaded:
        """If the driver rejects some of the ops' shaders, those ops are compiled again in plainer forms."""
        settings = self._environment.settings
        while True:
            try:
                return self._load_with(settings, inputs, outputs)
            except ShadersRejected as error:
                if error.programs <= settings.rejected or self._compiled:
                    raise
                settings, rejection = replace(settings, rejected=settings.rejected | error.programs), error
            except DeviceError:
                if not settings.rejected:
                    raise
                raise rejection from None  # no form is plainer, and the driver's own words say the most

    def _load_with(
        self, settings: Settings, inputs: Mapping[Tensor, Format], outputs: Sequence[tuple[Tensor, Format]]
    ) -> Loaded:
        compiled = self._compiled or compile_for_linking(cast(Partition, self.partition), settings, self._direct)
        plan, endpoints = link(compiled, inputs, outputs, settings.limits)
        states = {state_name(state): own.buffer_in(self._environment.context) for state, own in self._states.items()}
        self._buffers.update(states)
        runner = self._environment.load(plan, self._buffers)
        # From now on a loaded variant always holds the constants on the GPU, so the host can let go of them.
        self._compiled = replace(compiled, plan=compiled.plan.without_data())
        return Loaded(runner, endpoints, plan.without_data().steps)


def _nothing() -> None:
    pass


def _run_and_stage(
    run: Callable[[], None], runner: Runner, unstaged: list[tuple[Any, Tensor, Any]], after: list[StagingArray]
) -> None:
    """`unstaged` has slots with their tensors and locations. The first run makes and fills their staging buffers."""
    run()
    while unstaged:
        slot, tensor, (_, bound, staging) = unstaged.pop()
        if runner.stage(slot, bound, tensor, staging.stored if staging else bound):
            after[:] = [each for each in after if each is not staging]


def _run_with_staging(runner: Runner, before: list[StagingArray], after: list[StagingArray]) -> None:
    for staging in before:
        staging.before_run()
    runner.run()
    for staging in after:
        staging.after_run()
