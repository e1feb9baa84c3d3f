"""Reading and hashing weights on several cores. On one, that is most of a large model's warm start."""

import contextlib
import os
import threading
from pathlib import Path

import numpy as np
from blake3 import blake3

#: A thread is worth starting for so many bytes, and more threads than this only wait for memory.
_BYTES_A_THREAD = 2 << 20
_MOST_THREADS = 8


def read_whole(path: Path) -> bytes | memoryview:
    """A read-only copy of a file. A mapping would change, or fault, when the file does."""
    with open(path, "rb") as file:
        return _read_on_threads(file.fileno()) or file.read()


def _read_on_threads(descriptor: int) -> memoryview | None:
    """None if the file is too small for that, or if any part of it did not come."""
    size = os.fstat(descriptor).st_size
    if (count := _threads_for(size)) == 1:
        return None
    data, share = np.empty(size, np.uint8).data, -(-size // count)  # NumPy asks for huge pages
    sizes_read = []

    def read(start: int) -> None:
        with contextlib.suppress(OSError):
            sizes_read.append(os.preadv(descriptor, [data[start : start + share]], start))

    threads = [threading.Thread(target=read, args=(start,)) for start in range(0, size, share)]
    with contextlib.suppress(RuntimeError):  # no thread can be started
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    return data.toreadonly() if sum(sizes_read) == size else None


def hasher_for(size: int) -> blake3:
    """Its threads are its own: the pool that `blake3.AUTO` shares would hang in a forked process."""
    try:
        return blake3(max_threads=_threads_for(size))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # Rust's panic, when no thread can be started
        return blake3()


def _threads_for(size: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    return max(min(size // _BYTES_A_THREAD, _MOST_THREADS, cores), 1)
