"""Each way to install works in a clean environment, outside the checkout.

It needs the network and a few minutes, so its name keeps it out of `make test`. `make check-wheel` runs it.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.commands import ROOT, call, save
from support.gl_models import segmenter
from support.oracle import assert_agree, oracle, run

pytestmark = pytest.mark.toolchain

FOLDERS = ("api", "converters", "core", "delegate", "gl", "interpreter", "native")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What a clone would have if all were committed now."""
    folder = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    for command in (["init"], ["add", "."], [*author, "commit", "--no-verify", "-m", "All"]):
        call("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def sources(repository, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", dist, repository)  # it makes the wheel from the sdist
    (sdist,), (wheel,) = dist.glob("*.tar.gz"), dist.glob("*-cp311-abi3-*.whl")
    return {"sdist": sdist, "wheel": wheel, "git": f"git+{repository.as_uri()}"}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_installs_and_runs(repository, sources, tmp_path, kind):
    programs = tmp_path / "venv/bin"
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    call(sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-compile", sources[kind])

    (package,) = (tmp_path / "venv").glob("lib/*/site-packages/glinfer")
    assert not [folder for folder in FOLDERS if (package.parent / folder).exists()]
    for folder in FOLDERS:
        for path in (repository / folder).rglob("*"):
            if path.suffix in (".py", ".glsl", ".typed") or path.name == "glinfer.h":
                assert Path(package, folder * (folder != "api"), path.relative_to(repository / folder)).is_file()

    pixels = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    save(tmp_path / "model.tflite", segmenter())
    call(programs / "glinfer", "run", "model.tflite", "photo.png", "-o", "mask.npy", cwd=tmp_path)
    assert_agree(np.load(tmp_path / "mask.npy"), *run(oracle(segmenter()), [pixels[None] / np.float32(255)]))
    call(programs / "glinfer", "compile", "model.tflite", "-o", "plan", "--picture", "rgba8", cwd=tmp_path)


def test_the_sdist_builds_the_c_library(sources, tmp_path):
    call("tar", "xf", sources["sdist"], "--strip-components=1", cwd=tmp_path)
    call("make", "lib", cwd=tmp_path)
    assert "usage" in call(tmp_path / "build/run_plan", status=2)
