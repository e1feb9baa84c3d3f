"""Drawing, pasting, blurring and blending."""

import math

import numpy as np
import pytest
from PIL import Image

import glinfer
from glinfer import GlinferError, vision
from support.gl_objects import make_texture, read_texture
from support.results import check, on_gpu

RANDOM = np.random.default_rng(0)
#: Larger than one tile of the drawing kernel, and no multiple of it.
BYTES = RANDOM.integers(0, 256, (19, 37, 4), np.uint8)
RGBA, RGB, GREEN = BYTES / 255, BYTES[..., :3] / 255, (0, 1, 0, 1)


def stroked(picture, strokes):
    """A stroke is two ends, RGBA and a radius."""
    result = np.array(picture, float)
    for start, end, ink, radius in strokes:
        a, b = complex(*start), complex(*end)
        for y, x in np.ndindex(result.shape[:2]):
            point = complex(x + 0.5, y + 0.5)
            share = 0 if a == b else min(max(((point - a) / (b - a)).real, 0), 1)
            cover = min(max(radius + 0.5 - abs(point - a - share * (b - a)), 0), 1) * ink[3]
            result[y, x] += cover * (np.array([*ink[:3], 1])[: result.shape[2]] - result[y, x])
    return result


def outline(box, ink=GREEN, radius=1):
    corners = [box[[0, 1]], box[[2, 1]], box[[2, 3]], box[[0, 3]]]
    return [(corners[i], corners[(i + 1) % 4], ink, radius) for i in range(4)]


def dots(points, ink=GREEN, radius=2):
    return [(point, point, ink, radius) for point in points]


def gaussian(picture, sigma):
    reach = math.ceil(3 * sigma)
    taps = np.exp(-(np.arange(-reach, reach + 1) ** 2) / (2 * sigma**2))
    for axis in (0, 1):
        picture = np.apply_along_axis(
            lambda line: np.convolve(np.pad(line, reach, "edge"), taps / taps.sum(), "valid"), axis, picture
        )
    return picture


BOXES = np.array([[2.2, 3, 35, 17.5], [-5, 8, 12, 40], [20, 2, 30, np.nan], [14, 6, 19, 11]])
POINTS, PAIRS = RANDOM.uniform(-2, 38, (2, 20, 2)) * (1, 0.5), [(0, 1), (1, 2), (5, 5)]
INKS = RANDOM.uniform(0.2, 1, (4, 4))
WILD = np.array([[5, 5], [np.nan, 5], [np.inf, 5], [3e38, -3e38], [-3e38, 3e38], [900, 900]])
PATCHES = RANDOM.uniform(0, 1, (4, 4, 6, 3))
#: A shift, a quarter turn, the matrix of an empty region, and NaN.
MATRICES = np.array(
    [
        [[1, 0, 33], [0, 1, 2], [0, 0, 1]],
        [[0, -1, 35], [1, 0, 3], [0, 0, 1]],
        np.diag([0, 0, 1.0]),
        np.diag([1, np.nan, 1]),
    ]
)
PASTED = RGBA.copy()
PASTED[2:6, 33:, :3], PASTED[3:9, 31:35, :3] = PATCHES[0, :, :4], np.rot90(PATCHES[1], -1)
MASK = np.array([[0, 0.3, 7], [np.nan, -1, 1]], np.float32)
WEIGHT = np.asarray(Image.fromarray(np.nan_to_num(MASK).clip(0, 1)).resize((37, 19), Image.BILINEAR))[..., None]
SQUARE = np.pad(np.ones((16, 16)), ((24, 23), (25, 26)))


def draw_oddities(x):
    picture = vision.draw_boxes(x.rgb, x.boxes[0], count=x.counts[0])
    picture = vision.draw_points(picture, x.wild[:1], count=x.counts[1])
    return vision.draw_lines(picture, x.wild, [(0, 1), (0, 2), (3, 4), (0, 3), (0, 5)]).sum(axis=-1)


INPUTS = {
    **{"rgb": RGB, "rgba": RGBA, "bytes": BYTES, "boxes": BOXES, "points": POINTS, "inks": INKS, "wild": WILD},
    **{"patches": PATCHES, "matrices": MATRICES, "mask": MASK, "square": SQUARE, "counts": np.array([1, -3, 99])},
}
CASES = {
    "boxes with a colour and a thickness each, and a count above their number": (
        lambda x: vision.draw_boxes(x.rgba, x.boxes, count=x.counts[2], color=x.inks, thickness=[1, 2, 3, 4]),
        stroked(RGBA, [side for i in (0, 1, 3) for side in outline(BOXES[i], INKS[i], (i + 1) / 2)]),
    ),
    "more points than a word has bits, on bytes": (
        lambda x: vision.draw_points(x.bytes, x.points, color=(1, 0, 0, 0.5), radius=3),
        stroked(RGBA, dots(POINTS.reshape(-1, 2), (1, 0, 0, 0.5), 3)) * 255,
        0.501,
    ),
    "lines with a bool for each entry, on grey": (
        lambda x: vision.draw_lines(x.rgb[..., 0], x.points, PAIRS, count=x.counts[:2] < 0, color=1),
        stroked(RGB[..., :1], [(*POINTS[1, [*pair]], (1, 1, 1, 1), 1) for pair in PAIRS])[..., 0],
    ),
    "no boxes": (lambda x: vision.draw_boxes(x.rgb, x.boxes[:0], count=x.counts[0]), RGB),
    "one box, a negative count and wild ends": (
        draw_oddities,
        stroked(RGB, [*outline(BOXES[0]), (WILD[0], WILD[5], GREEN, 1)]).sum(axis=-1),
    ),
    "paste": (lambda x: vision.paste(x.rgba, x.patches, x.matrices), PASTED),
    "blend": (lambda x: vision.blend(x.rgb, x.rgb[::-1], x.mask[None]), RGB * (1 - WEIGHT) + RGB[::-1] * WEIGHT),
    "nothing to paste": (lambda x: vision.paste(x.rgb, x.patches[:0], x.matrices[:0]), RGB),
    "blur": (lambda x: vision.blur(x.rgb, 1.5), gaussian(RGB, 1.5)),
    # It is computed on a shrunk copy.
    "a wide blur": (lambda x: vision.blur(x.square, 6.5), gaussian(SQUARE, 6.5), 0.02),
}


