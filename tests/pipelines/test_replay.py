"""From the third call alike, a pipeline goes straight to the executor. Any change must still be seen."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glinfer
from glinfer import ArgumentError, GpuTensor, State, StateError, vision
from glinfer.converters.texture_formats import TEXELS
from support.gl_objects import make_picture
from support.models import single_op
from support.operands import I64, Q8, f, of

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def affine(x, gain, offsets=(0.0, 0.0, 0.0), negated=False):
    y = x * gain + x.__array_namespace__().asarray(offsets)
    return {"y": -y if negated else y, "positive": y > 0}


def test_each_change_of_an_argument_is_seen(context, pipeline):
    run, tensor = pipeline(affine), GpuTensor.from_numpy(X, context=context)
    calls = [
        ((tensor, 2.0), {}),
        ((tensor, -3.0), {}),
        ((GpuTensor.from_numpy(X + 1, context=context), 2.0), {}),
        ((tensor, 2), {}),
        ((tensor.reshape(2, 1, 3), 2.0), {}),
        ((GpuTensor.from_numpy(X.astype(np.int32), context=context), 2.0), {}),
        ((X, 2.0), {}),
        ((X[::-1], 2.0), {}),
        ((X.astype(np.float64), 2.0), {}),
        ((tensor, 2.0, [1.0, 2.0, 3.0]), {}),
        ((tensor, 2.0, [4.0, 5.0, 6.0]), {}),
        ((tensor, 2.0, [4.0]), {}),
        ((tensor, 2.0), {"negated": True}),
        ((tensor, 2.0), {"negated": False}),
        ((tensor, 2.0), {"offsets": 1.0}),
    ]
    for (first, *others), keywords in calls:
        results = [run(first, *others, **keywords) for _ in range(4)]
        assert run.replay and len({result["y"].object.id for result in results}) == 4
        for result in results:
            for name, expected in affine(np.asarray(first), *others, **keywords).items():
                assert_array_equal(result[name].numpy(), expected)


def test_textures_and_targets(context, pipeline):
    run = pipeline(lambda frame: 1 - frame[:, ::-1])
    with context:
        pixels = [np.random.default_rng(i).integers(0, 256, (size, 5, 4), np.uint8) for i, size in enumerate((4, 4, 7))]
        for each in pixels:
            frame, out = (make_picture(TEXELS["RGBA8"], each) for _ in range(2))
            for target in (out, out, out, frame):
                run(frame, out=target)
                assert_allclose(vision.as_picture(target, channels="rgba").numpy()[0], 1 - each[::-1] / 255, atol=1e-6)
        for _ in range(3):
            run(frame, out=out)
        with pytest.raises(ArgumentError, match="expected a picture"):
            run(frame, out=make_picture(TEXELS["RGBA8"], pixels[0]))
        assert isinstance(run(frame), GpuTensor)


def test_states_captures_and_closing(pipeline):
    total, settings = State(0.0), {"step": 1}

    def count(x):
        total.value += settings["step"]
        return x + total.value

    run = pipeline(count)
    assert [run(X).numpy()[0, 0] for _ in range(4)] == [1, 2, 3, 4]
    copy = total.value
    run(X)
    copy[...] = 100
    settings["step"] = 10
    assert run(X).numpy()[0, 0] == 15
    run(X), run(X), run.close()
    with pytest.raises(StateError, match="closed"):
        run(X)


def test_a_model_keeps_its_checks(context):
    with glinfer.Model(single_op("NEG", f(2, 3)), context=context) as model:
        results = [model(X + i) for i in range(4)]
        assert_array_equal(results, [-X - i for i in range(4)], strict=True)
        assert_array_equal(model(GpuTensor.from_numpy(X, context=context)).numpy(), -X)
    with glinfer.Model(single_op("RELU", of(Q8, 2, 3)), context=context) as model:
        for _ in range(4):
            model(X / 10)
        with pytest.raises(ArgumentError, match="scale or clip"):
            model(X * 1e4)


def test_a_refused_call_leaves_a_model_as_it_was(context):
    with glinfer.Model(single_op("ARG_MAX", f(2, 3), 1, out=I64), context=context) as model:
        model(X), model(X)
        with pytest.raises(ArgumentError, match="expected the shape"):
            model(X[:, :2])
        assert_array_equal(model(X), np.int64([2, 2]), strict=True)
