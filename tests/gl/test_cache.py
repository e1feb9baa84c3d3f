"""Compiled programs on disk."""

import contextlib
import os
import sys
import time

import numpy as np
import pytest

from glinfer import Context, GpuDelegate
from glinfer.core import disk_cache
from glinfer.core.disk_cache import DiskCache
from glinfer.delegate.runtime.gl.programs import program_cache
from support.gl_models import load, segmenter
from support.gl_processes import finish, start
from support.oracle import assert_agree, oracle, run

FRAME = np.random.default_rng(0).random((1, 12, 16, 3), np.float32)


def compilations(folder, seed=0):
    """Of a new start, whose result is checked."""
    with contextlib.closing(Context.headless()) as context:
        _, net = load(segmenter(seed=seed), context, cache_dir=folder)
        assert_agree(run(net, [FRAME])[0], run(oracle(segmenter(seed=seed)), [FRAME])[0])
        return program_cache(context).compilations


def test_a_second_start_compiles_nothing_and_new_weights_give_new_results(tmp_path):
    assert compilations(tmp_path) > 0
    assert compilations(tmp_path) == 0
    compilations(tmp_path, seed=1)


@pytest.mark.parametrize("kept", [-9, 0], ids=["cut short", "emptied"])
def test_damaged_entries_and_a_new_driver_are_compiled_again(tmp_path, kept):
    count = compilations(tmp_path)
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:kept])
    assert compilations(tmp_path) == count
    assert compilations(tmp_path) == 0
    with contextlib.closing(Context.headless()) as context:
        version = context.driver.version.encode()
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes().replace(version, version.swapcase()))
    assert compilations(tmp_path) == count


def test_no_cache_and_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("GLINFER_CACHE_DIR", str(tmp_path))
    assert compilations(None) > 0 and not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    assert compilations(tmp_path / "file" / "cache") == compilations(None)


def test_a_tilde_stands_for_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    with GpuDelegate(cache_dir="~/programs") as gpu:
        assert gpu.environment.settings.cache_dir == tmp_path / "programs"


def test_two_processes_fill_one_cache(tmp_path, model_file):
    script = """
        from glinfer.delegate.runtime.gl.programs import program_cache
        run(gpu := glinfer.GpuDelegate())
        print(program_cache(gpu.context).compilations)
    """
    for process in [start(script, model_file, GLINFER_CACHE_DIR=str(tmp_path)) for _ in range(2)]:
        finish(process)
    assert finish(start(script, model_file, GLINFER_CACHE_DIR=str(tmp_path))) == "0\n"


@pytest.mark.parametrize("size", [5, 5 << 20])
def test_an_entry_that_was_read_outlasts_damage_to_its_file(tmp_path, size):
    cache, value = DiskCache(tmp_path, "driver"), np.random.default_rng(0).bytes(size)
    cache.put({"key": [value]})
    entry, (path,) = cache.get("key"), tmp_path.iterdir()
    path.write_bytes(bytes(size))
    assert entry == value
    assert cache.get("key") is None


@pytest.fixture
def small_cache(tmp_path, monkeypatch):
    """It is full with its three entries."""
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 3500)
    cache = DiskCache(tmp_path, "driver")
    for key in "abc":
        cache.put({key: [bytes(1000)]})
    return cache


def keys_in(cache):
    return "".join(key for key in "abcdefg" if cache.get(key))


def test_the_least_recently_used_entry_is_dropped(small_cache):
    small_cache.get("a")
    small_cache.put({"d": [bytes(1000)]})
    assert keys_in(small_cache) == "acd"


def test_an_entry_that_cannot_be_kept_displaces_nothing(small_cache):
    small_cache.put({"d": [bytes(2000), bytes(1500)], "e": [b"small"]})
    assert keys_in(small_cache) == "abce"
    small_cache.put({"f": [bytes(1000)], "g": [bytes(3000)]})
    assert keys_in(small_cache) == "bcef"


@pytest.mark.parametrize(("size", "left"), [(1000, "bcd"), (4000, "abcd")])
def test_the_files_of_other_writers_count(small_cache, tmp_path, size, left):
    (program := tmp_path / "program.glcache").write_bytes(bytes(size))
    os.utime(program, (time.time() + 60,) * 2)
    (notes := tmp_path / "notes.txt").write_bytes(bytes(5000))
    small_cache.put({"d": [b"small"]})
    assert (keys_in(small_cache), program.exists(), notes.exists()) == (left, size == 1000, True)


def test_hashing_when_no_thread_can_be_started(model_file):
    script = """
        from blake3 import blake3
        from glinfer.core.hashing import hasher_for
        data = bytes(8 << 20)
        print(hasher_for(len(data)).update(data).digest() == blake3(data).digest())
    """
    process = start(script, model_file, RUST_MIN_STACK=str(1 << 60))
    assert process.communicate(timeout=120)[0] == "True\n"


def test_ctrl_c_at_any_point_of_a_read_stays_a_keyboard_interrupt(tmp_path):
    cache = DiskCache(tmp_path, "driver")
    cache.put({"key": [b"val", b"ue"]})

    def read(interrupted_call):
        calls = []

        def trace(frame, *_):
            calls.append(frame.f_code)
            if len(calls) == interrupted_call:
                raise KeyboardInterrupt

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            assert cache.get("key") == b"value"
        finally:
            sys.settrace(previous)
        return len(calls)

    read(None)  # fills the caches of pathlib, so that each later read makes the same calls
    for call in range(1, read(None) + 1):
        with pytest.raises(KeyboardInterrupt):
            read(call)