@pytest.mark.parametrize("name", CASES)
def test_against_the_reference(results, name):
    check(results[name], *CASES[name][1:])


def test_a_sigma_of_zero_changes_nothing():
    check(vision.blur(BYTES, 0), BYTES, 0)


def test_a_very_wide_blur_reads_every_pixel():
    stripes = np.tile(np.arange(4096) % 4 == 0, (2, 1)).astype(np.float32)
    check(vision.blur(stripes, 256), np.full((2, 4096), 0.25), 0.01)


@pytest.mark.parametrize(("disabled", "passes"), [("", 1), ("drawing", 2)])
def test_consecutive_draws_are_one_pass(es, monkeypatch, disabled, passes):
    monkeypatch.setenv("GLINFER_DISABLE", disabled)
    frame, target = make_texture("RGBA8", BYTES), make_texture("RGBA8", (19, 37))
    with glinfer.pipeline(lambda f: vision.draw_points(vision.draw_boxes(f, BOXES), POINTS[0], color=INKS[0])) as draw:
        draw(frame, out=target)
        assert draw.report().dispatches == passes
    strokes = [side for i in (0, 1, 3) for side in outline(BOXES[i])] + dots(POINTS[0], INKS[0])
    check(read_texture(target, "RGBA8"), stroked(RGBA, strokes) * 255, 0.501)


def test_alone_onto_its_own_texture_with_a_count_on_the_gpu(es):
    frame = make_texture("RGBA8", BYTES)
    colours = on_gpu([[7], [np.nan], [1], [1]])  # clipped, and left out
    assert vision.draw_boxes(frame, on_gpu(BOXES), count=on_gpu(np.int32([3])), color=colours, out=frame) is frame
    check(read_texture(frame, "RGBA8"), stroked(RGBA, outline(BOXES[0], (1, 1, 1, 1))) * 255, 0.501)


MISTAKES = {
    "from 0 to 1, but got 0 to 255": lambda: vision.draw_boxes(RGB, BOXES, color=(255, 0, 0)),
    "but got 'red'": lambda: vision.draw_boxes(RGB, BOXES, color="red"),
    "a bool for each of 4": lambda: vision.draw_boxes(RGB, BOXES, count=np.ones(3, bool)),
    r"color.*\(2, 20\).*but got.*\(4,\)": lambda: vision.draw_points(RGB, POINTS, color=INKS),
    r"\(L, 2\)": lambda: vision.draw_lines(RGB, POINTS, [0, 1]),
    "20 points, but got 0 to 20": lambda: vision.draw_lines(RGB, POINTS, [(0, 20)]),
    "one picture": lambda: vision.draw_points(PATCHES, POINTS),
    "but got int32": lambda: vision.blur(np.zeros((3, 3), np.int32), 1),
    "sigma from 0": lambda: vision.blur(RGB, -1),
    "but got None": lambda: vision.blur(RGB, None),
    "for each of 4 tensors": lambda: vision.paste(RGB, PATCHES, MATRICES[0]),
    "picture's 3 channels": lambda: vision.paste(RGB, MASK, MATRICES[0]),
    "mask of one channel": lambda: vision.blend(RGB, RGB, RGB),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(GlinferError, match=message):
        MISTAKES[message]()


@pytest.mark.parametrize("boxes", [[], np.zeros((0, 4))], ids=["list", "array"])
def test_no_boxes_from_the_host_draw_nothing(es, boxes):
    picture = np.full((4, 6, 3), 7, np.uint8)
    for canvas in (picture, glinfer.GpuTensor.from_numpy(picture)):
        assert np.array_equal(vision.draw_boxes(canvas, boxes), picture)
    assert vision.nms(boxes, [], 3).count == 0


def test_detections_in_place_of_their_boxes_and_a_scale_of_three_numbers_are_named():
    found = vision.nms([[0, 0, 2, 2]], [1.0], 2)
    with pytest.raises(GlinferError, match="one array for boxes, but got a Detections"):
        vision.draw_boxes(np.zeros((4, 4)), found)
    with pytest.raises(GlinferError, match="scale to have 1 or 2 numbers"):
        vision.region_from_box(found.boxes, scale=(1, 2, 3))


def test_a_colour_of_bytes_is_refused_as_a_parameter_too(es):
    def overlay(frame, colour):
        return vision.draw_boxes(vision.blend(colour, frame, 0.5), BOXES, color=colour)

    with glinfer.pipeline(overlay, limits=glinfer.DeviceLimits()) as run:
        check(run(RGB, (0, 1, 0)).numpy(), overlay(RGB, (0, 1, 0)))
        with pytest.raises(GlinferError, match="to go from 0 to 1, but got larger integers"):
            run(RGB, (0, 128, 0)).numpy()
