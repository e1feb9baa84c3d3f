"""Long runs stay flat, and faults leave nothing behind."""

import contextlib
import gc
import os
from pathlib import Path

import numpy as np
import pytest
from OpenGL import GL

import glinfer
from glinfer import Context, GlinferError
from glinfer.core.plan import Buffer, Program, Range, Step, StepKind
from glinfer.delegate.runtime import linking
from support.gl_host import host_context
from support.gl_layouts import BHWC4, TEXTURE, Holder, define
from support.gl_models import doubler, get_output, load
from support.gl_objects import make_buffer, make_framebuffer, make_texture, read_buffer
from support.gl_state import count_objects, snapshot
from support.systems import not_on_windows

#: GLINFER_LONG_TESTS=1 gives the full 100,000 runs and 200 loads.
RUNS, LOADS = (100_000, 200) if os.environ.get("GLINFER_LONG_TESTS") else (5000, 30)


@pytest.fixture
def fresh():
    """A context in which the test's objects are the only ones."""
    with contextlib.closing(Context.headless()) as context, context:
        yield context
        assert not GL.glGetError()


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def descriptors():
    return len(os.listdir("/proc/self/fd"))


@not_on_windows("it reads /proc")
def test_many_runs(fresh):
    gpu, net = load(doubler(3), fresh)
    sources = [make_buffer(np.full(3, value, np.float32)) for value in (1, 2)]
    gpu.set_output_object(0, None, define(user_provided=False))

    def frames(count):
        for frame in range(count):
            gpu.set_input_object(0, sources[frame % 2])
            net.invoke()
            gpu.fence()
        assert get_output(net).tolist() == [5, 5, 5]
        return count_objects(), descriptors(), len(fresh.resources._releases)

    before, memory = frames(1000), resident_bytes()
    assert frames(RUNS) == before
    assert resident_bytes() - memory < 1 << 20


@pytest.mark.parametrize("closes", [True, False], ids=["closed", "dropped"])
@not_on_windows("it reads /proc")
def test_many_loads(fresh, closes):
    content, x = doubler(1, 256, 256, 4), np.ones((1, 256, 256, 4), np.float32)
    mine = make_buffer(x)

    def cycles(count):
        for _ in range(count):
            gpu, net = load(content, fresh)
            gpu.set_input_object(0, mine)
            gpu.set_output_object(0, None, define(layout=BHWC4, kind=TEXTURE, user_provided=False))
            net.invoke()
            assert (get_output(net) == 3).all()
            if closes:
                gpu.close()
        del gpu, net
        return count_objects(), descriptors()

    before = cycles(LOADS)
    memory = resident_bytes()
    assert cycles(LOADS) == before
    assert resident_bytes() - memory < LOADS * x.nbytes / 2  # each load makes several objects of that size
    np.testing.assert_array_equal(read_buffer(mine, np.float32, x.shape), x)


def test_a_dropped_model_does_not_wait_for_the_cycle_collector(fresh):
    """The collector cannot see GPU memory, and so feels no pressure from it."""
    gpu, net = load(doubler(3), fresh)
    gpu.set_output_object(0, None, define("float16", user_provided=False))
    net.invoke()
    names = [buffer.id for buffer in gpu.loaded()[0].runner.buffers] + [gpu.get_output_object(0).object.id]
    gc.disable()
    try:
        del gpu, net
        Context.current()
        assert not any(map(GL.glIsBuffer, names))
    finally:
        gc.enable()


def test_many_contexts():
    def cycles(count):
        for _ in range(count):
            gpu, net = load(doubler(3), None)
            with gpu:
                net.invoke()
        gc.collect()
        return descriptors(), len(os.listdir("/proc/self/task"))

    assert np.all(np.greater_equal(cycles(2), cycles(LOADS // 3)))


def test_closing_a_borrowed_context_frees_all_that_was_made_in_it(context):
    with host_context(context):
        camera, screen, tensor = make_texture("RGBA8", (4, 4)), make_framebuffer(4, 4), Holder.empty("f4", (1, 4, 4, 3))
        before = count_objects()
        gpu, net = load(doubler(3), None)
        net.invoke()
        glinfer.image_to_tensor(camera, tensor.tensor())
        glinfer.draw(tensor.tensor(), framebuffer=screen)
        assert count_objects() != before
        gpu.context.close()
        assert count_objects() == before


def too_much_memory(steps):
    buffer = Buffer(1 << 50)
    return [*steps, Step(StepKind.COPY, "copy", ranges=(Range(buffer, 0, 4), Range(buffer, 4, 4, written=True)))]


def a_broken_shader(steps):
    steps[-1].program = Program(steps[-1].program.source + "this is not GLSL")
    return steps


@pytest.mark.parametrize(
    ("spoil", "message"), [(too_much_memory, "out of GPU memory"), (a_broken_shader, "rejected a shader")]
)
def test_a_failed_load_leaks_nothing_and_can_be_tried_again(fresh, monkeypatch, spoil, message):
    relocated, mine = linking.relocated, make_buffer(np.float32([1, 2, 3]))
    load(doubler(3), fresh)[0].close()
    gpu, net = load(doubler(3), fresh, allocate=False)
    gpu.set_input_object(0, mine)
    before = count_objects(), snapshot()
    with monkeypatch.context() as patch:
        patch.setattr(linking, "relocated", lambda *arguments: spoil(relocated(*arguments)))
        with pytest.raises(GlinferError, match=message):
            net.allocate_tensors()
    assert not GL.glGetError()
    assert (count_objects(), snapshot()) == before
    net.allocate_tensors()
    net.invoke()
    assert get_output(net).tolist() == [3, 5, 7]
