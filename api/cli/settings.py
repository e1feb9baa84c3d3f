"""What `glinfer run` is to run, if that is more than one model, and the values of `--set`."""

import argparse
import ast
import re
from typing import Any, NamedTuple

from ..core.errors import ArgumentError


class Bundle(NamedTuple):
    """A `.task` file, all of whose models work together."""

    path: str


class SavedPlan(NamedTuple):
    input_count: int
    #: Whether `glinfer compile` made it, so that its outputs are raw.
    is_of_model: bool


class Script(NamedTuple):
    path: str
    #: Of the pipeline or the task in it, if the user has said.
    name: str | None


def script_at(text: str) -> Script | None:
    """From "effect.py" or "effect.py:name"."""
    match = re.fullmatch(r"(?is)(.*\.py)(?::(\w+))?", text)
    return Script(match[1], match[2]) if match else None


def settings_of(options: argparse.Namespace) -> dict[str, Any]:
    """A value is read as Python reads a number, a list or a bool. Anything else is text."""
    settings: dict[str, Any] = {}
    for text in options.set:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value) or name.replace("-", "_") in settings:
            raise ArgumentError(f"expected --set NAME=VALUE, once for each name, but got {text!r}")
        try:
            parsed = ast.literal_eval(value.title() if value.lower() in ("true", "false") else value)
        except (SyntaxError, TypeError, ValueError):
            parsed = value
        settings[name.replace("-", "_")] = parsed
    return settings
