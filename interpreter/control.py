"""Ops that reach beyond their graph: calls of other subgraphs, and resource variables."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ..core.arrays import Array
from ..core.errors import OpError
from .graph import Graph, Op, Shape, Tensor, Variable, printable
from .graph.ops.registry import define
from .graph.ops.rules import expect
from .graph.passes.composites import inline_composites
from .graph.repeats import grid_of
from .graph.specialise import specialise
from .host import HostRun

_MOST_FITS = 64  # a loop may change its shapes in every iteration
_fits: WeakKeyDictionary[Graph, dict[tuple[Shape, ...], tuple[Graph, HostRun]]] = WeakKeyDictionary()


def _fit(callee: Graph, arguments: Sequence[Tensor | Array]) -> tuple[Graph, HostRun]:
    fits, shapes = _fits.setdefault(callee, {}), tuple(argument.shape for argument in arguments)
    if shapes not in fits:
        expect(not any(t.is_variable for t in callee.tensors), "a called subgraph with no recurrent state", "one with")
        indices = (tensor.index for tensor in callee.inputs)
        graph = specialise(inline_composites(callee), dict(zip(indices, shapes, strict=True)))
        if len(fits) >= _MOST_FITS:
            fits.clear()
        fits[shapes] = graph, HostRun(graph, graph.ops, graph.outputs)
    return fits[shapes]


def fitted_callee(callee: Graph, arguments: Sequence[Tensor]) -> Graph:
    """The callee specialised to the shapes of these arguments. It is cached, so it must not be changed.

    In a graph that was prepared for a delegate, the branches of an IF have been through the passes already. Their
    inputs that stand for constant arguments have `data`, and so do outputs that could be folded.
    """
    return _fit(callee, arguments)[0]


def call(callee: Graph, arguments: Sequence[Array]) -> list[Array]:
    graph, run = _fit(callee, arguments)
    values = run(dict(zip(graph.inputs, arguments, strict=True)))
    return [np.asarray(values.get(tensor, tensor.data)) for tensor in graph.outputs]


def _expect_types(tensors: Sequence[Tensor], like: Sequence[Tensor], what: str) -> None:
    expected, got = ([str(tensor.dtype) for tensor in side] for side in (like, tensors))
    expect(expected == got, f"a subgraph with {what} of types {expected}", got)


def _result_shapes(op: Op, callee: Graph, arguments: Sequence[Tensor]) -> list[Shape | None]:
    _expect_types(callee.inputs, arguments, "inputs")
    _expect_types(callee.outputs, op.outputs, "outputs")
    return [None if tensor.is_dynamic else tensor.shape for tensor in fitted_callee(callee, arguments).outputs]


def _if_shapes(op: Op, condition: Tensor, *arguments: Tensor) -> list[Shape | None]:
    expect(condition.size == 1, "one condition", condition.shape)
    branches = (_result_shapes(op, callee, arguments) for callee in op.subgraphs)
    return [a if a == b else None for a, b in zip(*branches, strict=True)]


@define("IF", "bool free* -> free*", _if_shapes, stored=True)
def branch(op: Op, condition: Array, *arguments: Array) -> list[Array]:
    return call(op.subgraphs[0 if condition.item() else 1], arguments)


def _while_shapes(op: Op, *arguments: Tensor) -> list[Shape | None] | None:
    condition, body = op.subgraphs
    _expect_types(condition.inputs, arguments, "inputs")
    _expect_types(body.outputs, arguments, "outputs")
    verdicts = [str(tensor.dtype) for tensor in condition.outputs]
    expect(verdicts == ["bool"], "a condition that gives one bool", verdicts)
    shapes = _result_shapes(op, body, arguments)
    return shapes if shapes == [tensor.shape for tensor in arguments] else None


def _holds(verdict: Array) -> bool:
    expect(verdict.size == 1, "a condition that gives one bool", verdict.shape)
    return bool(verdict.item())


@define("WHILE", "free* -> free*", _while_shapes, stored=True, has_effects=True)
def loop(op: Op, *arguments: Array) -> list[Array]:
    condition, body = op.subgraphs
    values, iterations = list(arguments), 0
    while _holds(*call(condition, values)):
        iterations += 1
        body.limits.check("max_iterations", iterations)
        values = call(body, values)
    return values


@define("Repeat", "plain* -> plain*", lambda op, *_: op.options["shapes"], stored=True, internal=True, folds=False)
def repeat(op: Op, *arguments: Array) -> list[Array]:
    (body,), kept = op.subgraphs, op.options["carries"]
    run, carries = HostRun(body, body.ops, body.outputs), list(arguments[:kept])
    wholes = [np.empty(tensor.shape, tensor.dtype) for tensor in op.outputs[kept:]]
    for i in range(op.options["count"]):
        values = run(dict(zip(body.inputs, [np.array(i, np.int32), *carries, *arguments[kept:]], strict=True)))
        results = [np.asarray(values.get(tensor, tensor.data)) for tensor in body.outputs]
        carries = results[:kept]
        for whole, tile in zip(wholes, results[kept:], strict=True):
            corner = np.multiply(np.unravel_index(i, grid_of(whole.shape, tile.shape)), tile.shape)
            part = whole[*map(slice, corner, corner + tile.shape)]
            part[...] = tile[*map(slice, part.shape)]
    return [*carries, *wholes]


@define("CALL_ONCE", "->", lambda op: [], stored=True)
def call_once(op: Op) -> list[Array]:
    """Nothing is left to do in a run: `Variables.initialise` has called its subgraph."""
    return []


def _variable(handle: Array) -> Variable:
    if not isinstance(variable := handle.item(), Variable):
        raise OpError("expected the handle of a variable, but got an empty one")
    return variable


# Most of these two become states, in passes/states.py. The kernels serve the rest.
@define("READ_VARIABLE", "resource -> plain", lambda op, handle: None, stored=True, has_effects=True)
def read_variable(op: Op, handle: Array) -> Array:
    variable, dtype = _variable(handle), op.outputs[0].dtype
    if variable.value is None:
        raise OpError(f"variable '{printable(variable.name)}' is read before it is assigned")
    expect(variable.value.dtype == dtype, f"a variable of type {dtype}", variable.value.dtype)
    return variable.value


@define("ASSIGN_VARIABLE", "resource plain ->", lambda op, handle, value: [], stored=True, has_effects=True)
def assign_variable(op: Op, handle: Array, value: Array) -> list[Array]:
    _variable(handle).value = value.copy()
    return []
