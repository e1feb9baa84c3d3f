"""Stock LiteRT gives the same results with the Python delegate or the plugin as it does alone."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import glinfer
from support.gl_models import doubler, segmenter
from support.litert_models import accumulators, int8_lstm, lstm, odd_ends, positives, requantiser, run, two_signatures
from support.near_misses import NEAR_MISSES
from support.oracle import assert_agree

RNG = np.random.default_rng(0)


def both(delegate_for, content):
    ours = litert.Interpreter(model_content=content, experimental_delegates=[delegate_for(content)])
    theirs = litert.Interpreter(model_content=content)
    ours.allocate_tensors(), theirs.allocate_tensors()
    assert ours._get_ops_details()[-1]["op_name"] == "DELEGATE"
    return ours, theirs


def check(ours, theirs, *inputs):
    for result, expected in zip(run(ours, *inputs), run(theirs, *inputs), strict=True):
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            assert_agree(result, expected)
        else:
            assert result.tolist() == expected.tolist()


def test_frames(delegate_for):
    ours, theirs = both(delegate_for, segmenter())
    for _ in range(2):
        check(ours, theirs, RNG.random((1, 12, 16, 3)))


def test_unusual_inputs_and_outputs(delegate_for):
    check(*both(delegate_for, odd_ends()), [[1, -2, 3], [0.5, 0.25, -1]], [7, -8, 9], [0])


def test_sizes_that_depend_on_data(delegate_for):
    ours, theirs = both(delegate_for, positives())
    for x in ([[1, 0, 1], [0, 0, 1]], np.ones((2, 3)), [[0, 1, 0], [0, 0, 0]]):
        check(ours, theirs, x)
    ours.set_tensor(0, np.zeros((2, 3), np.float32))
    ours.invoke()  # LiteRT's get_tensor refuses any empty tensor
    assert [details["shape"].tolist() for details in ours.get_output_details()] == [[0, 2], [2, 0]]


def test_a_recurrent_state_lasts_and_can_be_reset_read_and_set(delegate_for):
    ours, theirs = both(delegate_for, lstm())
    x, state = RNG.random((1, 3, 5)), theirs._get_ops_details()[0]["inputs"][19]
    (first,), (second,) = run(ours, x), run(ours, x)
    assert not np.allclose(first, second)
    ours.reset_all_variables()
    for _ in range(2):
        check(ours, theirs, x)
    assert_agree(ours.get_tensor(state), theirs.get_tensor(state))
    for net in (ours, theirs):
        net.set_tensor(state, np.full((1, 4), 3, np.float32))
    check(ours, theirs, x)


def test_a_quantised_state(delegate_for):
    """The reference is glinfer's own interpreter, since LiteRT's integer kernel rounds differently."""
    ours, _ = both(delegate_for, int8_lstm())
    alone = glinfer.Interpreter(model_content=int8_lstm(), experimental_delegates=[glinfer.load_delegate()])
    alone.allocate_tensors()
    x = RNG.integers(-128, 128, ours.get_input_details()[0]["shape"])
    for resets in (False, True, False):
        check(ours, alone, x)
        if resets:
            ours.reset_all_variables(), alone.reset_all_variables()


def test_signatures_share_a_variable_that_a_reset_leaves_alone(delegate_for):
    ours, _ = both(delegate_for, accumulators())
    x = np.float32([1, 2])
    assert ours.get_signature_runner("add")(x=x)["total"].tolist() == [11, 22]
    ours.reset_all_variables()
    assert ours.get_signature_runner("other")(x=x)["total"].tolist() == [11, 44]
    assert ours.get_signature_runner("add")(x=x)["total"].tolist() == [12, 46]


def test_each_signature_runs_its_own_subgraph(delegate_for):
    ours, theirs = both(delegate_for, two_signatures())
    x = np.float32([[1, 2]])
    assert_agree(*(net.get_signature_runner("other")(x=x)["y"] for net in (ours, theirs)))
    assert ours.get_signature_runner("negate")(x=x, zero=0 * x)["y"].tolist() == [[-1, -2]]


@pytest.mark.parametrize(
    ("known", "given", "difference"),
    [
        (segmenter(), segmenter(seed=1), "other weights"),
        (requantiser(0.5), requantiser(0.25), "other weights"),
        (accumulators(), accumulators(start=(10.0, 21.0)), "other weights"),
        (accumulators(), accumulators(second="SUB"), "other ops or tensor names"),
        (segmenter(), doubler(3), "other ops or tensor names"),
    ],
    ids=["retrained", "recalibrated", "in a called subgraph", "one op", "another model"],
)
def test_another_model_is_refused(delegate_for, known, given, difference):
    with pytest.raises(RuntimeError, match=f"glinfer: expected the model .* has one with {difference}"):
        litert.Interpreter(model_content=given, experimental_delegates=[delegate_for(known)])


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_model_that_differs_in_one_detail_is_refused(delegate_for, name):
    known, given, difference = NEAR_MISSES[name]()
    litert.Interpreter(model_content=known, experimental_delegates=[delegate_for(known)])
    with pytest.raises(RuntimeError, match=f"glinfer: expected the model .* has one with {difference}"):
        litert.Interpreter(model_content=given, experimental_delegates=[delegate_for(known)])


def test_a_delegate_serves_one_interpreter_and_comes_first(delegate_for):
    content = doubler(2)
    delegate = delegate_for(content)
    net = litert.Interpreter(model_content=content, experimental_delegates=[delegate])
    with pytest.raises(RuntimeError, match="serves one interpreter"):
        litert.Interpreter(model_content=content, experimental_delegates=[delegate])
    net.allocate_tensors()
    assert run(net, [1, 2])[0].tolist() == [3, 5]
    with pytest.raises(RuntimeError, match="expected to be the first delegate"):
        litert.Interpreter(model_content=content, experimental_delegates=[delegate_for(content) for _ in range(2)])


def test_a_node_for_each_op_is_refused(delegate_for):
    with pytest.raises(RuntimeError, match="expected one node for the subgraph, but LiteRT made 2"):
        litert.Interpreter(None, doubler(2), [delegate_for(doubler(2))], experimental_disable_delegate_node_fusion=True)
