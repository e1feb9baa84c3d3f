import dataclasses

import numpy as np
import pytest
from OpenGL import GL
from PIL import Image

from glinfer import DeviceLimits, GlinferError, draw
from glinfer.converters.draw_plan import Style, drawing_plan
from glinfer.delegate.runtime.gl.runner import Runner
from glinfer.delegate.runtime.tensors.running import run_with
from support.gl_host import host_context
from support.gl_layouts import BHWC, BHWC4, DHWC4, Holder, random_values
from support.gl_objects import make_framebuffer, make_texture, read_framebuffer, read_texture

BACKGROUND = 10, 20, 30, 255
#: One for each way to the target: a dispatch into a texture, or a draw into a texture or a framebuffer.
TARGETS = ["texture", "mutable texture", "framebuffer"]


def drawn(tensor, width, height, target="framebuffer", **options):
    tensor = Holder(tensor).tensor() if isinstance(tensor, np.ndarray) else tensor
    if target == "framebuffer":
        framebuffer = make_framebuffer(width, height, BACKGROUND)
        draw(tensor, framebuffer=framebuffer, **options)
        return read_framebuffer(framebuffer, width, height)
    texture = make_texture("RGBA8", np.full((height, width, 4), BACKGROUND), mutable=target != "texture")
    draw(tensor, texture=texture, **options)
    return read_texture(texture, "RGBA8")


def as_rgba(picture, scale=1):
    colours = picture.repeat(3, -1) if picture.shape[-1] == 1 else picture
    colours = np.pad(colours, ((0, 0), (0, 0), (0, 4 - colours.shape[-1])), constant_values=255)
    return colours.repeat(scale, 0).repeat(scale, 1)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_small_tensor_fills_its_target_exactly(gl, channels, target):
    pixels = random_values("uint8", (1, 3, 5, channels))
    np.testing.assert_array_equal(drawn(pixels / np.float32(255), 10, 6, target), as_rgba(pixels[0], 2))


@pytest.mark.parametrize("target", ["texture", "framebuffer"])
@pytest.mark.parametrize("scale", [1, 5])
def test_a_ramp_of_rows(es, scale, target):
    ramp = np.arange(144, dtype=np.uint8).reshape(1, 144, 1, 1).repeat(256, 2)
    got = drawn(ramp / np.float32(255), 256 * scale, 144 * scale, target)
    np.testing.assert_array_equal(got, as_rgba(ramp[0], scale))


@pytest.mark.parametrize(
    ("kind", "layout", "dtype", "quantization"),
    [
        ("ssbo", DHWC4, "uint8", None),
        ("ssbo", BHWC4, "int8", (1 / 256, -128)),
        ("ssbo", BHWC, "int32", None),
        ("host", BHWC, "uint8", None),
        ("RGB8", BHWC4, "uint8", None),
        ("RGBA16F", BHWC, "float16", None),
    ],
)
def test_any_kind_of_tensor(es, kind, layout, dtype, quantization):
    pixels = random_values("uint8", (2, 3, 5, 3))
    values = {"int8": pixels - 128.0, "float16": pixels / 255}.get(dtype, pixels).astype(dtype)
    tensor = Holder(values, kind, layout, offset=4).tensor(quantization=quantization)
    np.testing.assert_array_equal(drawn(tensor, 5, 3, batch=1), as_rgba(pixels[1]))


@pytest.mark.parametrize("target", TARGETS)
def test_viewport_flip_and_mirror(gl, target):
    pixels = random_values("uint8", (1, 3, 5, 3))
    want = np.full((9, 12, 4), BACKGROUND)
    want[4:, :8] = as_rgba(pixels[0, ::-1, ::-1], 2)[:5, 2:]
    np.testing.assert_array_equal(drawn(pixels, 12, 9, target, viewport=(-2, 4, 10, 6), flip=True, mirror=True), want)


@pytest.mark.parametrize("target", TARGETS)
def test_smooth_scaling(es, target):
    values = random_values("uint8", (1, 3, 5, 1))
    want = Image.fromarray(np.float32(values[0, ..., 0])).resize((17, 10), Image.BILINEAR)
    np.testing.assert_allclose(drawn(values, 17, 10, target, smooth=True)[..., 0], want, atol=2)


@pytest.mark.parametrize("target", TARGETS)
def test_alpha_blends(gl, target):
    values = np.float32([[[[1, 0.5, 0, 1], [1, 1, 1, 0.4], [1, 1, 1, 0]]]])
    cover = 0.5 * values[0, ..., 3:]
    got = drawn(values, 3, 1, target, alpha=0.5)
    np.testing.assert_allclose(got[..., :3], 255 * values[0, ..., :3] * cover + BACKGROUND[:3] * (1 - cover), atol=1)
    assert (got[..., 3] == 255).all()


def test_value_range_and_colormap(es):
    values = np.float32([-9, -2, -1.6, 0, 2, 9, np.nan]).reshape(1, 1, 7, 1)
    assert drawn(values, 7, 1, value_range=(-2, 3))[0, :, 0].tolist() == [0, 0, 20, 102, 204, 255, 0]
    got = drawn(values, 7, 1, value_range=(-2, 2), colormap=[(0, 0, 1), (1, 1, 1), (1, 0, 0)])
    assert got[0, 1:5, :3].tolist() == [[0, 0, 255], [51, 51, 255], [255, 255, 255], [255, 0, 0]]
    np.testing.assert_array_equal(drawn(values, 7, 1, value_range=(-2, 2), colormap="signed"), got)


