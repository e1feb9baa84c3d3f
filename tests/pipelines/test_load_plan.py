"""`load_plan` calls a saved plan as its pipeline or its model was called."""

import sys
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glinfer
from glinfer import ArgumentError, DataLayout, GpuTensor, ModelError, OpError, StateError
from glinfer.core.plan_format import to_bytes
from glinfer.native.plans import read_plans
from support.commands import call, refusal_of, result_of, save
from support.gl_egl import external_view
from support.gl_models import doubler
from support.gl_objects import make_texture, read_texture
from support.models import ModelBuilder
from support.operands import of, quantised
from support.plans import VERSION_1, VERSION_2

X = np.float32([1, 2, 3])
RGBA = np.random.default_rng(0).integers(0, 256, (6, 8, 4), np.uint8)


class Found(NamedTuple):
    total: object
    missing: object
    is_large: object


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.glplan"


@pytest.fixture
def saved(pipeline, path, context):
    def save_and_load(function, *examples, **keywords):
        pipeline(function).save(path, *examples, **keywords)
        return glinfer.load_plan(path, context=context)

    return save_and_load


@pytest.fixture
def counter(saved):
    total = glinfer.State([10.0, 20.0, 30.0])

    def count(x, gain, mode, index, unused=4):
        total.value = total.value + x * gain
        return {"found": Found(total.value, None, total.value[index] > 15), 7: [x.astype(np.int32)]}

    with saved(count, X, index=0, mode="add", gain=2.0) as plan:
        yield plan


def test_arguments_results_and_state(counter):
    first = counter(X, 1.0, "add", 1)
    assert list(first) == ["found", 7] and type(first["found"]).__name__ == "Found" and first["found"].missing is None
    second = counter(index=0, x=GpuTensor.from_numpy(X, layout=DataLayout.BHWC4, context=counter.context), gain=-1)
    assert first["found"].total.numpy().tolist() == [11, 22, 33]
    assert (first["found"].is_large.dtype, bool(first["found"].is_large)) == (bool, True)
    assert second["found"].total.numpy().tolist() == [10, 20, 30] and not second["found"].is_large
    assert isinstance(first[7], list) and first[7][0].numpy().tolist() == [1, 2, 3]
    assert counter(X.astype(float))["found"].total.numpy().tolist() == [12, 24, 36]  # with the saved gain again
    counter.reset()
    assert counter(X, 0.0)["found"].total.numpy().tolist() == [10, 20, 30]


def test_out_takes_arrays_and_tensors_of_other_formats(counter):
    half = GpuTensor.empty((3,), np.float16, context=counter.context)
    result = counter(X, out=(half, flag := np.array(True), wide := np.zeros(3, np.int64)))
    assert result["found"].total is half and half.numpy().tolist() == [12, 24, 36]
    assert not flag and wide.tolist() == [1, 2, 3]
    counter(X, out=(spaced := np.zeros(6, np.float32))[::2])
    assert spaced.tolist() == [14, 0, 28, 0, 42, 0]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((), {}, r"got nothing for \['x'\]"),
        ((X, 1.0, "add", 0, 4), {}, "saved with.*but got 'unused'"),
        ((X,) * 6, {}, "at most the arguments"),
        ((X,), {"x": X}, "both by position and by name"),
        ((X,), {"mode": "subtract"}, "saved for mode='add', but got 'subtract'"),
        ((X[:2],), {}, r"floats of the shape \(3,\), but got float32 \(2,\)"),
        ((np.uint8([1, 2, 3]),), {}, "floats of the shape.*but got uint8"),
        ((1.0,), {}, "an array, a GpuTensor or a texture, but got float"),
        ((X, [1.0, 2.0]), {}, r"numbers of the shape \(\) for gain"),
        ((X, "1"), {}, "numbers of the shape"),
        ((X,), {"index": 0.5}, "integers for index, but got 0.5"),
        ((X,), {"out": np.zeros(4, np.float32)}, r"the shape \(3,\), but got \(4,\)"),
        ((X,), {"out": np.zeros(3, np.int32)}, "an array of float32, but got int32"),
        ((X,), {"out": [None] * 4}, "at most 3 objects"),
    ],
)
def test_a_bad_call_is_refused_and_leaves_the_state(counter, arguments, keywords, message):
    with pytest.raises(ArgumentError, match=message):
        counter(*arguments, **keywords)
    assert counter(X, 0.0)["found"].total.numpy().tolist() == [10, 20, 30]


