"""The ops that a function has asked for so far. An op on constants is computed at once, by its NumPy kernel."""

import contextlib
import inspect
import os
from collections.abc import Callable, Iterator, Sequence, Sized
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import OpError, StateError
from ..core.sizes import PictureSymbol, has_symbols
from ..delegate.compiler.compile import why_unsupported
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.settings import Settings
from ..delegate.runtime.tensors.tensor import is_tracing
from ..interpreter.graph import Op, Options, Shape, Tensor
from ..interpreter.graph.ops import infer_shapes
from ..interpreter.graph.specialise import fold, is_constant

_active: ContextVar["Trace | None"] = ContextVar("trace", default=None)
_OWN_PACKAGES = (__name__.partition(".")[0], "contextlib", "functools", "numpy")


class Trace:
    def __init__(self, settings: Settings, checker: Callable[[], Context | None] = lambda: None) -> None:
        self.settings = settings
        #: Gives the context that checks the GLSL of the user's kernels, if there is one.
        self.checker = checker
        #: Whether some size of an input is a symbol.
        self.has_symbols = False
        self.ops: list[Op] = []
        #: For each `State` that the function has used: its tensor at the start of a run, and its tensor now.
        self.states_before: dict[Any, Tensor] = {}
        self.states: dict[Any, Tensor] = {}
        #: The tensors that states had before a `cond` that assigns them on a side.
        self.maybe_replaced: set[Tensor] = set()
        #: The states of each model or pipeline that the function has reset, and how many there were then.
        self.resets: list[tuple[Sized, int]] = []
        #: The tensors whose shapes the function has asked for. A saved plan is fixed to those.
        self.measured: set[Tensor] = set()
        #: For each texture, the bits of a channel, or 8 if those are floats.
        self.texel_bits: dict[Tensor, int] = {}
        #: The results of `image_to_tensor` that go from 0 to 1 only because no range was given.
        self.unscaled_pictures: set[Tensor] = set()
        #: Stands for the side of a `cond`, or the body of a loop, that is being traced.
        self.branch = object()
        self._options = settings.compile_options(tuned=False)
        self._tensors: set[Tensor] = set()
        self._forgotten: set[Tensor] = set()
        self._state_logs: list[set[Any]] = []

    def active(self) -> contextlib.AbstractContextManager[None]:
        return _activated(self)

    @contextlib.contextmanager
    def states_used(self) -> Iterator[set[Any]]:
        """Gives a set that gains each `State` that is used within the block."""
        self._state_logs.append(set())
        try:
            yield self._state_logs[-1]
        finally:
            self._state_logs.pop()

    def note_use(self, state: Any) -> None:
        for log in self._state_logs:
            log.add(state)

    def new_input(self, name: str, shape: Shape, dtype: np.dtype[Any]) -> Tensor:
        self.has_symbols |= has_symbols(shape)
        return self.adopt(Tensor(0, name, shape, dtype))

    def adopt(self, tensor: Tensor) -> Tensor:
        tensor.index = len(self._tensors)
        self._tensors.add(tensor)
        return tensor

    def forget(self, tensors: Sequence[Tensor]) -> None:
        """For those that exist only in the body of a loop."""
        self._forgotten.update(tensors)

    def add(self, op: Op) -> None:
        """Raises now if the GPU cannot run it, while the caller's line is still on the stack."""
        if any(
            tensor.data is None and (tensor not in self._tensors or tensor in self._forgotten)
            for tensor in op.given_inputs
        ):
            raise _escaped()
        if reason := why_unsupported(op, self._options):
            raise OpError(f"the GPU cannot run this {op.kind}: {reason}")
        # Python's floats keep no trace of the sizes that they came from. An exponent is worth more as a literal.
        for tensor in op.given_inputs if self.has_symbols and op.kind != "POW" else ():
            if tensor.data is not None and tensor.size == 1 and not tensor.follows_sizes:
                tensor.variants = (tensor.data,) * 3
        op.origin = origin()
        self.ops.append(op)
        for tensor in op.outputs:
            self.adopt(tensor)


def active_trace() -> Trace | None:
    return _active.get()


def outside_trace() -> contextlib.AbstractContextManager[None]:
    return _activated(None)


@contextlib.contextmanager
def _activated(trace: Trace | None) -> Iterator[None]:
    token, flag_token = _active.set(trace), is_tracing.set(trace is not None)
    try:
        yield
    finally:
        _active.reset(token)
        is_tracing.reset(flag_token)


def users_line() -> tuple[str, int]:
    """The file and the line of the innermost call from outside glinfer."""
    frame = inspect.currentframe()
    while frame and frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in _OWN_PACKAGES:
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)


def origin() -> str:
    """Without the folder, since it goes into saved plans."""
    file, line = users_line()
    return f"{os.path.basename(file)}:{line}"


def constant(data: Array) -> Tensor:
    return Tensor(0, "", data.shape, data.dtype, data=data)


def add_op(kind: str, inputs: Sequence[Tensor | None], outputs: list[Tensor], **options: object) -> None:
    """Gives `outputs` their shapes, and their values too if those are known."""
    op = Op(kind, list(inputs), outputs, Options(options))
    infer_shapes(op)
    if is_constant(op) and not any(PictureSymbol in map(type, tensor.shape) for tensor in outputs):
        fold(op)
        return
    if not any(tensor.size for tensor in outputs):
        for tensor in outputs:
            tensor.data = np.zeros(tensor.shape, tensor.dtype)
    elif trace := active_trace():
        trace.add(op)
    else:
        raise _escaped()


def _escaped() -> StateError:
    return StateError(
        "a traced array was used outside the call that made it: return it from the pipeline, or keep it in a "
        "glinfer.State"
    )
