"""Compiled programs: shared within a context, and kept on disk as the driver's binaries."""

import contextlib
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from ..core.disk_cache import DiskCache
from ..core.plan import Program
from ..native import call, ffi, lib
from .context import Context

#: How many programs outlive their last user, in case they are wanted again.
_RECENT = 1024
#: So many programs are worth starting the driver's compiler threads for.
_MANY = 8
_MOST_THREADS = 16
#: NVIDIA's driver crashes if two threads, each in its own context, change that number at once.
_compiling = threading.Lock()


class Compiled:
    """A program in a context. It is deleted once nothing refers to it."""

    def __init__(self, context: Context, name: int) -> None:
        self.id = name
        self.close = context._own(self, partial(lib.gi_program_delete, context._native, name))


class ProgramCache:
    def __init__(self) -> None:
        self._alive: WeakValueDictionary[Program, Compiled] = WeakValueDictionary()
        self._recent: OrderedDict[Program, Compiled] = OrderedDict()
        #: How many programs the driver has had to compile from source.
        self.compilations = 0

    def get(self, context: Context, programs: list[Program], folder: Path | None) -> list[Compiled]:
        disk = DiskCache(folder, "program\0" + context._driver.identity)
        with context:
            found = {program: self._alive.get(program) or _restore(context, disk, program) for program in programs}
            made = _compile(context, [program for program in programs if not found[program]])
            if disk:
                binaries = {_key(program): _binary(context._native, made[program].id) for program in made}
                disk.put({key: [binary] for key, binary in binaries.items() if binary})
        self.compilations += len(made)
        results = [found[program] or made[program] for program in programs]
        for program, compiled in zip(programs, results, strict=True):
            self._alive[program] = self._recent[program] = compiled
            self._recent.move_to_end(program)
        while len(self._recent) > _RECENT:
            self._recent.popitem(last=False)
        return results


def program_cache(context: Context) -> ProgramCache:
    return context._cached(ProgramCache, ProgramCache)


def _key(program: Program) -> str:
    return program.vertex + program.source


def _compile(context: Context, programs: list[Program]) -> dict[Program, Compiled]:
    if not programs:
        return {}
    native, made = context._native, {}
    try:
        with _compiling, _compiler_threads(context) if len(programs) >= _MANY else contextlib.nullcontext():
            for program in programs:
                name = lib.gi_program_start(native, program.source.encode(), program.vertex.encode())
                made[program] = Compiled(context, name)
            for compiled in made.values():
                call(lib.gi_program_finish, native, compiled.id)
    except BaseException:
        for compiled in made.values():
            compiled.close()
        raise
    return made


@contextlib.contextmanager
def _compiler_threads(context: Context) -> Iterator[None]:
    """NVIDIA's driver compiles on one thread unless it is told otherwise."""
    before = lib.gi_set_compiler_threads(context._native, min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        yield
    finally:
        if not context._is_owned:
            lib.gi_set_compiler_threads(context._native, before)


def _binary(native: Any, name: int) -> bytes:
    """The binary's format in four bytes, then the binary. Empty if the driver has none."""
    size = lib.gi_program_save(native, name, ffi.NULL, 0, ffi.NULL)
    if not size:
        return b""
    binary, binary_format = ffi.new("char[]", size), ffi.new("uint32_t *")
    size = lib.gi_program_save(native, name, binary, size, binary_format)
    return int(binary_format[0]).to_bytes(4, "little") + bytes(ffi.buffer(binary, size))


def _restore(context: Context, disk: DiskCache, program: Program) -> Compiled | None:
    entry = disk.get(_key(program))
    if not entry:
        return None
    name = lib.gi_program_restore(
        context._native, bytes(entry[4:]), len(entry) - 4, int.from_bytes(entry[:4], "little")
    )
    return Compiled(context, name) if name else None
