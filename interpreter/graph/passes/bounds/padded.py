"""Padded tensors, what the rules do with them, and the table of rules."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ...nodes import Shape, Tensor
from ...ops.rules import expect, ints
from .builder import Builder, CannotBound
from .shape_arithmetic import sizes_in
from .sizes import Count, Size, high, maximum


class Padded(NamedTuple):
    """On each axis the tensor has the upper bound of the size, and the valid values come first."""

    tensor: Tensor
    sizes: tuple[Size, ...]

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def counted_axes(self) -> list[int]:
        return [axis for axis, size in enumerate(self.sizes) if isinstance(size, Count)]


#: `rule(builder, op, *inputs)` appends static ops, and gives the op's output or a list of them. Only the types of the
#: op's tensors have been checked. It raises CannotBound, or an OpError, to leave the op as it is.
Rule = TypeVar("Rule", bound=Callable[..., Padded | list[Padded]])
RULES: dict[str, Callable[..., Padded | list[Padded]]] = {}


def bounds(*kinds: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


def static(x: Padded) -> Tensor:
    if x.counted_axes:
        raise CannotBound("needs a fixed size where it gets one that depends on data")
    return x.tensor


def settings(x: Padded, count: int | None = None) -> Shape:
    """The values of an input that has to be constant, such as an axis."""
    if static(x).data is None:
        raise CannotBound("has a setting that is computed")
    return ints(x.tensor, count)


def values_of(builder: Builder, x: Padded, count: int | None = None) -> list[Size]:
    """The values of an input that holds sizes or bounds."""
    expect(count in (None, x.tensor.size), f"{count} values in {x.tensor}", x.tensor.size)
    return sizes_in(builder, static(x))


def shape_in(builder: Builder, x: Padded) -> list[Size]:
    """The values of an input that holds a shape. A negative count, at which the file's op would raise, is 0."""
    return [size if isinstance(size, int) else maximum(size, 0) for size in values_of(builder, x)]


def capacities(sizes: Iterable[Size]) -> Shape:
    return tuple(map(high, sizes))


def agreed(sizes: Iterable[Size]) -> Size:
    """The best known of some sizes that the op requires to be equal."""
    listed = list(sizes)
    fixed = {size for size in listed if isinstance(size, int)}
    expect(len(fixed) <= 1, "equal sizes", sorted(fixed))
    return fixed.pop() if fixed else min(listed, key=high)


def agreed_sizes(shapes: Sequence[Sequence[Size]]) -> tuple[Size, ...]:
    expect(len(set(map(len, shapes))) == 1, "tensors of one rank", list(map(len, shapes)))
    return tuple(map(agreed, zip(*shapes, strict=True)))


def fitted(builder: Builder, tensor: Tensor, sizes: Sequence[Size]) -> Padded:
    """Cuts or pads the end of each axis to the upper bound of its size."""
    wanted = capacities(sizes)
    expect(len(wanted) == len(tensor.shape), f"a tensor of rank {len(wanted)}", tensor.shape)
    expect(min(wanted, default=0) >= 0, "sizes of 0 or more", wanted)
    builder.check_size(max(wanted, default=0), tensor.size)
    kept = tuple(map(min, wanted, tensor.shape))
    if kept != tensor.shape:
        tensor = builder.op("SLICE", tensor, [0] * len(kept), kept)
    if kept != wanted:
        tensor = builder.op("PAD", tensor, [(0, want - have) for want, have in zip(wanted, kept, strict=True)])
    return Padded(tensor, tuple(sizes))


def filler(builder: Builder, like: Tensor, stored: float | None = None) -> Tensor:
    """A scalar of the tensor's type with this stored value, or else with the real value zero."""
    if stored is None:
        stored = like.quantization.zero_points[0] if like.quantization else 0
    data = np.array(stored).astype(like.dtype)
    if not like.quantization:
        return builder.constant(data, like.dtype)
    return builder.graph.add_tensor(like, name="", shape=(), data=data, is_variable=False)


def masked(
    builder: Builder, x: Padded, fill: float | Tensor | None = None, axes: Iterable[int] | None = None
) -> Tensor:
    """The tensor with `fill`, by default zero, in the padding of these axes, by default all."""
    tensor = x.tensor
    for axis in x.counted_axes if axes is None else axes:
        if isinstance(size := x.sizes[axis], Count):
            is_valid = builder.op("LESS", builder.positions(size.high, axis, x.rank), size.tensor, like=bool)
            value = fill if isinstance(fill, Tensor) else filler(builder, tensor, fill)
            tensor = builder.op("SELECT_V2", is_valid, tensor, value, like=tensor)
    return tensor


def taken(builder: Builder, tensor: Tensor, axis: int, indices: Tensor) -> Tensor:
    """A GATHER. The indices are clamped, since those that are computed for the padding may be anything."""
    expect(tensor.shape[axis] > 0, "an axis that is not empty", tensor.shape)
    indices = builder.op("MINIMUM", builder.op("MAXIMUM", indices, 0), tensor.shape[axis] - 1)
    return builder.op("GATHER", tensor, indices, axis=axis, batch_dims=0)


def lowest(tensor: Tensor) -> float:
    """The stored value that ranks after all others."""
    return -np.inf if tensor.dtype.kind in "fc" else 0 if tensor.dtype == bool else np.iinfo(tensor.dtype).min


def highest(tensor: Tensor) -> float:
    return np.inf if tensor.dtype.kind in "fc" else 1 if tensor.dtype == bool else np.iinfo(tensor.dtype).max


def dequantised(builder: Builder, x: Padded) -> Padded:
    return Padded(builder.op("DEQUANTIZE", x.tensor, like=np.float32), x.sizes) if x.tensor.quantization else x
