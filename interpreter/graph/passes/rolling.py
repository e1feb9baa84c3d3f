"""Makes a Repeat of a long WHILE that counts up to a known number. Each of the loop's variables is one of four kinds.

| Kind | The body | Becomes |
|---|---|---|
| Invariant | Gives it back as it is | Its first value |
| Counter | Adds a constant to it | A function of the Repeat's counter |
| List | Replaces its next row, and reads it for nothing else | Tiles, one for each row |
| Carry | Does anything else, but keeps its shape | A carry |

The converter writes a list's row with a DYNAMIC_UPDATE_SLICE, or with two slices and a CONCATENATION.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ..nodes import Graph, Op, Tensor
from ..ops import evaluate, has_effects, infer_shapes
from ..repeats import Carry, Tiles, rolled
from ..specialise import needed_ops, specialise


class _Row(NamedTuple):
    item: Tensor
    #: The integers that say where the row goes: the starts of the update, or the bounds of the two slices.
    places: list[Tensor]


def repeat_for(
    graph: Graph, loop: Op, body: Graph, count: int, finish: Callable[[Graph], Graph]
) -> tuple[list[Op], list[Tensor]] | None:
    """The ops that replace the loop, and its results. None if a shape or a constant differs between iterations.

    `body` is a copy that may be changed. `finish` applies the later passes to it.
    """
    firsts, ends = loop.given_inputs, [*zip(body.inputs, body.outputs, strict=True)]
    is_constant = all(t.data is not None for t in firsts)  # unrolled, it is folded
    if is_constant or any(map(has_effects, body.ops)) or any(t.is_dynamic or not t.size for t in firsts):
        return None
    if any(
        not first.quantization == old.quantization == new.quantization
        for first, (old, new) in zip(firsts, ends, strict=True)
    ):
        return None
    counter, results = body.add_tensor(Tensor(0, "counter", (), np.dtype(np.int32))), dict[int, Tensor]()
    makers, start, known = {t: op for op in body.ops for t in op.outputs}, list[Op](), dict[Tensor, Array]()
    for number, (first, (old, new)) in enumerate(zip(firsts, ends, strict=True)):
        old.shape = first.shape
        if new is old:
            results[number], old.data = first, first.data
        elif first.data is not None and (step := _step_of(makers.get(new), old)) is not None:
            known[old] = first.data + np.arange(count + 1, dtype=first.dtype).reshape(-1, *[1] * first.data.ndim) * step
            results[number] = graph.add_tensor(first, data=np.asarray(known[old][-1]))
            start += _counting(body, counter, first.data, step, old)
    rows = {
        number: row
        for number, pair in enumerate(ends)
        if number not in results and (row := _row_of(body, makers, *pair))
    }
    rows = {
        number: row for number, row in rows.items() if _fills_in_order(body, row, firsts[number].shape, known, count)
    }
    kept = [number for number in range(len(ends)) if number not in results and number not in rows]
    captured = [number for number in results if ends[number][0] not in known]
    body.inputs = [counter, *(ends[number][0] for number in (*kept, *captured))]
    body.outputs = [*(ends[number][1] for number in kept), *(row.item for row in rows.values())]
    body.ops = needed_ops(start + body.ops, body.outputs)
    if any(ends[number][0] in (*op.given_inputs, *body.outputs) for number in rows for op in body.ops):
        return None
    body = finish(specialise(body, {}))
    shapes = [*(firsts[number].shape for number in kept), *((1, *firsts[number].shape[1:]) for number in rows)]
    if (
        not shapes
        or shapes != [t.shape for t in body.outputs]
        or any(t.is_dynamic for op in body.ops for t in op.outputs)
    ):
        return None
    outer = {inner: firsts[number] for inner, number in zip(body.inputs[1 + len(kept) :], captured, strict=True)}
    for tensor in dict.fromkeys(
        [*body.inputs, *body.outputs, *(t for op in body.ops for t in (*op.given_inputs, *op.outputs))]
    ):
        outer[tensor] = outer.get(tensor) or graph.add_tensor(tensor)
    ops = [op.rewired([t and outer[t] for t in op.inputs], [outer[t] for t in op.outputs]) for op in body.ops]
    for op in ops:
        op.index = loop.index
    results |= {number: graph.add_tensor(firsts[number], data=None) for number in (*kept, *rows)}
    befores, afters = ([outer[tensor] for tensor in side] for side in (body.inputs[1:], body.outputs))
    carries = [
        Carry(firsts[n], before, after, results[n]) for n, before, after in zip(kept, befores, afters, strict=False)
    ]
    tiles = [Tiles(tile, results[number]) for tile, number in zip(afters[len(kept) :], rows, strict=True)]
    return rolled(ops, outer[body.inputs[0]], count, carries, tiles, loop.index), [results[n] for n in range(len(ends))]


def _step_of(maker: Op | None, variable: Tensor) -> Array | None:
    is_addition = maker and maker.kind == "ADD" and maker.inputs[0] is variable and maker.activation == "NONE"
    if not (maker and is_addition and variable.dtype.kind == "i" and not variable.quantization):
        return None
    step = maker.given_inputs[1].data
    return step if step is not None and step.size == 1 and step.ndim <= len(variable.shape) else None


def _counting(body: Graph, counter: Tensor, first: Array, step: Array, variable: Tensor) -> list[Op]:
    wide, product = (body.add_tensor(counter, dtype=variable.dtype) for _ in range(2))
    return [
        Op("CAST", [counter], [wide]),
        Op("MUL", [wide, body.add_constant("step", step)], [product]),
        Op("ADD", [product, body.add_constant("first", first)], [variable]),
    ]


def _row_of(body: Graph, makers: dict[Tensor, Op], old: Tensor, new: Tensor) -> _Row | None:
    while (op := makers.get(new)) and op.kind == "CAST" and op.given_inputs[0].dtype == new.dtype:
        new = op.given_inputs[0]
    if not op or len(old.shape) < 2 or len(op.given_inputs) != 3 or op.given_inputs[1].quantization != old.quantization:
        return None
    first, item, last = op.given_inputs
    if op.kind == "DYNAMIC_UPDATE_SLICE" and first is old:
        return _Row(item, [last])
    slices = [maker for part in (first, last) if (maker := makers.get(part)) and maker.kind == "SLICE"]
    is_joined = op.kind == "CONCATENATION" and op.options["axis"] == 0 and op.activation == "NONE"
    if is_joined and [maker.inputs[0] for maker in slices] == [old, old]:
        return _Row(item, [bound for maker in slices for bound in maker.given_inputs[1:]])
    return None


def _fills_in_order(body: Graph, row: _Row, shape: Sequence[int], known: dict[Tensor, Array], count: int) -> bool:
    """Whether iteration i writes row i, and so the loop all the rows."""
    ops, rest = needed_ops(body.ops, row.places), [0] * (len(shape) - 1)
    made = {tensor for op in ops for tensor in op.outputs}
    sources = {*row.places, *(tensor for op in ops for tensor in op.given_inputs)} - made
    if shape[0] != count or any(tensor.data is None and tensor not in known for tensor in sources):
        return False
    for op in ops:
        infer_shapes(op)
    if any(tensor.is_dynamic for tensor in made):
        return False
    for i in range(count):
        values = {tensor: np.asarray(history[i]) for tensor, history in known.items()}
        for op in ops:
            values.update(
                zip(op.outputs, evaluate(op, [values.get(t, t.data) if t else None for t in op.inputs]), strict=True)
            )
        whole = [-1] * len(rest)
        expected = [[i, *rest]] if len(row.places) == 1 else [[0, *rest], [i, *whole], [i + 1, *rest], [-1, *whole]]
        if [np.asarray(values.get(tensor, tensor.data)).tolist() for tensor in row.places] != expected:
            return False
    return True
