"""The internal op Repeat: a loop with a known count, whose body is compiled once.

Its inputs are the first values of the carries, and then the tensors that the body reads from outside. The body takes
the counter, and then one tensor for each of those. It gives the next carries, and then tiles. The op's outputs are the
last carries, and for each tile a tensor that the tiles of all iterations cover, in row-major order. Tiles are cut off
at its ends. So a tile of the shape (1, 8) makes the rows of a (count, 8).
"""

from collections.abc import Sequence
from typing import NamedTuple

from .nodes import Graph, Op, Options, Shape, Tensor
from .ops import has_effects
from .specialise import needed_ops

#: A shorter loop is unrolled, which lets its iterations fuse and overlap.
LEAST_REPEATED = 16


class Carry(NamedTuple):
    first: Tensor
    #: In the body: the value at the start of an iteration, and that at its end.
    before: Tensor
    after: Tensor
    last: Tensor


class Tiles(NamedTuple):
    #: In the body. It has the rank and the last axis of `whole`.
    tile: Tensor
    whole: Tensor


def grid_of(whole: Shape, tile: Shape) -> Shape:
    """The tiles along each axis."""
    return tuple(-(-size // part) for size, part in zip(whole, tile, strict=True))


def rolled(
    ops: Sequence[Op], counter: Tensor, count: int, carries: Sequence[Carry], tiles: Sequence[Tiles], index: int = -1
) -> list[Op]:
    """`ops` are one iteration. Gives those that are the same in every iteration, and then the Repeat of the others."""
    varying, outside, inside = {counter, *(carry.before for carry in carries)}, list[Op](), list[Op]()
    for op in ops:
        is_varying = not varying.isdisjoint(op.given_inputs)
        (inside if is_varying else outside).append(op)
        varying.update(op.outputs if is_varying else ())
    results = [*(carry.after for carry in carries), *(each.tile for each in tiles)]
    inside = needed_ops(inside, results)
    read = dict.fromkeys([*(tensor for op in inside for tensor in op.given_inputs), *results])
    captured = [tensor for tensor in read if tensor not in varying and tensor.data is None]
    body = graph_of(inside, [counter, *(carry.before for carry in carries), *captured], results)
    outputs = [*(carry.last for carry in carries), *(each.whole for each in tiles)]
    options = Options(count=count, carries=len(carries), shapes=[tensor.shape for tensor in outputs])
    inputs: list[Tensor | None] = [*(carry.first for carry in carries), *captured]
    return [*outside, Op("Repeat", inputs, outputs, options, index=index, subgraphs=[body])]


def graph_of(ops: Sequence[Op], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Graph:
    """With tensors of its own."""
    graph, copies = Graph([], [], [], []), dict[Tensor, Tensor]()

    def own(tensor: Tensor) -> Tensor:
        if tensor not in copies:
            copies[tensor] = graph.add_tensor(tensor)
        return copies[tensor]

    graph.inputs, graph.outputs = [*map(own, inputs)], [*map(own, outputs)]
    graph.ops = [op.rewired([tensor and own(tensor) for tensor in op.inputs], [*map(own, op.outputs)]) for op in ops]
    return graph


def join_repeats(original: Graph) -> Graph:
    """Makes one of independent loops with the same count, such as the directions of a BiLSTM, so that they overlap."""
    if sum(op.kind == "Repeat" for op in original.ops) < 2:
        return original
    graph = original.copy()
    pending, graph.ops = graph.ops, []
    while pending:
        loop, *pending = pending
        if loop.kind != "Repeat":
            graph.ops.append(loop)
            continue
        made, free, later = set(loop.outputs), list[Op](), list[Op]()
        for position, op in enumerate(pending):
            if not made.isdisjoint(op.given_inputs) or has_effects(op):
                made.update(op.outputs)
                later.append(op)
            elif op.kind == "Repeat" and op.options["count"] == loop.options["count"]:
                pending = [*free, _joined(loop, op), *later, *pending[position + 1 :]]
                break
            else:
                free.append(op)
        else:
            graph.ops.append(loop)
    return graph


def _joined(*loops: Op) -> Op:
    counter, ops, carries, tiles = loops[0].subgraphs[0].inputs[0], list[Op](), list[Carry](), list[Tiles]()
    for loop in loops:
        body, count = loop.subgraphs[0].copy(), loop.options["carries"]
        outer = dict(zip(body.inputs[1 + count :], loop.given_inputs[count:], strict=True)) | {body.inputs[0]: counter}
        ops += [
            op.rewired([tensor and outer.get(tensor, tensor) for tensor in op.inputs], op.outputs) for op in body.ops
        ]
        results = [outer.get(tensor, tensor) for tensor in body.outputs]
        carries += map(Carry, loop.given_inputs[:count], body.inputs[1:], results, loop.outputs)
        tiles += map(Tiles, results[count:], loop.outputs[count:])
    (joined,) = rolled(ops, counter, loops[0].options["count"], carries, tiles, loops[0].index)
    return joined
