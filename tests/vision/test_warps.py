"""Warps, the guided filter and histograms, judged by OpenCV."""

import cv2
import numpy as np
import pytest

import glinfer
from glinfer import vision
from support.gl_objects import make_texture, read_texture
from support.results import check, on_gpu

RANDOM = np.random.default_rng(0)
#: Wider and higher than a tile of the separable filter.
BYTES = RANDOM.integers(0, 256, (19, 131, 4), np.uint8)
RGB, GREY = np.float32(BYTES[..., :3] / 255), np.float32(BYTES[..., 3] / 255)
MAPS = RANDOM.uniform(0, 1, (2, 9, 13, 6)).astype(np.float32)
#: OpenCV may round places to a 32nd of a pixel.
FLOW = np.float32(RANDOM.integers(-200, 200, (2, 7, 15, 2)) / 32)
SMOOTH = cv2.GaussianBlur(RGB, (0, 0), 2)
MATRIX = np.array([[1.1, 0.3, -4], [-0.05, 0.9, 2], [0.002, -0.01, 1]])
#: OpenCV's pixel 0 spans -0.5 to 0.5.
SHIFT = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
WILD = np.float32([[[np.nan, 0], [np.inf, 0], [3e38, 0], [-1e6, 0]]])


def warped(picture, size, **border):
    matrix = np.linalg.inv(SHIFT) @ MATRIX @ SHIFT
    return cv2.warpPerspective(picture, matrix, size[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, **border)


def remapped(picture, flow, border):
    places = np.float32(np.indices(flow.shape[:2])[::-1].transpose(1, 2, 0) + flow)
    planes = np.ascontiguousarray(np.moveaxis(picture, 2, 0))
    return np.dstack([cv2.remap(plane, places, None, cv2.INTER_LINEAR, borderMode=border) for plane in planes])


def guided(values, guide, radius, epsilon, full=None):
    """The paper's algorithm in float64, for one channel."""

    def mean(array):
        flat = np.float64(array).reshape(*values.shape, -1)
        return cv2.blur(flat, (2 * radius + 1,) * 2, borderType=cv2.BORDER_REPLICATE).reshape(array.shape)

    guide, full = np.float64(np.atleast_3d(guide)), np.atleast_3d(guide if full is None else full)
    centre = mean(guide)
    covariance = mean(guide[..., None] * guide[..., None, :]) - centre[..., None] * centre[..., None, :]
    with_values = mean(guide * values[..., None]) - centre * mean(values)[..., None]
    a = np.linalg.solve(covariance + epsilon * np.eye(guide.shape[2]), with_values[..., None])[..., 0]
    fits = cv2.resize(mean(np.dstack([a, mean(values) - (a * centre).sum(-1)])), full.shape[1::-1])
    return (fits[..., :-1] * full).sum(-1) + fits[..., -1]


def counted(picture, bins, high):
    channels = range(picture.shape[2])
    return np.stack([cv2.calcHist([picture], [c], None, [bins], [0, high]).ravel() for c in channels], axis=1)


SMALL, TINTED = np.s_[::3, ::4], GREY[..., None] * np.float32([1, 0.9, 0.8])
INPUTS = {"bytes": BYTES, "rgb": RGB, "grey": GREY, "maps": MAPS, "flow": FLOW, "smooth": SMOOTH, "matrix": MATRIX}
INPUTS |= {"wild": WILD, "tinted": TINTED}
CASES = {
    "perspective, with replicated edges": (
        lambda x: vision.warp_perspective(x.smooth, x.matrix, (24, 100), border="replicate"),
        warped(SMOOTH, (24, 100), borderMode=cv2.BORDER_REPLICATE),
        2e-3,
    ),
    "perspective on bytes, with a colour": (
        lambda x: vision.warp_perspective(x.bytes, -3 * x.matrix, border=(1, 0, 0.2, 1)),
        warped(np.float32(BYTES), (19, 131), borderValue=(255, 0, 51, 255)),
        255 / 32,
    ),
    "a flow for each of a batch": (
        lambda x: vision.remap(x.maps, x.flow),
        np.stack([remapped(*pair, cv2.BORDER_REPLICATE) for pair in zip(MAPS, FLOW, strict=True)]),
    ),
    "one flow, with zeros outside": (
        lambda x: vision.remap(x.maps, x.flow[0], border=0),
        np.stack([remapped(picture, FLOW[0], cv2.BORDER_CONSTANT) for picture in MAPS]),
    ),
    "a wild flow": (lambda x: vision.remap(x.grey, x.wild), [[0, 0, 0, GREY[0, 0]]]),
    "a colour guide of bytes": (lambda x: vision.guided_filter(x.grey, x.bytes, 2), guided(GREY, RGB, 2, 1e-3)),
    "a grey guide for three channels": (
        lambda x: vision.guided_filter(x.rgb, x.grey, 1, 0.02),
        np.dstack([guided(RGB[..., c], GREY, 1, 0.02) for c in range(3)]),
    ),
    "a guide whose channels vary together": (
        lambda x: vision.guided_filter(x.smooth[..., 0], x.tinted, 3, 1e-5),
        guided(SMOOTH[..., 0], TINTED, 3, 1e-5),
    ),
    "a radius beyond the tile": (lambda x: vision.guided_filter(x.grey, x.rgb, 33), guided(GREY, RGB, 33, 1e-3)),
    "a full guide": (
        lambda x: vision.guided_filter(x.grey[SMALL], x.rgb[SMALL], 2, full_guide=x.rgb),
        guided(GREY[SMALL], RGB[SMALL], 2, 1e-3, RGB),
    ),
    "a histogram of bytes": (lambda x: vision.histogram(x.bytes), counted(BYTES, 256, 256), 0),
    "a histogram of a range": (
        lambda x: vision.histogram(x.maps[0, ..., :3], 10, (0, 0.5)),
        counted(MAPS[0, ..., :3].clip(0, 0.499), 10, 0.5),
        0,
    ),
    "a histogram leaves NaN out": (lambda x: vision.histogram(x.wild[..., 0], 2), [[1], [2]], 0),
}


@pytest.mark.parametrize("name", CASES)
def test_against_the_reference(results, name):
    check(results[name], *CASES[name][1:])


def test_a_histogram_of_a_texture_with_many_pixels_for_each_thread(es):
    pixels = RANDOM.integers(0, 256, (333, 517, 4), np.uint8)
    check(np.asarray(vision.histogram(make_texture("RGBA8", pixels), 64)), counted(pixels, 64, 256), 0)


def test_a_histogram_of_bytes_refuses_a_range_in_bytes():
    with pytest.raises(glinfer.ArgumentError, match=r"0 to 1 for uint8, but got \(0, 256\)"):
        vision.histogram(BYTES, 256, (0, 256))


def test_a_blur_of_a_texture_is_one_dispatch(es):
    target = make_texture("RGBA8", BYTES.shape[:2])
    with glinfer.pipeline(lambda frame: vision.blur(frame, 3)) as blur:
        blur(make_texture("RGBA8", BYTES), out=target)
        assert blur.report().dispatches == 1
    expected = cv2.GaussianBlur(np.float32(BYTES), (19, 19), 3, borderType=cv2.BORDER_REPLICATE)
    check(read_texture(target, "RGBA8"), expected, 0.501)


def test_a_texture_is_blurred_onto_itself(es):
    frame = make_texture("RGBA8", BYTES)
    vision.blur(frame, 3, out=frame)
    expected = cv2.GaussianBlur(np.float32(BYTES), (19, 19), 3, borderType=cv2.BORDER_REPLICATE)
    check(read_texture(frame, "RGBA8"), expected, 0.501)


def test_pictures_larger_than_a_storage_block_are_bound_in_parts(es):
    tall = RANDOM.integers(0, 256, (200, 40, 4), np.uint8) / np.float32(255)
    limits = glinfer.DeviceLimits(max_block_bytes=1 << 16)
    with glinfer.pipeline(lambda x: (vision.blur(x, 1), vision.histogram(x, 8)), limits=limits) as both:
        blurred, counts = map(np.asarray, both(on_gpu(tall)))
    check(blurred, cv2.GaussianBlur(tall, (7, 7), 1, borderType=cv2.BORDER_REPLICATE))
    check(counts, counted(tall, 8, 1.0001), 0)


REFUSALS = {
    "a 3×3 matrix, or one for each of 2": lambda: vision.warp_perspective(MAPS, np.eye(2, 3)),
    "a colour or 'replicate'": lambda: vision.warp_perspective(RGB, MATRIX, border="reflect"),
    r"a flow \(H, W, 2\)": lambda: vision.remap(RGB, FLOW),
    "as full_guide": lambda: vision.guided_filter(GREY[SMALL], RGB),
    "both grey or both in colour": lambda: vision.guided_filter(GREY, GREY, full_guide=RGB),
    "grey, RGB or RGBA": lambda: vision.guided_filter(GREY, RGB[..., :2]),
    "epsilon to be one number": lambda: vision.guided_filter(GREY, RGB, 2, 0),
    "bins from 1 to 1,024": lambda: vision.histogram(RGB, 2000),
    "a higher high": lambda: vision.histogram(RGB, 4, (1, 1)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(glinfer.ArgumentError, match=message):
        REFUSALS[message]()
