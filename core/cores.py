"""Sharing the work of starting up among the processor's cores."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from blake3 import blake3

T = TypeVar("T")

#: A thread is worth starting for so many bytes, and more threads than this only wait for memory.
_BYTES_A_THREAD = 2 << 20
_MOST_THREADS = 8


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(size: int) -> int:
    """How many to read or hash this many bytes with."""
    return max(min(size // _BYTES_A_THREAD, _MOST_THREADS, usable_cores()), 1)


def in_background(work: Callable[..., T], *arguments: object) -> Future[T]:
    """On a new thread, or on this one if none can be had. An executor would refuse once the main thread has ended."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run, name="glinfer").start()
    except RuntimeError:
        run()
    return future


def hasher_for(size: int) -> blake3:
    """Its threads are its own: the pool that `blake3.AUTO` shares would hang in a forked process."""
    return blake3(max_threads=threads_for(size))
