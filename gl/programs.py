"""Compiled programs: shared within a context, and kept on disk as the driver's binaries."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from ..core.cores import usable_cores
from ..core.disk_cache import DiskCache
from ..core.plan import Program
from ..native import call, ffi, lib
from .context import Context
from .workers import Binary, share_out, worker_count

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
            found = {program: self._alive.get(program) or _from_disk(context, disk, program) for program in programs}
            missing = [program for program in programs if not found[program]]
            made = _compile_and_keep(context, missing, disk) if disk else _compile(context, missing)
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


def _compile_and_keep(context: Context, programs: list[Program], disk: DiskCache) -> dict[Program, Compiled]:
    """Only here do workers help: with no cache of ours, it is the driver's that makes the next start quick."""
    made: dict[Program, Compiled] = {}
    binaries: dict[Program, Binary] = {}
    if count := worker_count(context, len(programs)):
        delivered = share_out(context, programs, count, lambda program: made.update(_compile(context, [program])))
        for program, binary in delivered.items():
            if compiled := _restore(context, binary):
                made[program], binaries[program] = compiled, binary
    made |= _compile(context, [program for program in programs if program not in made])
    binaries |= {program: _binary_of(context, made[program]) for program in programs if program not in binaries}
    disk.put({_key(p): [form.to_bytes(4, "little"), content] for p, (form, content) in binaries.items() if content})
    return made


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
    before = lib.gi_set_compiler_threads(context._native, min(usable_cores(), _MOST_THREADS))
    try:
        yield
    finally:
        if not context._is_owned:
            lib.gi_set_compiler_threads(context._native, before)


def _binary_of(context: Context, compiled: Compiled) -> Binary:
    """Its content is empty if the driver has none."""
    native, binary_format = context._native, ffi.new("uint32_t *")
    content = ffi.new("char[]", lib.gi_program_save(native, compiled.id, ffi.NULL, 0, ffi.NULL))
    size = lib.gi_program_save(native, compiled.id, content, len(content), binary_format)
    return Binary(binary_format[0], ffi.buffer(content, size)[:])


def _from_disk(context: Context, disk: DiskCache, program: Program) -> Compiled | None:
    entry = disk.get(_key(program))
    return _restore(context, Binary(int.from_bytes(entry[:4], "little"), bytes(entry[4:]))) if entry else None


def _restore(context: Context, binary: Binary) -> Compiled | None:
    name = lib.gi_program_restore(context._native, binary.content, len(binary.content), binary.format)
    return Compiled(context, name) if name else None
