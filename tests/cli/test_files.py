"""No way to write a result loses a file."""

import errno
import os
import resource
import stat
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import glinfer
from glinfer.core.files import write_output
from support.commands import refusal_of, save
from support.gl_models import segmenter


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("model.tflite"), segmenter())
    Path("frames").mkdir()
    for name in "ab":
        Image.new("RGB", (16, 12)).save(f"frames/{name}.png")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@contextmanager
def full_disk():
    """No file may grow past a few bytes. Python ignores the signal that would otherwise end the process."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (16, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def save_plan(context):
    with glinfer.pipeline(lambda x: x + 1, context=context) as pipeline:
        yield lambda path: pipeline.save(path, np.ones(2, np.float32))


def test_a_pipeline_saved_on_a_full_disk_leaves_the_old_plan(save_plan):
    save_plan("plan")
    before = contents()
    with pytest.raises(glinfer.GlinferError, match="could not write 'plan'") as caught, full_disk():
        save_plan("plan")
    assert isinstance(caught.value, OSError) and caught.value.errno == errno.EFBIG
    assert contents() == before


def test_a_pipeline_is_not_saved_over_a_model(save_plan):
    Path("plan").symlink_to("model.tflite")
    with pytest.raises(glinfer.GlinferError, match="expected a path for a plan, but 'plan' holds a model"):
        save_plan("plan")
    assert Path("model.tflite").read_bytes() == segmenter()


@pytest.mark.parametrize(
    "line",
    [
        "compile model.tflite -o old.npy",
        "compile model.tflite --embed -o old.npy",
        "run model.tflite frames/a.png --cpu -o old.npy",
        "run model.tflite frames/a.png --cpu --value-range 0 1 --jsonl old.npy",
    ],
)
def test_a_command_on_a_full_disk_leaves_the_old_file(line):
    Path("old.npy").write_text("earlier")
    before = contents()
    with full_disk():
        message = refusal_of(*line.split())
    assert "could not write 'old.npy'" in message and contents() == before


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("source", "name", "line"),
    [
        ("model.tflite", "out/x", "compile model.tflite --embed -o out/x"),
        ("frames/b.png", "out/a.png", "run model.tflite frames --cpu -o out"),
        ("frames/b.png", "out/x.mp4", "run model.tflite frames --cpu -o out/x.mp4"),
        ("frames/b.png", "out/x", "run model.tflite frames --cpu -o out/x.mp4 --jsonl out/x"),
    ],
)
def test_an_output_that_leads_to_any_input_is_refused(link, source, name, line):
    Path("out").mkdir()
    link(os.path.abspath(source), name)
    before = contents()
    assert "other than those that are read" in refusal_of(*line.split())
    assert contents() == before


def test_a_link_stays_a_link_and_a_file_keeps_its_mode():
    Path("link").symlink_to("file")
    write_output("link", b"first")
    Path("file").chmod(0o640)
    write_output("link", b"second")
    assert Path("link").is_symlink() and Path("file").read_bytes() == b"second"
    assert stat.S_IMODE(Path("file").stat().st_mode) == 0o640


def test_a_pipe_a_device_and_an_open_descriptor_are_written_directly():
    os.mkfifo("pipe")
    writer = threading.Thread(target=write_output, args=("pipe", b"piped"))
    writer.start()
    assert Path("pipe").read_bytes() == b"piped" and Path("pipe").is_fifo()
    writer.join()
    write_output(os.devnull, b"dropped")
    with open("held", "w+b") as file:
        write_output(f"/dev/fd/{file.fileno()}", b"seen")
        assert file.read() == b"seen"
