"""The compiler takes a damaged model, or a GlinferError is raised. Set GLINFER_FUZZ_ROUNDS for a longer search."""

import contextlib
import os

import numpy as np
import pytest

import glinfer
from support.cases import CASES
from support.damage import LIMITS, damage_bytes, damage_fields
from support.gpu import plans_for, share
from support.oracle import run
from support.random_graphs import random_case

ROUNDS = int(os.environ.get("GLINFER_FUZZ_ROUNDS", "1"))
SUBJECTS = [case for case in CASES if not case.cpu_only] + [random_case(seed) for seed in range(10)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("damage", [damage_bytes, damage_fields])
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_only_glinfer_errors_escape_the_compiler(damage, seed):
    compiled = 0
    for number, case in enumerate(SUBJECTS):
        with contextlib.suppress(glinfer.GlinferError):
            compiled += bool(plans_for(damage(case, np.random.default_rng([seed, number])), model_limits=LIMITS))
    assert len(SUBJECTS) / 20 < compiled < len(SUBJECTS) * 0.9


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_damaged_model_that_runs_on_the_cpu_runs_on_the_gpu(context, seed):
    survivors = 0
    for number, case in enumerate(share(SUBJECTS, 16)):
        content = damage_fields(case, np.random.default_rng([seed, number]))
        try:
            judge = glinfer.Interpreter(model_content=content, limits=LIMITS)
            details = judge.get_input_details()
            inputs = [np.ones(d["shape"], d["dtype"]) for d in details if d["shape"].prod() < 1 << 20]
            wanted = run(judge, inputs) if len(inputs) == len(details) else None
        except glinfer.GlinferError:
            continue
        if wanted:
            survivors += 1
            with glinfer.GpuDelegate(context, cache_dir=None) as gpu:
                net = glinfer.Interpreter(model_content=content, limits=LIMITS, experimental_delegates=[gpu])
                assert [(y.shape, y.dtype) for y in run(net, inputs)] == [(y.shape, y.dtype) for y in wanted]
    assert survivors
