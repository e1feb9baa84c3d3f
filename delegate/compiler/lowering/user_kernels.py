"""The op of `glinfer.kernel`, and the custom ops that have one as their GPU form."""

from ..ir.stencils import UserKernel
from ..ir.value import Value
from .registry import CUSTOM, Call, lowers
from .tensors import Values, type_of


@lowers("UserKernel")
def _user_kernel(call: Call, *inputs: Value) -> Value:
    result = UserKernel(call.shape, type_of(call.op.outputs[0]), call.options["source"], inputs)
    result.op = call.op
    return result


@lowers(CUSTOM)
def _custom(call: Call, *inputs: Value | None) -> Value:
    (graph,) = call.op.subgraphs
    values = Values(zip(graph.inputs, filter(None, inputs), strict=True))
    call.lowerer.lower(graph.ops, values)
    return values[graph.outputs[0]]
