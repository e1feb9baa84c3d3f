"""Models that make pictures and maps, whose results follow from the frame by a formula."""

import cv2
import numpy as np
import pytest

from glinfer import GlinferError
from glinfer.tasks.image_to_image import ImageToImage
from support.gl_objects import make_texture, read_texture
from support.metadata import with_metadata
from support.models import ModelBuilder
from support.operands import f
from support.results import check

#: From dark to bright, with noise that a stretched copy would lose.
BYTES = np.uint8(np.random.default_rng(0).uniform(0, 55, (37, 50, 3)) + np.linspace(0, 200, 50)[:, None])
RGB = BYTES / 255


def model(function, *others, open_axes=(), channels_first=False):
    m = ModelBuilder()
    picture = m.add(f(1, 3, 16, 24) if channels_first else f(1, 16, 24, 3), open_axes=open_axes)
    return m.build(function(m, picture, *(m.add(f(*shape)) for shape in others)))


def affine(gain, bias=0):
    return lambda m, x: m.op("ADD", m.op("MUL", x, np.float32([gain])), np.float32([bias]))


def doubled(m, x):
    pixels = m.op("RESIZE_NEAREST_NEIGHBOR", m.op("TRANSPOSE", x, np.int32([0, 2, 3, 1])), np.int32([32, 48]))
    return m.op("TRANSPOSE", pixels, np.int32([0, 3, 1, 2]))


def depth(m, x):
    red = m.op("CONV_2D", x, np.float32([[[[900, 0, 0]]]]), np.float32([400]))
    return m.op("RESHAPE", red, np.int32([1, 16, 24]))


def test_an_upscaler_runs_by_tiles_from_a_texture_to_a_texture(es):
    pixels, target = np.insert(BYTES, 3, 255, axis=2), make_texture("RGBA8", (74, 100))
    frame = make_texture("RGBA8", pixels)
    with ImageToImage(model(doubled, channels_first=True)) as upscale:
        upscale.draw(frame, upscale(frame), out=target)
        assert upscale.scale == 2
    check(read_texture(target, "RGBA8"), pixels.repeat(2, 0).repeat(2, 1), 0)


def test_an_upscaler_whose_metadata_is_wrong_gets_the_range_with_which_it_works(es):
    def for_bytes(m, x):
        return doubled(m, m.op("MAXIMUM", x, np.float32([2])))

    with ImageToImage(with_metadata(model(for_bytes, channels_first=True), [0], [255])) as upscale:
        check(upscale(BYTES).picture, np.maximum(RGB, 2 / 255).repeat(2, 0).repeat(2, 1))


def any_size(function):
    return model(function, open_axes=(1, 2))


#: Each gives the frame back, and then the same for a dark one.
RANGES = {
    "0 to 1 becomes -1 to 1": any_size(affine(2, -1)),
    "0 to 1 becomes bytes": any_size(affine(255)),
    "bytes stay bytes": with_metadata(any_size(affine(1)), [0], [1]),
    "bytes become 0 to 1": with_metadata(any_size(affine(1 / 255)), [0], [1]),
}


@pytest.mark.parametrize("name", RANGES)
def test_the_range_is_found_and_holds_for_a_dark_frame(es, name):
    with ImageToImage(RANGES[name]) as task:
        check(task(BYTES).picture, RGB)
        check(task(BYTES // 200).picture, BYTES // 200 / 255)


def test_a_dark_first_frame_stays_dark(es):
    with ImageToImage(RANGES["bytes stay bytes"]) as task:
        assert np.array_equal(task.draw(BYTES // 200, task(BYTES // 200)), BYTES // 200)


def test_a_style_is_given_as_an_input(es):
    styled = model(lambda m, x, style: m.op("LOGISTIC", m.op("MUL", x, style)), (1, 1, 1, 3))
    style = np.reshape([1, -2, 3], (1, 1, 1, 3))
    with ImageToImage(styled, inputs=[style]) as task:
        check(task(BYTES).picture, 1 / (1 + np.exp(-RGB * style[0])))
    with pytest.raises(GlinferError, match="give its values with `inputs`"):
        ImageToImage(styled)


def test_depth_is_stretched_to_the_frame_and_scaled_by_its_own_range(es):
    small = BYTES[:16, :24]
    with ImageToImage(model(depth)) as task:
        picture, values = task(small.repeat(2, 0).repeat(3, 1))
    own = small[..., 0] / 255 * 900 + 400
    check(values, cv2.resize(own, (72, 32)), 1e-2)
    check(picture[..., 0], (values - own.min()) / np.ptp(own))


MISTAKES = {
    r"1, 3 or 4 values for each pixel.*but got \[1, 192, 6\]": lambda: ImageToImage(
        model(lambda m, x: m.op("RESHAPE", x, np.int32([1, 192, 6])))
    ),
    "a whole multiple": lambda: ImageToImage(
        model(lambda m, x: m.op("AVERAGE_POOL_2D", x, window=2, stride=2)), tiles=True
    ),
    "two different numbers": lambda: ImageToImage(model(depth), output_range=(1, 1)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(GlinferError, match=message):
        MISTAKES[message]()
