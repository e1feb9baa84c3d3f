"""What the CPU raises for, and what does not fit 32 bits, the GPU reports through its status word."""

import contextlib

import numpy as np
import pytest

import glinfer
from glinfer.core.errors import OpError
from glinfer.core.limits import DeviceLimits
from support.cases.case import Case, op
from support.gpu import check_on_gpu, on_gpu, plans_for
from support.models import ModelBuilder
from support.operands import F32, I32, I64, f, flags, given, i32, of, w

BIG = given(np.int64([5, 1_798_900_000, -3]))
OUTSIDE = "expected indices from 0 to 2"
OVERFLOW = "expected int64 results from -2147483648 to 2147483647"
FAILURES = [
    *((op("GATHER", f(3, 8), given([2, wild, 0]), axis=0), OUTSIDE) for wild in (-1, 3, 2**31 - 1, -(2**31))),
    (op("GATHER", f(2, 3), given([0, 1, 2, 1, 3]), axis=1), OUTSIDE),
    (op("EMBEDDING_LOOKUP", given([0, 3]), w(3, 5)), OUTSIDE),
    (op("GATHER_ND", f(3, 5), given([[2, 4], [3, 0]])), r"expected indices from 0 to \[2, 4\]"),
    (op("SCATTER_ND", given([[2, 4], [0, 5]]), f(2), [3, 5]), r"expected indices from 0 to \[2, 4\]"),
    (op("SPARSE_TO_DENSE", given([[2, 4], [0, 5]]), [3, 5], f(2), 0.0), r"expected indices from 0 to \[2, 4\]"),
    (op("SPARSE_TO_DENSE", given([1, -1]), [3], f(2), 0.0), OUTSIDE),
    (op("UNSORTED_SEGMENT_SUM", f(3), given([-1, 3, 0]), 3), "expected indices up to 2"),
    (op("REVERSE_SEQUENCE", f(2, 2), given([2, 3]), seq_dim=1, batch_dim=0), "expected lengths from 0 to 2"),
    (op("DIV", i32(3), given([1, 0, 2])), "expected integer divisors other than 0"),
    (op("FLOOR_MOD", i32(3), given([1, 0, 2])), "expected integer divisors other than 0"),
    (op("POW", i32(3), given([1, -1, 2])), "expected integer exponents of 0 or more"),
    (op("MUL", BIG, given(np.int64([1000])).const), OVERFLOW),
    (op("ADD", BIG, BIG), OVERFLOW),
    (op("SQUARE", BIG), OVERFLOW),
    (op("NEG", given(np.int64([-(2**31)]))), OVERFLOW),
    (op("SUM", given(np.full(5000, 1 << 20, np.int64)), [0]), OVERFLOW),
    (op("CUMSUM", given(np.full(9, 1 << 28, np.int64)), 0), OVERFLOW),
    (op("REDUCE_PROD", given(np.full(9, 16, np.int64)), [0]), OVERFLOW),
    (op("CAST", given([1.0, 3e9]), out=I64), OVERFLOW),
]


@pytest.mark.parametrize("limits", [None, DeviceLimits()], ids=["mapped", "least limits"])
@pytest.mark.parametrize(("case", "message"), FAILURES, ids=lambda each: str(each)[:24])
def test_a_failure_raises_with_the_ops_name(context, case, message, limits):
    with pytest.raises(OpError, match=rf"op 0 \({case.builder.graph.ops[0].kind}\): {message}"):
        on_gpu(context, case, limits=limits)


@pytest.mark.parametrize(
    "case",
    [
        op("ADD", given(np.int64([2**31 - 2, -(2**31) + 1])), given(np.int64([1, -1]))),
        op("SUM", given(np.int64([2**31 - 1, 2**31 - 1, -(2**31) + 1])), [0]),
        op("MUL", given(np.int32([1_798_900_000])), given(np.int32([1000]))),
        Case(
            "sum of one",
            lambda m: m.op("SUM", m.op("ADD", given(np.full((3, 5), 2**28, np.int64)), np.int64([1])), [1]),
        ),
    ],
    ids=lambda case: case.name[:30],
)
def test_results_that_fit_and_int32_that_wraps_raise_nothing(context, case):
    check_on_gpu(case, context)


