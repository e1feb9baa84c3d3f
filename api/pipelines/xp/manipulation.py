"""Functions that move elements without changing them."""

import contextlib
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from ...core.arrays import Array
from ...core.errors import ArgumentError
from ...core.sizes import PictureSymbol, symbol, variants
from ...interpreter.graph import Shape
from ...interpreter.graph.ops.slicing import Span
from ..array import ArrayView, TracedArray, apply, ints, traced
from ..trace import active_trace
from .types import promoted

__all__ = [
    "broadcast_arrays", "broadcast_to", "concat", "expand_dims", "flip", "matrix_transpose", "moveaxis", "permute_dims",
    "repeat", "reshape", "roll", "squeeze", "stack", "tile", "unstack",
]  # fmt: skip


def axes_of(x: TracedArray, axis: Any) -> tuple[int, ...]:
    """None stands for all."""
    given = range(x.ndim) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    axes = tuple(each + x.ndim * (each < 0) for each in map(operator.index, given))
    if len(set(axes)) < len(axes) or not set(axes) <= set(range(x.ndim)):
        raise ArgumentError(f"expected distinct axes of {x}, but got {axis}")
    return axes


def shape_after(function: Callable[..., Array], x: TracedArray, *arguments: Any) -> Shape:
    """NumPy works out a shape, or finds the fault, on an array that takes no memory. It does so for each variant."""

    def shape_at(variant: int) -> Shape:
        shape, *others = _variant((x.shape, *arguments), variant)
        return function(np.broadcast_to(False, shape), *others).shape

    try:
        shape = shape_at(0)
    except (ValueError, IndexError) as error:
        raise ArgumentError(f"{x}: {error}") from None
    with contextlib.suppress(ValueError, IndexError):
        if (trace := active_trace()) and trace.has_symbols:
            sizes = [*zip(shape, shape_at(1), shape_at(2), strict=True)]
            known = {variants(each): each for each in _picture_symbols(x.shape, arguments)}
            return tuple(known.get(each) or symbol(*each) for each in sizes)
    return shape


