"""Compiled programs: shared within a context, and kept on disk as the driver's binaries."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from ..core.cores import usable_cores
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

    def get(self, context: Context, batches: Iterable[list[Program]], folder: Path | None) -> dict[Program, Compiled]:
        """The driver is given each batch as it comes."""
        disk = DiskCache(folder, "program\0" + context._driver.identity)
        with context:
            found, made = self._find_or_compile(context, batches, disk)
            if disk:
                binaries = {_key(program): _binary(context._native, made[program].id) for program in made}
                disk.put({key: [binary] for key, binary in binaries.items() if binary})
        self.compilations += len(made)
        results = found | made
        for program, compiled in results.items():
            self._alive[program] = self._recent[program] = compiled
            self._recent.move_to_end(program)
        while len(self._recent) > _RECENT:
            self._recent.popitem(last=False)
        return results

    def _find_or_compile(
        self, context: Context, batches: Iterable[list[Program]], disk: DiskCache
    ) -> tuple[dict[Program, Compiled], dict[Program, Compiled]]:
        found: dict[Program, Compiled] = {}
        made: dict[Program, Compiled] = {}
        with contextlib.ExitStack() as stack:
            for batch in batches:
                new = [program for program in dict.fromkeys(batch) if program not in found and program not in made]
                found |= {p: compiled for p in new if (compiled := self._alive.get(p) or _restore(context, disk, p))}
                missing = [program for program in new if program not in found]
                if missing and not made:
                    stack.enter_context(_compiling)
                if len(made) < _MANY <= len(made) + len(missing):
                    stack.enter_context(_compiler_threads(context))
                made |= _compile(context, missing)
        return found, made


def program_cache(context: Context) -> ProgramCache:
    return context._cached(ProgramCache, ProgramCache)


def _key(program: Program) -> str:
    return program.vertex + program.source


def _compile(context: Context, programs: list[Program]) -> dict[Program, Compiled]:
    native, made = context._native, {}
    try:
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
    before = lib.gi_set_compiler_threads(context._native, min(usable_cores(), _MOST_THREADS))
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