def lookup():
    m = ModelBuilder()
    return m.build(m.op("GATHER", given(np.arange(10.0, dtype=np.float32)).const, i32(2), axis=0))


@pytest.mark.parametrize("limits", [None, DeviceLimits()], ids=["mapped", "least limits"])
def test_a_failure_is_raised_once_by_the_next_download_or_wait(context, limits):
    good, bad = (glinfer.GpuTensor.from_numpy(np.int32(ids), context=context) for ids in ([3, 9], [3, 10]))
    with glinfer.Model(lookup(), context=context, limits=limits) as model:
        for wait in (lambda result: result.numpy(), lambda _: glinfer.Fence(context).wait()):
            result = model(bad)
            with pytest.raises(OpError, match="from 0 to 9"):
                wait(result)
            assert model(good).numpy().tolist() == [3, 9]
        result = model(bad)
    with pytest.raises(OpError, match="from 0 to 9"):
        result.numpy()


def test_a_loop_that_never_waits_is_told_too(context):
    bad = glinfer.GpuTensor.from_numpy(np.int32([3, 10]), context=context)
    with glinfer.Model(lookup(), context=context) as model, pytest.raises(OpError, match="from 0 to 9"):
        for _ in range(64):
            model(bad)
    with contextlib.suppress(OpError):  # the runs that were still under way fail too
        glinfer.Fence(context).wait()


def test_a_cached_plan_keeps_its_messages(context, tmp_path):
    for _ in range(2):
        with (
            glinfer.Model(lookup(), context=context, cache_dir=tmp_path) as model,
            pytest.raises(OpError, match="GATHER"),
        ):
            model(np.int32([-1, 0]))


def test_an_index_past_the_count_of_a_padded_tensor_raises(context):
    m = ModelBuilder()
    places = m.op("WHERE", flags(4), out=I64, shape=(1, 1))
    with glinfer.Model(m.build(m.op("GATHER", places, i32(1), axis=0, shape=(1, 1))), context=context) as model:
        assert model(np.array([False, True, False, True]), np.int32([1])).tolist() == [[3]]
        with pytest.raises(OpError, match=r"GATHER.*expected indices"):
            model(np.array([False, True, False, True]), np.int32([2]))


@pytest.mark.parametrize(
    ("indices", "is_checked"),
    [
        (lambda m: m.op("ARG_MAX", f(5, 21), 1), False),
        (lambda m: m.op("TOPK_V2", f(21), 3, out=[F32, I32])[1], False),
        (lambda m: m.op("MINIMUM", m.op("MAXIMUM", i32(5), 0), 20), False),
        (lambda m: m.op("FLOOR_MOD", i32(5), 21), False),
        (lambda m: m.op("ADD", m.op("ARG_MAX", f(5, 21), 1), 1), True),
        (lambda m: m.add(of(I32, 5)), True),
    ],
)
def test_an_assertion_that_is_proved_is_left_out_and_no_other_takes_a_dispatch(indices, is_checked):
    case = Case("", lambda m: m.op("GATHER", w(21, 4), indices(m), axis=0))
    (plan,) = plans_for(case.content)
    assert any(buffer.messages for buffer in plan.buffers) == is_checked
    assert len(plan.steps) <= 2


@pytest.mark.parametrize("length", [7, 300])
def test_arg_max_of_nans_is_still_an_index(context, length):
    (places,) = on_gpu(context, op("ARG_MAX", given(np.full((3, length), np.nan, np.float32)), 1))
    assert ((places >= 0) & (places < length)).all()
