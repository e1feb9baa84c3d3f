"""Run kernels against known results on this GPU, and print a report to send with a question about a driver."""

import argparse
import contextlib

from .terminal import Result, busy, harmless

#: As glinfer.h promises.
_LONGEST_REPORT = 16384


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=int, metavar="N", help="one of `glinfer devices` (default: the best)")


def execute(options: argparse.Namespace) -> Result:
    from ..delegate.runtime.gl.context import Context
    from ..native import create, ffi, lib

    text = ffi.new("char[]", _LONGEST_REPORT)
    with contextlib.closing(Context.headless(options.device)) as context, busy("Checking"):
        failures = create("int", lib.gi_doctor, context.native, text, len(text))
    return {"report": ffi.string(text).decode(errors="replace"), "failures": failures, "diverges": failures > 0}


def show(result: Result) -> list[str]:
    return list(map(harmless, result["report"].splitlines()))