def test_an_argument_that_is_changed_in_place_and_a_named_tuple(saved):
    def add(cache, found):
        cache += found.total

    plan, cache = saved(add, X.copy(), Found(X, None, X > 1)), X.copy()
    on_gpu = GpuTensor.from_numpy(X, context=plan.context)
    assert plan(cache, Found(X, None, X > 1)) is None and plan(on_gpu, (2 * X, None, X > 1)) is None
    assert cache.tolist() == [2, 4, 6] and on_gpu.numpy().tolist() == [3, 6, 9]
    with pytest.raises(ArgumentError, match="a tuple of 2 inputs, but got one of 3"):
        plan(cache, (X, X, X))


def test_textures_in_and_out(saved, es):
    frame, target = make_texture("RGBA8", RGBA), make_texture("RGBA8", (6, 8))
    plan = saved(lambda frame: 1 - frame, frame, out=target)
    assert plan(frame, out=target) is target
    assert_array_equal(read_texture(target, "RGBA8").reshape(RGBA.shape), 255 - RGBA)
    assert_array_equal(plan(plan(RGBA)).numpy()[0], RGBA)
    assert_array_equal(plan(RGBA[..., :3], out=np.empty_like(RGBA))[..., 3], 0)
    assert_allclose(plan(frame, out=np.empty(RGBA.shape, np.float32)), 1 - RGBA / 255, atol=1e-6)
    with pytest.raises(ArgumentError, match="internal format RGBA8"):
        plan(make_texture("R8", (6, 8)))
    with pytest.raises(ArgumentError, match=r"uint8 of the shape \(height, width, 4\), but got float64"):
        plan(RGBA / 255)


def test_results_follow_the_size_of_the_picture(saved, es):
    def split(frame):
        return 1 - frame, frame[0, ..., 0] * 255

    plan = saved(split, glinfer.Picture("rgba8"), out=glinfer.Picture("rgba8"))
    for repeats in ((8, 6, 1), (6, 9, 1), (8, 6, 1)):
        frame = np.tile(RGBA, repeats)
        negative, red = plan(frame)
        assert_array_equal(negative.numpy()[0], 255 - frame)
        assert_allclose(red, frame[..., 0], atol=1e-3)
        target, levels = make_texture("RGBA8", frame.shape[:2]), np.empty(frame.shape[:2], np.float32)
        plan(make_texture("RGBA8", frame), out=(target, levels))
        assert_array_equal(read_texture(target, "RGBA8").reshape(frame.shape), 255 - frame)
        assert_allclose(levels, frame[..., 0], atol=1e-3)


