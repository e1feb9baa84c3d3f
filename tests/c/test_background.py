"""glinfer_start_loading and its polls."""

import time

import numpy as np
import pytest

from support.c_library import CModel, Refusal, checked, ffi
from support.gl_models import doubler
from support.plans import VERSION_2


@pytest.fixture
def start(lib):
    loaders = []

    def start(plan, context="CURRENT"):
        made, kind = ffi.new("glinfer_loader **"), getattr(lib, f"GLINFER_{context}_CONTEXT")
        if isinstance(plan, bytes):
            checked(lib.glinfer_start_loading, plan, len(plan), kind, ffi.NULL, made)
        else:
            checked(lib.glinfer_start_loading_file, bytes(plan), kind, made)
        loaders.append((made[0], plan))
        return made[0]

    yield start
    for loader, _ in loaders:
        lib.glinfer_destroy_loader(loader)


def finish(lib, loader):
    made, share, shares = ffi.new("glinfer_model **"), ffi.new("float *"), []
    while not made[0]:
        checked(lib.glinfer_poll_loader, loader, share, made)
        shares.append(share[0])
        time.sleep(0.001)
    assert shares == sorted(shares) and shares.index(1) == len(shares) - 1
    return CModel(lib, made[0])


@pytest.mark.parametrize("kind", ["CURRENT", "SHARED", "HEADLESS"])
def test_the_model_has_its_weights_state_and_signatures(lib, gl, start, kind):
    for plan in (VERSION_2, VERSION_2.read_bytes()):
        with finish(lib, loader := start(plan, kind)) as model:
            for signature, wanted in (("add", [11, 22]), ("scale", [11, 44])):
                model.call("select_signature", signature.encode())
                model.run([np.float32([1, 2])], [got := np.zeros(2, np.float32)])
                assert got.tolist() == wanted
        with pytest.raises(Refusal, match=r"BAD_STATE: .*handed over"):
            finish(lib, loader)


def test_a_bad_file_fails_each_poll(lib, es, start, tmp_path):
    for plan, message in ((tmp_path / "missing", "could not read"), (doubler(3), "GLPL")):
        loader = start(plan)
        for _ in range(2):
            with pytest.raises(Refusal, match=f"BAD_PLAN: .*{message}"):
                finish(lib, loader)


def test_a_poll_without_the_context_can_be_repeated_with_it(lib, context, start):
    with pytest.raises(Refusal, match="no GL context is current"):
        start(VERSION_2)
    with context:
        loader = start(VERSION_2)
    with pytest.raises(Refusal, match=r"BAD_STATE: .*not current"):
        finish(lib, loader)
    with context, finish(lib, loader) as model:
        assert ffi.string(lib.glinfer_signature(model.handle, 3)) == b"tint"


def test_giving_up_leaves_no_program_and_no_buffer(lib, es):
    from OpenGL import GL

    def objects():
        return [(name, bool(GL.glIsProgram(name)), bool(GL.glIsBuffer(name))) for name in range(1, 2000)]

    before, made = objects(), ffi.new("glinfer_loader **")
    for pause in (0, 0.02, 0.2):
        checked(lib.glinfer_start_loading_file, bytes(VERSION_2), lib.GLINFER_CURRENT_CONTEXT, made)
        time.sleep(pause)
        lib.glinfer_destroy_loader(made[0])
    assert objects() == before


def test_null_arguments(lib, es, start):
    made = ffi.new("glinfer_loader **")
    for function, arguments in (
        (lib.glinfer_start_loading_file, (ffi.NULL, 0, made)),
        (lib.glinfer_start_loading_file, (b"plan", 0, ffi.NULL)),
        (lib.glinfer_start_loading, (ffi.NULL, 0, 0, ffi.NULL, made)),
        (lib.glinfer_poll_loader, (ffi.NULL, ffi.NULL, ffi.new("glinfer_model **"))),
        (lib.glinfer_poll_loader, (start(VERSION_2), ffi.NULL, ffi.NULL)),
    ):
        with pytest.raises(Refusal, match="but got NULL"):
            checked(function, *arguments)
    lib.glinfer_destroy_loader(ffi.NULL)
