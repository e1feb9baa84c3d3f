"""When a function is traced, what its results are, and what a call does to the context."""

import contextlib
from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glinfer
from glinfer import GpuTensor
from glinfer.core.errors import StateError
from glinfer.core.limits import DeviceLimits
from glinfer.vision import Detections
from support.gl_layouts import random_values
from support.gl_objects import make_texture
from support.gl_state import busy_application, count_objects, snapshot

X = np.float32([1, 2, 3])


def test_one_trace_for_each_set_of_shapes_and_types(pipeline):
    traces = []
    double = pipeline(lambda x: traces.append((x.shape, x.dtype)) or x * 2)
    for x in (X, X + 1, X.astype(float), X[::-1], X[:2], np.arange(3), X):
        assert_array_equal(double(x), x * 2)
    assert traces == [((3,), np.float32), ((2,), np.float32), ((3,), np.int64)]


def test_numbers_change_with_no_new_trace_and_no_upload(pipeline):
    traces = []
    move = pipeline(lambda gain, shift, index=0: traces.append(0) or (gain * shift, shift[index]))
    for gain, first, index in ((2.0, 0.5, 0), (np.float32(-1), 1e30, -1), (np.inf, 1.0, 69)):
        shift = [first, *range(1, 70)]
        scaled, picked = move(gain, shift, index=index)
        assert_array_equal(scaled, np.float32(shift) * np.float32(gain))
        assert picked.numpy() == np.float32(shift[index])
    assert (len(traces), move.report().bytes_uploaded) == (1, 0)


def test_parameters_keep_every_bit_in_float16_mode(pipeline, every_size_is_halved):
    whole, real = pipeline(lambda a, b: (a, b), precision="float16", cache_dir=None)([1, -1, 2**31 - 1], 1234.567)
    assert (whole.numpy().tolist(), real.numpy()) == ([1, -1, 2**31 - 1], np.float32(1234.567))


def test_bools_strings_and_none_are_static(pipeline):
    seen = []
    signed = pipeline(lambda x, how: seen.append(how) or (-x if how else x))
    for how in (True, False, "minus", None, True, None):
        assert_array_equal(signed(X, how), -X if how else X)
    assert seen == [True, False, "minus", None]


def test_results_have_the_structure_that_the_function_returns(pipeline):
    class Pair(NamedTuple):
        first: Any
        second: Any

    result = pipeline(lambda x: {"pair": Pair(x, x), "list": [x > 1, None, 7]})(X)
    assert isinstance(result["pair"].second, GpuTensor) and result["list"][1] is None
    assert_array_equal(result["pair"], [X, X])
    assert_array_equal(result["list"][0].numpy(), X > 1, strict=True)
    assert result["list"][2].numpy() == 7


def test_results_stay_valid_and_can_be_fed_back(pipeline):
    step = pipeline(lambda x: x[::-1] + 1)
    results = [step(X).reshape(3)]
    for _ in range(7):
        results.append(step(results[-1]))
    step.close()
    assert_array_equal(results, [X[:: 1 if n % 2 else -1] + n + 1 for n in range(8)])
    with pytest.raises(StateError, match="closed"):
        step(X)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16", "float16"])
def test_narrow_results_can_be_fed_back(pipeline, dtype):
    reverse, x = pipeline(lambda x: x[::-1]), np.array([0, 1, 100, -100, 5]).astype(dtype)
    assert_array_equal(reverse(reverse(x)), x)


def test_a_pipeline_inside_another_is_inlined(pipeline):
    inner = pipeline(lambda x, gain: x * gain)
    outer = pipeline(lambda x: inner(x, 2) + 1)
    assert_array_equal(outer(X), X * 2 + 1)
    assert (outer.report().dispatches, inner.report().dispatches) == (1, 0)


def test_the_report_counts_ops_and_traffic(pipeline):
    double = pipeline(lambda x: x * 2)
    result = double(double(X))
    report = double.report()
    assert (report.bytes_uploaded, report.bytes_downloaded, report.cpu_ops) == (12, 0, [])
    assert "MUL" in str(report.gpu_ops) and report.memory_bytes > 0
    result.numpy()
    assert double.report().bytes_downloaded == 12


def test_traffic_is_still_counted_after_its_trace_is_dropped(pipeline):
    same = pipeline(lambda x, name: x)
    for name in "abcdefghij":
        same(X, name)
    assert same.report().bytes_uploaded == 120


