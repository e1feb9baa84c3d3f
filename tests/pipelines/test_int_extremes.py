"""NVIDIA's compiler may drop a negation from the min, max or abs of ints. Bools are such ints too."""

import numpy as np
import pytest

CASES = {
    "all of a short row": lambda xp, a, b, c: xp.all(a > -6, axis=1),
    "any of a short row": lambda xp, a, b, c: xp.any(a > 6, axis=1),
    "any of a longer row": lambda xp, a, b, c: xp.any(xp.concat([a, b], axis=1) > 7, axis=1),
    "all of a column": lambda xp, a, b, c: xp.all(a.reshape(8, -1) > -8, axis=0),
    "or": lambda xp, a, b, c: (a > 5) | (b > 5) | (c > 5),
    "minimum": lambda xp, a, b, c: xp.minimum(xp.minimum(-a, -b), -c),
    "maximum": lambda xp, a, b, c: xp.maximum(xp.maximum(a, -a), b),
    "clip": lambda xp, a, b, c: xp.clip(xp.maximum(-a, -b), 0, 5),
    "abs": lambda xp, a, b, c: xp.cumulative_sum(abs(xp.astype(a.reshape(8, -1) > 0, np.int32)), axis=1),
    "max of a row": lambda xp, a, b, c: xp.max(-a.reshape(16, -1), axis=1),
    "argmin of a row": lambda xp, a, b, c: xp.argmin(-a.reshape(2, -1), axis=1),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_negated_ints_keep_their_signs(pipeline, case):
    arrays = np.random.default_rng(0).integers(-9, 10, (3, 96, 4), np.int32)
    run = pipeline(lambda a, b, c: case(a.__array_namespace__(), a, b, c))
    np.testing.assert_array_equal(run(*arrays), case(np, *arrays))
