"""Users keep their plans, so version_3.glplan is never made again. It is a pipeline that uses all that format 3 added.

It has a version for desktop GL, whose signature is named "desktop", and the portable one.

| Result | Is | Uses |
|---|---|---|
| negative | 1 - frame, in an RGBA8 texture | A picture of any size, and a dispatch that the executor splits |
| green | frame[0, ::2, 1:, 1] | A buffer whose size follows from that picture's |
| conv | A 3 × 3 convolution of x | Weights that the loader lays out, for Winograd's method on a desktop |
| turned | table.T | A texture array |
| decayed | Half the row before, plus a row of `rows` | A REPEAT of two versions of its steps, and its counter |
"""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import glinfer
from glinfer.core.plan import Origin, StepKind
from glinfer.native.plans import read_plans
from support.gl_objects import make_texture, read_texture
from support.plans import VERSION_3

RANDOM = np.random.default_rng(3)
WEIGHTS = np.sin(np.arange(16 * 3 * 3 * 16)).reshape(16, 3, 3, 16) / 8
X, TABLE, ROWS = (RANDOM.random(shape, np.float32) for shape in ((1, 48, 48, 16), (200, 300), (21, 3)))


def test_it_is_of_format_3_and_has_what_that_added():
    content = VERSION_3.read_bytes()
    assert content[:8] == b"GLPL\3\0\0\0"
    assert all(tag in content for tag in (b"LINE", b"BLOB", b"WHEN", b"PRGL", b"FILL", b"SIZE"))
    (plan,) = read_plans(content)
    assert [texture.layers for texture in plan.textures] == [1]
    assert {Origin.COUNTER, Origin.FIRST_GROUP} <= {each.origin for step in plan.steps for each in step.uniforms}
    assert {(StepKind.REPEAT, 3), (StepKind.DISPATCH, 4)} <= {(step.kind, len(step.arguments)) for step in plan.steps}


def test_each_version_runs_at_two_sizes(gl):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(X[0], [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
    decayed = [ROWS[0]]
    for row in ROWS:
        decayed.append(decayed[-1] / 2 + row)
    with glinfer.load_plan(VERSION_3, context=gl) as plan:
        assert [*plan.signatures] == ["portable" if gl.driver.is_es else "desktop"]
        for size in (5, 7), (150, 260):
            pixels, negative = RANDOM.integers(0, 256, (*size, 4), np.uint8), make_texture("RGBA8", size)
            got = plan(make_texture("RGBA8", pixels), X, TABLE, ROWS, out=negative)
            assert_array_equal(read_texture(negative, "RGBA8"), 255 - pixels)
            assert_allclose(got["green"].numpy(), pixels[::2, 1:, 1] / 255, atol=1e-6)
            assert_allclose(got["conv"].numpy()[0], np.einsum("yxcij,oijc->yxo", windows, WEIGHTS), atol=1e-4)
            assert_array_equal(got["turned"].numpy(), TABLE.T)
            assert_allclose(got["decayed"].numpy(), decayed[1:], 1e-6)
