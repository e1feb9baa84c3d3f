"""Chains of bounds with literals, which a driver's compiler rewrites as clamps. NVIDIA's gets some of them wrong."""

import itertools

import numpy as np
import pytest

from support.gpu import on_gpu, share
from support.operands import given

VALUES = np.float32([-9, -2, -0.75, -0.25, 0, 0.25, 0.75, 1.5, 4, 6.5, 9, 0.5])
#: An op, its constant operands, and the same in NumPy.
STEPS = {
    **{f"min {bound}": ("MINIMUM", [bound], lambda x, b=bound: np.minimum(x, b)) for bound in (-0.5, 0.0, 1.0, 2.0)},
    **{f"max {bound}": ("MAXIMUM", [bound], lambda x, b=bound: np.maximum(x, b)) for bound in (-0.5, 0.0, 1.0, 7.0)},
    "relu": ("RELU", [], lambda x: np.maximum(x, 0)),
    "relu6": ("RELU6", [], lambda x: np.clip(x, 0, 6)),
    "relu -1 to 1": ("RELU_N1_TO_1", [], lambda x: np.clip(x, -1, 1)),
    "relu 0 to 1": ("RELU_0_TO_1", [], lambda x: np.clip(x, 0, 1)),
    "negate": ("NEG", [], np.negative),
    "abs": ("ABS", [], np.abs),
    "subtract 2": ("SUB", [2.0], lambda x: x - 2),
    "times -2": ("MUL", [-2.0], lambda x: x * -2),
}
BEGINNINGS = [(name,) for name in STEPS] + list(itertools.product(STEPS, repeat=2))


@pytest.mark.parametrize("beginning", [("relu",), *share(BEGINNINGS, 100)], ids=", ".join)
def test_each_step_after_these_is_exact(context, beginning):
    def build(m):
        results = []
        for last in STEPS:
            x = m.add(given(VALUES))
            for kind, constants, _ in (STEPS[name] for name in (*beginning, last)):
                x = m.op(kind, x, *constants)
            results.append(x)
        return results

    for last, got in zip(STEPS, on_gpu(context, build), strict=True):
        want = VALUES
        for name in (*beginning, last):
            want = STEPS[name][2](want)
        assert got.tolist() == want.tolist(), last
