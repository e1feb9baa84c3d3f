"""The pieces that shape rules are made of."""

from collections.abc import Sequence
from typing import TypeVar

from ....core.errors import OpError
from ....core.sizes import Symbol, has_symbols, symbol
from ..nodes import Op, Shape, Tensor

Item = TypeVar("Item")


class DependsOnData(Exception):
    """A shape rule needs the values of a tensor that is no constant. It is asked again in each run."""


class ShapeMismatch(OpError):
    """An op cannot work on tensors of these shapes. It might after a resize."""


def expect(holds: object, expected: str, got: object) -> None:
    if not holds:
        raise OpError(f"expected {expected}, but got {list(got) if isinstance(got, tuple) else got}")


def expect_shape(tensor: Tensor | None, *shape: int) -> None:
    """Passes for an optional input that was left out."""
    if tensor and tensor.shape != shape:
        raise OpError(f"expected {tensor} to have shape {list(shape)}, but got {list(tensor.shape)}")


def ints(tensor: Tensor, count: int | None = None) -> Shape:
    """The values of a constant, flat."""
    expect(count in (None, tensor.size), f"{count} values in {tensor}", tensor.size)
    if tensor.data is None:
        raise DependsOnData
    if tensor.follows_sizes:
        return tensor.symbols or tuple(map(symbol, *(each.reshape(-1).tolist() for each in tensor.variants)))
    return tuple(tensor.data.reshape(-1).tolist())


def axis_of(axis: int, rank: int) -> int:
    """Counts a negative axis from the end."""
    expect(-rank <= axis < rank, f"an axis of a tensor of rank {rank}", axis)
    return axis % rank


def with_size(shape: Sequence[Item], axis: int, *sizes: Item) -> tuple[Item, ...]:
    """`shape` with one axis replaced by any number of others."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def broadcast(shapes: Sequence[Shape]) -> Shape:
    if len(set(shapes)) == 1:
        return max(shapes, key=has_symbols)
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        others = set(sizes) - {1}
        if len(others) > 1:
            raise OpError(f"expected shapes that broadcast, but got {' and '.join(str(list(s)) for s in shapes)}")
        result.append(max(sizes, key=lambda size: (size != 1, isinstance(size, Symbol))))
    return tuple(result)


def same_shape(op: Op, x: Tensor, *others: Tensor | None) -> Shape:
    return x.shape


def broadcast_shape(op: Op, *inputs: Tensor) -> Shape:
    return broadcast([tensor.shape for tensor in inputs])