def test_planes_of_any_size(saved, pipeline, es):
    def shrink(frame):
        return glinfer.image_to_tensor(frame, (2, 2))[0]

    plan = saved(shrink, (make_texture("R8", (4, 4)), make_texture("RG8", (2, 2))))
    for height, width in ((6, 8), (4, 2)):
        luma, chroma = RGBA[:height, :width, :1].copy(), RGBA[: height // 2, : width // 2, :2].copy()
        textures = make_texture("R8", luma), make_texture("RG8", chroma)
        for frame in (textures, (luma[..., 0], chroma)):
            assert_allclose(plan(frame), pipeline(shrink)(textures), atol=1e-5)


def test_an_external_texture_with_its_transform(saved, es):
    view = external_view(make_texture("RGBA8", RGBA), (8, 6))
    plan = saved(lambda frame: 255 * frame, view)
    mirror = [[-1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    mirrored = glinfer.OpenGlTexture(view.id, target=view.target, size=(8, 6), transform=mirror)
    assert_allclose(plan(mirrored).numpy()[0], RGBA[:, ::-1], atol=0.01)
    with pytest.raises(ArgumentError, match=r"size \(8, 6\), but got \(6, 8\)"):
        plan(glinfer.OpenGlTexture(view.id, target=view.target, size=(6, 8)))


def test_a_quantised_model_takes_stored_or_real_values(context, path):
    m = ModelBuilder()
    model = save(path.with_suffix(".tflite"), m.build(m.op("RESHAPE", m.add(of(quantised("int8", 0.25, -3), 3)), [3])))
    result_of("compile", model, "-o", path)
    with glinfer.load_plan(path, context=context) as plan:
        for given in (X, np.int8([1, 5, 9])):
            assert plan(given).numpy().tolist() == [1, 5, 9] and plan(given).quantization == (0.25, -3)
        assert plan(X, out=np.empty(3, np.float32)).tolist() == [1, 2, 3]
        with pytest.raises(ArgumentError, match="real range"):
            plan(X * 1000)


def test_the_signatures_of_a_stored_plan(context):
    with glinfer.load_plan(VERSION_2, context=context) as plan:
        assert list(plan.signatures) == ["add", "scale", "branch", "tint"]
        assert plan(X[:2]).numpy().tolist() == [11, 22]
        assert plan.signatures["scale"](x=np.float32([2, 3])).numpy().tolist() == [22, 66]
        assert_allclose(plan.signatures["branch"](np.array([True]), X[:2] * 0 + 1), [[0.7310586, 0.2689414]], atol=1e-5)
        planes = np.uint8([[1, 2, 3, 4], [5, 6, 7, 8]]), np.uint8([[[10, 20], [30, 40]]])
        assert plan.signatures["tint"](planes, 3, ramp=[100, 9]).numpy()[0, 0, 0].tolist() == [24, 30, 40, 9]


def test_a_plan_of_format_1_runs_and_cannot_be_reset(context):
    photo, x = RGBA[:2, :3], np.float32(RGBA[None, 2:4, :3, :3] / 255)
    with glinfer.load_plan(VERSION_1, context=context) as plan:
        y, total = plan(photo, x=x)
        assert_allclose(y, np.maximum(x @ [[1, -2], [0.5, 3], [-1, 0.25]] + [0.5, -1], 0), atol=1e-5)
        assert_allclose(total, photo[..., :3] / 255 + x, atol=1e-5)
        with pytest.raises(StateError, match="format 1"):
            plan.reset()


@pytest.mark.parametrize("background", [False, True])
def test_progress_rises_to_one_and_assertions_still_raise(pipeline, path, gl, background):
    pipeline(lambda x, index: x[index]).save(path, X, 0)
    shares = []
    with glinfer.load_plan(path, background=background, on_progress=None if background else shares.append) as plan:
        plan.wait(shares.append)
        assert shares == sorted(set(shares)) and shares[-1] == plan.poll() == 1
        assert float(plan(X, 2)) == 3
        with pytest.raises(OpError, match="indices from -3 to 2"):
            plan(X, 3).numpy()
    with pytest.raises(StateError, match="closed"):
        plan(X, 0)


def test_files_that_are_no_plans(context, path):
    with pytest.raises(FileNotFoundError):
        glinfer.load_plan(path, context=context, background=True)
    with glinfer.load_plan(save(path, doubler(3)), context=context, background=True) as plan:
        for _ in range(2):
            with pytest.raises(ModelError, match="GLPL"):
                plan(X)


@pytest.mark.parametrize("text", ["[", "{}", '{"positions": 3}', "[" * 10**5], ids=range(4))
def test_damaged_metadata(context, path, text):
    plan = read_plans(VERSION_2.read_bytes())[0]
    plan.metadata["call"] = text
    with pytest.raises(ModelError, match="metadata `call` is damaged"):
        glinfer.load_plan(save(path, to_bytes(plan)), context=context)


def test_closing_or_exiting_while_it_loads():
    script = f"""
import glinfer
load = lambda **options: glinfer.load_plan({str(VERSION_2)!r}, background=True, **options)
load().close()
plan = load(context=(context := glinfer.Context.headless()))
context.close()
kept = load()
"""
    assert call(sys.executable, "-c", script) == ""


@pytest.mark.parametrize("options", [[], ["--picture", "rgba8"]])
def test_bench_takes_a_plan(path, options):
    result_of("compile", save(path.with_suffix(".tflite"), doubler(1, 4, 4, 3)), "-o", path, *options)
    result = result_of("bench", path, "--runs", 2, "--size", "8x6")
    assert result["host_to_host"]["runs"] == result["ssbo_to_ssbo"]["runs"] == 2 and result["start_ms"] > 0
    assert "--profile" in refusal_of("bench", path, "--profile")
    assert "a width and a height" in refusal_of("bench", path, "--size", "8")
