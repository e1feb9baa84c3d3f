"""No public call leaves a trace, and nothing that the application has set changes a result."""

import numpy as np
import pytest
from OpenGL import GL

import glinfer
from glinfer import GlinferError, OpenGlBuffer
from support.gl_host import call_raw, current, host_context
from support.gl_layouts import BHWC4, TEXTURE, Holder, define, random_values
from support.gl_models import doubler, get_output, load, set_input
from support.gl_objects import make_buffer, make_framebuffer, make_texture, read_framebuffer, read_texture
from support.gl_processes import run_script
from support.gl_state import busy_application, snapshot
from support.oracle import assert_agree
from support.systems import is_angle, not_on_windows, skip_without_desktop_gl


def test_every_call_in_a_busy_context(gl):
    pixels = random_values("uint8", (3, 5, 4))
    camera, result = make_texture("RGBA8", pixels, mutable=True), make_texture("RGB32F", (3, 5), mutable=True)
    stored, blended, screen = make_texture("RGBA8", (3, 5)), make_texture("RGBA8", (3, 5)), make_framebuffer(5, 3)
    small, spare = make_buffer(4), Holder.empty("float16", (1, 3, 5, 3))
    empty, seen = int(GL.glGenFramebuffers(1)), {}
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, empty)

    def refused(call, *arguments, **options):
        with pytest.raises(GlinferError):
            call(*arguments, **options)

    def calls():
        gpu, net = load(doubler(1, 3, 5, 3), None, allocate=False)
        yield gpu.set_input_object(0, None, define(layout=BHWC4, kind=TEXTURE, user_provided=False))
        yield gpu.set_output_object(0, result)
        yield net.allocate_tensors()
        yield set_input(net, np.zeros((1, 3, 5, 3), np.float32))
        yield glinfer.image_to_tensor(camera, gpu.get_input_object(0))
        yield net.invoke()
        output = gpu.get_output_object(0)
        yield glinfer.convert(output, spare.tensor())
        for options in ({"framebuffer": screen}, {"texture": stored}, {"texture": blended, "alpha": 1}):
            yield glinfer.draw(output, value_range=(1, 3), **options)
        yield seen.update(tensor=get_output(net), array=output.numpy())
        yield gpu.fence().wait()
        yield gpu.fence().wait_on_gpu()
        yield gpu.report()
        yield refused(gpu.set_input_object, 0, small)
        yield refused(gpu.set_input_object, 0, glinfer.OpenGlTexture(987654))
        yield refused(glinfer.draw, output, framebuffer=empty)
        yield refused(glinfer.convert, glinfer.GpuTensor(OpenGlBuffer(987654), define(), output.shape), output)
        yield gl.shared().close()
        yield glinfer.list_devices()
        yield gpu.close()

    with busy_application():
        before = snapshot()
        for number, _ in enumerate(calls()):
            assert snapshot() == before, f"call {number}"

    want = 2 * (pixels[None, ..., :3] / np.float32(255)) + 1
    for got in (seen["tensor"], seen["array"], read_texture(result, "RGB32F")[None]):
        assert_agree(got, want)
    spare.assert_holds(want, tolerance=2**-10)
    for picture in (read_framebuffer(screen, 5, 3), read_texture(stored, "RGBA8"), read_texture(blended, "RGBA8")):
        np.testing.assert_array_equal(picture[..., :3], pixels[..., :3])


def test_a_frame_neither_reads_nor_is_blamed_for_the_applications_error(gl):
    camera, screen = make_texture("RGBA8", (3, 5)), make_framebuffer(5, 3)
    gpu, net = load(doubler(1, 3, 5, 3), gl)
    call_raw("glEnable", None, 0x1234)
    gpu.set_input_object(0, None, define("float16", user_provided=False))  # the next run has to build a new plan
    gpu.set_output_object(0, None, define(user_provided=False))
    glinfer.image_to_tensor(camera, gpu.get_input_object(0), value_range=(0, 255))
    net.invoke()
    glinfer.draw(gpu.get_output_object(0), framebuffer=screen, value_range=(0, 255))
    gpu.fence().wait()
    assert GL.glGetError() == GL.GL_INVALID_ENUM
    assert (read_framebuffer(screen, 5, 3) == (15, 15, 15, 255)).all()


