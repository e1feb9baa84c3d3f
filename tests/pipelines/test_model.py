"""`glinfer.Model`, alone and inside pipelines."""

import contextlib
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glinfer
from glinfer import GpuTensor
from glinfer.core.errors import ArgumentError, OpError
from support.gl_layouts import random_values
from support.gl_models import doubler, running_total, segmenter
from support.metadata import with_metadata
from support.models import ModelBuilder, single_op
from support.operands import Type, f, i32, i64, of, quantised, w
from support.oracle import oracle, run

X = np.float32([1, 2, 3])


@pytest.fixture
def load(context):
    with contextlib.ExitStack() as stack:
        yield lambda model, **options: stack.enter_context(glinfer.Model(model, context=context, **options))


def test_arrays_give_arrays_and_gpu_tensors_give_gpu_tensors(load, pipeline):
    model, image = load(segmenter()), random_values("float32", (1, 12, 16, 3))
    (want,) = run(oracle(segmenter()), [image])
    on_host, on_gpu = model(image), model(pipeline(lambda x: x)(image))
    assert type(on_host) is np.ndarray and isinstance(on_gpu, GpuTensor)
    assert (model.report().bytes_uploaded, model.report().bytes_downloaded) == (image.nbytes, want.nbytes)
    assert_allclose([on_host, on_gpu], [want, want], 1e-5)


def test_one_model_twice_in_a_pipeline_at_two_sizes(load, pipeline):
    model = load(doubler(3))
    assert_array_equal(pipeline(lambda x: model(model(x)[:2]))(X), 4 * X[:2] + 3)


