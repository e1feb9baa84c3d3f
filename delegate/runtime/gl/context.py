"""A GL context: the application's, or one of our own."""

import atexit
import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Concatenate, NoReturn, ParamSpec, Self, TypeVar

from ....core.errors import ArgumentError, StateError
from ....core.limits import DeviceLimits
from ....core.switches import read_switches
from ....native import call, create, ffi, lib, raise_for
from .driver import describe_driver
from .resources import Release, ResourceTracker

P = ParamSpec("P")
T = TypeVar("T")

_APIS = {None: lib.GI_ANY_API, "gles": lib.GI_GLES, "gl": lib.GI_DESKTOP_GL}
#: Runs that are further apart than this many nanoseconds gain too little from the context's own thread.
_LONGEST_PAUSE = 500_000
_PREVIOUS = ffi.typeof("gi_previous *")
_lock = threading.RLock()
_owned: "weakref.WeakValueDictionary[Any, Context]" = weakref.WeakValueDictionary()
#: Held strongly, so that the programs cached in an application's context outlive any one call.
_borrowed: "dict[Any, Context]" = {}
_first_process: int | None = None


class _Recent(threading.local):
    """What `Context.current()` last found on this thread: asking it is quicker than asking the window system."""

    context: "weakref.ref[Context] | None" = None


_recent = _Recent()


class Context:
    """Made by `headless`, `current` or `shared`. `with context:` makes it current and then puts back what was.

    On Linux, a loop of runs on a thread with no context saves making it current: runs that come within half a
    millisecond of each other are handed to a thread that keeps the context, and which takes a core for as long as they
    do. That holds for `invoke()`, and for a `Model` or a pipeline whose arguments are arrays, numbers, or GpuTensors in
    buffers of its own context.

    At most 96 runs of a model are in flight, and a further one waits. The slower the runs, the fewer, down to twelve
    for runs of over 1.2 ms. While the GPU is busy with earlier runs, a new one may stay in the queue until the next
    flush, which a fence makes. What is dropped without closing is freed by a later call in its context.

    A driver reports a loss only in a context with reset notification, and every call in it then raises. A headless
    context has that if the driver offers it, and `shared()` copies it from the parent. EGL may refuse a context of your
    own that shares with a headless one unless it asks for the same. A bare id from an unshared context is caught only
    if it names nothing suitable in this one.
    """

    _internal = (
        "briefly_reserved",
        "cached",
        "close_soon",
        "driver",
        "is_current",
        "is_open",
        "is_owned",
        "make_current",
        "native",
        "own",
        "reserved",
        "resources",
        "sees",
        "within",
    )

    def __init__(self, _native: Any, _is_owned: bool) -> None:
        self.is_owned = _is_owned
        self.resources = ResourceTracker(_native)
        self._close = weakref.finalize(self, self.resources.close)
        self._close.atexit = False  # the driver may already be shutting down
        self._handle = lib.gi_context_handle(_native)
        self._entries: list[Any] = []
        self._closes_when_left = False
        #: While an owned context is reserved: what to put back, if it has to be made current after all.
        self._late_entry: Any = None
        self._error = ffi.new("gi_error *")
        self._shared_things: dict[object, Any] = {}
        with self:
            self.driver = describe_driver(_native)
        if _is_owned and not self.is_software and "context_thread" not in read_switches():
            lib.gi_context_use_thread(_native, _LONGEST_PAUSE)
        (_owned if _is_owned else _borrowed)[self._handle] = self

    @classmethod
    def headless(cls, device: int | None = None, api: str | None = None) -> Self:
        """A new context with no window, on a device of `list_devices()` or else on the best one.

        With no `api` it is OpenGL ES, or desktop GL on Windows, and the other if the driver lacks that.
        """
        if not isinstance(api, str | None) or api not in _APIS:
            raise ArgumentError(f"expected api to be None, 'gles' or 'gl', but got {api!r}")
        if device is not None and not (isinstance(device, int) and 0 <= device < 1 << 31):
            raise ArgumentError(f"expected device to be None or an index from list_devices(), but got {device!r}")
        with _lock:
            _refuse_after_fork()
            index = -1 if device is None else device
            return cls(create("gi_context *", lib.gi_context_headless, index, _APIS[api]), True)

    @classmethod
    def current(cls) -> "Context":
        """The context that is current on this thread. One that the application made is borrowed, never destroyed."""
        recent = _recent.context and _recent.context()
        if not (recent and recent.is_current()):
            recent = cls._find_current()
            _recent.context = weakref.ref(recent)
        recent.resources.collect()
        return recent

    @classmethod
    def _find_current(cls) -> "Context":
        with _lock:
            _refuse_after_fork()
            handle = lib.gi_current_handle()
            known = _owned.get(handle) or _borrowed.get(handle)
            if known and known.is_current():
                return known
            if known:
                known.close()  # it was destroyed, and its handle reused
            return cls(create("gi_context *", lib.gi_context_borrow), False)

    def shared(self) -> "Context":
        """A new context for another thread, which sees this one's buffers and textures."""
        with _lock:
            return Context(create("gi_context *", lib.gi_context_share, self.native), True)

    @property
    def renderer(self) -> str:
        """The driver's name for the device: `GL_RENDERER`."""
        return self.driver.renderer

    @property
    def is_software(self) -> bool:
        """Whether the renderer runs on the CPU, as llvmpipe does."""
        return self.driver.is_software

    @property
    def limits(self) -> DeviceLimits:
        """What the device can do. Models are compiled for these limits unless they are given others."""
        return self.driver.limits

    def close(self) -> None:
        """Frees all that glinfer made in this context, and the context itself unless it is borrowed."""
        if self._entries:
            raise StateError("a context cannot be closed inside `with context:`, on this thread or another")
        with _lock:
            for known in (_owned, _borrowed):
                if known.get(self._handle) is self:
                    del known[self._handle]
            self._shared_things.clear()
            self._close()

    def __enter__(self) -> Self:
        previous = ffi.new("gi_previous *")
        call(lib.gi_context_enter, self.native, previous)
        self._entries.append(previous)  # one thread at a time gets this far
        return self

    def __exit__(self, *_: object) -> None:
        lib.gi_context_leave(self.native, self._entries.pop())
        if self._closes_when_left:
            self.close_soon()

    def __reduce__(self) -> NoReturn:
        raise ArgumentError(
            "a Context and the GL objects in it cannot leave their process: "
            "expected an array to pickle, such as tensor.numpy(), but got something that holds a Context"
        )

    def __repr__(self) -> str:
        return f"<glinfer.Context: {self.renderer}, {self.driver.version}>"

    @property
    def native(self) -> Any:
        if self.resources.native is None:
            raise StateError("the context is closed")
        return self.resources.native

    def close_soon(self) -> None:
        """Now, or else at the end of the last `with context:`."""
        self._closes_when_left = bool(self._entries)
        if not self._closes_when_left:
            self.close()

    def within(self, work: Callable[Concatenate["Context", P], T], *arguments: P.args, **options: P.kwargs) -> T:
        """`work(self, ...)` with the context entered. Unlike `with`, it leaves no gap for a Ctrl-C to fall into."""
        native, previous = self.native, ffi.new("gi_previous *")
        try:
            call(lib.gi_context_enter, native, previous)
            return work(self, *arguments, **options)
        finally:
            lib.gi_context_leave(native, previous)

    def reserved(self, work: Callable[["Context"], T]) -> T:
        """As `within`, but an owned context is not made current yet, so a run may go to the context's own thread."""
        native, previous = self.native, ffi.new("gi_previous *")
        try:
            call(lib.gi_context_reserve, native, previous)
            if not self.is_owned or self._late_entry:
                return work(self)
            try:
                self._late_entry = ffi.new("gi_previous *")
                return work(self)
            finally:
                late, self._late_entry = self._late_entry, None
                if late:
                    lib.gi_context_leave(native, late)
        finally:
            lib.gi_context_leave(native, previous)

    def briefly_reserved(self, work: Callable[..., T], *arguments: object) -> T:
        """`work(*arguments)`, which checks a borrowed context itself. For an owned one it keeps other threads out."""
        if not self.is_owned:
            return work(*arguments)
        native, previous = self.native, ffi.new(_PREVIOUS)
        try:
            if status := lib.gi_context_reserve(native, previous, self._error):
                raise_for(status, self._error)
            return work(*arguments)
        finally:
            lib.gi_context_leave(native, previous)

    def make_current(self) -> None:
        """For a GL call in a context that is entered or reserved. A reserved one stays current until it is left."""
        if self._late_entry and not self.is_current():
            call(lib.gi_context_enter, self.native, self._late_entry)

    @property
    def is_open(self) -> bool:
        return self.resources.native is not None

    def own(self, holder: object, release: Release) -> Release:
        return self.resources.own(holder, release)

    def cached(self, key: object, make: Callable[[], T]) -> T:
        """One thing for each key, kept until the context closes."""
        if key not in self._shared_things:
            self._shared_things[key] = make()
        thing: T = self._shared_things[key]
        return thing

    def is_current(self) -> bool:
        native = self.resources.native
        return native is not None and bool(lib.gi_context_is_current(native))

    def sees(self, other: "Context") -> bool:
        """Whether this context, which is entered or reserved, can use the objects of `other`."""
        if other is self:
            return True
        self.make_current()
        return bool(lib.gi_context_sees(self.native, other.native))


