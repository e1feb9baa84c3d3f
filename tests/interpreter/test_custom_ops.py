import numpy as np
import pytest

import glinfer
from glinfer.interpreter.graph.ops import DEFINITIONS
from support.models import ModelBuilder, single_op
from support.operands import F32, I32, f, of, quantised
from support.oracle import run

X = np.float32([1, -2, 3])


@pytest.fixture(autouse=True)
def forget_custom_ops():
    known = set(DEFINITIONS)
    yield
    for name in DEFINITIONS.keys() - known:
        del DEFINITIONS[name]


def test_options_and_several_outputs_whose_shapes_depend_on_data():
    @glinfer.custom_op("Above")
    def above(x, absent, *, options):
        assert absent is None
        return x[x > options[0]], np.count_nonzero(x > options[0])

    m = ModelBuilder()
    values, count = m.op("Above", f(3), None, out=[F32, I32], custom_options=b"\x02")
    net = glinfer.Interpreter(model_content=m.build(m.op("NEG", values), count))
    assert [y.tolist() for y in run(net, [X])] == [[-3], 1]
    assert [y.tolist() for y in run(net, [3 * X])] == [[-3, -9], 2]


def test_a_shape_rule_follows_a_resize():
    glinfer.custom_op("Twice", shapes=lambda shape, options: [(2, *shape)])(lambda x, options: np.stack([x, x]))
    net = glinfer.Interpreter(model_content=single_op("Twice", f(5), shape=(2, 5)))
    net.resize_tensor_input(0, [3])
    net.allocate_tensors()
    assert net.get_output_details()[0]["shape"].tolist() == [2, 3]
    np.testing.assert_array_equal(run(net, [X])[0], [X, X])


def test_the_kernel_sees_real_values():
    glinfer.custom_op("Square")(lambda x, options: x * x)
    content = single_op("Square", of(quantised("uint8", 0.5, 10), 2), out=quantised("int8", 0.25))
    assert run(glinfer.Interpreter(model_content=content), [np.uint8([6, 13])])[0].tolist() == [16, 9]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x, options: x[:2], r"expected shape \[3\], but got \[2\]"),
        (lambda x, options: [x, x], "expected 1 outputs, but got 2"),
        (lambda x, options: np.negative(x, out=x), "read-only"),
    ],
)
def test_a_faulty_kernel_is_caught(kernel, message):
    glinfer.custom_op("Faulty", shapes=lambda shape, options: [shape])(kernel)
    with pytest.raises(glinfer.GlinferError, match=f"Faulty.*{message}"):
        run(glinfer.Interpreter(model_content=single_op("Faulty", f(3))), [X])


@pytest.mark.parametrize("name", ["ADD", "MULTINOMIAL", "MaxUnpooling2D"])
def test_a_name_that_is_built_in_is_refused(name):
    with pytest.raises(ValueError, match="built in"):
        glinfer.custom_op(name)


def test_a_custom_op_with_the_name_of_an_internal_one_is_another_op():
    content = single_op("PaddedWhere", f(3))
    with pytest.raises(glinfer.GlinferError, match=r"PaddedWhere.*define it with glinfer\.custom_op"):
        glinfer.Interpreter(model_content=content).allocate_tensors()
    glinfer.custom_op("PaddedWhere")(lambda x, options: -x)
    assert run(glinfer.Interpreter(model_content=content), [np.float32([1, 2, 3])])[0].tolist() == [-1, -2, -3]
    assert DEFINITIONS["PaddedWhere"].internal


def test_a_kernel_is_its_form_on_the_gpu(context):
    shifted = glinfer.kernel("vec4 compute(int y, int x) { return left(y, x + 1) - right(y, x); }")

    @glinfer.custom_op("ShiftedDifference", shapes=lambda left, right, options: [left], gpu=shifted)
    def difference(left, right, options):
        return np.concatenate([left[:, :, 1:], left[:, :, -1:]], axis=2) - right

    model, random = ModelBuilder(), np.random.default_rng(0)
    left, right = (random.random((1, 4, 5, 3), np.float32) for _ in range(2))
    content = model.build(model.op("TANH", model.op("ShiftedDifference", f(*left.shape), right)))
    with glinfer.Model(content, context=context) as run:
        np.testing.assert_allclose(run(left), np.tanh(difference(left, right, b"")), atol=1e-6)
        assert not run.report().cpu_ops and run.report().dispatches == 1
