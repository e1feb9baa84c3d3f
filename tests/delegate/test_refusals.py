"""What the GPU cannot take runs on the CPU, and the report says why."""

from dataclasses import replace

import numpy as np
import pytest

from glinfer.core.limits import DeviceLimits
from support.cases.case import op
from support.cases.recurrent import lstm
from support.gpu import check_on_gpu
from support.operands import I64, Q8, Type, f, given, i32, i64, of

REFUSALS = {
    "REAL has no GPU kernel": op("REAL", of(Type("complex64"), 3)),
    "at least one index": op("SPARSE_TO_DENSE", np.zeros((0, 2), np.int32), [3, 4], f(), -1.0),
    "but got uint32": op("CAST", i32(3).within(0, 9), out=Type("uint32")),
    r"but got shape [2, 0]": op("TANH", f(2, 0)),
    "fit 32 bits, but got 1099511627776": op("ADD", i64(3), given([1 << 40], I64).const),
    "but got int32 and uint8": op("BITCAST", i32(3), out=Type("uint8")),
    "to be quantised or none": op("MAXIMUM", of(Q8, 3), given([0], Type("int8"))).gives(
        lambda x, _: np.maximum(x, np.int8(-3))
    ),
    "but got plain integers": op("MAX_POOL_2D", of(Type("int8"), 1, 2, 2, 1), window=1).gives(np.copy),
    "700 cells": lstm("huge", (1, 1, 1), 700),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_the_reason_is_reported_and_the_result_is_right(context, reason):
    (refused,) = check_on_gpu(replace(REFUSALS[reason], cpu_only=True), context, limits=DeviceLimits()).cpu_ops
    assert reason in refused.reason


def test_an_int64_bound_that_means_the_end_is_no_reason(context):
    case = op("STRIDED_SLICE", f(5), np.int64([1]), np.int64([2**63 - 1]), np.int64([2]))
    check_on_gpu(case.gives(lambda x: x[1::2]), context)
