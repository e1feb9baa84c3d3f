"""Text, tables, JSON and progress bars."""

import contextlib
import json
import logging
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

from ..media.notes import LOGGER

T = TypeVar("T")
#: What a command found. `--json` prints it as it is.
Result = dict[str, Any]

#: Work that is over sooner shows no bar.
_PATIENCE_SECONDS = 0.5


def harmless(text: str) -> str:
    """With escapes for all that a terminal might act on."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def table(rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    cells = [[harmless(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def renderer_line(result: Result) -> str:
    return f"Renderer: {harmless(result['renderer'])}{' (software, not a GPU)' * result['is_software']}"


def to_json(result: Result, indent: int | None = 2) -> str:
    return json.dumps(_finite(result), indent=indent)


def _finite(value: object) -> object:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def note(message: str) -> None:
    tqdm.write(f"glinfer: {harmless(message)}", file=sys.stderr)  # above a progress bar, if there is one


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextlib.contextmanager
def showing_notes() -> Iterator[None]:
    """Prints what the readers and writers of files have to say as the command's own notes."""
    LOGGER.addHandler(handler := _NoteHandler())
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)


def progress(items: Iterable[T], description: str, total: int | None = None, unit: str = "it") -> Iterable[T]:
    """Shows a bar if standard error is a terminal."""
    return tqdm(items, description, total, leave=False, disable=None, unit=unit, delay=_PATIENCE_SECONDS)


@contextlib.contextmanager
def share_done(description: str) -> Iterator[Callable[[float], object]]:
    """Gives a function that moves a bar to a share from 0 to 1."""
    form = "{l_bar}{bar}| {elapsed}"
    with tqdm(desc=description, total=100, bar_format=form, leave=False, disable=None, delay=_PATIENCE_SECONDS) as bar:
        yield lambda share: bar.update(int(100 * share) - bar.n)


@contextlib.contextmanager
def busy(description: str) -> Iterator[None]:
    """Shows a clock during work that does not say how far it is."""
    done = threading.Event()

    def tick() -> None:
        if not done.wait(_PATIENCE_SECONDS):
            with tqdm(desc=description, bar_format="{desc}: {elapsed}", leave=False, disable=None) as clock:
                while not done.wait(_PATIENCE_SECONDS):
                    clock.refresh()

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
