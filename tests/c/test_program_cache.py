"""A C program keeps the driver's binaries on disk, in the same files as Python."""

import contextlib
import os
from unittest import mock

import numpy as np
import pytest

from glinfer import Context, DeviceLimits
from glinfer.delegate.runtime.gl.programs import program_cache
from glinfer.native.plans import read_plans
from support.c_library import CModel, Refusal, ffi
from support.commands import call, save
from support.gl_models import load, segmenter
from support.oracle import assert_agree, oracle, run
from support.systems import not_on_windows

IMAGE = np.random.default_rng(0).random((1, 12, 16, 3), np.float32)
(MASK,) = run(oracle(segmenter()), [IMAGE])


@pytest.fixture
def plan(compiled):
    return compiled(segmenter())


@pytest.fixture
def folder(tmp_path):
    """It does not exist yet, and nor does its parent."""
    return tmp_path / "my caches" / "programs"


@pytest.fixture
def launch(build, plan, tmp_path):
    """Runs the plan in a process of its own, with these variables, and checks the result."""

    def launch(**variables):
        source, result = save(tmp_path / "in", IMAGE.tobytes()), save(tmp_path / "out", b"")
        call(build / "run_plan", plan, source, result, **variables)
        assert_agree(np.fromfile(result, np.float32).reshape(MASK.shape), MASK)

    return launch


def entries(folder):
    """A program that is compiled gets a new file in place of its old one, and so another inode."""
    return {path.name: path.stat().st_ino for path in folder.glob("*.glcache")}


def run_in_c(lib, plan, cache):
    with CModel(lib, plan.read_bytes(), cache=cache) as model:
        model.run([IMAGE], [result := np.zeros_like(MASK)])
    assert_agree(result, MASK)


@mock.patch.dict(os.environ, GLINFER_DISABLE="dynamic_sizes")  # a saved plan has its sizes as literals
def compilations_in_python(folder):
    with contextlib.closing(Context.headless()) as context:
        assert_agree(run(load(segmenter(), context, cache_dir=folder, limits=DeviceLimits())[1], [IMAGE])[0], MASK)
        return program_cache(context).compilations


def test_a_second_launch_compiles_nothing(launch, plan, folder):
    launch(GLINFER_CACHE_DIR=folder)
    first = entries(folder)
    assert len(first) == len(read_plans(plan.read_bytes())[0].programs) > 1
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    launch(GLINFER_CACHE_DIR=folder)
    assert entries(folder) == first
    assert all(path.stat().st_mtime for path in folder.iterdir()), "each entry is marked as used"


@pytest.mark.parametrize(("variable", "inside"), [("XDG_CACHE_HOME", "glinfer"), ("HOME", ".cache/glinfer")])
@not_on_windows("Windows has another")
def test_the_default_folder(launch, tmp_path, variable, inside):
    launch(**{"GLINFER_CACHE_DIR": "", "XDG_CACHE_HOME": "", variable: tmp_path})
    assert entries(tmp_path / inside)


DAMAGE = {
    "emptied": lambda entry: b"",
    "cut short": lambda entry: entry[:-9],
    "another binary format": lambda entry: bytes(4) + entry[4:],
    "a huge size": lambda entry: entry[:4] + b"\xff" * 4 + entry[8:],
    "another driver": lambda entry: entry[:12] + b"?" + entry[13:],
    "a flipped bit": lambda entry: entry[:-1] + bytes([entry[-1] ^ 1]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_only_a_damaged_entry_is_compiled_again(lib, es, plan, folder, damage):
    run_in_c(lib, plan, folder)
    before, victim = entries(folder), min(folder.iterdir())
    victim.write_bytes(DAMAGE[damage](victim.read_bytes()))
    run_in_c(lib, plan, folder)
    mended = entries(folder)
    assert [name for name in mended if mended[name] != before[name]] == [victim.name]
    run_in_c(lib, plan, folder)
    assert entries(folder) == mended


def test_a_folder_that_cannot_be_made(lib, es, plan, tmp_path):
    """Permissions would not stop root, so a file stands in the way."""
    file = save(tmp_path / "file", b"mine")
    before = set(tmp_path.iterdir())
    for cache in (file, file / "cache", tmp_path / ("x" * 5000)):
        run_in_c(lib, plan, cache)
    assert (set(tmp_path.iterdir()), file.read_bytes()) == (before, b"mine")


def test_an_entry_that_cannot_be_replaced_leaves_no_temporary_file(lib, es, plan, folder):
    run_in_c(lib, plan, folder)
    for path in list(folder.iterdir()):
        path.unlink()
        path.mkdir()
    before = entries(folder)
    run_in_c(lib, plan, folder)
    assert entries(folder) == before


def test_the_folder_that_is_given_replaces_the_default_and_null_caches_nothing(lib, es, plan, folder, monkeypatch):
    monkeypatch.setenv("GLINFER_CACHE_DIR", str(default := folder.with_name("default")))
    for nowhere in (ffi.NULL, b""):
        run_in_c(lib, plan, nowhere)
    assert not folder.parent.exists()
    run_in_c(lib, plan, folder)
    assert entries(folder) and not default.exists()


def test_a_refused_call_caches_nothing(lib, es, plan, folder):
    with pytest.raises(Refusal, match="BAD_PLAN"):
        CModel(lib, plan.read_bytes()[:-4], cache=folder)
    made, content = ffi.new("glinfer_model **"), plan.read_bytes()
    status = lib.glinfer_create_with_cache(content, len(content), 3, bytes(folder), made, ffi.NULL)
    assert (status, made[0], folder.exists()) == (lib.GLINFER_BAD_ARGUMENT, ffi.NULL, False)


def test_python_uses_the_binaries_of_a_c_program(launch, folder):
    launch(GLINFER_CACHE_DIR=folder)
    assert compilations_in_python(folder) == 0


def test_a_c_program_uses_the_binaries_of_python(launch, folder):
    assert compilations_in_python(folder) > 0
    before = entries(folder)
    launch(GLINFER_CACHE_DIR=folder)
    assert entries(folder) == before
