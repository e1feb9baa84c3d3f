"""Some ops and the conversions around them: what one call of the executor runs."""

import contextlib
import functools
from collections import ChainMap, defaultdict
from collections.abc import Callable, Hashable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ...converters.endpoints import Endpoint
from ...converters.formats import Format
from ...core.arrays import Array
from ...core.errors import DeviceError, StateError
from ...core.plan import Plan, Step
from ...core.switches import enabled
from ...interpreter.delegation import Partition
from ...interpreter.graph import Tensor
from ..compiler.options import Layer
from .cache import is_constant
from .dynamic_sizes import DynamicSizes
from .gl.buffers import OwnedBuffer
from .gl.context import Context
from .gl.programs import ShadersRejected
from .gl.runner import Runner
from .linking import Compiled, DirectAccess, compile_for_linking, link
from .locations import Location, StagingArray
from .settings import Settings
from .tensors.running import Recent, bind

#: An executable stays loaded for this many combinations of formats.
_KEPT = 8


@dataclass
class Environment:
    """What all of a delegate's executables share."""

    context: Context
    settings: Settings
    #: The host traffic that no open runner accounts for, in bytes.
    uploaded: int = 0
    downloaded: int = 0
    #: By the digest of their contents, so that signatures and resized models share them.
    constants: MutableMapping[str, OwnedBuffer] = field(default_factory=WeakValueDictionary)
    #: By the subgraph and the kinds of the ops.
    sizes: dict[Hashable, DynamicSizes] = field(default_factory=lambda: defaultdict(DynamicSizes))

    def load(self, plan: Plan, buffers: MutableMapping[str, OwnedBuffer]) -> Runner:
        """Named buffers other than constants are taken from `buffers`, and added to it.

        The plan loses the bytes of each constant as soon as those are on the GPU, which keeps the host's peak low.
        """
        persistent = self.settings.limits.persistent_mapping
        constants: dict[str, OwnedBuffer] = {}
        for buffer in filter(is_constant, plan.buffers):
            known = self.constants.get(buffer.name)
            made = known or OwnedBuffer(self.context, buffer.size, buffer.data, immutable=persistent)
            self.constants[buffer.name], constants[buffer.name], buffer.data = made, made, None
        return Runner(
            self.context,
            plan,
            cache_dir=self.settings.cache_dir,
            named_buffers=ChainMap(buffers, constants),
            persistent_mapping=persistent,
        )

    def unload(self, runner: Runner) -> None:
        with contextlib.suppress(StateError):  # the context was closed first
            uploaded, downloaded, _ = runner.traffic
            self.uploaded += uploaded
            self.downloaded += downloaded
        runner.close()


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
        direct: DirectAccess | None = None,
        subgraph: int = 0,
    ) -> None:
        """With no partition it only converts tensors."""
        self._environment = environment
        self._partition = partition
        self._direct = direct or DirectAccess()
        self._sizes = environment.sizes[subgraph, *(op.kind for op in partition.ops)] if partition else None
        self._compiled = None if partition else Compiled(Plan())
        #: Constants, working memory and states, which the plans for different formats share.
        self.buffers: WeakValueDictionary[str, OwnedBuffer] = WeakValueDictionary()
        self._variants: Recent[Loaded] = Recent(_KEPT, lambda loaded: environment.unload(loaded.runner))
        #: What the last `connect` chose.
        self.current: Loaded | None = None

    def connect(
        self,
        inputs: Mapping[Tensor, Location],
        outputs: Sequence[tuple[Tensor, Location]],
        may_stage: Sequence[Array] = (),
    ) -> Callable[[], None]:
        """A function that runs the ops on tensors in these locations, until the next `connect`.

        From the first run on, the arrays of `may_stage` may be reached only through the runner's `staged`.
        """
        if not (self._partition or outputs):
            self.current = None
            return _nothing
        sources = tuple((tensor, location.format) for tensor, location in inputs.items())
        sinks = tuple((tensor, location.format) for tensor, location in outputs)
        self.current = runner, endpoints, _ = self._variants.get(
            (sources, sinks), lambda: self._load(dict(sources), sinks)
        )
        read, written = list(inputs.values()), [location for _, location in outputs]
        for endpoint, location in zip(endpoints, read + written, strict=True):
            bind(runner, endpoint, location.object)
        before, after = ([each.staging for each in locations if each.staging] for locations in (read, written))
        run = (lambda: _run_with_staging(runner, before, after)) if before or after else runner.run
        if not may_stage:  # as for a pipeline, which connects at each run
            return run
        # An output that is only widened can wait for that until it is read.
        widened = {id(staging.on_gpu): staging.stored for staging in after if staging.only_widens}
        ids, ends = {id(array) for array in may_stage}, zip(endpoints, read + written, strict=True)
        slots = [(end.owner, each.object, widened.get(id(each.object), each.object)) for end, each in ends]
        slots = [slot for slot in slots if id(slot[2]) in ids]
        return functools.partial(_run_and_stage, run, runner, slots, after) if slots else run

    @property
    def runners(self) -> list[Runner]:
        return [loaded.runner for loaded in self._variants.values.values()]

    def close(self) -> None:
        if self._sizes and not any(runner.has_run for runner in self.runners):
            self._sizes.forget_first()
        self.current = None
        while self._variants.values:
            self._environment.unload(self._variants.values.popitem()[1].runner)

    def _load(self, inputs: Mapping[Tensor, Format], outputs: Sequence[tuple[Tensor, Format]]) -> Loaded:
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
        compiled = self._compiled or self._compile(settings)
        plan, endpoints = link(compiled, inputs, outputs, settings.limits)
        runner = self._environment.load(plan, self.buffers)
        # From now on a loaded variant always holds the constants on the GPU, so the host can let go of them.
        self._compiled = replace(compiled, plan=compiled.plan.without_data())
        return Loaded(runner, endpoints, plan.without_data().steps)

    def _compile(self, settings: Settings) -> Compiled:
        """A tuner wants the fastest shaders for each size, and a rejected shader is found again by its source."""
        part = self._partition
        assert part and self._sizes

        def compile_with(earlier_layers: tuple[Layer, ...]) -> Compiled:
            own = replace(settings, earlier_layers=earlier_layers)
            return compile_for_linking(part.ops, part.inputs, part.outputs, part.states, own, self._direct)

        if settings.tuner or settings.rejected or not enabled("dynamic_sizes"):
            return compile_with(())
        return self._sizes.compile(tuple(tensor.shape for tensor in part.inputs), compile_with)


def _nothing() -> None:
    pass


def _run_and_stage(
    run: Callable[[], None], runner: Runner, unstaged: list[tuple[Any, Any, Any]], after: list[StagingArray]
) -> None:
    """`unstaged` has the arguments of `Runner.stage`. The first run makes the staging buffers, and fills them."""
    run()
    while unstaged:
        slot, bound, array = unstaged.pop()
        if runner.stage(slot, bound, array):
            after[:] = [staging for staging in after if staging.stored is not array]


def _run_with_staging(runner: Runner, before: list[StagingArray], after: list[StagingArray]) -> None:
    for staging in before:
        staging.before_run()
    runner.run()
    for staging in after:
        staging.after_run()
