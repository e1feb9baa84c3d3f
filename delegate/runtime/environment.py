"""What the executables of one delegate, model or pipeline share."""

import contextlib
from collections import ChainMap
from collections.abc import MutableMapping
from weakref import WeakKeyDictionary

from ...core.errors import StateError
from ...core.plan import ARENA, Plan
from .constants import ConstantStore
from .gl.buffers import OwnedBuffer
from .gl.context import Context
from .gl.runner import Runner
from .settings import Settings


class Environment:
    def __init__(self, context: Context, settings: Settings) -> None:
        self.context, self.settings = context, settings
        #: The host traffic that no open runner accounts for, in bytes.
        self.uploaded = self.downloaded = 0
        #: The open runners, each with the bytes that it needs of the arena.
        self.runners: WeakKeyDictionary[Runner, int] = WeakKeyDictionary()

    def load(self, plan: Plan, buffers: MutableMapping[str, OwnedBuffer]) -> Runner:
        """The plan's other named buffers than constants and the arena are taken from `buffers`, and added to it."""
        persistent = self.settings.limits.persistent_mapping
        shared = self.context.cached(ConstantStore, ConstantStore).load(self.context, plan, immutable=persistent)
        if needed := next((buffer.size for buffer in plan.buffers if buffer.name == ARENA), 0):
            shared[ARENA] = self._arena(needed)
        runner = Runner(
            self.context,
            plan,
            cache_dir=self.settings.cache_dir,
            named_buffers=ChainMap(buffers, shared),
            persistent_mapping=persistent,
        )
        self.runners[runner] = needed
        return runner

    def unload(self, runner: Runner) -> None:
        with contextlib.suppress(StateError):  # the context was closed first
            uploaded, downloaded, _ = runner.traffic
            self.uploaded += uploaded
            self.downloaded += downloaded
        del self.runners[runner]
        runner.close()

    def _arena(self, needed: int) -> OwnedBuffer:
        """Runs never overlap, so all signatures and input sizes use one, which is as large as the largest needs."""
        users = {runner: size for runner, size in self.runners.items() if size}
        if not users:
            return OwnedBuffer(self.context, needed)
        arena = next(iter(users)).named_buffers[ARENA]
        arena.resize(self.context, max(needed, *users.values()))
        return arena