@pytest.mark.parametrize(
    ("options", "tolerance"), [({"limits": DeviceLimits()}, 1e-5), ({"precision": "float16"}, 1e-2)]
)
def test_delegate_options(pipeline, every_size_is_halved, options, tolerance):
    def function(x):
        xp = x.__array_namespace__()
        return xp.max(xp.tanh(x @ x.T) @ x, axis=0)

    x = random_values("float32", (6, 9))
    assert_allclose(pipeline(function, cache_dir=None, **options)(x), function(x), tolerance)


def test_the_default_context_is_shared_and_made_again_after_a_close():
    first, second = glinfer.pipeline(lambda x: x + 1), glinfer.pipeline(lambda x: x * 2)
    assert_array_equal(second(first(X)), X * 2 + 2)
    assert first.context is second.context
    first.context.close()
    with pytest.raises(StateError, match="closed"):
        first(X)
    with glinfer.pipeline(first.function) as again:
        assert_array_equal(again(X), X + 1)


def test_the_current_context_is_taken_and_its_state_is_untouched(gl):
    texture, target = make_texture("RGBA32F", x := random_values("float32", (2, 3, 4))), make_texture("RGBA8", (2, 3))
    total = glinfer.State(0.0)

    def function(picture, gain):
        total.value = glinfer.cond(gain > 0, lambda: picture.sum(), lambda: gain)
        return picture, picture * gain

    with busy_application(), glinfer.pipeline(function) as run:
        before = snapshot()
        _, result = run(texture, 2.0, out=target)
        assert_array_equal(result, 2 * x[None])
        assert_allclose(total.value, x.sum(), 1e-5)
        total.reset()
        assert snapshot() == before


def test_a_tensor_of_an_unshared_context_is_refused(pipeline):
    with contextlib.closing(glinfer.Context.headless()) as other:
        foreign = glinfer.pipeline(other)(lambda x: x + 1)(X)
        with pytest.raises(glinfer.GlinferError, match="context"):
            pipeline(lambda x: x)(foreign)


def test_no_gl_objects_are_left(es):
    def use(close):
        state = glinfer.State(X)
        add = glinfer.pipeline(lambda x: x + state.value)
        assert_array_equal([add(X) for _ in range(6)], [2 * X] * 6)
        if close:
            add.close()

    use(close=True)
    before = count_objects()
    use(close=True)
    use(close=False)
    assert count_objects() == before


def test_numpys_reductions_call_the_traced_methods(pipeline):
    x = np.float32([[1, 5], [4, 2]])
    np.testing.assert_array_equal(pipeline(lambda x: np.sum(x, axis=0) + np.max(x) + np.mean(x))(x), [13, 15])


def test_a_result_of_one_element_is_tested_by_its_value(pipeline):
    values = np.float32([1, 2, 3])
    has_any, count, same = pipeline(lambda x: ((x > 5).any(), (x > 1).sum(), x))(values)
    assert not has_any and not has_any.reshape(1)
    assert (count == 2, count != 2, count > 2, 1 < count, int(count), float(count)) == (True, False, False, True, 2, 2)  # noqa: SIM300
    assert count in [has_any, count] and len({count, same}) == 2
    with pytest.raises(glinfer.GlinferError, match=r"one element .* \(3,\)"):
        bool(same)
    with pytest.raises(glinfer.GlinferError, match="pass this GpuTensor in"):
        pipeline(lambda x: x if has_any else -x)(values)


def test_a_named_tuple_keeps_its_fields_from_one_pipeline_to_the_next(pipeline):
    found = Detections(*pipeline(lambda x: tuple(x))(np.arange(5)))
    assert pipeline(lambda given: given.count + given.scores)(found).numpy() == 5


def test_a_few_parameters_cost_no_dispatch(pipeline):
    x = np.arange(30000, dtype=np.float32).reshape(5000, 2, 3)
    scale = pipeline(lambda x, table, bias: x * table + bias)
    for table, bias in (([[1.0, 2, 3], [4, 5, 6]], 7.0), ([[0.5, 0, -1], [2, 4, 8]], -2.0)):
        assert_array_equal(scale(x, table, bias), x * np.float32(table) + bias)
    assert scale.report().dispatches == 1
