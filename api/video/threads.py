"""Lets decoding and encoding run beside the caller, with a bounded number of frames between them."""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

#: Enough to ride out the frames that take a codec longer than others.
_DEPTH = 8
#: A thread that waits for room looks this often, in seconds, whether it is still wanted.
_PATIENCE = 0.05


@contextlib.contextmanager
def ahead(items: Iterable[T], *, drops: bool) -> Iterator[Iterator[T]]:
    """Iterates on another thread. With `drops`, an item that the caller is too slow for gives way to the next."""
    ready: queue.Queue[T] = queue.Queue(1 if drops else _DEPTH)
    is_unwanted = threading.Event()

    def produce() -> None:
        for item in items:
            if drops:
                with contextlib.suppress(queue.Empty):
                    ready.get_nowait()
            while not is_unwanted.is_set():
                with contextlib.suppress(queue.Full):
                    ready.put(item, timeout=_PATIENCE)
                    break
            if is_unwanted.is_set():
                return

    def consume(producer: Future[None]) -> Iterator[T]:
        while not (producer.done() and ready.empty()):
            with contextlib.suppress(queue.Empty):
                yield ready.get(timeout=_PATIENCE)
        producer.result()

    with ThreadPoolExecutor(1, "glinfer-decode") as thread:
        try:
            yield consume(thread.submit(produce))
        finally:
            is_unwanted.set()


@contextlib.contextmanager
def behind(work: Callable[[T], None]) -> Iterator[Callable[[T], None]]:
    """Gives a function that hands an item to `work` on another thread. A later call raises what `work` raised."""
    pending: deque[Future[None]] = deque()
    thread = ThreadPoolExecutor(1, "glinfer-encode")

    def submit(item: T) -> None:
        pending.append(thread.submit(work, item))
        while len(pending) > _DEPTH:
            pending.popleft().result()

    try:
        yield submit
        for future in pending:
            future.result()
    finally:
        thread.shutdown(cancel_futures=True)
