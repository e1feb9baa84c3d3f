"""A convolution with a wide window and few outputs computes neighbouring results as the channels of one."""

from dataclasses import replace

import pytest

from glinfer import DeviceLimits
from glinfer.delegate.compiler.passes import patterns
from support.cases import Case
from support.gpu import check_on_gpu, plans_for
from support.models import VALID, type_of
from support.networks import conv
from support.operands import bias_for, f, of, quantised, w, weights

DESKTOP = DeviceLimits(compute_units=1, family="desktop")


def in_int8(m):
    x, filters = m.add(of(quantised("int8", 1 / 128, 5), 1, 9, 23, 3)), weights("int8", 3, 5, 5, 3, axis=0)
    return m.op("CONV_2D", x, filters, bias_for(of(type_of(x)), filters, 3), out=quantised("int8", 1 / 16, -3))


CASES = [
    Case("one output", lambda m: conv(m, m.add(f(2, 7, 21, 6)), 1, 5)),
    Case("three outputs", lambda m: conv(m, m.add(f(1, 12, 30, 8)), 3, 9, padding=VALID, activation="RELU")),
    Case("eight outputs", lambda m: conv(m, m.add(f(1, 10, 19, 3)), 8, 6)),
    Case("wider than the image", lambda m: m.op("CONV_2D", f(1, 5, 16, 2), w(5, 3, 39, 2), w(5))),
    Case("padded", lambda m: conv(m, m.op("PAD", f(1, 6, 17, 4), [[0, 0], [1, 0], [7, 2], [0, 0]]), 4, 5)),
    Case("int8", in_int8),
]


def programs(case, limits=DESKTOP):
    return [step.program for plan in plans_for(case.content, limits) for step in plan.steps]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_results_are_right_at_any_width(context, monkeypatch, case):
    plain = programs(case)
    monkeypatch.setattr(patterns, "_LEAST_LOADS_A_RESULT", 1)
    monkeypatch.setattr(patterns, "_LEAST_LOADS", 1)
    assert programs(case) != plain
    check_on_gpu(case, context, limits=DESKTOP)


def test_an_image_that_is_larger_than_a_block(context, monkeypatch):
    monkeypatch.setattr(patterns, "_LEAST_LOADS_A_RESULT", 1)
    monkeypatch.setattr(patterns, "_LEAST_LOADS", 1)
    case = Case("", lambda m: conv(m, m.add(f(1, 150, 71, 4)), 3, 5))
    assert check_on_gpu(case, context, limits=replace(DESKTOP, max_block_bytes=1 << 16)).dispatches > 4


@pytest.mark.parametrize(("family", "is_taken"), [("desktop", True), ("mali", False)])
def test_it_is_taken_for_a_large_image_but_not_on_a_phone(monkeypatch, family, is_taken):
    case, limits = Case("", lambda m: conv(m, m.add(f(1, 320, 320, 8)), 3, 9)), DeviceLimits(family=family)
    usual = programs(case, limits)
    monkeypatch.setenv("GLINFER_DISABLE", "wide_windows")
    assert (programs(case, limits) != usual) == is_taken
