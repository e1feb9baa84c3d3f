"""Dispatches that wait by counters. A software renderer ends each before the next, so it can run those shaders too."""

import contextlib

import numpy as np
import pytest

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType
from glinfer.gl import overlap, runner
from glinfer.gl.buffers import read_buffer
from glinfer.gl.driver import Driver
from glinfer.gl.programs import ShadersRejected
from support.cases import check
from support.models import ModelBuilder
from support.networks import NETWORKS, conv
from support.operands import F32, f, given
from support.oracle import TOLERANCE, assert_agree, oracle, run

ON_GPU = ObjectDef(DataType.FLOAT32, DataLayout.BHWC, ObjectType.OPENGL_SSBO, user_provided=False)


@pytest.fixture
def plans(context, monkeypatch):
    """Turns overlapping on for any driver, and collects each plan before it and after."""
    if not context.limits.persistent_mapping:
        pytest.skip("the alarm needs persistent mapping")
    made = []

    def noted(plan, *others):
        made.append((plan, overlap.overlapped(plan, *others)))
        return made[-1][1]

    monkeypatch.setattr(Driver, "starts_dispatches_in_order", True)
    monkeypatch.setattr(runner, "overlapped", noted)
    return made


def barriers(plan):
    return sum(step.barrier for step in plan.steps)


@pytest.mark.parametrize("name", ["chain", "pre_norm_block", "unrolled_rnn"])
def test_results_are_right_and_each_counter_has_counted_the_runs(context, plans, name):
    with glinfer.GpuDelegate(context) as gpu:
        check(NETWORKS[name], [gpu], TOLERANCE)
        (before, after), (loaded,) = plans[-1], gpu._loaded()
        assert barriers(after) == 1 < barriers(before)
        assert len(after.programs) <= len(before.programs) + 2
        counters = loaded.runner.buffers[1]
        read_buffer(context, counters.id, 0, words := np.empty((counters.size // 256, 64), np.uint32))
    assert words[:, 0].tolist() == [len(NETWORKS[name].runs) << 24] * barriers(before)


def test_a_branch_has_a_chain_of_its_own_that_may_be_skipped(context, plans):
    m = ModelBuilder()
    first, second = m.subgraph(), m.subgraph()
    x = first.add(f(1, 6, 6, 8))
    for _ in range(5):
        x = conv(first, x, 8, 3)
    first.returns(x)
    second.returns(second.op("NEG", f(1, 6, 6, 8)))
    indices = {"then_subgraph_index": first.index, "else_subgraph_index": second.index}
    content = m.build(m.op("IF", given(True), f(1, 6, 6, 8), out=F32, **indices))
    with glinfer.GpuDelegate(context) as gpu:
        net = glinfer.Interpreter(model_content=content, experimental_delegates=[gpu])
        for seed, flag in enumerate([True, True, False, True, False, False]):
            inputs = np.array(flag), np.random.default_rng(seed).random((1, 6, 6, 8), np.float32)
            assert_agree(run(net, inputs)[0], run(oracle(content), inputs)[0])
    waiting = [step for step in plans[-1][1].steps if "Counters" in step.program.source]
    assert waiting and all(step.indirect for step in waiting)


def test_what_the_chain_writes_is_coherent_and_weights_are_not(context, plans):
    check(NETWORKS["chain"], [glinfer.GpuDelegate(context)], TOLERANCE)
    first, second = (step.program.source for step in plans[-1][1].steps[:2])
    assert (first.count(") coherent buffer Block"), second.count(") coherent buffer Block")) == (1, 2)
    assert all("readonly buffer" in line for line in second.splitlines() if "constants[]" in line)


def test_a_large_dispatch_keeps_its_barriers(context, plans, monkeypatch):
    monkeypatch.setattr(overlap, "_MOST_GROUPS_A_UNIT", 0)
    check(NETWORKS["chain"], [glinfer.GpuDelegate(context)], TOLERANCE)
    before, after = plans[-1]
    assert after.steps == before.steps


def test_the_switch_turns_it_off(context, plans, monkeypatch):
    monkeypatch.setenv("GLINFER_DISABLE", "overlap")
    check(NETWORKS["chain"], [glinfer.GpuDelegate(context)], TOLERANCE)
    assert not plans


@pytest.mark.parametrize("stays_on_gpu", [False, True])
def test_a_wait_that_is_given_up_raises_before_a_result_is_read(plans, monkeypatch, stays_on_gpu):
    def with_a_group_too_few(*arguments):
        plan = overlap.overlapped(*arguments)
        if len(plan.steps) > 1:  # the others only copy tensors
            plan.steps[0].ranges[1].owner.data.view(np.int32)[0] = -1
        return plan

    monkeypatch.setattr(overlap, "_MOST_POLLS", 100)
    monkeypatch.setattr(runner, "overlapped", with_a_group_too_few)
    with contextlib.closing(glinfer.Context.headless()) as context, glinfer.GpuDelegate(context) as gpu:
        net = glinfer.Interpreter(model_content=NETWORKS["chain"].content, experimental_delegates=[gpu])
        if stays_on_gpu:
            gpu.set_output_object(0, None, ON_GPU)
        with pytest.raises(glinfer.GlinferError, match="results are wrong: set GLINFER_DISABLE=overlap"):
            run(net, NETWORKS["chain"].runs[0][0])


def test_a_driver_that_rejects_the_waits_gets_barriers(context, plans, monkeypatch):
    real = runner.program_cache(context).get

    def get(cache, context, programs, folder):
        if waiting := frozenset(program for program in programs if "Counters" in program.source):
            raise ShadersRejected("no", waiting)
        return real(context, programs, folder)

    monkeypatch.setattr("glinfer.gl.programs.ProgramCache.get", get)
    check(NETWORKS["chain"], [glinfer.GpuDelegate(context)], TOLERANCE)
    assert len(plans) == 1
