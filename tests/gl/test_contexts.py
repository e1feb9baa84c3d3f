import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from OpenGL import GL

import glinfer
from glinfer import Context, Fence, GlinferError, GpuDelegate
from support.gl_host import HostContext, current, host_context
from support.gl_layouts import define
from support.gl_models import doubler, get_output, load, segmenter, set_input
from support.gl_objects import make_buffer, make_framebuffer, read_buffer
from support.gl_processes import run_script
from support.gl_stand_ins import standing_in
from support.oracle import assert_agree, oracle, run
from support.systems import not_on_windows

OWNED = define(user_provided=False)


def on_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def check(net, value=1):
    assert run(net, [np.full(3, value, np.float32)])[0].tolist() == [2 * value + 1] * 3


def test_devices(context):
    devices = glinfer.list_devices()
    assert context.renderer in [device.renderer for device in devices]
    assert context.is_software == all(device.is_software for device in devices)
    chosen = Context.headless(devices[-1].index)
    assert chosen.renderer == devices[-1].renderer
    chosen.close()
    with pytest.raises(GlinferError, match="expected a device from 0"):
        Context.headless(1000)
    with pytest.raises(GlinferError, match="'gles' or 'gl'"):
        Context.headless(api="vulkan")


def test_entering_nests_and_puts_back(context, desktop_context):
    outside = current()
    with context:
        with desktop_context, desktop_context:
            assert Context.current() is desktop_context
            assert GpuDelegate().context is desktop_context
        assert Context.current() is context
        with pytest.raises(GlinferError, match="inside `with context:`"):
            context.close()
    assert current() == outside
    with pytest.raises(GlinferError, match="no GL context is current"):
        Context.current()


def test_software_is_reported_and_can_be_refused(context):
    assert ("(software)" in str(GpuDelegate(context).report())) == context.is_software
    if context.is_software:
        with pytest.raises(GlinferError, match="renderer is software"):
            GpuDelegate(require_hardware=True)
    else:
        GpuDelegate(require_hardware=True).close()


def test_a_delegate_closes_only_a_context_that_it_made(context):
    with GpuDelegate() as own, GpuDelegate(context):
        assert own.context is not context
    with context, pytest.raises(GlinferError, match="closed"), own.context:
        pass


def test_a_delegate_that_is_closed_inside_its_own_context_closes_that_afterwards():
    gpu, net = load(doubler(3), None)
    with gpu.context:
        with gpu.context, gpu:
            check(net)
        assert Context.current() is gpu.context
    with pytest.raises(GlinferError, match="context is closed"), gpu.context:
        pass


def test_misuse_of_a_fence_is_named(es):
    with pytest.raises(GlinferError, match="but got GpuDelegate"):
        Fence(GpuDelegate())
    for timeout in (-1, "1", float("nan")):
        with pytest.raises(GlinferError, match="expected a timeout"):
            Fence().wait(timeout)


def test_an_owned_context_serves_any_thread(context):
    _, net = load(doubler(3), context)
    on_thread(check, net, 2)
    check(net, 3)


def test_a_borrowed_context_must_be_current(context):
    with host_context(context):
        gpu, net = load(doubler(3), None)
        assert gpu.context is Context.current()
        with pytest.raises(GlinferError, match="not current on this thread: make it current first"):
            on_thread(net.invoke)
        check(net)


def test_the_applications_context_is_destroyed_first(context):
    host = HostContext(context)
    host.make_current()
    gpu, net = load(doubler(3), None)
    shared = gpu.context.shared()
    _, survivor = load(doubler(3), shared)
    host.destroy()
    with host_context(context):  # it may well get the same handle
        with pytest.raises(GlinferError, match=r"destroyed|not current"):
            net.invoke()
        assert Context.current() is not gpu.context
        buffer = make_buffer(np.float32([5, 6]))
        gpu.close()
        gpu.context.close()
        assert read_buffer(buffer, np.float32, 2).tolist() == [5, 6]
        check(load(doubler(3), None)[1])
    check(survivor)
    shared.close()


@not_on_windows("it needs ES 1")
def test_a_context_with_no_compute_shaders_is_refused(model_file):
    script = """
        from support.gl_egl import HostContext
        helper = glinfer.Context.headless(api="gl")
        try:
            HostContext(helper, version=(1, 1)).make_current()
        except AssertionError:
            sys.exit()
        try:
            print(glinfer.GpuDelegate())
        except glinfer.GlinferError as error:
            print(error)
    """
    if not (printed := run_script(script, model_file)):
        pytest.skip("this driver makes no ES 1 context")
    assert "compute shaders need OpenGL ES 3.1" in printed


def hears_of_resets():
    return GL.glGetIntegerv(GL.GL_RESET_NOTIFICATION_STRATEGY) == GL.GL_LOSE_CONTEXT_ON_RESET


@not_on_windows("Wine makes no context that hears of resets")
def test_a_headless_context_asks_to_hear_of_resets(gl):
    assert hears_of_resets()


