"""Subgraphs and resource variables."""

import numpy as np
from flatbuffers import flexbuffers

from ..models import type_of
from ..operands import F16, F32, I32, Q8, f, flags, given, i32, of, w
from .case import Case, on_cpu


def variables(m, **initial):
    """Handles to variables that a CALL_ONCE sets to these constants."""
    init = m.subgraph()
    for name, value in initial.items():
        init.op("ASSIGN_VARIABLE", init.op("VAR_HANDLE", shared_name=name), value)
    m.op("CALL_ONCE", init_subgraph_index=init.index)
    return [m.op("VAR_HANDLE", shared_name=name) for name in initial]


def running_sum(m):
    (total,) = variables(m, total=w(2, 13))
    updated = m.op("ADD", m.op("READ_VARIABLE", total, shape=(2, 13)), f(2, 13))
    m.op("ASSIGN_VARIABLE", total, updated)
    return updated


def ring_buffer(type):
    def make(m):
        (history,) = variables(m, history=of(type, 1, 4, 3).const)
        joined = m.op(
            "CONCATENATION", m.op("READ_VARIABLE", history, out=type, shape=(1, 4, 3)), of(type, 1, 1, 3), axis=1
        )
        m.op("ASSIGN_VARIABLE", history, m.op("SLICE", joined, [0, 1, 0], [1, 4, 3]))
        return joined

    return Case(f"a ring buffer of {type}", make)


def delay(m):
    (last,) = variables(m, last=w(5))
    previous = m.op("READ_VARIABLE", last, shape=(5,))
    m.op("ASSIGN_VARIABLE", last, f(5))
    return previous


def swap(m):
    handles = variables(m, a=w(3), b=w(3))
    a, b = (m.op("READ_VARIABLE", handle, shape=(3,)) for handle in handles)
    m.op("ASSIGN_VARIABLE", handles[0], b)
    m.op("ASSIGN_VARIABLE", handles[1], a)
    return m.op("SUB", m.op("MUL", a, f(3)), b)


def read_after_write(m):
    (count,) = variables(m, count=[5])
    for _ in range(2):
        m.op("ASSIGN_VARIABLE", count, m.op("ADD", m.op("READ_VARIABLE", count, out=I32, shape=(1,)), i32(1)))
    return m.op("NEG", m.op("READ_VARIABLE", count, out=I32, shape=(1,)))


def only_read(m):
    return m.op("MUL", m.op("READ_VARIABLE", *variables(m, gain=w(4)), shape=(4,)), f(3, 4))


def growing_variable(m):
    (log,) = variables(m, log=w(2))
    longer = m.op("CONCATENATION", m.op("READ_VARIABLE", log), f(3), axis=0, shape=())
    m.op("ASSIGN_VARIABLE", log, longer)
    return m.op("SUM", longer, [0], shape=())


def composite(m, x, decompose):
    inner = m.subgraph()
    inner.returns(*decompose(inner, inner.add(of(type_of(x), *x.shape))))
    types = [type_of(tensor) for tensor in inner.graph.outputs]
    options = {"name": "test.op", "composite_attributes": list(flexbuffers.Dumps({}))}
    return m.op("STABLEHLO_COMPOSITE", x, out=types, shape=x.shape, decomposition_subgraph_index=inner.index, **options)


def rms_norm(m, x):
    mean_square = m.op("MEAN", m.op("SQUARE", x), [-1], keep_dims=True)
    return [m.op("MUL", m.op("MUL", x, m.op("RSQRT", mean_square)), w(13))]


def nested_composites(m):
    return composite(m, m.add(f(3, 13)), lambda inner, x: [*composite(inner, x, rms_norm), inner.op("TANH", x)])


def alike(builder, tensors):
    """Inputs of a subgraph, for these arguments."""
    return [builder.add(of(type_of(tensor), *tensor.shape)) for tensor in tensors]


