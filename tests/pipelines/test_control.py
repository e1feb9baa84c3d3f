"""`State` and `cond`."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glinfer
from glinfer import State, cond
from glinfer.core.errors import ArgumentError, StateError
from support.gl_layouts import random_values

X = np.float32([1, 2, 3])


def accumulator(state):
    def add(x, name=None):
        state.value += x.sum()
        return state.value

    return add


def test_a_state_lasts_across_calls_traces_and_pipelines(pipeline):
    total = State(10.0)
    add, other = pipeline(accumulator(total)), pipeline(accumulator(total))
    results = [add(X), add(X), add(X[:2]), other(X), add(X)]
    assert [result.numpy() for result in results] == [16, 22, 25, 31, 37]
    assert total.value == 37
    total.value = 100
    assert add(X).numpy() == 106
    add.reset()
    assert other(X).numpy() == 16


def test_a_reset_reaches_the_states_of_dropped_traces(pipeline):
    total = State(0.0)
    run = pipeline(lambda x, name: accumulator(total)(x) if name == "a" else x)
    for name in "abcdefghij":
        run(X, name)
    assert total.value == 6
    run.reset()
    assert total.value == 0


def test_states_of_each_type_can_be_swapped_with_no_output(pipeline):
    initials = [np.array([[0, 1, 100], [-100, 0, 5]]).astype(t) for t in ("bool", "uint8", "int16", "float16", "int32")]
    pairs = [(State(a), State(b)) for a, b in initials]

    def swap():
        for a, b in pairs:
            a.value, b.value = b.value, a.value

    assert pipeline(swap)() is None
    for (a, b), initial in zip(pairs, initials, strict=True):
        assert_array_equal(np.stack([b.value, a.value]), initial, strict=True)


def test_a_state_that_is_only_written_or_only_read(pipeline):
    last = State(np.zeros(3))
    write, read = pipeline(lambda x: setattr(last, "value", x)), pipeline(lambda: last.value)
    write(X)
    assert_array_equal([read(), read()], [X, X])


def test_the_same_function_runs_on_numpy():
    add = accumulator(total := State(1.0))
    assert [add(X), add(X), total.value] == [7, 13, 13]
    assert cond(X[0] > 0, lambda x: x, lambda x: -x, 5) == 5


def test_closing_its_context_resets_a_state(pipeline):
    total = State(1.0)
    total.value = 50
    with contextlib.closing(glinfer.Context.headless()) as other:
        assert glinfer.pipeline(accumulator(total), context=other)(X).numpy() == 56
        with pytest.raises(StateError, match="not shared"):
            pipeline(accumulator(total))(X)
    assert pipeline(accumulator(total))(X).numpy() == 7


def test_misuse_of_a_state(pipeline):
    counts = State(np.arange(3))

    for function, message in [
        (lambda x: State(0), "make it outside"),
        (lambda x: setattr(counts, "value", x), "state of int64, but got float32"),
        (lambda x: setattr(counts, "value", [1, 2]), r"shape \(3,\), but got \(2,\)"),
    ]:
        with pytest.raises(glinfer.GlinferError, match=message):
            pipeline(function)(X)
    with pytest.raises(ArgumentError, match="fit uint8"):
        State(np.uint8(0)).value = 256


def nested(count):
    def function(x, a, b):
        def taken(x):
            count.value += 1
            return cond(b > 0, lambda: {"y": x @ x, "n": 1}, counted)

        def counted():
            count.value = count.value * 10
            return {"y": x.T, "n": 2}

        return cond(a > 0, taken, lambda x: {"y": x - x.sum(), "n": count.value}, x)

    return function


@pytest.mark.parametrize("disabled", ["", "guards"])
def test_nested_branches_with_states(pipeline, monkeypatch, disabled):
    monkeypatch.setenv("GLINFER_DISABLE", disabled)
    x, on_gpu, on_host = random_values("float32", (4, 4)), State(0), State(0)
    run = pipeline(nested(on_gpu))
    for a, b in ((1, 1), (0, 1), (1, 0), (0, 0), (1, 1)):
        got, want = run(x, a, b), nested(on_host)(x, a, b)
        assert_allclose(got["y"], want["y"], 1e-5, 1e-6)
        assert (got["n"].numpy(), on_gpu.value) == (want["n"], on_host.value)
    (loaded,) = run._programs.values.values()
    (executable,) = loaded.compiled.values.values()
    assert any(step.indirect for step in executable.current.steps) != bool(disabled)


def test_a_known_condition_traces_one_side(pipeline):
    assert_array_equal(pipeline(lambda x: cond(x.shape[0] > 5, lambda: x[5], lambda: x))(X), X)


def test_misuse_of_cond(pipeline):
    def change(x):
        x[0] = 1

    for function, message in [
        (lambda x: cond(x > 0, lambda: x, lambda: x), r"xp\.any"),
        (lambda x: cond(x[0], lambda: x, lambda: x[1:]), r"\(3,\) and \(2,\)"),
        (lambda x: cond(x[0], lambda: x, lambda: (x, x)), "both sides"),
        (lambda x: cond(x[0], change, change, x), "change a copy"),
        (lambda x: cond(x[0], lambda: change(x[1:]), lambda: None), "change a copy"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            pipeline(function)(X)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_large_state_keeps_every_bit(context, dtype):
    x = np.random.default_rng(0).integers(2**23, 2**30, (99, 101, 3), np.int32).view(dtype)
    last = State(np.zeros_like(x))

    def delayed(x):
        before, last.value = last.value, x[::-1]
        return before[::-1]

    with glinfer.pipeline(delayed, context=context) as run:
        assert_array_equal(run(x), 0)
        assert_array_equal(run(np.zeros_like(x)), x)
