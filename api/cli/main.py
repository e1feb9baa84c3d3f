"""Parses the command line, prints a command's result as text or JSON, and turns errors into exit codes."""

import argparse
import importlib.metadata
import io
import os
import sys
from collections.abc import Sequence

from ..core.errors import DeviceError, GlinferError
from ..interpreter.entry import OpenSizesError
from . import bench, compare, compile, devices, doctor, inspect, run
from .terminal import harmless, showing_notes, to_json

COMMANDS = {
    "devices": devices,
    "doctor": doctor,
    "inspect": inspect,
    "run": run,
    "compare": compare,
    "bench": bench,
    "compile": compile,
}
DIVERGES, BAD_INPUT, DEVICE_FAULT, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _execute(_parse(sys.argv[1:] if arguments is None else list(arguments)))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print("glinfer: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits
        return PIPE_CLOSED


def _parse(arguments: list[str]) -> argparse.Namespace:
    """Options may stand between a command's files, which argparse allows only to a parser with no subcommands."""
    description = "Run .tflite and .onnx models on OpenGL compute shaders."
    parser = argparse.ArgumentParser("glinfer", description=description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"glinfer {importlib.metadata.version('glinfer')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_options(command)
        command.add_argument("--json", action="store_true", help="print the result as one JSON object")
        command.set_defaults(command=module)
    if arguments and arguments[0] in COMMANDS:
        options: argparse.Namespace = commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
        return options
    return parser.parse_args(arguments)


def _execute(options: argparse.Namespace) -> int:
    try:
        with showing_notes():
            result = options.command.execute(options)
    except BrokenPipeError:
        raise
    except (GlinferError, OSError, MemoryError) as error:
        message = _explain(error)
        print(f"glinfer: {message}", file=sys.stderr)
        if options.json:
            print(to_json({"error": message}))
        return DEVICE_FAULT if isinstance(error, DeviceError | MemoryError) else BAD_INPUT
    if lines := [to_json(result)] if options.json else options.command.show(result):
        print("\n".join(lines))
    return DIVERGES if result.get("diverges") else 0


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of host memory"
    if isinstance(error, OSError) and error.filename:
        return f"could not open {error.filename!r}: {error.strerror}"
    message = "\n".join(map(harmless, str(error).split("\n"))).replace("`member`", "--member")
    return message + ". Give them with --shape" * isinstance(error, OpenSizesError)
