"""`glinfer.kernel`."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from glinfer import ArgumentError, DeviceLimits, kernel
from glinfer.converters.texture_formats import TEXELS
from support.gl_objects import make_picture

RANDOM = np.random.default_rng(3)
SPREAD = """
    vec4 compute(int y, int x) {
        return max(mask(y, x - 1), mask(y, x + 1)) * gain;
    }"""


def spread_of(mask, gain):
    padded = np.pad(mask, [(0, 0), (1, 1)] + [(0, 0)] * (mask.ndim - 2), "edge")
    return np.maximum(padded[:, :-2], padded[:, 2:]) * gain


@pytest.mark.parametrize("shape", [(19, 37), (19, 37, 3)])
def test_alone_on_arrays(context, shape):
    spread, mask = kernel(SPREAD), RANDOM.random(shape, np.float32)
    with context:
        for gain in (0.5, 2.0):
            assert_array_equal(spread(mask=mask, gain=gain, shape=shape), spread_of(mask, gain))


def test_it_fuses_with_the_maps_around_it(pipeline):
    spread, mask = kernel(SPREAD), RANDOM.random((19, 37, 4), np.float32)
    run = pipeline(lambda x, gain: spread(mask=x * x + 1, gain=gain, shape=x.shape) - x, limits=DeviceLimits())
    assert_allclose(run(mask, 3.0).numpy(), spread_of(mask * mask + 1, 3) - mask, 1e-6)
    assert run.report().dispatches == 1


def test_any_index_gives_the_edge(pipeline):
    far = kernel("vec4 compute(int y, int x) { return a(y + by.y, x + by.x) + a(y, x, by.x); }")
    run, a = pipeline(lambda a, by: far(a=a, by=by, shape=a.shape)), RANDOM.random((9, 40), np.float32)
    for across, down in [(2, -2), (3, 0), (-(2**31) + 50, 2**31 - 50), (0, -100)]:
        rows, columns = np.clip(np.arange(9) + down, 0, 8), np.clip(np.arange(40) + across, 0, 39)
        assert_array_equal(run(a, [across, down]).numpy(), a[rows][:, columns] + a)


def test_textures_points_sizes_and_matrices(context, pipeline):
    warp = kernel("""
        vec4 compute(int y, int x) { return frame((matrix * vec3(x, y, 1)).xy + 0.5) * float(frame_size.x); }""")
    pixels = RANDOM.integers(0, 256, (6, 10, 4), np.uint8)
    with context:
        texture = make_picture(TEXELS["RGBA8"], pixels)
    run = pipeline(lambda frame, matrix: warp(frame=frame, matrix=matrix, shape=(6, 9, 4)))
    halfway = (pixels[:, :-1] / 255 + pixels[:, 1:] / 255) / 2
    assert_allclose(run(texture, [[1, 0, 0.5], [0, 1, 0], [0, 0, 1]]).numpy(), halfway * 10, atol=1e-5)


def test_batches_slices_integers_and_vectors(pipeline):
    add = kernel("ivec4 compute(int y, int x, int s) { return flag ? a(y, x, s) + table(x).x : ivec4(0); }")
    a, table = RANDOM.integers(-(2**30), 2**30, (2, 3, 5, 6), np.int32), np.arange(5, dtype=np.int32)
    run = pipeline(lambda a, table: add(a=a, table=table, flag=True, shape=a.shape), limits=DeviceLimits())
    assert_array_equal(run(a, table).numpy(), a + table[:, None])


def test_its_names_and_comments_are_its_own(pipeline):
    own = kernel(
        """\ufeff#define v 2.0\r
        // Größe, $n0, uniform
        const float here = 3.0, r = 1.0;
        vec4 trim(vec4 value, int count) { return vec4(here * v + value.r * r); }
        vec4 compute(int y, int x) { return trim(vec4(x), 1) + float(constants); }"""
    )
    run = pipeline(lambda: pickle.loads(pickle.dumps(own))(constants=4, shape=(5,)))
    assert_array_equal(run().numpy(), [10, 11, 12, 13, 14])


def test_an_argument_may_share_its_name_with_a_member_or_a_word_of_glsl(pipeline):
    own = kernel("""
        struct Step { float gain, line[1]; };
        struct Steps { Step first; };
        vec4 compute(const int y, in int x) {
            Steps all = Steps(Step(gain, float[1](line)));
            return input(x) * all.first.gain + all.first.line[0];
        }""")
    run = pipeline(lambda a: own(input=a, gain=2.0, line=1.0, shape=a.shape))
    assert_array_equal(run(np.float32([1, 2, 3])).numpy(), [3, 5, 7])


def test_a_compile_error_names_the_line(pipeline):
    line = inspect.currentframe().f_lineno
    broken = kernel("""
        vec4 compute(int y, int x) {
            return block0[x];
        }""")
    with pytest.raises(ArgumentError, match=rf"test_kernels.py:{line + 3}: return block0\[x\];\n.*block0"):
        pipeline(lambda a: broken(shape=a.shape) + a)(np.zeros((2, 2), np.float32))


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("float compute(int x) { return 1.0; }", {}, "to define `vec4 compute"),
        ("uniform float gain;" + SPREAD, {}, "line 1 of the kernel(.|\n)*'uniform'"),
        (SPREAD, {"mask": np.zeros((2, 2)), "gain": np.zeros(9)}, "never calls it"),
        (SPREAD, {"mask": np.zeros((2, 2))}, "gain"),
        (SPREAD, {"mask": np.zeros((2, 2)), "gain": 2}, r"kernel: error.*\nit was given vec4 mask\(y, x\), int gain"),
        ("vec4 compute(int x, int y) { return vec4(x); }", {}, "the row first"),
        (SPREAD, {"compute": 1.0}, "does not define itself"),
        (SPREAD, {"shape": (2, 2, 5)}, "int slice"),
        (SPREAD, {"shape": (2, 0)}, "above 0"),
        (SPREAD, {"mask": np.zeros((2, 2, 2, 2))}, "a batch of 1"),
    ],
)
def test_refusals(context, source, arguments, message):
    with context, pytest.raises(ArgumentError, match=message):
        kernel(source)(**{"shape": (2, 2)} | arguments)
