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


def on_the_gpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `anywhere`, for a function of pictures that NumPy cannot run. Arrays are uploaded, and give an array."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if active_trace():
            return function(*arguments, **keywords)
        everything = [*arguments, *keywords.values()]
        result = _run_alone(function, everything, arguments, keywords)
        return result if any(map(is_on_gpu, flatten(everything))) else downloaded_picture(result)

    return call


def downloaded_picture(picture: Any) -> Array:
    """A pipeline gives uint16 as int32, which no function takes for a picture."""
    array = np.asarray(picture)
    return array.astype(np.uint16) if array.dtype == np.int32 else array


def _run_alone(function: Callable[..., Any], everything: list[Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    out, pipeline = keywords.pop("out", None), pipeline_for(function, context_of(everything))
    return pipeline(*map(_argument, arguments), out=out, **{key: _argument(v) for key, v in keywords.items()})


def run_anywhere(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Alone on the GPU, it also takes `out`. Floats there are parameters, and all other options are static."""
    everything = [*arguments, *keywords.values()]
    if active_trace() or holds_traced(everything):
        return function(*arguments, **keywords)
    if any(map(is_on_gpu, flatten(everything))):
        return _run_alone(function, everything, arguments, keywords)
    if keywords.pop("out", None) is not None:
        raise ArgumentError("expected `out` only with a GpuTensor or a texture to work on, but got arrays alone")
    result = function(*map(_on_host, arguments), **{key: _on_host(value) for key, value in keywords.items()})
    return unflatten(result, (np.asarray(a) if isinstance(a, TracedArray) else a for a in flatten(result)))


def pipeline_for(function: Callable[..., Any], context: Context, caller: Callable[..., Any] | None = None) -> Pipeline:
    """The context keeps it for as long as the function lives, or the object that the function is a method of.

    With a `caller`, the pipeline is that, with the function as its first argument.
    """
    pipelines: WeakKeyDictionary[object, dict[object, Pipeline]] = context.cached(pipeline_for, WeakKeyDictionary)
    own, key = (
        pipelines.setdefault(getattr(function, "__self__", function), {}),
        (getattr(function, "__func__", 0), caller),
    )
    if key not in own:
        reference = (WeakMethod if inspect.ismethod(function) else ref)(function)

        def call(*arguments: Any, **keywords: Any) -> Any:
            alive = cast("Callable[..., Any]", reference())
            return caller(alive, *arguments, **keywords) if caller else alive(*arguments, **keywords)

        call.__signature__ = inspect.signature(functools.partial(caller, None) if caller else function)  # type: ignore[attr-defined]
        own[key] = Pipeline(call, context)
    return own[key]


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
