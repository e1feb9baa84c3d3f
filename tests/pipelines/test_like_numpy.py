"""A pipeline does what its function does on NumPy arrays, or else raises."""

import functools
import gc
import types
import weakref

import numpy as np
import pytest

import glinfer
from glinfer import GpuTensor, State, vision
from glinfer.core.errors import ArgumentError, OpError
from glinfer.native.plans import read_plans
from glinfer.pipelines import xp
from glinfer.pipelines.captures import Snapshot
from support.gl_objects import make_texture, read_texture

NOW = 1_798_900_000.25
GAIN = 2.0


def on_gpu(context, values):
    return GpuTensor.from_numpy(values, context=context)


@pytest.mark.parametrize(
    "times",
    [(NOW + 0.04, NOW), (np.array([NOW + 0.04]), np.array([NOW])), ([0.0, 90_000.04], [0.0, 90_000.003])],
    ids=["parameters", "arrays", "uptime"],
)
def test_times_that_float32_would_round_are_refused(pipeline, times):
    with pytest.raises(ArgumentError, match=r"would become .* subtract a starting value"):
        pipeline(lambda now, last: now - last)(*times)


def test_they_are_refused_in_a_state_and_a_gpu_tensor_too(context, pipeline):
    last = State(0.0)
    for keep in (State, functools.partial(setattr, last, "value"), functools.partial(on_gpu, context)):
        with pytest.raises(ArgumentError, match="would become"):
            keep(NOW)

    def tick(now):
        last.value = now
        return last.value

    for function in (tick, lambda now: now - float(np.float32(NOW))):
        with pytest.raises(OpError, match="subtract a starting value"):
            pipeline(function)(int(NOW) + 1).numpy()


def test_large_numbers_that_lose_nothing_that_matters_are_taken(pipeline):
    spread = np.random.default_rng(0).normal(0, 1e7, 50)
    scale = pipeline(lambda x, factor: x * factor)
    for factor in (1e15, 6.02e23, 2.0**40, np.float32(NOW), 0.1):
        np.testing.assert_allclose(scale(spread, factor), spread * factor, rtol=1e-6)
    assert int(pipeline(lambda now, last: now - last)(int(NOW) + 1, int(NOW))) == 1


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda x: x * 1000, np.int64([1_798_900_000])),
        (lambda x: x * 1000, 1_798_900_000),
        (lambda x: x.sum(), np.full(70_000, 65_535, np.uint16)),
        (lambda x: xp.cumulative_sum(x), np.full(3, 2**30, np.int32)),
        (lambda x: x.astype(np.int64) << 30, np.uint8([4])),
        (lambda x: xp.argmax(x) * 2**30, np.float32([0, 0, 1])),
    ],
)
def test_an_int64_result_beyond_32_bits_raises(pipeline, function, argument):
    with pytest.raises(OpError, match=r"expected int64 results .* compute it in float32"):
        pipeline(function)(argument).numpy()


def test_int32_wraps_as_in_numpy(pipeline):
    x = np.int32([1_798_900_000])
    np.testing.assert_array_equal(pipeline(lambda x: x * 1000)(x), x * 1000)


def test_an_index_out_of_range_raises_unless_its_side_of_cond_is_not_taken(pipeline):
    table = np.float32([1, 2, 3])
    assert float(pipeline(lambda x, i: x[i])(table, -3)) == 1
    for function in (lambda x, i: x[i], lambda x, i: (y := x.copy()).__setitem__(i, 0) or y):
        with pytest.raises(OpError, match="indexing: expected indices from -3 to 2"):
            pipeline(function)(table, 3).numpy()
    guarded = pipeline(lambda x, i: glinfer.cond(i < 3, lambda: x[i], lambda: x[0] * 0))
    assert [float(guarded(table, i)) for i in (2, 3)] == [3, 0]


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64", "bool"])
@pytest.mark.parametrize("is_on_gpu", [False, True])
def test_a_change_to_an_argument_reaches_the_caller(context, pipeline, dtype, is_on_gpu):
    def mark(cache, i):
        cache[1:][i] = 1
        return cache.sum()

    cache = on_gpu(context, np.zeros(4, dtype)) if is_on_gpu else np.zeros(4, dtype)
    marking = pipeline(mark)
    assert [int(marking(cache, i)) for i in (0, 2)] == [1, 2]
    assert np.asarray(cache).tolist() == [0, 1, 0, 1]


