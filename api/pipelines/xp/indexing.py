"""`x[key]` and `x[key] = value`, by NumPy's rules. For a traced index out of range, the next wait raises."""

import operator
from typing import Any

import numpy as np

from ...core.errors import ArgumentError
from ...interpreter.graph.ops.slicing import Span
from ..array import ArrayView, TracedArray, apply, ints, traced
from .elementwise import where
from .manipulation import axes_of, broadcast_arrays, broadcast_to, concat, moveaxis, reshape, shape_after, stack

__all__ = ["take", "take_along_axis"]

_ALL = slice(None)
_MASK_ADVICE = "the size of x[mask] would depend on data, so write xp.where(mask, x, other)"


def take(x: Any, indices: Any, /, *, axis: int | None = None) -> TracedArray:
    array = reshape(x, -1) if axis is None else traced(x)
    (along,) = axes_of(array, axis or 0)
    return apply("GATHER", array, _from_start(indices, array.shape[along]), axis=along, batch_dims=0)


def take_along_axis(x: Any, indices: Any, /, *, axis: int = -1) -> TracedArray:
    array, places = moveaxis(x, axis, -1), moveaxis(indices, axis, -1)
    if array.ndim != places.ndim:
        raise ArgumentError(f"expected indices with {array.ndim} axes, but got {places.ndim}")
    rows = np.broadcast_shapes(array.shape[:-1], places.shape[:-1])
    array, places = (broadcast_to(each, (*rows, each.shape[-1])) for each in (array, places))
    taken = apply("GATHER", array, _from_start(places, array.shape[-1]), axis=len(rows), batch_dims=len(rows))
    return moveaxis(taken, -1, axis)


def _from_start(indices: Any, size: int) -> TracedArray:
    array = traced(indices)
    if array.dtype.kind not in "iu" and array.size:
        raise ArgumentError(f"expected integer indices, but got {array}: convert them with xp.astype(i, xp.int32)")
    array = traced(array, np.int32)
    if (known := array.tensor.data) is not None and known.size and not -size <= known.min() <= known.max() < size:
        raise ArgumentError(f"expected indices from {-size} to {size - 1}, but got {known.min()} to {known.max()}")
    return apply("FromStart", array, size=size)


def get_item(x: TracedArray, key: Any) -> TracedArray:
    items = _items(x, key)
    if any(isinstance(item, TracedArray) for item in items):
        return _gathered(x, items)
    result = _sliced(x, items)
    if not result.ndim:  # NumPy gives a single element as a copy
        return result.copy()
    view = ArrayView(
        x, lambda base: _sliced(base, items), lambda base, value: _updated(base, items, value), x.layout[*items]
    )
    return TracedArray(result.tensor, view)


def set_item(x: TracedArray, key: Any, value: Any) -> None:
    new = traced(value, x.dtype)
    given = [*key] if isinstance(key, tuple) else [key]
    place = next((i for i, item in enumerate(given) if _is_open_mask(item)), None)
    if place is None:
        x.assign(_updated(x, _items(x, key), new))
    else:
        x.assign(_masked(x, given[:place], traced(given[place]), given[place + 1 :], new))
    if x.on_set_item:
        x.on_set_item()


def _is_open_mask(item: Any) -> bool:
    """Whether it is a mask that cannot be turned into indices."""
    if not isinstance(item, TracedArray | bool | np.bool_):
        return False
    mask = traced(item)
    return mask.dtype == bool and (mask.tensor.data is None or not mask.ndim)


def _masked(x: TracedArray, before: list[Any], mask: TracedArray, after: list[Any], new: TracedArray) -> TracedArray:
    """`x` after `x[*before, mask, *after] = new`, where `new` is the same for all that the mask selects."""
    items = _items(x, (*before, *[_ALL] * mask.ndim, *after))
    if any(isinstance(item, TracedArray) for item in items):
        raise ArgumentError(f"expected only integers and slices beside a mask: {_MASK_ADVICE}")
    part = _sliced(x, items)
    if any(item is ... for item in before):
        first = part.ndim - mask.ndim - sum(item is None or isinstance(item, slice) for item in after)
    else:
        first = sum(item is None or isinstance(item, slice) for item in before)
    if mask.shape != part.shape[first : first + mask.ndim]:
        raise ArgumentError(f"expected a mask of shape {part.shape[first : first + mask.ndim]}, but got {mask.shape}")
    # An integer counts as an index array here, and NumPy may then move the mask's axis to the front.
    is_moved = first and any(isinstance(item, int) for item in items)
    rest = part.shape[first + mask.ndim :]
    if new.size != 1 and (is_moved or new.shape[-len(rest) - 1 :][: new.ndim > len(rest)] not in ((), (1,))):
        raise ArgumentError(f"expected one value for all that a mask selects, but got {new}: {_MASK_ADVICE}")
    new = _filling(new, (*part.shape[:first], 1, *rest))
    new = reshape(new, part.shape[:first] + (1,) * mask.ndim + rest)
    return _updated(x, items, where(reshape(mask, mask.shape + (1,) * len(rest)), new, part))


