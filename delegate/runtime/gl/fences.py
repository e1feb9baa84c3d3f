"""Waiting for the GPU, from the host or from another context."""

import math
import time
from functools import partial
from numbers import Real

from ....core.errors import ArgumentError, StateError
from ....native import create, lib
from .context import Context, context_for

#: A long wait comes back to Python this often, in seconds, so that Ctrl-C is heard.
_SLICE = 0.05


class Fence:
    """Marks all that has been queued so far in `context`, which is the current one by default."""

    _internal = ("home",)

    def __init__(self, context: Context | None = None) -> None:
        if not isinstance(context, Context | None):
            raise ArgumentError(f"expected None or a glinfer.Context, but got {type(context).__name__}")
        self.home = context or Context.current()
        self.home.within(self._insert)

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks for at most `timeout` seconds, and says whether the work is done. Other threads run meanwhile."""
        if timeout is not None and not (isinstance(timeout, Real) and float(timeout) >= 0):
            raise ArgumentError(f"expected a timeout of None or at least 0 seconds, but got {timeout!r}")
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            left = max(deadline - time.monotonic(), 0)
            if context_for(self.home).within(self._wait, min(left, _SLICE)):
                return True
            if left <= _SLICE:
                return False

    def is_ready(self) -> bool:
        """Whether the work is done. It does not block.

        A thread with no context of its own does have to wait until it can enter the fence's.
        """
        return self.wait(0)

    def wait_on_gpu(self) -> None:
        """Holds back what the current context queues from now on, until the work is done. The host goes on."""
        context_for(self.home, may_switch=False).within(self._wait_on_gpu)

    def _insert(self, context: Context) -> None:
        context.resources.collect()
        self._sync = create("void *", lib.gi_fence_new, context.native)
        context.own(self, partial(lib.gi_fence_delete, context.native, self._sync))

    def _wait(self, context: Context, seconds: float) -> bool:
        return bool(create("int", lib.gi_fence_wait, context.native, self._sync, int(seconds * 1e9)))

    def _wait_on_gpu(self, context: Context) -> None:
        if not context.sees(self.home):
            raise StateError("the fence belongs to a context that is not shared with the current one: use wait()")
        lib.gi_fence_wait_on_gpu(context.native, self._sync)