def carry(m, values, times, step):
    """A WHILE that counts to `times`. `step(builder, i, *values)` gives the next values."""
    condition, body = m.subgraph(), m.subgraph()
    i, limit = condition.add(i32()), condition.add(i32())
    alike(condition, values)
    condition.returns(condition.op("LESS", i, limit))
    i, limit = body.add(i32()), body.add(i32())
    body.returns(body.op("ADD", i, 1), limit, *step(body, i, *alike(body, values)))
    indices = {"cond_subgraph_index": condition.index, "body_subgraph_index": body.index}
    results = m.op("WHILE", 0, times, *values, out=[I32, I32, *map(type_of, values)], **indices)[2:]
    for result, value in zip(results, values, strict=True):
        result.shape = value.shape
    return results


def loop(m, x, times, step):
    """`step(builder, x, i)` gives the next x."""
    return carry(m, [x], times, lambda body, i, y: [step(body, y, i)])[0]


def choose(m, condition, arguments, *ways):
    """An IF. Each of the two ways is `way(builder, *arguments)`, which gives one float tensor."""
    callees = [m.subgraph(), m.subgraph()]
    for callee, way in zip(callees, ways, strict=True):
        callee.returns(way(callee, *alike(callee, arguments)))
    indices = {"then_subgraph_index": callees[0].index, "else_subgraph_index": callees[1].index}
    return m.op("IF", condition, *arguments, out=F32, shape=callees[0].graph.outputs[0].shape, **indices)


def set_by_slices(m, rows, i, row):
    """As TensorFlow's converter lowers TensorListSetItem."""
    before = m.op("SLICE", rows, [0, 0, 0], m.op("PACK", i, -1, -1), shape=rows.shape)
    after = m.op("SLICE", rows, m.op("PACK", m.op("ADD", i, 1), 0, 0), [-1, -1, -1], shape=rows.shape)
    for part in (before, after):  # or else LiteRT holds SLICE to the declared shape
        part.shape_signature = (-1, *rows.shape[1:])
    return m.op("CONCATENATION", before, m.op("EXPAND_DIMS", row, 0), after, axis=0, shape=rows.shape)


def set_by_update(m, rows, i, row):
    return m.op("DYNAMIC_UPDATE_SLICE", rows, m.op("EXPAND_DIMS", row, 0), m.op("PACK", i, 0, 0))


def recurrence(set_row, steps=5, length=5, backwards=False):
    """An RNN with float16 weights, which writes each step's state to a list of `length` rows."""

    def step(body, i, x, state, rows):
        at = body.op("SUB", length - 1, i) if backwards else i
        mixed = body.op("FULLY_CONNECTED", state, body.op("DEQUANTIZE", of(F16, 6, 6).const), None)
        state = body.op("TANH", body.op("ADD", mixed, body.op("GATHER", x, at)))
        return [x, state, set_row(body, rows, at, state)]

    def make(m):
        return carry(m, [m.add(f(length, 2, 6)), m.add(f(2, 6)), m.add(w(length, 2, 6))], steps, step)[1:]

    return Case(f"WHILE {steps} of {length} rows {set_row.__name__}" + " backwards" * backwards, make)


def list_read_in_loop(m):
    def step(body, i, rows):
        previous = body.op("GATHER", rows, body.op("FLOOR_DIV", i, 2))
        return [set_by_update(body, rows, body.op("ADD", i, 1), body.op("COS", previous))]

    return carry(m, [m.add(f(6, 2, 3))], 5, step)


def two_long_loops(m):
    def step(body, y, i):
        return body.op("ADD", body.op("COS", y), body.op("CAST", i, out=F32))

    first = loop(m, m.add(f(5)), 16, step)
    second = loop(m, m.op("NEG", f(2, 3)), 16, lambda body, y, i: body.op("SIN", y))
    return [first, second, loop(m, first, 16, lambda body, y, i: body.op("TANH", y))]


def nested_loops(m):
    """The inner loop runs as often as the outer one has so far."""
    return loop(m, m.add(f(5)), 4, lambda outer, x, i: loop(outer, x, i, lambda inner, y, _: inner.op("COS", y)))


