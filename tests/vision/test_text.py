"""Text, judged by what Pillow draws for the string that Python formats."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import glinfer
from glinfer import GlinferError, vision
from support.gl_objects import make_texture, read_texture
from support.results import check, on_gpu

BYTES = np.random.default_rng(0).integers(0, 256, (70, 150, 4), np.uint8)
RGB = np.float32(BYTES[..., :3] / 255)
#: With the basic layout, letters advance by whole pixels, so pieces side by side equal the whole string.
FONT = ImageFont.load_default(12).font_variant(layout_engine=ImageFont.Layout.BASIC)
HEIGHT, MARGIN = sum(FONT.getmetrics()), 3
LABELS = ["cat", "big\ndog", ""]
POINTS = np.array([[3, 16], [40.7, 34.2], [9, 52], [60, 69]], np.float32)
CLASSES, IDS = np.array([1, 0, 7, -1], np.int32), np.array([0, -12, 2_000_000_001, 305], np.int32)
NUMBERS = np.array([0.876, -13.004, np.nan, 3e9], np.float32)
RED, GREEN = (1, 0, 0), (0, 1, 0)


def written(picture, corners, strings, ink=(0, 0, 0), plate=GREEN):
    """`corners` are the upper left ones."""
    result = np.array(picture, float)
    for (x, y), text in zip(np.int32(corners), strings, strict=False):
        image = Image.new("L", (round(FONT.getlength(text)) + 2 * MARGIN, HEIGHT))
        ImageDraw.Draw(image).text((MARGIN, 0), text, 255, FONT)
        part = result[y : y + HEIGHT, x : x + image.width, :3]
        part[...] = plate or part
        part += (ink - part) * np.asarray(image)[..., None] / 255
    return result


def text(x, *arguments, points=None, **options):
    points = x.points if points is None else points
    return vision.draw_text(x.rgb, points, *arguments, labels=LABELS, font=FONT, **options)


ABOVE = POINTS - (0, HEIGHT)
WILD = np.array([[-40, -9], [500, 500], [np.nan, 30], [20, 3e38]], np.float32)
INPUTS = {"rgb": RGB, "points": POINTS, "classes": CLASSES, "ids": IDS, "numbers": NUMBERS, "wild": WILD}
CASES = {
    "labels and integers": (
        lambda x: text(x, "{:s} #{:d}", x.classes, x.ids),
        written(RGB, ABOVE, ["big dog #0", "cat #-12", "? #2000000001", "? #305"]),
        0.02,
    ),
    "decimals and percentages, white on a dark plate": (
        lambda x: text(x, "{:.2f} {:.0%}", x.numbers, x.numbers, background=RED),
        written(RGB, ABOVE, ["0.88 88%", "-13.00 -1300%", "? ?%", "? ?%"], (1, 1, 1), RED),
        0.02,
    ),
    "a count and no plate": (
        lambda x: text(x, "{{{:d}}}", 4, count=x.classes[0], color=RED, background=None),
        written(RGB, ABOVE, ["{4}"], RED, None),
        0.02,
    ),
    "it is moved into the picture": (
        lambda x: text(x, "hi", points=x.wild),
        written(RGB, [(0, 0), (150 - FONT.getlength("hi") - 2 * MARGIN, 70 - HEIGHT)], ["hi", "hi"]),
    ),
    "an empty label has no plate": (lambda x: text(x, "{:s}", 2), RGB),
}


@pytest.mark.parametrize("name", CASES)
def test_against_pillow(results, name):
    check(results[name], *CASES[name][1:])


def test_labelled_boxes_are_one_pass_and_few_dispatches(es):
    def overlay(frame, boxes, classes, scores, count):
        picture = vision.draw_boxes(frame, boxes, count=count)
        picture = vision.draw_text(picture, boxes, "{:s} {:.0%}", classes, scores, labels=LABELS, count=count)
        return vision.draw_text(picture, (90, 60), "on top", font=FONT, size=17.0)

    random = np.random.default_rng(1)
    given = random.uniform(0, 150, (100, 4)), random.integers(0, 3, 100), random.uniform(0, 1, 100), np.int32([6])
    target = make_texture("RGBA8", BYTES.shape[:2])
    with glinfer.pipeline(overlay) as pipeline:
        pipeline(make_texture("RGBA8", BYTES), *given, out=target)
        assert pipeline.report().dispatches <= 4
    check(read_texture(target, "RGBA8"), overlay(BYTES / 255, *given) * 255, 0.51)


def test_alone_on_the_gpu(es):
    picture = vision.draw_text(on_gpu(RGB), on_gpu(POINTS), "{:s}", on_gpu(CLASSES), labels=LABELS, font=FONT)
    check(np.asarray(picture), written(RGB, ABOVE, ["big dog", "cat", "?", "?"]))


MISTAKES = {
    "a format string such as": lambda: vision.draw_text(RGB, POINTS, LABELS),
    "unmatched": lambda: vision.draw_text(RGB, POINTS, "{:d", IDS),
    "fields such as": lambda: vision.draw_text(RGB, POINTS, "{:e}", IDS),
    "a value for each field": lambda: vision.draw_text(RGB, POINTS, "{:d} {:d}", IDS),
    "each value to be numbers": lambda: vision.draw_text(RGB, POINTS, "{:s}", "cat"),
    "`labels` for the field": lambda: vision.draw_text(RGB, POINTS, "{:s}", IDS),
    "a list of strings": lambda: vision.draw_text(RGB, POINTS, "{:s}", IDS, labels="cat"),
    r"one value.*\(4,\), but got \(3,\)": lambda: vision.draw_text(RGB, POINTS, "{:d}", IDS[:3]),
    "at most 256 characters": lambda: vision.draw_text(RGB, POINTS, "a" * 300),
    "truetype, but got str": lambda: vision.draw_text(RGB, POINTS, "a", font="arial.ttf"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(GlinferError, match=message):
        MISTAKES[message]()
