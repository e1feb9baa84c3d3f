"""What a function returns: an array, None, or tuples, lists and dicts of those."""

from collections.abc import Iterator
from typing import Any

from ..core.errors import ArgumentError


def named(result: Any, name: str = "") -> list[tuple[str, Any]]:
    """The arrays in their order, each with the keys, fields and positions that lead to it, joined by dots."""
    if isinstance(result, dict):
        items = [*result.items()]
    elif isinstance(result, list | tuple):
        items = [*zip(getattr(result, "_fields", range(len(result))), result, strict=True)]
    else:
        return [] if result is None else [(name, result)]
    return [pair for key, item in items for pair in named(item, f"{name}.{key}" if name else str(key))]


def flatten(result: Any) -> list[Any]:
    return [array for _, array in named(result)]


def same_structure(first: Any, second: Any) -> bool:
    return [name for name, _ in named(first)] == [name for name, _ in named(second)]


def in_order_of(like: Any, result: Any) -> Any:
    """With the keys of each dict in the order of those of `like`, where both have the same."""
    if isinstance(like, dict) and isinstance(result, dict) and like.keys() == result.keys():
        return {key: in_order_of(item, result[key]) for key, item in like.items()}
    if isinstance(like, list | tuple) and isinstance(result, list | tuple) and len(like) == len(result):
        return getattr(type(result), "_make", type(result))([*map(in_order_of, like, result)])
    return result


def unflatten(like: Any, arrays: Iterator[Any]) -> Any:
    if isinstance(like, dict):
        return {key: unflatten(item, arrays) for key, item in like.items()}
    if isinstance(like, list | tuple):
        return getattr(type(like), "_make", type(like))([unflatten(item, arrays) for item in like])
    return None if like is None else next(arrays)


def check_one_array(name: str, value: Any) -> None:
    """Raises for several arrays of different shapes, which is what forgetting to unpack a result gives."""
    items = value if isinstance(value, list | tuple) else ()
    shapes = [tuple(item.shape) for item in items if hasattr(item, "shape")]
    if len(set(shapes)) > 1:
        raise ArgumentError(
            f"expected one array for {name}, but got a {type(value).__name__} with the shapes "
            f"{', '.join(map(str, shapes[:5]))}: pick one, as in tensor, matrix = image_to_tensor(…) or nms(…).boxes"
        )
