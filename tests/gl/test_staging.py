"""Large host tensors live in the staging buffers from the first run on, and nothing that a user does can tell."""

import contextlib
import gc

import numpy as np
import pytest

import glinfer
from support.gl_models import doubler, get_output, load, set_input
from support.gl_processes import run_script
from support.models import single_op
from support.operands import I64, f
from support.oracle import assert_agree
from support.systems import not_on_windows

SHAPE = 100, 100
A, B, C = (np.random.default_rng(seed).integers(9, size=SHAPE).astype(np.float32) for seed in range(3))


def staged(context):
    """After a run on A and a run on B, with C set for the next."""
    if not context.limits.persistent_mapping:
        pytest.skip("nothing stays mapped")
    gpu, net = load(doubler(*SHAPE), context)
    for values in (A, B):
        set_input(net, values)
        net.invoke()
        assert np.array_equal(get_output(net), 2 * values + 1)
    set_input(net, C)
    return gpu, net


def ends_of(net):
    return [details[0]["index"] for details in (net.get_input_details(), net.get_output_details())]


def assert_holds_what_was_staged(net):
    source, result = map(net.get_tensor, ends_of(net))
    assert np.array_equal(source, C) and np.array_equal(result, 2 * B + 1)


@pytest.mark.parametrize("disabled", ["", "staged_tensors"])
def test_the_arrays_are_passed_by_and_each_result_is_a_copy(context, monkeypatch, disabled):
    monkeypatch.setenv("GLINFER_DISABLE", disabled)
    _, net = staged(context)
    arrays = net._main.execution.values.values()
    assert any(np.array_equal(array, C) for array in arrays) == bool(disabled)
    get_output(net)[...] = 0
    assert_holds_what_was_staged(net)


def test_an_int64_output_is_widened_when_it_is_read(context):
    _, net = load(single_op("ARG_MAX", f(*SHAPE, 3), 2, out=I64), context)
    frames = [np.random.default_rng(seed).random((*SHAPE, 3), np.float32) for seed in range(4)]
    for frame in frames[:3]:
        set_input(net, frame)
        net.invoke()
        assert_agree(get_output(net), frame.argmax(axis=2))
    is_current = any(np.array_equal(array, get_output(net)) for array in net._main.execution.values.values())
    assert is_current != context.limits.persistent_mapping
    view = net.tensor(ends_of(net)[1])()
    assert_agree(view, frames[2].argmax(axis=2))
    set_input(net, frames[3])
    net.invoke()
    assert_agree(view, frames[3].argmax(axis=2))


def test_views_work_from_when_they_are_taken(context):
    _, net = staged(context)
    source, result = (net.tensor(index)() for index in ends_of(net))
    assert np.array_equal(source, C) and np.array_equal(result, 2 * B + 1)
    for values in (A, B):
        source[...] = values
        net.invoke()
        assert np.array_equal(result, 2 * values + 1)


def test_an_input_outlasts_a_change_of_bindings(context):
    gpu, net = staged(context)
    gpu.set_output_object(0, result := np.zeros(SHAPE, np.float32))
    for _ in range(2):
        net.invoke()
        assert np.array_equal(result, 2 * C + 1)


@pytest.mark.parametrize("closed", ["delegate", "context"])
def test_tensors_outlast_closing(closed):
    with contextlib.closing(glinfer.Context.headless()) as context:
        gpu, net = staged(context)
        {"delegate": gpu, "context": context}[closed].close()
        assert_holds_what_was_staged(net)


def test_a_model_that_is_dropped_is_freed(context):
    staged(context)
    gc.collect()
    context.resources.collect()
    held = len(context.resources._releases)
    staged(context)
    gc.collect()
    context.resources.collect()
    assert len(context.resources._releases) == held


@not_on_windows("it has neither fork nor EGL")
@pytest.mark.parametrize(
    "ending", ["if os.fork(): sys.exit(os.wait()[1])", "ctypes.CDLL('libEGL.so.1').eglTerminate(display)"]
)
def test_memory_that_went_with_its_context_is_not_touched(context, model_file, ending):
    if not context.limits.persistent_mapping or "ANGLE" in context.renderer:
        pytest.skip("it needs mapped memory of the system's own EGL")
    script = f"""
        import ctypes, os, sys
        from support.gl_models import doubler, get_output, load
        context, egl = glinfer.Context.headless(), ctypes.CDLL("libEGL.so.1")
        egl.eglGetCurrentDisplay.restype = ctypes.c_void_p
        with context:
            display = ctypes.c_void_p(egl.eglGetCurrentDisplay())
        _, net = load(doubler(100, 100), context)
        net.invoke()
        {ending}
        try:
            get_output(net)
        except glinfer.GlinferError as error:
            print(error)
    """
    assert "went with its GL context" in run_script(script, model_file)
