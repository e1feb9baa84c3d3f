"""Lets the driver compile a model's first shaders while Python is still writing the others.

NVIDIA's driver does most of that work on the context's thread, however many it is given. So it is Python that moves.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from queue import SimpleQueue
from typing import TypeVar

from ..core.cores import in_background
from ..core.errors import DeviceError
from ..core.plan import Program
from ..core.switches import enabled
from ..gl.context import Context
from ..gl.programs import program_cache
from .settings import Settings

T = TypeVar("T")

#: Fewer are written before the driver has finished one.
_LEAST_OPS = 16


def overlapped(write: Callable[[Settings], T], ops: int, context: Context, settings: Settings) -> T:
    """The result of `write(settings)`, which compiles this many ops."""
    if ops < _LEAST_OPS or settings.tuner or not enabled("overlap"):  # the tuner needs the context
        return write(settings)
    announced: SimpleQueue[Program | None] = SimpleQueue()
    is_over = threading.Event()

    def announce(program: Program) -> None:
        if is_over.is_set():
            raise CancelledError
        announced.put(program)

    try:
        writing = in_background(write, replace(settings, announce=announce))
        writing.add_done_callback(lambda _: announced.put(None))
        with contextlib.suppress(DeviceError):  # loading the plan reports it, if the plan has that program
            program_cache(context).get(context, _batches(announced), settings.cache_dir)
        return writing.result()
    finally:
        is_over.set()


def _batches(announced: SimpleQueue[Program | None]) -> Iterator[list[Program]]:
    """Each has all that came since the one before. None marks the end."""
    while True:
        batch = [announced.get() for _ in range(max(announced.qsize(), 1))]
        yield [program for program in batch if program]
        if batch[-1] is None:
            return
