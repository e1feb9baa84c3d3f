"""Lets a function over traced arrays also run alone: by NumPy on arrays, and as a pipeline on GL objects."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast
from weakref import WeakKeyDictionary, WeakMethod, ref

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..delegate.runtime.gl.context import Context
from ..delegate.runtime.tensors.tensor import is_on_gpu
from .arguments import Static, as_array, is_on_host
from .array import TracedArray, holds_traced
from .pipeline import Pipeline, context_of
from .structures import flatten, unflatten
from .trace import active_trace


@dataclass(frozen=True)
class _EmptyArray:
    """No buffer can hold an empty array, such as the boxes of a frame with no detections, so it becomes a constant."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.empty(self.shape, dtype or self.dtype)


def anywhere(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(lambda *arguments, **keywords: run_anywhere(function, *arguments, **keywords))


def run_anywhere(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Alone on the GPU, it also takes `out`. Floats there are parameters, and all other options are static."""
    everything = [*arguments, *keywords.values()]
    if active_trace() or holds_traced(everything):
        return function(*arguments, **keywords)
    if any(map(is_on_gpu, flatten(everything))):
        context, out = context_of(everything), keywords.pop("out", None)
        pipeline = _pipeline_for(function, context)
        return pipeline(*map(_argument, arguments), out=out, **{key: _argument(v) for key, v in keywords.items()})
    if keywords.pop("out", None) is not None:
        raise ArgumentError("expected `out` only with a GpuTensor or a texture to work on, but got arrays alone")
    result = function(*map(_on_host, arguments), **{key: _on_host(value) for key, value in keywords.items()})
    return unflatten(result, (np.asarray(a) if isinstance(a, TracedArray) else a for a in flatten(result)))


def _pipeline_for(function: Callable[..., Any], context: Context) -> Pipeline:
    """The context keeps it for as long as the function lives, or the object that the function is a method of."""
    pipelines: WeakKeyDictionary[object, Pipeline] = context.cached(_pipeline_for, WeakKeyDictionary)
    owner = getattr(function, "__self__", function)
    if owner not in pipelines:
        reference = (WeakMethod if inspect.ismethod(function) else ref)(function)

        def call(*arguments: Any, **keywords: Any) -> Any:
            return cast("Callable[..., Any]", reference())(*arguments, **keywords)

        call.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        pipelines[owner] = Pipeline(call, context)
    return pipelines[owner]


def _on_host(value: Any) -> Any:
    return as_array(value) if is_on_host(value) else value


def _argument(value: Any) -> Any:
    """Integers are sizes, counts and indices, and a named tuple with a string holds options. A trace needs both."""
    if isinstance(value, np.ndarray) and not value.size:
        return Static(_EmptyArray(value.shape, value.dtype), np.ndarray)
    is_options = hasattr(value, "_fields") and any(isinstance(item, str) for item in value)
    if is_options or all(isinstance(item, int | np.integer) for item in flatten(value)):
        return Static(_frozen(value), type(value))
    return value


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if type(value) in (list, tuple) else value
