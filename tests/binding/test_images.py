"""EGLImages and dma-bufs as textures."""

import ctypes
import gc
import os

import numpy as np
import pytest
from OpenGL import GL

import glinfer
from glinfer import GpuTensor, OpenGlTexture
from glinfer.core.errors import ArgumentError, DeviceError
from glinfer.delegate.runtime.gl import images
from glinfer.native import call, ffi, lib
from support.gl_egl import EXTERNAL, call_raw, egl_image, exported, external_view, has_egl_extension
from support.gl_layouts import BHWC4, TEXTURE, define, random_values
from support.gl_objects import make_texture
from support.gl_state import busy_application, snapshot
from support.systems import not_on_windows

pytestmark = not_on_windows("WGL has no EGLImage")

PIXELS = random_values("uint8", (48, 64, 4))


def seen_in(texture):
    tensor, _ = glinfer.image_to_tensor(texture, PIXELS.shape[:2], value_range=(0, 255))
    return np.rint(tensor.numpy()[0])


def draw_into(texture, pixels):
    GL.glBindTexture(GL.GL_TEXTURE_2D, texture.id)
    GL.glTexSubImage2D(GL.GL_TEXTURE_2D, 0, 0, 0, 64, 48, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)
    GL.glBindTexture(GL.GL_TEXTURE_2D, 0)
    GL.glFinish()


@pytest.mark.parametrize("target", [EXTERNAL, GL.GL_TEXTURE_2D], ids=["external", "2D"])
def test_an_egl_image_is_shown_with_no_copy(es, target):
    source = make_texture("RGBA8", PIXELS)
    with egl_image(source) as image, busy_application():
        before = snapshot()
        texture = OpenGlTexture.from_egl_image(ctypes.c_void_p(image), (64, 48), target=target)
        assert snapshot() == before
    assert np.array_equal(seen_in(texture), PIXELS[..., :3])
    draw_into(source, 255 - PIXELS)
    assert np.array_equal(seen_in(texture), 255 - PIXELS[..., :3])


def test_an_external_texture_may_change_its_size_between_runs(es):
    """The size that the caller states need not be the image's, as under a transform that turns or crops."""
    view = external_view(make_texture("RGBA8", PIXELS[:2, :2].copy()), (64, 48))
    seen_in(view)
    with egl_image(make_texture("RGBA8", PIXELS)) as image:
        GL.glBindTexture(EXTERNAL, view.id)
        call_raw("glEGLImageTargetTexture2DOES", None, EXTERNAL, ctypes.c_void_p(image))
        GL.glBindTexture(EXTERNAL, 0)
    with busy_application():
        before = snapshot()
        seen = seen_in(view)
        assert snapshot() == before
    assert np.array_equal(seen, PIXELS[..., :3])


def test_a_wide_external_texture_is_read_exactly(es):
    pixels = random_values("uint8", (3, 3839, 4))
    view = external_view(make_texture("RGBA8", pixels), (3839, 3))
    assert np.array_equal(GpuTensor(view, define("uint8", BHWC4, TEXTURE), (1, 3, 3839, 4)).numpy()[0], pixels)


def test_the_texture_goes_with_its_last_holder(es):
    with egl_image(make_texture("RGBA8", PIXELS)) as image:
        name = OpenGlTexture.from_egl_image(image, (64, 48)).id
    gc.collect()
    glinfer.Context.current()
    assert not GL.glIsTexture(name)


def test_another_context_needs_no_sharing(es):
    with egl_image(make_texture("RGBA8", PIXELS)) as image:
        GL.glFinish()
        other = glinfer.Context.headless()
        texture = OpenGlTexture.from_egl_image(image, (64, 48), context=other)
    assert np.array_equal(seen_in(texture), PIXELS[..., :3])
    other.close()


