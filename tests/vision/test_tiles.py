"""`tiled`, and pictures that are larger than a storage block."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glinfer
from glinfer import ArgumentError, DeviceLimits, vision
from glinfer.converters.texture_formats import TEXELS
from glinfer.native.plans import read_plans
from support.gl_objects import make_picture

RANDOM = np.random.default_rng(8)
SMALL_BLOCKS = DeviceLimits(max_block_bytes=1 << 15)
KERNEL = RANDOM.random((5, 5), np.float32) / 13


def doubled(picture):
    """It sees two pixels to each side."""
    filtered = vision.filter2d(picture, KERNEL)
    return filtered.__array_namespace__().repeat(
        filtered.__array_namespace__().repeat(filtered, 2, axis=-3), 2, axis=-2
    )


@pytest.mark.parametrize("shape", [(37, 53, 3), (1, 5, 12, 4)])
def test_there_are_no_seams(context, shape):
    picture = RANDOM.integers(0, 256, shape, np.uint8)
    with context:
        got = vision.tiled(doubled, picture, (16, 24), overlap=2)
    assert_allclose(got, doubled(np.float32(picture / 255)), atol=1e-5)


def test_tiles_go_straight_into_a_texture(context, tmp_path):
    def effect(frame):
        return (vision.tiled(lambda tile: doubled(tile[..., :3]), frame, (16, 16)) * 0.5 + 0.25).clip(0, 1)

    sizes, memory = [], []
    for side in (40, 160):
        pixels = RANDOM.integers(0, 256, (side, side + 3, 4), np.uint8)
        with context, glinfer.pipeline(effect, context=context, limits=SMALL_BLOCKS) as run:
            frame, out = (
                make_picture(TEXELS["RGBA8"], pixels),
                make_picture(TEXELS["RGBA8"], np.zeros((2 * side, 2 * side + 6, 4), np.uint8)),
            )
            run(frame, out=out)
            got = glinfer.vision.as_picture(out, channels="rgba").numpy()[0]
            run.save(tmp_path / "plan.glplan", frame, out=out)
            memory.append(run.report().memory_bytes)
        assert_allclose(got[..., :3], doubled(np.float32(pixels[..., :3] / 255)) * 0.5 + 0.25, atol=0.51 / 255)
        assert (got[..., 3] == 1).all()
        sizes.append(len(read_plans((tmp_path / "plan.glplan").read_bytes())[0].steps))
    assert sizes[0] == sizes[1] and memory[0] == memory[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "`size` of a tile"),
        ({"size": (8, 8), "overlap": 4}, "below half"),
        ({"size": (8, 8), "model": lambda tile: tile[:, 1:]}, "whole number of times"),
    ],
)
def test_refusals(context, arguments, message):
    with context, pytest.raises(ArgumentError, match=message):
        vision.tiled(**{"model": doubled, "picture": np.zeros((9, 9, 3), np.uint8)} | arguments)


BEYOND_A_BLOCK = {
    "crop": lambda picture: glinfer.image_to_tensor(picture, (20, 30), region=(50, 40, 70, 60, 0.4))[0],
    "blur": lambda picture: vision.blur(picture, 6),
    "small blur": lambda picture: vision.blur(picture, 1),
    "transpose": lambda picture: picture.__array_namespace__().permute_dims(picture, (1, 0, 2)),
    "look-up": lambda picture: picture[picture[..., 0].astype(np.int32) % 90, picture[..., 1].astype(np.int32) % 120],
    "column sums": lambda picture: picture.astype(np.float32).sum(axis=0),
    "tiles": lambda picture: vision.tiled(lambda tile: tile * 255, picture, (32, 32)),
}


@pytest.mark.parametrize("name", BEYOND_A_BLOCK)
def test_a_picture_beyond_a_storage_block(context, name):
    picture, function = RANDOM.integers(0, 256, (90, 120, 3), np.uint8), BEYOND_A_BLOCK[name]
    with context, glinfer.pipeline(function, context=context, limits=SMALL_BLOCKS) as run:
        got, expected = run(picture).numpy(), function(picture)
    assert_allclose(got, expected, atol=1 if expected.dtype == np.uint8 and "blur" in name else 1e-4)
    assert_array_equal(got.shape, expected.shape)
