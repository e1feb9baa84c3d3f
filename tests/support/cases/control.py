"""Subgraphs and resource variables."""

import numpy as np
from flatbuffers import flexbuffers

from ..models import type_of
from ..operands import F32, I32, Q8, f, flags, given, i32, of, w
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


def loop(m, x, times, step):
    """`step(builder, x, i)` gives the next x."""
    condition, body = m.subgraph(), m.subgraph()
    i, _, limit = map(condition.add, (i32(), f(*x.shape), i32()))
    condition.returns(condition.op("LESS", i, limit))
    i, y, limit = map(body.add, (i32(), f(*x.shape), i32()))
    body.returns(body.op("ADD", i, 1), step(body, y, i), limit)
    indices = {"cond_subgraph_index": condition.index, "body_subgraph_index": body.index}
    return m.op("WHILE", 0, x, times, out=[I32, F32, I32], **indices)[1]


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
    *on_cpu(
        *(Case(make.__name__, make) for make in (growing_variable, growing_loop, variable_in_loop)),
        repeated(0),
        repeated(5),
        branches(given([True]), "ABS"),
        branches(given([False]), "ABS"),
        branches(flags(), "TILE", [2, 1]),
        branches(given(False), "TILE", [2, 1]),
    ),
]
