"""Where GLSL's own functions are undefined or coarse. The judge is NumPy in float64, value by value."""

import numpy as np
import pytest

from support.gpu import on_gpu
from support.operands import I32, given

RNG = np.random.default_rng(0)
TINY = np.geomspace(1e-30, 0.5, 200)
HUGE = np.geomspace(1, 3e38, 2000)
SPECIAL = [0.0, 1.0, -1.0, 2.5, -2.5, 3.0, -17.0, 40.0, np.inf, -np.inf]


def both_signs(*parts):
    values = np.concatenate(parts)
    return np.concatenate([values, -values])


def all_pairs(values):
    return [axis.ravel() for axis in np.meshgrid(values, values)]


def compute(context, kind, *inputs, **options):
    return on_gpu(context, lambda m: m.op(kind, *map(given, inputs), **options))[0]


def assert_close(context, kind, judge, *inputs, relative=0.0, absolute=0.0):
    inputs = [np.float32(values) for values in inputs]
    with np.errstate(all="ignore"):
        want = np.float32(judge(*map(np.float64, inputs)))
    np.testing.assert_allclose(compute(context, kind, *inputs), want, rtol=relative, atol=absolute)


@pytest.mark.parametrize(("kind", "judge"), [("SIN", np.sin), ("COS", np.cos)])
def test_sine_and_cosine_of_any_float(gl, kind, judge):
    angles = both_signs(TINY, HUGE, np.linspace(0, 7, 500), [np.inf])
    assert_close(gl, kind, judge, angles, absolute=4e-7)


@pytest.mark.parametrize(
    ("kind", "judge", "values"),
    [
        ("SIN", np.sin, both_signs(TINY)),
        ("TANH", np.tanh, both_signs(TINY, HUGE)),
        ("ELU", lambda x: np.where(x < 0, np.expm1(x), x), both_signs(TINY, HUGE)),
        ("LOG", np.log, [*(1 + both_signs(np.geomspace(1e-7, 0.9, 300))), *HUGE, *TINY, *SPECIAL]),
        ("SQRT", np.sqrt, SPECIAL),
        ("RSQRT", lambda x: 1 / np.sqrt(x), SPECIAL),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_small_results_keep_their_digits_and_the_ends_are_as_in_c(context, kind, judge, values):
    assert_close(context, kind, judge, values, relative=4e-6)


def test_atan2_in_every_octant_and_on_the_axes(context):
    assert_close(context, "ATAN2", np.arctan2, *all_pairs([*SPECIAL, -0.0, *RNG.normal(size=30), 1e-9]), relative=1e-6)


def test_powers_of_any_sign(context):
    assert_close(context, "POW", np.power, *all_pairs([*SPECIAL, 0.5, -0.5, 1.0001]), relative=3e-5)


def test_small_whole_powers_are_exact(context):
    assert_close(context, "POW", np.power, *all_pairs(np.arange(8)))


def test_whole_quotients_are_exact(context):
    quotients, divisors = all_pairs(both_signs(np.arange(1, 120)))
    assert_close(context, "DIV", np.divide, quotients * divisors, divisors)


def test_floor_div_and_floor_mod_at_and_beside_multiples(gl):
    quotients, divisors = map(np.float32, all_pairs(both_signs([0.1, 0.3, 1, 3, 7, 41, 49, 1000])))
    multiples = np.round(quotients) * divisors
    dividends = np.concatenate([multiples, multiples * np.float32(1 + 2**-23), multiples * np.float32(1 - 2**-23)])
    assert_close(gl, "FLOOR_DIV", np.floor_divide, dividends, np.tile(divisors, 3))
    assert_close(gl, "FLOOR_MOD", np.mod, dividends, np.tile(divisors, 3))


def test_floor_mod_of_any_float(context):
    dividends = both_signs(HUGE, [0, 1, np.inf])
    assert_close(context, "FLOOR_MOD", np.mod, dividends, RNG.choice([0.7, -3, 1e-9, 1e20, 0], len(dividends)))


@pytest.mark.parametrize(
    ("kind", "judge"), [("DIV", lambda a, b: np.trunc(a / b)), ("FLOOR_DIV", np.floor_divide), ("FLOOR_MOD", np.mod)]
)
def test_integer_division_of_any_sign(gl, kind, judge):
    a, b = all_pairs(np.int64([0, 1, 2, -2, 7, -7, 2**24 + 1, 2**31 - 1, -(2**31)]))
    a, b = a[b != 0], b[b != 0]
    np.testing.assert_array_equal(compute(gl, kind, np.int32(a), np.int32(b)), judge(a, b))


def test_integer_powers_wrap(context):
    bases, exponents = np.int32([3, -3, 2, -1, 0]), np.int32([19, 21, 31, 2**31 - 1, 0])
    want = [3**19, (-3) ** 21 % 2**32 - 2**32, -(2**31), -1, 1]
    assert compute(context, "POW", bases, exponents).tolist() == want


def test_a_cast_saturates_and_takes_nan_to_zero(gl):
    values = np.float32([np.nan, np.inf, -np.inf, 2**31, 2**31 - 128, -0.9])
    assert compute(gl, "CAST", values, out=I32).tolist() == [0, 2**31 - 1, -(2**31), 2**31 - 1, 2**31 - 128, 0]


@pytest.mark.parametrize("bound", [np.finfo(np.float32).max, np.finfo(np.float32).tiny])
def test_literals_at_the_ends_of_the_range_are_exact(context, bound):
    (got,) = on_gpu(context, lambda m: m.op("MINIMUM", given([np.inf, -1.0]), float(bound)))
    assert got.tolist() == [bound, -1]
