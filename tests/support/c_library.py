"""libglinfer as a C program sees it: through its header, and apart from the Python extension."""

import re
from pathlib import Path

import cffi
import numpy as np

from glinfer import OpenGlBuffer, OpenGlTexture

from .commands import ROOT

HEADER = ROOT / "native" / "glinfer.h"

ffi = cffi.FFI()
ffi.cdef(re.sub(r'(?m)^#.*$|^extern "C" \{$|^\}$|GLINFER_API', "", HEADER.read_text()))


class Refusal(Exception):
    """Its text is the status's name, and then the message."""


def checked(function, *arguments):
    error = ffi.new("glinfer_error *")
    if status := function(*arguments, error):
        raise Refusal(f"{ffi.string(ffi.cast('glinfer_status', status))}: {ffi.string(error.message).decode()}")


class CModel:
    def __init__(self, lib, plan, context="CURRENT", cache=None):
        """`plan` is a path, bytes or a loaded model. The library has to do without the bytes, so they are wiped.

        With bytes, `cache` is the folder for `glinfer_create_with_cache`, or `ffi.NULL`.
        """
        self.lib, self._kept = lib, []
        made, kind = ffi.new("glinfer_model **"), getattr(lib, f"GLINFER_{context}_CONTEXT")
        if isinstance(plan, bytes):
            copy = bytearray(plan + b"\0")
            if cache is None:
                checked(lib.glinfer_create_from_memory, ffi.from_buffer(copy), len(plan), kind, made)
            else:
                folder = bytes(cache) if isinstance(cache, Path) else cache
                checked(lib.glinfer_create_with_cache, ffi.from_buffer(copy), len(plan), kind, folder, made)
            copy[:] = b"?" * len(plan) + b"\0"
            self._kept.append(copy)
        elif isinstance(plan, ffi.CData):
            made[0] = plan
        else:
            checked(lib.glinfer_create_from_file, bytes(plan), kind, made)
        self.handle = made[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lib.glinfer_destroy(self.handle)

    def call(self, name, *arguments):
        checked(getattr(self.lib, "glinfer_" + name), self.handle, *arguments)

    def bind(self, side, position, thing, **fields):
        if isinstance(thing, OpenGlBuffer):
            known = {
                "type": self.lib.GLINFER_OPENGL_SSBO,
                "id": thing.id,
                "offset": thing.offset,
                "size": thing.size or 0,
            }
        elif isinstance(thing, OpenGlTexture):
            known = {"type": self.lib.GLINFER_OPENGL_TEXTURE, "id": thing.id}
        else:
            assert isinstance(thing, np.ndarray)
            known = {"type": self.lib.GLINFER_CPU_MEMORY, "data": ffi.from_buffer(thing), "size": thing.nbytes}
            self._kept.append(thing)
        self.call(f"set_{side}_object", position, ffi.new("glinfer_object *", known | fields))

    def bind_picture(self, tensor, array, width, height, **fields):
        self._kept.append(array)
        known = {"type": self.lib.GLINFER_CPU_MEMORY, "data": ffi.from_buffer(array), "size": array.nbytes}
        self.call("set_host_picture", tensor, ffi.new("glinfer_object *", known | fields), width, height)

    def run(self, inputs=(), outputs=()):
        for side, things in (("input", inputs), ("output", outputs)):
            for position, thing in enumerate(things):
                self.bind(side, position, thing)
        self.call("run")
