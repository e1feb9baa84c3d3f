"""`scan` and `map`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glinfer
from glinfer import ArgumentError, DeviceLimits, OpError, State, StateError, cond, scan
from glinfer.native.plans import read_plans
from glinfer.pipelines.structures import flatten

RANDOM = np.random.default_rng(5)
WEIGHTS = RANDOM.normal(size=(6, 6)).astype(np.float32) / 3


def recurrence(xs):
    def step(hidden, x):
        hidden = np.tanh(hidden @ WEIGHTS + x)
        return hidden, {"hidden": hidden, "sum": hidden.sum()}

    return scan(step, np.zeros(6, np.float32), xs)


def swapping(xs):
    return scan(lambda pair, x: ((pair[1], pair[0] + x), pair[0]), (xs[0], xs[0] * 2), xs)


def nested(xs):
    def step(total, row):
        total, running = scan(lambda so_far, x: (so_far * 0.5 + x * xs[0, 0], so_far), total, row)
        return total, running

    return scan(step, np.float32(1), xs)


def branching(xs):
    def step(hidden, x):
        return cond(x[0] > 0, lambda: hidden @ WEIGHTS + x, lambda: hidden - x), None

    return [cond(xs[0, i] > 0, lambda: scan(step, xs[0], xs)[0], lambda: xs[0] * 2) for i in range(3)]


def counting(xs):
    xp = xs.__array_namespace__()
    return scan(lambda count, _: (count + 3, count % 4 == 0), xp.astype(xs[0, 0] * 0, xp.int32), length=len(xs))


def in_any_order(xs):
    def step(carry, x):
        pair = cond(x[0] > 0, lambda: {"a": x, "b": carry["a"]}, lambda: {"b": -x, "a": carry["b"]})
        return {"b": pair["b"], "a": pair["a"] + 1}, None

    last, _ = scan(step, {"a": xs[0], "b": xs[0] * 2}, xs)
    return last["a"], last["b"]


def in_place(xs):
    def step(total, x):
        x *= 2
        total += x
        return total, total

    return scan(step, xs[0], xs), xs


def mapped(xs):
    return np.exp(glinfer.map(lambda pair: pair[0] @ WEIGHTS - pair[1], (xs, xs[:, 0]))) * 2 + 1


@pytest.mark.parametrize("length", [1, 4, 7])
@pytest.mark.parametrize(
    "function", [recurrence, swapping, nested, branching, counting, in_any_order, in_place, mapped]
)
def test_loops_agree_with_python(pipeline, function, length):
    xs = RANDOM.normal(size=(length, 6)).astype(np.float32)
    xs[0, :2] = 1, -1
    run = pipeline(function, limits=DeviceLimits())
    run(xs * 3)
    for got, expected in zip(flatten(run(xs)), flatten(function(xs)), strict=True):
        assert got.shape == np.shape(expected)
        assert_allclose(got.numpy(), expected, rtol=1e-4, atol=1e-5)


def test_a_plan_does_not_grow_with_the_length(pipeline, tmp_path):
    run, steps = pipeline(recurrence), []
    for length in (10, 1000):
        run.save(tmp_path / "plan.glplan", np.zeros((length, 6), np.float32))
        steps.append(len(read_plans((tmp_path / "plan.glplan").read_bytes())[0].steps))
    assert steps[0] == steps[1] < 16
    xs = RANDOM.normal(size=(1000, 6)).astype(np.float32)
    assert_allclose(run(xs)[1]["hidden"].numpy(), recurrence(xs)[1]["hidden"], atol=1e-4)
    assert run.report().dispatches > 1000


def test_the_body_takes_parameters_and_reads_states(pipeline):
    offset = State(2.0)
    run = pipeline(lambda xs, gain: glinfer.map(lambda x: x * gain + offset.value, xs))
    assert_array_equal(run(np.float32([1, 2, 3]), 3.0).numpy(), [5, 8, 11])
    offset.value = 0
    assert_array_equal(run(np.float32([1, 2, 3]), -1.0).numpy(), [-1, -2, -3])


def test_an_index_out_of_range_in_a_body_raises(pipeline):
    run = pipeline(lambda table, indices: glinfer.map(lambda i: table[i], indices))
    assert_array_equal(run(np.float32([5, 6]), np.int32([1, 0, -1])).numpy(), [6, 5, 6])
    with pytest.raises(OpError, match="expected indices"):
        run(np.float32([5, 6]), np.int32([1, 2, 0])).numpy()


KEPT, TOTAL = [], State(0.0)


def assigning(x):
    TOTAL.value = x.sum()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda xs: scan(lambda c, x: (x[:2], None), xs[0], xs), r"carry as float32 \(3,\).* but got float32 \(2,\)"),
        (lambda xs: scan(lambda c, x: (c + x, None), np.zeros(3, np.int32), xs), "as int32"),
        (lambda xs: scan(lambda c, x: c, xs[0], xs), r"a pair \(carry, y\)"),
        (lambda xs: scan(lambda c, x: (c, x), None, (xs, xs.T)), r"one length .* \(2, 3\), \(3, 2\)"),
        (lambda xs: scan(lambda c, x: (c, x), xs), "no array"),
        (lambda xs: scan(lambda c, x: (c, x), xs, length=xs.argmax()), "a length that is known"),
        (lambda xs: glinfer.map(assigning, xs), "cannot assign a State"),
        (lambda xs: glinfer.map(lambda x: KEPT.append(x), xs), "changes KEPT"),
        (lambda xs: glinfer.map(lambda x: xs.__setitem__(0, x), xs), "cannot change an array from outside"),
    ],
)
def test_refusals(pipeline, function, message):
    with pytest.raises(ArgumentError, match=message):
        pipeline(function)(np.ones((2, 3), np.float32))


def test_an_array_of_the_body_cannot_be_used_after_it(pipeline):
    def leak(xs):
        kept = iter([[]])
        box = next(kept)
        glinfer.map(lambda x, add=box.append: add(x * 2) or x, xs)
        return box[0] + 1

    with pytest.raises(StateError, match="outside the call that made it"):
        pipeline(leak)(np.ones((2, 3), np.float32))


def test_maps_after_a_loop_run_inside_it_unless_they_are_switched_off(pipeline, monkeypatch):
    def function(xs):
        return glinfer.map(lambda x: x[::-1], xs) * 2 + 1

    xs, dispatches = RANDOM.random((5, 6), np.float32), []
    for disabled in ("", "loop_maps"):
        monkeypatch.setenv("GLINFER_DISABLE", disabled)
        run = pipeline(function)
        assert_allclose(run(xs), xs[:, ::-1] * 2 + 1, 1e-6)
        dispatches.append(run.report().dispatches)
    assert dispatches[0] < dispatches[1]
