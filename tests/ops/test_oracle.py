import numpy as np
import pytest

from support.oracle import HALF_TOLERANCE, assert_agree


def test_small_values_are_judged_at_their_own_scale():
    want = np.full(70_000, 1 / 70_000, np.float32)
    assert_agree(want * np.float32(1.001), want, tolerance=HALF_TOLERANCE)
    for wrong in 0 * want, want * np.float32(1.01):
        with pytest.raises(AssertionError):
            assert_agree(wrong, want, tolerance=HALF_TOLERANCE)