@pytest.mark.parametrize("is_borrowed", [True, False], ids=["borrowed", "own"])
def test_a_whole_life_between_the_applications_draws(context, is_borrowed):
    with host_context(context):
        GL.glClearColor(1, 0, 1, 1)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        before = snapshot()
        api = "gles" if is_angle(context) else "gl"
        gpu, net = load(doubler(3), None if is_borrowed else glinfer.Context.headless(api=api))
        net.invoke()
        assert current() == before["EGL"]
        assert get_output(net).tolist() == [1, 1, 1]
        gpu.close()
        gpu.context.close()
        assert snapshot() == before
        assert (read_framebuffer(0, 16, 8) == (255, 0, 255, 255)).all()


def test_an_error_that_is_pending_at_set_up_is_left_too(context):
    with host_context(context):
        call_raw("glEnable", None, 0x1234)
        _, net = load(doubler(3), None)
        net.invoke()
        assert get_output(net).tolist() == [1, 1, 1]
        assert GL.glGetError() == GL.GL_INVALID_ENUM


def test_only_an_error_of_ours_is_cleared(es):
    gpu, _ = load(doubler(1, 3, 5, 3), es)
    layers = make_texture("RGBA8", (2, 3, 5))
    with pytest.raises(GlinferError, match="has another"):
        gpu.set_input_object(0, glinfer.OpenGlTexture(layers.id))
    assert not GL.glGetError()
    call_raw("glEnable", None, 0x1234)
    with pytest.raises(GlinferError, match="not one in this context"):
        gpu.set_input_object(0, glinfer.OpenGlTexture(987654))
    assert GL.glGetError() == GL.GL_INVALID_ENUM


def check_draw_leaves_no_trace():
    white, screen = Holder(np.ones((1, 2, 2, 1), np.float32)).tensor(), make_framebuffer(2, 2)
    before = snapshot()
    glinfer.draw(white, framebuffer=screen, alpha=1)
    assert not GL.glGetError() and snapshot() == before
    assert (read_framebuffer(screen, 2, 2) == 255).all()


def test_an_advanced_blend_equation_is_put_back(context):
    with host_context(context):
        if "GL_KHR_blend_equation_advanced" not in glinfer.Context.current().driver.extensions:
            pytest.skip("this driver has no advanced blending")
        GL.glBlendEquation(0x9294)  # GL_MULTIPLY
        check_draw_leaves_no_trace()


def test_the_tests_of_the_compatibility_profile_drop_no_pixels(context):
    skip_without_desktop_gl(context)
    with host_context(context, version=(4, 3)):
        GL.glAlphaFunc(GL.GL_NEVER, 0)
        GL.glPolygonStipple(np.zeros(128, np.uint8))
        switches = GL.GL_ALPHA_TEST, GL.GL_POLYGON_STIPPLE, GL.GL_POLYGON_SMOOTH
        for switch in switches:
            GL.glEnable(switch)
        check_draw_leaves_no_trace()
        assert all(map(GL.glIsEnabled, switches))


@not_on_windows("Mesa does not see the variables of a Windows process")
def test_each_draw_buffer_keeps_its_blending_in_es_3_1(model_file):
    script = """
        import ctypes
        from OpenGL import GL
        from support.gl_egl import call_raw
        from support.gl_layouts import Holder
        from support.gl_objects import make_framebuffer
        with glinfer.Context.headless():
            white, screen = Holder(np.ones((1, 2, 2, 1), np.float32)).tensor(), make_framebuffer(2, 2)
            call_raw("glEnableiOES", None, GL.GL_BLEND, 1)
            glinfer.draw(white, framebuffer=screen, alpha=1)
            print([call_raw("glIsEnablediOES", ctypes.c_ubyte, GL.GL_BLEND, index) for index in range(3)])
    """
    printed = run_script(script, model_file, MESA_GLES_VERSION_OVERRIDE="3.1")
    assert printed.strip() == "[0, 1, 0]"
