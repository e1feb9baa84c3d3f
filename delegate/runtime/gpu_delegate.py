"""The delegate as the application sees it."""

import os
from dataclasses import replace
from pathlib import Path
from types import EllipsisType
from typing import Self

from ...converters.object_def import ObjectDef
from ...core.checks import check_flags
from ...core.disk_cache import DiskCache
from ...core.errors import ArgumentError, DeviceError, StateError
from ...core.limits import DeviceLimits
from ...interpreter.graph import ModelFile
from .backend import GpuBackend
from .bindings import Binding, Key, find_address
from .cache import namespace
from .environment import Environment
from .executable import Loaded
from .gl.context import Context, has_current_context
from .gl.fences import Fence
from .gl.programs import default_cache_folder
from .report import Report, make_report
from .session import GpuSession
from .settings import Settings, is_half
from .tensors.handles import Object
from .tensors.tensor import GpuTensor
from .tuning import TimingTuner


class GpuDelegate:
    """Runs one interpreter's ops in `context`: by default the thread's current one, or else a new headless one.

    Compiled programs are kept in `cache_dir`, which is the user's cache folder by default and nowhere if it is None.
    `limits` makes it compile for a smaller device than the real one. With `tune`, tilings are chosen by timing them,
    which takes up to a minute the first time.

    `require_hardware` refuses a software renderer.

    A cached model is used again for the same ops, weights, precision, device limits, switches and installation of
    glinfer, whatever the formats of bound objects. The least recently used entries go first. Packed weights of more
    than 512 MB are not kept, and displace nothing. The bytecode of the shader templates goes into `__pycache__`:
    without it, a process's first compilation takes about 0.15 s longer.
    """

    _internal = ("attach", "environment", "loaded")

    def __init__(
        self,
        context: Context | None = None,
        *,
        precision: str = "float32",
        cache_dir: str | os.PathLike[str] | EllipsisType | None = ...,
        require_hardware: bool = False,
        limits: DeviceLimits | None = None,
        tune: bool = False,
    ) -> None:
        half = is_half(precision)
        check_flags(require_hardware=require_hardware, tune=tune)
        for name, value, kind in (("context", context, Context), ("limits", limits, DeviceLimits)):
            if value is not None and not isinstance(value, kind):
                raise ArgumentError(f"expected {name} to be None or a glinfer.{kind.__name__}, but got {value!r}")
        if not isinstance(cache_dir, str | os.PathLike | EllipsisType | None):
            raise ArgumentError(f"expected cache_dir to be a path, or None for no cache, but got {cache_dir!r}")
        folder = (
            default_cache_folder() if cache_dir is ... else None if cache_dir is None else Path(cache_dir).expanduser()
        )
        self._owns_context = context is None and not has_current_context()
        context = Context.headless() if self._owns_context else context or Context.current()
        settings = Settings(limits or context.limits, half, cache_dir=folder)
        if tune:
            cache = DiskCache(folder, namespace(context.driver.identity, settings.limits, sorted(settings.disabled)))
            settings = replace(settings, tuner=TimingTuner(context, cache))
        self.environment = Environment(context, settings)
        self._backend: GpuBackend | None = None
        self._is_closed = False
        if require_hardware and context.is_software:
            self.close()
            raise DeviceError(f"expected a GPU, but the renderer is software: {context.renderer}")

    @property
    def context(self) -> Context:
        """The context that it runs in."""
        return self.environment.context

    def set_input_object(
        self,
        key: Key,
        obj: Object | GpuTensor | None,
        object_def: ObjectDef | None = None,
        *,
        signature: str | None = None,
    ) -> None:
        """Makes each run read an input from `obj`, or from host memory again if `obj` is None.

        `key` is a name, an entry of `get_input_details()`, or a position in that list. With None and a def that is
        not `user_provided`, the delegate allocates the object. Sizes are checked once tensors are allocated.

        With no def, a buffer holds BHWC float32, or int32 for a tensor of plain integers. A texture holds what its
        format and size imply, and is taken to be dense only if less than a row is spare. An array holds BHWC in its own
        type, and is read or written at each run. A type that the GPU lacks is then cast by NumPy, and a value that does
        not fit raises. An integer def on a float tensor needs a GpuTensor with `quantization`, and a float def on an
        integer tensor is refused.

        An object that the delegate allocates starts as zeros. It is deleted when the delegate is closed or the tensor
        is resized, or when a later binding replaces it and you no longer hold its GpuTensor or its `.object`. Each run
        checks that the object is still there and unchanged.

        One object may be both an input and an output, and the input is then read as it was before the run. Two outputs
        may not overlap. A bound tensor that touches a CPU op is copied through the host, and `report().host_copies`
        lists it. If a signature runner is given every input, its result has every output: one that is bound to a GL
        object is copied on the GPU, and downloaded only if you read it.

        BHWC4 with channels that are no multiple of four costs a dispatch in two cases: for a tensor that is larger than
        a storage block, and for an output that ends in a concatenation along its first axis longer than 1, or in a
        reshape that changes the number of channels.
        """
        self._bind(key, obj, object_def, signature, is_output=False)

    def set_output_object(
        self,
        key: Key,
        obj: Object | GpuTensor | None,
        object_def: ObjectDef | None = None,
        *,
        signature: str | None = None,
    ) -> None:
        """Makes each run write an output to `obj`. The arguments are as for `set_input_object`."""
        self._bind(key, obj, object_def, signature, is_output=True)

    def get_input_object(self, key: Key, *, signature: str | None = None) -> GpuTensor:
        """The object that an input is read from, as a GpuTensor. `key` is as for `set_input_object`."""
        backend = self._attached
        return self.context.within(backend.view, find_address(backend.model, key, signature, is_output=False))

    def get_output_object(self, key: Key, *, signature: str | None = None) -> GpuTensor:
        """The object that an output is written to, as a GpuTensor. `key` is as for `set_input_object`."""
        backend = self._attached
        return self.context.within(backend.view, find_address(backend.model, key, signature, is_output=True))

    def fence(self) -> Fence:
        """Marks all that has been queued so far in the delegate's context."""
        self._check_open()
        return Fence(self.context)

    def report(self) -> Report:
        """Which ops run where, and what they cost in dispatches, memory and copies. It prints as a table."""
        sessions, allocations = self._sessions(), self._backend.allocations if self._backend else ()
        held = sum(each.nbytes for each in allocations) + sum(b.size for s in sessions for b in s.links.values())
        return make_report(
            self.environment,
            [session.schedule for session in sessions],
            [executable for session in sessions for executable in session.executables],
            held,
            [copy for session in sessions for copy in session.host_copies()],
        )

    def close(self) -> None:
        """Frees what the delegate made, and its context if it made that too. The application's objects are left."""
        self._is_closed = True
        if self._backend:
            self._backend.close()
        if self._owns_context:
            self.context.close_soon()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def attach(self, model: ModelFile) -> GpuBackend:
        self._check_open()
        if self._backend:
            raise StateError("a GpuDelegate serves one interpreter: make another, with GpuDelegate(first.context)")
        has_several = len({signature.subgraph for signature in model.signatures.values()}) > 1
        self.environment.settings = replace(self.environment.settings, shares_weights=has_several)
        self._backend = GpuBackend(self.environment, model)
        return self._backend

    def loaded(self) -> list[Loaded]:
        """The runner and the steps of each executable of a run, in order, for benchmarks and the command line."""
        return [each.current for session in self._sessions() for each in session.executables if each.current]

    def _sessions(self) -> list[GpuSession]:
        sessions = self._backend.sessions if self._backend else []
        for session in sessions:
            session.refresh()
        return sessions

    def _bind(
        self,
        key: Key,
        obj: Object | GpuTensor | None,
        object_def: ObjectDef | None,
        signature: str | None,
        *,
        is_output: bool,
    ) -> None:
        backend = self._attached
        address = find_address(backend.model, key, signature, is_output=is_output)
        binding = None if obj is None and object_def is None else Binding(obj, object_def, is_output=is_output)
        self.context.within(backend.bind, address, binding)

    @property
    def _attached(self) -> GpuBackend:
        self._check_open()
        if self._backend is None:
            raise StateError("the delegate has no model yet: pass it to Interpreter(experimental_delegates=[...])")
        return self._backend

    def _check_open(self) -> None:
        if self._is_closed:
            raise StateError("the delegate is closed")
