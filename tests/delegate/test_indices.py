"""An index that comes from data cannot reach outside its tensor. The CPU raises there, and the GPU cannot."""

import numpy as np
import pytest

from support.cases.case import op
from support.gpu import check_on_gpu, on_gpu
from support.operands import f, given

WILD = [-1, 3, 2**31 - 1, -(2**31), 1 << 30]
ROWS = given([2, *WILD, 0])
PLACES = given([[2, 1], *([row, 0] for row in WILD), [0, 5], [1, -1], [0, 4]])


def rows_or_zeros(x, rows):
    return np.stack([x[row] if 0 <= row < len(x) else 0 * x[0] for row in rows])


def scattered(places, updates):
    y = np.zeros((3, 5), np.float32)
    y[2, 1], y[0, 4] = updates[0], updates[-1]
    return y


@pytest.mark.parametrize(
    "case",
    [
        op("GATHER", f(3, 8), ROWS, axis=0).gives(rows_or_zeros),
        op("GATHER", f(2, 3), ROWS, axis=1).gives(lambda x, rows: rows_or_zeros(x.T, rows).T),
        op("EMBEDDING_LOOKUP", ROWS, f(3, 5)).gives(lambda rows, x: rows_or_zeros(x, rows)),
        op("GATHER_ND", f(3, 5), PLACES).gives(lambda x, _: np.float32([x[2, 1], *[0] * 7, x[0, 4]])),
        op("REVERSE_SEQUENCE", given([[1.0, 2.0]] * 3), given([3, 2**31 - 1, -5]), seq_dim=1, batch_dim=0).gives(
            [[0, 2], [0, 0], [1, 2]]
        ),
    ],
    ids=lambda case: case.name[:30],
)
def test_a_read_outside_gives_zero(context, case):
    check_on_gpu(case, context)


@pytest.mark.parametrize(
    "case",
    [
        op("SCATTER_ND", PLACES, f(9), [3, 5]).gives(scattered),
        op("UNSORTED_SEGMENT_SUM", f(7), ROWS, 3).gives(lambda x, _: np.float32([x[6], 0, x[0]])),
    ],
    ids=lambda case: case.name[:30],
)
def test_a_write_outside_is_dropped(context, case):
    check_on_gpu(case, context)


@pytest.mark.parametrize("length", [7, 300])
def test_arg_max_of_nans_is_still_an_index(context, length):
    (places,) = on_gpu(context, op("ARG_MAX", given(np.full((3, length), np.nan, np.float32)), 1))
    assert ((places >= 0) & (places < length)).all()