def test_inputs_by_name(load):
    m = ModelBuilder()
    a, b = m.add(f(3), "a"), m.add(f(3), "self")
    model = load(m.build(m.op("SUB", a, b), a))
    for result in (model(X, 3 * X), model(self=3 * X, a=X), model(X, self=[3.0, 6.0, 9.0])):
        assert_array_equal(result, [-2 * X, X])
    for call, message in [
        (lambda: model(X), "each input once"),
        (lambda: model(X, a=X), "each input once"),
        (lambda: model(X, c=X), "c"),
        (lambda: model(X, X[:2]), r"shape \(3,\) for the input self, but got \(2,\)"),
        (lambda: model(X, np.arange(3)), "float32 for the input self, but got int64"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            call()


def test_members_and_signatures(load, tmp_path):
    m = ModelBuilder()
    other = m.subgraph()
    other.returns(other.op("NEG", other.add(f(3), "x")), signature="negate")
    with zipfile.ZipFile(path := tmp_path / "both.task", "w") as bundle:
        bundle.writestr("two.tflite", m.build(m.op("SQUARE", f(3)), signature="square"))
        bundle.writestr("double.tflite", doubler(3))
    assert_array_equal(load(path, member="double.tflite")(X), 2 * X + 1)
    assert_array_equal(load(path, member="two.tflite", signature="negate")(x=X), -X)


def test_quantised_ends_take_real_or_stored_values(load):
    m = ModelBuilder()
    x = m.add(of(quantised("uint8", 0.5, 10), 3))
    model = load(m.build(m.op("ADD", x, x)))
    assert model.inputs[0].dtype == model.outputs[0].dtype == np.float32
    assert model(np.float32([-1.1, 2.4, 900])).tolist() == [-2, 5, 122.5]
    assert model(np.uint8([8, 15, 255])).tolist() == [-2, 5, 122.5]
    with pytest.raises(ArgumentError, match="floats, or the stored uint8"):
        model(np.int32([1, 2, 3]))


def test_int64_ends(load):
    model = load(single_op("ADD", i64(2), i64(2)))
    assert_array_equal(model(np.int64([1, -5]), [2, 2**30]), np.int64([3, 2**30 - 5]), strict=True)
    with pytest.raises(ArgumentError, match="fit int32"):
        model([2**40, 0], [0, 0])


def test_integers_do_not_wrap_on_their_way_in(load):
    model = load(single_op("REVERSE_V2", of(Type("uint8"), 2), [0]))
    assert model([1, 255]).tolist() == [255, 1]
    with pytest.raises(ArgumentError, match="fit uint8"):
        model([1, 256])


def centred(m, x):
    """It would mix the items of a batch, since its mean is over all axes."""
    return m.op("SUB", x, m.op("MEAN", x, [0, 1], keep_dims=True))


@pytest.mark.parametrize("has_cpu_op", [False, True])
@pytest.mark.parametrize(
    "body",
    [lambda m, x: m.op("FULLY_CONNECTED", x, w(2, 4), w(2)), centred, lambda m, x: m.op("RESHAPE", x, [2, 2])],
    ids=["resized", "mixing", "fixed"],
)
def test_a_batch_gives_what_its_items_give(load, body, has_cpu_op):
    m = ModelBuilder()
    x = m.add(f(1, 4))
    model = load(m.build(body(m, m.op("HalveOnHost", x, shape=(1, 4)) if has_cpu_op else x)))
    batch = random_values("float32", (3, 4))
    items = np.stack([model(item[None]) for item in batch])
    assert_allclose(model(batch), items[:, 0] if items.shape[1] == 1 else items, 1e-5, 1e-6)


def test_a_batch_of_a_model_with_open_sizes(load):
    images, model = random_values("float32", (2, 3, 5, 3)), load(segmenter())
    assert model.inputs[0].shape == (1, -1, -1, 3)
    assert_allclose(model(images)[1:], model(images[1:]), 1e-5)


@pytest.mark.parametrize("has_cpu_op", [False, True])
def test_a_model_keeps_its_state_until_a_reset(load, has_cpu_op):
    model = load(running_total(has_cpu_op))
    assert [model([[1.0]]).item() for _ in range(2)] == [11, 12]
    model.reset()
    assert model([[5.0]]).item() == 15
    with pytest.raises(ArgumentError, match="takes no batch"):
        model([[1.0], [2.0]])


def test_a_pipeline_shares_the_state_of_its_model(load, pipeline):
    model, one = load(running_total()), np.ones((1, 1))
    twice = pipeline(lambda x: (model(x), model(x)))
    assert np.ravel([*twice(one), model(one), *twice(one)]).tolist() == [11, 12, 13, 14, 15]
    twice.reset()
    assert model(one) == 11


def test_on_the_gpu_a_size_that_depends_on_data_is_padded_and_counted(context, load):
    m = ModelBuilder()
    x = m.add(i32(4))
    model = load(m.build(m.op("GATHER_ND", x, m.op("WHERE", m.op("GREATER", x, 0)))))
    values, count = map(np.asarray, model(glinfer.GpuTensor.from_numpy([5, -1, 7, 0], context=context)))
    assert (values.shape, values[:2].tolist(), count.item()) == ((4,), [5, 7], 2)


def test_a_model_with_cpu_ops_runs_only_alone_on_arrays(load, pipeline):
    m = ModelBuilder()
    model = load(m.build(m.op("NEG", m.op("HalveOnHost", f(3), shape=(3,)))))
    assert_array_equal(model(X), -X / 2)
    assert len(model.report().cpu_ops) == 1
    for call in (lambda: pipeline(lambda x: model(x))(X), lambda: model(pipeline(lambda x: x)(X))):
        with pytest.raises(OpError, match=r"(?s)HalveOnHost.*on NumPy arrays"):
            call()
    model.close()
    with pytest.raises(glinfer.GlinferError, match="closed"):
        model(X)


def test_metadata(load):
    model = load(with_metadata(segmenter(), mean=(127.5,), std=(64,), labels="sky\nroad\n"))
    assert (model.mean, model.std, model.labels, model.input_size) == ((127.5,), (64,), ["sky", "road"], (12, 16))
    bare = load(doubler(3))
    assert (bare.mean, bare.std, bare.labels, bare.input_size) == (None,) * 4
    assert (bare.inputs, bare.outputs[0].name) == ((("x", (-1,), np.float32),), "y")


@pytest.mark.parametrize(("shape", "expected"), [((1, 1, 1, 3), None), ((1, 8, 6, 3), (8, 6))])
def test_the_placeholder_of_an_open_size_is_no_input_size(load, shape, expected):
    m = ModelBuilder()
    assert load(m.build(m.op("ABS", m.add(f(*shape), open_axes=(1, 2))))).input_size == expected


def test_a_tensor_that_is_passed_with_its_matrix_is_named(load, pipeline):
    model, frame = load(segmenter()), np.zeros((4, 6, 3), np.uint8)

    def forgets_to_unpack(picture):
        return model(glinfer.image_to_tensor(picture, model.input_size))

    for call in (forgets_to_unpack, pipeline(forgets_to_unpack)):
        with pytest.raises(glinfer.GlinferError, match=r"one array for the input .* \(3, 3\): pick one"):
            call(frame)