def _picture_symbols(shape: Shape, arguments: Any) -> list[int]:
    """Those that a result's axes may be, which NumPy's numbers have lost the formulas of."""
    if PictureSymbol not in map(type, shape) and not any(isinstance(each, tuple | list) for each in arguments):
        return []
    given = [item for each in arguments for item in (each if isinstance(each, tuple | list) else [each])]
    sizes = [item for item in given if isinstance(item, int) and item > 0]
    found = [math.prod(shape) // math.prod(sizes), *sizes, *shape]  # the first is what -1 stands for
    slices = (item for item in given if isinstance(item, slice | int))
    for size, item in zip(shape, slices, strict=False):
        found += [Span.of(size, item.start, item.stop, item.step or 1).length] if isinstance(item, slice) else []
    return [each for each in found if isinstance(each, PictureSymbol)]


def _variant(item: Any, variant: int) -> Any:
    if isinstance(item, slice):
        return slice(*_variant((item.start, item.stop, item.step), variant))
    return (
        tuple(_variant(each, variant) for each in item) if isinstance(item, tuple | list) else variants(item)[variant]
    )


def reshape(x: Any, /, shape: Any, *, copy: bool | None = None) -> TracedArray:
    base = traced(x)
    old, new = base.shape, shape_after(np.ndarray.reshape, base, shape)
    if copy:
        return _reshaped(base, new).copy()
    layout = base.layout
    view = ArrayView(
        base, lambda value: _reshaped(value, new), lambda _, value: _reshaped(value, old), layout.reshape(new)
    )
    # NumPy copies where no strides give the new shape, as when a transpose is flattened.
    is_view = np.may_share_memory(layout, view.layout) or not layout.size
    if copy is False and not is_view:
        raise ArgumentError(f"this reshape of {base} needs a copy: expected copy=None or True, but got False")
    return TracedArray(view.read(base).tensor, view if is_view else None)


def _reshaped(x: TracedArray, shape: Shape) -> TracedArray:
    return x if x.shape == shape else apply("RESHAPE", x, ints(shape))


def expand_dims(x: Any, /, axis: Any = 0) -> TracedArray:
    return reshape(x, shape_after(np.expand_dims, traced(x), axis))


def squeeze(x: Any, /, axis: Any = None) -> TracedArray:
    return reshape(x, shape_after(np.squeeze, traced(x), axis))


def permute_dims(x: Any, /, axes: Sequence[int]) -> TracedArray:
    base = traced(x)
    order = np.array(axes_of(base, axes), np.int32)
    if len(order) != base.ndim:
        raise ArgumentError(f"expected every axis of {base}, but got {axes}")
    view = ArrayView(
        base,
        lambda value: apply("TRANSPOSE", value, order),
        lambda _, value: apply("TRANSPOSE", value, np.argsort(order)),
        base.layout.transpose(order),
    )
    return (
        reshape(base, base.shape)
        if order.tolist() == [*range(base.ndim)]
        else TracedArray(view.read(base).tensor, view)
    )


def moveaxis(x: Any, source: Any, destination: Any, /) -> TracedArray:
    array = traced(x)
    moved = dict(zip(axes_of(array, destination), axes_of(array, source), strict=True))
    others = (axis for axis in range(array.ndim) if axis not in moved.values())
    return permute_dims(array, [moved[place] if place in moved else next(others) for place in range(array.ndim)])


def matrix_transpose(x: Any, /) -> TracedArray:
    return moveaxis(x, -1, -2)


def broadcast_to(x: Any, /, shape: Any) -> TracedArray:
    array = traced(x)
    shape = shape_after(np.broadcast_to, array, shape)
    if array.shape == shape:
        return array

    def write(*_: TracedArray) -> NoReturn:
        raise ArgumentError("a broadcast array cannot be changed in place: change xp.asarray(x, copy=True)")

    layout = np.broadcast_to(array.layout, shape)
    view = ArrayView(array, lambda value: apply("BROADCAST_TO", value, ints(shape)), write, layout)
    return TracedArray(view.read(array).tensor, view)


def broadcast_arrays(*arrays: Any) -> list[TracedArray]:
    shapes = [traced(array).shape for array in arrays]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise ArgumentError(f"expected shapes that broadcast, but got {', '.join(map(str, shapes))}") from None
    return [broadcast_to(array, shape) for array in arrays]


def concat(arrays: Sequence[Any], /, *, axis: int | None = 0) -> TracedArray:
    parts = promoted(*arrays) if axis is not None else [reshape(part, -1) for part in promoted(*arrays)]
    return apply("CONCATENATION", *parts, axis=axis or 0)


def stack(arrays: Sequence[Any], /, *, axis: int = 0) -> TracedArray:
    return concat([expand_dims(part, axis) for part in promoted(*arrays)], axis=axis)


def unstack(x: Any, /, *, axis: int = 0) -> tuple[TracedArray, ...]:
    array = traced(x)
    (along,) = axes_of(array, axis)
    return tuple(array[(slice(None),) * along + (i,)] for i in range(array.shape[along]))


def flip(x: Any, /, *, axis: Any = None) -> TracedArray:
    array = traced(x)
    axes = axes_of(array, axis)
    return array[tuple(slice(None, None, -1 if each in axes else 1) for each in range(array.ndim))]


def repeat(x: Any, repeats: Any, /, *, axis: int | None = None) -> TracedArray:
    array = reshape(x, -1) if axis is None else traced(x)
    (along,) = axes_of(array, axis or 0)
    counts = traced(repeats).known("the counts of xp.repeat decide a size, so they must be constants")
    return apply("GATHER", array, np.repeat(np.arange(array.shape[along]), counts), axis=along, batch_dims=0)


def roll(x: Any, /, shift: Any, *, axis: Any = None) -> TracedArray:
    array = traced(x).copy()
    if axis is None:
        return reshape(roll(reshape(array, -1), shift, axis=0), array.shape)
    axes = [axes_of(array, each)[0] for each in (axis if isinstance(axis, Sequence) else [axis])]
    for along, step in zip(axes, broadcast_to(shift, len(axes)), strict=True):
        size = array.shape[along]
        array = apply("GATHER", array, (np.arange(size) - step) % max(size, 1), axis=along, batch_dims=0)
    return array


def tile(x: Any, repetitions: Sequence[int] | int, /) -> TracedArray:
    array, repetitions = traced(x), [repetitions] if isinstance(repetitions, int) else repetitions
    rank = max(array.ndim, len(repetitions))
    counts = [1] * (rank - len(repetitions)) + [*map(operator.index, repetitions)]
    return apply("TILE", reshape(array, (1,) * (rank - array.ndim) + array.shape), ints(counts))
