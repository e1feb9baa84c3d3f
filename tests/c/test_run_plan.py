"""run_plan's options: pictures, parameters, signatures and frames."""

import os
import re
import subprocess

import numpy as np
import pytest

from glinfer.core.plan_format import to_bytes
from support.commands import call, save
from support.gl_layouts import random_values
from support.gl_models import segmenter
from support.oracle import oracle, run
from support.plans import picture_plan, sound_plan, tinted
from support.systems import not_on_windows


@pytest.fixture
def run_plan(build, tmp_path):
    """From a plan's bytes, arrays and options to the output's bytes, or to the message of a failure."""

    def run_plan(plan, arrays, *options, status=0):
        paths = save(tmp_path / "plan", plan), save(tmp_path / "in", b"".join(map(bytes, arrays))), tmp_path / "out"
        message = call(build / "run_plan", *paths, *options, status=status)
        assert paths[2].exists() != bool(status)
        return message or paths[2].read_bytes()

    return run_plan


@pytest.mark.parametrize("sizes", [["7x5"], ["camera=7x5"], ["camera=7x5", "9x9"]])
def test_frames_of_nv12_with_parameters_and_state(run_plan, sizes):
    frames = [(random_values("uint8", (5, 7), i) // 2, random_values("uint8", (3, 4, 2), i)) for i in range(3)]
    options = ["--frames", 3, "--set", "gain=2", "--set", "ramp=10,5", *(w for size in sizes for w in ("--size", size))]
    got = run_plan(to_bytes(picture_plan()), [plane for frame in frames for plane in frame], *options)
    assert got == b"".join(tinted(*frame, 2, 10 * i + 5).tobytes() for i, frame in enumerate(frames))


@pytest.mark.parametrize(("picture", "options"), [("rgb8", ["--size", "16x12"]), ("rgb8,16x12", [])])
def test_a_compiled_picture_agrees_with_litert(run_plan, compiled, picture, options):
    photo = random_values("uint8", (12, 16, 3))
    plan = compiled(segmenter(), "--picture", picture, "--value-range", 0, 1, "--output-def", "r8").read_bytes()
    (want,) = run(oracle(segmenter()), [np.float32(photo[None] / 255)])
    np.testing.assert_allclose(np.frombuffer(run_plan(plan, [photo], *options), np.uint8), 255 * want.ravel(), atol=0.6)


def test_a_signature_is_chosen_by_name(run_plan):
    first, second, x = picture_plan(), sound_plan(), random_values("float32", (2, 3, 4))
    first.name, second.name = "tint", "copy"
    assert run_plan(to_bytes(first, second), [x], "--signature", "copy") == x.tobytes()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("", 1, "camera may have any size: give it"),
        ("--size 4x2 --frames 2", 1, "expected 24 bytes in .*, but got 12"),
        ("--size 4x2 --size other=4x2", 1, 'to name a picture, .* but got "other=4x2"'),
        ("--size 4x2 --size result=4x2", 1, "result needs 3 x 2 texels, but got 4 x 2"),
        ("--set loss=1", 1, r'parameters \(gain, ramp\), but got "loss"'),
        ("--set ramp=1", 1, "expected 2 values for ramp, but got 1"),
        ("--set ramp=1,", 1, 'expected numbers .* for ramp, but got "1,"'),
        ("--set gain", 1, "expected --set NAME=VALUE"),
        ("--signature other", 1, 'signatures, .* but got "other"'),
        ("--size 4x", 2, "expected --size .*\nusage"),
        ("--size 0x2", 2, "sides from 1 to 65536"),
        ("--frames -1", 2, "a whole number above 0"),
        ("--frames", 2, "expected a value after --frames"),
        ("--fast 1", 2, "but got --fast"),
        ("more", 2, "expected 3 paths, but got 4"),
    ],
)
def test_refusals(run_plan, options, status, message):
    assert re.search(message, run_plan(to_bytes(picture_plan()), [bytes(12)], *options.split(), status=status))


@pytest.fixture
def files(tmp_path):
    """A plan that copies its input, and an input for it."""
    x = random_values("float32", (2, 3, 4))
    return save(tmp_path / "plan", to_bytes(sound_plan())), save(tmp_path / "in", x.tobytes())


@pytest.mark.parametrize(
    "link", [None, os.link, pytest.param(os.symlink, marks=not_on_windows("it needs a privilege"))]
)
@pytest.mark.parametrize("position", [0, 1], ids=["plan", "input"])
def test_the_output_may_not_be_a_file_that_is_read(build, files, tmp_path, position, link):
    output, before = files[position], files[position].read_bytes()
    if link:
        link(output, output := tmp_path / "link")
    assert "other than those that are read" in call(build / "run_plan", *files, output, status=1)
    assert files[position].read_bytes() == before


@not_on_windows("it needs a shell, modes and /dev/stdout")
def test_the_output_is_replaced_whole_or_not_at_all(build, files, tmp_path):
    old, link, result = save(tmp_path / "old", b"earlier"), tmp_path / "link", files[1].read_bytes()
    link.symlink_to("old")
    old.chmod(0o640)
    before = sorted(tmp_path.iterdir())
    full_disk = "sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$@"', "sh"
    assert "File too large" in call(*full_disk, build / "run_plan", *files, link, status=1, LC_ALL="C")
    assert (old.read_bytes(), sorted(tmp_path.iterdir())) == (b"earlier", before)

    call(build / "run_plan", *files, link)
    assert link.is_symlink() and (old.read_bytes(), old.stat().st_mode & 0o777) == (result, 0o640)
    assert subprocess.check_output([build / "run_plan", *files, "/dev/stdout"]) == result
