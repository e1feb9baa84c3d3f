"""Python writes shaders on another thread while the driver compiles."""

import contextlib
import threading
from concurrent.futures import CancelledError

import pytest

import glinfer
from glinfer.core.plan import Program
from glinfer.delegate.overlap import overlapped
from glinfer.delegate.settings import Settings
from glinfer.gl import programs
from support.cases import Case, check
from support.gl_processes import run_script
from support.networks import conv
from support.operands import f

FIRST, SECOND = (Program(f"layout(local_size_x = {threads}) in;\nvoid main() {{}}") for threads in (1, 2))
MANY = 100


def tower(m):
    x = m.add(f(1, 4, 4, 3))
    for layer in range(16):
        x = conv(m, x, 4 + layer % 3)
    return x


@pytest.fixture
def fresh():
    with contextlib.closing(glinfer.Context.headless()) as context:
        yield context


@pytest.fixture
def compiling(monkeypatch):
    """Is released each time that the driver is asked to compile."""
    asked, really_compile = threading.Semaphore(0), programs._compile
    monkeypatch.setattr(programs, "_compile", lambda *arguments: asked.release() or really_compile(*arguments))
    return asked


def start(folder):
    """The model's programs, and how many had to be compiled. Its result is checked."""
    with (
        contextlib.closing(glinfer.Context.headless()) as context,
        glinfer.GpuDelegate(context, cache_dir=folder) as gpu,
    ):
        check(Case("tower", tower), [gpu])
        made = [step.program for loaded in gpu._loaded() for step in loaded.steps]
        return made, programs.program_cache(context).compilations


def test_a_model_is_the_same_with_it_on_and_off(tmp_path, monkeypatch):
    made, compilations = start(tmp_path)
    assert compilations == len(set(made))
    assert start(tmp_path) == (made, 0)
    monkeypatch.setenv("GLINFER_DISABLE", "overlap")
    assert start(None) == (made, compilations)


def test_programs_are_compiled_once_and_kept(fresh, context, tmp_path, compiling):
    def write(settings):
        settings.announce(FIRST)
        began_early = compiling.acquire(timeout=60)
        for program in (SECOND, FIRST, SECOND):
            settings.announce(program)
        return began_early

    assert overlapped(write, MANY, fresh, Settings(fresh.limits, cache_dir=tmp_path))
    in_memory, from_disk = programs.program_cache(fresh), programs.ProgramCache()
    in_memory.get(fresh, [[FIRST, SECOND]], None)
    from_disk.get(context, [[FIRST, SECOND]], tmp_path)
    assert (in_memory.compilations, from_disk.compilations) == (2, 0)


def test_a_broken_shader_is_no_fault_until_a_plan_needs_it(fresh, compiling):
    def write(settings):
        settings.announce(Program("this is not GLSL"))
        return compiling.acquire(timeout=60)

    assert overlapped(write, MANY, fresh, Settings(fresh.limits))


def test_an_error_reaches_the_caller(fresh):
    with pytest.raises(ZeroDivisionError):
        overlapped(lambda _: 1 / 0, MANY, fresh, Settings(fresh.limits))


def test_ctrl_c_stops_the_writing(fresh, monkeypatch):
    interrupted, stopped = threading.Event(), threading.Event()

    def interrupt(*_):
        raise KeyboardInterrupt

    def write(settings):
        settings.announce(FIRST)
        interrupted.wait(60)
        with pytest.raises(CancelledError):
            settings.announce(SECOND)
        stopped.set()

    monkeypatch.setattr(programs, "_compile", interrupt)
    with pytest.raises(KeyboardInterrupt):
        overlapped(write, MANY, fresh, Settings(fresh.limits))
    interrupted.set()
    assert stopped.wait(60)
    assert not programs._compiling.locked()


def test_no_thread_can_be_started(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    made, compilations = start(None)
    assert compilations == len(set(made))


def test_a_thread_that_outlives_the_main_one(tmp_path):
    (model := tmp_path / "tower.tflite").write_bytes(Case("tower", tower).content)
    script = """
        import threading

        def load():
            threading.main_thread().join()
            with glinfer.GpuDelegate() as gpu:
                glinfer.Interpreter(sys.argv[1], experimental_delegates=[gpu]).allocate_tensors()
                print(len(gpu.report().cpu_ops))

        threading.Thread(target=load).start()
    """
    assert run_script(script, model) == "0\n"