def test_a_change_that_cannot_reach_the_caller_raises(es, pipeline):
    def halve(frame, other=None):
        frame *= 0.5
        return frame

    shared = np.ones(3, np.float32)
    for arguments in ([make_texture("RGBA8", (2, 2))], [np.ones(3)], [np.broadcast_to(shared, (2, 3))], [shared] * 2):
        with pytest.raises(ArgumentError, match="changes frame in place"):
            pipeline(halve)(*arguments)
    assert shared.tolist() == [1, 1, 1]


def test_a_change_to_the_elements_of_a_state_counts_inside_and_outside(pipeline):
    state = State(np.zeros(3))

    def step(x):
        state.value[1] += x
        glinfer.cond(x > 1, lambda: state.value.__setitem__(2, 7), lambda: None)
        return state.value

    stepping = pipeline(step)
    state.value[0] = 5
    assert stepping(1.0).numpy().tolist() == [5, 1, 0]
    earlier = state.value
    state.value[:1] += 1
    assert stepping(2.0).numpy().tolist() == [6, 3, 7]
    assert earlier.tolist() == [5, 1, 0]


def test_a_states_value_is_otherwise_a_copy(pipeline):
    state = State(np.zeros(2))

    def step(x):
        before = state.value
        state.value += x
        before[0] = 9
        return state.value - before

    held = state.value
    assert pipeline(step)(1.0).numpy().tolist() == [-8, 1] and step(1.0).tolist() == [-7, 1]
    held[1] = 5
    assert (state.value.tolist(), type(state.value * 2), type(state.value.sum())) == ([2, 2], np.ndarray, np.float32)


def test_a_pipeline_resets_another_that_it_calls(pipeline):
    total = State(0.0)

    def add(x):
        total.value += x
        return total.value

    adding = pipeline(add)

    def outer(x):
        glinfer.cond(x < 0, adding.reset, lambda: None)
        return adding(x)

    assert [float(run(x)) for run in [pipeline(outer)] for x in (1.0, 2.0, -1.0, 5.0)] == [1, 3, -1, 4]


def sets_a_nonlocal(x):
    y = x

    def side():
        nonlocal y
        y = x + 1

    glinfer.cond(x > 0, side, lambda: None)
    return y


def sets_an_entry(x):
    found = {"y": x}
    glinfer.cond(x > 0, lambda: found.update(y=x + 1), lambda: None)
    return found["y"]


def sets_an_attribute_of_an_operand(x):
    def side(holder):
        holder.y = 2

    glinfer.cond(x > 0, lambda _: None, side, holder := types.SimpleNamespace())
    return x * holder.y


def changes_an_array(x):
    gains = np.ones(1)
    glinfer.cond(x > 0, lambda: gains.fill(2), lambda: None)
    return x * gains


@pytest.mark.parametrize(
    "function", [sets_a_nonlocal, sets_an_entry, sets_an_attribute_of_an_operand, changes_an_array]
)
def test_a_side_of_cond_may_change_nothing_of_pythons(pipeline, function):
    with pytest.raises(ArgumentError, match=r"a side of glinfer\.cond changes .*however often the GPU runs it"):
        pipeline(function)(-1.0)


