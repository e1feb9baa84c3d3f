"""For a delegate, loops with a known trip count become straight-line code, or a Repeat if they are long."""

from collections import Counter

import numpy as np
import pytest

import glinfer
from glinfer.interpreter.control import fitted_callee
from glinfer.interpreter.graph.ops import has_effects
from glinfer.interpreter.graph.passes import unrolling
from glinfer.interpreter.preparation import prepare_graph
from glinfer.interpreter.readers.tflite.reader import read_model
from support.cases import Case, control
from support.cases.control import carry, choose, loop, recurrence, set_by_slices, set_by_update
from support.numpy_delegate import Device, checked_schedule
from support.operands import f, flags, i32, w
from support.oracle import assert_agree, run


def kinds(schedule):
    return Counter(op.kind for op in schedule.graph.ops)


def prepared(make, **options):
    return prepare_graph(read_model(Case("", make).content).subgraphs[0], {}, **options)


def cosines(times):
    return lambda m: loop(m, m.add(f(3)), times, lambda body, y, i: body.op("COS", y))


@pytest.mark.parametrize("set_row", [set_by_slices, set_by_update])
def test_a_list_becomes_one_concatenation_and_the_weights_are_shared(set_row):
    schedule = checked_schedule(recurrence(set_row))
    each_step = dict.fromkeys(("FULLY_CONNECTED", "GATHER", "ADD", "TANH", "EXPAND_DIMS"), 5)
    assert kinds(schedule) == {**each_step, "CONCATENATION": 1, "RESHAPE": 1}
    assert len({op.inputs[1] for op in schedule.graph.ops if op.kind == "FULLY_CONNECTED"}) == 1
    assert {op.index for op in schedule.graph.ops} == {0}
    assert not schedule.reasons


def test_a_row_is_read_from_the_tensor_that_was_written_there():
    assert kinds(checked_schedule(control.list_read_in_loop))["CONCATENATION"] == 1


@pytest.mark.parametrize("seed", range(30))
def test_random_cuts_joins_and_updates_in_a_loop(seed):
    rng = np.random.default_rng(seed)

    def step(body, i, x):
        for _ in range(4):
            axis, cut = int(rng.integers(2)), int(rng.integers(1, 4))
            ends = [[4, 4], [4, 4]]
            ends[0][axis], starts = cut, [cut * (axis == 0), cut * (axis == 1)]
            head = body.op("STRIDED_SLICE", x, [0, 0], ends[0], [1, 1])
            head = body.op("SIN", head) if rng.random() < 0.5 else head
            if rng.random() < 0.5:
                x = body.op("CONCATENATION", body.op("SLICE", x, starts, [-1, -1]), head, axis=axis)
            else:
                x = body.op("DYNAMIC_UPDATE_SLICE", x, head, body.op("PACK", i, i))
        return [x]

    assert not checked_schedule(lambda m: carry(m, [m.add(f(4, 4))], 4, step)).reasons


def test_the_switches(monkeypatch):
    monkeypatch.setenv("GLINFER_DISABLE", "tensor_lists")
    assert kinds(checked_schedule(recurrence(set_by_update)))["DYNAMIC_UPDATE_SLICE"] == 5
    monkeypatch.setenv("GLINFER_DISABLE", "unrolling")
    assert kinds(checked_schedule(recurrence(set_by_update))) == {"WHILE": 1}


def test_with_no_delegate_a_loop_stays_a_loop():
    assert [op.kind for op in prepared(cosines(3)).ops] == ["WHILE"]


def test_a_trip_count_that_depends_on_data_is_named():
    def outer(m):
        def step(body, i, x, times):
            return [loop(body, x, times, lambda inner, y, _: inner.op("COS", y)), times]

        return carry(m, [m.add(f(3)), m.add(i32().within(0, 4))], 3, step)[0]

    for make in (cosines(i32().within(0, 4)), outer):
        schedule = checked_schedule(make)
        assert kinds(schedule) == {"WHILE": 1}
        assert "trip count" in next(iter(schedule.reasons.values()))


