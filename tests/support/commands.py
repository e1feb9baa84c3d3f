"""Runs the command line in this process, and other programs in their own."""

import contextlib
import io
import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from glinfer.cli.main import main

ROOT = Path(__file__).parents[2]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def glinfer_command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
    return Outcome(status, out.getvalue(), err.getvalue())


def result_of(*arguments):
    """The JSON of a command that has to succeed."""
    status, out, err = glinfer_command(*arguments, "--json")
    assert status == 0, err
    return json.loads(out)


def refusal_of(*arguments):
    """The message of a command that has to fail for its input."""
    status, out, err = glinfer_command(*arguments)
    assert (status, out) == (2, ""), err
    return err


def save(path, content):
    path.write_bytes(content)
    return path


def call(*command, status=0, cwd=None, **variables):
    """Gives all that the program printed. A `make` that runs the tests has no say in it."""
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def make(build, *arguments):
    return call("make", "-s", "-C", ROOT, f"BUILD={build}", *arguments)
