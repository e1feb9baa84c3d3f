"""Time and memory by the user's line."""

import inspect

import numpy as np
import pytest

import glinfer
from glinfer import State, StateError

WEIGHTS = np.random.default_rng(0).normal(size=(64, 256)).astype(np.float32)
LINE = inspect.currentframe().f_lineno


def layers(x, calls):
    wide = x @ WEIGHTS
    rows = glinfer.map(lambda row: np.tanh(row @ WEIGHTS.T), wide)
    calls.value += 1
    return rows.sum()


def test_lines_have_their_dispatches_memory_and_time(pipeline):
    calls, out = State(0), np.zeros((), np.float32)
    run = pipeline(lambda x: layers(x, calls))
    with pytest.raises(StateError, match="has been called"):
        run.profile()
    run(np.ones((50, 64), np.float32), out=out)
    before, report, profile = out.copy(), run.report(), run.profile()
    assert calls.value == 1 and out == before
    assert (run.report().bytes_uploaded, run.report().bytes_downloaded) == (report.bytes_uploaded, 4)
    assert report.lines[0] == (f"test_profile.py:{LINE + 4}", 1, 50 * 256 * 4, None)
    costs = {each.line: each for each in profile.lines}
    assert costs[f"test_profile.py:{LINE + 5}"].dispatches == 100
    assert sum(each.dispatches for each in profile.lines) == report.dispatches
    assert all(each.microseconds > 0 for each in profile.lines)
    assert all(f"test_profile.py:{LINE + 4}" in str(each) and "51,200 bytes" in str(each) for each in (report, profile))
    assert run.profile(np.ones((7, 64), np.float32)).lines and calls.value == 2
