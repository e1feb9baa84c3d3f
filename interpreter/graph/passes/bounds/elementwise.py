"""Ops that work on each value, or on each item of a batch, alone. The padding goes through them like any values."""

from collections.abc import Sequence

from ...nodes import Op, Tensor
from ...ops.elementwise import ELEMENTWISE
from ...ops.rules import expect, with_size
from .builder import Builder, CannotBound
from .padded import Padded, agreed, bounds, capacities, fitted, masked, shape_in, static, taken
from .reshaping import reshaped, with_open_size
from .sizes import Count, Size, differs, high, operand, select

#: The NumPy kernels of these raise on some integers in their second input.
_NEED_ONES = ("DIV", "FLOOR_DIV", "FLOOR_MOD", "POW")


def _broadcast_sizes(shapes: Sequence[Sequence[Size]]) -> tuple[Size, ...]:
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + tuple(shape) for shape in shapes), strict=True):
        size: Size = 1
        for other in sizes:
            if size == 1 or other == 1:
                size = other if size == 1 else size
            elif isinstance(size, int) or isinstance(other, int):
                size = agreed([size, other])
            else:
                size = select(differs(size, 1), size, other)
        result.append(size)
    return tuple(result)


def _stretched(builder: Builder, x: Padded, sizes: Sequence[Size]) -> Padded:
    """Gives the counted axes these sizes. A count that is not known to equal its size may be 1, and then broadcasts."""
    tensor, own = x.tensor, list(x.sizes)
    for axis, (size, wanted) in enumerate(zip(x.sizes, sizes[len(sizes) - x.rank :], strict=True)):
        if isinstance(size, Count) and size != wanted:
            indices = builder.op("MUL", builder.positions(high(wanted)), operand(differs(size, 1)))
            tensor, own[axis] = taken(builder, tensor, axis, indices), wanted
    return Padded(tensor, tuple(own))


@bounds(*ELEMENTWISE, "BUCKETIZE")
def _elementwise(builder: Builder, op: Op, *inputs: Padded) -> Padded:
    sizes = _broadcast_sizes([x.sizes for x in inputs])
    inputs = tuple(_stretched(builder, x, sizes) for x in inputs)
    tensors = [x.tensor for x in inputs]
    if op.kind in _NEED_ONES and tensors[1].dtype.kind != "f":
        tensors[1] = masked(builder, inputs[1], 1)
    return Padded(builder.copy_of(op, tensors)[0], sizes)


@bounds("SELECT")
def _select(builder: Builder, op: Op, condition: Padded, x: Padded, y: Padded) -> Padded:
    by_rows = reshaped(builder, condition, condition.sizes + (1,) * (x.rank - condition.rank))
    return _elementwise(builder, Op("SELECT_V2", [], op.outputs), by_rows, x, y)


@bounds("BROADCAST_TO")
def _broadcast_to(builder: Builder, op: Op, x: Padded, shape: Padded) -> Padded:
    sizes = shape_in(builder, shape)
    expect(x.rank <= len(sizes), f"a shape of rank {x.rank} or more", len(sizes))
    builder.check_size(max(map(abs, capacities(sizes)), default=0))
    inputs = [_stretched(builder, x, sizes).tensor, builder.constant(capacities(sizes))]
    return Padded(builder.copy_of(op, inputs)[0], tuple(sizes))


@bounds(
    *("CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D", "DEPTH_TO_SPACE"),
    *("SPACE_TO_DEPTH", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "LOCAL_RESPONSE_NORMALIZATION"),
)
def _on_pictures(builder: Builder, op: Op, x: Padded, *others: Padded | None) -> Padded:
    if x.counted_axes != [0]:
        raise CannotBound("can be bounded on its batch axis only")
    (y,) = builder.copy_of(op, [x.tensor, *_static(others)])
    return Padded(y, (x.sizes[0], *y.shape[1:]))


def _static(inputs: Sequence[Padded | None]) -> list[Tensor | None]:
    return [None if x is None else static(x) for x in inputs]


@bounds("FULLY_CONNECTED")
def _fully_connected(builder: Builder, op: Op, x: Padded, weights: Padded, bias: Padded | None) -> Padded:
    expect(x.rank > 0 and weights.rank == 2, "an input of rank 1 or more and weights of rank 2", (x.rank, weights.rank))
    depth = static(weights).shape[1]
    rows = x.sizes[:-1] if op.options["keep_num_dims"] else (-1,)
    x = reshaped(builder, x, with_open_size(x, (*rows, depth)))
    (y,) = builder.copy_of(op, [x.tensor, *_static([weights, bias])])
    return Padded(y, (*x.sizes[:-1], y.shape[-1]))


@bounds("BATCH_MATMUL")
def _batch_matmul(builder: Builder, op: Op, a: Padded, b: Padded) -> Padded:
    expect(min(a.rank, b.rank) >= 2, "matrices", (a.rank, b.rank))
    inner = a.rank - (2 if op.options["adj_x"] else 1), b.rank - (1 if op.options["adj_y"] else 2)
    depth = agreed([a.sizes[inner[0]], b.sizes[inner[1]]])
    batch = _broadcast_sizes([a.sizes[:-2], b.sizes[:-2]])
    factors, outer = [], []
    for x, axis in zip((a, b), inner, strict=True):
        x = _stretched(builder, x, batch + x.sizes[-2:])
        factors.append(masked(builder, fitted(builder, x.tensor, with_size(x.sizes, axis, depth)), axes=[axis]))
        outer.append(with_size(x.sizes, axis)[-1])
    return Padded(builder.copy_of(op, factors)[0], (*batch, *outer))
