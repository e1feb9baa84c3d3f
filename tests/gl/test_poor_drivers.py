"""Drivers that lack ES, offer extensions in vain, cannot tell the time, or hang."""

import contextlib
import itertools
from ctypes import CFUNCTYPE, POINTER, c_int, c_uint, c_uint64, c_void_p

import pytest
from OpenGL import GL

from glinfer import Context, GlinferError
from glinfer.native import lib
from support.gl_layouts import define
from support.gl_models import doubler, get_output, load
from support.gl_processes import run_script
from support.gl_stand_ins import standing_in, table_of
from support.systems import not_on_windows

GPU_DISJOINT = 0x8FBB


@pytest.fixture
def mesa(context):
    if "Mesa" not in context.driver.version:
        pytest.skip("only Mesa can be told to pass for another driver")


@not_on_windows("Mesa does not see the variables of a Windows process")
def test_a_driver_with_only_desktop_gl_is_used(mesa, model_file):
    script = """
        run(gpu := glinfer.GpuDelegate())
        print(gpu.context.driver.is_es, len(glinfer.list_devices()) > 0)
        try:
            glinfer.Context.headless(api="gles")
        except glinfer.GlinferError as error:
            print(error)
    """
    printed = run_script(script, model_file, MESA_GLES_VERSION_OVERRIDE="3.0")
    assert printed.splitlines() == ["False True", "the driver cannot make an OpenGL ES 3.1 context"]


@not_on_windows("Mesa does not see the variables of a Windows process")
@pytest.mark.parametrize(("renderer", "unused"), [("Mali-G76", "ClipControl"), ("Mali-T880", "QueryCounter")])
def test_a_faulty_extension_is_not_used(mesa, context, model_file, renderer, unused):
    script = """
        from support.gl_stand_ins import table_of
        context = glinfer.Context.headless()
        print(*(name for name in ("ClipControl", "QueryCounter") if not getattr(table_of(context), name)))
    """
    assert getattr(table_of(context), unused)
    assert run_script(script, model_file, force_gl_renderer=renderer).split() == [unused]


@pytest.fixture
def profile(context):
    """The time of a one-step plan on an ES GPU whose timestamps are an hour apart, but for the wrapping of `bits`."""
    gpu, net = load(doubler(3), context)
    net.invoke()
    real_query = CFUNCTYPE(None, c_uint, POINTER(c_int))(table_of(context).GetIntegerv)

    def profile(bits, disjoint, step=3600 * 10**9):
        clock, disjoint = itertools.count(2**bits - 1, step), iter(disjoint)

        def query(name, value):
            if name == GPU_DISJOINT:
                value[0] = next(disjoint)
            else:
                real_query(name, value)

        with standing_in(
            context,
            is_es=1,
            is_software=0,
            GetIntegerv=type(real_query)(query),
            GetQueryiv=answering(c_int, lambda: bits),
            GetQueryObjectui64v=answering(c_uint64, lambda: next(clock) % 2**bits),
        ):
            (loaded,) = gpu.loaded()
            (microseconds,) = loaded.runner.profile()
        return microseconds

    with gpu:
        yield profile


def answering(kind, answer):
    return CFUNCTYPE(None, c_uint, c_uint, POINTER(kind))(lambda _, __, result: result.__setitem__(0, answer()))


def test_timers_are_used_even_if_they_wrap_round(profile):
    assert profile(64, [0, 0]) == 3600e6
    assert profile(30, [0, 0], step=5000) == 5


def test_timers_with_no_bits_give_way_to_the_hosts_clock(profile):
    assert 0 < profile(0, []) < 3600e6


def test_disjoint_times_are_measured_again_and_at_last_by_the_host(profile):
    assert profile(64, [1, 0]) == 3600e6, "what came before the run does not count"
    assert profile(64, flags := iter([0, 1, 0, 0])) == 3600e6 and not list(flags)
    assert 0 < profile(64, itertools.repeat(1)) < 3600e6


def test_each_wait_for_a_gpu_that_hangs_ends_at_the_deadline():
    never = CFUNCTYPE(c_uint, c_void_p, c_uint, c_uint64)(lambda *_: int(GL.GL_TIMEOUT_EXPIRED))
    with contextlib.closing(Context.headless()) as context:
        (_, on_host), (gpu, on_gpu) = load(doubler(3), context), load(doubler(3), context)
        for bind in (gpu.set_input_object, gpu.set_output_object):
            bind(0, None, define(user_provided=False))
        on_gpu.invoke()
        waits = [
            on_host.invoke,  # for the download
            on_host.invoke,  # for the staging buffer, which the run before may be reading
            lambda: [on_gpu.invoke() for _ in range(13)],
            gpu.get_output_object(0).numpy,
            next(iter(gpu.loaded())).runner.profile,
        ]
        lib.gi_context_set_deadline(context.native, 0)
        with standing_in(context, ClientWaitSync=never):
            for wait in waits:
                with pytest.raises(GlinferError, match="expected the GPU to finish within 0 seconds"):
                    wait()
        lib.gi_context_set_deadline(context.native, 60)
        on_host.invoke()
        assert get_output(on_host).tolist() == [1, 1, 1]
