"""Compiles many programs at once, in processes that live for about a second.

NVIDIA's driver compiles less than twice as fast on any number of threads, and no faster in several contexts of one
process. Workers only ever save time: what they fail to deliver, the caller compiles itself.
"""

import contextlib
import marshal
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

from .. import native
from ..core.cores import usable_cores
from ..core.plan import Program
from ..core.switches import enabled
from .context import Context

_SCRIPT = Path(__file__).with_name("worker.py")
#: A worker takes as long to start as a few programs take to compile, and longer with each other one that starts.
_PROGRAMS_A_WORKER = 4
_FEWEST, _MOST = 3, 6
#: How long the last programs are waited for. A slow one takes half a second.
_PATIENCE_SECONDS = 5.0


class Binary(NamedTuple):
    """A compiled program, in a form of the driver's own."""

    format: int
    content: bytes


def worker_count(context: Context, programs: int) -> int:
    """How many are worth starting for this many programs."""
    count = min(programs // _PROGRAMS_A_WORKER, usable_cores() - 1, _MOST)
    # In a frozen application, or one that embeds Python, `sys.executable` may be the application itself.
    has_python = Path(sys.executable or "").name.startswith("python") and not getattr(sys, "frozen", False)
    return (
        count if count >= _FEWEST and has_python and "NVIDIA" in context._driver.version and enabled("workers") else 0
    )


def share_out(
    context: Context, programs: list[Program], count: int, compile_here: Callable[[Program], object]
) -> dict[Program, Binary]:
    """What `count` workers made of the programs. This thread takes a share too, so their start costs little."""
    waiting = deque(sorted(programs, key=lambda program: len(program.source)))
    workers: list[_Worker] = []
    try:
        with contextlib.suppress(OSError, RuntimeError):  # no more processes, or no more threads
            for _ in range(count):
                workers.append(_Worker(context, waiting))
                workers[-1].start()
        while any(worker.is_alive() for worker in workers) and (program := _take_longest(waiting)):
            compile_here(program)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for worker in workers:
            worker.is_idle.wait(deadline - time.monotonic())
    finally:
        waiting.clear()
        for worker in workers:
            worker.process.kill()
    return dict(pair for worker in workers for pair in worker.made)


class _Worker(threading.Thread):
    """A process, and the thread that feeds it."""

    def __init__(self, context: Context, waiting: deque[Program]) -> None:
        super().__init__(name="glinfer worker", daemon=True)
        self.made: list[tuple[Program, Binary]] = []
        #: Set while it starts up too, since nothing is lost if it is killed then.
        self.is_idle = threading.Event()
        self.is_idle.set()
        self._waiting = waiting
        self._renderer = context.renderer
        arguments = [context._device, "gles" if context._driver.is_es else "gl", *native.__path__, *sys.path]
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", _SCRIPT, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"__GL_SHADER_DISK_CACHE": "0"},  # it might be killed while it wrote there
        )

    def run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])  # which an application may have made fatal
        with contextlib.suppress(OSError, EOFError, ValueError, TypeError), self.process as process:
            assert process.stdin and process.stdout
            if marshal.load(process.stdout) == self._renderer.encode():
                self._feed(process.stdin, process.stdout)

    def _feed(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self.is_idle.clear()
        try:
            while program := _take_longest(self._waiting):
                marshal.dump((program.source.encode(), program.vertex.encode()), requests)
                requests.flush()
                self.made.append((program, Binary(*marshal.load(answers))))
        finally:
            self.is_idle.set()


def _take_longest(waiting: deque[Program]) -> Program | None:
    try:
        return waiting.pop()
    except IndexError:
        return None
