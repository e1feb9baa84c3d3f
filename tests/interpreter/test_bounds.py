"""For a delegate, sizes that depend on data get an upper bound and a count, and the results stay LiteRT's."""

import os

import numpy as np
import pytest

import glinfer
from glinfer.interpreter.graph.passes.bounds import builder
from support.cases import Case, control, dynamic
from support.cases.dynamic import ROWS, first, kept, length, selection
from support.numpy_delegate import Device, checked_schedule
from support.operands import F32, I32, f, flags, i32
from support.oracle import assert_agree, oracle, run


def frame(count, seed=0):
    """Boxes and scores, of which `count` are positive."""
    rng = np.random.default_rng([count, seed])
    signs = np.where(rng.permutation(ROWS) < count, 1, -1)
    return [np.float32(rng.uniform(0.01, 1, (ROWS, 4))), np.float32(rng.uniform(0.01, 1, ROWS) * signs)]


def opened(case, *refused, **options):
    net = glinfer.Interpreter(None, case.content, [device := Device(*refused)], **options)
    net.allocate_tensors()
    return net, device.sessions[0].schedule


def litert_outputs(case, inputs):
    """LiteRT's `get_tensor` raises on some empty tensors, so those are made from their shapes."""
    net = oracle(case.content)
    net.allocate_tensors()
    for detail, value in zip(net.get_input_details(), inputs, strict=True):
        net.set_tensor(detail["index"], value)
    net.invoke()
    details = net.get_output_details()
    return [net.get_tensor(d["index"]) if d["shape"].all() else np.zeros(d["shape"], d["dtype"]) for d in details]


def check_counts(case, counts, *refused):
    """Runs one interpreter with each count in turn, and gives its schedule."""
    net, schedule = opened(case, *refused)
    for count in counts:
        results = run(net, frame(count)), litert_outputs(case, frame(count))
        for got, want, detail in zip(*results, net.get_output_details(), strict=True):
            assert_agree(got, want, steps=int(detail["quantization"][0] > 0))
            assert tuple(detail["shape"]) == want.shape
    return schedule


@pytest.mark.parametrize("refused", [(), ("PaddedWhere", "SELECT_V2", "MINIMUM")], ids=["whole", "split"])
@pytest.mark.parametrize("make", [*dynamic.SELECTIONS, dynamic.counted_by_a_sum], ids=lambda make: make.__name__)
def test_no_dynamic_tensor_is_left(make, refused):
    schedule = check_counts(selection(make), [7, 0, ROWS, 1, 12], *refused)
    assert set(schedule.reasons.values()) <= {"refused"}
    assert not any(tensor.is_dynamic for op in schedule.graph.ops for tensor in op.outputs)


@pytest.mark.parametrize(
    "make", [dynamic.padded_back_as_ultralytics_does, dynamic.cut_or_padded_to_a_fixed_size, dynamic.filled_up_then_cut]
)
def test_padding_back_to_a_fixed_size_needs_no_count(make):
    graph = opened(selection(make))[1].graph
    assert not graph.counts and len(graph.outputs) == 1


def random_step(m, x, rank, rng):
    """Some op on a tensor whose sizes are all at least 1, and the rank of its result, of which the same holds."""
    axis, unit = int(rng.integers(rank)), np.eye(rank, dtype=np.int32)
    size, order = length(m, x, axis), rng.permutation(rank).astype(np.int32)
    match int(rng.integers(12)):
        case 0:
            return m.op("TRANSPOSE", x, order), rank
        case 1:
            return m.op("RESHAPE", x, m.op("PACK", *[-1, size, 1][:: rng.choice([1, -1])])), 3
        case 2:
            return m.op("RESHAPE", x, m.op("GATHER", m.op("SHAPE", x), order)), rank
        case 3:
            return m.op("CONCATENATION", x, m.op("SIN", x), axis=axis), rank
        case 4:
            margins = m.op("MUL", m.op("MINIMUM", size, 3), np.int32(rng.integers(0, 2, (rank, 2))))
            return m.op("PADV2", x, margins, 0.5), rank
        case 5:
            step, cut = int(rng.choice([1, 2, -1, -3])), int(rng.integers(1, 9))
            begin, end = ([0] * rank, [0] * rank)
            from_the_end = rng.random() < 0.5
            (begin if from_the_end == (step > 0) else end)[axis] = -cut - (step < 0) if from_the_end else cut
            others = (1 << rank) - 1 - (1 << axis)
            masks = {"begin_mask": others | (begin[axis] == 0) << axis, "end_mask": others | (end[axis] == 0) << axis}
            return m.op("STRIDED_SLICE", x, begin, end, np.int32(1 + unit[axis] * (step - 1)), **masks), rank
        case 6:
            start = m.op("MUL", m.op("FLOOR_DIV", size, 2), unit[axis])
            return m.op("SLICE", x, start, [-1] * rank), rank
        case 7:
            return m.op(str(rng.choice(["SUM", "MEAN", "REDUCE_MAX"])), x, [axis], keep_dims=True), rank
        case 8:
            return m.op("TILE", x, unit[axis] + 1), rank
        case 9:
            return m.op("REVERSE_V2", x, [axis]), rank
        case 10 if rank > 1:
            masks = {"begin_mask": (1 << axis) - 1, "end_mask": (1 << axis) - 1, "shrink_axis_mask": 1 << axis}
            return m.op("STRIDED_SLICE", x, [-1] * (axis + 1), [0] * (axis + 1), [1] * (axis + 1), **masks), rank - 1
        case _:
            return m.op("SUB", x, m.op("REDUCE_MIN", x, [axis], keep_dims=True)), rank