def test_a_side_of_cond_may_be_the_first_to_use_what_is_made_on_demand(pipeline, monkeypatch):
    class Settings:
        @functools.cached_property
        def gain(self):
            return 2.0

    settings = Settings()
    monkeypatch.delitem(vars(glinfer), "State")

    def function(x):
        return glinfer.cond(x < 0, lambda: abs(x) * settings.gain * callable(glinfer.State), lambda: x)

    assert pipeline(function)(-3.0).numpy() == 6


class Detector:
    def __init__(self):
        self.threshold, self.frames = 1.0, 0
        self.options = {"gains": [1.0, 1.0], "shown": 0}
        self.mean = np.zeros(2)

    @property
    def floor(self):
        return self.threshold

    def run(self, x):
        return xp.where(x > self.floor, self.scaled(x - self.mean), 0)

    def scaled(self, x):
        options = self.options["gains"]
        return x * options * GAIN


def test_a_setting_that_changes_is_traced_again(pipeline, monkeypatch):
    detector, x, offset, traces = Detector(), np.float32([2, 4]), 0.0, []

    def function(x):
        traces.append(1)
        return detector.run(x) + offset

    run = pipeline(function)
    assert run(x).numpy().tolist() == [4, 8]
    detector.frames, detector.options["shown"], detector.threshold = 1, 1, float("1.0")
    assert (run(x).numpy().tolist(), len(traces)) == ([4, 8], 1)
    detector.threshold = 3.0
    assert run(x).numpy().tolist() == [0, 8]
    detector.options["gains"][1] = 2.0
    assert run(x).numpy().tolist() == [0, 16]
    detector.mean[1] = 1
    assert run(x).numpy().tolist() == [0, 12]
    monkeypatch.setitem(globals(), "GAIN", 1.0)
    assert run(x).numpy().tolist() == [0, 6]
    offset = 0.5
    assert (run(x).numpy().tolist(), len(traces)) == ([0.5, 6.5], 6)


class Inherited:
    gain = 2.0


class Slotted:
    __slots__ = ("gain",)


class Unset:
    pass


@pytest.mark.parametrize(("kind", "on_class"), [(Inherited, False), (Inherited, True), (Slotted, False), (Unset, True)])
def test_an_attribute_that_is_inherited_or_missing_is_watched(pipeline, monkeypatch, kind, on_class):
    settings = kind()

    def function(x):
        try:
            return x * settings.gain
        except AttributeError:
            return x * 2.0

    run = pipeline(function)
    assert [float(run(1.0)) for _ in range(3)] == [2, 2, 2]
    monkeypatch.setattr(kind if on_class else settings, "gain", 5.0, raising=False)
    assert float(run(1.0)) == 5


def test_a_static_method_that_an_instance_hides_and_a_new_attribute_of_a_class_are_seen(pipeline):
    class App:
        effect = staticmethod(lambda x: x * 2)

    app = App()
    run = pipeline(lambda x: app.effect(x) + (App.offset if hasattr(App, "offset") else 0))
    assert float(run(1.0)) == 2
    app.effect = lambda x: x * 3
    assert float(run(1.0)) == 3
    App.offset = 1
    assert float(run(1.0)) == 4


def test_a_method_behind_a_proxy_is_no_change(pipeline):
    detector = Detector()
    proxy = weakref.proxy(detector)
    run = pipeline(lambda x: glinfer.cond(x.sum() > 0, lambda: proxy.scaled(x), lambda: x))
    assert run(np.float32([2, 4])).numpy().tolist() == [4, 8]


def test_nothing_of_the_library_is_watched():
    state = glinfer.State(np.zeros(2, np.float32))
    snapshot = Snapshot(lambda x: glinfer.vision.blur(x, 2).shape + state.value)
    state.blur = glinfer.vision.blur.shape = None
    changed = snapshot.changed()
    del glinfer.vision.blur.shape
    assert not changed


