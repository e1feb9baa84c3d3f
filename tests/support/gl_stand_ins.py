"""Makes a context's driver misbehave, by changing the `gi_gl` that is at the start of a `gi_context`."""

import contextlib
import ctypes
import re

from glinfer.native import ffi

from .commands import ROOT

_HEADER = (ROOT / "native" / "gl_api.h").read_text("utf-8")
_FUNCTIONS = re.findall(r"(?m)^    X\([^,]+, (\w+),", _HEADER)
_FLAGS = re.search(r"int (is_es, [\w, ]+);", _HEADER)[1].split(", ")


class _Table(ctypes.Structure):
    _fields_ = [*((name, ctypes.c_void_p) for name in _FUNCTIONS), *((name, ctypes.c_int) for name in _FLAGS)]


def table_of(context):
    return _Table.from_address(int(ffi.cast("uintptr_t", context.native)))


@contextlib.contextmanager
def standing_in(context, **members):
    """Each member is a flag's value, or a function from `ctypes.CFUNCTYPE`."""
    table = table_of(context)
    before = {name: getattr(table, name) for name in members}
    for name, member in members.items():
        setattr(table, name, member if name in _FLAGS else ctypes.cast(member, ctypes.c_void_p))
    try:
        yield
    finally:
        for name, member in before.items():
            setattr(table, name, member)