def test_a_lost_context_stays_lost_though_the_driver_says_so_only_once():
    context, reports = Context.headless(), [GL.GL_UNKNOWN_CONTEXT_RESET]
    _, net = load(doubler(3), context)
    check(net)
    # No reset can be had on demand.
    stand_in = ctypes.CFUNCTYPE(ctypes.c_uint)(lambda: reports.pop() if reports else 0)
    with standing_in(context, GetGraphicsResetStatus=stand_in):
        for _ in range(2):
            with pytest.raises(GlinferError, match="was lost"):
                net.invoke()
    context.close()
    check(load(doubler(3), None)[1])


@pytest.mark.parametrize("notices_resets", [True, False])
@not_on_windows("Wine makes no context that hears of resets")
def test_a_shared_context_copies_the_reset_strategy(context, notices_resets):
    with host_context(context, notices_resets=notices_resets):
        shared = Context.current().shared()
        with shared:
            assert hears_of_resets() == notices_resets
        check(load(doubler(3), shared)[1])
        shared.close()


def test_closing_one_of_a_family_leaves_the_others_working():
    parent = Context.headless()
    first, second = parent.shared(), parent.shared()
    nets = [load(doubler(3), context)[1] for context in (parent, first, second)]
    for closed, context in enumerate((first, parent)):
        context.close()
        check(nets[2], closed)
    with pytest.raises(GlinferError, match="closed"):
        nets[0].invoke()
    second.close()


def test_an_object_from_an_unshared_context_is_refused(context, desktop_context):
    (first, _), (second, _) = load(doubler(1, 1, 3, 1), context), load(doubler(1, 1, 3, 1), desktop_context)
    first.set_output_object(0, None, OWNED)
    foreign = first.get_output_object(0)
    for given in (foreign, foreign.object):
        with pytest.raises(GlinferError, match="not shared with this one"):
            second.set_input_object(0, given)
    with desktop_context:
        with pytest.raises(GlinferError, match="not shared with this one"):
            glinfer.draw(foreign, framebuffer=make_framebuffer(3, 1))
        with pytest.raises(GlinferError, match="not shared with the current one"):
            first.fence().wait_on_gpu()
        assert first.fence().wait() and not foreign.numpy().any()


def test_inference_on_its_own_thread_with_fences_both_ways(gl):
    shared = gl.shared()
    gpu, net = load(doubler(4096), shared)

    def infer(source, target, written):
        with shared:
            written.wait_on_gpu()
            gpu.set_input_object(0, source)
            gpu.set_output_object(0, target)
            net.invoke()
            return gpu.fence()

    for frame in range(5):
        source, target = make_buffer(np.full(4096, frame, np.float32)), make_buffer(4 * 4096)
        done = on_thread(infer, source, target, Fence())
        if frame % 2:
            done.wait_on_gpu()
        else:
            assert done.wait(60) and done.is_ready()
        assert (read_buffer(target, np.float32, 4096) == 2 * frame + 1).all()
    with pytest.raises(GlinferError, match="timeout"):
        done.wait(-1)
    shared.close()
    with pytest.raises(GlinferError, match="closed"):
        done.wait()


@pytest.mark.parametrize("shares_one_context", [False, True])
def test_four_threads_with_an_interpreter_each(context, shares_one_context):
    models = [segmenter(seed=seed) for seed in range(4)]
    frames = np.random.default_rng(0).random((10, 1, 12, 16, 3), np.float32)
    wanted = [[run(oracle(model), [frame])[0] for frame in frames] for model in models]
    together = threading.Barrier(4, timeout=60)

    def work(model):
        together.wait()
        gpu, net = load(model, context if shares_one_context else None)
        with gpu:
            return [run(net, [frame])[0] for frame in frames]

    with ThreadPoolExecutor(4) as pool:
        assert_agree(np.array(list(pool.map(work, models))), np.array(wanted))


def test_runs_in_flight_are_bounded(es):
    """Two batches of up to 32 quick runs may be submitted while a third is queued."""
    gpu, net = load(doubler(1 << 16), es)
    gpu.set_input_object(0, None, OWNED)
    gpu.set_output_object(0, None, OWNED)
    fences = []
    for _ in range(1000):
        net.invoke()
        fences.append(gpu.fence())
        assert len(fences) < 3 * 32 + 2 or fences.pop(0).is_ready()


def test_a_wait_in_c_releases_the_gil(context):
    """A run waits for its turn with the context. Were the GIL held, this thread could not give the context up."""
    _, net = load(doubler(3), context)
    set_input(net, np.float32([1, 2, 3]))
    started = threading.Event()

    def invoke():
        started.set()
        net.invoke()

    with ThreadPoolExecutor(1) as pool:
        with context:
            waiting = pool.submit(invoke)
            started.wait()
            with pytest.raises(TimeoutError):
                waiting.result(timeout=0.1)
        waiting.result()
    assert get_output(net).tolist() == [3, 5, 7]
