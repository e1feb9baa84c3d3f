"""Branches and loops. passes/guards.py lets the GPU skip the side that is not taken."""

from ....core.plan import MOST_COUNTERS, Slot, SlotKind
from ....interpreter.control import fitted_callee
from ..ir.constants import Constant
from ..ir.expressions import INT
from ..ir.maps import branch
from ..ir.module import Module, attribute_to
from ..ir.repeats import PlaceTile, Repeat
from ..ir.value import Counter, Input, Interval, Parameter, TextureInput, Value
from ..options import Unsupported
from .intervals import interval_of_type
from .registry import Call, lowers
from .tensors import Values


@lowers("Branch", moves_data=True)
def _branch(call: Call, condition: Value, chosen: Value, otherwise: Value) -> Value:
    return branch(condition, chosen, otherwise)


@lowers("IF", is_verbatim=True)
def _if(call: Call, condition: Value, *arguments: Value) -> list[Value]:
    outer, sides = [*call.op.given_inputs[1:], *call.op.outputs], []
    for callee in call.op.subgraphs:
        graph = fitted_callee(callee, call.op.given_inputs[1:])
        if any(tensor.is_dynamic for op in graph.ops for tensor in op.outputs):
            raise Unsupported("a branch has shapes that depend on data")
        if [t.quantization for t in (*graph.inputs, *graph.outputs)] != [t.quantization for t in outer]:
            raise Unsupported("expected branches with the op's own scales and zero points, but got others")
        values = Values((t, value) for t, value in zip(graph.inputs, arguments, strict=True) if t.data is None)
        call.lowerer.lower(graph.ops, values)
        sides.append([values[tensor] for tensor in graph.outputs])
    return [branch(condition, *pair) for pair in zip(*sides, strict=True)]


@lowers("Repeat", is_verbatim=True)
def _repeat(call: Call, *arguments: Value) -> list[Value]:
    (graph,), count, carries = call.op.subgraphs, call.options["count"], call.options["carries"]
    if call.lowerer.depth == MOST_COUNTERS:
        raise Unsupported(f"expected at most {MOST_COUNTERS} loops inside one another, but got more")
    counter, lowerer = Counter((1,), INT, call.lowerer.depth), call.lowerer.for_loop()
    counter.interval = Interval(0, count - 1)
    body, values, inputs = Module({}, {}, fallbacks=lowerer.fallbacks), Values({graph.inputs[0]: counter}), []
    for number, (tensor, outer) in enumerate(zip(graph.inputs[1:], arguments, strict=True)):
        is_carry = number < carries
        if isinstance(outer, Parameter | Constant) and not is_carry:
            values[tensor] = outer
            continue
        inner = (TextureInput if isinstance(outer, TextureInput) and not is_carry else Input)(outer.shape, outer.type)
        inner.interval = interval_of_type(tensor.dtype) if is_carry and inner.is_int else outer.interval
        body.inputs[Slot("", SlotKind.MEMORY, False)] = values[tensor] = inner
        inputs.append(outer)
    lowerer.lower(graph.ops, values)
    results = [values[tensor] for tensor in graph.outputs]
    wholes = zip(results[carries:], call.op.outputs[carries:], strict=True)
    results[carries:] = (PlaceTile(tile, counter, whole.shape) for tile, whole in wholes)
    attribute_to(call.op, results)
    body.outputs, body.pinned = {Slot("", SlotKind.MEMORY, True): value for value in results}, lowerer.pinned
    loop = Repeat(count, carries, body, inputs, [(value.shape, value.type) for value in results])
    loop.op = call.op
    return [*loop.outputs]
