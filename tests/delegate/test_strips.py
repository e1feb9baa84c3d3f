"""A large window on its own gives each thread a strip of rows, and a large 1×1 convolution leaves it on its own."""

from dataclasses import replace

import pytest

import glinfer
from glinfer import DeviceLimits
from glinfer.delegate.compiler.kernels import window
from support.cases import CASES, Case, check
from support.gpu import plans_for
from support.networks import NETWORKS, conv, depthwise
from support.operands import f

ONE_UNIT = DeviceLimits(compute_units=1, family="desktop")
WINDOW_CASES = [
    case for case in CASES if case.name.startswith(("DEPTHWISE_CONV_2D", "MAX_POOL_2D")) and not case.cpu_only
]


def steps_with_strips(context, case, limits=ONE_UNIT):
    """Also checks the result."""
    with glinfer.GpuDelegate(context, limits=limits, cache_dir=None) as gpu:
        check(case, [gpu])
        return [step for step in gpu.loaded()[0].steps if step.program and "tap_at(" in step.program.source]


@pytest.mark.parametrize("family", ["desktop", "adreno"])
def test_each_kind_of_window_takes_strips(context, family):
    limits = replace(ONE_UNIT, family=family, registers=96)
    assert len(steps_with_strips(context, NETWORKS["lone_windows"], limits)) == 5


def test_strips_of_a_tensor_that_is_larger_than_a_block(context):
    case = Case("", lambda m: m.op("ADD", depthwise(m, m.add(f(1, 601, 21, 12)), stride=2), f(1, 301, 11, 12)))
    assert len(steps_with_strips(context, case, replace(ONE_UNIT, max_block_bytes=1 << 17))) > 4


@pytest.mark.slow
@pytest.mark.parametrize("case", WINDOW_CASES, ids=str)
@pytest.mark.parametrize("family", ["desktop", "mali"])
def test_the_op_cases_with_strips_at_any_size(context, monkeypatch, case, family):
    monkeypatch.setattr(window, "_LEAST_THREADS_A_UNIT", 1)
    steps_with_strips(context, case, replace(ONE_UNIT, family=family))


def block(height):
    return Case("", lambda m: conv(m, depthwise(m, conv(m, m.add(f(1, height, 16, 32)), 192, activation="RELU6")), 32))


@pytest.mark.parametrize(
    ("height", "limits", "dispatches"),
    [(4, ONE_UNIT, 2), (16, ONE_UNIT, 3), (64, ONE_UNIT, 2), (16, replace(ONE_UNIT, family="adreno"), 3)],
    ids=["small", "large", "larger than the cache", "on a phone"],
)
def test_a_block_is_unfused_only_where_its_arithmetic_sets_the_pace(height, limits, dispatches):
    (plan,) = plans_for(block(height).content, limits)
    assert len(plan.steps) == dispatches
