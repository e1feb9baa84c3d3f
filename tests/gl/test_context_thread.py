"""The thread that keeps an owned context current through a burst of runs. A software renderer gets none by itself."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_uint, c_void_p

import numpy as np
import pytest
from OpenGL import GL

from glinfer import Context, Fence, GlinferError, Model, State, pipeline
from glinfer.native import ffi, lib
from support.gl_egl import call_raw, current
from support.gl_layouts import define
from support.gl_models import doubler, get_output, load, running_total, set_input
from support.gl_objects import make_buffer
from support.systems import IS_WINDOWS

pytestmark = pytest.mark.skipif(IS_WINDOWS or os.cpu_count() < 2, reason="there is then no such thread")

MINUTE = 60_000_000_000


@pytest.fixture
def own():
    with contextlib.closing(Context.headless()) as context:
        lib.gi_context_use_thread(context.native, MINUTE)
        yield context


def is_held_elsewhere(context, display):
    """A context can be current on one thread only."""
    handle = c_void_p(int(ffi.cast("uintptr_t", context._handle)))
    is_free = call_raw("eglMakeCurrent", c_uint, display, None, None, handle)
    call_raw("eglMakeCurrent", c_uint, display, None, None, None)
    return not is_free


def counter(context):
    """Its output starts at 10, and each run adds 1."""
    gpu, net = load(running_total(), context)
    gpu.set_input_object(0, None, define(user_provided=False))
    gpu.set_output_object(0, None, define(user_provided=False))
    set_input(net, np.ones(net.get_input_details()[0]["shape"], np.float32))
    return net


def test_a_burst_keeps_the_context_and_anything_else_gets_it_back(own):
    with own:
        display = c_void_p(current()[0])
    net, before = counter(own), current()
    net.invoke()
    get_output(net)  # the first transfer loads a plan, which takes the context back
    for burst in (1, 2):
        net.invoke()
        assert is_held_elsewhere(own, display) == (burst == 2)  # one long burst makes the next likely
        for _ in range(9):
            net.invoke()
        assert current() == before and is_held_elsewhere(own, display)
        assert (get_output(net) == 11 + 10 * burst).all()
        assert Fence(own).wait() and not is_held_elsewhere(own, display)
    for is_expected in (True, False):
        net.invoke()
        assert is_held_elsewhere(own, display) == is_expected
        Fence(own)
    for _ in range(3):
        net.invoke()
    assert (get_output(net) == 36).all() and is_held_elsewhere(own, display)  # a transfer is one more run


@pytest.mark.parametrize("pause", [20_000, 200_000, MINUTE])
def test_no_run_is_lost_among_threads_and_pauses(own, pause):
    lib.gi_context_use_thread(own.native, pause)

    def count(net):
        for step in range(1, 301):
            net.invoke()
            assert step % 37 or (get_output(net) == 10 + step).all()
        return get_output(net).max()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(count, [counter(own), counter(own)])) == [310, 310]
    assert count(counter(own)) == 310


def test_host_arrays_and_errors_reach_the_caller(own):
    gpu, net = load(doubler(3), own)
    for value in range(6):
        set_input(net, np.full(3, value, np.float32))
        net.invoke()
        assert get_output(net).tolist() == [2 * value + 1] * 3
    with own:
        gpu.set_input_object(0, buffer := make_buffer(12))
        net.invoke()
        GL.glDeleteBuffers(1, [buffer.id])
    for _ in range(6):
        with pytest.raises(GlinferError, match="needs a buffer"):
            net.invoke()


@pytest.mark.parametrize("on_gpu", [False, True], ids=["arrays", "GpuTensors"])
def test_calls_of_a_model_make_a_burst(own, on_gpu):
    with own:
        display = c_void_p(current()[0])
    model, x = Model(doubler(3), context=own), np.zeros(3, np.float32)
    x = pipeline(lambda x: x + 0, context=own)(x) if on_gpu else x
    for _ in range(10):
        x = model(x)
    assert is_held_elsewhere(own, display)
    assert (x.numpy() if on_gpu else x).tolist() == [1023] * 3


def test_threads_take_turns_at_one_pipeline(own):
    total = State(np.zeros(1, np.float32))

    @pipeline(context=own)
    def add(x):
        total.value = total.value + x
        return x * 2

    def count(step):
        for _ in range(200):
            add(np.full(1, step, np.float32), out=(doubled := np.zeros(1, np.float32)))
            assert doubled == 2 * step

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(count, [1, 3]))
    assert total.value == 800