def _items(x: TracedArray, key: Any) -> list[Any]:
    """An int, a slice or an integer array for each axis, with None for new axes and at most an empty `...` between."""
    items: list[Any] = []
    checked: list[Any] = []  # for NumPy to check, with the masks whole and 0 for each index array
    for item in key if isinstance(key, tuple) else (key,):
        if item is None or item is ... or isinstance(item, slice):
            items.append(item)
            checked.append(item)
        elif (array := traced(item)).dtype.kind == "f" and array.size:
            raise ArgumentError(f"expected integer indices, but got {array}: convert them with xp.astype(i, xp.int32)")
        elif array.dtype == bool:
            if not array.ndim:
                raise ArgumentError(f"expected a mask with axes, but got one bool: {_MASK_ADVICE}")
            items += map(traced, np.nonzero(array.known(_MASK_ADVICE)))
            checked.append(array.tensor.data)
        else:
            items.append(operator.index(array) if not array.ndim and array.tensor.data is not None else array)
            checked.append(0 if isinstance(items[-1], TracedArray) else items[-1])
    kinds = [type(item) for item in items]
    rest = [_ALL] * (x.ndim - len(items) + kinds.count(type(None)) + kinds.count(type(...)))
    shape_after(lambda like: like[tuple(checked)], x)
    place = kinds.index(type(...)) if type(...) in kinds else len(items)
    return items[:place] + rest + items[place + bool(rest) :]


def _spans(x: TracedArray, items: list[Any]) -> list[Span]:
    given = (item for item in items if item is not None and item is not ...)
    return [
        Span.of(size, item.start, item.stop, item.step or 1) if isinstance(item, slice) else Span(item % size, 1)
        for size, item in zip(x.shape, given, strict=True)
    ]


def _sliced(x: TracedArray, items: list[Any]) -> TracedArray:
    spans, shape = _spans(x, items), shape_after(operator.getitem, x, items)
    if 0 in shape:
        return traced(np.zeros(shape, x.dtype))
    if [span.range for span in spans] != [range(size) for size in x.shape]:
        # To reach the start of an axis backwards, an end has to be below -size.
        ends = [span.stop if span.stop >= 0 else -size - 1 for span, size in zip(spans, x.shape, strict=True)]
        x = apply("STRIDED_SLICE", x, ints([s.start for s in spans]), ints(ends), ints([s.step for s in spans]))
    return reshape(x, shape, copy=True)


def _gathered(x: TracedArray, items: list[Any]) -> TracedArray:
    """The axes of the index arrays stand in their place if the arrays are adjacent, and else come first."""
    places = [i for i, item in enumerate(items) if isinstance(item, TracedArray | int)]
    is_adjacent = places[-1] - places[0] < len(places)
    items = [item for item in items if item is not ...]
    indices = {axis: item for axis, item in enumerate(items) if isinstance(item, TracedArray | int)}
    x = _sliced(x, [_ALL if axis in indices else item for axis, item in enumerate(items)])
    first = min(indices)
    if len(indices) == 1:
        return take(x, indices[first], axis=first)
    coordinates = broadcast_arrays(*(_from_start(item, x.shape[axis]) for axis, item in indices.items()))
    found = apply("GATHER_ND", moveaxis(x, [*indices], range(len(indices))), stack(coordinates, axis=-1))
    rank = coordinates[0].ndim
    return moveaxis(found, range(rank), range(first, first + rank)) if is_adjacent else found


def _updated(x: TracedArray, items: list[Any], value: TracedArray) -> TracedArray:
    arrays = [item for item in items if isinstance(item, TracedArray)]
    plain = [0 if isinstance(item, TracedArray) else item for item in items]
    if not any(array.ndim for array in arrays) and all(span.step == 1 for span in _spans(x, plain)):
        spans, given = _spans(x, plain), (item for item in items if item is not None and item is not ...)
        block = reshape(_filling(value, shape_after(operator.getitem, x, plain)), [span.length for span in spans])
        starts = [
            _from_start(item, size) if isinstance(item, TracedArray) else ints(span.start)
            for item, span, size in zip(given, spans, x.shape, strict=True)
        ]
        corner = stack(starts) if arrays else ints([span.start for span in spans])
        return apply("DYNAMIC_UPDATE_SLICE", x, block, corner) if block.size else x
    numbers = traced(np.arange(x.size, dtype=np.int32).reshape(x.shape))
    targets = (_gathered if arrays else _sliced)(numbers, items)
    if not targets.size:
        return x
    last_write = apply("UNSORTED_SEGMENT_MAX", ints(range(targets.size)), reshape(targets, -1), ints(x.size))
    sources = where(last_write < 0, np.arange(x.size), last_write + x.size)
    return reshape(take(concat([x, _filling(value, targets.shape)], axis=None), sources), x.shape)


def _filling(value: TracedArray, shape: tuple[int, ...]) -> TracedArray:
    """An assignment may drop leading axes of size 1."""
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    return broadcast_to(value, shape)
