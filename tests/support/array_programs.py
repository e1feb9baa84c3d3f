"""Programs over arrays, as text that runs on NumPy, on traced constants and on the GPU.

A program is statements and a last expression, joined by "; ". It sees `xp` and its own copies of `ARRAYS`.
"""

import re
import warnings

import numpy as np

import glinfer
from glinfer.pipelines import xp
from glinfer.pipelines.dtypes import stored_type

from .gl_layouts import random_values

_SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, -2.5, 3, 1e-5, 50, -1e10])

ARRAYS = {
    "f": random_values("float32", (2, 3, 5)) * 3,
    "g": random_values("float32", (3, 1), 1) * 2,
    "v": random_values("float32", 5, 2),
    "s": np.array(0.75, np.float32),
    "h": random_values("float16", (3, 5), 3),
    "special": _SPECIAL,
    "gaps": np.float32([[1, np.nan, 3, np.nan, 0], [4, -np.inf, 2, 4, 1], [np.nan, 7, np.inf, 0, -1]]),
    "i": random_values("int32", (2, 3, 5), 4) % 19 - 9,
    "j": np.int32([[2], [1], [3]]),
    "n": np.array(-2, np.int32),
    "wide": np.int32([2**31 - 1, -(2**31), 2**24 + 1, -(2**24) - 1, 0]),
    "k": np.int32([1, -1, 0, 1]),
    "u": random_values("uint8", (3, 5), 5),
    "c": random_values("int8", (3, 5), 6),
    "w": random_values("int32", 5, 7).astype(np.uint16),
    "b": random_values("float32", (2, 3, 5), 8) > 0,
    "p": np.array([True, False, False, True, True]),
    "t": np.array(True),
}


def _names(program):
    return set(re.findall(r"\w+", program)) & ARRAYS.keys()


def evaluate(program, namespace, arrays):
    *statements, last = program.split("; ")
    scope = {"xp": namespace, "np": np} | {name: arrays[name].copy() for name in _names(program)}
    exec("\n".join(statements), scope)
    return eval(last, scope)


def folded(program):
    return evaluate(program, xp, {name: xp.asarray(ARRAYS[name]) for name in _names(program)})


def on_gpu(context, programs, **options):
    """All in one pipeline, since each pipeline costs shaders."""
    arrays = {name: ARRAYS[name] for name in sorted(set().union(*map(_names, programs)))}

    def all_of_them(**traced):
        return [evaluate(program, xp, traced) for program in programs]

    with glinfer.pipeline(all_of_them, context=context, cache_dir=None, **options) as pipeline:
        return pipeline.run((), arrays, None, on_host=True)


def assert_as_numpy(program, got):
    with warnings.catch_warnings(action="ignore"):
        want = evaluate(program, np, ARRAYS)
    pairs = zip(got, want, strict=True) if isinstance(want, list | tuple) else [(got, want)]
    for mine, theirs in (map(np.asarray, pair) for pair in pairs):
        assert (mine.shape, stored_type(mine.dtype)) == (theirs.shape, stored_type(theirs.dtype)), program
        if mine.dtype.kind == "f":
            tolerance = 2e-3 if mine.dtype == np.float16 else 1e-5
            np.testing.assert_allclose(mine, theirs.astype(mine.dtype), tolerance, tolerance / 10, err_msg=program)
        else:
            np.testing.assert_array_equal(mine, theirs.astype(mine.dtype), program)


def batches(programs, size=12):
    return [programs[first : first + size] for first in range(0, len(programs), size)]
