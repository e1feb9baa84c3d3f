"""Masks and counts stay exact, and large values stay finite, whatever faster arithmetic is at hand."""

import numpy as np
import pytest

from glinfer import DeviceLimits
from support.cases import Case
from support.cases.case import op
from support.gpu import check_on_gpu, plans_for
from support.networks import conv
from support.operands import BOOL, I32, f, given, w
from support.oracle import HALF_TOLERANCE

LOWEST = float(np.finfo(np.float32).min)
PADDED = np.arange(16).reshape(1, 16, 1) == 5


def scores(m):
    return m.op("BATCH_MATMUL", f(1, 16, 8), f(1, 8, 12))


def by_hand(m, x):
    powers = m.op("EXP", m.op("SUB", x, m.op("REDUCE_MAX", x, [2], keep_dims=True)))
    return m.op("DIV", powers, m.op("SUM", powers, [2], keep_dims=True))


MASKS = {
    "a constant": lambda m, low: m.op("ADD", scores(m), np.float32(PADDED * low)),
    "an input": lambda m, low: m.op("ADD", scores(m), given(np.float32(PADDED * low))),
    "a product": lambda m, low: m.op("ADD", scores(m), m.op("MUL", given(np.float32(PADDED)), low)),
    "a choice": lambda m, low: m.op("SELECT_V2", given(PADDED), low, scores(m)),
}
READERS = {
    "softmax": lambda m, x: m.op("SOFTMAX", x),
    "log softmax": lambda m, x: m.op("LOG_SOFTMAX", m.op("TRANSPOSE", x, [1, 0, 2])),
    "softmax by hand": by_hand,
}


@pytest.mark.parametrize("low", [-1e4, -1e9, LOWEST])
@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("mask", MASKS)
def test_a_masked_row_in_float16(context, every_size_is_halved, mask, reader, low):
    case = Case("", lambda m: READERS[reader](m, MASKS[mask](m, low)))
    check_on_gpu(case, context, HALF_TOLERANCE, precision="float16")


def test_a_large_constant_keeps_what_follows_in_float32(context, every_size_is_halved):
    def scaled_up_and_down(m):
        return m.op("MUL", conv(m, conv(m, m.op("MUL", conv(m, m.add(f(1, 6, 6, 4)), 4, 3), 1e6), 4, 3), 4, 3), 1e-6)

    check_on_gpu(Case("", scaled_up_and_down), context, HALF_TOLERANCE, precision="float16")


HOLED = np.ones((1, 64, 64, 16), np.float32)
HOLED[:, 20:36, 21:35] = 0
FILTERS = {
    "ones": np.ones((16, 3, 3, 16), np.float32),
    "a box": np.full((16, 3, 3, 16), 1 / 144, np.float32),
    "edges": np.broadcast_to(np.float32([-1, 0, 1])[:, None], (16, 3, 3, 16)),
    "random": w(16, 3, 3, 16),
}


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("name", FILTERS)
def test_a_hole_stays_empty_through_two_convolutions(context, every_size_is_halved, name, precision):
    def thresholds(m):
        x = m.add(given(HOLED))
        for _ in range(2):
            x = m.op("CONV_2D", x, FILTERS[name], np.zeros(16, np.float32))
        return m.op("CAST", m.op("SLICE", x, [0, 22, 23, 0], [1, 12, 10, 16]), out=BOOL)

    check_on_gpu(Case("", thresholds).gives(lambda _: np.zeros((1, 12, 10, 16), bool)), context, precision=precision)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_counts_are_exact_whoever_reads_them(context, every_size_is_halved, precision):
    def counts(m):
        x = m.op("CONV_2D", given(HOLED * 33), FILTERS["ones"], np.zeros(16, np.float32))
        return [m.op("GREATER", x, 0.0), m.op("CAST", x, out=I32), m.op("TRANSPOSE", x, [0, 2, 1, 3])]

    check_on_gpu(Case("", counts), context, tolerance=0, precision=precision)


def test_learned_layers_before_a_threshold_keep_winograds_method():
    def network(m):
        return m.op("GREATER", conv(m, conv(m, m.add(f(1, 48, 48, 16)), 16, 3), 16, 3), 0.0)

    (plan,) = plans_for(Case("", network).content, DeviceLimits(family="desktop"))
    assert ["transform_run" in step.program.source for step in plan.steps] == [True, False]


def test_the_mean_of_a_4k_frame_of_integers(context):
    case = op("MEAN", given(np.full((2160, 3840, 1), 2_000_000_001, np.int32)), [0, 1, 2])
    case.runs[1:] = []
    check_on_gpu(case, context)


@pytest.mark.parametrize("product", ["MUL", "BATCH_MATMUL"])
def test_rotary_angles_stay_float32(context, every_size_is_halved, product):
    def rotary(m):
        positions = m.op("MUL", given(np.arange(4096, dtype=np.float32).reshape(1, -1, 1)), 0.5)
        angles = m.op(product, positions, np.float32(1e4 ** -np.linspace(0, 1, 8)).reshape(1, 1, 8))
        both = m.op("CONCATENATION", angles, angles, axis=2)
        return [m.op("SIN", both), m.op("COS", both)]

    check_on_gpu(Case("", rotary), context, HALF_TOLERANCE, precision="float16")


@pytest.mark.parametrize("before", ["RELU", "RELU6", "RELU_N1_TO_1"])
@pytest.mark.parametrize(("kind", "bound"), [("MINIMUM", -0.5), ("MINIMUM", -2.0), ("MAXIMUM", 7.0)])
def test_a_bound_beyond_the_range_of_an_activation_wins(context, before, kind, bound):
    """NVIDIA's compiler took min(max(x, 0), -0.5) for a clamp."""
    case = Case("", lambda m: m.op(kind, conv(m, m.add(f(1, 6, 6, 4)), 4, 3, activation=before), bound))
    check_on_gpu(case, context)
