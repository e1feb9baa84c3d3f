"""Keeps Python's cycle collector out of the work that makes many objects and frees few."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A graph's objects set off a walk through all of the process's, which can take a third of a warm start."""
    if not gc.isenabled():  # the application or another thread did that, and will undo it
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