@pytest.mark.parametrize("seed", range(600 if os.environ.get("GLINFER_TEST_ALL") == "1" else 60))
def test_random_chains(seed):
    rng = np.random.default_rng(seed)

    def chain(m, boxes, scores):
        x, rank = kept(m, boxes, scores), 2
        for _ in range(5):
            x, rank = random_step(m, x, rank, rng)
        return [m.op("RESHAPE", x, [-1]), m.op("SHAPE", x)]

    assert not check_counts(selection(chain), [6, ROWS, 1, 2]).reasons


def test_an_output_is_padded_with_zeros_and_read_without_them():
    case = selection(dynamic.nms_alone)
    net, schedule = opened(case)
    output, count = schedule.graph.outputs
    assert schedule.graph.counts == {output: (1, count)}
    assert (output.shape, count.shape, count.dtype) == ((1, 6, 4), (), np.int32)
    assert tuple(net.get_output_details()[0]["shape"]) == case.builder.graph.outputs[0].shape  # the file's, until a run
    run(net, frame(ROWS))
    (rows,) = run(net, frame(1))
    padded = net._main.execution.values[output]
    assert rows.shape == (1, 1, 4) and rows.all() and not padded[:, 1:].any()
    np.testing.assert_array_equal(net.tensor(output.index)(), rows)


def test_all_tensors_can_be_preserved():
    case, keep = selection(dynamic.mask_then_nms), {"experimental_preserve_all_tensors": True}
    (net, schedule), plain = opened(case, **keep), glinfer.Interpreter(None, case.content, **keep)
    for each in (net, plain):
        run(each, frame(9))
    assert not schedule.reasons
    for op in case.builder.graph.ops:
        assert_agree(net.get_tensor(op.outputs[0].index), plain.get_tensor(op.outputs[0].index))


def test_only_the_region_with_an_op_that_has_no_bound_stays_dynamic():
    def make(m, boxes, scores):
        rounded = m.op("ROUND", kept(m, scores, scores))
        return [m.op("UNIQUE", rounded, out=[F32, I32])[0], dynamic.nms_alone(m, boxes, scores)]

    schedule = check_counts(selection(make), [5, 1, ROWS])
    assert [op.kind for op in schedule.reasons] == ["WHERE", "RESHAPE", "GATHER", "ROUND", "UNIQUE"]
    assert set(schedule.reasons.values()) == {
        "its shapes depend on data, and op 5 (UNIQUE) cannot work on padded tensors"
    }
    assert len(schedule.graph.counts) == 1


def two_counts(m, boxes, scores):
    x = kept(m, scores, scores)
    return m.op("MUL", x, dynamic.column(m, x))


def squeezed(m, boxes, scores):
    return m.op("SQUEEZE", dynamic.places(m, scores))


@pytest.mark.parametrize(("make", "reason"), [(two_counts, "a count for several axes"), (squeezed, "names no axes")])
def test_a_shape_that_one_count_cannot_describe_stays_dynamic(make, reason):
    schedule = check_counts(selection(make), [5, 1])
    assert schedule.reasons and all(reason in text for text in schedule.reasons.values())


def test_a_size_with_no_upper_bound_stays_dynamic():
    (reason,) = checked_schedule(lambda m: m.op("FILL", i32(1).within(1, 5), 2.0)).reasons.values()
    assert "no upper bound" in reason


def test_padding_may_not_grow_too_large(monkeypatch):
    monkeypatch.setattr(builder, "MOST_ELEMENTS", 1000)
    schedule = check_counts(selection(dynamic.all_pairs), [4])
    assert any("within 1,000 elements" in reason for reason in schedule.reasons.values())


def test_a_gather_from_no_rows_gives_zeros():
    """Newer converters leave out the slice after NMS. With no boxes LiteRT then raises, but a shader cannot."""

    def make(m, boxes, scores):
        boxes = kept(m, boxes, scores)
        indices, _ = m.op("NON_MAX_SUPPRESSION_V4", boxes, kept(m, scores, scores), 3, 0.5, 0.0, out=[I32, I32])
        return m.op("GATHER", boxes, indices)

    check_counts(case := selection(make), [1, 9])
    np.testing.assert_array_equal(run(opened(case)[0], frame(0))[0], np.zeros((3, 4)))


def test_inside_loops_and_branches():
    def total(b, x):
        return b.op("ADD", x, b.op("SUM", kept(b, x, x), [0]), shape=(5,))

    def make(m):
        x = control.loop(m, m.add(f(5)), 2, lambda body, y, i: total(body, y))
        return control.choose(m, flags(), [x], total, lambda b, y: b.op("NEG", y))

    assert not checked_schedule(make).reasons


def test_a_branch_cannot_give_a_padded_tensor():
    def make(m):
        return control.choose(m, flags(), [m.add(f(9))], lambda b, x: kept(b, x, x), lambda b, x: first(b, x, 2))

    assert [op.kind for op in checked_schedule(Case("", make)).reasons] == ["IF"]


def test_a_list_of_padded_rows_becomes_one_concatenation():
    schedule = checked_schedule(dynamic.each_picture_in_a_loop)
    assert not schedule.reasons
    assert [len(op.inputs) for op in schedule.graph.ops if op.outputs[0].shape == (3, 9, 4)] == [3]


def test_a_size_that_turns_out_to_be_fixed_is_held_to_the_limits():
    def make(m, boxes, scores):
        columns = length(m, kept(m, boxes, scores), axis=1)
        return m.op("FILL", m.op("PACK", columns, 1 << 20), 1.0)

    with pytest.raises(glinfer.GlinferError, match="max_memory_bytes"):
        opened(selection(make), limits=glinfer.ModelLimits(max_memory_bytes=1 << 20))
