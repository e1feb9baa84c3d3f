"""Seeded chains of array functions against NumPy. All values are small integers, so floats are exact too."""

import numpy as np
import pytest

import glinfer
from glinfer.pipelines import xp
from support.array_programs import ARRAYS, assert_as_numpy, batches, evaluate, folded, on_gpu
from support.gpu import share

STEPS = [
    *("x = x + y", "x = x * y % 11", "x = xp.maximum(x, y)", "x = xp.where(x > y, x, -y)", "x = x // 2", "x -= y"),
    *("x, y = y, x", "y = x", "y = x * 1", "x = xp.astype(x, xp.{type})", "x = xp.clip(x, -3, 4)", "x = x @ x.mT % 7"),
    *("x = xp.sum(x, axis={axis})", "x = xp.min(x, axis={axis}, keepdims=True)", "y = xp.argmax(x, axis={axis})"),
    *("x = xp.cumulative_sum(x, axis={axis})", "x = xp.sort(x, axis={axis})", "x = xp.flip(x, axis={axis})"),
    *("x = xp.roll(x, {n}, axis={axis})", "x = xp.moveaxis(x, {axis}, 0) * 1", "x = xp.take(x, k, axis={axis})"),
    *("x = xp.concat([x, y], axis={axis})", "x = xp.stack([x, y], axis={axis})", "x = xp.repeat(x, 2, axis={axis})"),
    *("x = x[{key}]", "y = x[{key}]", "x[{key}] = {n}", "x[{key}] += 1", "x[{key}] = y", "x[x > {n}] = 0"),
    *("x = xp.reshape(x, (-1, {n}), copy=True)", "x = xp.tril(x)", "x = xp.diff(x, axis={axis})"),
    *(
        "y = xp.moveaxis(x, {axis}, 0)",
        "y = xp.flip(x, axis={axis})",
        "y[{key}] = {n}",
        "y *= 2",
        "x[{key}] = x[{key}]",
    ),
]
KEY_PARTS = ["0", "-1", ":", "1:", "::-1", "::2", ":2", "None", "...", "k[:2]"]


def random_program(seed):
    """Steps that NumPy refuses are drawn again, and so are those that leave an array empty, large or without axes."""
    rng = np.random.default_rng(seed)
    steps = ["x = xp.astype(i, xp.float32)" if seed % 2 else "x = i", "y = j"]
    while len(steps) < 10:
        step = rng.choice(STEPS).format(
            axis=rng.integers(-3, 3),
            n=rng.integers(1, 6),
            key=", ".join(rng.choice(KEY_PARTS, rng.integers(1, 4))),
            type=rng.choice(["int32", "float32"]),
        )
        try:
            arrays = evaluate("; ".join([*steps, step, "x, y"]), np, ARRAYS)
        except (ValueError, IndexError, TypeError):
            continue
        if all(0 < array.ndim < 6 and 0 < array.size < 200 for array in arrays):
            steps.append(step)
    return "; ".join([*steps, "x, y"])


def test_random_programs_are_folded_as_numpy_computes():
    for program in map(random_program, range(100)):
        assert_as_numpy(program, folded(program))


@pytest.mark.parametrize("seeds", batches(share(range(200), 60), 4), ids=str)
def test_random_programs_on_the_gpu(context, seeds):
    programs = [*map(random_program, seeds)]
    for program, got in zip(programs, on_gpu(context, programs), strict=True):
        assert_as_numpy(program, got)


EFFECTS = [
    *("a[{key}] = {n}", "a[{key}] += 1", "a += b", "b = a[::-1]", "b = s.value", "b[{key}] = {n}", "b = b * 2 % 5"),
    *(
        "s.value = b",
        "s.value += a",
        "s.value[{key}] = {n}",
        "s.value[{key}] += a[{key}]",
        "s.reset()",
        "t.value = s.value",
    ),
    "b = cond(a[0, 0] > {n}, lambda: s.value + 1, lambda: t.value * 1)",
    "cond(b[1, 1] > {n}, s.reset, lambda: setattr(t, 'value', a))",
    "cond(a[2, 0] > {n}, lambda: t.value.__setitem__(0, {n}), lambda: None)",
]


def run_with_effects(seed, wrap):
    """A function that changes its argument and two states, and all that shows after each of three calls."""
    rng, s, t = np.random.default_rng(seed), glinfer.State(np.ones((3, 4))), glinfer.State(np.zeros((3, 4)))
    steps = [rng.choice(EFFECTS).format(key=rng.choice(KEY_PARTS[:7]), n=rng.integers(1, 6)) for _ in range(7)]

    def function(a):
        exec("\n".join(steps), scope := {"a": a, "b": a * 1, "s": s, "t": t, "cond": glinfer.cond, "xp": xp})
        return scope["b"]

    call, argument = wrap(function), np.arange(12, dtype=np.float32).reshape(3, 4) % 7
    return steps, [[np.array(each).tolist() for each in (call(argument), argument, s.value, t.value)] for _ in range(3)]


@pytest.mark.parametrize("seed", share(range(400), 30))
def test_random_side_effects_are_those_of_the_function_on_numpy(pipeline, seed):
    try:
        got = run_with_effects(seed, pipeline)
    except glinfer.GlinferError as error:
        assert "would depend on the side" in str(error)
    else:
        assert got == run_with_effects(seed, lambda function: function)
