"""`Model` gives each caller and each item its own result, keeps its state, and refuses inputs on another scale."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glinfer
from glinfer.core.errors import ArgumentError
from support.cases.control import variables
from support.models import ModelBuilder
from support.operands import I64, Type, f, flags, given, of, quantised, w
from support.oracle import oracle, run

MOBILENET = quantised("uint8", 1 / 128, 128)


def through_the_cpu(m, x):
    """The GPU has no float64."""
    return m.op("CAST", m.op("CAST", x, out=Type("float64")), out=Type("float32"))


def accumulator(has_cpu_op):
    """Adds up the sums of its inputs, which may have any length."""
    m = ModelBuilder()
    (handle,), x = variables(m, total=given([100.0]).const), m.add(f(4), open_axes=[0])
    step = m.op("SUM", through_the_cpu(m, x) if has_cpu_op else x, [0], keep_dims=True)
    total = m.op("ADD", m.op("READ_VARIABLE", handle, out=Type("float32"), shape=(1,)), step)
    m.op("ASSIGN_VARIABLE", handle, total)
    return m.build(total)


def test_threads_get_their_own_results_from_a_model_with_a_cpu_op(context):
    m = ModelBuilder()
    with glinfer.Model(m.build(m.op("NEG", through_the_cpu(m, m.op("ABS", f(64))))), context=context) as model:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda i: model(np.full(64, i, np.float32)), range(400)))
        assert model.report().cpu_ops
    assert [set(result.tolist()) for result in results] == [{-i} for i in range(400)]


@pytest.mark.parametrize("has_cpu_op", [False, True])
def test_state_carries_on_through_other_sizes_until_a_reset(context, has_cpu_op):
    with glinfer.Model(accumulator(has_cpu_op), context=context) as model:
        assert [model(np.ones(size, np.float32)).item() for size in (4, 4, 3, 4)] == [104, 108, 111, 115]
        model.reset()
        assert model(np.ones(3, np.float32)).item() == 103


def test_a_model_is_reset_inside_a_pipeline(context, pipeline):
    with glinfer.Model(accumulator(False), context=context) as model:
        only_reset = pipeline(lambda x: (model.reset(), x)[1])
        only_reset(0.0)

        def step(x, is_cut):
            glinfer.cond(is_cut > 0, model.reset, lambda: None)
            return model(x)

        stepping, x = pipeline(step), np.ones(4, np.float32)
        assert [float(stepping(x, is_cut)) for is_cut in (0, 0, 1, 0)] == [104, 108, 104, 108]
        only_reset(0.0)
        assert float(stepping(x, 0)) == 104


def test_an_output_whose_size_depends_on_data_has_no_padding(context):
    m = ModelBuilder()
    with glinfer.Model(m.build(m.op("WHERE", flags(1, 3), out=I64, shape=(1, 2))), context=context) as model:
        assert model(np.array([[False, True, False]])).tolist() == [[0, 1]]
        assert model(np.zeros((1, 3), bool)).shape == (0, 2)
        assert model(np.eye(2, 3, dtype=bool)).tolist() == [[0, 0], [0, 1]]
        with pytest.raises(ArgumentError, match="a batch whose results have one shape"):
            model(np.tri(2, 3, dtype=bool))


@pytest.mark.parametrize(
    "make",
    [
        lambda m, x: m.op("CUMSUM", x, 0),
        lambda m, x: m.op("REVERSE_V2", x, [-2]),
        lambda m, x: m.op("STRIDED_SLICE", x, [0, 0], [0, 0], [-1, 1], begin_mask=3, end_mask=3),
        lambda m, x: m.op("SOFTMAX", m.op("SUM", x, [1])),
        lambda m, x: m.op("ADD", x, m.op("SUM", x, [1])),
        lambda m, x: m.op("MUL", x, m.op("CAST", m.op("SLICE", m.op("SHAPE", x), [0], [1]), out=Type("float32"))),
        lambda m, x: m.op("SOFTMAX", m.op("FULLY_CONNECTED", x, w(3, 4), w(3))),
    ],
    ids=["cumsum", "reverse", "slice", "softmax", "broadcast", "shape", "classifier"],
)
def test_each_item_of_a_batch_gets_its_own_result(context, make):
    m = ModelBuilder()
    content, batch = m.build(make(m, m.add(f(1, 4)))), np.random.default_rng(0).random((4, 4), np.float32)
    with glinfer.Model(content, context=context) as model:
        wanted = np.concatenate([run(oracle(content), [item[None]])[0] for item in batch])
        np.testing.assert_allclose(model(batch), wanted, rtol=1e-5)


def quantised_model():
    m = ModelBuilder()
    return m.build(m.op("REVERSE_V2", of(MOBILENET, 1, 2, 2, 3), [0]))


def test_floats_far_beyond_a_quantised_inputs_range_are_refused(context, pipeline):
    pixels, message = np.full((1, 2, 2, 3), 200, np.uint8), "quantised uint8 with the real range -1 to 0.9922, but got"
    with glinfer.Model(quantised_model(), context=context) as model:
        assert model(pixels / 100).max() == 127 / 128
        with pytest.raises(ArgumentError, match=f"{message} values from 200 to 200"):
            model(pixels.astype(np.float32))
        with pytest.raises(ArgumentError, match=f"{message} floats that are computed from bytes"):
            pipeline(lambda frame: model(frame.astype(np.float32)))(pixels)
        with pytest.raises(ArgumentError, match=rf"{message} a picture from 0 to 1.*value_range=\(-1, 0.9922\)"):
            pipeline(lambda frame: model(glinfer.image_to_tensor(frame, model.input_size)[0]))(pixels)
    with glinfer.GpuDelegate(context) as gpu:
        net = glinfer.Interpreter(model_content=quantised_model(), experimental_delegates=[gpu])
        gpu.set_input_object(0, pixels.astype(np.float32))
        net.allocate_tensors()
        with pytest.raises(ArgumentError, match=f"{message} values from 200 to 200"):
            net.invoke()


def test_a_picture_with_its_channels_first_needs_a_quantised_inputs_range_too(context, pipeline):
    m, shape = ModelBuilder(), (1, 3, 2, 2)
    with glinfer.Model(m.build(m.op("REVERSE_V2", of(MOBILENET, *shape), [0])), context=context) as model:
        classify = pipeline(lambda frame: model(glinfer.image_to_tensor(frame, shape, channels_first=True)[0]))
        with pytest.raises(ArgumentError, match="a picture from 0 to 1"):
            classify(np.zeros((2, 2, 3), np.uint8))
