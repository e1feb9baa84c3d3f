"""Where the results of all frames go besides `-o`: lines of JSON, and a window."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ..core.files import replacing, writing
from .terminal import Result, to_json

if TYPE_CHECKING:
    from .window import Preview


class Sinks(NamedTuple):
    write_line: Callable[[Result], None] | None
    window: "Preview | None"


@contextlib.contextmanager
def open_sinks(options: argparse.Namespace) -> Iterator[Sinks]:
    with contextlib.ExitStack() as stack:
        window = None
        if options.show:
            from .window import Preview

            window = stack.enter_context(contextlib.closing(Preview()))
        yield Sinks(None if options.jsonl is None else stack.enter_context(_lines(options.jsonl)), window)


@contextlib.contextmanager
def _lines(path: str) -> Iterator[Callable[[Result], None]]:
    if path == "-":
        yield lambda result: print(to_json(result, None), file=sys.stdout, flush=True)
        return
    with replacing(path) as temporary:
        with writing(path):
            file = temporary.open("wb", buffering=0)

        def write_line(result: Result) -> None:
            line = memoryview(to_json(result, None).encode() + b"\n")
            with writing(path):
                while line:
                    line = line[file.write(line) :]

        with file:
            yield write_line
