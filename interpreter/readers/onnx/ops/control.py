"""If, Loop and Scan. The counts of loops have to be known."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....graph import Tensor
from ....graph.ops.rules import ShapeMismatch, expect
from ..builder import Builder
from ..loops import loop, repeated
from ..registry import Node, translates


@translates("If")
def _if(b: Builder, node: Node, condition: Tensor) -> list[Any]:
    """With a condition that depends on data both sides are translated, and the GPU skips the one that is not taken."""
    if condition.data is not None:
        return [*node["then_branch" if condition.data.item() else "else_branch"](b)]
    condition, sides, failures = b.reshape(condition, ()), {}, []
    for is_true, name in ((True, "then_branch"), (False, "else_branch")):
        try:
            sides[is_true] = node[name](b)
        except ShapeMismatch as error:
            failures.append(error)
    if not sides:
        raise failures[0]
    if failures:  # a model may be meant to take that side only with inputs of other sizes
        ((is_true, results),) = sides.items()
        message = (
            f"If: expected the condition to be {is_true}, as the other branch does not suit these sizes: {failures[0]}"
        )
        return [b.checked(result, b.op("EQUAL", condition, is_true), message) for result in results]
    pairs = [*zip(sides[True], sides[False], strict=True)]
    for pair in pairs:
        expect(not any(side.is_dynamic for side in pair), "branches whose sizes do not depend on data", "one that does")
        expect(pair[0].shape == pair[1].shape, f"both branches to give the shape {list(pair[0].shape)}", pair[1].shape)
    return [b.op("Branch", condition, *pair, dtype=pair[0].dtype) for pair in pairs]


@translates("Loop")
def _loop(b: Builder, node: Node, count: Tensor | None, condition: Tensor | None, *carried: Any) -> list[Any]:
    most, rows = b.known(count, "the trip count").item() if count else math.inf, list[list[Tensor]]()
    going, kept = condition or b.constant(True), len(carried)

    def counted(time: Tensor, *values: Tensor) -> list[Tensor]:
        going_on, *results = node["body"](b, b.cast(time, np.dtype(np.int64)), going, *values)
        expect(not condition or b.known(going_on, "the loop's condition").item(), "a condition that holds", "another")
        return [*results]

    may_start = count and going.data is not None and going.data.item()
    if may_start and (results := repeated(b, int(most), counted, carried)):
        return results
    while len(rows) < most and (not condition or b.known(going, "the loop's condition").item()):
        b.graph.limits.check("max_iterations", len(rows) + 1)
        going, *results = node["body"](b, b.constant(len(rows), np.int64), going, *carried)
        carried = tuple(results[:kept])
        rows.append(results[kept:])
    expect(rows or len(node.wanted) == kept, "a loop with scan outputs to run at least once", "one that does not")
    return [*carried, *(b.stack(column, 0) for column in zip(*rows, strict=True))]


@translates("Scan")
def _scan(b: Builder, node: Node, *inputs: Any) -> list[Tensor]:
    if node.opset >= 9:
        return _scanned(b, node, inputs, node.get("scan_input_directions", ()))
    expect(inputs[0] is None, "no sequence_lens", "some")
    items = ([b.item(x, 0, i) for x in inputs[1:]] for i in range(inputs[1].shape[0]))
    runs = [_scanned(b, node, item, node.get("directions", ())) for item in items]
    return [b.stack(column, 0) for column in zip(*runs, strict=True)]


def _scanned(b: Builder, node: Node, inputs: Sequence[Tensor], directions: Sequence[int]) -> list[Tensor]:
    kept = len(inputs) - node["num_scan_inputs"]
    axes = node.get("scan_input_axes") or [0] * node["num_scan_inputs"]
    (length,) = {x.shape[axis] for x, axis in zip(inputs[kept:], axes, strict=True)}
    expect(length, "a sequence with elements", "an empty one")

    def iteration(time: Any, *carried: Tensor) -> list[Tensor]:
        backwards = b.sub(length - 1, time) if isinstance(time, Tensor) else length - 1 - time
        sequences = itertools.zip_longest(inputs[kept:], axes, directions)
        return [*node["body"](b, *carried, *(b.item(x, a, backwards if back else time) for x, a, back in sequences))]

    results = loop(b, length, iteration, inputs[:kept])
    settings = (node.get(f"scan_output_{name}", ()) for name in ("axes", "directions"))
    sequences = (
        b.move_axis(b.op("REVERSE_V2", y, [0]) if back else y, 0, axis or 0)
        for y, axis, back in itertools.zip_longest(results[kept:], *settings)
    )
    return [*results[:kept], *sequences]
