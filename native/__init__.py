"""The C executor, through cffi. Every call releases the GIL."""

from typing import Any

from ..core.errors import ArgumentError, DeviceError, ModelError, OpError, StateError
from ._native import ffi, lib

__all__ = ["call", "call_library", "create", "ffi", "lib", "raise_for"]

_ERRORS = {
    lib.GI_BAD_ARGUMENT: ArgumentError,
    lib.GI_BAD_PLAN: ModelError,
    lib.GI_BAD_STATE: StateError,
    lib.GI_BAD_VALUE: OpError,
}
_LIBRARY_ERRORS = {
    lib.GLINFER_BAD_ARGUMENT: ArgumentError,
    lib.GLINFER_BAD_PLAN: ModelError,
    lib.GLINFER_BAD_STATE: StateError,
}


def raise_for(status: int, error: Any) -> None:
    if status:
        raise _ERRORS.get(status, DeviceError)(ffi.string(error.message).decode(errors="replace"))


def call(function: Any, *arguments: object) -> None:
    """Calls a function whose last parameter is a `gi_error *`."""
    error = ffi.new("gi_error *")
    raise_for(function(*arguments, error), error)


def call_library(function: Any, *arguments: object) -> None:
    """Calls a function of glinfer.h whose last parameter is a `glinfer_error *`."""
    error = ffi.new("glinfer_error *")
    if status := function(*arguments, error):
        raise _LIBRARY_ERRORS.get(status, DeviceError)(ffi.string(error.message).decode(errors="replace"))


def create(c_type: str, function: Any, *arguments: object) -> Any:
    """Calls a function that hands over its result in the parameter before the error."""
    result = ffi.new(f"{c_type} *")
    call(function, *arguments, result)
    return result[0]