@pytest.mark.parametrize("target", [EXTERNAL, GL.GL_TEXTURE_2D], ids=["external", "2D"])
def test_a_dma_buf_by_export_and_import(es, target):
    if es.is_software or not has_egl_extension("EGL_MESA_image_dma_buf_export"):
        pytest.skip("this driver exports no dma-buf")
    source = make_texture("RGBA8", PIXELS)
    GL.glFinish()
    with exported(source) as (plane, fourcc, modifier):
        texture = OpenGlTexture.from_dma_buf([plane], (64, 48), fourcc, modifier=modifier, target=target)
    assert np.array_equal(seen_in(texture), PIXELS[..., :3])
    draw_into(source, 255 - PIXELS)
    assert np.array_equal(seen_in(texture), 255 - PIXELS[..., :3])


def attributes_of(*arguments):
    listed = ffi.new("int32_t[]", lib.GI_MOST_IMAGE_ATTRIBUTES)
    call(lib.gi_dma_buf_attributes, images.dma_buf(*arguments), listed)
    words = [word & 0xFFFFFFFF for word in listed]
    return dict(zip(words[: 2 * words[::2].index(0x3038) : 2], words[1::2], strict=False))


def test_what_egl_is_told_of_planes_and_modifiers():
    from OpenGL.raw.EGL.EXT import image_dma_buf_import, image_dma_buf_import_modifiers

    names = vars(image_dma_buf_import) | vars(image_dma_buf_import_modifiers)
    planes = [(5 + i, 1000 * i, 64 + i) for i in range(4)]
    expected = {"LINUX_DRM_FOURCC": 0x3231564E, "YUV_COLOR_SPACE_HINT": names["EGL_ITU_REC709_EXT"]}
    expected["SAMPLE_RANGE_HINT"] = names["EGL_YUV_FULL_RANGE_EXT"]
    for i, plane in enumerate(planes):
        fields = "FD", "OFFSET", "PITCH", "MODIFIER_LO", "MODIFIER_HI"
        expected |= {f"DMA_BUF_PLANE{i}_{f}": v for f, v in zip(fields, (*plane, 0x80000002, 0x03000000), strict=True)}
    got = attributes_of(planes, (64, 48), "NV12", 0x03000000_80000002, "bt709", True)
    assert got == {0x3057: 64, 0x3056: 48} | {int(names[f"EGL_{name}_EXT"]): value for name, value in expected.items()}
    for no_modifier in None, (1 << 56) - 1:
        assert len(attributes_of(planes[:1], (64, 48), "R8", no_modifier, "bt601", False)) == 8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"planes": []}, "1 to 4 planes, but got 0"),
        ({"planes": [(3, 0, 64)] * 5}, r"1 to 4 planes, each \(fd, offset, pitch\)"),
        ({"planes": (3, 0, 64)}, r"each \(fd, offset, pitch\) in integers, but got \(3, 0, 64\)"),
        ({"planes": [(-1, 0, 64)]}, "plane 0 to have a file descriptor and a pitch, but got -1 and 64"),
        ({"fourcc": "XRGB8888"}, "fourcc such as 'NV12'.* but got 'XRGB8888'"),
        ({"color_space": "srgb"}, "one of bt601, bt709, bt2020, but got 'srgb'"),
        ({"size": None}, r"size=\(width, height\)"),
    ],
)
def test_refused_dma_bufs(es, changes, message):
    with pytest.raises(ArgumentError, match=message):
        OpenGlTexture.from_dma_buf(**{"planes": [(3, 0, 64)], "size": (16, 4), "fourcc": "XR24"} | changes)


def test_a_file_is_no_dma_buf_and_stays_open(es, tmp_path):
    with (tmp_path / "empty").open("w") as file:
        with pytest.raises((ArgumentError, DeviceError), match=r"dma-buf (needs EGL_EXT|that the driver takes)"):
            OpenGlTexture.from_dma_buf([(file.fileno(), 0, 64)], (16, 4), "XR24")
        assert os.fstat(file.fileno()).st_size == 0


@pytest.mark.parametrize("image", [None, 0, "image", 1.5])
def test_what_is_no_address_is_refused(es, image):
    with pytest.raises(ArgumentError, match="expected an EGLImage, as an address"):
        OpenGlTexture.from_egl_image(image, (4, 4))