@pytest.mark.parametrize("target", ["texture", "framebuffer"])
def test_class_maps(gl, target):
    palette = random_values("uint8", (21, 4))
    scores = random_values("float32", (1, 3, 5, 21)) - 2
    scores[0, 0, 0] = -7  # a tie goes to the first
    labels = scores.argmax(-1)[..., None].astype(np.int32)
    for tensor in (scores, labels):
        np.testing.assert_array_equal(drawn(tensor, 5, 3, target, palette=palette), palette[labels[0, ..., 0]])
    distinct = drawn(np.arange(21, dtype=np.int32).reshape(1, 1, 21, 1), 21, 1, target, palette="distinct")
    assert len(np.unique(distinct[0], axis=0)) == 21


def test_one_channel_and_channels_first(es):
    planes = random_values("uint8", (1, 3, 4, 6))
    np.testing.assert_array_equal(drawn(planes, 6, 4, channels_first=True), as_rgba(np.moveaxis(planes[0], 0, -1)))
    np.testing.assert_array_equal(drawn(planes, 4, 3, channel=5), as_rgba(planes[0, ..., 5:]))


def test_into_the_texture_that_holds_the_tensor(es):
    pixels = random_values("uint8", (1, 40, 50, 4))
    holder = Holder(pixels, "RGBA8", BHWC4)
    draw(holder.tensor(), texture=holder.object, flip=True)
    holder.assert_holds(pixels[:, ::-1])


def test_what_is_drawn_into_by_default(context):
    pixels = random_values("uint8", (1, 4, 8, 3))
    with host_context(context, size=(16, 8)):
        tensor = Holder(pixels).tensor()
        draw(tensor)
        np.testing.assert_array_equal(read_framebuffer(0, 16, 8), as_rgba(pixels[0], 2))

        framebuffer = make_framebuffer(24, 12, textured=True)
        draw(tensor, framebuffer=framebuffer)
        np.testing.assert_array_equal(read_framebuffer(framebuffer, 24, 12), as_rgba(pixels[0], 3))

        GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, framebuffer)
        GL.glViewport(0, 0, 8, 4)
        draw(tensor)
        np.testing.assert_array_equal(read_framebuffer(framebuffer, 8, 4), as_rgba(pixels[0]))


@pytest.mark.parametrize("flip", [False, True])
def test_a_tensor_larger_than_a_block_is_painted_in_bands(es, flip):
    pixels = random_values("uint8", (1, 21, 40, 3))
    tensor, framebuffer = Holder(pixels).tensor(), make_framebuffer(40, 21)
    limits, format = DeviceLimits(max_block_bytes=1024), tensor.format_in(es, "tensor")
    plan, (source, slot) = drawing_plan(limits, format, Style(flip=flip), None)
    assert all(part.size + 256 <= 1024 for step in plan.steps for part in step.ranges)
    runner = Runner(es, plan)
    runner.bind_framebuffer(slot, framebuffer)
    run_with(runner, [(source, tensor.object)])
    np.testing.assert_array_equal(read_framebuffer(framebuffer, 40, 21), as_rgba(pixels[0, :: -1 if flip else 1]))


def test_blending_into_floats_is_refused_where_gl_would_drop_it(es, monkeypatch):
    fewer = es.driver.extensions - {"GL_EXT_float_blend"}
    monkeypatch.setattr(es, "driver", dataclasses.replace(es.driver, extensions=fewer))
    with pytest.raises(GlinferError, match="GL_EXT_float_blend"):
        draw(Holder.empty("float32", (1, 2, 2, 1)).tensor(), texture=make_texture("RGBA32F", (2, 2)), alpha=0.5)


@pytest.mark.parametrize("attachment", ["layer", "deleted texture"])
def test_a_framebuffer_that_cannot_be_measured_needs_a_viewport(gl, attachment):
    tensor, framebuffer = Holder(np.ones((1, 2, 2, 1), np.float32)).tensor(), int(GL.glGenFramebuffers(1))
    texture = make_texture("RGBA8", (2, 2, 2) if attachment == "layer" else (2, 2))
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)
    if attachment == "layer":
        GL.glFramebufferTextureLayer(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, texture.id, 0, 0)
    else:
        GL.glFramebufferTexture2D(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, GL.GL_TEXTURE_2D, texture.id, 0)
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, 0)
    draw(tensor, framebuffer=framebuffer, viewport=(0, 0, 2, 2))
    assert (read_framebuffer(framebuffer, 2, 2) == 255).all()
    if attachment != "layer":
        GL.glDeleteTextures(1, [texture.id])
    with pytest.raises(GlinferError, match="expected a viewport"):
        draw(tensor, framebuffer=framebuffer)
    assert not GL.glGetError() and bool(GL.glIsTexture(texture.id)) == (attachment == "layer")


MISTAKES = {
    "1, 3 or 4 channels": ((1, 2, 2, 2), {}),
    "1 channel for a colormap": ((1, 2, 2, 3), {"colormap": "heat"}),
    r"reshape\(\)": ((1, 2, 2), {}),
    "65536 pixels a side": ((1, 1, 70000, 1), {}),
    "batch below 1": ((1, 2, 2, 1), {"batch": 1}),
    "one of .'heat'": ((1, 2, 2, 1), {"colormap": "plaid"}),
    "RGB or RGBA colours": ((1, 2, 2, 1), {"palette": [1, 2, 3]}),
    "two different ends": ((1, 2, 2, 1), {"value_range": (1, 1)}),
    "whole pixels": ((1, 2, 2, 1), {"viewport": (0, 0, 0, 4)}),
    "alpha from 0 to 1": ((1, 2, 2, 1), {"alpha": 255}),
    "needs a framebuffer": ((1, 2, 2, 1), {"framebuffer": 987654}),
    "something to draw into|expected a viewport": ((1, 2, 2, 1), {}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(es, message):
    shape, options = MISTAKES[message]
    with pytest.raises(GlinferError, match=message):
        draw(Holder.empty("float32", shape).tensor(), **options)
