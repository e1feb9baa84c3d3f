"""Paths beyond any one code page, and files that another process has open."""

import contextlib
import os

import numpy as np
import pytest

from glinfer import Context, DeviceLimits
from glinfer.core import disk_cache
from glinfer.core.disk_cache import DiskCache
from glinfer.delegate.runtime.gl.programs import default_cache_folder, program_cache
from support.c_library import CModel, Refusal, ffi
from support.commands import call, refusal_of, result_of, save
from support.gl_models import doubler, load

NAME = "модель 模型 ä 🙂"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / NAME).mkdir()
    return tmp_path / NAME


@pytest.fixture
def plan(folder):
    result_of("compile", save(folder / f"{NAME}.tflite", doubler(3)), "-o", folder / f"{NAME}.glplan")
    return folder / f"{NAME}.glplan"


@pytest.fixture
def lib(build):
    return ffi.dlopen(str(build / "glinfer.dll"))


def test_run_plan_and_python_share_the_default_cache_in_a_folder_of_any_name(build, folder, plan, monkeypatch):
    monkeypatch.delenv("GLINFER_CACHE_DIR")
    monkeypatch.setenv("LOCALAPPDATA", str(folder))
    monkeypatch.setenv("GLINFER_DISABLE", "dynamic_sizes")  # a saved plan has its sizes as literals
    call(build / "run_plan", plan, save(folder / "вход", np.float32([1, 2, 3]).tobytes()), folder / "出力")
    assert np.fromfile(folder / "出力", np.float32).tolist() == [3, 5, 7]
    assert default_cache_folder() == folder / "glinfer" / "Cache"
    with contextlib.closing(Context.headless()) as context:
        load(doubler(3), context, limits=DeviceLimits())
        assert program_cache(context).compilations == 0


@pytest.mark.parametrize("form", ["{}/a/b/", "{}\\a\\b", "\\\\?\\{}\\a\\b"])
def test_a_cache_folder_in_each_form(lib, plan, folder, form):
    with CModel(lib, plan.read_bytes(), "HEADLESS", cache=form.format(folder).encode()):
        assert list((folder / "a" / "b").glob("*.glcache"))


def test_a_path_in_a_code_page_is_refused(lib):
    class Latin1:
        def __bytes__(self):
            return "plän.glplan".encode("latin-1")

    with pytest.raises(Refusal, match="BAD_PLAN: expected a path in UTF-8"):
        CModel(lib, Latin1())


def test_a_damaged_binary_that_is_open_elsewhere_is_mended_later(lib, plan, tmp_path):
    def launch():
        with CModel(lib, plan.read_bytes(), "HEADLESS", cache=tmp_path / "cache") as model:
            model.run([np.float32([1, 2, 3])], [result := np.zeros(3, np.float32)])
        assert result.tolist() == [3, 5, 7]
        return list((tmp_path / "cache").iterdir())

    (entry,) = launch()
    with save(entry, b"damaged").open("rb"):
        assert launch() == [entry] and entry.read_bytes() == b"damaged"
    assert launch() == [entry] and entry.read_bytes() != b"damaged"


def test_an_open_entry_stops_neither_writing_nor_trimming(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 2500)
    cache = DiskCache(folder, "driver")
    cache.put({"open": [bytes(1000)]})
    (entry,) = folder.iterdir()
    cache.put({"old": [bytes(1000)]})
    with entry.open("rb"):
        os.utime(entry, (1, 1))
        cache.put({"new": [bytes(1000)]})
        assert [key for key in ("open", "old", "new") if cache.get(key)] == ["open", "new"]
        cache.put({"open": [b"other"], "last": [b"value"]})
    assert cache.get("last") == b"value" and len(list(folder.iterdir())) == 3


def test_an_output_is_replaced_unless_it_is_open(plan, folder):
    command, content, files = (
        ("compile", plan.with_suffix(".tflite"), "-o", plan),
        plan.read_bytes(),
        os.listdir(folder),
    )
    with save(plan, b"earlier").open("rb"):
        assert "could not write" in refusal_of(*command)
    assert (plan.read_bytes(), os.listdir(folder)) == (b"earlier", files)
    result_of(*command)
    assert plan.read_bytes() == content