def test_a_long_counting_loop_is_refused_before_any_iteration_is_copied(monkeypatch):
    monkeypatch.delattr(unrolling._Unroller, "_call")
    (op,) = prepared(cosines(500_000), for_delegate=True, disabled=frozenset({"repeats"})).ops
    assert op.obstacle == "unrolled, the model's loops would have more than 40,000 ops"


@pytest.mark.parametrize("set_row", [set_by_slices, set_by_update])
def test_a_long_loop_is_one_repeat_whose_list_is_tiled(set_row):
    (loop,) = (op for op in checked_schedule(recurrence(set_row, 40, 40).make).graph.ops if op.subgraphs)
    assert (loop.kind, loop.options["count"], loop.options["carries"]) == ("Repeat", 40, 1)


def test_independent_long_loops_are_joined():
    assert kinds(checked_schedule(control.two_long_loops))["Repeat"] == 2


def test_a_loop_that_runs_out_of_ops_leaves_room_for_the_next(monkeypatch):
    def make(m):
        return [control.nested_loops(m), cosines(2)(m)]

    monkeypatch.setattr(unrolling, "MOST_OPS", 20)
    schedule = checked_schedule(make)
    assert kinds(schedule) == {"WHILE": 1, "COS": 2, "RESHAPE": 1}
    assert "more than 20 ops" in next(iter(schedule.reasons.values()))


def test_the_limit_on_iterations_still_holds():
    case, limits = Case("", cosines(9)), glinfer.ModelLimits(max_iterations=8)
    net = glinfer.Interpreter(model_content=case.content, experimental_delegates=[Device()], limits=limits)
    with pytest.raises(glinfer.GlinferError, match="max_iterations is 8"):
        run(net, case.builder.draw_inputs())


def test_a_resize_changes_the_trip_count():
    def make(m):
        x = m.add(f(2, 3))
        times = m.op("GATHER", m.op("SHAPE", x), 0)
        return loop(m, x, times, lambda body, y, i: body.op("COS", y))

    device = Device()
    net = glinfer.Interpreter(model_content=Case("", make).content, experimental_delegates=[device])
    for rows in (2, 4):
        net.resize_tensor_input(0, [rows, 3])
        want = x = np.ones((rows, 3), np.float32)
        for _ in range(rows):
            want = np.cos(want)
        assert_agree(run(net, [x])[0], want)
        assert kinds(device.sessions[-1].schedule)["COS"] == rows


def test_all_tensors_can_be_preserved():
    case, device = Case("", lambda m: m.op("NEG", cosines(2)(m))), Device()
    net = glinfer.Interpreter(None, case.content, [device], experimental_preserve_all_tensors=True)
    run(net, inputs := case.builder.draw_inputs())
    counter, _, result = (net.get_tensor(tensor.index) for tensor in case.builder.graph.ops[0].outputs)
    assert counter == 2
    assert_agree(result, np.cos(np.cos(inputs[0])))
    assert not device.sessions[0].schedule.reasons


def test_a_variable_in_an_unrolled_loop_stays_with_the_delegate():
    (partition,) = checked_schedule(control.variable_in_loop).partitions
    assert partition.delegated and len(partition.states) == 1


def test_an_if_on_data_is_offered_with_its_branches_unrolled():
    schedule = checked_schedule(control.loop_in_branch)
    (op,) = schedule.graph.ops
    assert op.kind == "IF" and not has_effects(op) and not schedule.reasons
    branch = fitted_callee(op.subgraphs[0], op.given_inputs[1:])
    assert [inner.kind for inner in branch.ops] == ["COS", "COS", "COS", "RESHAPE"]


def test_an_if_whose_branch_assigns_a_variable_is_not_offered():
    def assign(b, x):
        b.op("ASSIGN_VARIABLE", b.op("VAR_HANDLE", shared_name="last"), x)
        return b.op("NEG", x)

    def make(m):
        (last,) = control.variables(m, last=w(3))
        choose(m, flags().within(1, 1), [m.add(f(3))], assign, lambda b, x: b.op("ABS", x))
        return m.op("READ_VARIABLE", last, shape=(3,))

    case = Case("", make).gives(lambda x, condition: x)
    assert "a branch uses a variable or a custom op" in checked_schedule(case).reasons.values()
