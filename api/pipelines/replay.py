"""A call whose arguments are of the same kinds as the last one's goes straight to the executor.

Each argument has a binder, which says whether a value is of that kind and hands it to the runner. The executor checks
the objects before it runs anything, so where it refuses them the call is made again the long way.
"""

import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from types import NoneType
from typing import Any

import numpy as np

from ..converters.texture_formats import TEXTURE_2D
from ..core.rounding import SURELY_FINE
from ..delegate.runtime.environment import Environment
from ..delegate.runtime.locations import Location
from ..delegate.runtime.tensors.handles import OpenGlBuffer, OpenGlTexture
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..native import ffi, lib
from .arguments import Arguments, ArgumentType, InputType, ParameterType, Planes, Static, parameter_of, static_of
from .loaded import LoadedProgram, targets_of
from .structures import unflatten

#: What a call gives that has to be made the long way.
MISSED = object()
_Binder = Callable[[Any], bool]
_FLOAT = struct.Struct("f")


def can_replay(loaded: LoadedProgram) -> bool:
    """Not if its last run converted an array on the host, changed an argument in place, or had nothing to do."""
    has_run = [*loaded.compiled.values.values()][-1].current
    return bool(has_run) and not (loaded.stages_arrays or loaded.program.changed_inputs)


class Replay:
    def __init__(
        self,
        environment: Environment,
        loaded: LoadedProgram,
        arguments: Arguments,
        keywords: Sequence[str],
        out: Any,
        on_host: bool,
    ) -> None:
        """The context is reserved, and `loaded` has just run with these arguments."""
        current, program = [*loaded.compiled.values.values()][-1].current, loaded.program
        assert current
        self._environment, self._context, self._program = environment, environment.context, program
        self._runner, self._objects = current.runner, current.runner.new_objects()
        self._keywords, self._on_host = [*keywords], on_host
        self._parameters, self._used = self._runner.parameters, 0
        slots = iter(self._objects)
        inputs = zip(arguments.inputs, arguments.locations, strict=True)
        self._arguments = [self._binder(name, type, inputs, slots) for name, type in arguments.types]
        #: For each result: its pool, its tensor, its slot, and the binder of the caller's object if there is one.
        self._results = [
            (pool, tensor, slot, None if target is None else self._for_object(target, slot))
            for pool, tensor, target, slot in zip(
                loaded.pools, program.outputs, targets_of(program, out), slots, strict=False
            )
        ]
        for _, _, slot, accept in self._results:
            if not accept:
                slot.kind = lib.GI_HOST if on_host else lib.GI_SSBO
        self._count = len(out) if isinstance(out, list | tuple) else int(out is not None)
        self._structured = _structuring(program.result)

    def __call__(self, given: tuple[Any, ...], keywords: dict[str, Any], out: Any) -> Any:
        if keywords or self._keywords:
            if [*keywords] != self._keywords:
                return MISSED
            given = *given, *keywords.values()
        targets = () if out is None else out if type(out) in (list, tuple) else (out,)
        if len(given) != len(self._arguments) or len(targets) != self._count or not self._program.is_current():
            return MISSED
        return self._context.briefly_reserved(self._run, given, targets)

    def _run(self, given: tuple[Any, ...], targets: Sequence[Any]) -> Any:
        # A runner is closed if another thread has displaced its program.
        if not (self._runner.is_open and all(map(operator.call, self._arguments, given))):
            return MISSED
        results = []
        for position, (pool, tensor, slot, accept) in enumerate(self._results):
            result: Any = targets[position] if position < self._count else None
            if accept or result is not None:
                if not (accept and accept(result) and (type(result) is not np.ndarray or result.flags.writeable)):
                    return MISSED
            elif self._on_host:
                result = np.empty(tensor.shape, tensor.dtype)
                slot.host, slot.size = ffi.from_buffer(result), result.nbytes
            else:
                result = pool.take()
                result.ties.count_for(self._environment)
                slot.id = result.object.id
            results.append(result)
        if not self._runner.run_with(self._objects):
            return MISSED
        for state in self._program.changed_states:
            state.version += 1
        return self._structured(results)

    def _binder(
        self, name: str, like: ArgumentType, inputs: Iterator[tuple[Any, Location]], slots: Iterator[Any]
    ) -> _Binder:
        if isinstance(like, InputType):
            return self._for_object(next(inputs)[0], next(slots))
        if isinstance(like, ParameterType):
            return self._for_parameter(name, like)
        if isinstance(like, Static):
            return lambda value: type(value) in (Static, bool, str, NoneType) and static_of(value) == like
        assert isinstance(like, Planes)
        binders = [self._binder(name, each, inputs, slots) for each in like.types]
        kinds = (tuple, list) if like.kind is tuple else (like.kind,)
        return lambda value: (
            type(value) in kinds and len(value) == len(binders) and all(map(operator.call, binders, value))
        )

    def _for_parameter(self, name: str, like: ParameterType) -> _Binder:
        memory, first, is_float = self._parameters, self._used, like == ((), np.dtype(np.float32))
        self._used += 4 * int(np.prod(like.shape))

        def bind(value: Any) -> bool:
            if is_float and type(value) is float and abs(value) < SURELY_FINE:
                _FLOAT.pack_into(memory, first, value)
                return True
            is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
            if not (is_number or (type(value) in (list, tuple) and all(isinstance(n, int | float) for n in value))):
                return False
            own, words = parameter_of(name, value)
            if own == like:
                memory[first : first + len(words)] = words
            return own == like

        return bind

    def _for_object(self, example: Any, slot: Any) -> _Binder:
        if type(example) is np.ndarray:
            return _for_array(example, slot)
        if type(example) is OpenGlTexture and example.target == TEXTURE_2D:
            return self._for_handle(example, slot)
        if type(example) is not GpuTensor or getattr(example.object, "target", TEXTURE_2D) != TEXTURE_2D:
            return lambda value: False
        kind = example.shape, example.object_def, example.quantization, example.holds_bools
        bind_handle, context, environment = self._for_handle(example.object, slot), self._context, self._environment

        def bind(value: Any) -> bool:
            if (
                type(value) is not GpuTensor
                or (value.shape, value.object_def, value.quantization, value.holds_bools) != kind
            ):
                return False
            value.ties.count_for(environment)
            return (value.home is context or value.home is None) and bind_handle(value.object)

        return bind

    def _for_handle(self, example: Any, slot: Any) -> _Binder:
        kind, size, context = type(example), example.size, self._context
        if kind not in (OpenGlBuffer, OpenGlTexture):
            return lambda value: False
        slot.kind = lib.GI_SSBO if kind is OpenGlBuffer else lib.GI_TEXTURE

        def bind(value: Any) -> bool:
            if type(value) is not kind or ((own := value.allocation) and not (own.context is context and own.is_alive)):
                return False
            slot.id = value.id
            if kind is OpenGlTexture:
                return bool(value.target == TEXTURE_2D and value.size == size)
            slot.offset, slot.size = value.offset, value.size or 0
            return True

        return bind


def _structuring(like: Any) -> Callable[[list[Any]], Any]:
    """What gives the results the structure that the function gave them, with short cuts for the usual ones."""
    if not _is_structure(like):
        return operator.itemgetter(0)
    if type(like) is tuple and not any(map(_is_structure, like)):
        return lambda results: tuple(results[: len(like)])
    return lambda results: unflatten(like, iter(results))


def _is_structure(value: Any) -> bool:
    return value is None or isinstance(value, dict | list | tuple)


def _for_array(example: np.ndarray[Any, Any], slot: Any) -> _Binder:
    shape, dtype = example.shape, example.dtype
    if dtype.name not in ("bool", "int8", "uint8", "int32", "float16", "float32") or not dtype.isnative:
        return lambda value: False  # it is converted on the host
    slot.kind, slot.size = lib.GI_HOST, example.nbytes

    def bind(value: Any) -> bool:
        if (
            type(value) is not np.ndarray
            or value.shape != shape
            or value.dtype != dtype
            or not value.flags.c_contiguous
        ):
            return False
        slot.host = ffi.from_buffer(value)
        return True

    return bind
