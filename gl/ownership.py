"""Who deletes a GL object, and when.

The garbage collector strikes on any thread and at any moment, and so must not call GL. It only marks objects as due.
"""

import itertools
import weakref
from collections.abc import Callable
from typing import Any

from ..native import ffi, lib

Release = Callable[[], None]


class Estate:
    """A native context and everything made in it. It holds no reference to the objects' holders."""

    def __init__(self, native: Any) -> None:
        self.native = native
        self._releases: dict[int, Release] = {}
        self._due: list[int] = []
        self._numbers = itertools.count()

    def own(self, holder: object, release: Release) -> Release:
        """Calls `release` once: on the call that this returns, after `holder` is collected, or at `close`."""
        number = next(self._numbers)
        self._releases[number] = release
        mark_due = weakref.finalize(holder, self._due.append, number)
        mark_due.atexit = False

        def release_now() -> None:
            mark_due()
            self.collect()

        return release_now

    def collect(self) -> None:
        """Releases what is due, unless the context is out of reach for now."""
        if not (self._due and self.native):
            return
        previous = ffi.new("gi_previous *")
        if lib.gi_context_enter(self.native, previous, ffi.new("gi_error *")):
            return
        try:
            while self._due:
                self._releases.pop(self._due.pop())()
        finally:
            lib.gi_context_leave(self.native, previous)

    def close(self) -> None:
        native, self.native = self.native, None
        while self._releases:
            self._releases.popitem()[1]()
        if native:
            lib.gi_context_free(native)