def branch_on_counter(m):
    def step(body, x, i):
        is_even = body.op("EQUAL", body.op("FLOOR_MOD", i, 2), 0)
        return choose(body, is_even, [x], lambda b, y: b.op("SIN", y), lambda b, y: b.op("MUL", y, w(5)))

    return loop(m, m.add(f(5)), 3, step)


def constant_branch(m):
    ways = (lambda b, y: b.op("TILE", y, [2]), lambda b, y: b.op("EXP", y))
    return m.op("NEG", choose(m, [False], [m.add(f(5))], *ways), shape=(5,))


def loop_in_branch(m):
    def repeat(b, x, times):
        return loop(b, x, times, lambda body, y, _: body.op("COS", y))

    return choose(m, flags(), [m.add(f(5)), m.add(3)], repeat, lambda b, x, _: b.op("NEG", x))


def doubling_loop(m):
    return loop(m, m.add(f(2)), 3, lambda body, y, i: body.op("CONCATENATION", y, body.op("NEG", y), axis=0))


def quantised_loop(m):
    return loop(m, m.add(of(Q8, 2, 7)), 3, lambda body, y, i: body.op("MAXIMUM", y, of(Q8, 7).const))


def repeated(times):
    def make(m):
        x = loop(m, m.op("TANH", f(2, 3)), given(times), lambda body, y, i: body.op("MUL", y, w(3)))
        return m.op("ADD", x, 1.0)

    return Case(f"WHILE {times} times", make)


def growing_loop(m):
    return loop(m, m.add(f(2)), i32().within(1, 4), lambda body, y, i: body.op("CONCATENATION", y, y, axis=0))


def variable_in_loop(m):
    def step(body, y, i):
        total = body.op("VAR_HANDLE", shared_name="total")
        updated = body.op("ADD", body.op("READ_VARIABLE", total, shape=(3,)), y)
        body.op("ASSIGN_VARIABLE", total, updated)
        return body.op("TANH", updated)

    (total,) = variables(m, total=w(3))
    return [loop(m, m.add(f(3)), 3, step), m.op("READ_VARIABLE", total, shape=(3,))]


def branches(condition, otherwise, *arguments):
    def make(m):
        first, second = m.subgraph(), m.subgraph()
        first.returns(first.op("EXP", f(2, 3)))
        second.returns(second.op(otherwise, f(2, 3), *arguments))
        indices = {"then_subgraph_index": first.index, "else_subgraph_index": second.index}
        return m.op("NEG", m.op("IF", condition, f(2, 3), out=F32, **indices))

    return Case(f"IF {condition.values} EXP else {otherwise}", make)


CASES = [
    *(Case(make.__name__, make) for make in (running_sum, delay, swap, read_after_write, only_read, nested_composites)),
    ring_buffer(F32),
    ring_buffer(Q8),
    Case("a composite", lambda m: composite(m, m.add(f(2, 5, 13)), rms_norm)),
    Case("a composite that gives its input", lambda m: composite(m, m.add(f(4)), lambda inner, x: [x])).gives(np.copy),
    *(recurrence(set_row) for set_row in (set_by_slices, set_by_update)),
    recurrence(set_by_slices, steps=3, backwards=True),
    recurrence(set_by_update, steps=0),
    *(recurrence(set_row, steps=17, length=17) for set_row in (set_by_slices, set_by_update)),
    recurrence(set_by_update, steps=16, length=18, backwards=True),
    Case("two long WHILEs side by side", two_long_loops),
    *(Case(make.__name__, make) for make in (list_read_in_loop, nested_loops, branch_on_counter, constant_branch)),
    *(Case(make.__name__, make) for make in (doubling_loop, quantised_loop, variable_in_loop)),
    branches(given([True]), "ABS"),
    branches(given([False]), "ABS"),
    branches(given(True), "SOFTMAX"),
    branches(given(False), "SOFTMAX"),
    *on_cpu(
        *(Case(make.__name__, make) for make in (growing_variable, growing_loop, loop_in_branch)),
        repeated(0),
        repeated(5),
        branches(flags(), "TILE", [2, 1]),
        branches(given(False), "TILE", [2, 1]),
    ),
]
