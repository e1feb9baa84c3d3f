"""Who deletes a GL object, and when.

The garbage collector strikes on any thread and at any moment, and so must not call GL. It only marks objects as due.
"""

import weakref
from collections.abc import Callable
from typing import Any

from ....native import ffi, lib

Release = Callable[[], None]


class ResourceTracker:
    """A native context and everything made in it. It holds no reference to the objects' holders."""

    def __init__(self, native: Any) -> None:
        self.native = native
        self._releases: dict[weakref.ref[object], Release] = {}
        self._due: list[weakref.ref[object]] = []

    def own(self, holder: object, release: Release) -> Release:
        """Calls `release` once: on the call that this returns, after `holder` is collected, or at `close`."""
        reference = weakref.ref(holder, self._due.append)  # a callback in Python could swallow a Ctrl-C
        self._releases[reference] = release

        def release_now() -> None:
            self._due.append(reference)
            self.collect()

        return release_now

    def collect(self) -> None:
        """Releases what is due, unless the context is out of reach for now."""
        native = self.native
        if not (self._due and native):
            return
        previous = ffi.new("gi_previous *")
        try:
            if not lib.gi_context_enter(native, previous, ffi.new("gi_error *")):
                while self._due:
                    if release := self._releases.pop(self._due.pop(), None):
                        release()
        finally:
            lib.gi_context_leave(native, previous)

    def close(self) -> None:
        """Releases everything. The context is current for that if it can be, since CUDA's interop needs it."""
        native, self.native = self.native, None
        if not native:
            return
        previous = ffi.new("gi_previous *")
        try:
            lib.gi_context_enter(native, previous, ffi.new("gi_error *"))
            while self._releases:
                self._releases.popitem()[1]()
        finally:
            lib.gi_context_leave(native, previous)
        lib.gi_context_free(native)
