"""Reads models and runs them with NumPy, handing what it can to a delegate. Works with no GL.

Its public names are those of `ai_edge_litert.interpreter`, so that a script needs only its import changed.
"""

import importlib
from typing import Any

from .interpreter import Interpreter, OpResolverType
from .signatures import SignatureRunner

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]


def __getattr__(name: str) -> Any:
    # Scripts expect this name here, but the function belongs to a folder that builds on this one.
    if name == "load_delegate":
        return importlib.import_module("..delegate.litert.loading", __name__).load_delegate
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