def has_current_context() -> bool:
    return bool(lib.gi_current_handle())


def default_context() -> Context:
    """The thread's current context, or else a headless one that pipelines and new tensors share."""
    if has_current_context():
        return Context.current()
    if _common_context().resources.native is None:  # the application closed it
        _common_context.cache_clear()
    return _common_context()


@functools.cache
def _common_context() -> Context:
    return Context.headless()


def context_for(home: Context | None, *, may_switch: bool = True) -> Context:
    """Where to work on an object of `home`: in the current context if that sees it, or else at home.

    None stands for an object of the application's, which is taken to be in the current context.
    """
    if home is None:
        return Context.current()
    if home.is_current() or not has_current_context():
        return home
    current = Context.current()
    return home if may_switch and not current.sees(home) else current


@atexit.register
def _end_context_threads() -> None:
    """One that was still releasing its context could meet a driver that is shutting down."""
    for context in list(_owned.values()):
        if native := context.resources.native:
            lib.gi_context_use_thread(native, 0)


def _refuse_after_fork() -> None:
    """The driver's threads are gone in the child, and it would wait for them for ever."""
    global _first_process
    _first_process = _first_process or os.getpid()
    if _first_process != os.getpid():
        raise StateError(
            "this process was forked after GL was started, which drivers do not survive: "
            'start processes with multiprocessing.get_context("spawn")'
        )
