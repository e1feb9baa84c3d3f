"""Textures that hold pictures but no tensors."""

import numpy as np
import pytest

from glinfer import Context, GlinferError, GpuTensor, draw, image_to_tensor
from glinfer.converters.texture_formats import TEXELS
from support.gl_layouts import BHWC4, TEXTURE, Holder, define
from support.gl_models import doubler, load
from support.gl_objects import make_picture, read_buffer

PICTURES = [name for name, texel in TEXELS.items() if not texel.holds_tensors]


def random_picture(name):
    """A texture of 5 × 3, and the colours that a shader should see in it."""
    texel, driver = TEXELS[name], Context.current().driver
    if name.endswith("16") and driver.is_es and "GL_EXT_texture_norm16" not in driver.extensions:
        pytest.skip("this driver has no 16-bit normalised textures")
    tops = np.array([1023, 1023, 1023, 3] if name == "RGB10_A2" else [2**texel.bits - 1] * texel.channels)
    stored = values = np.random.default_rng(0).integers(0, tops + 1, (3, 5, texel.channels))
    if name == "RGB10_A2":
        stored = (values << [0, 10, 20, 30]).sum(axis=-1).astype(np.uint32)
    else:
        stored = (values[..., [2, 1, 0, 3]] if name == "BGRA8" else values).astype(f"uint{texel.bits}")
    return make_picture(texel, stored), values / tops


def sampled(texture, shape):
    into = Holder.empty("float32", (1, *shape)).tensor()
    image_to_tensor(texture, into)
    return read_buffer(into.object, "float32", shape)


def test_the_table():
    assert {name: TEXELS[name].bits for name in PICTURES} == {
        **dict.fromkeys(["R16", "RG16", "RGBA16", "R16UI", "RG16UI", "RGBA16UI"], 16),
        "RGB10_A2": 10,
        "BGRA8": 8,
    }
    assert not any(TEXELS[name].is_normalised for name in PICTURES)
    assert [TEXELS[name].bits for name in ("SRGB8", "RG16F", "R32I")] == [8, 16, 32]


@pytest.mark.parametrize("name", [name for name in PICTURES if not TEXELS[name].is_integer])
def test_normalised_pictures_keep_all_their_bits(es, name):
    texture, colours = random_picture(name)
    np.testing.assert_allclose(sampled(texture, colours.shape), colours, atol=2e-6)


@pytest.mark.parametrize("name", PICTURES)
def test_they_hold_no_tensor_and_take_no_drawing(es, name):
    texture, _ = random_picture(name)
    with pytest.raises(GlinferError, match=f"but got {name}, which holds pictures only"):
        GpuTensor(texture, define("float32", BHWC4, TEXTURE), (1, 3, 5, 1)).numpy()
    with pytest.raises(GlinferError, match=f"but got 5 × 3 {name}, which is only read as a picture"):
        draw(Holder.empty("float32", (1, 3, 5, 3)).tensor(), texture=texture)


@pytest.mark.parametrize("name", ["RGBA16", "RGBA16UI"])
@pytest.mark.parametrize("side", ["input", "output"])
def test_a_model_refuses_them(es, name, side):
    gpu, net = load(doubler(1, 3, 5, 4), es)
    with gpu, pytest.raises(GlinferError, match=f"but got {name}, which holds pictures only"):
        getattr(gpu, f"set_{side}_object")(0, random_picture(name)[0])
        net.invoke()
