"""What is special about WGL. tests/gl and tests/c have what every kind of context must do."""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_int, c_void_p

import numpy as np
import pytest
from OpenGL import GL

import glinfer
from glinfer import Context, GlinferError
from support.gl_models import doubler, load
from support.gl_wgl import HostContext, call_raw, current, host_context
from support.oracle import run


def check(context):
    gpu, net = load(doubler(3), context)
    with gpu:
        assert run(net, [np.float32([1, 2, 3])])[0].tolist() == [3, 5, 7]


def on_a_thread_that_ends(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def window_of(context):
    with context:
        return c_void_p(call_raw("WindowFromDC", c_void_p, c_void_p(current()[0])))


def test_there_is_one_device_and_it_is_desktop_gl(context):
    (device,) = glinfer.list_devices()
    assert (device.renderer, device.version[0]) == (context.renderer, "4")
    with pytest.raises(GlinferError, match="expected a device from 0 to 0, but got 1"):
        Context.headless(1)


def test_es_can_be_asked_for():
    with contextlib.closing(Context.headless(api="gles")) as es, contextlib.closing(es.shared()) as shared:
        assert es.driver.is_es and shared.driver.is_es
        check(shared)


def test_a_context_outlives_the_thread_that_made_it_and_its_window_goes_with_it():
    context = on_a_thread_that_ends(Context.headless)
    check(context)
    window = window_of(context)
    assert call_raw("IsWindow", c_int, window) and not call_raw("IsWindowVisible", c_int, window)
    on_a_thread_that_ends(context.close)
    assert not call_raw("IsWindow", c_int, window)


def test_the_hidden_window_answers_messages_while_the_application_is_busy(context):
    window, answer = window_of(context), ctypes.pointer(c_void_p())
    assert on_a_thread_that_ends(
        lambda: call_raw("SendMessageTimeoutA", c_void_p, window, 0, None, None, 0, 60000, answer)
    )


def test_a_request_to_close_every_window_leaves_the_context_working():
    with contextlib.closing(Context.headless()) as context:
        window, close = window_of(context), 0x10
        call_raw("SendMessageA", c_void_p, window, close, None, None)
        assert call_raw("IsWindow", c_int, window)
        check(context)


def test_a_read_surface_of_its_own_is_put_back(context):
    other = HostContext(context)
    with host_context(context) as host:
        assert call_raw("wglMakeContextCurrentARB", c_int, host.device, other.device, c_void_p(current()[1]))
        before = current()
        check(context)
        assert (current(), call_raw("wglGetCurrentReadDCARB", c_void_p)) == (before, other.device.value)
    other.destroy()


def test_a_shared_context_outlives_the_applications_window(context):
    with host_context(context):
        buffer = int(GL.glGenBuffers(1))
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, buffer)
        shared = Context.current().shared()
    with contextlib.closing(shared), shared:
        assert GL.glIsBuffer(buffer)
        check(shared)
