"""Compiling in other processes. They may fail in any way, and the result stays right."""

import contextlib
import dataclasses
import os
import signal
import sys
import time

import numpy as np
import pytest

from glinfer import Context, GlinferError
from glinfer.core.plan import Program
from glinfer.gl import programs, workers
from support.gl_models import load, segmenter
from support.gl_processes import run_script
from support.oracle import assert_agree, oracle, run

FRAME = np.random.default_rng(0).random((1, 12, 16, 3), np.float32)
SHADERS = [Program(f"layout(local_size_x = {threads}) in;\nvoid main() {{}}") for threads in range(1, 7)]
#: The start of a stand-in for the worker's script.
PRELUDE = "import marshal, os, sys, time\ndef say(message): os.write(1, marshal.dumps(message))\n"


@pytest.fixture
def started(monkeypatch):
    """Two workers for any programs on any driver. It lists them, and checks that they are gone afterwards."""
    made = []

    class Noted(workers._Worker):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            made.append(self)

    monkeypatch.setattr(workers, "_Worker", Noted)
    monkeypatch.setattr(programs, "worker_count", lambda _, missing: 2 if missing else 0)
    yield made
    for worker in made:
        worker.join(60)
        assert worker.process.returncode is not None


@pytest.fixture
def patient(monkeypatch, started):
    """The caller is slow with its first program, so that the workers get all the others."""
    compile_here = programs._compile

    def wait_and_compile(*arguments):
        deadline = time.monotonic() + 60
        while any(worker.is_alive() and worker._waiting for worker in started) and time.monotonic() < deadline:
            time.sleep(0.01)
        return compile_here(*arguments)

    monkeypatch.setattr(programs, "_compile", wait_and_compile)


def start_and_check(folder, api="gles"):
    """How many programs it compiled."""
    with contextlib.closing(Context.headless(api=api)) as context:
        _, net = load(segmenter(), context, cache_dir=folder)
        assert_agree(run(net, [FRAME])[0], run(oracle(segmenter()), [FRAME])[0])
        return programs.program_cache(context).compilations


def use_script(monkeypatch, folder, context, script):
    (folder / "worker.py").write_text(f"{PRELUDE}RENDERER = {context.renderer.encode()}\n{script}")
    monkeypatch.setattr(workers, "_SCRIPT", folder / "worker.py")


@pytest.mark.parametrize("api", ["gles", "gl"])
def test_their_binaries_run_and_are_kept(tmp_path, monkeypatch, started, patient, api):
    restore, restored = programs._restore, []
    monkeypatch.setattr(programs, "_restore", lambda *arguments: restored.append(restore(*arguments)) or restored[-1])
    count = start_and_check(tmp_path, api)
    assert all(restored) and len(restored) >= max(count - 1, 1)
    assert start_and_check(tmp_path, api) == 0
    assert len(started) == 2


def test_none_start_without_a_cache(started):
    assert start_and_check(None) > 0
    assert not started


FAULTS = {
    "ends at once": "",
    "talks nonsense": "print('hello')",
    "dies at work": "say(RENDERER); sys.stdin.buffer.read(1)",
    "hangs at work": "say(RENDERER); time.sleep(600)",
    "gives a bad binary": "say(RENDERER)\nwhile marshal.load(sys.stdin.buffer): say((1, b'junk'))",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_worker_that_fails_changes_nothing(tmp_path, monkeypatch, context, started, patient, fault):
    use_script(monkeypatch, tmp_path, context, FAULTS[fault])
    monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(programs, "worker_count", lambda _, missing: missing)
    assert start_and_check(tmp_path) == len(started) > 0
    assert start_and_check(tmp_path) == 0


def test_a_worker_on_another_kind_of_device_gets_no_work(tmp_path, monkeypatch, context, started, patient):
    use_script(monkeypatch, tmp_path, context, "say(b'another'); sys.exit(3 if sys.stdin.buffer.read(1) else 4)")
    assert start_and_check(tmp_path) > 0
    assert [worker.process.wait(60) for worker in started] == [4, 4]


def test_a_worker_that_never_gets_ready_is_not_waited_for(tmp_path, monkeypatch, context, started):
    use_script(monkeypatch, tmp_path, context, "time.sleep(600)")
    monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 600)
    assert start_and_check(tmp_path) > 0
    assert [worker.process.wait(60) for worker in started] == [-signal.SIGKILL] * 2


def test_python_cannot_be_started(tmp_path, monkeypatch, started):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert start_and_check(tmp_path) > 0
    assert not started


def test_a_broken_shader_is_reported_by_the_caller(tmp_path, context, started, patient):
    with pytest.raises(GlinferError, match="rejected a shader"):
        programs.ProgramCache().get(context, [*SHADERS, Program("void main() { nonsense }")], tmp_path)


def test_ctrl_c_ends_them(context, started):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        workers.share_out(context, SHADERS, 2, interrupt)
    assert [worker.process.wait(60) for worker in started] == [-signal.SIGKILL] * 2


def test_an_application_that_dies_of_broken_pipes_survives(tmp_path, context, model_file):
    (tmp_path / "deaf.py").write_text(f"{PRELUDE}os.close(0); say({context.renderer.encode()}); time.sleep(600)")
    script = f"""
        import signal, threading
        from glinfer.core.plan import Program
        from glinfer.gl import workers
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        workers._SCRIPT = {str(tmp_path / "deaf.py")!r}

        def wait(_):
            for thread in threading.enumerate():
                while isinstance(thread, workers._Worker) and thread._waiting:
                    thread.join(0.01)

        print(workers.share_out(glinfer.Context.headless(), [Program("a"), Program("b")], 1, wait))
    """
    assert run_script(script, model_file) == "{}\n"


def test_when_they_are_used(monkeypatch, context):
    def count(missing=50, cores=16, version="OpenGL ES 3.2 NVIDIA 580.178.04"):
        monkeypatch.setattr(context, "_driver", dataclasses.replace(context._driver, version=version))
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
        return workers.worker_count(context, missing)

    assert [count(), count(missing=12), count(cores=4)] == [6, 3, 3]
    assert count(missing=11) == count(cores=3) == count(version="OpenGL ES 3.2 Mesa 22.3.6") == 0
    for name, value in (("frozen", True), ("executable", "/opt/studio/bin/studio"), ("executable", None)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, name, value, raising=False)
            assert count() == 0
    monkeypatch.setenv("GLINFER_DISABLE", "workers")
    assert count() == 0
