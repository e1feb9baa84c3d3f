"""Each rewrite does its job, changes no result, and can be switched off."""

import pytest

from glinfer.core.switches import read_switches
from glinfer.interpreter.preparation import prepare_graph
from glinfer.interpreter.readers.tflite.reader import read_model
from support.cases import Case, check
from support.cases.movement import shape_arithmetic
from support.models import SAME, VALID
from support.operands import Q8, bias_for, f, of, w, weights


def ops_of(make):
    """The ops that run, once their results are known to be right."""
    case = Case("", make)
    check(case)
    return prepare_graph(read_model(case.content).subgraphs[0], {}, read_switches()).ops


def kinds_of(make):
    return [op.kind for op in ops_of(make)]


def channels_first(middle):
    def make(m):
        y = middle(m, m.op("TRANSPOSE", f(2, 5, 6, 4), [0, 3, 1, 2]))
        return m.op("TANH", m.op("TRANSPOSE", y, [0, *range(2, len(y.shape)), 1]))

    return make


MIDDLES = {
    "nothing": lambda m, x: x,
    "swish": lambda m, x: m.op("MUL", x, m.op("LOGISTIC", x)),
    "constants": lambda m, x: m.op("SUB", w(6), m.op("PRELU", m.op("ADD", x, 2.0), w(4, 1, 1))),
    "one channel": lambda m, x: m.op("MUL", x, f(2, 1, 5, 6)),
    "pad": lambda m, x: m.op("PADV2", x, [[0, 0], [0, 3], [1, 2], [2, 0]], 7.0),
    "mirror": lambda m, x: m.op("MIRROR_PAD", x, [[0, 0], [0, 0], [1, 2], [2, 0]]),
    "concatenation": lambda m, x: m.op("CONCATENATION", x, w(2, 3, 5, 6), m.op("NEG", x), axis=-3),
    "slice": lambda m, x: m.op("SLICE", x, [0, 1, 2, 0], [-1, 3, -1, 4]),
    "strided": lambda m, x: m.op(
        "STRIDED_SLICE", x, [0, 1, 0], [0, 5, 0], [1, 2, -1], ellipsis_mask=1, begin_mask=4, end_mask=4
    ),
    "split": lambda m, x: m.op("SUB", *m.op("SPLIT", 1, x, num_splits=2)),
    "uneven split": lambda m, x: m.op("SPLIT_V", x, [2, -1], -1, num_splits=2)[1],
    "squeeze and excite": lambda m, x: m.op("MUL", x, m.op("MEAN", x, [2, 3], keep_dims=True)),
    "reduction": lambda m, x: m.op("REDUCE_MAX", x, [-2]),
}


@pytest.mark.parametrize("name", MIDDLES)
def test_transposes_cancel_across(name):
    assert "TRANSPOSE" not in kinds_of(channels_first(MIDDLES[name]))


def test_a_transpose_stays_before_an_op_that_cares():
    assert kinds_of(channels_first(lambda m, x: m.op("SOFTMAX", x))) == ["TRANSPOSE", "SOFTMAX", "TRANSPOSE", "TANH"]


def test_a_transpose_is_not_multiplied():
    def fork(m):
        x = m.op("TRANSPOSE", f(3, 4), [1, 0])
        return [m.op("NEG", x), m.op("EXP", x)]

    assert kinds_of(fork) == ["TRANSPOSE", "NEG", "EXP"]


def test_a_pair_that_ends_in_an_output_leaves_a_copy():
    assert kinds_of(lambda m: m.op("TRANSPOSE", m.op("TRANSPOSE", f(3, 4), [1, 0]), [1, 0])) == ["RESHAPE"]


def atrous(pads, crops, x=None, kind="CONV_2D", stride=1):
    def make(m):
        scattered = m.op("SPACE_TO_BATCH_ND", x or f(2, 7, 8, 3), [2, 3], pads)
        filters = weights("int8", 3, 3, 3, 3) if x else w(3 if kind == "CONV_2D" else 1, 3, 3, 3)
        bias = bias_for(x, filters, 3) if x else w(3)
        y = m.op(kind, scattered, filters, bias, padding=VALID, stride=stride, activation="RELU")
        return m.op("BATCH_TO_SPACE_ND", y, [2, 3], crops)

    return make


SAME_MARGINS = [[2, 3], [3, 4]], [[0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("make", "padding"),
    [
        (atrous(*SAME_MARGINS), SAME),
        (atrous(*SAME_MARGINS, kind="DEPTHWISE_CONV_2D"), SAME),
        (atrous(*SAME_MARGINS, x=of(Q8, 1, 7, 8, 3)), SAME),
        (atrous([[0, 1], [0, 1]], [[0, 1], [0, 1]]), VALID),
    ],
)
def test_a_convolution_between_batch_moves_becomes_dilated(make, padding):
    (op,) = ops_of(make)
    assert (op.options["dilation_h_factor"], op.options["dilation_w_factor"], op.options["padding"]) == (2, 3, padding)


def test_other_margins_become_a_pad():
    assert kinds_of(atrous([[4, 1], [0, 4]], [[1, 0], [0, 2]])) == ["PAD", "CONV_2D"]


@pytest.mark.parametrize("make", [atrous(*SAME_MARGINS, stride=2), atrous([[0, 1], [0, 1]], [[1, 0], [0, 0]])])
def test_batch_moves_that_spell_no_dilation_stay(make):
    assert kinds_of(make) == ["SPACE_TO_BATCH_ND", "CONV_2D", "BATCH_TO_SPACE_ND"]


@pytest.mark.parametrize(
    ("switch", "make", "kind"),
    [
        ("transposes", channels_first(MIDDLES["swish"]), "TRANSPOSE"),
        ("dilation", atrous(*SAME_MARGINS), "SPACE_TO_BATCH_ND"),
    ],
)
def test_switched_off(monkeypatch, switch, make, kind):
    monkeypatch.setenv("GLINFER_DISABLE", switch)
    assert kind in kinds_of(make)


def test_shape_arithmetic_is_folded():
    assert kinds_of(shape_arithmetic) == ["RESHAPE", "ADD"]


def test_unused_ops_are_dropped():
    assert kinds_of(lambda m: [m.op(kind, f(3)) for kind in ("NEG", "EXP")][1]) == ["EXP"]