def test_a_python_counter_is_refused_only_if_the_function_uses_it(pipeline):
    traces, counter = 0, types.SimpleNamespace(frames=0)

    def counted(x):
        nonlocal traces
        traces += 1
        return x

    def animated(x):
        counter.frames += 1
        return x * counter.frames

    assert [float(run(x)) for run in [pipeline(counted)] for x in (1.0, 2.0)] == [1, 2] and traces == 1
    with pytest.raises(ArgumentError, match=r"changes counter.frames and uses it"):
        pipeline(animated)(1.0)


@pytest.mark.parametrize(
    "function",
    [lambda x: x[..., :3] * 0.5, lambda x: xp.clip(x.astype(np.float32) + 9, 0, 255), lambda x: x @ np.eye(4) / 2],
)
def test_floats_on_the_scale_of_bytes_are_refused_for_a_texture(es, pipeline, function):
    with pytest.raises(ArgumentError, match="computed from an array of bytes"):
        pipeline(function)(np.full((2, 3, 4), 100, np.uint8), out=make_texture("RGBA8", (2, 3)))


@pytest.mark.parametrize(
    "function", [lambda x: x / 255 * 0.5, lambda x: (x * 0.5).astype(np.uint8), lambda x: x / x.max() * (50 / 255)]
)
def test_bytes_that_are_scaled_or_stay_bytes_reach_a_texture(es, pipeline, function):
    pipeline(function)(np.full((2, 3, 4), 100, np.uint8), out=(texture := make_texture("RGBA8", (2, 3))))
    assert (read_texture(texture, "RGBA8") == 50).all()


def test_gpu_tensors_are_tested_and_compared_by_their_values(context, pipeline):
    assert not on_gpu(context, np.array(False)) and on_gpu(context, np.float32([2])) == 2
    double = pipeline(lambda x: x * 2)
    assert double(1.0) == double(1.0) and double(1.0) != double(2.0) and double(1.0) < double(2.0)
    assert (double([1.0, 2.0]) == double([1.0, 3.0])).tolist() == [True, False]
    with pytest.raises(ArgumentError, match="expected one element"):
        bool(on_gpu(context, np.zeros(2)))


@pytest.mark.parametrize(
    ("picture", "is_any_size"),
    [
        (lambda frame: frame.astype(np.float32), True),
        (lambda frame: frame.copy() if frame.copy().shape[1] else None, False),
        (lambda frame: frame if (frame * 2).shape[1] else None, False),
    ],
)
def test_a_saved_plan_takes_any_size_only_if_it_has_none_built_in(es, pipeline, tmp_path, picture, is_any_size):
    sample = pipeline(lambda frame: vision.image_to_tensor(picture(frame), (4, 4), letterbox=True)[0])
    contents = []
    for size in ((6, 9), (8, 5)):
        sample.save(tmp_path / "plan", make_texture("RGBA8", size))
        (plan,) = read_plans((tmp_path / "plan").read_bytes())
        assert (plan.slots[0].width == 0) == is_any_size
        contents.append((plan.programs, [buffer.data is None or buffer.data.tobytes() for buffer in plan.buffers]))
    assert contents[0] == contents[1] or not is_any_size


def test_a_matrix_with_a_perspective_row_is_refused(context):
    matrix, picture = np.float32([[1, 0, 0], [0, 1, 0], [0.01, 0, 1]]), np.zeros((4, 4, 3), np.float32)
    for function in (functools.partial(vision.paste, picture, picture), functools.partial(vision.map_points, [[1, 2]])):
        for given in (matrix, on_gpu(context, matrix)):
            with pytest.raises(glinfer.GlinferError, match="expected matrix to be affine"):
                np.asarray(function(given))


def test_a_filter_that_ran_alone_on_the_gpu_is_freed(context):
    smooth = vision.OneEuro((2,))
    smooth(on_gpu(context, np.float32([1, 2])))
    references = [weakref.ref(each) for each in (smooth, smooth._last)]
    del smooth
    gc.collect()
    assert [reference() for reference in references] == [None, None]
