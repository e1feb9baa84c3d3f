"""Every kind of frame becomes the same float picture."""

import cv2
import numpy as np
import pytest

from glinfer import ArgumentError, vision
from support.gl_objects import make_texture
from support.results import check

BYTES = np.random.default_rng(0).integers(0, 256, (6, 10, 4), np.uint8)
RGB = BYTES[None, ..., :3] / 255
#: One chroma for all pixels, since OpenCV does not interpolate it.
LUMA, CHROMA = BYTES[..., 0].clip(16, 235), np.tile(np.uint8([100, 150]), (3, 5, 1))
INPUTS = {"bytes": BYTES, "words": BYTES[..., :3] * np.uint16(257), "floats": RGB, "luma": LUMA, "chroma": CHROMA}
CASES = {
    "RGBA bytes": (lambda x: vision.as_picture(x.bytes), RGB),
    "16 bits": (lambda x: vision.as_picture(x.words), RGB),
    "floats, made opaque": (lambda x: vision.as_picture(x.floats, channels="rgba"), np.insert(RGB, 3, 1, axis=3)),
    "blue first": (lambda x: vision.as_picture(x.bytes, bgra=True), RGB[..., ::-1]),
    "grey": (lambda x: vision.as_picture(x.bytes[..., 0]), RGB[..., [0, 0, 0]]),
    "NV12": (
        lambda x: vision.as_picture((x.luma, x.chroma)),
        cv2.cvtColorTwoPlane(LUMA, CHROMA, cv2.COLOR_YUV2RGB_NV12)[None] / 255,
        1 / 255,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_the_reference(results, name):
    check(results[name], *CASES[name][1:])


def test_a_texture_alone(es):
    check(np.asarray(vision.as_picture(make_texture("RGBA8", BYTES))), RGB)


def test_a_path_is_refused():
    with pytest.raises(ArgumentError, match=r"`frame` to be an OpenGlTexture.*but got str"):
        vision.as_picture("photo.png")
