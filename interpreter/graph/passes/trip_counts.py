"""Reads the trip count off a plain counting loop, which says whether to repeat it, to unroll it or to refuse it.

With the arguments (2, 11), the condition `i < n` and the body `i + 3, n`, the count is 3.
"""

from ..nodes import Op, Tensor


def trip_count(loop: Op) -> int:
    """0 if the condition is anything but `counter < limit`, or a LOGICAL_AND of such tests."""
    condition, body = loop.subgraphs
    arguments = loop.given_inputs
    if not len(arguments) == len(condition.inputs) == len(body.inputs) == len(body.outputs):
        return 0
    maker = {tensor: op for op in condition.ops for tensor in op.outputs}
    tests, counts = list(condition.outputs), []
    while tests:
        op = maker.pop(tests.pop(), None)
        if op is None or op.kind not in ("LESS", "LOGICAL_AND") or len(op.given_inputs) != 2:
            return 0
        if op.kind == "LESS":
            counts.append(_count_up(loop, *op.given_inputs))
        else:
            tests += op.given_inputs
    return min(counts, default=0)


def _count_up(loop: Op, counter: Tensor, limit: Tensor) -> int:
    condition, body = loop.subgraphs
    if limit in condition.inputs:
        position = condition.inputs.index(limit)
        if body.outputs[position] is not body.inputs[position]:
            return 0
        limit = loop.given_inputs[position]
    if counter not in condition.inputs:
        return 0
    position = condition.inputs.index(counter)
    increment = next((op for op in body.ops if op.kind == "ADD" and op.outputs == [body.outputs[position]]), None)
    if (
        increment is None
        or increment.activation != "NONE"
        or len(increment.given_inputs) != 2
        or increment.inputs[0] is not body.inputs[position]
    ):
        return 0
    start, stop, step = map(_integer, (loop.given_inputs[position], limit, increment.given_inputs[1]))
    if start is None or stop is None or step is None or step <= 0:
        return 0
    return max(0, -((start - stop) // step))


def _integer(tensor: Tensor) -> int | None:
    is_known = tensor.data is not None and tensor.size == 1 and tensor.dtype.kind == "i" and not tensor.quantization
    return int(tensor.data.item()) if is_known and tensor.data is not None else None
