"""Compiled programs, shared within a context. native/program_cache.c keeps their binaries on disk."""

import contextlib
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from ....core.errors import DeviceError
from ....core.plan import Program
from ....native import call, ffi, lib
from .context import Context

#: How many programs outlive their last user, in case they are wanted again.
_RECENT = 1024
#: So many programs are worth the 0.2 s that it takes to put a borrowed context's number of compiler threads back.
_MANY = 8
_MOST_THREADS = 16
#: NVIDIA's driver crashes if two threads, each in its own context, change that number at once.
_compiling = threading.Lock()


class ShadersRejected(DeviceError):
    def __init__(self, message: str, programs: frozenset[Program] = frozenset()) -> None:
        super().__init__(message)
        self.programs = programs


class LinkedProgram:
    """A program in a context. It is deleted once nothing refers to it."""

    def __init__(self, context: Context, name: int) -> None:
        self.id = name
        self.close = context.own(self, partial(lib.gi_program_delete, context.native, name))


class ProgramCache:
    def __init__(self) -> None:
        self._alive: WeakValueDictionary[Program, LinkedProgram] = WeakValueDictionary()
        self._recent: OrderedDict[Program, LinkedProgram] = OrderedDict()
        #: How many programs the driver has had to compile from source.
        self.compilations = 0

    def get(self, context: Context, programs: list[Program], folder: Path | None) -> list[LinkedProgram]:
        cache = os.fsencode(folder) if folder else ffi.NULL
        with context:
            found = {program: self._alive.get(program) or _restore(context, cache, program) for program in programs}
            made = _compile(context, [program for program in programs if not found[program]])
            for program, compiled in made.items():
                lib.gi_program_to_cache(context.native, cache, *_texts(program), compiled.id)
        self.compilations += len(made)
        results = [found[program] or made[program] for program in programs]
        for program, compiled in zip(programs, results, strict=True):
            self._alive[program] = self._recent[program] = compiled
            self._recent.move_to_end(program)
        while len(self._recent) > _RECENT:
            self._recent.popitem(last=False)
        return results


def program_cache(context: Context) -> ProgramCache:
    return context.cached(ProgramCache, ProgramCache)


def default_cache_folder() -> Path | None:
    """The one that C programs use too."""
    path = ffi.new("char[]", 4096)
    return Path(os.fsdecode(ffi.string(path))) if lib.gi_default_cache_folder(path, len(path)) else None


def _texts(program: Program) -> tuple[bytes, bytes]:
    return program.source.encode(), program.vertex.encode()


def _compile(context: Context, programs: list[Program]) -> dict[Program, LinkedProgram]:
    if not programs:
        return {}
    native, made = context.native, {}
    in_parallel = len(programs) >= (2 if context.is_owned else _MANY)
    try:
        with _compiling, _compiler_threads(context) if in_parallel else contextlib.nullcontext():
            for program in programs:
                name = lib.gi_program_start(native, *_texts(program))
                made[program] = LinkedProgram(context, name)
            reasons = {program: reason for program in programs if (reason := _finish(context, made[program]))}
        if reasons:
            raise ShadersRejected(next(iter(reasons.values())), frozenset(reasons))
    except BaseException:
        for compiled in made.values():
            compiled.close()
        raise
    return made


def _finish(context: Context, compiled: LinkedProgram) -> str | None:
    """Why the driver rejected the program, if it did."""
    try:
        call(lib.gi_program_finish, context.native, compiled.id)
    except DeviceError as error:
        return str(error)
    return None


@contextlib.contextmanager
def _compiler_threads(context: Context) -> Iterator[None]:
    """NVIDIA's driver compiles on one thread unless it is told otherwise."""
    before = lib.gi_set_compiler_threads(context.native, min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        yield
    finally:
        if not context.is_owned:
            lib.gi_set_compiler_threads(context.native, before)


def _restore(context: Context, cache: Any, program: Program) -> LinkedProgram | None:
    name = lib.gi_program_from_cache(context.native, cache, *_texts(program))
    return LinkedProgram(context, name) if name else None
