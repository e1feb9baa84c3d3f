"""Resizing, padding, filters and activations, judged by OpenCV or by their formulas."""

import cv2
import numpy as np
import pytest

import glinfer
from glinfer import vision
from support.gl_objects import make_texture, read_texture
from support.results import check, on_gpu

RANDOM = np.random.default_rng(0)
BYTES = RANDOM.integers(0, 256, (19, 37, 4), np.uint8)
MAPS = RANDOM.normal(0, 3, (2, 9, 13, 7)).astype(np.float32)
CLASSES = RANDOM.integers(2**30, 2**31, (9, 13), np.int32)
KERNEL = RANDOM.normal(0, 0.3, (3, 5)).astype(np.float32)
RGB, MASK = np.float32(BYTES[..., :3] / 255), RANDOM.uniform(0, 1, (19, 37, 1)).astype(np.float32)
#: Twice as wide as the frame, so that covering it crops a quarter from each side.
WIDE = RANDOM.uniform(0, 1, (19, 75, 3)).astype(np.float32)
SQUARE = np.ones((5, 5), np.uint8)


def each(function):
    return np.stack([function(item) for item in MAPS])


INPUTS = {"bytes": BYTES, "maps": MAPS, "classes": CLASSES, "kernel": KERNEL, "rgb": RGB, "mask": MASK, "wide": WIDE}
CASES = {
    "enlarge seven channels": (lambda x: vision.resize(x.maps, (20, 31)), each(lambda a: cv2.resize(a, (31, 20)))),
    "shrink bytes": (lambda x: vision.resize(x.bytes, (7, 20)), cv2.resize(np.float32(BYTES), (20, 7)), 0.501),
    "area": (
        lambda x: vision.resize(x.wide, (19, 15), method="area"),
        cv2.resize(WIDE, (15, 19), interpolation=cv2.INTER_AREA),
    ),
    "nearest keeps large integers": (
        lambda x: vision.resize(x.classes, (16, 8), method="nearest"),
        cv2.resize(CLASSES, (8, 16), interpolation=cv2.INTER_NEAREST_EXACT),
        0,
    ),
    "pad bytes with a colour": (
        lambda x: vision.pad(x.bytes, (1, 0, 2, 3), (1.0, 0.0, 0.2, 1.0)),
        cv2.copyMakeBorder(BYTES, 1, 0, 2, 3, cv2.BORDER_CONSTANT, value=(255, 0, 51, 255)),
        0,
    ),
    "reflect beyond the picture": (
        lambda x: vision.pad(x.maps, 11, "reflect"),
        each(lambda a: cv2.copyMakeBorder(a, 11, 11, 11, 11, cv2.BORDER_REFLECT_101)),
    ),
    "filter by a computed kernel": (
        lambda x: vision.filter2d(x.maps, x.kernel),
        each(lambda a: cv2.filter2D(a, -1, KERNEL, borderType=cv2.BORDER_REPLICATE)),
    ),
    "filter bytes, which clip": (
        lambda x: vision.filter2d(x.bytes, KERNEL, "reflect"),
        cv2.filter2D(BYTES, -1, KERNEL),
        1,
    ),
    "dilate": (lambda x: vision.dilate(x.maps, 2), each(lambda a: cv2.dilate(a, SQUARE))),
    "erode bytes": (lambda x: vision.erode(x.bytes, 2), cv2.erode(BYTES, SQUARE), 0),
    "erode bools": (lambda x: vision.erode(x.mask[..., 0] > 0.05, 2), cv2.erode(np.uint8(MASK > 0.05), SQUARE), 0),
    "sigmoid": (lambda x: vision.sigmoid(x.maps * 40), (1 + np.tanh(MAPS * 20.0)) / 2),
    "softmax": (lambda x: vision.softmax(x.maps, 1), np.exp(MAPS) / np.exp(MAPS).sum(1, keepdims=True)),
    "blend over a colour": (
        lambda x: vision.blend((0, 1, 0), x.bytes, x.mask),
        BYTES * MASK + np.array([0, 255, 0, 255]) * (1 - MASK),
        0.501,
    ),
    "blend by one number": (lambda x: vision.blend(x.rgb, x.rgb[::-1], 0.25), 0.75 * RGB + 0.25 * RGB[::-1]),
    "blend a colour in": (lambda x: vision.blend(x.rgb, 0.5, x.mask), 0.5 * MASK + RGB * (1 - MASK)),
    "blend RGBA over a wider RGB": (
        lambda x: vision.blend(x.wide, x.bytes, x.mask),
        BYTES * MASK + 255 * np.dstack([WIDE[:, 19:56], np.ones((19, 37))]) * (1 - MASK),
        0.501,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_the_reference(results, name):
    check(results[name], *CASES[name][1:])


def test_a_background_that_is_shrunk_a_hundredfold_has_all_its_pixels_read():
    stripes = np.tile(np.arange(200) % 25 == 0, (100, 1)).astype(np.float32)
    check(vision.blend(stripes, np.ones((1, 2)), np.zeros((1, 1))), np.full((1, 2), 0.04))


def test_alone_on_the_gpu(es):
    target = make_texture("RGBA8", (19, 37))
    vision.dilate(make_texture("RGBA8", BYTES), 2, out=target)
    check(read_texture(target, "RGBA8"), cv2.dilate(BYTES, SQUARE), 0)
    check(np.asarray(vision.pad(on_gpu(MAPS), 1, 0.5)), np.pad(MAPS, [(0,), (1,), (1,), (0,)], constant_values=0.5))


REFUSALS = {
    "2 whole numbers of 1 or more": lambda: vision.resize(RGB, (0, 4)),
    "'bilinear' or 'nearest'": lambda: vision.resize(RGB, (4, 4), method="cubic"),
    "up to 16 bits": lambda: vision.dilate(CLASSES),
    "4 whole numbers of 0 or more": lambda: vision.pad(RGB, -1),
    "from 0 to 1": lambda: vision.pad(BYTES, 1, 114),
    "1 or 3 numbers": lambda: vision.pad(RGB, 1, (0, 1)),
    "'replicate' or 'reflect'": lambda: vision.pad(RGB, 1, "wrap"),
    "odd sides": lambda: vision.filter2d(RGB, np.ones((2, 3))),
    "radius from 0 to 255": lambda: vision.erode(RGB, 1.5),
    "an axis of the shape": lambda: vision.softmax(RGB, 3),
    "two colours": lambda: vision.blend(0, 1, MASK),
    "foreground's 3 channels": lambda: vision.blend(MASK, RGB, MASK),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(glinfer.ArgumentError, match=message):
        REFUSALS[message]()


@pytest.mark.parametrize("channels", [1, 3])
def test_bilateral_is_opencvs(context, channels):
    picture = cv2.GaussianBlur(np.random.default_rng(1).random((21, 40, channels), np.float32), (3, 3), 0)
    with context:
        got = vision.bilateral(picture, radius=3, sigma_color=0.2, sigma_space=2.0)
    expected = cv2.bilateralFilter(picture, 7, 0.2, 2.0, borderType=cv2.BORDER_REPLICATE)
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_a_guide_gives_a_small_mask_its_edge(context):
    guide, mask = np.zeros((16, 32, 3), np.uint8), np.zeros((4, 8), np.float32)
    guide[:, 16:], mask[:, 4:] = 255, 1
    with context:
        got = vision.bilateral(mask, guide, radius=8, sigma_space=8.0)
    assert got.shape == (16, 32) and got[:, :16].max() < 0.1 and got[:, 16:].min() > 0.9


def test_bilateral_keeps_16_bits(context):
    picture = BYTES.astype(np.uint16) * 257
    with context:
        np.testing.assert_array_equal(vision.bilateral(picture, radius=0), picture, strict=True)
