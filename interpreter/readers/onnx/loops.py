"""Loops with a known count. A long one becomes a Repeat, and any other a copy of its body for each iteration."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....core.errors import OpError
from ...graph import Tensor
from ...graph.ops.rules import expect
from ...graph.repeats import LEAST_REPEATED, Carry, Tiles, rolled
from .builder import Builder

#: `iteration(time, *carried)` gives the next carried values, and then a row for each sequence that the loop makes.
Iteration = Callable[..., Sequence[Any]]


def loop(b: Builder, count: int, iteration: Iteration, carried: Sequence[Any]) -> list[Any]:
    """The last carried values, and then the sequences. `time` is a Python int, or an int32 tensor in a Repeat."""
    if results := repeated(b, count, iteration, carried):
        return results
    kept, rows = len(carried), []
    for time in range(count):
        made = iteration(time, *carried)
        carried = made[:kept]
        rows.append(made[kept:])
    return [*carried, *(b.stack(column, 0) for column in zip(*rows, strict=True))]


def repeated(b: Builder, count: int, iteration: Iteration, carried: Sequence[Any]) -> list[Tensor] | None:
    """None if the loop is short, or if its shapes or its ops differ between iterations."""
    if count < LEAST_REPEATED or not all(map(_is_static, carried)):
        return None
    b.graph.limits.check("max_iterations", count)
    for tensor in carried:
        b.values(tensor)
    with contextlib.suppress(OpError), b.undone_on_failure():
        start, counter = len(b.graph.ops), b.placeholder((), np.int32)
        befores = [b.placeholder(tensor.shape, tensor.dtype) for tensor in carried]
        made = iteration(counter, *befores)
        inner = (tensor for op in b.graph.ops[start:] for tensor in op.outputs)
        expect(all(map(_is_static, (*made, *inner))), "static shapes", "others")
        keeps = all((old.shape, old.dtype) == (new.shape, new.dtype) for old, new in zip(befores, made, strict=False))
        expect(keeps, "carried values of one shape", "others")
        for tensor in made:
            b.values(tensor)
        carries = [
            Carry(first, before, after, b.placeholder(before.shape, before.dtype))
            for first, before, after in zip(carried, befores, made, strict=False)
        ]
        rows = made[len(carried) :]
        tiles = [
            Tiles(tile := b.reshape(row, (1, *(row.shape or (1,)))), b.placeholder((count, *tile.shape[1:]), row.dtype))
            for row in rows
        ]
        b.graph.ops[start:] = rolled(b.graph.ops[start:], counter, count, carries, tiles, b.position)
        expect(
            any(t.data is None for t in b.graph.ops[-1].given_inputs), "a loop that cannot be folded", "one that can"
        )
        sequences = (b.reshape(each.whole, (count, *row.shape)) for each, row in zip(tiles, rows, strict=True))
        return [*(carry.last for carry in carries), *sequences]
    return None


def _is_static(value: object) -> bool:
    return isinstance(value, Tensor) and not value.is_dynamic and value.size > 0
